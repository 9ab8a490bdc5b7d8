"""The scope of a comparison, in words."""

import math
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.result import Coverage
from dtbdd.space import alike
from dtbdd.space.cells import Cells
from dtbdd.space.features import Kind
from dtbdd.space.floats import MAX32
from dtbdd.space.matching import shortlist
from dtbdd.space.values import spell
from dtbdd.text import counted

if TYPE_CHECKING:
    from ensembles.sums.scores import ScoreQuestion

_MOST_LINES = 12


def coverage(
    pair: Pair, compared: tuple[str, ...], question: "ScoreQuestion | None", picks: bool = False, cutoff: str = ""
) -> Coverage:
    scope = pair.cells.scope.plain
    wide = [column.wide for column in alike.kinds(scope.columns) if column.values is None]
    dtype = "float32" if scope.float32 and not (wide and all(wide)) else "float64"
    missing = sum(column.missing for column in alike.kinds(scope.columns))
    labels = f"labels (by {'position' if pair.labels_by_position else 'value'}){cutoff}"
    scores = "scores" + (" (after the link)" if picks else _score_note(question))
    lines = ["compared: " + " and ".join(labels if part == "label" else scores for part in compared)]
    lines += input_lines(pair.cells)
    if pair.rejects_some:
        lines.append("left out: inputs for which a multiway split has no branch")
    lines.append(f"features: {len(scope.columns):,}, matched {scope.matched}")
    for side, word in enumerate(("left", "right")):
        if alone := [column.name for column in alike.kinds(scope.columns) if column.positions[1 - side] is None]:
            lines.append(f"only the {word} model reads {shortlist(alone)}")
        lines += [f"{word}: {note}" for note in pair.models[side].notes]
    for column, value, rejecting in scope.unshared[:4]:
        place = f"{spell(scope.columns[column].name)} = {spell(value)}"
        lines.append(f"left out: {place}, which the {('left', 'right')[rejecting]} model rejects or misreads")
    lines += [f"caution: {scope.doubt}"] * bool(scope.doubt)
    how = " after the link" if picks else ", a common offset apart," if question and question.centred else ""
    by_position = "label" in compared and pair.labels_by_position
    return Coverage(compared, dtype, missing > 0, scope.matched, tuple(lines), by_position, how, cutoff)


def _score_note(question: "ScoreQuestion | None") -> str:
    if question is not None and question.after_link:
        return (
            " (after the link, as the wrapper gives them)"
            if question.wrapped
            else " (after the link, as the links differ)"
        )
    if question is None or not question.before_link:
        return ""
    return " (before the link" + ", which removes an offset common to all classes" * question.centred + ")"


def input_lines(cells: Cells) -> list[str]:
    """The values that each feature can take."""
    scope = cells.scope.plain
    texts: dict[str, int] = {}
    grouped = {column for columns in scope.groups.values() for column in columns}
    own = [*grouped, *cells.listed, *np.flatnonzero(np.isin(cells.column_axis, list(cells.narrowed))).tolist()]
    keys = alike.apart(alike.kind_numbers(scope.columns), [index for index in own if index < len(scope.columns)])
    indices = alike.Alike(keys, int)
    text_of = alike.each(
        indices, lambda at: -1 if at in grouped else texts.setdefault(_values(cells, at), len(texts)), int
    )
    names = np.array(scope.names, dtype=object)
    described = [
        f"{shortlist(names[text_of == at].tolist(), 4)}: {text}" for text, at in islice(texts.items(), _MOST_LINES)
    ]
    for name, columns in scope.groups.items():
        described.append(f"{spell(name)}: exactly one of {shortlist([scope.columns[c].name for c in columns])}")
    rest = len(texts) + len(scope.groups) - _MOST_LINES
    lines = described[:_MOST_LINES] + [f"and {rest:,} more features with values of their own"] * (rest > 0)
    if not any(column.missing for column in alike.kinds(scope.columns)) and any(
        column.kind is not Kind.BOOLEAN for column in alike.kinds(scope.columns)
    ):
        lines.append(
            "NaN: left out" if not scope.domain.missing else "NaN: left out, as a model or the domain rejects it"
        )
    return lines + [f"not used of the domain: {shortlist(scope.unused)}"] * bool(scope.unused)


def _values(cells: Cells, index: int) -> str:
    column = cells.scope.columns[index]
    dtype = "float32" if cells.scope.is_float32(column) else "float64"
    nan = ", or NaN" * column.missing
    if all(feature.unused for feature in cells.scope.features(column.positions)):
        return "anything, as no model reads it"
    if index in cells.listed:
        listed = [value for value in cells.listed[index] if value == value]
        known = [value for value in listed if value != column.unseen]
        return shortlist(known, 10) + ", or any unseen value" * (len(known) < len(listed)) + nan
    closed = any(f.looks_up(column.by_code) and f.unseen is None for f in cells.scope.features(column.positions))
    if (axis := int(cells.column_axis[index])) in cells.narrowed or closed:
        return shortlist([v for v in cells.low[cells.start[axis] : cells.start[axis + 1]].tolist() if v == v], 10) + nan
    if column.kind is Kind.BOOLEAN:
        return ("0 or 1" if column.low <= 0 and column.high >= 1 else "1" if column.low > 0 else "0") + nan
    infinite = math.isinf(column.low) or math.isinf(column.high)
    what = "integer" if column.integer else dtype if infinite else f"finite {dtype}"
    if column.decimals:
        what = f"number of {counted(column.decimals, 'decimal')}" + " (cast to float32)" * (dtype == "float32")
    text = f"any {what}" + " and each listed value" * (column.kind is Kind.NOMINAL and column.decimals is None)
    listing = any(feature.categories is not None for feature in cells.scope.features(column.positions))
    text = "by code, " * (column.kind is Kind.NOMINAL and (column.by_code or not listing)) + text
    text += f" from {spell(column.low)}" * (column.low > -MAX32) + f" up to {spell(column.high)}" * (
        column.high < MAX32
    )
    holes = (spell(low) if low == high else f"{spell(low)} to {spell(high)}" for low, high in column.holes[:3])
    text += f", but not {' or '.join(holes)}{' or more' * (len(column.holes) > 3)}" * bool(column.holes)
    return text + ", infinities too" * infinite + nan
