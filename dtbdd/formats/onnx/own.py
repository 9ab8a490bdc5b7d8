"""The graphs that dtbdd writes, read from their outputs back to the trees.

Only the nodes count, and each must be the expected one. Any other graph is traced as usual.
"""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError
from dtbdd.formats.onnx import link_formulas
from dtbdd.formats.onnx.expressions import ML, Hole, cast, op
from dtbdd.formats.onnx.graph import Graph
from dtbdd.formats.onnx.matching import Matcher, MismatchError, need
from dtbdd.formats.onnx.sums import Part, Sum
from dtbdd.formats.onnx.tensors import Scores
from dtbdd.formats.onnx.tracing import Trace
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import Value, as_value
from dtbdd.trees.nodes import LEAF
from ensembles.links import FUNCTION_NAMES, LabelRule, Link
from ensembles.step_kinds import AFFINE, CURVES
from ensembles.steps import Step, Steps

_X = Hole()
_ROUNDED = Step("identity", (), True)
_MOST_STEPS = 200


class Own(NamedTuple):
    """The trace up to the trees, their sum, and the model's other fields: of a `Tree` if `is_tree`."""

    trace: Trace
    total: Sum
    fields: dict[str, Any]
    is_tree: bool = False


class _Block(NamedTuple):
    """The output of a TreeEnsemble, and the shape of its rounds, or the `table` whose rows it numbers.

    With neither, it holds the sums themselves.
    """

    cells: str
    shape: list[int] | None = None
    table: Array | None = None


class _End(NamedTuple):
    name: str
    is_rounded: bool  # To float32.
    keys: tuple[Value, ...] | None


def find(graph: Graph) -> Own | None:
    try:
        return _Reader(graph).read() if graph.is_ours else None
    except MismatchError:
        return None


