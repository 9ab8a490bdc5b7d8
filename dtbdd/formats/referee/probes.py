"""Rows that try a reading: each value lies on a threshold of its column or just past it, or is odd in another way."""

import math
from typing import NamedTuple

import numpy as np

from dtbdd.space import alike
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind
from dtbdd.space.floats import round32, step64, widen
from dtbdd.space.splits import Op, Splits
from dtbdd.trees.model import Model

_ROWS, _FEWEST_ROWS, _MOST_CELLS = 100, 4, 2**16
_SPLITS = 512  # So many are drawn, to give their thresholds.
_ODD_SHARE = 0.04  # Of the values, for each of zero, NaN and a step's own missing value.
_LARGEST = 1e30  # Thresholds beyond it only tell NaN or an infinity from the rest.


class Probes(NamedTuple):
    numbers: Array  # Of shape (rows, features).
    categories: dict[int, Array]  # The columns that are looked up, as objects. They replace those of `numbers`.

    def columns(self) -> list[Array]:
        return [self.categories.get(at, column) for at, column in enumerate(self.numbers.T)]


def probes_of(model: Model, by_code: bool, largest_whole: float | None = None) -> Probes:
    """Rows that `model` accepts. With `largest_whole`, numbers are whole up to that size, and none is NaN.

    A column that accepts no whole number keeps a fraction. `by_code` gives codes where the model takes them.
    """
    features, random = model.schema.features, np.random.default_rng(0)
    rows = min(_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // max(len(features), 1)))
    numbers = _at_thresholds(model, rows, random)
    luck = random.random(numbers.shape)
    numbers[luck < _ODD_SHARE] = 0.0
    for stage in model.stages:
        marker = dict(stage.facts).get("missing value")
        if isinstance(marker, int | float):
            numbers[random.random(rows) < _ODD_SHARE, stage.column] = marker
    if largest_whole is None:
        numbers[(luck > 1 - _ODD_SHARE) & alike.each(features, lambda feature: feature.missing)] = math.nan
    else:
        rounded = np.where(luck < 0.5, np.floor(numbers), np.ceil(numbers))
        numbers = np.clip(rounded, -largest_whole, largest_whole)
    categories = {}
    for at in np.flatnonzero(alike.each(features, _is_choosy)).tolist():
        if features[at].looks_up(by_code):
            listed = _categories(features[at], with_nan=largest_whole is None)
            categories[at] = np.resize(random.permutation(listed), rows)[random.permutation(rows)]
        else:
            numbers[:, at] = _accepted(features[at], numbers[:, at])
    return Probes(numbers, categories)


def _at_thresholds(model: Model, rows: int, random: np.random.Generator) -> Array:
    """Per value, the last float64 on the low side of a random test of its column, or the first on the high side."""
    features, splits = model.schema.features, model.nodes.splits
    drawn = np.arange(len(splits)) if len(splits) <= _SPLITS else random.integers(len(splits), size=_SPLITS)
    drawn = drawn[splits.feature[drawn] < len(features)]  # The others test counters.
    column, edges = _edges(splits, drawn, random)
    edges = np.where(alike.each(features, lambda feature: feature.float32)[column], widen(edges), edges)
    ordinary = np.abs(edges) < _LARGEST
    column, edges = column[ordinary], edges[ordinary][np.argsort(column[ordinary], kind="stable")]
    both_sides = np.append(np.column_stack([edges, step64(edges, math.inf)]), 1.0)  # The last is for untested columns.
    counts = 2 * np.bincount(column, minlength=len(features))
    picks = (random.random((rows, len(features))) * counts).astype(np.int64)
    return both_sides[np.where(counts > 0, np.cumsum(counts) - counts + picks, -1)]


def _edges(splits: Splits, drawn: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Columns, each with a bound b such that one of the `drawn` splits tells b from the next number."""
    by_set = splits.op[drawn] >= Op.IN
    compared, listed = drawn[~by_set], drawn[by_set]
    if not len(listed):
        return splits.feature[compared], splits.bounds[compared]
    starts, intervals = splits.set_intervals
    sets = splits.threshold[listed].astype(np.int64)
    sizes = np.diff(starts)[sets]
    listed, sets, sizes = listed[sizes > 0], sets[sizes > 0], sizes[sizes > 0]
    lows, highs = intervals[starts[sets] + random.integers(sizes)].T
    edges = np.concatenate([splits.bounds[compared], step64(lows, -math.inf), highs])
    return splits.feature[np.concatenate([compared, listed, listed])], edges


def _is_choosy(feature: Feature) -> bool:
    """Whether it takes anything but all numbers of ordinary size."""
    narrowed = feature.kind is Kind.BOOLEAN or feature.rejects is not None
    return narrowed or feature.categories is not None


def _categories(feature: Feature, with_nan: bool) -> Array:
    """Its own, one that it has not seen, and NaN, as far as it accepts them. Among words, NaN is always there."""
    listed = list(feature.categories or ())
    numbers = [value for value in listed if not isinstance(value, str)]
    words = feature.kind is Kind.NOMINAL and (len(numbers) < len(listed) or not listed)
    if feature.unseen is not None and not any(isinstance(value, bool) for value in listed):
        listed.append("unseen" if words else math.floor(max(numbers, default=0)) + 1)
    if feature.missing and (with_nan or words):
        listed.append(math.nan)
    return np.array(listed, dtype=object)


def _accepted(feature: Feature, values: Array) -> Array:
    """`values`, with an accepted number in place of each that `feature` rejects."""
    taken = feature.accepted
    low, high = min(taken.intervals, key=lambda ends: abs(min(max(1.0, ends[0]), ends[1]) - 1))
    seen = round32(values) if feature.float32 else values
    return np.where(taken.holds(seen), values, min(max(1.0, low), high))
