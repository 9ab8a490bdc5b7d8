"""The column of true answers, parted from the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import Frame, as_frame, unmasked
from dtbdd.space.values import spell
from dtbdd.tables.fields import meaning
from dtbdd.tables.table import Table


def split_target(data: Any, target: Any) -> tuple[Any, Array | None]:
    """The `opened` rows without their target, and its values. `target` is a column's name, or the values."""
    if target is None:
        return data, None
    if not isinstance(target, str):
        if np.ndim(target) != 1:
            raise UsageError("target is the name of a column of the data, or one value for each row")
        return data, np.asarray(unmasked(target), dtype=object)
    if (frame := as_frame(data)) is not None:
        at = frame.position(target)
        others = [other for other in range(len(frame.names)) if other != at]
        return data.iloc[:, others] if hasattr(data, "iloc") else frame.only(others), _labels(frame, at)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row[name] for row in data] for name in data[0] if all(name in row for row in data)}
    if not isinstance(data, Mapping):
        raise UsageError(f"the data has no names, so no column {spell(target)}; give the target's values instead")
    key = list(data)[Frame(names=tuple(map(str, data)), columns=(), count=0).position(target)]
    return {name: data[name] for name in data if name != key}, np.asarray(data[key], dtype=object).reshape(-1)


def _labels(frame: Frame, at: int) -> Array:
    """A column's values, or the classes that the user has given them."""
    if not isinstance(frame, Table) or not frame.classes:
        return frame.values(at)
    classes = {None: None} | {meaning(value): meaning(label) for value, label in frame.classes}
    keys = [meaning(value) if isinstance(value, str) else value for value in frame.values(at)]
    if strays := [row for row, key in enumerate(keys) if key not in classes]:
        raise frame.fault(at, strays[0], "has no class in --target-classes")
    return np.array([*map(classes.get, keys)], dtype=object)
