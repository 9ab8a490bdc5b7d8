"""Steps that compute in the type of the frame that they are given make two models of one."""

import copy
from collections.abc import Callable

import numpy as np

from dtbdd.formats.front.pulling import NoValueError
from dtbdd.space.floats import floor32
from dtbdd.space.splits import Op
from dtbdd.trees.model import Model

_NOTE = "computes in its frame's type; covered are frames of float64 and int64, or of float32 alone, but no other mix"


def with_float32_reading(model: Model, read: Callable[[], Model]) -> Model:
    """`model`, which is read for float64 frames, with the reading for float32 frames if that is another."""
    try:
        narrow = read()
    except NoValueError:
        return model
    if _alike_on_float32(model, narrow):
        return model
    model, narrow = copy.copy(model), copy.copy(narrow)
    vars(narrow).update(notes=(*narrow.notes, _NOTE))
    vars(model).update(notes=(*model.notes, _NOTE), on_float32=narrow)
    return model


def _alike_on_float32(wide: Model, narrow: Model) -> bool:
    def marks(model: Model) -> list[object]:
        splits = model.nodes.splits
        bounds = np.where(splits.op >= Op.IN, splits.threshold, floor32(splits.bounds))
        tests = [np.take(column, model.nodes.split, mode="clip") for column in (splits.op, splits.feature, bounds)]
        tests.append(np.take(splits.missing, model.nodes.split, mode="clip"))
        return [*(column.tobytes() for column in tests), splits.sets]

    pairs = zip(wide.schema.features, narrow.schema.features, strict=True)
    same_values = all((a.categories, a.rejects, a.missing) == (b.categories, b.rejects, b.missing) for a, b in pairs)
    return same_values and (not len(wide.nodes.splits) or marks(wide) == marks(narrow))
