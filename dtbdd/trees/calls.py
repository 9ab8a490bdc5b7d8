"""Which of the functions that a Python port is gets a user's rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space.features import Schema
from dtbdd.space.frame_types import type_of
from dtbdd.space.frames import as_frame
from dtbdd.space.matching import shortlist
from dtbdd.space.rows import float32_features, split_columns
from dtbdd.space.values import absent_among, nones_among
from dtbdd.trees.port import OTHER_CALLS, Nones

if TYPE_CHECKING:
    from dtbdd.trees.model import Model

FLOATS_STATED = {
    "python": "gets float32 numbers as Python's floats, as --floats states",
    "numpy": "gets float32 numbers as NumPy's, as --floats states",
}


def stated_floats(model: "Model") -> str | None:
    return next((floats for floats, note in FLOATS_STATED.items() if note in model.notes), None)


def is_all_float32(schema: Schema, rows: Any) -> bool:
    """Whether a row holds its numbers so. Beside a double or a long integer, pandas and NumPy widen them all."""
    narrow, columns = float32_features(schema, rows), split_columns(schema, rows)[1]
    numbers = (at for at, feature in enumerate(schema.features) if feature.categories is None)
    return bool(narrow) and all(at in narrow or type_of(columns[at]).itemsize < 4 for at in numbers)


def read_again(model: "Model", given: frozenset[str], nones: Nones | None = None) -> "Model":
    assert model.port is not None and model.port.read_again is not None
    read: Model = model.port.read_again(given, nones or Nones())
    return read


def taking(model: "Model", data: Any) -> "Model":
    """An optional parameter is an input where the user's rows have a column of its name."""
    if model.port is None or not model.port.optional or data is None:
        return model
    first = data[0] if isinstance(data, list) and data else data
    frame = None if isinstance(first, Mapping) else as_frame(data)
    header = frame.names if frame is not None else first if isinstance(first, Mapping) else ()
    names = frozenset(model.port.optional).intersection(header)
    return read_again(model, names) if names else model


def as_called_on(model: "Model", rows: Any) -> "Model":
    """With None where `rows` have it, and with Python's floats unless NumPy's are stated."""
    if not model.is_python:
        return model
    model = taking(model, rows)
    if stated_floats(model) == "numpy" and is_all_float32(model.schema, rows):
        model = model.on_frames("float32")
    if model.port is None or not model.port.variants:
        return model
    nones, nans = set(), set()
    for name, column in zip(model.schema.names, split_columns(model.schema, rows)[1], strict=True):
        values = np.asarray(column, dtype=object).ravel()
        is_none = nones_among(values)
        if is_none.any():
            nones.add(name)
        if (absent_among(values) & ~is_none).any():
            nans.add(name)
    told_apart = model.port.nones.words | model.port.nones.numbers
    for call, none_in in (
        ("NaN", frozenset[str]()),
        (OTHER_CALLS[0], model.port.nones.words),
        (OTHER_CALLS[1], told_apart),
    ):
        if nones & told_apart <= none_in and nans.isdisjoint(none_in):
            return model.port.variants.get(call, model)
    names = shortlist(sorted((nones | nans) & told_apart))
    raise InputError(f"the function tells None from NaN, and these rows have both in {names}; give one of them")
