"""The true answers that come with a user's rows, and which rows the new model fixes and breaks."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dtbdd.changes.metrics import Metric, Truth
from dtbdd.changes.outcomes import Outcomes
from dtbdd.errors import InputError, UnsupportedError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import is_absent
from dtbdd.space.values import Value, as_value, value_order

_NO_LABELS = "The models store no labels"
_SAY_WHICH = "say which is which, as in --target-classes no=0,yes=1"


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
    note: str  # What was assumed about the targets.
    metrics: dict[str, Metric]


def against_targets(outcomes: Outcomes, targets: Array, column: str | None) -> tuple[Truth, Accuracy]:
    if len(targets) != outcomes.data.count:
        raise InputError(f"the target has {len(targets):,} values for {outcomes.data.count:,} rows")
    known = outcomes.counted & ~np.array([*map(is_absent, targets.tolist())])
    if not known.any():
        raise InputError("no row that both models take has a target")
    given, note = [*map(as_value, targets[known].tolist())], ""
    if outcomes.outputs is not None and outcomes.is_regression:
        truth = _of_numbers(outcomes, known, given)
    elif outcomes.labels is None:
        raise UsageError("--target needs labels to compare, or a regressor's values; leave out --on score")
    else:
        places, note = _class_numbers(outcomes, set(given))
        classes = np.full(len(known), -1)
        classes[known] = [places.get(value, -1) for value in given]
        truth = Truth(known, outcomes.labels != classes, None, classes, outcomes.by_class, outcomes.are_probabilities)
    accuracy = _scored(truth, column, note)
    is_guessed = note.startswith(_NO_LABELS)
    if is_guessed and max(accuracy.old, accuracy.new) < 1 / len(outcomes.classes):
        raise InputError(
            "the models store no labels, and with the target's values in sorted order both do worse than chance;"
            f" {_SAY_WHICH}"
        )
    return truth, accuracy


def _of_numbers(outcomes: Outcomes, known: Array, given: list[Value]) -> Truth:
    assert outcomes.outputs is not None
    if outcomes.outputs.shape[2] > 1:
        raise UnsupportedError(f"--target gives one value a row, but the models give {outcomes.outputs.shape[2]}")
    if words := [value for value in given if isinstance(value, str)]:
        raise InputError(f"the models predict numbers, but the target has {shortlist([*dict.fromkeys(words)])}")
    numbers, cutoffs = np.zeros(len(known)), outcomes.comparison.cutoffs
    numbers[known] = given
    truth = Truth(known, errors=outcomes.values - numbers)
    if outcomes.labels is None or cutoffs is None:
        return truth
    # A value of 0 or 1 is on the same side of any cut-off between them, so this suits probabilities too.
    truth = replace(truth, wrong=outcomes.labels != (numbers >= np.array(cutoffs.levels)[:, None]))
    if outcomes.are_shares and set(given) <= {0, 1}:
        classes = numbers.astype(np.intp)
        return replace(truth, errors=None, classes=classes, by_class=outcomes.by_class, are_probabilities=True)
    return truth


def _scored(truth: Truth, column: str | None, note: str) -> Accuracy:
    rows = np.flatnonzero(truth.known)
    metrics = truth.metrics(rows)
    if truth.wrong is not None:
        measure, main, losses = "accuracy", metrics["accuracy"], truth.wrong[:, rows]
    else:
        assert truth.errors is not None
        measure, main, losses = "error", metrics["mae"], np.abs(truth.errors[:, rows])
    fixed, broken = (tuple(rows[losses[side] > losses[1 - side]].tolist()) for side in (0, 1))
    return Accuracy(column, measure, len(rows), main.old, main.new, fixed, broken, note, metrics)


def _class_numbers(outcomes: Outcomes, values: set[Value]) -> tuple[dict[Value, int], str]:
    """The class of each of the target's values, and what had to be assumed."""
    classes, ranked = outcomes.classes, sorted(values, key=value_order)
    numbers = {_plain(label): at for at, label in enumerate(classes)} | {label: at for at, label in enumerate(classes)}
    places = {v: numbers[v if v in numbers else _plain(v)] for v in ranked if v in numbers or _plain(v) in numbers}
    if len(places) == len(ranked):
        return places, ""
    if all(model.indexed for model in outcomes.comparison.pair.models):
        if len(ranked) == len(classes):
            note = f"{_NO_LABELS}, so their classes are taken to be {shortlist(ranked)}, in that order."
            return {value: at for at, value in enumerate(ranked)}, note
    elif places:
        return places, f"Neither model has the class {shortlist([v for v in ranked if v not in places])}."
    raise InputError(
        f"the target has {shortlist(ranked)}, but the models' classes are {shortlist(classes)}; {_SAY_WHICH}"
    )


def _plain(value: Value) -> Value:
    """A table does not tell the word "1" from the number, nor "True" from the truth value."""
    if not isinstance(value, str):
        return value
    try:
        return number if math.isfinite(number := float(value)) else value
    except ValueError:
        return {"true": True, "false": False}.get(value.lower(), value.strip())
