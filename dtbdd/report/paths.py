"""Both models' paths to a witness, and where they part."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.result import Witness
from dtbdd.report import svg
from dtbdd.report.markup import figure
from dtbdd.report.sketch import leaf_lines, leaves_below, member_name, question, sketch_trees
from dtbdd.report.templates import render
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import value_text
from dtbdd.text import counted
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority

_MOST_PAIRS = 3
_MOST_STEPS = 14
_WIDEST_DRAWING = 480
_LARGEST_DRAWING = 41


class _Step(NamedTuple):
    test: int
    axis: int
    left: bool
    node: int  # In the model.


class Paths:
    """`pairs` has the trees that tell most about the difference at `point`: one of each model, or None."""

    def __init__(self, pair: Pair, witness: Witness, point: Array) -> None:
        self._pair, self._witness = pair, witness
        # Both sides use the witness's names, also where one model has none.
        cells = pair.cells
        self._columns = [cells.columns_of(side).tolist() for side in (0, 1)]
        names = [*cells.scope.names, *(column.name for column in cells.columns[len(cells.scope.columns) :])]
        self._names = [[names[column] for column in own] for own in self._columns]
        reached = pair.trees.leaves(point[None])[:, 0]
        self._reached = np.split(reached, [pair.left_members])
        self._leaves = [
            pair.trees.origin[at] - side * len(pair.models[0].nodes) for side, at in enumerate(self._reached)
        ]
        self._unmatched, self.pairs = self._telling_trees()

    def axes(self) -> list[int]:
        """The axes that the telling trees test on the way, those where they part first."""
        first, rest = [], []
        for members in self.pairs:
            steps = [self._steps(side, member) for side, member in enumerate(members)]
            for own, node in zip(steps, _parting(*steps), strict=True):
                first += [step.axis for step in own if step.node == node]
                rest += [step.axis for step in own]
        return list(dict.fromkeys(first + rest))

    def html(self, roles: Sequence[str]) -> str:
        trees, pairs = [len(leaves) for leaves in self._leaves], [self._both(members, roles) for members in self.pairs]
        return render("paths.html", trees=trees, unmatched=self._unmatched, pairs=pairs, roles=roles)

    def _contributions(self, side: int) -> Array:
        """Per tree, what it adds to each score, or its weight for the label that it gives."""
        model, leaves = self._pair.models[side], self._leaves[side]
        if isinstance(model, Additive):
            added = np.zeros((len(leaves), len(model.base)))
            places = model.first_output[:, None] + np.arange(model.values.shape[1])
            np.put_along_axis(added, places, model.values[leaves] * model.scale / model.divisor, axis=1)
        elif model.classes is None:
            added = model.scores_at(leaves[None])
        else:
            classes = np.arange(max(int(numbers.max(initial=0)) for numbers in self._pair.class_numbers) + 1)
            own = model.label[leaves] if isinstance(model, Majority) else model.labels_at(leaves[None])
            weights = model.weights if isinstance(model, Majority) and model.weights else np.ones(len(leaves))
            return (self._pair.class_numbers[side][own, None] == classes) * np.array(weights, np.float64)[:, None]
        return added[:, -1:] if len(model.classes or ()) == 2 else added

    def _telling_trees(self) -> tuple[list[int], list[tuple[int | None, int | None]]]:
        if [len(leaves) for leaves in self._leaves] == [1, 1]:
            return [1, 1], [(0, 0)]
        added = [self._contributions(side) for side in (0, 1)]
        comparable = added[0].shape[1] == added[1].shape[1]
        left, right = _uncancelled(*added) if comparable else (list(range(len(own))) for own in added)
        twins = sorted(set(left) & set(right)) if comparable else []
        twins.sort(key=lambda tree: -float(np.abs(added[0][tree] - added[1][tree]).max()))
        others: list[list[int | None]] = []
        for own, trees in zip(added, (left, right), strict=True):
            weight = np.abs(own).max(axis=1, initial=0)
            others.append([*sorted(set(trees) - set(twins), key=lambda tree: (-weight[tree], tree))])
        longest = max(map(len, others))
        rest = zip(*(trees + [None] * (longest - len(trees)) for trees in others), strict=True)
        pairs: list[tuple[int | None, int | None]] = [*zip(twins, twins, strict=True), *rest]
        if 1 in (counts := [len(own) for own in added]):  # A single tree is always worth showing.
            pairs = [(0 if counts[0] == 1 else a, 0 if counts[1] == 1 else b) for a, b in pairs or [(None, None)]]
        return [len(left), len(right)], pairs[:_MOST_PAIRS]

    def _steps(self, side: int, member: int | None) -> list[_Step]:
        if member is None:
            return []
        trees, steps = self._pair.trees, []
        node, leaf = int(trees.roots[member + side * self._pair.left_members]), self._reached[side][member]
        while node != leaf:
            test, left = int(trees.test[node]), bool(leaf < trees.right[node])
            origin = int(trees.origin[node]) - side * len(self._pair.models[0].nodes)
            steps.append(_Step(test, int(trees.grid.test_axis[test]), left, origin))
            node = node + 1 if left else int(trees.right[node])
        return steps

    def _both(self, members: tuple[int | None, int | None], roles: Sequence[str]) -> dict[str, Any]:
        """A panel per tree: its title, and its picture if both trees are small, or else its path."""
        steps = [self._steps(side, member) for side, member in enumerate(members)]
        marks = (None, None) if None in members else _parting(*steps)
        shown = [(side, member, marks[side]) for side, member in enumerate(members) if member is not None]
        pictures, panels = [self._whole_tree(*own) for own in shown], []
        for (side, member, mark), picture in zip(shown, pictures, strict=True):
            model, word = self._pair.models[side], roles[side].capitalize()
            title = word if isinstance(model, Tree) else f"{word}, {member_name(model, member)}"
            panels.append((title, picture, []) if all(pictures) else (title, "", self._path_alone(side, member, mark)))
        return {"members": members, "marks": marks, "panels": panels}

    def _path(self, side: int, member: int, parting: int | None) -> tuple[list[int], int]:
        """The nodes down to the leaf, a multiway split being one, and which of them to mark."""
        nodes, leaf = self._pair.models[side].nodes, int(self._leaves[side][member])
        path = [node for node, _ in nodes.path(leaf) if not nodes.continues[node]] + [leaf]
        return path, leaf if parting is None else max(node for node in path if node <= parting)

    def _whole_tree(self, side: int, member: int, parting: int | None) -> str:
        """Empty if the tree is too large."""
        model = self._pair.models[side]
        span = model.nodes.span(member)
        if span.stop - span.start > _LARGEST_DRAWING:
            return ""
        sketch = sketch_trees(model, _LARGEST_DRAWING, member, self._names[side])
        body, width, height = svg.drawing(sketch, *self._path(side, member, parting))
        if width > _WIDEST_DRAWING:
            return ""
        return figure(width, height, "The tree, with the path to the witness", body)

    def _path_alone(self, side: int, member: int, parting: int | None) -> list[dict[str, Any]]:
        path, marked = self._path(side, member, parting)
        leaf: dict[str, Any] = {"leaf": leaf_lines(self._pair.models[side], path[-1])}
        focus, items, skipped = path.index(marked), [], 0
        for place, node in enumerate(path):
            if len(path) > _MOST_STEPS and min(place, abs(place - focus), len(path) - 1 - place) > 2:
                skipped += 1
                continue
            shown = leaf if node == path[-1] else self._split(side, node, path[place + 1])
            items.append(shown | {"skipped": skipped, "parting": node == marked})
            skipped = 0
        return items

    def _split(self, side: int, node: int, child: int) -> dict[str, Any]:
        model = self._pair.models[side]
        (name, *test), branches = question(model, node, self._names[side])
        column = self._columns[side][model.nodes.splits.feature[model.nodes.split[node]]]
        answer = next((words for words, target in branches if target == child), "").removesuffix(", NaN")
        others = [target for _, target in branches if target != child]
        aside = counted(sum(leaves_below(model, other) for other in others), "leaf", "leaves")
        if len(others) == 1 and model.nodes.split[others[0]] == LEAF:
            aside = leaf_lines(model, others[0])[0][0]
        row, cells = self._witness.row, self._pair.cells
        counter = None if column < len(row) else cells.encode_row(row, side)[0, self._columns[side].index(column)]
        value = value_text(row[column] if counter is None else float(f"{counter:.7g}"))
        return {"name": name, "test": "".join(test), "answer": answer, "value": value, "aside": aside}


def _uncancelled(left: Array, right: Array) -> tuple[list[int], list[int]]:
    """The trees of each side that remain when equal outputs cancel, at like places first."""
    both = min(len(left), len(right))
    alike = np.isclose(left[:both], right[:both], rtol=2.0**-21, atol=0).all(axis=1)
    rest = [np.delete(np.arange(len(own)), np.flatnonzero(alike)).tolist() for own in (left, right)]
    waiting, unmatched = defaultdict(list), []
    for tree in rest[1]:
        waiting[round32(right[tree]).tobytes()].append(tree)
    for tree in rest[0]:
        if equal := waiting[round32(left[tree]).tobytes()]:
            equal.pop()
        else:
            unmatched.append(tree)
    return unmatched, sorted(tree for trees in waiting.values() for tree in trees)


def _parting(left: list[_Step], right: list[_Step]) -> tuple[int | None, int | None]:
    """The split of each path where they part; None stands for its leaf.

    That is the first pair of like splits that go different ways, or else each path's first test that the other lacks.
    """
    shared = 0
    for ours, theirs in zip(left, right, strict=False):
        if ours.axis != theirs.axis:
            break
        if ours.left != theirs.left:
            return ours.node, theirs.node
        shared += 1

    def first_own(steps: list[_Step], other: list[_Step]) -> int | None:
        known = {step.test for step in other}
        return next((step.node for step in steps[shared:] if step.test not in known), None)

    return first_own(left, right), first_own(right, left)
