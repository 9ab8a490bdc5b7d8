"""A pipeline's raw columns: which hold words, and tables of them as users hand them over."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from dtbdd.formats.front import KEEP, Origin, Step
from dtbdd.formats.sklearn.blocks import Block
from dtbdd.formats.sklearn.holders import innermost
from dtbdd.formats.subclasses import is_from
from dtbdd.formats.xgboost.reader import category_types
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.values import Value


def word_columns(block: Block, features: Sequence[Feature]) -> dict[int, tuple[Value, ...]]:
    """The columns of words, each with the numbers that it lists besides.

    A fitted pipeline does not store its columns' types, but what first looks a value up shows them.
    """
    ends: list[tuple[Origin, Collection[Value]]] = [(origin, ()) for origin in block.checks]
    ends += [(column.origin, feature.codes) for column, feature in zip(block.columns, features, strict=True)]
    keys, fills = dict[int, dict[Value, None]](), dict[int, set[Value]]()
    for origin, listed in ends:
        if origin.column is not None:
            looked_up, filled = _raw_keys(origin, listed)
            keys.setdefault(origin.column, {}).update(dict.fromkeys(looked_up))
            fills.setdefault(origin.column, set()).update(filled)
    found: dict[int, tuple[Value, ...]] = {}
    for column, own in keys.items():
        numbers = tuple(key for key in own if not isinstance(key, str))
        # A word that fills the gaps says little: one imputer often serves words, codes and truth values.
        if len(numbers) < len(own) or (not numbers and fills[column] - {"missing_value"}):
            found[column] = numbers
    return found


def _raw_keys(origin: Origin, listed: Collection[Value]) -> tuple[list[Value], list[Value]]:
    """The raw values that a chain looks up, and the words that it fills in before."""
    keys, fills = list[Value](), list[Value]()
    for step in origin.steps:
        if isinstance(step, Step):
            if step.apply is not None:
                return keys, fills
            continue
        keys += step.listed
        if step.other is not KEEP:
            return keys, fills
        fills += [fill for fill in (step.missing, *step.listed.values()) if isinstance(fill, str)]
    return [*keys, *listed], fills


def category_lists(holder: Any, features: Sequence[Feature]) -> dict[int, Any]:
    """For each feature that a model in `holder` takes as a pandas category, its list, typed if the library minds."""
    lists: dict[int, Any] = {at: f.categories for at, f in enumerate(features) if f.coded and f.categories is not None}
    library = next(innermost(holder))
    if is_from(library, "xgboost") and any(not isinstance(own[0], str) for own in lists.values() if own):
        for at, dtype in category_types(library).items():
            if at in lists:
                lists[at] = np.array(lists[at], dtype)
    return lists


def as_table(
    schema: Schema,
    columns: Sequence[Array],
    float32: bool,
    categorical: Mapping[int | None, Sequence[Value]] = {},
    whole: Collection[int] = (),
    narrow: Collection[int] = (),
) -> Any:
    """In a data frame if the columns have names. The `categorical` ones are pandas categories, with these listed.

    The columns in `whole` are int64, and those in `narrow` float32. If only some are, that takes a data frame too.
    """
    columns = [
        column.astype(np.int64) if at in whole else _typed(feature, column, float32 or at in narrow, at in categorical)
        for at, (feature, column) in enumerate(zip(schema.features, columns, strict=True))
    ]
    named = schema.naming is Naming.NAMES
    if not named and {len(whole), len(narrow)} <= {0, len(columns)}:
        return np.column_stack(columns)
    import pandas

    def series(at: int, column: Array) -> Any:
        if at not in categorical:
            return pandas.Series(column, dtype=object) if column.dtype == object else column
        present = (value for value in column.tolist() if value == value)
        listed = pandas.Index([*dict.fromkeys([*categorical[at], *present])], getattr(categorical[at], "dtype", None))
        return pandas.Categorical.from_codes(listed.get_indexer(column), listed)

    return pandas.DataFrame({name if named else at: series(at, columns[at]) for at, name in enumerate(schema.names)})


def _typed(feature: Feature, column: Array, float32: bool, categorical: bool) -> Array:
    values = column.tolist()
    if categorical or len(feature.identities):  # XGBoost and CatBoost take no float for a category.
        return np.array([int(v) if isinstance(v, float) and v.is_integer() else v for v in values], dtype=object)
    listed = feature.categories or ()
    words = (feature.kind is Kind.NOMINAL and not listed) or any(isinstance(v, str) for v in (*values, *listed))
    with np.errstate(over="ignore"):
        return column.astype(object if words else np.float32 if float32 else np.float64)
