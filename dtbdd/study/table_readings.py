"""The readings that one given table calls for, by the types of its columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.domain import Domain
from dtbdd.space.frame_types import in_float32
from dtbdd.space.rows import float32_features, holds_float32, survives_float32
from dtbdd.study import python_calls
from dtbdd.study.readings import (
    Reading,
    has_float32_steps,
    in_float64,
    in_integers,
    in_other_variants,
    in_python_floats,
    on_float32_frames,
)
from dtbdd.trees.calls import is_all_float32
from dtbdd.trees.model import IN_MIXED_TYPES, Model
from dtbdd.trees.port import OTHER_CALLS, in_every_reading


def for_table(models: Sequence[Model], domain: Domain, data: Any) -> Reading | None:
    """The models as they run on `data`, if the types of its columns make other models of them than float64 does."""
    narrow = on_float32_frames(models, domain)
    if narrow is not None and _runs_in_float32(models, data):
        return narrow
    if domain.dtype is not None or not any(model.on_int64 is not None or has_float32_steps(model) for model in models):
        return None
    main, own, whole = in_float64(Reading.of(models, domain)), [], set[int]()
    is_mixed = False
    for side, model in enumerate(models):
        narrow_columns, columns = _float32_columns(model, data), model.int64_columns(data)
        own.append(model.in_types(narrow_columns, columns))
        is_mixed |= bool(narrow_columns)
        whole.update(main.scope.columns_of(side)[columns].tolist())
    found = in_integers(main, own, whole)
    if not is_mixed:
        return found
    own = [in_every_reading(model, partial(_with_float32_inputs, data=data)) for model in own]
    return Reading(tuple(own), replace(domain, dtype="float64") if found is None else found.domain, is_mixed=True)


def _with_float32_inputs(model: Model, data: Any) -> Model:
    """A column of float32 holds no other numbers, so to any model it is as if those were cast."""
    narrow = float32_features(model.schema, data)
    features = (
        replace(feature, float32=True) if at in narrow and feature.categories is None else feature
        for at, feature in enumerate(model.schema.features)
    )
    return model.amended(schema=replace(model.schema, features=tuple(features)), notes=(*model.notes, IN_MIXED_TYPES))


def _float32_columns(model: Model, data: Any) -> list[int]:
    try:
        return model.float32_columns(data) if has_float32_steps(model) and float32_features(model.schema, data) else []
    except (UnsupportedError, InputError):  # The one leaves gates undecided, and the other is told when it is read.
        return []


def _runs_in_float32(models: Sequence[Model], data: Any) -> bool:
    narrow = [model.on_float32 for model in models if model.on_float32 is not None]
    try:
        if not holds_float32(data) or not all(survives_float32(model.schema, data) for model in models):
            return False
        if not all(is_all_float32(model.schema, data) for model in models if python_calls.rounds(model)):
            return False
        return all(all(in_float32(own.schema, own.stages, data).values()) for own in narrow)
    except UnsupportedError:  # Some step leaves float32.
        return False
    except InputError:  # Faults of the data are told when it is read.
        return True


def in_other_calls(reading: Reading, given: Sequence[Model], has_gaps: bool) -> list[Reading]:
    """The other ways in which Python can be handed the same rows. `has_gaps` says that some value is missing."""
    floats = list(in_python_floats(reading, given))
    variants = (other for own in (reading, *floats) for other in in_other_variants(own)) if has_gaps else ()
    return [*floats, *(other for other in variants if other.variant in OTHER_CALLS)]