class _Reader(Matcher):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.constants = graph.constants

    def read(self) -> Own:
        ends = [*map(self._end, self.graph.outputs)]
        labels, others, listed = [], [], Hole(1, None)
        for end in ends:
            if (found := self.match(op("Gather", listed, _X), end.name)) and not end.is_rounded:
                labels.append((tuple(map(as_value, self.constants[found[listed]])), found[_X]))
            else:
                others.append(end)
        need(ends and len(labels) < 2 and len(others) < 2)
        classes, place = labels[0] if labels else (None, None)
        values = others[0].name if others else None
        own = self._tree(place, values) or self._sum(place, values, len(classes or ()))
        own = own._replace(fields=own.fields | {"classes": classes})
        if others and others[0].keys is not None:
            need(others[0].keys == classes or set(others[0].keys) != set(classes or ()))
            own.fields["keys"] = others[0].keys
        return _as_float32(own) if others and others[0].is_rounded else own

    def _end(self, name: str) -> _End:
        """An output without the type and the shape that it has from another graph's signature."""
        keys, node = None, self.node(name)
        if node.key == (ML, "ZipMap") and len(node.inputs) == len(node.attribute_names) == 1:
            keys = *node.integers("classlabels_int64s").tolist(), *node.texts("classlabels_strings")
            name = node.inputs[0]
        else:
            name = self.need(op("Identity", _X), name)[_X]
        for shape in [-1], [-1, 1]:
            if found := self.match(op("Reshape", _X, shape), name):
                name = found[_X]
        rounded = self.match(cast(_X, np.float32), name)
        return _End(rounded[_X] if rounded else name, bool(rounded), keys)

    def _tree(self, place: str | None, values: str | None) -> Own | None:
        """One tree whose leaves number the rows of a table of labels, of one of values, or of both."""
        tables, trees = {}, set()
        for key, name, table in ("label", place, Hole(1, np.int64)), ("values", values, Hole(2)):
            if name is not None:
                if (found := self.match(op("Gather", table, link_formulas.leaf_number(_X)), name)) is None:
                    return None
                tables[key] = self.constants[found[table]]
                trees.add(found[_X])
        need(len(trees) == 1)
        trace, (total,) = self._ensembles([*trees])
        need(total.is_table and total.width == 1)
        rows = np.where(total.parts[0].nodes.split == LEAF, total.parts[0].values[:, 0], 0).astype(np.int64)
        need(all(0 <= rows.min() <= rows.max() < len(table) for table in tables.values()))
        return Own(trace, total, {key: table[rows] for key, table in tables.items()}, is_tree=True)

    def _sum(self, place: str | None, values: str | None, classes: int) -> Own:
        rule, deciding = (None, None) if place is None else self._rule(place)
        end = values or deciding
        assert end is not None
        raw, folds, mean32, columns = self._folds(end)
        trace, total = self._raw(raw)
        need(len(folds) == 1 or np.array_equal(columns, np.arange(total.width).reshape(len(folds), -1)))
        total = replace(total, output32=not total.float32 and all(steps[:1] == (_ROUNDED,) for steps in folds))
        link = _link(folds, mean32, total)
        fields: dict[str, Any] = {"labels_only": values is None}
        # For two classes, the writer adds the first one's column to a lone score. That is no part of the link.
        has_lone_score = classes == 2 and total.width == len(folds) == 1 and values not in (None, deciding)
        if has_lone_score and (ending := self._step(end)) and ending[0].name in ("complement", "mirror"):
            last, before = ending
            alone = _link((folds[0][:-1],), False, total)
            if not alone.folds and last.float32 == (total.float32 or total.output32):
                link, end = alone, before
                fields["opposite"] = last.name == "mirror"
        need(deciding in (None, raw, end))
        if rule is not None:
            rule = replace(rule, after_link=deciding != raw)
        return Own(trace, total, fields | {"link": link, "rule": rule})

    def _rule(self, place: str) -> tuple[LabelRule, str]:
        """The rule that gives a position among the classes, and the scores that it reads."""
        if found := self.match(link_formulas.largest(_X), place):
            return LabelRule(), found[_X]
        for below, first in product((False, True), repeat=2):
            if found := self.match(link_formulas.past_cut(_X, cut := Hole(0), below, first), place):
                return LabelRule(self.constants[found[cut]].item(), below=below, first=first), found[_X]
        raise MismatchError

    def _step(self, name: str) -> tuple[Step, str] | None:
        """The step that ends in this tensor, and its input."""
        rounded = self.match(link_formulas.rounding(True)(_X), name)
        if rounded and (found := self._step_in(name, rounded[_X], float32=True)):
            return found
        return self._step_in(name, name, float32=False)

    def _step_in(self, name: str, unrounded: str, float32: bool) -> tuple[Step, str] | None:
        top = self.makers.get(unrounded)
        if top is None:
            return None
        for kind, several in link_formulas.FORMS:
            if kind not in CURVES:
                holes = [Hole(1)] if kind in AFFINE else []
            elif top.op == "Concat" and top.inputs:  # Each column has its x and its y values.
                holes = [Hole(1) for _ in range(2 * len(top.inputs))]
            else:
                continue
            if found := self.match(link_formulas.step(kind, float32, _X, holes, several), name):
                return _step(kind, float32, [self.constants[found[hole]] for hole in holes]), found[_X]
        return None

    def _chain(self, name: str) -> tuple[str, Steps]:
        steps: Steps = ()
        while found := self._step(name):
            need(len(steps) < _MOST_STEPS)
            steps, name = (found[0], *steps), found[1]
        return name, steps

    def _folds(self, name: str) -> tuple[str, tuple[Steps, ...], bool, list[list[int]]]:
        """The raw scores, each fold's steps, whether their mean is in float32, and the columns that each reads."""
        for float32 in True, False:
            top = self.match(link_formulas.mean([_X], count := Hole(0), float32), name)
            if top and 2 <= (number := self.constants[top[count]].item()) <= len(self.makers):
                holes = [Hole() for _ in range(int(number))]
                found = self.need(link_formulas.mean(holes, np.array(float(len(holes))), float32), name)
                starts, folds = zip(*(self._chain(found[hole]) for hole in holes), strict=True)
                picks = Hole(1, np.int64)
                shares = [self.need(link_formulas.share(_X, picks), start) for start in starts]
                columns = [self.constants[share[picks]].tolist() for share in shares]
                need(len({share[_X] for share in shares}) == len({len(own) for own in columns}) == 1)
                need(self.constants[shares[0][picks]].size)
                return shares[0][_X], folds, float32, columns
        raw, steps = self._chain(name)
        return raw, (steps,), False, []

    def _raw(self, name: str) -> tuple[Trace, Sum]:
        """`base + scale * (the sum of the ensembles) / divisor`, all in one type."""
        name = self.need(op("Identity", _X), name)[_X]
        wide, narrow, mask = Hole(), Hole(), Hole(1, np.bool_)
        if found := self.match(op("Where", mask, op("Identity", wide), op("Identity", cast(narrow, np.float64))), name):
            return self._in_two_types(self.constants[found[mask]], found[wide], found[narrow])
        widened = self.match(cast(_X, np.float64), name)
        name, dtype = (widened[_X], np.float32) if widened else (name, np.float64)
        numbers: dict[str, Any] = {}
        for key, operator, rank in ("base", "Add", 1), ("divisor", "Div", 0), ("scale", "Mul", 0):
            if found := self.match(op(operator, _X, hole := Hole(rank, dtype)), name):
                name, constant = found[_X], self.constants[found[hole]].astype(np.float64)
                numbers[key] = constant if rank else constant.item()
        names, last = list[str](), Hole()
        while found := self.match(op("Add", _X, last), name):
            need(len(names) < len(self.makers))
            name, names = found[_X], [found[last], *names]
        groups = [self._blocks(group) for group in (name, *names)]
        trace, sums = self._ensembles([block.cells for blocks in groups for block in blocks])
        traced = iter(sums)
        partial_sums = [_in_turn([(next(traced), block) for block in blocks]) for blocks in groups]
        need(len({(own.width, own.float32) for own in partial_sums}) == 1)
        total = replace(partial_sums[0], parts=tuple(part for own in partial_sums for part in own.parts))
        need(total.float32 == bool(widened) and len(numbers.get("base", total.base)) == total.width)
        return trace, replace(total, **numbers)

    def _in_two_types(self, is_wide: Array, wide: str, narrow: str) -> tuple[Trace, Sum]:
        """The outputs that `is_wide` marks come from a sum in float64, and the others from one in float32."""
        groups = self._blocks(wide), self._blocks(narrow)
        trace, sums = self._ensembles([block.cells for blocks in groups for block in blocks])
        traced, width, parts = iter(sums), len(is_wide), []
        for blocks, float32 in zip(groups, (False, True), strict=True):
            total = _in_turn([(next(traced), block) for block in blocks])
            need((total.width, total.float32, len(total.parts)) == (width, float32, 1) and not total.base.any())
            part = total.parts[0]
            need(not part.values[is_wide[part.outputs()] == float32].any())
            parts.append(part)
        widest = max(part.values.shape[1] for part in parts)
        trees = Part.join([part.widened(widest, width) for part in parts])
        return trace, replace(total, parts=(trees,), in_float64=tuple(np.flatnonzero(is_wide).tolist()))

    def _blocks(self, name: str) -> list[_Block]:
        """The ensembles that give this sum, in the order in which they are added."""
        found = self.match(link_formulas.last_total(_X), name)
        if found is None:
            return [_Block(name)]
        blocks, name = list[_Block](), found[_X]
        rounds = Hole()
        while found := self.match(link_formulas.running_total(_X, rounds), name):
            need(len(blocks) < len(self.makers))
            blocks.append(self._block(found[rounds]))
            name = found[_X]
        blocks.append(self._block(self.need(link_formulas.running_total(None, rounds), name)[rounds]))
        return blocks[::-1]

    def _block(self, rounds: str) -> _Block:
        if found := self.match(link_formulas.leaf_rows(table := Hole(2), _X), rounds):
            return _Block(found[_X], table=self.constants[found[table]])
        found = self.need(op("Reshape", _X, shape := Hole(1, np.int64)), rounds)
        return _Block(found[_X], self.constants[found[shape]].tolist())

    def _ensembles(self, names: list[str]) -> tuple[Trace, list[Sum]]:
        need(all(name in self.makers and self.makers[name].op == "TreeEnsemble" for name in names))
        trace = Trace(self.graph.up_to(names))
        sums = [each.sum for each in trace.outputs if isinstance(each, Scores) and each.link == "identity"]
        need(len(sums) == len(names) and all(total.divisor == 1 for total in sums))
        return trace, sums


