"""From the rows that a port fails to the splits and leaves whose faults would give just its answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtbdd.shipping.vectors.agreement import OtherAnswers
from dtbdd.shipping.vectors.answers import Answer
from dtbdd.shipping.vectors.endings import implied_scores, least
from dtbdd.shipping.vectors.habits import Run, spread
from dtbdd.shipping.vectors.packing import Packing
from dtbdd.shipping.vectors.port_outputs import Sums
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.printing import condition

_MOST_SUSPECTS = 5
_MOST_ROWS, _MOST_LEAVES = 200, 200_000  # Of the failures from which candidates are drawn.
_PASSES_TO_TRY = 16
_MOST_CANDIDATES = 30
_MOST_STEPS_SHOWN = 8


@dataclass(frozen=True)
class Suspect:
    """A "split" or a "leaf" whose fault gives the answers to `rows`. `node` counts its tree's nodes in preorder."""

    kind: str
    tree: int
    node: int
    summary: str
    rows: tuple[int, ...]


class _Fault(NamedTuple):
    """A fault at `node` makes `raw` the scores of `rows`. Of those, `explained` then have the port's answers."""

    node: int
    rows: Array
    raw: Array
    explained: Array


def suspects(
    packing: Packing, run: Run, sums: Sums, answer: Answer, others: OtherAnswers, failed: Array
) -> tuple[Suspect, ...]:
    """Faults that together give all the answers, if any do. After each stand those that would do in its place."""
    trial, found, stand_ins = _Trial(packing, run, answer, others, failed), list[_Fault](), list[list[_Fault]]()
    is_moved = ~np.isclose(run.raw, sums.raw, rtol=1e-9).all(axis=1)  # By a habit, so it clears no node of its own way.
    candidates = _Candidates(packing, sums._replace(raw=run.raw), answer, failed | is_moved)
    while trial.failing.any():
        if len(found) == _MOST_SUSPECTS:
            return ()
        faults = [fault for node in candidates.among(trial.failing) if (fault := trial.fault_at(node))]
        if not faults:
            return ()
        best = max(faults, key=lambda fault: len(fault.explained))
        found.append(best)
        stand_ins.append([own for own in faults if own is not best and np.array_equal(own.explained, best.explained)])
        trial.take(best)
    listed, room = [], _MOST_SUSPECTS - len(found)
    for fault, alike in zip(found, stand_ins, strict=True):
        listed += [fault, *alike[:room]]
        room -= len(alike[:room])
    return tuple(_suspect(packing, fault.node, fault.explained) for fault in listed)


