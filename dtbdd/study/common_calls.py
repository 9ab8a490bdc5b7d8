"""Two models get the same rows, so a Python function is also called in the ways that the other is written for."""

from collections.abc import Sequence
from functools import cache

from dtbdd.space.features import Naming, Schema
from dtbdd.space.names import match_features_named
from dtbdd.trees.calls import read_again
from dtbdd.trees.model import Model
from dtbdd.trees.port import OTHER_CALLS, Nones


def called_alike(left: Model, right: Model) -> tuple[Model, Model]:
    """An optional parameter is an input where the other model reads it. If it is optional there too, both count."""
    left = _with_inputs_of(right, left)
    right = _with_inputs_of(left, right)
    left, right = _with_common_nones(left, right)
    shared = frozenset(_optional(left)).intersection(_optional(right))
    if not shared:
        return left, right
    given = _with_common_nones(read_again(left, shared), read_again(right, shared))
    return _also_as(given[0], left), _also_as(given[1], right)


def places_in(ours: Schema, other: Schema) -> Sequence[int | None]:
    by_name = Naming.FREE in (ours.naming, other.naming) or ours.naming is other.naming is Naming.NAMES
    return match_features_named(ours.names, other.names) if by_name else range(len(other.names))


def _optional(model: Model) -> tuple[str, ...]:
    return () if model.port is None else model.port.optional


def _with_inputs_of(other: Model, model: Model) -> Model:
    if not _optional(model):
        return model
    read = {name.lower() for name in other.schema.names}
    inputs = frozenset(name for name in _optional(model) if name.lower() in read)
    return _with_inputs_of(other, read_again(model, inputs)) if inputs else model


def _with_common_nones(left: Model, right: Model) -> tuple[Model, Model]:
    """Where one is written for None or an absent key, the other gets that too."""
    while True:
        pair = _with_nones_of(right, left), _with_nones_of(left, right)
        if pair[0] is left and pair[1] is right:
            return pair
        left, right = pair


def _with_nones_of(other: Model, model: Model) -> Model:
    if model.port is None or model.port.read_again is None or other.port is None:
        return model
    places = zip(model.schema.names, places_in(model.schema, other.schema), strict=False)
    ours = {other.schema.names[at]: name for name, at in places if at is not None}
    nones = Nones(*(frozenset(ours[name] for name in names if name in ours) for names in other.port.nones))
    if model.schema.naming is not Naming.FREE:  # It has no keys.
        nones = nones._replace(absent=frozenset())
    return model if model.port.nones.joined(nones) == model.port.nones else read_again(model, frozenset(), nones)


def _also_as(given: Model, model: Model) -> Model:
    assert model.port is not None
    narrow = cache(lambda: _with_variants_of(given.on_frames("float32"), model.on_frames("float32")))
    return _with_variants_of(given, model.amended(port=model.port._replace(on_float32=narrow)))


def _with_variants_of(given: Model, model: Model) -> Model:
    """`model`, with the calls in which it is `given` all its arguments."""
    assert given.port is not None and model.port is not None
    port = model.port
    variants = {"all arguments": given}
    variants |= {f"all arguments and {name}": given.port.variants.get(name, given) for name in OTHER_CALLS}
    return model.amended(port=port._replace(variants={**port.variants, **variants}))
