"""CatBoost's counters (CTR): what `features_info.ctrs` and `ctr_data` say, as a value for each key."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import spell

TestKey = tuple[str, int, float]
"""A test's kind, its feature's number among those of that kind, and its border or hash."""

_MEANS = "BinarizedTargetMeanValue", "FloatTargetMeanValue"
_FREQUENCIES = "Counter", "FeatureFreq"
_EMPTY_SLOT = 2**64 - 1
_KEY = re.compile(r"[0-9]{1,20}")
_MOST_PARTS = 16  # CatBoost's deepest tree.


class Projection(NamedTuple):
    """What a counter's key is made of: categorical features, by their number among those, and then tests."""

    categories: tuple[int, ...]
    tests: tuple[TestKey, ...]


@dataclass
class Counter:
    """`values` has one value for each of `keys`, and a last one for all other keys."""

    projection: Projection
    target: int
    borders: list[float]
    keys: Array = field(repr=False)
    values: Array = field(repr=False)


def read_counters(root: Entry, from_json: bool) -> list[Counter]:
    """In the file's order. `from_json` says that CatBoost would load this very JSON, and not a binary model."""
    counters, tables, size = [], dict[str, tuple[Array, Array]](), 0
    for entry in root["features_info"].get("ctrs", []).each():
        kind, name, projection = entry["ctr_type"].text(), entry["identifier"].text(), _projection(entry["elements"])
        if kind not in ("Borders", "Buckets", *_MEANS, *_FREQUENCIES):
            raise UnsupportedError(f"the CatBoost counter type {spell(kind[:40])} is not modelled")
        if _identified(entry["identifier"]) != (kind, projection):
            entry["identifier"].fail("does not match the counter's type and elements")
        if name not in root["ctr_data"]:
            entry.fail("has no table in ctr_data")
        table = Entry(root["ctr_data"].content[name], f"the table of {entry.path}")
        keys, counts = tables[name] = tables.get(name) or _table(table, kind, from_json)
        limits.check(size := size + len(keys) + 1, limits.COUNTER_VALUES, "values of counters")
        borders = round32(entry["borders"].numbers())
        if not (borders[:-1] < borders[1:]).all():
            entry["borders"].fail("do not rise")
        values = _values(entry, kind, counts, table.get("counter_denominator", 0))
        counters.append(Counter(projection, entry["target_border_idx"].integer(), borders.tolist(), keys, values))
    return counters


def refuse_merged_tables(params: Entry, counters: list[Entry]) -> None:
    """CatBoost's JSON names a table by its type alone, so of two that bin the target differently it keeps one."""
    options, used = params.get("cat_feature_params", {}), {entry["ctr_type"].text() for entry in counters}
    own = options.get("per_feature_ctrs", {})
    listings = [options.get("simple_ctrs", []), options.get("combinations_ctrs", [])]
    for listing in listings + [own.get(name, []) for name in own.names()]:
        bins: dict[str, object] = {}
        for entry in listing.each():
            kind, binning = entry["ctr_type"].text(), entry.get("target_binarization", {}).content
            if kind in used and bins.setdefault(kind, binning) != binning:
                raise UnsupportedError(
                    f"CatBoost's export loses one of two {kind} counters (CTR) that bin the target differently; "
                    "train with one of them"
                )


def _projection(elements: Entry) -> Projection:
    categories, borders, values = list[int](), list[TestKey](), list[TestKey]()
    limits.check(len(elements.each()), 2 * _MOST_PARTS, "parts of a counter")
    for element in elements.each():
        kind = element["combination_element"].text()
        if kind == "cat_feature_value":
            categories.append(element["cat_feature_index"].integer())
        elif kind == "float_feature":
            border = float(round32(element["border"].number()))
            borders.append(("FloatFeature", element["float_feature_index"].integer(), border))
        elif kind == "cat_feature_exact_value":
            values.append(("OneHotFeature", element["cat_feature_index"].integer(), element["value"].integer() % 2**32))
        else:
            raise UnsupportedError(f"a CatBoost counter of {spell(kind[:40])} is not modelled")
    if not categories or len(set(categories)) < len(categories):
        elements.fail("must hold a categorical feature, and none twice")
    limits.check(len(borders) + len(values), _MOST_PARTS, "tests in a counter")
    return Projection(tuple(categories), (*borders, *values))


def _identified(identifier: Entry) -> tuple[str, Projection]:
    try:
        inner = Entry(json.loads(identifier.text()), identifier.path)
    except (ValueError, RecursionError):
        identifier.fail("is not valid JSON")
    return inner["type"].text(), _projection(inner["identifier"])


def _table(table: Entry, kind: str, from_json: bool) -> tuple[Array, Array]:
    """The keys in rising order, and a row of counts for each."""
    stride, flat = table["hash_stride"].integer(), table["hash_map"]
    if kind in _MEANS:
        fits = stride == 3
    elif kind in _FREQUENCIES:
        fits = stride == 2
    else:
        fits = stride >= (3 if kind == "Borders" else 2)
    if not fits or not isinstance(flat.content, list) or not flat.content or len(flat.content) % stride:
        flat.fail("does not fit its hash_stride and the counter's type")
    texts, numbers = flat.content[::stride], list(flat.content)
    del numbers[::stride]
    if not all(isinstance(text, str) and _KEY.fullmatch(text) and int(text) <= _EMPTY_SLOT for text in texts):
        flat.fail("has a key that is no 64-bit number in a string")
    keys, first = np.unique(np.array([*map(int, texts)], np.uint64), return_index=True)
    if len(keys) < len(texts):
        flat.fail("has a key twice")
    real = keys != np.uint64(_EMPTY_SLOT)
    counts = Entry(numbers, flat.path).numbers().reshape(len(keys), -1)[first[real]]
    whole = counts[:, 1:] if kind in _MEANS else counts
    if not ((whole == np.floor(whole)) & (whole >= 0)).all() or (whole.sum(axis=1) >= 2**31).any():
        flat.fail("has a count that is no whole number of 31 bits")
    if from_json and (counts != np.floor(counts)).any():
        raise UnsupportedError(
            f"CatBoost misreads the fractional sums of {kind} counters (CTR) in its own JSON; use the .cbm file"
        )
    return keys[real], counts


def _values(entry: Entry, kind: str, counts: Array, denominator: Entry) -> Array:
    counts, target = np.vstack([counts, np.zeros(counts.shape[1])]), entry["target_border_idx"].integer()
    if kind in _MEANS:
        good, total = counts.T
    elif kind in _FREQUENCIES:
        if not 0 <= denominator.integer() < 2**31:
            denominator.fail("is out of range")
        good, total = counts[:, 0], np.full(len(counts), denominator.integer())
    elif kind == "Buckets" and 0 <= target < counts.shape[1]:
        good, total = counts[:, target], counts.sum(axis=1)
    elif kind == "Borders" and 0 <= target < counts.shape[1] - 1:
        good, total = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    else:
        entry["target_border_idx"].fail("is out of range")
    with np.errstate(all="ignore"):
        names = "prior_numerator", "prior_denomerator", "shift", "scale"
        above, below, shift, scale = (np.float32(entry[name].number()) for name in names)
        values = ((good.astype(np.float32) + above) / (total.astype(np.float32) + below) + shift) * scale
    return values.astype(np.float64) if np.isfinite(values).all() else entry.fail("has a value that is not finite")
