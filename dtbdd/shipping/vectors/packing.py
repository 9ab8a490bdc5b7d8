"""Few rows, such that a fault at any leaf or split shows in the output of one of them."""

from itertools import cycle

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.shipping.vectors._pack import Packer
from dtbdd.shipping.vectors.choices import Choices
from dtbdd.shipping.vectors.port_outputs import Outputs, Sums
from dtbdd.space.arrays import Array, frozen
from dtbdd.trees.nodes import NO_ROUTE

_ROWS_PER_CALL = 32  # Then back to Python, for Ctrl-C.
_CLEAR = 64  # A difference between leaves that is so many times the usual tolerance is enough.
_FAINT = 16  # One below this share of that is not worth a search.
# The search for rows that show what the first ones hide. Its work counts the leaves that rows reach.
_WORK, _WORK_PER_STEP = 40_000_000, 20_000
_TARGETS_PER_ROW = (32, 8, 4, 2, 1)
_FILLS, _STEPS, _TRIES, _IDLE_ROUNDS = 8, 24, 4, 6
_FEWEST_ROWS, _MOST_ROWS = 64, 512


class Packing:
    """`points` serve every target that is `live`. Of those, the output does not show the `hidden` ones."""

    def __init__(self, choices: Choices, outputs: Outputs) -> None:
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
        points = self._pack(self.live, len(self.node), 1, len(self.node))[:, 0]
        self._keep_useful(points[::-1], 1)  # The last rows were made for what fits nowhere else.
        self._search()
        self.points = np.concatenate(self._kept)[np.unique(self._owner[self._owner >= 0])]
        if not len(self.points):
            self.points = np.zeros((1, choices.grid.axes), dtype=np.int32)
            if not self.sums(self.points).routed.all():
                raise ScopeError("found no input in scope for which every tree has a branch")
        self.live &= ~self._unserved
        self.hidden &= self.live

    def sums(self, points: Array) -> Sums:
        return self.outputs.sums(self.choices.encode(points))

    def hits(self, points: Array, times: Array, faint: bool = False) -> Array:
        """Rows of target, point, leaf and the leaf after a wrong turn; for each target at most `times` of them."""
        self._packer.expect(frozen(times, np.int32))
        starts = range(0, max(len(points), 1), _ROWS_PER_CALL)
        found = (self._packer.hits(frozen(points[at : at + _ROWS_PER_CALL], np.int32), faint) for at in starts)
        return np.concatenate([own + np.array([0, at, 0, 0]) for at, own in zip(starts, found, strict=True)])

    def shown(self, kind: str, sums: Sums, hits: Array) -> Array:
        """For each hit, whether a fault at its target would show in this kind of output."""
        target, row, leaf, other = hits.T
        shows = self.outputs.shows(kind, sums.take(row), leaf, self.outputs.change(leaf, other, self.cell[target]))
        return np.asarray(shows | ((other >= 0) & (self.choices.model.nodes.split[other] == NO_ROUTE)))

    def _survey(self) -> float:
        outputs, sizes = self.outputs, self.choices.grid.sizes
        sample = self.sums(self._random.randint(0, sizes, (_FEWEST_ROWS, len(sizes)), dtype=np.int32))
        enough = _CLEAR * float(np.median(sample.slack32 if outputs.float32 else sample.slack64))
        enough = max(enough / (abs(outputs.factor) or 1), outputs.usual_leaf * (0.25 if outputs.picks else 2.0**-16))
        self._packer.expect(np.ones(len(self.node), dtype=np.int32))
        for tree in range(len(outputs.first_output)):
            self._packer.survey(tree, enough)
        return enough

    def _pack(self, wanted: Array, most: int, fills: int, rows: int) -> Array:
        self._packer.expect(frozen(wanted, np.int32))
        parts = [self._packer.pack(_ROWS_PER_CALL, most, fills)]
        while len(parts[-1]) == _ROWS_PER_CALL and len(parts) * _ROWS_PER_CALL < rows:
            parts.append(self._packer.pack(_ROWS_PER_CALL, most, fills))
        return np.concatenate(parts)

    def _keep_useful(self, points: Array, tries: int) -> Array:
        """Keep the points that are the first to serve a target, or to show one. Returns the margins of all."""
        outputs, order, margin = self.outputs, np.arange(len(points)), np.zeros(len(points))
        sums = self.sums(points) if outputs.hides or (outputs.model.nodes.split == NO_ROUTE).any() else None
        if sums is not None:
            margin = np.where(sums.routed, outputs.margin(sums.raw), np.inf)
            order = np.argsort(margin, kind="stable")
            order = order[sums.routed[order]]
        hits = self.hits(points[order], (self._unserved | self.hidden) * tries)
        hits[:, 1] = order[hits[:, 1]]
        useful = [hits[self._unserved[hits[:, 0]]]]
        if sums is not None:
            shown = hits[self.hidden[hits[:, 0]]]
            useful.append(shown[self.shown(outputs.kinds[0], sums, shown)])
            self.hidden[useful[1][:, 0]] = False
        self._unserved[hits[:, 0]] = False
        firsts = [own[np.unique(own[:, 0], return_index=True)[1]] for own in useful]
        rows = np.unique(np.concatenate([own[:, 1] for own in firsts]))
        for own in firsts:
            self._owner[own[:, 0]] = self._count + np.searchsorted(rows, own[:, 1])
        self._kept.append(points[rows])
        self._count += len(rows)
        return margin

    def _search(self) -> None:
        """Give open targets rows with more freedom, and use that to move each row towards a small margin."""
        work, idle, trees = _WORK, 0, len(self.outputs.first_output)
        for most in cycle(_TARGETS_PER_ROW):
            wanted = self._unserved | self.hidden
            if not wanted.any() or work <= 0 or idle == _IDLE_ROUNDS:
                return
            boxes = self._pack(wanted, most, _FILLS, min(_MOST_ROWS, _WORK // (12 * _STEPS * trees)))
            while 0 < len(boxes) < _FEWEST_ROWS:
                boxes = np.concatenate([boxes, self._pack(wanted, most, _FILLS, _FEWEST_ROWS)])
            points, rows = boxes[:, 0].copy(), np.arange(len(boxes))
            margin = self._keep_useful(points, _TRIES)
            for _ in range(_STEPS):
                # A mix of two points of a box is in that box.
                swapped = self._random.random_sample(points.shape) < max(0.15, 1.5 / max(points.shape[1], 1))
                trial = np.where(swapped, boxes[rows, self._random.randint(0, _FILLS, len(rows), np.int32)], points)
                found = self._keep_useful(trial, _TRIES)
                points[found <= margin], margin = trial[found <= margin], np.minimum(found, margin)
                work -= len(rows) * trees + _WORK_PER_STEP + len(self.node)
                if not (self._unserved | self.hidden).any():
                    return
            idle = idle + 1 if (wanted == (self._unserved | self.hidden)).all() else 0
