"""Which type a pipeline computes each column in, on frames whose columns have several types.

A step joins its columns into one table first, so one float64 or int64 among them takes all of them out of float32. The
reading for float32 frames lists, for each step that rounds, the raw columns that have such a say: its *peers*.

Likewise a step stays in int64 only if all its peers are int64. The few that then compute otherwise, or raise, list
them too.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.features import Schema
from dtbdd.space.rows import split_columns
from dtbdd.space.stages import Fact, Stage
from dtbdd.space.values import spell

PEERS = "type shared with"
"""The name of the fact. It holds the first and the last column of each run of peers."""
IN_INT64 = "in int64 with"
"""The same fact in the reading for int64 frames, for a step that computes otherwise on them."""
RAISES_ON_INT64 = "raises on int64 in"
"""The same fact in every reading, for a step that raises if these columns are all int64."""
WIDENS = "widens float32 for"
"""The fact of a step that makes float64 of a float32 column only in a batch where it puts in one of these numbers."""

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def peers_fact(columns: Collection[int], name: str = PEERS) -> tuple[str, Fact]:
    starts, ends = ([at for at in sorted(columns) if at + step not in columns] for step in (-1, 1))
    return name, tuple(at for run in zip(starts, ends, strict=True) for at in run)


def peers_of(stages: Sequence[Stage], width: int, name: str = PEERS) -> dict[int, set[frozenset[int]]]:
    """For each column that has the fact `name`, the peers at each of its steps."""

    @cache
    def columns(runs: Fact) -> frozenset[int]:
        ends = [end for end in runs if isinstance(end, int)] if isinstance(runs, tuple) else []
        spans = (range(max(low, 0), min(high + 1, width)) for low, high in zip(ends[::2], ends[1::2], strict=False))
        return frozenset(at for span in spans for at in span)

    found: dict[int, set[frozenset[int]]] = {}
    for stage in stages:
        if peers := columns(dict(stage.facts).get(name, ())):
            found.setdefault(stage.column, set()).add(peers)
    return found


def in_float32(schema: Schema, stages: Sequence[Stage], rows: Any) -> dict[int, bool]:
    """For each column that is rounded, whether its steps compute in float32 on `rows`, and not in float64."""
    types = [type_of(column) for column in split_columns(schema, rows)[1]]
    joined = cache(lambda peers: np.result_type(*{types[at] for at in peers}))
    functions = {stage.column for stage in stages if "function" in dict(stage.facts)}
    found = {}
    for column, groups in peers_of(stages, len(types)).items():
        # Scalers make integers float64. NumPy's functions overflow on short ones, or give short floats.
        used = {
            t if t.kind == "f" or (column in functions and t.itemsize < 4) else _FLOAT64 for t in map(joined, groups)
        }
        if used not in ({_FLOAT32}, {_FLOAT64}):
            raise UnsupportedError(
                f"on these rows the steps compute {spell(schema.names[column])} in "
                f"{' and '.join(sorted(map(str, used)))}, which is not modelled; give all numbers as float64 or all "
                "as float32"
            )
        found[column] = used == {_FLOAT32}
    return found


def peer_groups(stages: Sequence[Stage], width: int, name: str) -> set[frozenset[int]]:
    """The peers of all steps that have the fact `name`."""
    return set[frozenset[int]]().union(*peers_of(stages, width, name).values())


def in_int64(schema: Schema, stages: Sequence[Stage], rows: Any) -> list[int]:
    """Of the columns whose steps compute otherwise on integers, those that stay integers on `rows`."""
    types = [type_of(column) for column in split_columns(schema, rows)[1]]
    found = []
    for column, groups in peers_of(stages, len(types), IN_INT64).items():
        whole = {np.result_type(*{types[at] for at in peers}).kind in "iu" for peers in groups}
        if len(whole) > 1:
            raise UnsupportedError(
                f"on these rows only some steps compute {spell(schema.names[column])} in integers, which is not "
                "modelled; give all numbers as float64"
            )
        if whole.pop():
            found.append(column)
    return found


def columns_with(stages: Sequence[Stage], fact: str) -> set[int]:
    return {stage.column for stage in stages if fact in dict(stage.facts)}


def type_of(column: Array) -> np.dtype:
    dtype = getattr(column, "dtype", None)
    if dtype is not None and hasattr(dtype, "categories"):
        dtype = dtype.categories.dtype
    elif dtype is not None and not hasattr(column, "iloc"):
        dtype = np.asarray(column).dtype
    # scikit-learn makes float64 of objects and of pandas' nullable types, Float32 too.
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else _FLOAT64
