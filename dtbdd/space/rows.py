"""Users' rows (arrays, data frames, mappings) as the float64 matrix that a model's tests see."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.floats import round32
from dtbdd.space.frames import Frame, as_frame, unmasked
from dtbdd.space.headers import by_number, is_row_labels, place
from dtbdd.space.matching import shortlist
from dtbdd.space.names import numbered
from dtbdd.space.numerals import Numerals, has_only_words
from dtbdd.space.values import absent_among, is_absent, nones_among, spell

_MISSING_REFUSED = "is missing, which this model does not accept"


def encode(schema: Schema, rows: Any, none_words: Mapping[int, str | None] | None = None) -> Array:
    """The matrix for `rows`: a 2-D array, a data frame, a mapping from names to values or columns, or mappings.

    Where a library takes both categories and their codes, a plain array of numbers holds codes, as it does there.
    None is NaN, but for the features in `none_words`: there it is that word, or an error.
    """
    count, columns, numbers_are_codes = split_columns(schema, rows)
    for at, word in (none_words or {}).items():
        values = flat_column(schema.features[at], columns[at], count)
        is_none = nones_among(values)
        if word is None:
            _refuse(schema.features[at], values, is_none, "is an error to this model")
        elif is_none.any():
            columns[at] = np.where(is_none, word, values)
    return schema.with_derived(encode_columns(schema, count, columns, numbers_are_codes))


def holds_float32(rows: Any) -> bool:
    """Whether `rows` has columns of floats, and all of them are float32."""
    frame = as_frame(rows)
    columns = rows.values() if isinstance(rows, Mapping) else [rows] if frame is None else frame.columns
    types = [getattr(column, "dtype", type(column).__name__) for column in columns]
    return {name for name in (str(dtype).lower() for dtype in types) if name.startswith("float")} == {"float32"}


def float32_features(schema: Schema, rows: Any) -> set[int]:
    """Those whose columns in `rows` are stored as float32."""
    frame = as_frame(rows)
    if frame is None:
        columns = split_columns(schema, rows)[1]
        return {at for at, column in enumerate(columns) if np.asarray(column).dtype == np.float32}
    if not any(map(frame.is_float32, range(len(frame.names)))):
        return set()
    return set(filter(placed(schema, frame).is_float32, range(len(schema.features))))


def survives_float32(schema: Schema, rows: Any) -> bool:
    """Whether a cast to float32 changes no number that the model sees uncast, as it does an integer past 2**24."""
    count, columns, _ = split_columns(schema, rows)
    for feature, column in zip(schema.features, columns, strict=True):
        if feature.categories is None and not feature.float32 and not feature.unused:
            plain = Feature(feature.name, missing=True, infinite=True)
            try:
                numbers = encode_column(plain, flat_column(feature, column, count), by_code=False)
            except InputError:  # It holds no numbers, so nothing is cast.
                continue
            if not np.array_equal(round32(numbers), numbers, equal_nan=True):
                return False
    return True


def split_columns(schema: Schema, rows: Any) -> tuple[int, list[Any], bool]:
    """The number of rows, the values of each feature, and whether numbers among them are codes."""
    if hasattr(rows, "toarray"):
        raise InputError("sparse rows are ambiguous, as libraries differ on what an absent entry means; densify them")
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        names = [name for name in rows[0] if all(name in row for row in rows)]
        count, columns = len(rows), _by_name(schema, {name: [row[name] for row in rows] for name in names})
    elif isinstance(rows, Mapping):
        count = max((np.size(column) for column in rows.values()), default=1)
        columns = _by_name(schema, rows)
    elif (frame := as_frame(rows)) is not None:
        count, columns = len(frame), frame_columns(schema, frame)
    else:
        table = as_table(rows)
        if (positions := by_number(schema, table.shape[1])) is None:
            raise _wrong_width(schema, table.shape[1])
        return len(table), [table[:, at] for at in positions], table.dtype != object
    return count, columns, False


def frame_columns(schema: Schema, frame: Frame, codes: bool | None = None) -> list[Any]:
    """The values of each feature. Numbers in place of listed words are `codes`, by default if no word is a numeral."""
    pairs = zip(schema.features, _with_unowned_codes(schema, placed(schema, frame)), strict=True)
    return [_worded(f, column, codes) if f.coded and has_only_words(f) else column for f, column in pairs]


def placed(schema: Schema, frame: Frame) -> Frame:
    """`frame` with a column for each feature, in order."""
    own = [at for at, name in enumerate(frame.names) if name in schema.index or not is_row_labels(name)]
    frame = frame.only(own) if len(own) >= len(schema.names) else frame
    # pandas counts the columns of a table without a header. XGBoost then stores the counts as names.
    invented = not frame.has_header and not all(name.isdigit() for name in schema.names)
    header = numbered(len(frame.names)) if invented else list(frame.names)
    return frame.only(_positions(schema, header, invented=invented))


def _worded(feature: Feature, column: Any, codes: bool | None) -> Any:
    """A column of numbers as the words that they spell, unless they are codes."""
    values, numerals = np.asarray(column), Numerals([feature])
    if codes or (codes is None and not numerals.words) or not holds_codes(feature, values):
        return column
    given = values.tolist()
    numbers = list(dict.fromkeys(value for value in given if isinstance(value, int | float) and not is_absent(value)))
    if objection := numerals.objection(numbers, alone=True):
        _refuse(feature, values, np.arange(len(given)) == given.index(objection[0]), objection[1])
    words = {number: [*numerals.spelling(number), spell(number)][0] for number in numbers}
    return np.array([words.get(value, value) for value in given], dtype=object)


def _with_unowned_codes(schema: Schema, frame: Frame) -> list[Any]:
    """As in LightGBM, a data frame's own categorical columns take the lists that the file gives no owner."""
    columns = [frame.typed(at) for at in range(len(frame.names))]
    owners = [at for at, name in enumerate(frame.names) if name in frame.categorical]
    if len(owners) != len(schema.unowned):
        return columns
    guessed = (at for at, feature in enumerate(schema.features) if feature.coded)
    if owners and (wrong := next((at for at in guessed if at not in owners), None)) is not None:
        raise InputError(
            "the model's file does not say which columns are categories, and was read as if"
            f" {spell(schema.names[wrong])} were one; in this frame it is none, which is not modelled"
        )
    for at, listed in zip(owners, schema.unowned, strict=True):
        if schema.features[at].categories is None:
            codes = {value: float(code) for code, value in enumerate(listed)}
            columns[at] = np.array([codes.get(value, math.nan) for value in columns[at].tolist()])
    return columns


