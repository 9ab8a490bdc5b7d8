"""CatBoost keeps only the hashes of its categories. The user's rows have their names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import Error
from dtbdd.space import alike
from dtbdd.space.features import Feature
from dtbdd.space.rows import split_columns
from dtbdd.space.values import Value, as_value, is_absent
from dtbdd.study.loaded import Loaded
from dtbdd.trees.model import Model
from ensembles.formats.catboost_hash import MADE_UP_NAMES


def with_names_from(data: Any, loaded: Sequence[Loaded]) -> list[Loaded]:
    """The models with the `opened` data's word for each category whose name they made up."""
    if data is None:
        return list(loaded)
    return [replace(own, model=_named(own.model, data)) if _lacks_names(own.model) else own for own in loaded]


def _lacks_names(model: Model) -> bool:
    return any(map(_makes_up_some, alike.kinds(model.schema.features)))


def _makes_up_some(feature: Feature) -> bool:
    return any(map(feature.makes_up, feature.codes))


def _named(model: Model, data: Any) -> Model:
    from dtbdd.tables import Table, rows_for

    names: dict[Value, Value] = {}
    with suppress(Error):  # Whatever is wrong with the rows is said when they are put to the models.
        lenient = (replace(f, missing=True, infinite=True, rejects=None) for f in model.schema.features)
        schema = replace(model.schema, features=tuple(lenient), combinations=())
        rows = rows_for(replace(data, notes=[]) if isinstance(data, Table) else data, schema)
        for feature, column in zip(model.schema.features, split_columns(schema, rows)[1], strict=True):
            if _makes_up_some(feature):
                names |= _namesakes(feature, np.asarray(column, object).ravel().tolist())
    named = _renamed(model, names)
    for reading in "on_float32", "on_int64":
        if (own := getattr(model, reading)) is not None:
            vars(named)[reading] = _renamed(own, names)
    return named


def _namesakes(feature: Feature, values: list[Any]) -> dict[Value, Value]:
    """From a made-up name to the value with the same hash."""
    found: dict[Value, Value] = {}
    for value in map(as_value, (own for own in dict.fromkeys(values) if not is_absent(own))):
        code = feature.code_of(value)
        if code is not None and code >= 0 and feature.makes_up(name := (feature.categories or ())[int(code)]):
            found[name] = int(value) if isinstance(value, float) else value
    return found


def _renamed(model: Model, names: Mapping[Value, Value]) -> Model:
    features = tuple(
        replace(own, categories=tuple(names.get(value, value) for value in own.codes)) if _makes_up_some(own) else own
        for own in model.schema.features
    )
    named = replace(model, schema=replace(model.schema, features=features))
    if _lacks_names(named):
        return named
    return replace(named, notes=tuple(note for note in model.notes if note != MADE_UP_NAMES))