def _as_float32(own: Own) -> Own:
    """With values that leave as float32. Raw scores must be so already, or they would not be the sums."""
    if own.is_tree:
        return own._replace(fields=own.fields | {"values": round32(own.fields["values"])})
    if not (own.total.float32 or own.total.output32):
        need(own.fields["link"] != Link())
        own.trace.notes.append("rounds its outputs to float32, after the link")
    return own


def _in_turn(blocks: list[tuple[Sum, _Block]]) -> Sum:
    """The sum that adds the trees of all blocks one after another."""
    first, (_, shape, table) = blocks[0]
    if shape is None and table is None:
        return first
    width, parts = (shape or [0])[-1] if table is None else table.shape[1], []
    need(width > 0)
    for cells, (_, shape, table) in blocks:
        need(cells.float32 == first.float32)
        if table is not None:
            need(table.shape[1] == width and not cells.float32)
            parts.append(_looked_up(cells, table))
        else:
            need(cells.width % width == 0 and shape == [-1, cells.width // width, width])
            parts.append(_without_rounds(cells.parts[0], width))
    widest = max(part.values.shape[1] for part in parts)
    return replace(first, parts=(Part.join([part.widened(widest, width) for part in parts]),), base=np.zeros(width))


def _looked_up(numbers: Sum, table: Array) -> Part:
    """The same trees with the rows of `table` that they number. Each must have an output of its own, in order."""
    trees = numbers.parts[0]
    need(trees.values.shape[1] == 1 and np.array_equal(trees.first, np.arange(numbers.width)))
    limits.check(len(trees.nodes) * table.shape[1], limits.LEAF_VALUES, "leaf values")
    is_leaf, rows = trees.nodes.split == LEAF, trees.values[:, 0]
    need(((rows >= 0) & (rows < len(table)) & (rows == np.floor(rows))).all())
    return Part(trees.nodes, np.where(is_leaf[:, None], table[rows.astype(np.int64)], 0), np.zeros_like(trees.first))


def _without_rounds(cells: Part, width: int) -> Part:
    """The same trees, adding to the `width` scores of which their outputs are rounds.

    The cells must rise from tree to tree. Then no two trees share one, and a score gets its numbers in tree order.
    """
    nodes, columns = np.nonzero(cells.values)
    trees = np.searchsorted(cells.nodes.roots, nodes, side="right") - 1
    fed = cells.first[trees] + columns
    starts = np.flatnonzero(np.diff(trees, prepend=-1))
    need((np.maximum.reduceat(fed, starts)[:-1] < np.minimum.reduceat(fed, starts)[1:]).all())
    if cells.values.shape[1] == 1:
        return cells._replace(first=cells.first % width)
    limits.check(len(cells.nodes) * width, limits.LEAF_VALUES, "leaf values")
    values = np.zeros((len(cells.nodes), width))
    values[nodes, fed % width] = cells.values[nodes, columns]  # A leaf of a TreeEnsemble has one number.
    return Part(cells.nodes, values, np.zeros_like(cells.first))


def _step(name: str, float32: bool, constants: list[Array]) -> Step:
    if name in AFFINE:
        return Step.of(name, constants[0], float32)
    curves = list(zip(constants[::2], constants[1::2], strict=True))
    if any(len(xs) != len(ys) for xs, ys in curves):
        raise InputError("a curve has unequal numbers of x and y values")
    # A step in float32 rounds its points, where the graph takes them as they stand.
    need(not float32 or all((points.astype(np.float32) == points).all() for points in constants))
    return Step(name, tuple((*xs.tolist(), *ys.tolist()) for xs, ys in curves), float32)


def _link(folds: tuple[Steps, ...], mean32: bool, total: Sum) -> Link:
    """The link that takes just these steps, by its plain name if it has one."""
    steps = folds[0][1:] if total.output32 else folds[0]
    name, slope = "identity", 1.0
    if steps and steps[0].name == "multiply" and steps[0].numbers[0][0] > 0:
        slope = steps[0].numbers[0][0]
    if steps and steps[-1].name in FUNCTION_NAMES:
        name = steps[-1].name
    widens_before_mean = len(folds) > 1 and not mean32 and any(own and own[-1].float32 for own in folds)
    spelled = tuple((*own, Step("identity", (), mean32)) if widens_before_mean or not own else own for own in folds)
    for link in Link(name, slope), Link("steps", folds=spelled):
        if link.as_run(total.width, total.float32, total.output32) == (folds, mean32):
            return link
    raise MismatchError
