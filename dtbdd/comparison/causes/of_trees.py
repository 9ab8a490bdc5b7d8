"""Why two sums whose trees align differ: each kind of difference, with its count and an example."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from dtbdd.checkers.result import Cause
from dtbdd.comparison.causes.of_links import link_causes, rule_causes
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.floats import floor32
from dtbdd.space.splits import Op
from dtbdd.space.values import spell
from dtbdd.text import MODELS, counted
from dtbdd.trees.cell_trees import overlay
from dtbdd.trees.nodes import LEAF, number_pairs
from dtbdd.trees.printing import condition
from ensembles.additive import Additive, per_output
from ensembles.sums.question import SumQuestion
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import link_of

_MOST_LEVELS = 2_000
_MOST_VALUES = 10  # Of one leaf, in an example.
_ZERO_BAND = 1e-34
_SPLIT_CAUSES = {
    "threshold-up": ("{:,} threshold{} moved up by one {dtype} step", ""),
    "threshold-down": ("{:,} threshold{} moved down by one {dtype} step", ""),
    "threshold": ("{:,} threshold{} moved", ""),
    "missing": ("NaN goes the other way at {:,} split{}", "--no-missing"),
    "zero": ("zero goes the other way at {:,} split{}", ""),
    "category": ("some categories go the other way at {:,} split{}", ""),
}


def causes(question: SumQuestion, scores: ScoreQuestion | None) -> tuple[Cause, ...]:
    """Nothing if most trees have no partner of the same shape, as after retraining."""
    return tuple(_Finder(question, scores).find())


def trees_align(question: SumQuestion) -> bool:
    return _Finder(question, None).aligned


class _Finder:
    def __init__(self, question: SumQuestion, scores: ScoreQuestion | None) -> None:
        self.sides, self.cells, self.pair = question.sides, question.pair.cells, question.pair
        self.scores, self.alignment, self.grid = scores, question.alignment, question.trees.grid

    def find(self) -> Iterator[Cause]:
        nodes, owner, reshaped = self._matching_nodes
        tests = [side.trees.test[at] for side, at in zip(self.sides, nodes, strict=True)]
        yield from (cause for cause in self._whole_model() if self.aligned or cause.kind != "offset")
        if not self.aligned:
            return
        changed = (tests[0] != tests[1]) & (tests[0] >= 0)
        unordered = np.zeros(len(owner), dtype=np.bool_)
        unordered[changed] = self.grid.ordered[self.grid.test_axis[tests[0][changed]]] == 0
        harmless = self._harmless(np.union1d(reshaped, owner[unordered]))
        telling = ~np.isin(owner, harmless)
        yield from self._splits([at[changed & telling] for at in nodes])
        reshaped = np.setdiff1d(reshaped, harmless)
        yield from self._leaves([at[(tests[0] < 0) & telling] for at in nodes])
        if count := len(reshaped):
            roots = [side.trees.roots[trees] for side, trees in zip(self.sides, self.alignment.pairs, strict=True)]
            example = f"tree {self.alignment.pairs[0][reshaped[0]]}{self._place(roots, reshaped[0])}"
            yield Cause("shape", count, f"{counted(count, 'tree')} with other branches", example)
        yield from self._unpaired()

    @property
    def aligned(self) -> bool:
        """Whether most trees have a partner, and most nodes one at the same place."""
        if 2 * len(self.alignment.pairs[0]) < min(len(side.trees.roots) for side in self.sides):
            return False
        return 2 * len(self._matching_nodes[1]) >= min(len(side.trees.test) for side in self.sides)

    @cached_property
    def _alone(self) -> list[Array]:
        """For each side, the trees without a partner."""
        return [np.delete(np.arange(len(s.trees.roots)), self.alignment.pairs[i]) for i, s in enumerate(self.sides)]

    def _only_constants(self, side: int) -> bool:
        """Whether its unpaired trees are all single leaves, in which an exporter may keep the base."""
        return bool((self.sides[side].trees.lengths[self._alone[side]] == 1).all())

    def _unpaired(self) -> Iterator[Cause]:
        left, right = (trees[:0] if self._only_constants(side) else trees for side, trees in enumerate(self._alone))
        if changed := min(len(left), len(right)):
            yield Cause("shape", changed, f"{counted(changed, 'tree')} replaced", f"tree {left[0]}")
        surplus = len(self.sides[1].trees.roots) - len(self.sides[0].trees.roots)
        side, count = int(surplus > 0), abs(surplus)
        # One tree with a row of scores is not fewer trees than one tree per score.
        alike = self.sides[0].width == self.sides[1].width
        if count and alike and len((left, right)[side]):
            summary = f"{counted(count, 'extra tree')} in {MODELS[side]}"
            stopped = self.sides[1 - side].model.stopped_early
            example = f"tree {(left, right)[side][-count]}"
            yield Cause("extra-trees", count, summary, example, "--all-rounds" if stopped else "")

    def _base(self, which: int) -> Array:
        side = self.sides[which]
        constants = np.zeros((len(side.trees.roots), side.width))
        if self._only_constants(which):
            constants[self._alone[which]] = side.model.values[side.nodes[side.trees.roots[self._alone[which]]]]
        return side.model.base + per_output(side.model, constants) * float(side.factor)

    def _whole_model(self) -> Iterator[Cause]:
        models = [side.model for side in self.sides]
        links = [
            link_of(m) if m.link.slope == 1 else f"{link_of(m)} of {spell(m.link.slope)} times the raw score"
            for m in models
        ]
        if any(model.link.folds for model in models):
            yield from link_causes(models[0].link, models[1].link)
        elif links[0] != links[1] and self.scores:
            classifiers = all(model.classes is not None for model in self.pair.models)
            remedy = "--on label" if classifiers else ""
            if _stops_at_raw_scores(*models) or _stops_at_raw_scores(*models[::-1]):
                remedy = "--on score"
            yield Cause("link", 1, "different link", f"{links[0]} became {links[1]}", remedy)
        if (question := self.scores) and not question.after_link:
            bases = [question.outputs[i](self._base(i) * float(question.scales[i])) for i in (0, 1)]
            offsets = bases[1] - bases[0]
            offsets -= np.median(offsets) * question.centred
            if (moved := np.abs(offsets) > question.tol).any():
                example = f"the base moved by {offsets[np.abs(offsets).argmax()]:+.6g}"
                yield Cause("offset", int(moved.sum()), "constant offset", example)
        if all(model.classes is not None for model in self.pair.models):
            numbers = self.pair.class_numbers
            if list(numbers[0]) != list(numbers[1]) and all(side.is_own_sum for side in self.sides):
                left, right = (", ".join(map(spell, (model.classes or ())[:10])) for model in self.pair.models)
                yield Cause("classes", 1, "different class lists", f"{left} became {right}", "--on score")
            yield from rule_causes(*models)

    @cached_property
    def _matching_nodes(self) -> tuple[list[Array], Array, Array]:
        """Nodes at like places of paired trees, the pair that each is in, and the pairs whose shapes part somewhere."""
        trees = [side.trees for side in self.sides]
        axis = np.append(self.grid.test_axis, [-1, -1])
        left, right = self.alignment.pairs
        level = np.array([trees[0].roots[left], trees[1].roots[right], np.arange(len(left))])
        found, reshaped = [level[:, :0]], [level[2, :0]]
        while level.size and len(found) < _MOST_LEVELS:
            axes = [axis[trees[side].test[level[side]]] for side in (0, 1)]
            found.append(level[:, axes[0] == axes[1]])
            reshaped.append(level[2, axes[0] != axes[1]])
            left, right, pair = level[:, (axes[0] == axes[1]) & (axes[0] >= 0)]
            level = np.hstack([[left + 1, right + 1, pair], [trees[0].right[left], trees[1].right[right], pair]])
        left, right, pair = np.hstack(found)
        order = np.argsort(left)
        return [left[order], right[order]], pair[order], np.unique(np.concatenate(reshaped))

    def _harmless(self, pairs: Array) -> Array:
        """Those of `pairs` that compute the same function, such as a set test and a chain of equality tests."""
        left, right = (side.trees for side in self.sides)
        upper, lower = (trees[pairs] for trees in self.alignment.pairs)
        products, first, second, fit = overlay(
            left, upper, right, lower, 2 * (left.lengths[upper] + right.lengths[lower])
        )
        if not fit.any():
            return pairs[:0]
        unequal = (products.test < 0) & self._unequal(first, second)
        return pairs[fit][~np.logical_or.reduceat(unequal, products.roots)]

    def _unequal(self, left: Array, right: Array) -> Array:
        first, second = self.alignment.marks[0][left], self.alignment.marks[1][right]
        return np.abs(first - second) > 2.0**-21 * np.maximum(np.abs(first), np.abs(second))

    def _splits(self, nodes: list[Array]) -> Iterator[Cause]:
        tests = [side.trees.test[at] for side, at in zip(self.sides, nodes, strict=True)]
        numbers, firsts = number_pairs(*self._moves(*tests))
        counts, found = np.bincount(numbers), {kind: [0, -1] for kind in _SPLIT_CAUSES}
        groups: dict[str, list[int]] = {kind: [] for kind in _SPLIT_CAUSES}
        for number, first in enumerate(firsts.tolist()):
            for kind in self._kinds(int(tests[0][first]), int(tests[1][first])):
                found[kind] = [found[kind][0] + int(counts[number]), first if found[kind][1] < 0 else found[kind][1]]
                groups[kind].append(number)
        dtype = "float32" if self.cells.scope.float32 else "float64"
        for kind, (count, first) in found.items():
            if count:
                summary, remedy = _SPLIT_CAUSES[kind]
                left, right = (self._test_text(side, nodes[side][first]) for side in (0, 1))
                became = f" became {right}" if kind.startswith(("thr", "cat")) and left != right else ""
                example = f"tree {self._tree_of(nodes[0][first])}: {left}{became}{self._place(nodes, first)}"
                if kind.startswith("threshold") and dtype == "float64":
                    of_kind = np.isin(numbers, groups[kind])
                    if self._alike_in_float32(tests[0][of_kind], tests[1][of_kind]):
                        remedy = "--dtype float32"
                yield Cause(kind, count, summary.format(count, "s" if count != 1 else "", dtype=dtype), example, remedy)

    def _moves(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Two keys, equal for pairs of tests whose `_kinds` are. A large forest has few such kinds and many pairs."""
        grid, axis = self.grid, self.grid.test_axis[left]
        step = grid.test_cut[right] - grid.test_cut[left]
        cell = self.cells.start[axis] + np.minimum(grid.test_cut[left], grid.test_cut[right])
        one_float = (np.abs(step) == 1) & (self.cells.low == self.cells.high).take(cell, mode="clip")
        move = 4 * np.sign(step) + 2 * one_float + (grid.test_mask[left] != grid.test_mask[right])
        ordered = grid.ordered[axis] > 0
        return np.where(ordered, -1 - axis, left), np.where(ordered, move, right)

    def _alike_in_float32(self, left: Array, right: Array) -> bool:
        """Whether no float32 lies between the thresholds of any of these pairs of tests."""
        axes = self.grid.test_axis[left]
        if not self.grid.ordered[axes].all():
            return False
        tops = [self.cells.high[self.cells.start[axes] + self.grid.test_cut[tests] - 1] for tests in (left, right)]
        return np.array_equal(floor32(tops[0]), floor32(tops[1]))

    def _kinds(self, left: int, right: int) -> set[str]:
        axis, cells = int(self.grid.test_axis[left]), self.cells
        before, kinds = self.grid.left_cells(left), set()
        moved, nan = before ^ self.grid.left_cells(right), int(cells.nan_cell[axis])
        if nan >= 0 and moved >> nan & 1:
            kinds.add("missing")
            moved ^= 1 << nan
        if moved and not self.grid.ordered[axis]:
            column = int(np.flatnonzero(cells.column_axis == axis)[0])
            if column in cells.listed or cells.columns[column].kind is Kind.NOMINAL:
                return kinds | {"category"}
            span = slice(cells.start[axis], cells.start[axis + 1])
            tiny = np.flatnonzero(np.maximum(np.abs(cells.low[span]), np.abs(cells.high[span])) < _ZERO_BAND)
            if moved & (zero := sum(1 << cell for cell in tiny.tolist())):
                kinds.add("zero")
                moved &= ~zero
        if moved:
            cell = cells.start[axis] + moved.bit_length() - 1
            one_step = moved.bit_count() == 1 and cells.low[cell] == cells.high[cell]
            columns = (cells.columns[at] for at in np.flatnonzero(cells.column_axis == axis).tolist())
            one_step = one_step and not any(column.wide or column.decimals is not None for column in columns)
            one_way = "threshold-down" if before & moved else "threshold-up"
            kinds.add(one_way if one_step else "threshold")
        return kinds

    def _test_text(self, side: int, node: int) -> str:
        model = self.sides[side].model
        split = model.nodes.splits[model.nodes.split[self.sides[side].nodes[node]]]
        name = self.cells.columns[self.cells.columns_of(side)[split.feature]].name
        feature = replace(model.schema.tested[split.feature], name=name)
        if feature.kind is not Kind.NUMERIC:
            return condition(feature, split)
        # A reader moves thresholds out of a band around zero, and makes sets where one value counts as missing.
        ends = [high for _, high in split.passing.intervals] if split.members is not None else [split.threshold]
        stored = [end for end in ends if _ZERO_BAND < abs(end) < math.inf]
        if split.members is None and (stored or feature.float32 or math.isinf(split.threshold)):
            return condition(feature, split)
        if feature.float32 or len(stored) != 1:
            return f"a split on {spell(name)}" + (" at zero" if not stored else "")
        return condition(feature, split._replace(op=Op.LE, threshold=stored[0], members=None))

    def _place(self, nodes: list[Array], at: int) -> str:
        """The line of each model that is a port, the left one's first."""
        places = [side.original.place_of(side.nodes[own[at]]) for side, own in zip(self.sides, nodes, strict=True)]
        return " and".join(filter(None, dict.fromkeys(places)))

    def _tree_of(self, node: int) -> int:
        return int(np.searchsorted(self.sides[0].trees.roots, node, side="right")) - 1

    def _leaves(self, nodes: list[Array]) -> Iterator[Cause]:
        unequal = np.flatnonzero(self._unequal(*nodes))
        if not len(unequal) or not all(side.is_own_sum or side.original.outputs for side in self.sides):
            return
        nodes = [at[unequal] for at in nodes]
        values = [
            side.model.values[side.nodes[at]] * float(side.factor) for side, at in zip(self.sides, nodes, strict=True)
        ]
        width = min(own.shape[1] for own in values)
        apart = ~np.isclose(values[0][:, :width], values[1][:, :width], rtol=2.0**-21, atol=0)
        changed = apart.any(axis=1) | (values[0].shape != values[1].shape)
        yield from self._outputs([at[~changed] for at in nodes])
        if not changed.any():
            return
        marks = self.alignment.marks
        place = np.where(changed, np.abs(marks[0][nodes[0]] - marks[1][nodes[1]]), -1).argmax()
        tree, shape = self._tree_of(nodes[0][place]), self.sides[0].model.nodes
        leaf = np.count_nonzero(shape.split[shape.roots[tree] : self.sides[0].nodes[nodes[0][place]]] == LEAF)
        start = apart[place].argmax() // _MOST_VALUES * _MOST_VALUES
        left, right = (
            ("... " if start else "") + " ".join(f"{value:.7g}" for value in own[place, start : start + _MOST_VALUES])
            for own in values
        )
        count = int(changed.sum())
        summary = f"{counted(count, 'leaf', 'leaves')} changed"
        yield Cause(
            "leaf", count, summary, f"tree {tree}, leaf {leaf}: {left} became {right}{self._place(nodes, int(place))}"
        )

    def _outputs(self, nodes: list[Array]) -> Iterator[Cause]:
        """For leaves that hold the same numbers, and yet count otherwise."""
        sides = zip(self.sides, nodes, strict=True)
        trees = np.unique([np.searchsorted(side.trees.roots, at, side="right") - 1 for side, at in sides], axis=1)
        left, right = (side.model.first_output[own] for side, own in zip(self.sides, trees, strict=True))
        if len(moved := np.flatnonzero(left != right)):
            summary = f"{counted(len(moved), 'tree')} moved to another score"
            example = f"tree {trees[0, moved[0]]}: score {left[moved[0]]} became score {right[moved[0]]}"
            yield Cause("output", len(moved), summary, example)


def _stops_at_raw_scores(port: Additive, other: Additive) -> bool:
    """Whether --on score would compare a port with the other model's raw scores."""
    is_raw = port.port is not None and port.link.name == "identity"
    return is_raw and other.port is None and len(port.base) == len(other.base)
