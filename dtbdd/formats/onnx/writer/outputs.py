"""From the table of columns to the label and the values: the trees, their sum, the link and the label rule.

A TreeEnsemble has one number at a leaf. In a forest whose leaves hold several classes, that is the number of a row in a
table, which is looked up and added in order. The stock operator adds whole rows while it walks, but it gives only
float32, and shares the sum out among threads.
"""

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.onnx import link_formulas
from dtbdd.formats.onnx.expressions import Operand, Term, cast, op
from dtbdd.formats.onnx.writer.adding import added_in_order, rows_added_in_order
from dtbdd.formats.onnx.writer.columns import Columns, Port
from dtbdd.formats.onnx.writer.trees import Forest, ensemble
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, number_rows
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule
from ensembles.majority import Majority
from ensembles.step_kinds import AFFINE
from ensembles.steps import Step, Steps
from ensembles.sums.side import as_sum


def computed_in(model: Model) -> type[np.floating]:
    return np.float32 if isinstance(model, Additive) and model.arithmetic.float32 else np.float64


def outputs(model: Model, columns: Columns, labels_only: bool) -> dict[Port, Operand]:
    """The label, if there is one, and then the values, unless the model has none or `labels_only` drops them."""
    shown = model.outputs > 0 and not labels_only
    if shown and model.keys not in (None, model.classes):
        raise UnsupportedError("a map of scores whose keys are not the model's labels cannot be written as a tensor")
    if isinstance(model, Tree) and (model.classes is not None or model.outputs > 1):
        place, values, width = _of_tree(model, columns, shown)
    else:
        place, values, width = _of_sum(_as_sum(model), columns)
    found: dict[Port, Operand] = {}
    if place is not None and model.classes is not None:
        classes = _class_list(model.classes)
        found[Port("label", "string" if classes.dtype == object else classes.dtype.name, None)] = op(
            "Gather", classes, place
        )
    if shown:
        margins = isinstance(model, Additive) and (model.opposite or width < len(model.classes or ()))
        found[Port("values" if model.classes is None or margins else "probabilities", "float64", width)] = values
    return found


def _class_list(classes: tuple[Value, ...]) -> Array:
    if all(isinstance(label, str) for label in classes):
        return np.array(classes, dtype=object)
    if all(isinstance(label, bool) for label in classes):
        return np.array(classes)
    numbers = [label for label in classes if not isinstance(label, str)]
    if len(numbers) == len(classes):
        if all(abs(label) < 2**63 and label == int(label) for label in numbers):
            return np.array([*map(int, numbers)], np.int64)
        if all(isinstance(label, float) or abs(label) <= 2**53 for label in numbers):
            return np.array(numbers, np.float64)
    raise UnsupportedError(f"no one type of ONNX holds all of the labels {shortlist(classes)}")


def _splits(model: Model) -> Array:
    """Where the model has no route, any leaf will do."""
    return np.maximum(model.nodes.split, LEAF)


def _of_tree(tree: Tree, columns: Columns, shown: bool) -> tuple[Term | None, Operand, int]:
    """The leaves number the rows of tables, so the tree is walked once for all outputs."""
    leaves = np.flatnonzero(tree.nodes.split < 0)
    label = np.zeros(len(leaves), np.int64) if tree.label is None else tree.label[leaves].astype(np.int64)
    values = tree.values[leaves] if shown and tree.values is not None else np.empty((len(leaves), 0))
    _, firsts, rows = np.unique(number_rows(np.column_stack([label, values])), return_index=True, return_inverse=True)
    weight = np.zeros(len(tree.nodes))
    weight[leaves] = rows
    forest = Forest(_splits(tree), weight, np.zeros(len(weight), np.int64))
    row = link_formulas.leaf_number(ensemble(columns.table, columns.tests, forest, 1, np.float64))
    place = None if tree.classes is None else op("Gather", label[firsts], row)
    return place, op("Gather", values[firsts], row), values.shape[1]


def _as_sum(model: Model) -> Additive:
    total = as_sum(model, labels=isinstance(model, Majority))
    # Counts are exact, and ArgMax gives a tie to the first class by itself.
    return replace(total, base=np.zeros_like(total.base)) if isinstance(model, Majority) else total


def _of_sum(model: Additive, columns: Columns) -> tuple[Term | None, Operand, int]:
    if model.link.name == "sigmoid/100":
        raise UnsupportedError("this graph gives a hundredth of a probability; convert the model that it came from")
    raw, arithmetic, width = _raw(model, columns), model.arithmetic, len(model.base)
    folds, mean32 = model.link.as_run(width, arithmetic.float32, arithmetic.output32)
    several = width > len(folds)
    if len(folds) == 1:
        linked = _through(folds[0], raw, several)
    else:
        shares = (link_formulas.share(raw, own) for own in np.arange(width).reshape(len(folds), -1))
        ends = [_through(steps, share, several) for steps, share in zip(folds, shares, strict=True)]
        linked = link_formulas.mean(ends, np.array(float(len(folds))), mean32)
    values, width = linked, model.link.width_after(width)
    if len(model.classes or ()) == 2 and len(model.base) == 1 and not model.link.folds:
        values, width = (
            _after(linked, Step("mirror" if model.opposite else "complement", (), arithmetic.gives_float32)),
            2,
        )
    place = None if model.rule is None else _place(model.rule, linked if model.rule.after_link else raw)
    return place, values, width


