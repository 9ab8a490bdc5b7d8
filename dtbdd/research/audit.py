"""Which split criteria agree with each split of a tree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.learn.auditing import Audit, audit_splits
from dtbdd.learn.sources import from_arrays, from_table, with_known_target
from dtbdd.space.features import Kind, Naming
from dtbdd.space.frames import as_frame, settled
from dtbdd.space.names import match_names
from dtbdd.space.rows import encode, holds_float32
from dtbdd.tables import Table, rows_for
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree


def audit(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, min_samples_leaf: int = 1, trust_pickle: bool = False
) -> Audit:
    """For each split of a single tree, the criteria under which it is best on the rows of `X` that reach it.

    It competes with every split of those rows that leaves `min_samples_leaf` on each side.
    """
    X = settled(X)
    frame = as_frame(X)
    tree = _single_tree(load(model, trust_pickle).on_frames("float32" if holds_float32(X) else None))
    encoded = encode(tree.schema, X)
    if tree.schema.naming is Naming.FREE:  # The notation lists only what it tests; the other columns compete too.
        names = _nominal(tree, frame.names if frame and frame.has_header else ())
        data = from_arrays(X, y, sample_weight, nominal=names, regression=tree.classes is None)
    else:
        data = from_arrays(np.zeros((len(encoded), 1)), y, sample_weight, regression=tree.classes is None)
        data = replace(data, schema=tree.schema, matrix=encoded)
    return audit_splits(tree, encoded, data, min_samples_leaf)


def audit_table(
    model: Model, table: Table, target: str, weight: str | None, nominal: list[str], min_rows: int
) -> Audit:
    """`audit` on a table from a file."""
    table = with_known_target(table, target)
    inputs = table.without([target, *([weight] if weight else [])])
    tree = _single_tree(model.on_frames("float32" if holds_float32(inputs) else None))
    encoded = encode(tree.schema, rows_for(inputs, tree.schema))
    nominal = [*nominal, *_nominal(tree, table.names)]
    data = from_table(table, target, weight=weight, nominal=nominal, regression=tree.classes is None)
    if tree.schema.naming is not Naming.FREE:
        data = replace(data, schema=tree.schema, matrix=encoded)
    return audit_splits(tree, encoded, data, min_rows)


def _single_tree(tree: Model) -> Tree:
    if not isinstance(tree, Tree):
        wrapped = ", or a wrapper that calibrates or transforms it" if len(tree.nodes.roots) == 1 else ""
        raise UsageError(f"an audit takes a single tree, not an ensemble{wrapped}")
    if tree.classes is None and tree.outputs > 1:
        raise UsageError("an audit takes a tree with one output")
    return tree


def _nominal(tree: Tree, header: Sequence[str]) -> list[str]:
    """The columns that the tree reads as categories."""
    pairs = zip(tree.schema.features, match_names(tree.schema.names, header), strict=True)
    return [header[at] for feature, at in pairs if feature.kind is Kind.NOMINAL and at is not None]
