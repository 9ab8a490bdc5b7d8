"""The one way in for data frames: pandas, polars, Arrow, and whatever else offers Arrow's stream interface."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.matching import shortlist
from dtbdd.space.names import match_names
from dtbdd.space.values import absent_among, spell

EXACT_INTEGERS = 2**53  # From here on, float64 merges neighbours.
_NULLABLE_FLOAT32 = "Float32", "float[pyarrow]"


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """Named columns of one length, each in the type that it came in."""

    names: tuple[str, ...]
    columns: Sequence[Any]  # NumPy's arrays or pandas' series.
    count: int
    has_header: bool = True  # Otherwise the names only count the columns.
    categorical: frozenset[str] = frozenset()  # Columns that hold categories, however their values look.
    widened: frozenset[str] = frozenset()  # Columns that were stored as float32, and are held as float64.
    with_na: frozenset[str] = frozenset()  # Columns of a file in which pandas would give pd.NA for a missing word.
    # For each column of the dtype category, whether its values are their own codes.
    own_codes: Mapping[str, bool] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # What was skipped or assumed, for the user to see.
    arrow: Any = None  # The whole Arrow table that it was taken from, if any.

    def __len__(self) -> int:
        return self.count

    def only(self, positions: Sequence[int]) -> Self:
        names, columns = tuple(self.names[at] for at in positions), [self.columns[at] for at in positions]
        return replace(self, names=names, columns=columns)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def position(self, name: str) -> int:
        """Where the column `name` stands. Case counts only if it tells two columns apart."""
        with self.naming_lines():
            if self.names.count(name) > 1:
                raise InputError(f"two columns are named {spell(name)}")
            if (at := match_names([name], self.names)[0]) is None:
                raise UsageError(f"no column {spell(name)}; the columns are {shortlist(self.names, 40)}")
        return at

    def without(self, names: Sequence[str]) -> Self:
        dropped = {name if name in self.names else self.names[self.position(name)] for name in names}
        return self.only([at for at, name in enumerate(self.names) if name not in dropped])

    def with_words(self, positions: Iterable[int]) -> Self:
        return replace(self, categorical=self.categorical | {self.names[at] for at in positions})

    def without_spacers(self) -> Self:
        """For learning and describing. Only a spreadsheet has rows that merely part others."""
        return self

    def typed(self, at: int) -> Any:
        """A column that shows the type in which a pipeline would get it."""
        return self.columns[at]

    def is_float32(self, at: int) -> bool:
        dtype = str(getattr(self.columns[at], "dtype", ""))
        return self.names[at] in self.widened or dtype == "float32" or dtype in _NULLABLE_FLOAT32

    def holds_pandas_na(self, at: int) -> bool:
        """Among words. scikit-learn makes NaN of it among numbers."""
        column = self.columns[at]
        if not hasattr(column, "isna") or column.dtype.kind not in "OU":
            return self.names[at] in self.with_na
        return any(type(value).__name__ == "NAType" for value in column[column.isna()].tolist())

    def is_numeric(self, at: int) -> bool:
        return self.columns[at].dtype.kind in "iuf" and self.names[at] not in self.categorical

    def numbers(self, at: int, advice: str = "") -> Array:
        """A column as float64, with NaN for what is missing."""
        values = np.asarray(self.columns[at]) if self.is_numeric(at) else self.values(at)
        if values.dtype == object and (words := [row for row, own in enumerate(values) if isinstance(own, str)]):
            raise self.fault(at, words[0], f"is not a number{advice}")
        return values.astype(np.float64, copy=False)

    def values(self, at: int) -> Array:
        """A column as truth values, numbers or words, with None for what is missing."""
        values = np.where(self.absent(at), np.array(None), np.asarray(self.columns[at], dtype=object))
        plain = all(issubclass(kind, str | bytes | Real | np.bool_ | None) for kind in set(map(type, values)))
        if not plain or self.columns[at].dtype.kind in "mM":
            raise self.fault(at, int(self.absent(at).argmin()), "is neither a number nor a word")
        return values

    def absent(self, at: int) -> Array:
        return absent_among(np.asarray(self.columns[at]))

    def shown(self, at: int, row: int) -> str:
        return str(np.asarray(self.columns[at])[row])

    def fault(self, at: int, row: int, cause: str) -> InputError:
        text = self.shown(at, row)
        text = text if len(text) <= 60 else text[:57] + "..."
        error = InputError(f"row {row + 1}, column {spell(self.names[at])}: {text!r} {cause}")
        with contextlib.suppress(InputError), self.naming_lines():
            raise error
        return error

    def naming_lines(self) -> contextlib.AbstractContextManager[None]:
        """If the frame is from a file, make errors about "row N" name that and the place in it."""
        return contextlib.nullcontext()


def as_frame(rows: Any) -> Frame | None:
    """`rows` as a `Frame`, or None if they are no data frame. A lazy frame is computed, and a stream is used up."""
    if isinstance(rows, Frame):
        return rows
    if isinstance(rows, np.ndarray) and rows.dtype.names and rows.ndim == 1:
        return Frame(names=rows.dtype.names, columns=[unmasked(rows[n]) for n in rows.dtype.names], count=len(rows))
    if hasattr(rows, "iloc"):  # Arrow has no type for pandas' columns of mixed objects.
        return _of_pandas(rows) if rows.ndim == 2 else None
    if hasattr(rows, "collect_schema") and hasattr(rows, "collect"):
        rows = rows.collect()
    is_one_column = hasattr(rows, "dtype") or hasattr(rows, "type")
    if is_one_column or not hasattr(rows, "__arrow_c_stream__"):
        return None
    import pyarrow

    try:
        return of_arrow(pyarrow.RecordBatchReader.from_stream(rows).read_all())
    except pyarrow.ArrowException as error:
        raise InputError(f"the rows cannot be read as an Arrow table: {error}") from error


def settled(rows: Any) -> Any:
    """`rows` in a form that can be read many times at no cost."""
    frame = None if hasattr(rows, "iloc") else as_frame(rows)
    return rows if frame is None else frame


def unmasked(values: Any) -> Any:
    """A masked array as a plain one in which the masked entries are missing. Anything else stays as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind not in "biuf":
        return np.where(values.mask, np.array(None), values.data.astype(object))
    return np.where(values.mask, math.nan, values.data)


