"""What a port leaves open, and the model beside it settles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.frames import as_frame
from dtbdd.space.names import match_features_named, match_names
from dtbdd.study.loaded import Loaded
from dtbdd.study.output_columns import with_outputs_paired
from dtbdd.trees.model import Model
from dtbdd.trees.port import OTHER_CALLS, Nones, in_every_reading
from ensembles.additive import Additive
from ensembles.links import Link

_NO_NONES = Nones()


def fitted(loaded: Sequence[Loaded], on: str, data: Any) -> tuple[Loaded, ...]:
    found = [own if own.model.port is None else replace(own, model=taking(own.model, data)) for own in loaded]
    if len(found) != 2:
        return tuple(found)
    models = _called_alike(found[0].model, found[1].model)
    found = [replace(own, model=model) for own, model in zip(found, models, strict=True)]
    for side in 0, 1:
        own, other = found[side], found[1 - side].model
        if own.model.port is not None:
            model = _with_arguments(own.model, other)
            found[side] = replace(own, model=in_every_reading(model, partial(_fit, other=other, on=on)))
    paired = with_outputs_paired(found[0].model, found[1].model)
    return tuple(replace(own, model=model) for own, model in zip(found, paired, strict=True))


def taking(model: Model, data: Any) -> Model:
    """An optional parameter is an input where the user's rows have a column of its name."""
    if model.port is None or not model.port.optional or data is None:
        return model
    first = data[0] if isinstance(data, list) and data else data
    frame = None if isinstance(first, Mapping) else as_frame(data)
    header = frame.names if frame is not None else first if isinstance(first, Mapping) else ()
    names = frozenset(model.port.optional).intersection(header)
    return _read_again(model, names) if names else model


def _read_again(model: Model, given: frozenset[str], nones: Nones = _NO_NONES) -> Model:
    assert model.port is not None and model.port.read_again is not None
    read: Model = model.port.read_again(given, nones)
    return read


def _called_alike(left: Model, right: Model) -> tuple[Model, Model]:
    """Two functions get the same rows, so where one is written for None or an absent key, the other gets that too."""
    while True:
        pair = _with_nones_of(right, left), _with_nones_of(left, right)
        if pair[0] is left and pair[1] is right:
            return pair
        left, right = pair


def _with_nones_of(other: Model, model: Model) -> Model:
    if model.port is None or model.port.read_again is None or other.port is None:
        return model
    places = zip(model.schema.names, _places(model.schema, other.schema), strict=False)
    ours = {other.schema.names[at]: name for name, at in places if at is not None}
    nones = Nones(*(frozenset(ours[name] for name in names if name in ours) for names in other.port.nones))
    if model.schema.naming is not Naming.FREE:  # It has no keys.
        nones = nones._replace(absent=frozenset())
    return model if model.port.nones.joined(nones) == model.port.nones else _read_again(model, frozenset(), nones)


def _with_arguments(model: Model, other: Model) -> Model:
    """An optional parameter is an input where the other model reads it. If it is optional there too, both count."""
    port = model.port
    if port is None or not port.optional:
        return model
    read = {name.lower() for name in other.schema.names}
    if inputs := frozenset(name for name in port.optional if name.lower() in read):
        return _with_arguments(_read_again(model, inputs), other)
    shared = frozenset(port.optional).intersection(other.port.optional if other.port else ())
    if not shared:
        return model
    given, on_float32 = _read_again(model, shared), partial(model.on_frames, "float32")
    narrow = cache(lambda: _with_variants_of(given.on_frames("float32"), on_float32()))
    return _with_variants_of(given, model.amended(port=port._replace(on_float32=narrow)))


def _with_variants_of(given: Model, model: Model) -> Model:
    """`model`, with the calls in which it is `given` all its arguments."""
    assert given.port is not None and model.port is not None
    port = model.port
    variants = {"all arguments": given}
    variants |= {f"all arguments and {name}": given.port.variants.get(name, given) for name in OTHER_CALLS}
    return model.amended(port=port._replace(variants={**port.variants, **variants}))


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
    features, places = list(model.schema.features), _places(model.schema, other)
    for at, words in model.port.stated_words.items():
        place = places[at] if at < len(places) else None
        if place is not None and other.features[place].categories is not None:
            coded = other.features[place].coded
            features[at] = replace(features[at], kind=Kind.NOMINAL, categories=words, coded=coded, infinite=coded)
    return model.amended(schema=replace(model.schema, features=tuple(features)))


def _places(ours: Schema, other: Schema) -> Sequence[int | None]:
    by_name = Naming.FREE in (ours.naming, other.naming) or ours.naming is other.naming is Naming.NAMES
    return match_features_named(ours.names, other.names) if by_name else range(len(other.names))


def _with_words(model: Model, other: Schema) -> Model:
    """A column that a port only tests for being missing, if at all, holds whatever the other model has there."""
    assert model.port is not None
    if not model.port.untyped:
        return model
    features, places = list(model.schema.features), _places(model.schema, other)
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
