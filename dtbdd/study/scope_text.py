"""The scope of a comparison, in words."""

import math
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.result import Coverage
from dtbdd.space import alike
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind, traits
from dtbdd.space.floats import MAX32
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value, spell
from dtbdd.text import MODELS, counted
from dtbdd.trees.model import Model
from ensembles.additive import Additive

if TYPE_CHECKING:
    from ensembles.sums.scores import ScoreQuestion

_MOST_LINES = 12
_MOST_IN_FULL = 5_000  # Names or values in one line. The options have the user's domain in any case.


def coverage(
    pair: Pair, compared: tuple[str, ...], question: "ScoreQuestion | None", picks: bool = False, cutoff: str = ""
) -> Coverage:
    scope = pair.cells.scope
    wide = [column.wide for column in alike.kinds(scope.columns) if column.values is None]
    dtype = "float32" if scope.float32 and not (wide and all(wide)) else "float64"
    missing = any(column.missing for column in alike.kinds(scope.columns))
    labels = f"labels (by {'position' if pair.labels_by_position else 'value'}){cutoff}"
    classes = tuple(map(probability_classes, pair.models))
    outputs = "probabilities" if all(classes) else "outputs"
    measured = "raw scores" if question is not None and question.before_link and not picks else outputs
    scores = measured if picks else measured + _score_note(question)
    first = "compared: " + " and ".join(labels if part == "label" else scores for part in compared)
    whole, brief = input_lines(pair.cells)
    rest = _pair_lines(pair)
    is_centred = question is not None and question.centred and not picks
    return Coverage(
        compared,
        dtype,
        missing,
        scope.matched,
        lines=(first, *whole, *rest),
        labels_by_position="label" in compared and pair.labels_by_position,
        measured_note=measured,
        offset_note=", a common offset apart," if is_centred else "",
        labels_note=cutoff,
        narrowings=tuple(_narrowings(pair, compared)),
        outputs_note=outputs,
        probabilities_of=classes,
        brief=() if brief == whole else (first, *brief, *rest),
    )


def _pair_lines(pair: Pair) -> list[str]:
    scope, lines = pair.cells.scope, []
    if pair.rejects_some:
        lines.append("left out: inputs for which a multiway split has no branch")
    lines.append(f"features: {len(scope.columns):,}, matched {scope.matched}")
    for side, model in enumerate(MODELS):
        if alone := [column.name for column in alike.kinds(scope.columns) if column.positions[1 - side] is None]:
            lines.append(f"only {model} reads {shortlist(alone)}")
        lines += [f"{model}: {note}" for note in shown_notes(pair.models[side])]
    for column, value, rejecting in scope.unshared[:4]:
        place = f"{spell(scope.columns[column].name)} = {spell(value)}"
        lines.append(f"left out: {place}, which {MODELS[rejecting]} rejects or misreads")
    return lines


def shown_notes(model: Model) -> list[str]:
    """Snapshots store the notes, and certificates hash snapshots, so the stored words cannot change."""
    notes = (note.removesuffix(", after the link") for note in model.notes)
    return [note.replace("its label after the link", "its label from its outputs") for note in notes]


def _narrowings(pair: Pair, compared: tuple[str, ...]) -> Iterator[str]:
    labelled = [model.classes is not None for model in pair.models]
    scored = [model.outputs > 0 for model in pair.models]
    for part, has in ("label", labelled), ("score", scored):
        if part in compared or not any(has):
            continue
        if all(has):
            yield f"{part}s not compared"
        else:
            yield f"only {MODELS[has.index(True)]} has {part}s"
    if pair.rejects_some or pair.cells.narrowed:
        yield "no value for which a multiway split has no branch"


def probability_classes(model: Model) -> tuple[Value, ...] | None:
    """The classes whose probabilities the model's outputs are. None if they are something else."""
    return tuple(model.keys or model.classes or ()) if _gives_probabilities(model) else None


def _gives_probabilities(model: Model) -> bool:
    if not (model.classes or model.keys) or not model.outputs:
        return False
    if not isinstance(model, Additive):
        return True
    if model.link.name == "identity":
        return model.outputs > 1 and model.entries.amount.min(initial=0) >= 0
    return model.link.name in ("sigmoid", "softmax", "CalibratedClassifierCV")


def _score_note(question: "ScoreQuestion | None") -> str:
    if question is None:
        return ""
    if question.after_link:
        return " (as the wrapper gives them)" if question.wrapped else " (as the models make them in different ways)"
    return " (but for an offset common to all classes)" if question.before_link and question.centred else ""


