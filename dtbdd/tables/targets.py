"""The column of true answers, parted from the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.frames import as_frame, unmasked
from dtbdd.space.matching import shortlist
from dtbdd.space.names import match_names
from dtbdd.space.values import spell
from dtbdd.tables.text_table import Table


def split_target(data: Any, target: Any) -> tuple[Any, Array | None]:
    """The `opened` rows without their target, and its values. `target` is a column's name, or the values."""
    if target is None:
        return data, None
    if not isinstance(target, str):
        if np.ndim(target) != 1:
            raise UsageError("target is the name of a column of the data, or one value for each row")
        return data, np.asarray(unmasked(target), dtype=object)
    if isinstance(data, Table):
        return data.without([target]), data.labels(data.position(target))
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row[name] for row in data] for name in data[0] if all(name in row for row in data)}
    if isinstance(data, Mapping):
        key = list(data)[_position(target, [*map(str, data)])]
        return {name: data[name] for name in data if name != key}, np.asarray(data[key], dtype=object).reshape(-1)
    if (frame := as_frame(data)) is None:
        raise UsageError(f"the data has no names, so no column {spell(target)}; give the target's values instead")
    at = _position(target, list(frame.names))
    others = [other for other in range(len(frame.names)) if other != at]
    return data.iloc[:, others] if hasattr(data, "iloc") else frame.only(others), np.asarray(frame.columns[at], object)


def _position(target: str, names: list[str]) -> int:
    if (at := match_names([target], names)[0]) is None:
        raise UsageError(f"no column {spell(target)}; the columns are {shortlist(names, 40)}")
    return at