class _Candidates:
    """Nodes that failing rows try, ranked by how many do. Those that a passing row clears are left out."""

    def __init__(self, packing: Packing, sums: Sums, answer: Answer, failed: Array) -> None:
        self._packing, self._sums, self._answer, self._passing = packing, sums, answer, np.flatnonzero(~failed)

    def among(self, failing: Array) -> list[int]:
        packing, outputs, targets = self._packing, self._packing.outputs, len(self._packing.node)
        most = max(8, min(_MOST_ROWS, _MOST_LEAVES // max(len(outputs.first_output), 1)))
        rows = spread(np.flatnonzero(failing), most)
        hits = packing.hits(packing.points[rows], packing.live * len(rows), faint=True)
        hits[:, 1] = rows[hits[:, 1]]
        times = _marks(hits[:, 0], targets) * _PASSES_TO_TRY
        cleared = packing.hits(packing.points[self._passing], times, faint=True)
        cleared = cleared[packing.shown(self._answer.kind, self._sums.take(self._passing), cleared), 0]
        target, row, leaf, other = hits[~_marks(cleared, targets)[hits[:, 0]]].T
        turned = outputs.moved(self._sums.raw[row], leaf, outputs.change(leaf, other, packing.cell[target]))
        exact = self._answer.agrees(outputs.output(self._answer.kind, turned), row)
        # A wrong turn predicts the answer, where a wrong leaf could give any; so it counts for a little more.
        weight, node = np.where(exact, 1.001, other < 0) + 0.01, packing.node[target]
        order = np.argsort(-weight, kind="stable")
        firsts = order[np.unique((node * len(failing) + row)[order], return_index=True)[1]]
        totals = np.bincount(node[firsts], weight[firsts])
        return [at for at in np.argsort(-totals, kind="stable")[:_MOST_CANDIDATES].tolist() if totals[at]]


class _Trial:
    """The raw scores of all rows under the faults taken so far, and the rows that are still `failing`."""

    def __init__(self, packing: Packing, run: Run, answer: Answer, others: OtherAnswers, failed: Array) -> None:
        self._outputs, self._nodes, self._answer = packing.outputs, run.nodes, answer
        self._encoded, self._raw, self._budget = run.encoded, run.raw.copy(), packing.budget
        self._others, self.failing = others, failed.copy()

    def take(self, fault: _Fault) -> None:
        self._raw[fault.rows], self.failing[fault.explained] = fault.raw, False

    def fault_at(self, node: int) -> _Fault | None:
        """The fault there that explains most failing rows, and spoils no other."""
        self._budget.check()
        nodes = self._nodes
        root = int(nodes.roots[np.searchsorted(nodes.roots, node, side="right") - 1])
        leaves = self._leaves_under(root, self._encoded)
        rows = np.flatnonzero((node <= leaves) & (leaves < self._end_of(node)))
        faults = self._wrong_leaves(node, rows) if nodes.split[node] < 0 else self._wrong_turn(node, rows, leaves[rows])
        return max(faults, key=lambda fault: len(fault.explained), default=None)

    def _end_of(self, node: int) -> int:
        while self._nodes.split[node] >= 0:
            node = int(self._nodes.no[node])
        return node + 1

    def _leaves_under(self, node: int, encoded: Array) -> Array:
        split = self._nodes.split[node : self._end_of(node)].copy()
        tests = self._nodes.splits.take(split[split >= 0])
        split[split >= 0] = np.arange(len(tests))
        return np.asarray(node + Nodes(tests, split).descend(encoded)[0])

    def _agree(self, raw: Array, rows: Array) -> Array:
        agree = self._answer.agrees(self._outputs.output(self._answer.kind, raw), rows)
        return np.asarray(agree & self._others.agree(raw, rows))

    def _wrong_turn(self, node: int, rows: Array, leaves: Array) -> Iterator[_Fault]:
        rows, leaves, no = rows[self.failing[rows]], leaves[self.failing[rows]], int(self._nodes.no[node])
        sides = [self._leaves_under(child, self._encoded[rows]) for child in (no, node + 1)]
        values = self._outputs.values
        raw = self._outputs.moved(self._raw[rows], leaves, values[np.where(leaves < no, *sides)] - values[leaves])
        if (agree := self._agree(raw, rows)).any():
            yield _Fault(node, rows[agree], raw[agree], rows[agree])

    def _wrong_leaves(self, leaf: int, rows: Array) -> Iterator[_Fault]:
        failing = self.failing[rows]
        for change in self._changes(leaf, spread(rows[failing], _MOST_ROWS)):
            raw = self._outputs.moved(self._raw[rows], np.full(len(rows), leaf), change[None])
            agree = self._agree(raw, rows)
            if agree[~failing].all() and agree[failing].any():
                yield _Fault(leaf, rows, raw, rows[agree & failing])

    def _changes(self, leaf: int, rows: Array) -> Iterator[Array]:
        """What might be added to a leaf, to judge by the failing rows that reach it."""
        own = self._outputs.values[leaf]
        if not len(rows) or not self._outputs.factor:
            return
        if len(own) == 1:
            for direction in 1, -1:
                sizes = self._sizes_needed(leaf, rows, direction)
                yield from (direction * np.array([size]) for size in (np.sort(sizes)[len(sizes) // 2], sizes.max()))
        elif (theirs := implied_scores(self._outputs, self._answer, rows)) is not None:
            first = self._outputs.first_output[np.searchsorted(self._nodes.roots, leaf, side="right") - 1]
            apart = np.nan_to_num(theirs - self._raw[rows], posinf=0, neginf=0)
            yield np.median(apart, axis=0)[first : first + len(own)] / self._outputs.factor
        else:
            for label in np.unique(self._answer.given[rows, 0]):
                yield (np.arange(len(own)) == label) * np.abs(own).sum() - own

    def _sizes_needed(self, leaf: int, rows: Array, direction: int) -> Array:
        """For each row, the least change of a lone number that takes its worst output to the answer."""
        outputs, answer, raw, leaves = self._outputs, self._answer, self._raw[rows], np.full(len(rows), leaf)

        def off(sizes: Array) -> Array:
            moved = outputs.moved(raw, leaves, direction * sizes[:, None])
            return np.asarray(answer.layout(outputs.output(answer.kind, moved)) - answer.given[rows])

        nothing = np.zeros(len(rows))
        with np.errstate(all="ignore"):
            worst = np.arange(len(rows)), np.abs(off(nothing)).argmax(axis=1)
            side = np.sign(off(nothing)[worst])
            # In logarithms, so that a leaf may be off by any amount.
            return np.exp(least(lambda size: np.sign(off(np.exp(size))[worst]) != side, nothing - 60, nothing + 60))


def _marks(positions: Array, count: int) -> Array:
    return np.bincount(positions, minlength=count) > 0


def _suspect(packing: Packing, node: int, rows: Array) -> Suspect:
    nodes, features = packing.choices.model.nodes, packing.choices.model.schema.features
    tree = int(np.searchsorted(nodes.roots, node, side="right")) - 1
    root = int(nodes.roots[tree])
    tests = [(nodes.splits[nodes.split[above]], holds) for above, holds in nodes.path(node)]
    steps = [condition(features[test.feature], test, holds) for test, holds in tests[-_MOST_STEPS_SHOWN:]]
    where = f" (where {'..., ' if len(tests) > len(steps) else ''}{', '.join(steps)})" if steps else ""
    if nodes.split[node] == LEAF:
        summary = f"tree {tree}, leaf {np.count_nonzero(nodes.split[root:node] == LEAF)}{where}"
        return Suspect("leaf", tree, node - root, summary, tuple(rows.tolist()))
    test = nodes.splits[nodes.split[node]]
    cells = np.unique(packing.points[rows, packing.choices.axis[test.feature]])
    values = ("NaN" if v != v else spell(v) for v in packing.choices.values[test.feature][cells[:6]].tolist())
    summary = f"tree {tree}, split {condition(features[test.feature], test)}, at {', '.join(values)}{where}"
    return Suspect("split", tree, node - root, summary, tuple(rows.tolist()))
