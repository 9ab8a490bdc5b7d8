"""Probes as the tables that users hand to a model."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dtbdd.formats.referee.probes import Probes, probes_of
from dtbdd.formats.sklearn.integers import LARGEST_ROOT
from dtbdd.formats.sklearn.pipelines import categorical_columns
from dtbdd.formats.sklearn.raw_tables import as_table, category_lists
from dtbdd.formats.source import Source
from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind, Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.frame_types import RAISES_ON_INT64, peer_groups
from dtbdd.space.frames import as_frame
from dtbdd.trees.model import Model

_LARGEST_WHOLE = 2**53


class Trial(NamedTuple):
    probes: Probes
    table: Callable[[], Any]  # A fresh one each time, as a step may write into it.
    leaves: Array  # Those that the reading reaches, with shape (trees, rows).
    whole: frozenset[int] = frozenset()  # The columns that are int64.


def trials(source: Source, model: Model) -> Iterator[Trial]:
    """One with float64, and for a pipeline, whose steps compute in the table's type, one with int64."""
    schema = model.schema
    if not source.last_steps:
        by_code = not _takes_categorical_frames(schema)
        probes = probes_of(model, by_code)
        if probes.categories:
            yield _as_table(model, probes, category_lists(source.thing, schema.features))
        else:
            casts = alike.each(schema.features, lambda feature: feature.float32)
            seen = np.where(casts, round32(probes.numbers), probes.numbers)
            yield Trial(probes, probes.numbers.copy, model.nodes.descend(seen))
        return
    categorical = categorical_columns(source)
    yield _as_table(model, probes_of(model, by_code=False), categorical)
    squares = any(("function", "square") in stage.facts for stage in model.stages)
    probes = probes_of(model.on_frames("int64"), False, LARGEST_ROOT if squares else _LARGEST_WHOLE)
    whole = {at for at, column in enumerate(probes.columns()) if at not in categorical and _is_whole(column)}
    for group in peer_groups(model.stages, len(schema.features), RAISES_ON_INT64):
        whole.discard(min(group))
    if whole:
        yield _as_table(model, probes, categorical, frozenset(whole))


def _takes_categorical_frames(schema: Schema) -> bool:
    """Whether the model says which columns of a frame are categorical, and what their categories are."""
    nominal = (feature for feature in alike.kinds(schema.features) if feature.kind is Kind.NOMINAL)
    return schema.naming is Naming.NAMES and not schema.unowned and all(feature.categories for feature in nominal)


def _is_whole(column: Array) -> bool:
    if column.dtype == object and any(isinstance(value, str) for value in column.tolist()):
        return False
    numbers = column.astype(np.float64)
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) <= _LARGEST_WHOLE)).all())


def _as_table(model: Model, probes: Probes, categorical: Any, whole: frozenset[int] = frozenset()) -> Trial:
    table = as_table(model.schema, probes.columns(), False, categorical, whole)
    frame = as_frame(table)  # Taken apart once, as that costs more than its rows do.
    return Trial(probes, table.copy, model.leaves_for(table if frame is None else frame), whole)