def _of_pandas(frame: Any) -> Frame:
    labels = list(frame.columns)
    names, columns = tuple(map(str, labels)), [column for _, column in frame.items()]
    pairs = zip(names, columns, strict=True)
    own_codes = {name: _count_up(own.cat.categories) for name, own in pairs if own.dtype.name == "category"}
    found = Frame(names=names, columns=columns, count=len(frame), has_header=labels != list(range(len(labels))))
    return replace(found, categorical=frozenset(own_codes), own_codes=own_codes)


def _count_up(categories: Iterable[Any]) -> bool:
    """It stops at the first word, as a column may list very many."""
    return all(category == code for code, category in enumerate(categories))


def of_arrow(table: Any, null: float | None = None) -> Frame:
    """An Arrow table. What pandas has noted in it tells its index, and the types that Arrow does not keep.

    A missing word becomes `null`. That matters to scikit-learn's encoders, which take None for a word.
    """
    import pyarrow

    from_pandas = table.schema.pandas_metadata or {}
    noted = {entry.get("field_name"): entry for entry in from_pandas.get("columns", ())}
    names, columns, own_codes, notes = [], [], {}, []
    categorical, widened, with_na = set(), set(), set()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in from_pandas.get("index_columns", ()):
            notes.append(f"skipped the saved index {name}")
            continue
        if pyarrow.types.is_dictionary(column.type) or noted.get(name, {}).get("pandas_type") == "categorical":
            categorical.add(name)
        if pyarrow.types.is_dictionary(column.type):
            own_codes[name] = all(_count_up(own.as_py() for own in chunk.dictionary) for chunk in column.chunks)
        if noted.get(name, {}).get("numpy_type") in _NULLABLE_FLOAT32:
            widened.add(name)
            column = column.cast("float64")  # As scikit-learn does with pandas' nullable types.
        if column.null_count and str(noted.get(name, {}).get("numpy_type")).startswith("string"):
            with_na.add(name)
        names.append(name)
        columns.append(_values(column, name in categorical, null))
    frame = Frame(names=tuple(names), columns=columns, count=len(table), categorical=frozenset(categorical))
    frame = replace(frame, widened=frozenset(widened), with_na=frozenset(with_na), own_codes=own_codes)
    return replace(frame, notes=notes, arrow=table, has_header=names != [str(at) for at in range(len(names))])


def _values(column: Any, categorical: bool, null: float | None) -> Array:
    from pyarrow import types

    if types.is_string(column.type) or types.is_large_string(column.type) or types.is_string_view(column.type):
        column = column.cast("large_string").combine_chunks()
        return _looked_up(column.dictionary_encode(), null)  # One object per word.
    if types.is_dictionary(column.type):
        return np.concatenate([_looked_up(chunk, null) for chunk in column.chunks] or [np.empty(0, dtype=object)])
    given, is_decimal = column, types.is_decimal(column.type)
    if is_decimal:
        column = column.cast("string").cast("float64")  # The direct cast does not give the nearest float.
    if categorical and column.null_count:  # Whole numbers stay whole.
        return np.array(column.to_pylist(), dtype=object)
    values = np.asarray(column.to_numpy())
    is_whole = types.is_integer(given.type) or (is_decimal and given.type.scale == 0)
    if is_whole and values.dtype.kind == "f" and (np.abs(values) >= EXACT_INTEGERS).any():  # Long ids stay apart.
        return np.array([math.nan if own is None else int(own) for own in given.to_pylist()], dtype=object)
    return values


def _looked_up(coded: Any, null: float | None) -> Array:
    if not coded.null_count:
        return np.asarray(coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()])
    values = np.array([*coded.dictionary.to_pylist(), null], dtype=object)
    return np.asarray(values[coded.indices.cast("int64").fill_null(-1).to_numpy()])
