"""Steps that compute in the type of the frame that they are given make several models of one."""

import copy
from collections.abc import Callable

import numpy as np

from dtbdd.formats.front.pulling import NoValueError
from dtbdd.space.arrays import Array
from dtbdd.space.floats import floor32
from dtbdd.space.splits import Op, Splits
from dtbdd.trees.model import Model

_NOTE = "computes in its frame's type; covered are frames of float64 and int64, or of float32 alone, but no other mix"
_INT64_NOTE = "computes otherwise on a frame of int64"
FRAME_NOTES = _NOTE, _INT64_NOTE


def with_float32_reading(model: Model, read: Callable[[], Model]) -> Model:
    """`model`, which is read for float64 frames, with the reading for float32 frames if that is another."""
    try:
        narrow = read()
    except NoValueError:
        return model
    if _alike(model, narrow, floor32):
        return model
    model, narrow = copy.copy(model), copy.copy(narrow)
    vars(narrow).update(notes=(*narrow.notes, _NOTE))
    vars(model).update(notes=(*model.notes, _NOTE), on_float32=narrow)
    return model


def with_int64_reading(model: Model, whole: Model) -> Model:
    """`model`, which is read for float64 frames, with the reading `whole` for int64 frames if that is another."""
    if _alike(model, whole, np.floor):
        return model
    model, whole = copy.copy(model), copy.copy(whole)
    vars(whole).update(notes=(*whole.notes, "is read as it runs on a frame of int64"))
    vars(model).update(notes=(*model.notes, _INT64_NOTE), on_int64=whole)
    return model


def _alike(wide: Model, narrow: Model, floor: Callable[[Array], Array]) -> bool:
    """Whether the readings agree on the numbers of a type. `floor` gives the largest of those up to each bound."""

    def marks(splits: Splits, rows: Array) -> list[object]:
        if not len(splits):
            return []
        bounds = np.where(splits.op >= Op.IN, splits.threshold, floor(splits.bounds))
        columns = splits.op, splits.feature, bounds, splits.missing
        return [*(np.take(column, rows, mode="clip").tobytes() for column in columns), splits.sets]

    def tests(model: Model) -> list[object]:
        inside = Splits.of(test for table in model.schema.combinations for test in table.tests)
        return marks(model.nodes.splits, model.nodes.split) + marks(inside, np.arange(len(inside)))

    pairs = zip(wide.schema.features, narrow.schema.features, strict=True)
    same_values = all((a.categories, a.rejects, a.missing) == (b.categories, b.rejects, b.missing) for a, b in pairs)
    return same_values and tests(wide) == tests(narrow)