def input_lines(cells: Cells) -> tuple[list[str], list[str]]:
    """The values that each feature can take: in full, and cut down for a terminal."""
    whole = _feature_lines(cells, _MOST_IN_FULL, _MOST_IN_FULL)
    brief = _feature_lines(cells, 4, 10)
    if len(brief) > _MOST_LINES:
        brief[_MOST_LINES:] = [f"and {len(brief) - _MOST_LINES:,} more lines, which --json and --html have"]
    scope, last = cells.scope, []
    columns = alike.kinds(scope.columns)
    if not any(column.missing for column in columns) and any(column.kind is not Kind.BOOLEAN for column in columns):
        last.append(
            "NaN: left out" if not scope.domain.missing else "NaN: left out, as a model or the domain rejects it"
        )
    if scope.unused:
        last.append(f"not used of the domain: {shortlist(scope.unused)}")
    return whole + last, brief + last


def _feature_lines(cells: Cells, most_names: int, most_values: int) -> list[str]:
    """A line for each set of values, with the features that take it."""
    scope = cells.scope
    texts: dict[str, int] = {}
    grouped = {column for columns in scope.groups.values() for column in columns}
    own = [*grouped, *cells.listed, *np.flatnonzero(np.isin(cells.column_axis, list(cells.narrowed))).tolist()]
    keys = alike.apart(alike.kind_numbers(scope.columns), [index for index in own if index < len(scope.columns)])

    special, known = set(own), dict[Hashable, int]()

    def text_number(index: int) -> int:
        if index in grouped:
            return -1
        column = scope.columns[index]
        key = index if index in special else (*column[2:], *map(traits, scope.features(column.positions)))
        if key not in known:
            known[key] = texts.setdefault(_values(cells, index, most_values), len(texts))
        return known[key]

    text_of = alike.each(alike.Alike(keys, int), text_number, int)
    order = np.argsort(text_of, kind="stable")
    starts = np.searchsorted(text_of[order], np.arange(len(texts) + 1))
    names = np.array(scope.names, dtype=object)[order]
    lines = [
        f"{shortlist(names[starts[at] : starts[at + 1]].tolist(), most_names)}: {text}" for text, at in texts.items()
    ]
    for name, columns in scope.groups.items():
        members = [scope.columns[column].name for column in columns]
        lines.append(f"{spell(name)}: exactly one of {shortlist(members, most_values)}")
    return lines


def _values(cells: Cells, index: int, most: int) -> str:
    column = cells.columns[index]
    dtype = "float32" if cells.scope.is_float32(column) else "float64"
    nan = ", or NaN" if column.missing else ""
    if all(feature.unused for feature in cells.scope.features(column.positions)):
        return "anything, as " + ("no model reads it" if len(cells.scope.schemas) > 1 else "the model does not read it")
    if index in cells.listed:
        listed = [value for value in cells.listed[index] if value == value]
        known = [value for value in listed if value != column.unseen]
        if not known and listed:
            return "any value" + nan
        return shortlist(known, most) + (", or any unseen value" if len(known) < len(listed) else "") + nan
    closed = any(f.looks_up(column.by_code) and f.unseen is None for f in cells.scope.features(column.positions))
    if (axis := int(cells.column_axis[index])) in cells.narrowed or closed:
        return (
            shortlist([v for v in cells.low[cells.start[axis] : cells.start[axis + 1]].tolist() if v == v], most) + nan
        )
    if column.kind is Kind.BOOLEAN:
        return ("0 or 1" if column.low <= 0 and column.high >= 1 else "1" if column.low > 0 else "0") + nan
    infinite = math.isinf(column.low) or math.isinf(column.high)
    what = "integer" if column.integer else dtype if infinite else f"finite {dtype}"
    if column.decimals:
        what = f"number of {counted(column.decimals, 'decimal')}" + (" (cast to float32)" if dtype == "float32" else "")
    text = f"any {what}" + (" and each listed value" if column.kind is Kind.NOMINAL and column.decimals is None else "")
    listing = any(feature.categories is not None for feature in cells.scope.features(column.positions))
    text = ("by code, " if column.kind is Kind.NOMINAL and (column.by_code or not listing) else "") + text
    if column.low > -MAX32:
        text += f" from {spell(column.low)}"
    if column.high < MAX32:
        text += f" up to {spell(column.high)}"
    holes = (spell(low) if low == high else f"{spell(low)} to {spell(high)}" for low, high in column.holes[:most])
    if column.holes:
        text += f", but not {' or '.join(holes)}{' or more' if len(column.holes) > most else ''}"
    return text + (", infinities too" if infinite else "") + nan