def _through(steps: Steps, x: Operand, several: bool) -> Operand:
    return reduce(partial(_after, several=several), steps, x)


def _after(x: Operand, step: Step, several: bool = False) -> Operand:
    if step.name in AFFINE:
        return link_formulas.step(step.name, step.float32, x, [step.constants])
    curves = (np.reshape(round32(numbers) if step.float32 else numbers, (2, -1)) for numbers in step.numbers)
    return link_formulas.step(step.name, step.float32, x, [points for curve in curves for points in curve], several)


def _place(rule: LabelRule, scores: Operand) -> Term:
    if rule.cut is None:
        return link_formulas.largest(scores)
    return link_formulas.past_cut(scores, np.array(float(rule.cut)), rule.below, rule.first)


def _raw(model: Additive, columns: Columns) -> Operand:
    """The scores before the link, by the library's own steps in its own type, and then as float64."""
    if model.arithmetic.in_float64:
        wide = np.isin(np.arange(len(model.base)), model.arithmetic.in_float64)
        in_float64 = _total(_only(model, wide, float32=False), cast(columns.table, np.float64), columns)
        in_float32 = _total(_only(model, ~wide, float32=True), columns.table, columns)
        return replace(op("Identity", op("Where", wide, in_float64, in_float32)), name="raw")
    return replace(_total(model, columns.table, columns), name="raw")


def _only(model: Additive, outputs: Array, float32: bool) -> Additive:
    """`model` in one precision, adding to these `outputs` alone."""
    first = np.repeat(model.first_output, np.diff(model.nodes.roots, append=len(model.nodes)))
    kept = outputs[first[:, None] + np.arange(model.values.shape[1])]
    added = model.values if model.arithmetic.addends is None else model.arithmetic.addends
    arithmetic = replace(model.arithmetic, float32=float32, in_float64=(), addends=None)
    return replace(model, values=np.where(kept, added, 0), base=np.where(outputs, model.base, 0), arithmetic=arithmetic)


def _total(model: Additive, table: Operand, columns: Columns) -> Term:
    dtype, arithmetic, width = computed_in(model), model.arithmetic, len(model.base)
    ends = pairwise((0, *arithmetic.groups, len(model.nodes.roots)))
    if _has_mixed_leaves(model):
        parts = [rows_added_in_order(table, columns.tests, _splits(model), model.values)]
    else:
        parts = [added_in_order(table, columns.tests, _forest(model, *own), width, dtype) for own in ends]
    total = reduce(lambda total, part: op("Add", total, part), parts)
    if model.scale != 1:
        total = op("Mul", total, np.array(model.scale, dtype))
    if model.divisor != 1:
        total = op("Div", total, np.array(model.divisor, dtype))
    if model.base.any() and not arithmetic.base_first:
        total = op("Add", total, model.base.astype(dtype))
    return op("Identity", cast(total, np.float64) if arithmetic.float32 else total)


def _has_mixed_leaves(model: Additive) -> bool:
    """Whether it is a plain sum in float64 of leaves that feed several scores at once."""
    arithmetic = model.arithmetic
    is_plain = not (arithmetic.float32 or arithmetic.base_first or arithmetic.groups) and arithmetic.addends is None
    is_mixed = np.count_nonzero(model.values, axis=1).max(initial=0) > 1
    return bool(is_plain and is_mixed and model.values.shape[1] == len(model.base))


def _forest(model: Additive, start: int, stop: int) -> Forest:
    """The trees from `start` to `stop`. A tree whose leaves feed several outputs at once is written once for each."""
    arithmetic, ends = model.arithmetic, np.append(model.nodes.roots, len(model.nodes))
    span = slice(ends[start], ends[stop])
    values = (model.values if arithmetic.addends is None else arithmetic.addends)[span]
    split, first = _splits(model)[span], np.repeat(model.first_output, np.diff(ends))[span]
    base = model.base if arithmetic.base_first and start == 0 else np.zeros_like(model.base)
    starts = np.flatnonzero(base) if stop > start or base.any() else np.zeros(1, np.int64)
    parts = [Forest(np.full(len(starts), LEAF), base[starts], starts)]
    if np.count_nonzero(values, axis=1).max(initial=0) <= 1:
        parts.append(Forest(split, values.sum(axis=1), first + (values != 0).argmax(axis=1)))
    else:
        # Tree by tree, so that each output still gets its numbers in order.
        copies = Forest.join([Forest(split, weight, first + column) for column, weight in enumerate(values.T)])
        tree = np.tile(np.repeat(np.arange(stop - start), np.diff(ends)[start:stop]), values.shape[1])
        parts.append(copies.take(np.argsort(tree, kind="stable")).pruned())
    return Forest.join(parts)
