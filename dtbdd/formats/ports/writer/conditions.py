"""A model's splits as sets of the inputs themselves, so that a port needs no cast and no step before its trees."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.features import Feature, Schema
from dtbdd.space.floats import widen
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet, before_cast, spell


class Words(NamedTuple):
    """Those `listed`, or with `others` all but those; and perhaps the missing value."""

    listed: tuple[str, ...]
    others: bool
    nan: bool

    def __invert__(self) -> "Words":
        return Words(self.listed, not self.others, not self.nan)


class Test(NamedTuple):
    feature: int
    passing: ValueSet | Words

    def __invert__(self) -> "Test":
        return Test(self.feature, ~self.passing)


def takes_words(feature: Feature, by_code: bool) -> bool:
    return feature.looks_up(by_code) and any(isinstance(value, str) for value in feature.codes)


def tests_of(schema: Schema, splits: Splits, by_code: bool) -> list[Test]:
    """One for each row of `splits`."""
    if schema.has_derived:
        raise UnsupportedError("counters (CTR) on combinations that are too many to write out go only into ONNX")
    features = {at: schema.features[at] for at in np.unique(splits.feature).tolist()}
    is_cast = np.isin(splits.feature, [at for at, feature in features.items() if feature.float32])
    bounds = np.where(is_cast, widen(splits.bounds), splits.bounds)
    tests = []
    for row, bound in enumerate(bounds.tolist()):
        split = splits[row]
        feature = features[split.feature]
        if feature.looks_up(by_code):
            passing = _looked_up(feature, split, takes_words(feature, by_code))
        elif split.members is None and math.isfinite(bound):
            half = (-math.inf, bound + 0.0) if split.op <= Op.LT else (math.nextafter(bound, math.inf) + 0.0, math.inf)
            passing = ValueSet((half,), split.missing)
        else:
            passing = before_cast(split.passing) if feature.float32 else split.passing
        tests.append(Test(split.feature, passing))
    return tests


def _looked_up(feature: Feature, split: Split, as_words: bool) -> ValueSet | Words:
    """Lists the categories that go the other way than an unseen one."""
    categories, unseen = feature.categories or (), -1.0 if feature.unseen is None else feature.unseen
    passes = split.passing.holds(np.append(np.arange(len(categories)), unseen))
    others = bool(passes[-1])
    listed = [categories[at] for at in np.flatnonzero(passes[:-1] != others).tolist()]
    if any(map(feature.makes_up, listed)):
        raise UnsupportedError(
            f"the model holds only hashes of the categories of {spell(feature.name)}; name all that it was trained on "
            "with --domain, which `dtbdd domain TRAINING.csv` drafts"
        )
    if not as_words:
        if any(float(value) != value for value in listed):
            raise UnsupportedError(f"{spell(feature.name)} has a category that a float64 does not hold")
        points = ValueSet.points(map(float, listed))
        return ValueSet((~points if others else points).intervals, split.missing)
    if not all(isinstance(value, str) for value in listed):
        raise UnsupportedError(f"{spell(feature.name)} has both words and numbers as categories")
    return Words(tuple(map(str, listed)), others, split.missing)


def comparisons(name: str, low: float, high: float, number: Callable[[float], str]) -> list[str]:
    """Those that together keep `name` in an interval, each with the shorter of the two numbers that say it."""
    found = []
    for end, relation, away in (low, ">", -math.inf), (high, "<", math.inf):
        if end != away:
            beside = math.nextafter(end, away)
            if math.isinf(end) or (len(repr(beside)) < len(repr(end)) and math.isfinite(beside)):
                found.append(f"{name} {relation} {number(beside)}")
            else:
                found.append(f"{name} {relation}= {number(end)}")
    return found
