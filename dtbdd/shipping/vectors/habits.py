"""Faults of a whole port, each tried by running the model with it. One is named only if it gives all the answers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dtbdd.shipping.vectors.agreement import OtherAnswers
from dtbdd.shipping.vectors.answers import Answer
from dtbdd.shipping.vectors.endings import Ending, Endings
from dtbdd.shipping.vectors.packing import Packing
from dtbdd.shipping.vectors.port_outputs import Outputs
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.floats import round32, step32, step64
from dtbdd.space.splits import Op, Splits
from dtbdd.trees.nodes import Nodes

_SAMPLE = 32  # Of the failing rows, and of the passing ones. What gives their answers is then tried on all.
_MOST_AT_ONCE = 3
_NEAR_ZERO = float(round32(-1e-35))
_UNCAST = "compares float64 inputs, where the model casts them to float32 first"
_CAST = "casts its inputs to float32, where the model does not"

Change = Callable[[Array, Array], Array]
"""From the numbers that the tests see, and those that were given, to those that a port's tests see."""


class Turn(NamedTuple):
    """A habit that sends rows to other leaves. A port has at most one of each `topic`."""

    topic: str
    words: str
    inputs: Change | None = None
    splits: Callable[[Splits], Splits] | None = None


class Cause(NamedTuple):
    habits: list[str]
    only_turns: bool  # They only send rows to other leaves.


class Run(NamedTuple):
    """Trees, all rows as their tests see them, and the raw scores that come of that."""

    nodes: Nodes
    encoded: Array
    raw: Array


class Habits:
    """`longer` is the model with the rounds past its best iteration, if it has any."""

    def __init__(
        self, packing: Packing, answer: Answer, others: OtherAnswers, failed: Array, longer: Outputs | None
    ) -> None:
        self._others = others
        self._packing, self._answer, self._failed, self._longer = packing, answer, failed, longer
        choices = packing.choices
        self._numeric = [at for at, own in enumerate(choices.columns) if own.kind is Kind.NUMERIC and not own.by_value]
        self._encoded, columns = choices.encode(packing.points), choices.columns_at(packing.points)
        self._given = np.column_stack([np.empty((len(failed), 0)), *(columns[at] for at in self._numeric)])
        self._sample = np.concatenate([spread(np.flatnonzero(marked), _SAMPLE) for marked in (failed, ~failed)])
        self._nodes: dict[tuple[Outputs, tuple[str, ...]], Nodes] = {}

    def causes(self) -> Iterator[Cause]:
        """Those that give every answer, with the fewest turns first."""
        outputs, sample = self._packing.outputs, self._sample
        endings = Endings(outputs, self._answer, sample)
        for turns in self._combinations():
            self._packing.budget.check()
            words = [turn.words for turn in turns]
            if turns and self._gives(turns, outputs, self._plain(outputs)):
                yield Cause(words, True)
            if self._longer and self._gives(turns, self._longer, self._plain(self._longer)):
                yield Cause([*words, "runs all rounds, where the model stops early, at its best iteration"], False)
            if len(turns) > (2 if self._failed.all() else 1):
                continue
            for model in filter(None, (outputs, self._longer)):
                for ending in endings.fitting(model, self._leaves(turns, model, sample)):
                    if self._gives(turns, model, ending):
                        yield Cause([*words, ending.words], False)

    def partial_causes(self) -> Iterator[tuple[str, Run, Array]]:
        """Single habits that explain some failures: with the model as it then runs, and the rows that still fail."""
        outputs, everything = self._packing.outputs, np.arange(len(self._failed))
        for turn in self._likely:
            self._packing.budget.check()
            nodes, encoded = self._turned((turn,), outputs, everything)
            raw = np.concatenate([outputs.raw(nodes.descend(encoded[rows])) for rows in outputs.batches(len(encoded))])
            failing = ~self._agree(self._plain(outputs), raw, everything)
            if failing.sum() < self._failed.sum():
                yield turn.words, Run(nodes, encoded, raw), failing

    def _plain(self, model: Outputs) -> Ending:
        return Ending("", model.raw, partial(model.output, self._answer.kind))

    def _agree(self, ending: Ending, raw: Array, rows: Array) -> Array:
        return np.asarray(self._answer.agrees(ending.outputs(raw), rows) & self._others.agree(raw, rows))

    def _combinations(self) -> Iterator[tuple[Turn, ...]]:
        """The fewest first."""
        yield ()
        for count in range(1, _MOST_AT_ONCE + 1):
            for turns in combinations(self._likely, count):
                if len({turn.topic for turn in turns}) == count:
                    yield turns

    @cached_property
    def _likely(self) -> list[Turn]:
        """The habits that move some rows of the sample, but few of those that pass."""
        outputs, passing = self._packing.outputs, ~self._failed[self._sample]
        casts = np.array([outputs.model.schema.features[at].float32 for at in self._numeric], np.bool_)
        usual, likely = self._leaves((), outputs, self._sample), []
        pass_by_luck = self._failed.mean() > 0.5  # Two habits may cancel on a row, which each alone would spoil.
        for turn in _turns(casts) if self._numeric else ():
            leaves = self._leaves((turn,), outputs, self._sample)
            spoiled = passing & ~self._agree(self._plain(outputs), outputs.raw(leaves), self._sample)
            if (leaves != usual).any() and (pass_by_luck or 4 * spoiled.sum() <= passing.sum()):
                likely.append(turn)
        return likely

    def _gives(self, turns: tuple[Turn, ...], model: Outputs, ending: Ending) -> bool:
        everything = np.arange(len(self._failed))
        for rows in self._sample, *(everything[own] for own in model.batches(len(everything))):
            self._packing.budget.check()
            if not self._agree(ending, ending.raw(self._leaves(turns, model, rows)), rows).all():
                return False
        return True

    def _leaves(self, turns: tuple[Turn, ...], model: Outputs, rows: Array) -> Array:
        nodes, encoded = self._turned(turns, model, rows)
        return nodes.descend(encoded)

    def _turned(self, turns: tuple[Turn, ...], model: Outputs, rows: Array) -> tuple[Nodes, Array]:
        encoded, nodes = self._encoded[rows], model.model.nodes
        for count, turn in enumerate(turns, 1):
            if turn.inputs:
                encoded[:, self._numeric] = turn.inputs(encoded[:, self._numeric], self._given[rows])
            if turn.splits:
                key = model, tuple(own.words for own in turns[:count] if own.splits)
                if key not in self._nodes:
                    self._nodes[key] = Nodes(turn.splits(nodes.splits), nodes.split)
                nodes = self._nodes[key]
        return nodes, encoded


