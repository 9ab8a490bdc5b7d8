"""Few rows, such that a fault at any leaf or split shows in the output of one of them.

One row serves many trees. It counts for a split only if the wrong turn there would lead to a leaf of clearly another
value, where such a leaf exists. If a saturated link or a clear vote would hide that, a bounded search looks for a row
near the decision boundary; the nodes for which it finds none are hidden.
"""

from itertools import cycle, pairwise

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.running.budget import Budget
from dtbdd.shipping.vectors._pack import Packer
from dtbdd.shipping.vectors.choices import Choices
from dtbdd.shipping.vectors.port_outputs import Outputs, Sums
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.nodes import NO_ROUTE

_ROWS_PER_CALL = 32  # Then back to Python, for Ctrl-C.
_WALKS_PER_CALL = 2**16
_NODES_PER_BLOCK = 2**17  # Rows are made for a block of trees at a time, so each costs the same in any model.
_MOST_REUSED = 2**15  # Of the earlier blocks' rows.
_CLEAR = 64  # A difference between leaves that is so many times the usual tolerance is enough.
_FAINT = 16  # One below this share of that is not worth a search.
# The search for rows that show what the first ones hide. Its work counts the leaves that rows reach.
_WORK, _WORK_PER_STEP = 40_000_000, 20_000
_TARGETS_PER_ROW = (32, 8, 4, 2, 1)
_FILLS, _STEPS, _TRIES, _IDLE_ROUNDS = 8, 24, 4, 6
_FEWEST_ROWS, _MOST_ROWS = 64, 512


