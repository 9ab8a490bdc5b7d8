"""The types of column on which a model raises, whatever their values: by a signature, or in a step."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.features import Schema
from dtbdd.space.frame_types import RAISES_ON_INT64, columns_with, peer_groups, type_of
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import split_columns
from dtbdd.space.stages import Stage
from dtbdd.space.values import Value, absent_among, spell

NEEDS_A_WORD = "needs a word in the column"
"""The fact of an encoder that raises on a column of NaN alone, which pandas reads as float64."""
TAKES_TYPES = "takes only"
"""The fact of a signature, which raises unless a frame has the column in one of these types."""
WORDS, DATES = "words", "dates"
"""Those of its types that are no numbers."""


def without_words(name: str) -> str:
    return f"{spell(name)} as a column of NaN alone"


def signature_of(stages: Sequence[Stage]) -> dict[int, tuple[Value, ...]]:
    """For each column whose type a signature enforces, the types that it takes."""
    facts = ((stage.column, dict(stage.facts).get(TAKES_TYPES)) for stage in stages)
    return {at: types for at, types in facts if isinstance(types, tuple)}


def types_rejected(schema: Schema, stages: Sequence[Stage], rows: Any, is_cast: bool) -> str | None:
    """Words for types in `rows` on which the model raises. With `is_cast`, they are cast to what a signature asks."""
    groups = peer_groups(stages, len(schema.features), RAISES_ON_INT64)
    signature = {} if is_cast else signature_of(stages)
    of_words = columns_with(stages, NEEDS_A_WORD)
    if uncast := without_cast(schema, stages, rows):
        return uncast
    if not groups and not signature and not of_words:
        return None
    columns = split_columns(schema, rows)[1]
    types = [type_of(column) for column in columns]
    for at in sorted(of_words):
        if getattr(columns[at], "dtype", None) == np.float64:
            return without_words(schema.names[at])
    for group in sorted(map(sorted, groups)):
        if np.result_type(*{types[at] for at in group}).kind in "iu":
            return f"{shortlist([schema.names[at] for at in group], 4)} as int64"
    for at, taken in signature.items():
        if (given := _type_name(columns[at], taken)) not in taken:
            return f"{spell(schema.names[at])} as {given}"
    return None


def without_cast(schema: Schema, stages: Sequence[Stage], rows: Any) -> str | None:
    """Words for a column of `rows` that cannot be cast to what a signature asks, even if no tree reads it."""
    signature = signature_of(stages)
    columns = split_columns(schema, rows)[1] if signature else []
    for at, taken in signature.items():
        if not _can_be_cast(columns[at], taken):
            return f"{spell(schema.names[at])} as {_type_name(columns[at], taken)}"
    return None


def _can_be_cast(column: Array, taken: tuple[Value, ...]) -> bool:
    given = _type_name(column, taken)
    if DATES in taken:
        return given == DATES or _are_dates(_present(column))
    if WORDS in taken or "bool" in taken:  # Anything can be spelled, and truth values have many spellings.
        return True
    return all(map(_is_number, _present(column))) if given == WORDS else given != DATES


def _present(column: Array) -> list[Any]:
    if hasattr(column, "distinct_words"):  # Of a CSV file.
        return list(column.distinct_words)
    values = np.asarray(column).reshape(-1)
    return list(values[~absent_among(values)].tolist())


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return str(value).lower() in ("true", "false")  # pandas reads these as truth values.
    return True


def _are_dates(values: list[Any]) -> bool:
    """`pyfunc` has pandas parse words. NumPy, which stands in where that is not installed, takes ISO dates alone."""
    others = [value for value in values if not isinstance(value, date)]
    if others and all(map(_is_number, others)):
        return False
    try:
        import pandas
    except ImportError:
        words = np.array(others, dtype=object)
    else:
        words = pandas.Series(others, dtype=object)
    try:
        words.astype("datetime64[ns]")
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _type_name(column: Array, taken: tuple[Value, ...]) -> str:
    """A signature takes any objects for words, and else looks at what they are."""
    if hasattr(column, "has_words"):  # Of a CSV file, and not yet read.
        return WORDS if column.has_words else "float64"
    values = np.asarray(column)
    if values.dtype.kind in "OU" and (WORDS in taken or any(isinstance(value, str) for value in values.flat)):
        return WORDS
    return DATES if values.dtype.kind == "M" else type_of(column).name
