"""Two trees as terms over attributes with finitely many values: a feature's values are its cells."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from dtbdd import limits
from dtbdd.checkers.pair import Pair
from dtbdd.errors import LimitError, UnsupportedError
from dtbdd.logic.cell_text import axis_name, cells_text, true_cell
from dtbdd.logic.proof import Attributes
from dtbdd.space.cells import Cells
from dtbdd.space.domain import Domain
from dtbdd.space.scope import Scope
from dtbdd.space.splits import Op
from dtbdd.space.values import Value
from dtbdd.trees.boolean import Preorder, preorder
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.tree import Tree


class Terms(NamedTuple):
    first: Preorder
    second: Preorder
    attributes: Attributes  # Those that are not Boolean.


def whole_domain(first: Tree, second: Tree, domain: Domain | None) -> Domain:
    """`domain` without the narrowing to float32, of which a proof could carry no caveat."""
    scope = Scope([first.schema, second.schema], domain)
    return replace(scope.domain, dtype="float64") if scope.narrows_to_float32 else scope.domain


def terms_of(first: Tree, second: Tree, domain: Domain | None) -> Terms:
    first, second = (cast(Tree, tree.on_frames(getattr(domain, "dtype", None))) for tree in (first, second))
    if domain in (None, Domain()) and _is_plain(first) and _is_plain(second):
        return Terms(preorder(first, "a proof"), preorder(second, "a proof"), ())
    pair = Pair(first, second, whole_domain(first, second, domain))
    cells, scope = pair.cells, pair.cells.scope
    assumed = [
        scope.doubt,
        *(caveat.summary for caveat in scope.caveats),
        "no category that only one model takes" if scope.unshared else "",
    ]
    if pair.labels_by_position and not (first.has_class_order and second.has_class_order):
        assumed.append("which label each class index stands for, as --classes says")
    if any(assumed):
        raise UnsupportedError(f"a proof carries no caveat, and this one would assume: {next(filter(None, assumed))}")
    names: dict[int, Value] = {}
    for tree, numbers in sorted(zip((first, second), pair.class_numbers, strict=True), key=lambda own: own[0].indexed):
        names = dict(zip(numbers.tolist(), tree.classes or (), strict=True)) | names
    axes: dict[int, str] = {}
    left, right = (
        _term(tree, side, cells, [names[number] for number in pair.class_numbers[side].tolist()], axes)
        for side, tree in enumerate((first, second))
    )
    if len(set(axes.values())) < len(axes):
        raise UnsupportedError("a one-hot group has the name of a feature; rename the group")
    sizes = cells.grid.sizes.tolist()
    values = (
        (name, tuple(cells_text(cells, axis, 1 << cell) for cell in range(sizes[axis])))
        for axis, name in axes.items()
        if not _is_boolean(cells, axis)
    )
    return Terms(left, right, tuple(values))


def _is_plain(tree: Tree) -> bool:
    splits = tree.nodes.splits
    tested = (tree.schema.features[feature] for feature in splits.feature.tolist())
    return tree.silent is None and bool((splits.op == Op.TRUE).all()) and not any(own.missing for own in tested)


def _is_boolean(cells: Cells, axis: int) -> bool:
    return cells.grid.sizes[axis] == 2 and true_cell(cells, axis) is not None


def _term(tree: Tree, side: int, cells: Cells, labels: list[Value], axes: dict[int, str]) -> Preorder:
    """Each split becomes a node with a child per value. `axes` gets the attributes that are met."""
    nodes, sizes = tree.nodes, cells.grid.sizes
    assert tree.label is not None
    row_axis = cells.column_axis[cells.columns_of(side)[nodes.splits.feature]].tolist()
    seen = cells.encode(np.minimum(np.arange(sizes.max(initial=1))[:, None], sizes - 1), side)
    passes = []
    for row, axis in enumerate(row_axis):
        holds = nodes.splits[row].passing.holds(seen[: sizes[axis], nodes.splits.feature[row]]).tolist()
        passes.append(holds[::-1] if _is_boolean(cells, axis) and true_cell(cells, axis) else holds)
    rows, no, continues = nodes.split.tolist(), nodes.no.tolist(), nodes.continues.tolist()

    def child(node: int, value: int) -> int:
        while not passes[rows[node]][value] and continues[no[node]]:
            node = no[node]
        return node + 1 if passes[rows[node]][value] else no[node]

    term: list[Any] = []
    pending = [0]
    while pending:
        if rows[node := pending.pop()] < 0:
            term.append((labels[tree.label[node]] if rows[node] == LEAF else None,))
            continue
        axis = row_axis[rows[node]]
        children = [child(node, value) for value in range(sizes[axis])]
        if len(set(children)) == 1:  # The scope decides this test.
            pending.append(children[0])
            continue
        term.append(axes.get(axis) or axes.setdefault(axis, axis_name(cells, axis)))
        pending += reversed(children)
        if len(term) + len(pending) > max(len(nodes), limits.PROOF_NODES):
            raise LimitError(
                f"with a branch for each value, a tree is past the limit of {limits.PROOF_NODES:,} nodes;"
                " a domain can say which features are 0 or 1, and compare needs no proof"
            )
    return tuple(term)