class Packing:
    """`points` serve every target that is `live`. Of those, the output does not show the `hidden` ones."""

    def __init__(self, choices: Choices, outputs: Outputs, budget: Budget) -> None:
        self.budget = budget
        self.choices, self.outputs, nodes = choices, outputs, choices.model.nodes
        self.node, self.cell = choices.targets(outputs.per_leaf)
        yes, yes_is_left = np.arange(1, len(nodes) + 1), np.append(choices.yes_is_left, [True, True])[nodes.split]
        children = (frozen(np.where(yes_is_left == left, yes, nodes.no), np.int32) for left in (True, False))
        arrays = (choices.plain, nodes.split, next(children), next(children), nodes.roots, outputs.values)
        self._packer = Packer(choices.grid, *arrays, self.node, self.cell)
        self._random = np.random.RandomState(0)  # NumPy never changes this stream.
        self._kept, self._count, self._owner = list[Array](), 0, np.full(len(self.node), -1)  # Each target's point.
        enough = self._survey()
        need = self._packer.need
        self.live = need >= 0
        self._unserved, self.hidden = self.live.copy(), (need >= enough / _FAINT) & outputs.hides
        self._serve_all()
        self._search()
        self.points = np.concatenate(self._kept)[np.flatnonzero(np.bincount(self._owner[self._owner >= 0]))]
        if not len(self.points):
            self.points = np.zeros((1, choices.grid.axes), dtype=np.int32)
            if not self.sums(self.points).routed.all():
                raise ScopeError("found no input in scope for which every tree has a branch")
        self.live &= ~self._unserved
        self.hidden &= self.live

    def sums(self, points: Array) -> Sums:
        return self.outputs.sums(self.choices.encode(points))

    def hits(self, points: Array, times: Array, faint: bool = False, trees: range | None = None) -> Array:
        """Rows of target, point, leaf and the leaf after a wrong turn; for each target at most `times` of them."""
        self._packer.expect(frozen(times, np.int32))
        trees = trees or range(len(self.outputs.first_output))
        points, step = frozen(points, np.int32), max(1, _WALKS_PER_CALL // max(len(points), 1))
        found = [np.empty((0, 4), np.int64)]
        for first in trees[::step]:
            self.budget.check()
            found.append(self._packer.hits(points, faint, first, min(step, trees.stop - first)))
        return np.concatenate(found)

    def shown(self, kind: str, sums: Sums, hits: Array) -> Array:
        """For each hit, whether a fault at its target would show in this kind of output."""
        target, row, leaf, other = hits.T
        shows = self.outputs.shows(kind, sums, row, leaf, other, self.cell[target])
        return np.asarray(shows | ((other >= 0) & (self.choices.model.nodes.split[other] == NO_ROUTE)))

    def _survey(self) -> float:
        outputs, sizes = self.outputs, self.choices.grid.sizes
        sample = self.sums(self._random.randint(0, sizes, (_FEWEST_ROWS, len(sizes)), dtype=np.int32))
        enough = _CLEAR * float(np.median(sample.slack32 if outputs.float32 else sample.slack64))
        enough = max(enough / (abs(outputs.factor) or 1), outputs.usual_leaf * (0.25 if outputs.picks else 2.0**-16))
        self._packer.expect(np.ones(len(self.node), dtype=np.int32))
        for tree in range(len(outputs.first_output)):
            self.budget.check()
            self._packer.survey(tree, enough)
        return enough

    def _serve_all(self) -> None:
        """Each block of trees takes what it can from the points of earlier blocks, and gets new ones for the rest."""
        roots = self.choices.model.nodes.roots
        starts = np.unique(roots // _NODES_PER_BLOCK, return_index=True)[1].tolist()
        if len(starts) < 2:
            self._keep_useful(self._new_points(self.live, range(len(roots))), 1)
            return
        points, wanted, hits = np.empty((0, self.choices.grid.axes), np.int32), self.live.copy(), list[Array]()
        for trees in (range(*ends) for ends in pairwise([*starts, len(roots)])):
            hits.append(self.hits(points[:_MOST_REUSED], wanted, trees=trees))
            wanted[hits[-1][:, 0]] = False
            new = self._new_points(wanted, trees)
            hits.append(self.hits(new, wanted, trees=trees) + np.array([0, len(points), 0, 0]))
            points = np.concatenate([points, new])
        self._keep(points, np.concatenate(hits), self._sums_if_needed(points))

    def _new_points(self, wanted: Array, trees: range) -> Array:
        """The last come first, as they were made for what fits nowhere else."""
        self._packer.expect(frozen(wanted, np.int32))
        return self._pack_in(trees, len(self.node), 1, len(self.node))[::-1, 0]

    def _pack(self, wanted: Array, most: int, rows: int) -> Array:
        self._packer.expect(frozen(wanted, np.int32))
        return self._pack_in(range(len(self.outputs.first_output)), most, _FILLS, rows)

    def _pack_in(self, trees: range, most: int, fills: int, rows: int) -> Array:
        parts: list[Array] = []
        while not parts or (len(parts[-1]) == _ROWS_PER_CALL and len(parts) * _ROWS_PER_CALL < rows):
            self.budget.check()
            parts.append(self._packer.pack(_ROWS_PER_CALL, most, fills, trees.start, len(trees)))
        return np.concatenate(parts)

    def _keep_useful(self, points: Array, tries: int) -> Array:
        """Keep the points that are the first to serve a target, or to show one. Returns the margins of all."""
        outputs, order, margin = self.outputs, np.arange(len(points)), np.zeros(len(points))
        sums = self._sums_if_needed(points)
        if sums is not None:
            margin = np.where(sums.routed, outputs.margin(sums.raw), np.inf)
            order = np.argsort(margin, kind="stable")
            order = order[sums.routed[order]]
        hits = self.hits(points[order], (self._unserved | self.hidden) * tries)
        hits[:, 1] = order[hits[:, 1]]
        self._keep(points, hits, sums)
        return margin

    def _sums_if_needed(self, points: Array) -> Sums | None:
        return self.sums(points) if self.outputs.hides or (self.outputs.model.nodes.split == NO_ROUTE).any() else None

    def _keep(self, points: Array, hits: Array, sums: Sums | None) -> None:
        hits = hits if sums is None else hits[sums.routed[hits[:, 1]]]
        useful = [hits[self._unserved[hits[:, 0]]]]
        if sums is not None:
            shown = hits[self.hidden[hits[:, 0]]]
            useful.append(shown[self.shown(self.outputs.kinds[0], sums, shown)])
            self.hidden[useful[1][:, 0]] = False
        self._unserved[hits[:, 0]] = False
        firsts = [_first_hits(own) for own in useful]
        is_kept = np.bincount(np.concatenate([rows for _, rows in firsts]), minlength=len(points)) > 0
        for targets, rows in firsts:
            self._owner[targets] = self._count + np.cumsum(is_kept)[rows] - 1
        self._kept.append(points[is_kept])
        self._count += len(self._kept[-1])

    def _search(self) -> None:
        """Give open targets rows with more freedom, and use that to move each row towards a small margin."""
        work, idle, trees = _WORK, 0, len(self.outputs.first_output)
        for most in cycle(_TARGETS_PER_ROW):
            wanted = self._unserved | self.hidden
            if not wanted.any() or work <= 0 or idle == _IDLE_ROUNDS:
                return
            boxes = self._pack(wanted, most, min(_MOST_ROWS, _WORK // (12 * _STEPS * max(trees, 1))))
            while 0 < len(boxes) < _FEWEST_ROWS:
                boxes = np.concatenate([boxes, self._pack(wanted, most, _FEWEST_ROWS)])
            points, rows = boxes[:, 0].copy(), np.arange(len(boxes))
            margin = self._keep_useful(points, _TRIES)
            for _ in range(_STEPS):
                # A mix of two points of a box is in that box.
                swapped = self._random.random_sample(points.shape) < max(0.15, 1.5 / max(points.shape[1], 1))
                trial = np.where(swapped, boxes[rows, self._random.randint(0, _FILLS, len(rows), np.int32)], points)
                found = self._keep_useful(trial, _TRIES)
                points[found <= margin], margin = trial[found <= margin], np.minimum(found, margin)
                work -= len(rows) * max(trees, len(self.outputs.base)) + _WORK_PER_STEP + len(self.node)
                if not (self._unserved | self.hidden).any():
                    return
            idle = idle + 1 if (wanted == (self._unserved | self.hidden)).all() else 0


def _first_hits(hits: Array) -> tuple[Array, Array]:
    """The targets, and the point of each one's first hit. There can be millions, so nothing is sorted."""
    first = np.full(hits[:, 0].max(initial=-1) + 1, len(hits))
    np.minimum.at(first, hits[:, 0], np.arange(len(hits)))
    targets = np.flatnonzero(first < len(hits))
    return targets, hits[first[targets], 1]
