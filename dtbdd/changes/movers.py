"""The rows whose outputs moved most, and the features that account for each move.

A feature's share is its Shapley value for new less old, estimated from 48 orders in which a row that hardly moves takes
on this row's values. It is taken before the link where it can be, so trees that both models have get no share.
"""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from dtbdd.changes.column_words import code_names, tested_columns
from dtbdd.changes.outcomes import Outcomes
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value

MOST_MOVERS = 5
_MOST_FEATURES, _MOST_TRIED, _ORDERS = 3, 40, 48
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Mover:
    """A row, counted from 0. Each of `features` has a `name`, the row's `value` and its `share` of the move."""

    row: int
    old: float
    new: float
    output: Value | None  # Of several outputs, the class or the position of this one.
    features: tuple[dict[str, Any], ...] | None  # None if the time ran out.


def movers(outcomes: Outcomes, budget: Budget) -> tuple[Mover, ...]:
    assert outcomes.outputs is not None
    rows = np.flatnonzero(outcomes.counted)
    sizes = np.abs(outcomes.values[1] - outcomes.values[0])
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    calm = rows[len(rows) // 2 :]
    return tuple(
        Mover(
            row,
            float(outcomes.values[0, row]),
            float(outcomes.values[1, row]),
            None if outcomes.has_one_output else outcomes.output_keys[outcomes.shown[row]],
            None if budget.expired else _features(outcomes, row, calm),
        )
        for row in rows[outcomes.moved[rows]][:MOST_MOVERS].tolist()
    )


def _features(outcomes: Outcomes, row: int, calm: Array) -> tuple[dict[str, Any], ...]:
    """Shapley values of new less old, from sampled orders in which a calm row takes on this row's values.

    A feature gets nothing unless a split on it changes that difference, so trees that both models share cancel.
    """
    random = np.random.default_rng(0)
    mixes: Mixes = outcomes if isinstance(outcomes, Mixes) else _ThroughTrees(outcomes)
    values, tried = mixes.values_at(row), mixes.columns_to_try(row)
    turns = random.permuted(np.tile(np.arange(len(tried)), (_ORDERS // 2, 1)), axis=1)
    turns = np.vstack([turns, len(tried) - 1 - turns])  # Each order and its reverse, from one calm row.
    starts = np.tile(random.choice(calm, _ORDERS // 2), 2)
    own = np.ones((_ORDERS, len(tried) + 1, len(values)), dtype=np.bool_)
    own[:, :, tried] = turns[:, None, :] < np.arange(len(tried) + 1)[:, None]
    moves = mixes.moves_of(row, starts, own)
    if not (whole := moves[0, -1]):
        return ()
    shares = np.take_along_axis(np.diff(moves, axis=1), turns, axis=1).mean(axis=0) / whole
    best = [at for at in np.argsort(-shares, kind="stable")[:_MOST_FEATURES].tolist() if shares[at] >= _LEAST_SHARE]
    named = zip(best, (values[column] for column in tried[best].tolist()), strict=True)
    return tuple({"name": name, "value": value, "share": float(shares[at])} for at, (name, value) in named)


@runtime_checkable
class Mixes(Protocol):
    """What the models make of rows that take some values from one row and the rest from another."""

    def values_at(self, row: int) -> list[tuple[str, Value]]:
        """Each column's name, and the row's value there."""

    def columns_to_try(self, row: int) -> Array: ...

    def moves_of(self, row: int, starts: Array, own: Array) -> Array:
        """New less old, per start and step. `own` says, per start, step and column, where `row`'s value stands."""


class _ThroughTrees:
    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes

    def values_at(self, row: int) -> list[tuple[str, Value]]:
        data = self._outcomes.data
        values = (code_names(data.scope, at).get(value, value) for at, value in enumerate(data.row(row)))
        return list(zip(data.names, values, strict=True))

    def columns_to_try(self, row: int) -> Array:
        return _on_paths(self._outcomes, row)

    def moves_of(self, row: int, starts: Array, own: Array) -> Array:
        outcomes, scores = self._outcomes, []
        data, question = outcomes.data, outcomes.question
        assert question is not None
        for side, model in enumerate(outcomes.comparison.pair.models):
            encoded = data.encoded(side, [row])
            mixed = np.where(own[:, :, data.scope.columns_of(side)], encoded, data.encoded(side, starts)[:, None])
            mixed = mixed.reshape(own.shape[0] * own.shape[1], encoded.shape[1])
            leaves = model.nodes.descend(model.schema.with_derived(mixed))
            # Before a link, unchanged trees have no say in how large a move looks.
            raw = question.before_link and not question.centred
            found = question.compared(side, leaves, runtime=False) if raw else outcomes.outputs_at(side, leaves)
            scores.append(found[:, min(outcomes.shown[row], found.shape[1] - 1)].reshape(len(starts), -1))
        return np.asarray(scores[1] - scores[0])


def _on_paths(outcomes: Outcomes, row: int) -> Array:
    """The columns that the row's own paths test most. Changing only others leaves it at the same leaves."""
    data, models = outcomes.data, outcomes.comparison.pair.models
    met = []
    for side, model in enumerate(models):
        leaves = model.nodes.descend(model.schema.with_derived(data.encoded(side, [row])))[:, 0]
        nodes, passed = model.nodes.roots, [model.nodes.roots[:0]]
        while (inner := nodes != leaves).any():
            nodes, leaves = nodes[inner], leaves[inner]
            passed.append(nodes)
            nodes = np.where(leaves < model.nodes.no[nodes], nodes + 1, model.nodes.no[nodes])
        met.append(np.concatenate(passed))
    return tested_columns(data.scope, models, met, _MOST_TRIED)
