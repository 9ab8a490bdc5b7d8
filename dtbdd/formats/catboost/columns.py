"""The features of a CatBoost model, and the tests that its trees may make on them."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.formats.catboost.counters import Counter, Projection, TestKey
from dtbdd.formats.catboost.keys import Keys, unfold
from dtbdd.formats.entries import Entry
from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, ValueSet, spell
from ensembles.formats.catboost_hash import MADE_UP_NAMES, HashedFeature, category_hash, category_with, is_made_up

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_MOST_CATEGORIES = 2**16
_NO_COLLISIONS = "a combination of categories that training never met counts as unseen, though 64-bit keys can collide"


class Columns:
    """What `features_info` says. `splits` is CatBoost's own list of tests: borders, one-hot values, counters."""

    def __init__(self, info: Entry, counters: list[Counter]) -> None:
        for kind in "text", "embedding", "estimated":
            if info.get(f"{kind}_features", []).each():
                raise UnsupportedError(f"CatBoost's {kind} features are not modelled; train without them")
        self.splits: list[Split] = []
        self.notes: tuple[str, ...] = ()
        self._keys: list[TestKey] = []
        self._names = {
            entry["hash"].integer() % 2**32: entry["value"].text() for entry in info.get("cat_features_hash", []).each()
        }
        numeric, nominal = info.get("float_features", []).each(), info.get("categorical_features", []).each()
        limits.check(len(numeric) + len(nominal), limits.FEATURES, "features")
        self._columns = {entry["feature_index"].integer(): _column(entry) for entry in nominal}
        self._codes: dict[int, dict[int, int]] = {}  # By column, the code of each hash.
        placed = dict([*map(self._numeric, numeric), *map(self._nominal, nominal)])
        if sorted(placed) != list(range(len(numeric) + len(nominal))):
            info.fail("does not number its columns from 0 without gaps or repeats")
        combinations = self._add_counters(info, counters, len(placed))
        for column, codes in self._codes.items():
            placed[column] = replace(placed[column], categories=tuple(map(self._category, codes)))
        if combinations:
            self.notes += (_NO_COLLISIONS,)
        features = [placed[column] for column in range(len(placed))]
        schema = Schema.of_library([feature.name for feature in features], features)
        lookup = Lookup.NAME if schema.naming is Naming.NAMES else Lookup.POSITION
        self.schema = replace(schema, lookup=lookup, combinations=combinations)
        self._rows = {key: row for row, key in enumerate(self._keys)}

    def _numeric(self, entry: Entry) -> tuple[int, Feature]:
        column, index = _column(entry), entry["feature_index"].integer()
        treatment = entry.get("nan_value_treatment", "AsIs")
        if treatment.text() not in ("AsIs", "AsFalse", "AsTrue"):
            treatment.fail("is not known")
        nan_is_largest = treatment.text() == "AsTrue" and entry.get("has_nans", False).flag()
        for border in round32(entry.get("borders", []).numbers()).tolist():
            self.splits.append(Split(Op.GT, column, border, missing=nan_is_largest))
            self._keys.append(("FloatFeature", index, border))
        return column, Feature(entry.get("feature_id", "").text(), float32=True, missing=True, infinite=True)

    def _nominal(self, entry: Entry) -> tuple[int, Feature]:
        column, index = _column(entry), entry["feature_index"].integer()
        hashes = [value % 2**32 for value in entry.get("values", []).integers().tolist()]
        if len(set(hashes)) < len(hashes):
            entry["values"].fail("lists a category twice")
        limits.check(len(hashes), _MOST_CATEGORIES, "one-hot values of a feature")
        for code, hashed in enumerate(hashes):
            self.splits.append(Split(Op.IN, column, members=ValueSet.points([code])))
            self._keys.append(("OneHotFeature", index, hashed))
        self._codes[column] = {hashed: code for code, hashed in enumerate(hashes)}
        return column, HashedFeature(entry.get("feature_id", "").text(), Kind.NOMINAL)

    def _add_counters(self, info: Entry, counters: list[Counter], width: int) -> tuple[Combination, ...]:
        """List the counters' tests and categories. Returns the tables of those that read more than one column."""
        groups: dict[tuple[Projection, bytes], list[int]] = {}
        for number, counter in enumerate(counters):
            groups.setdefault((counter.projection, counter.keys.tobytes()), []).append(number)
        tests, firsts = dict(zip(self._keys, self.splits, strict=True)), [counters[own[0]] for own in groups.values()]
        for categories, inner in (first.projection for first in firsts):
            if not (self._columns.keys() >= set(categories) and tests.keys() >= set(inner)):
                info["ctrs"].fail("refers to a feature or a test that features_info does not list")
        keys = [
            Keys(tuple(map(self._columns.__getitem__, c.projection[0])), len(c.projection[1]), c.keys) for c in firsts
        ]
        named = np.array(list(self._names), np.uint32).view(np.int32).astype(np.int64)
        combinations, splits = [], dict[int, list[Split]]()
        for numbers, first, table, (rows, key) in zip(groups.values(), firsts, keys, unfold(keys, named), strict=True):
            for place, column in enumerate(table.columns):
                rows[:, place] = self._coded(column, rows[:, place] % 2**32)
            values = np.array([counters[number].values[np.append(key, -1)] for number in numbers])
            for number, own in zip(numbers, values, strict=True):
                borders = counters[number].borders
                if rows.shape[1] == 1:
                    splits[number] = [_set_test(table.columns[0], rows[:, 0], own > border) for border in borders]
                else:
                    splits[number] = [Split(Op.GT, width, border) for border in borders]
                    width += 1
            if rows.shape[1] > 1:
                combinations.append(
                    Combination(table.columns, tuple(map(tests.__getitem__, first.projection.tests)), rows, values)
                )
        for number, counter in enumerate(counters):
            self.splits += splits[number]
            self._keys += [("OnlineCtr", counter.target, border) for border in counter.borders]
        return tuple(combinations)

    def _coded(self, column: int, hashes: Array) -> Array:
        codes, (distinct, which) = self._codes[column], np.unique(hashes, return_inverse=True)
        found = np.array([codes.setdefault(hashed, len(codes)) for hashed in distinct.tolist()], np.int64)
        limits.check(len(codes), _MOST_CATEGORIES, "categories of a feature")
        return found[which]

    def _category(self, hashed: int) -> Value:
        name = self._names.get(hashed)
        if name is not None and category_hash(name) == hashed:
            return int(name) if _WHOLE_NUMBER.fullmatch(name) else name
        category = category_with(hashed)
        if is_made_up(category):
            self.notes = (MADE_UP_NAMES,)
        return category

    def row(self, split: Entry) -> int:
        """The position in `splits` of a tree's test."""
        kind = split["split_type"].text()
        if kind == "FloatFeature":
            key = kind, split["float_feature_index"].integer(), float(round32(split["border"].number()))
        elif kind == "OneHotFeature":
            key = kind, split["cat_feature_index"].integer(), split["value"].integer() % 2**32
        elif kind == "OnlineCtr":
            key = kind, split["ctr_target_border_idx"].integer(), float(round32(split["border"].number()))
            split["split_index"].integer()  # Nothing else says which counter it is.
        else:
            raise UnsupportedError(f"{spell(kind[:40])} splits are not modelled")
        # CatBoost goes by the index alone, and other tools by the border alone, so the two must agree.
        row = split.get("split_index", self._rows.get(key, -1)).integer()
        if not 0 <= row < len(self._keys) or self._keys[row] != key:
            split.fail("does not match the test that features_info lists at its split_index")
        return row


def _set_test(column: int, codes: Array, passes: Array) -> Split:
    """The test that holds for each of `codes` as `passes` says, and for all others as its last entry does."""
    if not passes[-1]:
        return Split(Op.IN, column, members=ValueSet.points(codes[passes[:-1]].tolist()))
    ends = [-2, *np.sort(codes[~passes[:-1]]).tolist(), _MOST_CATEGORIES]
    return Split(Op.IN, column, members=ValueSet.of((low + 1, high - 1) for low, high in pairwise(ends)))


def _column(feature: Entry) -> int:
    column = feature["flat_feature_index"].integer()
    return column if 0 <= column < limits.FEATURES else feature["flat_feature_index"].fail("is out of range")
