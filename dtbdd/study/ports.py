"""What a port leaves open, and the model beside it settles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.names import match_names
from dtbdd.study.common_calls import called_alike, places_in
from dtbdd.study.loaded import Loaded
from dtbdd.study.output_columns import with_outputs_paired
from dtbdd.trees.calls import taking
from dtbdd.trees.model import Model
from dtbdd.trees.port import in_every_reading
from ensembles.additive import Additive
from ensembles.links import Link


def fitted(loaded: Sequence[Loaded], on: str, data: Any) -> tuple[Loaded, ...]:
    found = [own if own.model.port is None else replace(own, model=taking(own.model, data)) for own in loaded]
    if len(found) != 2:
        return tuple(found)
    models = list(called_alike(found[0].model, found[1].model))
    for side in 0, 1:
        if models[side].port is not None:
            models[side] = in_every_reading(models[side], partial(_fit, other=models[1 - side], on=on))
    paired = with_outputs_paired(models[0], models[1])
    return tuple(replace(own, model=model) for own, model in zip(found, paired, strict=True))


def _fit(model: Model, other: Model, on: str) -> Model:
    assert model.port is not None
    if model.port.open_ended and other.schema.naming is not Naming.FREE:
        model = _widened(model, len(other.schema.features))
    if model.port is not None and model.port.ignores_case:
        model = _respelt(model, other.schema)
    model = _with_words(_with_stated_words(model, other.schema), other.schema)
    return _at_raw_scores(model, other) if on == "score" else model


def _widened(model: Model, width: int) -> Model:
    """An array may hold further columns, which the port never reads."""
    features = list(model.schema.features)
    if len(features) >= width:
        return model
    unread = Feature("", float32=features[-1].float32, missing=True, infinite=True)
    features += [unread.named(f"x{at}") for at in range(len(features), width)]
    return model.amended(schema=replace(model.schema, features=tuple(features)))


def _respelt(model: Model, other: Schema) -> Model:
    places = match_names(model.schema.names, other.names)
    features = tuple(
        feature.named(other.names[at])
        if at is not None and other.names[at].lower() == feature.name.lower()
        else feature
        for feature, at in zip(model.schema.features, places, strict=True)
    )
    return model.amended(schema=replace(model.schema, features=features))


def _with_stated_words(model: Model, other: Schema) -> Model:
    """C takes a category as its position in a list, which the comment has. The other model may take the word."""
    assert model.port is not None
    if not model.port.stated_words:
        return model
    features, places = list(model.schema.features), places_in(model.schema, other)
    for at, words in model.port.stated_words.items():
        place = places[at] if at < len(places) else None
        if place is not None and other.features[place].categories is not None:
            coded = other.features[place].coded
            features[at] = replace(features[at], kind=Kind.NOMINAL, categories=words, coded=coded, infinite=coded)
    return model.amended(schema=replace(model.schema, features=tuple(features)))


def _with_words(model: Model, other: Schema) -> Model:
    """A column that a port only tests for being missing, if at all, holds whatever the other model has there."""
    assert model.port is not None
    if not model.port.untyped:
        return model
    features, places = list(model.schema.features), places_in(model.schema, other)
    for at in model.port.untyped:
        place = places[at] if at < len(places) else None
        if place is not None and other.features[place].categories is not None:
            features[at] = Feature(features[at].name, Kind.NOMINAL, missing=True, categories=())
    return model.amended(schema=replace(model.schema, features=tuple(features)))


def _at_raw_scores(model: Model, other: Model) -> Model:
    if not (isinstance(model, Additive) and isinstance(other, Additive)) or other.port is not None:
        return model
    if model.link != Link() or other.link == Link() or other.link.folds or len(model.base) != len(other.base):
        return model
    note = f"stops at the raw score, and is compared there: it lacks the other model's {other.link}"
    return model.amended(link=other.link, notes=(*model.notes, note))
