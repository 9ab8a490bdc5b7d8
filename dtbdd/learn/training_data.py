"""Training data: typed features, the matrix that their tests see, targets and weights."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtbdd.errors import InputError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.frames import as_frame
from dtbdd.space.names import match_features_named, numbered
from dtbdd.space.rows import as_table, encode_column, is_absent
from dtbdd.space.values import Value, as_value, spell, value_order


@dataclass(frozen=True, eq=False)
class TrainingData:
    schema: Schema
    matrix: Array  # Rows by features: numbers, category codes, NaN.
    target: Array  # Positions in `classes`, or numbers if that is None.
    classes: tuple[Value, ...] | None
    weight: Array

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Array) -> "TrainingData":
        return replace(self, matrix=self.matrix[rows], target=self.target[rows], weight=self.weight[rows])

    def hold_out(self, fraction: float, seed: Any) -> tuple["TrainingData", "TrainingData"]:
        """The rows to learn from, and a random `fraction` with the same mix of classes."""
        if len(self) < 2:
            raise InputError("1 sample is too few to hold any out")
        try:
            order = np.random.default_rng(seed).permutation(len(self))
        except (TypeError, ValueError) as error:
            raise UsageError(f"random_state is {seed!r}; give a whole number from 0 up") from error
        order = order[np.argsort(self.target[order], kind="stable")]
        count = min(max(round(fraction * len(self)), 1), len(self) - 1)
        held = np.zeros(len(self), dtype=np.bool_)
        held[order[((np.arange(count) + 0.5) * len(self) / count).astype(np.intp)]] = True
        return self.take(~held), self.take(held)


def columns_of(X: Any) -> tuple[list[str] | None, list[Array], set[int]]:
    """The names of a data frame or 2-D array, if any; its columns; and which of them are declared categorical."""
    if (frame := as_frame(X)) is not None:
        declared = {at for at, name in enumerate(frame.names) if name in frame.categorical}
        named = all(isinstance(label, str) for label in X.columns) if hasattr(X, "iloc") else frame.has_header
        return list(frame.names) if named else None, [np.asarray(column) for column in frame.columns], declared
    return None, list(as_table(X).T), set()


def position_of(column: Any, names: Sequence[str], option: str) -> int:
    """Where a column stands that `option` gives by name or by position."""
    if isinstance(column, str) and (at := match_features_named([column], names)[0]) is not None:
        return at
    if isinstance(column, int | np.integer) and not isinstance(column, bool) and 0 <= column < len(names):
        return int(column)
    raise UsageError(f"{option} names the column {column!r}; the columns are {', '.join(map(spell, names[:40]))}")


def nominal_positions(nominal: Any, names: Sequence[str] | None, width: int) -> set[int]:
    """Where the columns stand that the `nominal` argument lists."""
    if isinstance(nominal, str) or not isinstance(nominal, Iterable | None):
        raise UsageError(f"nominal takes a list of columns, such as [{nominal!r}]")
    known = names or numbered(width)
    return {position_of(column, known, "nominal") for column in (() if nominal is None else nominal)}


def describe(names: Sequence[str] | None, columns: Sequence[Array], nominal: Collection[int]) -> Schema:
    """Words are nominal, truth values Boolean and numbers numeric, except that the columns in `nominal` are that."""
    features = [_feature(names[at] if names else f"x{at}", column, at in nominal) for at, column in enumerate(columns)]
    return Schema.of_library(names, features)


def _feature(name: str, column: Array, nominal: bool) -> Feature:
    if column.dtype.kind in "mM":
        raise InputError(f"column {spell(name)} holds dates or times; turn them into numbers first")
    if column.dtype.kind in "biuf" and not nominal:
        return Feature(name, Kind.BOOLEAN if column.dtype.kind == "b" else Kind.NUMERIC, missing=True)
    present = [value for value in column.tolist() if not is_absent(value)]
    types = set(map(type, present))
    for kind in types:
        if not (issubclass(kind, str) or hasattr(kind, "__float__")):
            raise TypeError(f"column {spell(name)}: each argument must be a string or a number, not {kind.__name__}")
    if nominal or any(issubclass(kind, str) for kind in types):
        categories = sorted({_whole(as_value(value)) for value in set(present)}, key=value_order)
        return Feature(name, Kind.NOMINAL, missing=True, categories=tuple(categories))
    return Feature(name, Kind.BOOLEAN if types and types <= {bool, np.bool_} else Kind.NUMERIC, missing=True)


def _whole(value: Value) -> Value:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def matrix_of(schema: Schema, columns: Sequence[Array]) -> Array:
    pairs = zip(schema.features, columns, strict=True)
    return np.array([encode_column(feature, column, by_code=False) for feature, column in pairs]).T


def labels_of(column: Array) -> tuple[Array, tuple[Value, ...]]:
    """Each row's position among the sorted classes, and those classes."""
    labels = column.tolist()
    if any(map(is_absent, set(labels))):
        raise InputError("the target has missing values")
    classes = tuple(sorted(map(as_value, set(labels)), key=value_order))
    position = {label: at for at, label in enumerate(classes)}
    return np.array([position[label] for label in labels], dtype=np.int32), classes


def weights_of(given: Any, rows: int) -> Array:
    weight = np.ones(rows) if given is None else np.array(given, dtype=np.float64)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {rows} rows")
    if not np.isfinite(weight.sum()) or (weight < 0).any():
        raise InputError("weights must be finite and not negative")
    if not weight.any():
        raise InputError("all weights are zero; at least one must be a non-zero number")
    return weight