def as_table(rows: Any) -> Array:
    rows = unmasked(rows)
    try:
        table = np.asarray(rows)
    except ValueError as error:
        raise InputError("the rows have unequal lengths") from error
    if table.dtype.kind not in "biuf":
        table = np.asarray(rows, dtype=object)
    if table.ndim != 2:
        raise InputError(f"expected a table of rows, got an array of shape {table.shape}; put a single row in a list")
    return table


def _by_name(schema: Schema, given: Mapping[Any, Any]) -> list[Any]:
    columns = list(given.values())
    return [columns[at] for at in _positions(schema, list(map(str, given)), ordered=False)]


def _positions(schema: Schema, header: list[str], *, invented: bool = False, ordered: bool = True) -> list[int]:
    found = place(schema, header, invented=invented, ordered=ordered)
    if found.columns is not None:
        return found.columns
    if found.absent is not None:
        raise InputError(f"the rows have no column {spell(found.absent)}; the columns are {shortlist(header, 40)}")
    raise _wrong_width(schema, len(header))


def _wrong_width(schema: Schema, width: int) -> InputError:
    return InputError(f"the rows have {width} columns, but the model reads {len(schema.features)}")


def encode_columns(schema: Schema, count: int, columns: list[Any], numbers_are_codes: bool) -> Array:
    matrix = np.empty((count, len(columns)))
    for position, (feature, column) in enumerate(zip(schema.features, columns, strict=True)):
        values = flat_column(feature, column, count)
        matrix[:, position] = encode_column(feature, values, numbers_are_codes or holds_codes(feature, values))
    return matrix


def flat_column(feature: Feature, column: Any, count: int) -> Array:
    """The column's `count` values. A single one stands for all rows."""
    values = np.asarray(unmasked(column), dtype=object if isinstance(column, list | tuple) else None).reshape(-1)
    if len(values) not in (1, count):
        raise InputError(f"column {spell(feature.name)} has {len(values)} values where others have {count}")
    return np.broadcast_to(values, count)


def holds_codes(feature: Feature, values: Array) -> bool:
    """Numbers given for categories that are all words can only be codes."""
    words = feature.coded and all(isinstance(category, str) for category in feature.categories or ())
    return words and (values.dtype.kind in "biuf" or not any(isinstance(value, str) for value in values.tolist()))


def encode_column(feature: Feature, values: Array, by_code: bool) -> Array:
    """What the tests on `feature` see for each value. Values that the model rejects are an error."""
    if feature.looks_up(by_code):
        codes = _looked_up(feature, values.tolist())
        if None in codes:
            rejected = np.array([code is None for code in codes])
            absent = absent_among(values)
            _refuse(feature, values, rejected & ~absent, "is not one of its categories")
            _refuse(feature, values, rejected, _MISSING_REFUSED)
        return np.array(codes, dtype=np.float64)
    if values.dtype.kind in "biuf":
        numbers = values.astype(np.float64, copy=False)
    else:
        numbers = np.array([_number(feature, row, value) for row, value in enumerate(values.tolist())])
    if feature.float32:
        numbers = round32(numbers)
    if not feature.infinite:
        _refuse(feature, values, np.isinf(numbers), "is too large for this model")
    if feature.kind is Kind.BOOLEAN:
        _refuse(feature, values, (numbers != 0) & (numbers != 1) & ~np.isnan(numbers), "is neither 0 nor 1")
    if feature.whole:
        _refuse(feature, values, np.floor(numbers) < numbers, "is not a whole number")
    if feature.rejects is not None:
        _refuse(feature, values, feature.rejects.holds(numbers), "is rejected by this model or a step before it")
    if not feature.missing:
        _refuse(feature, values, np.isnan(numbers), _MISSING_REFUSED)
    return numbers


def _looked_up(feature: Feature, values: list[Any]) -> list[float | None]:
    """Each value's code. Words recur, so each is looked up once."""
    words = {word: feature.code_of(word) for word in {value for value in values if type(value) is str}}
    return [
        words[value] if type(value) is str else feature.code_of(math.nan if is_absent(value) else value)
        for value in values
    ]


def _number(feature: Feature, row: int, value: Any) -> float:
    try:
        return math.nan if is_absent(value) else float(value)
    except (TypeError, ValueError, OverflowError) as error:
        cause = "is not a number" + (
            "; XGBoost garbled the names of these categories, so give codes" if feature.garbled else ""
        )
        raise InputError(f"row {row + 1}, feature {spell(feature.name)}: {value!r} {cause}") from error


def _refuse(feature: Feature, values: Array, bad: Array, cause: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"row {row + 1}, feature {spell(feature.name)}: {values.tolist()[row]!r} {cause}")
