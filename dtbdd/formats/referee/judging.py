"""Hold a reading to the library's answers, and refuse it with the first row on which they part."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.referee.asking import Caller, Method, methods_of, quietly
from dtbdd.formats.referee.tables import Trial, trials
from dtbdd.formats.runtime import LINK_ERROR, PARSING_ERROR
from dtbdd.formats.sklearn.runtime import with_all_rounds
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.rounding import rounding_bound

_MOST_SHOWN = 40  # Of a row's values.
_NUDGES = 128
_NO_CHANCE = 1e-300


def hold_to_library(source: Source, model: Model) -> None:
    """Raise unless the outermost object of `source`, which `model` was read from, answers as `model` does."""
    thing = with_all_rounds(source.outermost) if source.all_rounds else source.outermost
    methods = methods_of(thing, model)
    with quietly(thing):
        for trial in trials(source, model):
            asked = methods[-1:] if trial.whole else methods  # The label rule is the same for all types.
            call = Caller(thing, trial.table, shares_work=len(asked) > 1)
            for method in asked:
                if fault := _fault(call, method, model, trial.leaves):
                    raise _refusal(thing, method, model, trial, *fault)


def _fault(call: Caller, method: Method, model: Model, leaves: Array) -> tuple[int, str] | None:
    """A row on which the library parts from the reading, and what it does there."""
    try:
        theirs = call(method.name)
    except Exception as error:  # Each library has its own kinds of error.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        return _first_rejected(call, method.name, leaves.shape[1]), f"raises ({cause})"
    wrong = _wrong_labels if method.gives_labels else _wrong_values
    row = next(wrong(model, leaves, theirs), None)
    return None if row is None else (row, f"gives {_text(theirs[row])}")


def _first_rejected(call: Caller, method: str, rows: int) -> int:
    answered, rejected = 0, rows  # So many of the first rows.
    while answered + 1 < rejected:
        middle = (answered + rejected) // 2
        try:
            call(method, middle)
            answered = middle
        except Exception:
            rejected = middle
    return answered


def _wrong_labels(model: Model, leaves: Array, theirs: Array) -> Iterator[int]:
    classes = model.classes or ()
    if theirs.shape[1] == len(classes) == 2:  # XGBClassifier gives a one-hot row for two classes under softprob.
        theirs = np.array(classes)[theirs.argmax(axis=1), None]
    places = {str(label): at for at, label in enumerate(classes)} | {label: at for at, label in enumerate(classes)}
    labels = theirs[:, 0].tolist()
    given = np.array([places[label] if label in places else places.get(str(label), -1) for label in labels])
    for row in np.flatnonzero(given != model.labels_at(leaves)).tolist():
        if not isinstance(model, Additive) or model.rule is None:
            yield row
            continue
        scores = _within_rounding(model, leaves[:, [row]])
        if model.rule.after_link:
            scores = model.link(scores)
            scores = np.vstack([scores, scores[:1] + LINK_ERROR * _signs(scores.shape[1])])
        if given[row] not in model.rule(scores):
            yield row


def _wrong_values(model: Model, leaves: Array, theirs: Array) -> Iterator[int]:
    ours = model.values_at(leaves)
    if (theirs.shape[1], ours.shape[1]) == (2, 1):  # A lone value is the second class's.
        theirs = theirs[:, 1:]
    elif theirs.shape[1] > ours.shape[1]:  # CatBoost's `classes_count` adds classes that training never met.
        theirs = theirs[:, (np.isfinite(theirs) & (np.abs(theirs) > _NO_CHANCE)).any(axis=0)]
    if theirs.shape != ours.shape or theirs.dtype.kind not in "biuf":
        yield 0
        return
    room = PARSING_ERROR * np.abs(ours)
    if isinstance(model, Additive) and model.link.name != "identity":
        room = LINK_ERROR * np.maximum(np.abs(ours), 1)
    near = (theirs == ours) | (np.abs(theirs - ours) <= room)
    for row in np.flatnonzero(~near.all(axis=1)).tolist():
        if not isinstance(model, Additive):
            yield row
            continue
        values = model.link(_within_rounding(model, leaves[:, [row]]))
        if not (
            (values.min(axis=0) - room[row] <= theirs[row]) & (theirs[row] <= values.max(axis=0) + room[row])
        ).all():
            yield row


def _within_rounding(model: Additive, leaves: Array) -> Array:
    """For one row's `leaves`, its raw scores moved up and down by what another order of adding can change.

    A calibration curve or a cut-off can make much of that, so these go through the link and the rule.
    """
    return model.scores_at(leaves) + 2 * rounding_bound(model) * _signs(len(model.base))


def _signs(width: int) -> Array:
    """Rows of directions: none, each column against all others, and random ones."""
    alone = 2 * np.eye(width) - 1
    return np.vstack([np.zeros(width), alone, -alone, np.random.default_rng(0).choice([-1, 1], (_NUDGES, width))])


def _text(answer: Array) -> str:
    shown = answer.tolist()[:_MOST_SHOWN]
    return ", ".join("NaN" if value != value else spell(value) for value in shown)


def _refusal(thing: Any, method: Method, model: Model, trial: Trial, row: int, does: str) -> UnsupportedError:
    leaves, names = trial.leaves[:, [row]], model.schema.names
    ours = model.predictions(model.labels_at(leaves)) if method.gives_labels else model.values_at(leaves)[0]
    shown = []
    for at, name in enumerate(names[:_MOST_SHOWN]):
        value = trial.probes.categories.get(at, trial.probes.numbers[:, at])[[row]]
        shown.append(f"{spell(name)} = {_text(value)}")
    if len(names) > _MOST_SHOWN:
        shown.append(f"and {len(names) - _MOST_SHOWN:,} more")
    call = f"{type(thing).__name__}.{method.name}"
    frame = ", with whole numbers as int64," if trial.whole else ""
    return UnsupportedError(
        f"on the row {', '.join(shown)}{frame} {call} {does}, but dtbdd reads the model as giving {_text(ours)}; "
        "it was changed after its fit, or this use or version of its library is not modelled"
    )
