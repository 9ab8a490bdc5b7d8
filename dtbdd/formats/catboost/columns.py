"""The features of a CatBoost model, and the tests that its trees may make on them."""

import re
from dataclasses import replace

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.floats import round32
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, ValueSet, spell
from ensembles.formats.catboost_hash import HashedFeature, category_hash, category_with, is_made_up

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NO_COUNTERS = (
    "CatBoost's CTR features (statistics of categories) are not modelled; "
    "train with a one_hot_max_size of at least the number of categories"
)


class Columns:
    """What `features_info` says. `splits` is CatBoost's own list of tests: all borders, then all one-hot values."""

    def __init__(self, info: Entry) -> None:
        if info.get("ctrs", []).each():
            raise UnsupportedError(_NO_COUNTERS)
        for kind in "text", "embedding", "estimated":
            if info.get(f"{kind}_features", []).each():
                raise UnsupportedError(f"CatBoost's {kind} features are not modelled; train without them")
        self.splits: list[Split] = []
        self.notes: tuple[str, ...] = ()
        self._keys: list[tuple[str, int, float]] = []
        self._names = {
            entry["hash"].integer() % 2**32: entry["value"].text() for entry in info.get("cat_features_hash", []).each()
        }
        numeric, nominal = info.get("float_features", []).each(), info.get("categorical_features", []).each()
        limits.check(len(numeric) + len(nominal), limits.FEATURES, "features")
        placed = dict([*map(self._numeric, numeric), *map(self._nominal, nominal)])
        if sorted(placed) != list(range(len(numeric) + len(nominal))):
            info.fail("does not number its columns from 0 without gaps or repeats")
        features = [placed[column] for column in range(len(placed))]
        schema = Schema.of_library([feature.name for feature in features], features)
        self.schema = replace(schema, lookup=Lookup.NAME if schema.naming is Naming.NAMES else Lookup.POSITION)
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
        limits.check(len(hashes), 2**16, "one-hot values of a feature")
        for code, hashed in enumerate(hashes):
            self.splits.append(Split(Op.IN, column, members=ValueSet.points([code])))
            self._keys.append(("OneHotFeature", index, hashed))
        categories = tuple(map(self._category, hashes))
        return column, HashedFeature(entry.get("feature_id", "").text(), Kind.NOMINAL, categories=categories)

    def _category(self, hashed: int) -> Value:
        name = self._names.get(hashed)
        if name is not None and category_hash(name) == hashed:
            return int(name) if _WHOLE_NUMBER.fullmatch(name) else name
        category = category_with(hashed)
        if is_made_up(category):
            self.notes = ("categories ending in -unnamed stand for hashes; saving as JSON with pool= keeps the names",)
        return category

    def row(self, split: Entry) -> int:
        """The position in `splits` of a tree's test."""
        kind = split["split_type"].text()
        if kind == "FloatFeature":
            key = kind, split["float_feature_index"].integer(), float(round32(split["border"].number()))
        elif kind == "OneHotFeature":
            key = kind, split["cat_feature_index"].integer(), split["value"].integer() % 2**32
        else:
            raise UnsupportedError(
                _NO_COUNTERS if kind == "OnlineCtr" else f"{spell(kind[:40])} splits are not modelled"
            )
        # CatBoost goes by the index alone, and other tools by the border alone, so the two must agree.
        row = split.get("split_index", self._rows.get(key, -1)).integer()
        if not 0 <= row < len(self._keys) or self._keys[row] != key:
            split.fail("does not match the test that features_info lists at its split_index")
        return row


def _column(feature: Entry) -> int:
    column = feature["flat_feature_index"].integer()
    return column if 0 <= column < limits.FEATURES else feature["flat_feature_index"].fail("is out of range")
