"""What a pipeline's last step meets when the frame holds int64, and the table stays in that type up to there.

Where all the columns that a step gets are int64, these steps depart from what they do on floats:

- LightGBM, given an array, casts to float32, which shows past 2^24.
- SimpleImputer with "most_frequent" and a number as `missing_values` truncates its fill value.
- SimpleImputer with "constant" raises, if it was fitted on floats.
- np.square wraps around past 3,037,000,499. Such numbers are out of scope, and trees that test their squares refused.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import Step, run
from dtbdd.formats.sklearn.blocks import Block, OnIntegers
from dtbdd.formats.sklearn.holders import runs_in
from dtbdd.formats.sklearn.transformers import IntegerSquare
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.frame_types import IN_INT64, RAISES_ON_INT64, peers_fact
from dtbdd.space.splits import Op, Splits
from dtbdd.space.stages import Stage

LARGEST_ROOT = math.isqrt(2**63 - 1)
_EXACT_IN_FLOAT32 = 2**24


def into_library(block: Block, libraries: Sequence[Any], splits: Splits) -> Block:
    """LightGBM casts an array of integers to float32, though not a frame of them. `splits` are the library's tests."""
    is_lightgbm = any(runs_in(library, "lightgbm") for library in libraries)
    if not is_lightgbm or block.form != "array" or block.columns[0].dtype.kind != "i":
        return block
    large = past_float32(splits)
    cast, columns = Step("LightGBM", round32, facts={"integers are cast to float32": True}), list(block.columns)
    for at in np.unique(splits.feature[large]).tolist():
        block.on_integers.append(OnIntegers(cast.name, columns[at]))
        columns[at] = columns[at].then(cast)
    return block._replace(columns=columns)


def past_float32(splits: Splits) -> Array:
    """The tests that can tell an integer from its cast to float32."""
    return np.asarray(np.abs(_finite_bounds(splits)) >= _EXACT_IN_FLOAT32)


def refuse_wrapping(block: Block, splits: Splits) -> None:
    """A number whose square overflows is out of scope, unless the trees test for such squares, or for wrapped ones."""
    for at, column in enumerate(block.columns):
        steps = column.origin.steps
        squared = next((place for place, step in enumerate(steps) if isinstance(step, IntegerSquare)), None)
        if squared is None:
            continue
        reach = run(steps[squared:], np.array([0.0, 1.0, LARGEST_ROOT]))[0].astype(np.float64)
        bounds = _finite_bounds(splits)[splits.feature == at]
        if len(set(reach[np.isfinite(reach)])) > 1 and _outside(bounds, reach):
            raise UnsupportedError(
                "np.square wraps around on a frame of int64, and the trees test values that only such large numbers "
                "give, which is not modelled; scale the column before it is squared"
            )


def _outside(bounds: Array, reach: Array) -> bool:
    """With a margin, as some libraries put a threshold just beside the least value."""
    low, high = np.nanmin(reach), np.nanmax(reach)
    return bool(((bounds < low - 1 - abs(low) / 2) | (bounds > high + 1 + abs(high) / 2)).any())


def _finite_bounds(splits: Splits) -> Array:
    """Each comparison's threshold. NaN stands for sets, and for the huge thresholds that tell NaN from the rest."""
    return np.where((splits.op < Op.IN) & (np.abs(splits.threshold) < 1e38), splits.threshold, math.nan)


def integer_stages(block: Block, raises: bool) -> Iterator[Stage]:
    """For the steps that raise on integers, or else for those that compute otherwise, the columns that decide that."""
    for found in block.on_integers:
        at, peers = found.column.origin.column, found.column.peers
        if found.raises == raises and at is not None and peers:
            yield Stage(found.step, at, (peers_fact(peers, RAISES_ON_INT64 if raises else IN_INT64),))