def spread(rows: Array, most: int) -> Array:
    return rows[:: 1 + max(len(rows) - 1, 0) // most]


def _with_thresholds(change: Callable[[Array], Array], splits: Splits) -> Splits:
    threshold, compares = splits.threshold.copy(), splits.op < Op.TRUE
    distinct, which = np.unique(threshold[compares], return_inverse=True)
    threshold[compares] = change(distinct)[which]
    return replace(splits, threshold=threshold)


def _with_nan(is_above: bool, splits: Splits) -> Splits:
    """No number can stand in for NaN here, as a split that parts only NaN from the rest has an infinite threshold."""
    says_yes = (splits.op > Op.LT) == is_above
    return replace(splits, missing=np.where(splits.op < Op.TRUE, says_yes, splits.missing))


def _turns(casts: Array) -> Iterator[Turn]:
    """In the order in which they act. A cast and a rounded threshold can undo each other, so they are one topic."""
    inputs: dict[str, Change] = {}
    if casts.any():
        inputs[_UNCAST] = lambda seen, given: given
    if not casts.all():
        inputs[_CAST] = lambda seen, given: round32(seen)
    thresholds: dict[str, Callable[[Array], Array]] = {
        "rounds its thresholds to float32": round32,
        "has its thresholds with only the digits of a float32": partial(_printed, lambda x: str(np.float32(x))),
        "has its thresholds with 9 digits": partial(_printed, "{:.9g}".format),
        "has its thresholds with 6 digits": partial(_printed, "{:.6g}".format),
        "has its thresholds with 6 decimals": partial(_printed, "{:.6f}".format),
    }
    roundings = {words: partial(_with_thresholds, change) for words, change in thresholds.items()}
    yield from (Turn("types", words, change) for words, change in inputs.items())
    yield from (Turn("types", words, None, rounded) for words, rounded in roundings.items())
    for words, change in inputs.items():
        yield from (Turn("types", f"{more}, and {words}", change, rounded) for more, rounded in roundings.items())
    if not casts.all():
        words = "does not take -1e-35 for zero, as LightGBM does"
        yield Turn("zero", words, lambda seen, given: np.where(seen == _NEAR_ZERO, 2 * seen, seen))
    for words, towards in ("<, where the model has <=", np.inf), ("<=, where the model has <", -np.inf):
        yield Turn("ties", f"tests {words}", partial(_nudged, casts, towards))
    yield Turn("union", "takes a float64 whose lower 32 bits are all set for missing, as TL2cgen does", _as_union)
    yield Turn("missing", "takes NaN as 0", lambda seen, given: np.where(np.isnan(seen), 0.0, seen))
    for side in "above", "below":
        yield Turn("missing", f"takes NaN as {side} every threshold", None, partial(_with_nan, side == "above"))


def _printed(text: Callable[[float], str], numbers: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.array([float(text(number)) for number in numbers.tolist()])


def _nudged(casts: Array, towards: float, seen: Array, given: Array) -> Array:
    return np.where(casts & (round32(seen) == seen), step32(seen, towards), step64(seen, towards))


def _as_union(seen: Array, given: Array) -> Array:
    return np.where(given.astype(np.float64).view(np.uint64) & 0xFFFFFFFF == 0xFFFFFFFF, np.nan, seen)
