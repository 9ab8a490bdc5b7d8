"""The true answers that come with a user's rows, and which rows the new model fixes and breaks."""

import math
from dataclasses import dataclass

import numpy as np

from dtbdd.changes.outcomes import Outcomes
from dtbdd.errors import InputError, UnsupportedError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import is_absent
from dtbdd.space.values import Value, as_value, value_order


@dataclass(frozen=True)
class Accuracy:
    """On the `rows` that have a target. `old` and `new` are shares of right labels, or else mean absolute errors.

    A regressor fixes the rows that it gets closer to, and breaks those that it gets further from.
    """

    column: str | None
    measure: str  # "accuracy" or "error".
    rows: int
    old: float
    new: float
    fixed: tuple[int, ...]
    broken: tuple[int, ...]
    note: str = ""  # What was assumed about the targets.


def accuracy(outcomes: Outcomes, targets: Array, column: str | None) -> Accuracy:
    if len(targets) != outcomes.data.count:
        raise InputError(f"the target has {len(targets):,} values for {outcomes.data.count:,} rows")
    rows = np.flatnonzero(outcomes.counted & ~np.array([*map(is_absent, targets.tolist())]))
    if not len(rows):
        raise InputError("no row that both models take has a target")
    given, cutoffs, note = [*map(as_value, targets[rows].tolist())], outcomes.comparison.cutoffs, ""
    if outcomes.outputs is not None and outcomes.is_regression:
        if outcomes.outputs.shape[2] > 1:
            raise UnsupportedError(f"--target gives one value a row, but the models give {outcomes.outputs.shape[2]}")
        if words := [value for value in given if isinstance(value, str)]:
            raise InputError(f"the models predict numbers, but the target has {shortlist([*dict.fromkeys(words)])}")
        numbers = np.array(given, dtype=np.float64)
        if outcomes.labels is None or cutoffs is None:
            return _scored(column, "error", rows, np.abs(outcomes.values[:, rows] - numbers))
        # A value of 0 or 1 is on the same side of any cut-off between them, so this suits probabilities too.
        truth = (numbers >= np.array(cutoffs.levels)[:, None]).astype(np.intp)
    elif outcomes.labels is None:
        raise UsageError("--target needs labels to compare, or a regressor's values; leave out --on score")
    else:
        places, note = _class_numbers(outcomes, set(given))
        truth = np.array([places.get(value, -1) for value in given])
    return _scored(column, "accuracy", rows, 1.0 * (outcomes.labels[:, rows] != truth), note)


def _scored(column: str | None, measure: str, rows: Array, errors: Array, note: str = "") -> Accuracy:
    old, new = (1 - errors.mean(axis=1) if measure == "accuracy" else errors.mean(axis=1)).tolist()
    fixed, broken = (tuple(rows[errors[side] > errors[1 - side]].tolist()) for side in (0, 1))
    return Accuracy(column, measure, len(rows), old, new, fixed, broken, note)


def _class_numbers(outcomes: Outcomes, values: set[Value]) -> tuple[dict[Value, int], str]:
    """The class of each of the target's values, and what had to be assumed."""
    classes, ranked = outcomes.classes, sorted(values, key=value_order)
    numbers = {_plain(label): at for at, label in enumerate(classes)} | {label: at for at, label in enumerate(classes)}
    places = {v: numbers[v if v in numbers else _plain(v)] for v in ranked if v in numbers or _plain(v) in numbers}
    if len(places) == len(ranked):
        return places, ""
    if all(model.indexed for model in outcomes.comparison.pair.models):
        if len(ranked) == len(classes):
            note = f"The models store no labels, so their classes are taken to be {shortlist(ranked)}, in that order."
            return {value: at for at, value in enumerate(ranked)}, note
    elif places:
        return places, f"Neither model has the class {shortlist([v for v in ranked if v not in places])}."
    raise InputError(
        f"the target has {shortlist(ranked)}, but the models' classes are {shortlist(classes)};"
        " say which is which, as in --target-classes no=0,yes=1"
    )


def _plain(value: Value) -> Value:
    """A table does not tell the word "1" from the number, nor "True" from the truth value."""
    if not isinstance(value, str):
        return value
    try:
        return number if math.isfinite(number := float(value)) else value
    except ValueError:
        return {"true": True, "false": False}.get(value.lower(), value.strip())
