"""Check a dtbdd certificate against two snapshots:  python -I checker.py CERTIFICATE LEFT.json RIGHT.json

It exits with 0 if the certificate proves what `dtbdd compare` would claim of the two models, with 1 if it does not,
and with 2 if a file is damaged. `--help` lists the options, which mean what they mean to `dtbdd compare`.

It needs only the standard library, never searches, and adds in integers and fractions. It trusts that a snapshot says
what its model does. The certificate's format stands below, and the snapshot's in docs/formats/snapshot.md.

The parts, in the order in which they stand here. `check`, near the end, calls them in that order too.

1. Models. `Model` reads a snapshot, whose quantities are sums of one integer per tree.
2. Cells. `Space` cuts a claim's inputs into cells. Invariant: no split changes its answer inside a cell, so one value
   stands for all of its cell.
3. Statements. Each gives its words and its cases. Invariant: wherever a statement fails, all inequalities of one of
   its cases hold. So it is true if no input meets any case.
4. Proofs. `Replay` follows a proof that no input meets a case. Invariant: the boxes that are waiting, together with
   those that were closed, are the whole scope.
5. Demands. Parts 1 to 4 show that the claims are true. `shortfalls` shows that they are the ones that were asked for.

THE FORMAT, VERSION 1

A certificate is one strict JSON object. A later version, an unknown key or a repeated one is refused. A number stands
for exactly the float64 or the integer that it parses to.

The keys of a certificate:

- `dtbdd-certificate`: the version, 1.
- `text`: the lines that the checker prints. Any others are refused.
- `sha256`: of the left and the right snapshot's bytes, unpacked and with plain line feeds.
- `caveats`: the kinds of the verdict's caveats.
- `claims`: one or more, each with the keys below.

The keys of a claim:

- `frames`: `float32` for a snapshot's `on_float32`, else `float64`.
- `inputs`: every feature of each model, once.
- `rising`: optional: two positions in `inputs` with the same values, of which the first is at most the second.
- `cuts`: optional: tests that no split makes, such as one for NaN alone. Each is an axis and some of its cells, as the
  bits of a hexadecimal number. Axes count from 1 through `inputs`; the cells are NaN, the `values`, and then the rising
  intervals between the models' thresholds.
- `statements`: what holds on those inputs.
- `example`: literals. The first input that passes them, with NaN before `values` before rising numbers, has to be one
  that both models accept, so the scope is not empty.
- `groupings`: lists of disjoint groups of trees. Trees count from 0, through the left model and then the right one.
- `proofs`: one for each case of each statement, in order.

The keys of an input:

- `left`, `right`: the feature's position in each model, or null.
- `numbers`: optional: those of a `type`, `float32` or `float64`, from `min` to `max`; with `decimals`, those that such
  text parses to. An end may be `"Infinity"` or `"-Infinity"`.
- `values`: optional: further values. Null is any that neither model knows. A pair gives each model its own, as the
  checker computes no hashes.
- `missing`, `by_code`: optional: NaN is in scope; a model that takes both codes and categories gets codes.
- `one_hot`: in place of all values: the number of a group, of whose inputs exactly one is 1.

A *case* is a list of inequalities. Wherever a statement fails, all inequalities of one of its cases hold.

Each `kind` of statement, with its keys and its cases:

- `scores`: each form `of` the list is from `min` to `max`, of which one may be null. A form has pairs of an output and
  a weight under `left` and `right`, and a constant `plus`. Cases, per form: it is above `max`; it is below `min`.
- `labels`: where the model `from` gives a class, the other gives its partner in `matches`, which are pairs of
  positions; a partner of null means never. Optional: the `lead` that the first must exceed, the lead that the other
  then `keeps`, and each model's `rules` in place of its own. Cases, per pair, and per rival of the partner: that rival
  is not behind in the other model; then the class beats each of its own rivals. For two single trees and all classes:
  the partner's position is above the other's label; it is below.
- `labels` with `scales`: the same claim, if the classes pair up. The two numbers multiply the class totals of the model
  `from` and of the other. Cases, per class: the scaled totals differ by more than half of the scaled `lead` less the
  scaled `keeps`, upwards; downwards. Without a `lead` they may not differ, and ties must go alike.
- `outputs`: after the links they are `within` a number. Fold i goes with fold `folds[i]`, and after their first affine
  steps the scores are at most `apart`. Cases, per fold and score, as for `scores`.

If a snapshot has `silent` leaves, two cases follow the last statement's: only the left model is silent; only the right
one is.

A proof is a list of steps: a tree of boxes in preorder, which starts with the whole scope.

- A *literal* divides the box. `n` is the yes branch of split n, counted from 1 through both snapshots' `splits` and
  then the `cuts`, and `-n` is its no branch. The steps for the part that passes come first.
- An *object* closes the box. A key that it leaves out keeps its value from the proof's object before.

The keys of such an object:

- `weights`: pairs of an inequality's position and a positive number. At first none.
- `groups`: a position in `groupings`, or null. A tree in no group is a group of its own. At first null.
- `prices`: triples of a tree, a literal and an integer. Where the literal holds, that is taken from the tree's group
  and given to the literal's input. At first none.

The weighted inequalities add up to one sum of trees that is at least 0. The checker takes each group's maximum in the
box, by walking its trees together, and each input's. The box is closed if the maxima add up to less than 0, or to 0
where a weighted inequality is strict. A walk is refused past 2^22 plus 64 times the group's nodes, counted as ways to
reach leaves times trees.

Once a case of one inequality is refuted, its opposite is a fact. Later cases number the facts on from their own
inequalities.

Inputs that a multiway split cannot route, or that are out of `rising` order, are in no box.
"""

import argparse
import gzip
import hashlib
import json
import math
import struct
import sys
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, lru_cache
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

KEY = "dtbdd-certificate"
VERSION = 1
CERTIFICATE_KEYS = "dtbdd-certificate text sha256 caveats claims"
SNAPSHOT_KEYS = """dtbdd kind source notes naming unowned combinations lookup frame_codes silent keys stages on_float32
    features classes indexed splits nodes labels values first_output base scale divisor link rule arithmetic
    labels_only opposite stopped_early any_class stock_export float64_only declared unmodelled on_int64 beside
    weights"""
FRAME_KEYS = "features splits nodes stages combinations"  # What a reading for another type of frame may replace.
FEATURE_KEYS = "name kind float32 missing infinite categories unseen coded hashed whole rejects garbled text monotone"

MOST_BYTES = 2**28
MOST_SNAPSHOT_BYTES = 2**31
MOST_WALKED = 2**22
MOST_DECIMALS = 400
REMEMBERED = 4096  # The entries of a cache that could grow with a proof.

SIDES = "left", "right"
LEAF = -1
DEAD_END = -2  # Past the last case of a multiway split without a default.
INF = math.inf
MAX32 = (2 - 2.0**-23) * 2.0**127
MAX64 = sys.float_info.max
ORDINARY = 2.0**63  # A model that raises on larger numbers is taken to overflow.

NO_LINK = {"name": "identity", "slope": 1}
RISING = "identity", "sigmoid", "sigmoid/100", "softmax", "exp", "softplus", "signed_square"  # They keep the order.
PICKING = "step", "argmax"  # Their output is a class.
SLOPES = {"sigmoid": 0.25, "softmax": 0.5, "softplus": 1, "second": 1, "complement": 1, "mirror": 1}  # At most.

ONE = "one"
Json = Any
Test = tuple[int, int]  # An axis, and the cells that pass, as bits.
Form = dict[Any, Fraction]  # A weight for each quantity (side, kind, index), and a constant under ONE.
Inequality = tuple[Form, bool]  # The form is at least 0; with True, above 0.
Stated = tuple[str, Iterable[list[Inequality]]]  # A statement's words, and its cases.


class Refused(Exception):
    """The certificate does not prove its claim for these models."""


class Damaged(Exception):
    """A file is no certificate or snapshot that this checker reads."""


def need(condition: object, reason: str, error: type[Exception] = Refused) -> None:
    if not condition:
        raise error(reason)


def only(entry: Json, known: str) -> Json:
    """`entry`, unless it has a key that would be ignored."""
    for key in entry.keys() - set(known.split()):
        raise Damaged(f"the key {quote(key[:40])} is unknown")
    return entry


def index(number: Json, count: int) -> int:
    """`number`, if it is a position in a list of `count` items."""
    need(type(number) is int and 0 <= number < count, "a number refers to something that does not exist", Damaged)
    return int(number)


def exact(number: Json) -> Fraction:
    need(type(number) in (int, float), "a number is expected", Damaged)
    return Fraction(number)


def quote(*values: Json) -> str:
    return ", ".join(map(json.dumps, values))


def is_nan(value: Json) -> bool:
    return bool(value != value)


def combined(*terms: tuple[Any, Form]) -> Form:
    """The sum of these forms, each times its factor, without the weights that come to 0."""
    total: Form = defaultdict(Fraction)
    for factor, form in terms:
        for key, weight in form.items():
            total[key] += factor * weight
    return {key: weight for key, weight in total.items() if weight}


def constant(number: Any) -> Form:
    return {ONE: Fraction(number)}


def score(side: int, output: int) -> Form:
    return {(side, "score", output): Fraction(1)}


# Floating-point numbers


def round32(x: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", x))[0])
    except OverflowError:
        return math.copysign(INF, x)


def floor32(x: float) -> float:
    """The largest float32 up to x."""
    if x < -MAX32:
        return -INF
    if x > MAX32:
        return INF if x == INF else MAX32
    unit = 2.0 ** max(math.frexp(x)[1] - 24, -149)
    return math.floor(x / unit) * unit


def below(x: float) -> float:
    return math.nextafter(x, -INF)


def above(x: float) -> float:
    return math.nextafter(x, INF)


def before_cast(x: float) -> float:
    """The largest float64 that a cast to float32 leaves at or below x."""
    if x == INF:
        return x
    low = floor32(x)
    high = -floor32(below(-low))
    # Rounding treats infinity as the power of two past the largest float32.
    middle = (max(low, -(2.0**128)) + min(high, 2.0**128)) / 2
    return middle if round32(middle) == low else below(middle)


def floor_number(x: float, single: bool, decimals: int | None) -> float:
    """The largest number up to x that is a float32 if `single`, and that text with so many decimals gives."""
    if decimals is None or abs(x) == INF:
        return floor32(x) if single else x
    if single:
        x = before_cast(x)
    scale = 10**decimals
    digits = math.floor(Fraction(x) * scale)
    if (digits + 1) / scale != x:  # Otherwise x is what the next decimal parses to.
        x = digits / scale
    return round32(x) if single else x


# 1. Models


class Split(NamedTuple):
    feature: int
    passing: list[tuple[float, float]]  # The closed intervals that take the yes branch.
    nan_passes: bool


def intervals(ends: list[Json]) -> list[tuple[float, float]]:
    return list(zip(map(float, ends[::2]), map(float, ends[1::2]), strict=True))


def read_splits(table: Json) -> list[Split]:
    sets = [intervals(ends) for ends in table["sets"]]

    def passing(op: str, threshold: float) -> list[tuple[float, float]]:
        if op == "le":
            return [(-INF, threshold)]
        if op == "lt":
            return [(-INF, below(threshold))] if threshold > -INF else []
        if op == "ge":
            return [(threshold, INF)]
        if op in ("gt", "true"):
            return [(above(threshold), INF)] if threshold < INF else []
        need(op in ("in", "case", "next_case"), "a split has an unknown op", Damaged)
        return sets[index(int(threshold), len(sets))]

    rows = zip(table["op"], table["feature"], table["threshold"], table["missing"], strict=True)
    return [Split(feature, passing(op, float(threshold)), nan) for op, feature, threshold, nan in rows]


class Model:
    """A snapshot, as it runs on one type of frame.

    Its quantities are sums over its trees: a raw "score", the number of trees that "vote" for a class, a number for
    the "label" of a single tree, and the number of "silent" leaves.
    """

    def __init__(self, data: bytes, frames: str) -> None:
        doc = only(json.loads(data, parse_constant=exact), SNAPSHOT_KEYS)
        need(doc["dtbdd"] == 1, "a snapshot has another version than 1", Damaged)
        need("weights" not in doc, "the checker does not model the weights of a vote")
        need(frames in ("float64", "float32", "int64"), "a claim is for an unknown type of frame", Damaged)
        self.doc = doc | only(doc.get(f"on_{frames}", {}), FRAME_KEYS)
        self.features = self.doc["features"]
        self.splits = read_splits(self.doc["splits"])
        self.tables = self.doc.get("combinations", [])
        self.inner = [read_splits(table["tests"]) for table in self.tables]  # The tests inside CatBoost's counters.
        self.link = self.doc.get("link", NO_LINK)
        self.outputs = self._outputs()
        self.trees = range(0)  # Their numbers among both models' trees. `Space` sets it.
        self.columns = cache(self._columns)
        self.starting_at: dict[int, list[int]] = {}  # The trees of a sum, by the first score that they feed.
        for tree, first in enumerate(self.doc.get("first_output", ())):
            self.starting_at.setdefault(first, []).append(tree)
        self._check_lists()
        if self.doc["kind"] == "additive":
            self._check_sum()

    def _outputs(self) -> int:
        """The number of raw scores. The labels of a tree count as one if they are all numbers."""
        doc = self.doc
        if "base" in doc:
            return len(doc["base"])
        if "values" in doc:
            return len(doc["values"][0])
        if doc["kind"] == "tree" and not any(type(label) is str for label in doc["classes"]):
            return 1
        return 0

    def _check_lists(self) -> None:
        """What dtbdd would not load is no model, whatever can be proved of it."""
        doc = self.doc
        need(doc["kind"] in ("tree", "majority", "additive"), "a snapshot is of an unknown kind", Damaged)
        names = [feature["name"] for feature in self.features]
        for listed in names, doc.get("classes"), doc.get("keys"), *(own["categories"] for own in self.features):
            need(listed is None or len(set(listed)) == len(listed), "a snapshot lists something twice", Damaged)
        for label in set(doc.get("labels", ())):
            index(label, len(doc["classes"]))
        need(len({len(row) for row in doc.get("values", ())}) <= 1, "the leaves have unequal widths", Damaged)

    def _check_sum(self) -> None:
        """Claims are about `values`, and a label's about the raw scores. Nothing else may change the function."""
        doc, link = self.doc, only(self.link, "name slope folds")
        arithmetic = only(doc["arithmetic"], "float32 base_first output32 groups addends in_float64")
        need(exact(doc["divisor"]) != 0, "a snapshot divides by 0", Damaged)
        is_scaled = (doc["scale"], doc["divisor"]) != (1, 1)
        need(not (arithmetic["base_first"] and is_scaled), "a sum that starts at its base is scaled", Damaged)
        need(exact(link["slope"]) > 0, "the slope of a link is not positive", Damaged)
        if link.get("folds"):
            need(link["name"] not in (*RISING, *PICKING) and link["slope"] == 1, "a link is two things", Damaged)
        else:
            need(link["name"] in (*RISING, *PICKING), "a link is unknown", Damaged)
        need((doc.get("rule") is None) == (doc.get("classes") is None), "a classifier lacks its rule", Damaged)
        width = len(doc["values"][0]) if doc["values"] else 0
        for first in set(doc["first_output"]):
            index(first, self.outputs - width + 1)
        if arithmetic.get("addends") is not None:
            values = [value for row in doc["values"] for value in row]
            addends = [addend for row in arithmetic["addends"] for addend in row]
            size = max(map(abs, values), default=0) + max(map(abs, doc["base"]))
            apart = max((abs(value - addend) for value, addend in zip(values, addends, strict=True)), default=0)
            need(apart <= 2.0**-20 * size, "the addends of a snapshot are not its values, rounded", Damaged)

    @property
    def has_frames(self) -> bool:
        return "on_float32" in self.doc or "on_int64" in self.doc

    def _columns(self, kind: str, at: Any) -> tuple[list[list[int]], int]:
        """Columns with an integer for each leaf, and their common denominator."""
        doc = self.doc
        if kind == "silent":
            return [doc.get("silent", [0] * len(doc["nodes"]))], 1
        if kind == "vote":
            return [[int(label == at) for label in doc["labels"]]], 1
        if kind == "label":  # `at` has a number for each class.
            return [[at[label] for label in doc["labels"]]], 1
        rows = self.leaf_scores()
        width = len(rows[0]) if rows else 0
        ratios = [value.as_integer_ratio() for row in rows for value in row]
        unit = max({denominator for _, denominator in ratios}, default=1)  # Each is a power of two.
        integers = [numerator * (unit // denominator) for numerator, denominator in ratios]
        return [integers[place::width] for place in range(width)], unit

    def leaf_scores(self) -> list[list[float]]:
        if "values" in self.doc:
            return self.doc["values"]
        return [[self.doc["classes"][label]] for label in self.doc["labels"]]

    def terms(self, kind: str, at: Any) -> tuple[Fraction, Fraction, list[tuple[int, list[int]]]]:
        """A quantity's base, its factor, and for each tree that feeds it the column that the tree adds."""
        doc = self.doc
        if kind != "score":
            columns, unit = self.columns(kind, at)
            return Fraction(0), Fraction(1, unit), [(tree, columns[0]) for tree in self.trees]
        columns, unit = self.columns(kind, None)
        if doc["kind"] != "additive":
            return Fraction(0), Fraction(1, unit), [(tree, columns[at]) for tree in self.trees]
        need(len(doc["first_output"]) == len(self.trees), "the trees of a snapshot are not whole", Damaged)
        added = []
        for place, column in enumerate(columns):
            added += [(self.trees[tree], column) for tree in self.starting_at.get(at - place, ())]
        return exact(doc["base"][at]), exact(doc["scale"]) / exact(doc["divisor"]) / unit, added


# 2. Cells


class Reader:
    """One feature of one model: what its tests see of a value."""

    def __init__(self, feature: Json, by_code: bool, splits: list[Split]) -> None:
        self.feature = only(feature, FEATURE_KEYS)
        self.splits = splits
        self.looks_up = feature["categories"] is not None and not (by_code and feature["coded"])
        self.codes = {value: code for code, value in enumerate(feature["categories"] or ())}
        self.rejected = intervals(feature.get("rejects", []))
        if not feature["infinite"]:
            self.rejected += [(-INF, -INF), (INF, INF)]
        if feature["kind"] == "boolean":
            self.rejected += [(-INF, below(0)), (above(0), below(1)), (above(1), INF)]

    def sees(self, value: Json) -> float | None:
        """None if the model rejects the value. The value None stands for all that it does not know."""
        feature = self.feature
        if feature.get("text") and self.looks_up and value is not None:
            value = math.nan if str(value) == "nan" else str(value)
        if is_nan(value):
            return math.nan if feature["missing"] else None
        if self.looks_up:
            unseen = {"other": -1, "missing": math.nan, "rejected": None}[feature["unseen"]]
            return self.codes.get(value, unseen)
        need(isinstance(value, int | float), "a model that reads a number is given a category")
        x = round32(float(value)) if feature["float32"] else float(value)
        if any(low <= x <= high for low, high in self.rejected):
            return None
        if feature.get("whole") and value % 1 > 0:
            return None
        return x

    def edges(self, single: bool) -> Iterable[float]:
        """Numbers, such that any two inputs that are treated differently have one of them in [smaller, larger)."""
        if self.looks_up:
            numbers = [value for value in self.codes if not isinstance(value, str)]
            return [end for number in numbers for end in (below(number), float(number))]
        found = interval_edges([*self.rejected, *(interval for split in self.splits for interval in split.passing)])
        return map(before_cast, found) if self.feature["float32"] and not single else found


def interval_edges(listed: list[tuple[float, float]]) -> set[float]:
    return {below(low) for low, _ in listed if low > -INF} | {high for _, high in listed if high < INF}


def splits_by_feature(models: list[Model]) -> dict[tuple[int, int], list[Split]]:
    """For a side and a feature, all that tests it."""
    found = defaultdict(list)
    for side, model in enumerate(models):
        for splits in model.splits, *model.inner:
            for split in splits:
                found[side, split.feature].append(split)
    return found


class Input:
    """One entry of a claim's inputs. `values` has its listed values, and then one number from each cell."""

    def __init__(self, entry: Json, models: list[Model], splits: dict[tuple[int, int], list[Split]]) -> None:
        self.entry = only(entry, "left right numbers values missing by_code one_hot")
        self.places = [(side, entry[word]) for side, word in enumerate(SIDES) if entry[word] is not None]
        self.readers = {
            side: Reader(models[side].features[at], entry.get("by_code"), splits[side, at]) for side, at in self.places
        }
        self.listed = list(entry.get("values", []))
        if entry.get("missing"):
            self.listed.insert(0, math.nan)
        self.values = self.listed + (self._numbers(entry["numbers"]) if "numbers" in entry else [])

    def _numbers(self, numbers: Json) -> list[float]:
        """The largest number in scope of each cell, in rising order."""
        only(numbers, "type min max decimals")
        single = {"float32": True, "float64": False}[numbers["type"]]
        low, high, decimals = float(numbers["min"]), float(numbers["max"]), numbers.get("decimals")
        if decimals is not None:
            index(decimals, MOST_DECIMALS)
        edges = {high, *(edge for reader in self.readers.values() for edge in reader.edges(single))}
        for reader in self.readers.values():
            takes_them = not reader.feature.get("text") and (decimals == 0 or not reader.feature.get("whole"))
            need(takes_them, "a model does not take such numbers")
        tops = {floor_number(edge, single, decimals) for edge in edges if low <= edge <= high}
        return sorted(top for top in tops if top >= low)

    def seen(self, side: int) -> list[float | None]:
        """What one model's tests see of each value. A pair gives each model its own."""
        reader = self.readers[side]
        return [reader.sees(value[side] if type(value) is list else value) for value in self.values]

    @property
    def hashed(self) -> list[int]:
        return [side for side, reader in self.readers.items() if reader.feature["hashed"]]

    @property
    def name(self) -> str:
        names = " = ".join(dict.fromkeys(quote(reader.feature["name"]) for reader in self.readers.values()))
        return names if len(self.places) == 2 else f"the {SIDES[self.places[0][0]]} model's {names}"

    @property
    def words(self) -> str:
        entry, parts = self.entry, []
        if "one_hot" in entry:
            parts.append(f"exactly one is 1, and the others are 0 (group {entry['one_hot']})")
        elif "numbers" in entry:
            but = " (but none that just shares a category's hash)" if self.hashed else ""
            parts.append(number_words(entry["numbers"]) + but)
        parts += map(value_words, entry.get("values", []))
        if entry.get("missing"):
            parts.append("NaN")
        return ("by code, " if entry.get("by_code") else "") + " or ".join(parts)


def number_words(numbers: Json) -> str:
    low, high, decimals = float(numbers["min"]), float(numbers["max"]), numbers.get("decimals")
    what = numbers["type"]
    if decimals == 0:
        what += " that is whole"
    elif decimals is not None:
        what += f" read from text with {decimals} decimals"
    if -low == high == (MAX32 if numbers["type"] == "float32" else MAX64):
        return f"any finite {what}"
    return f"any {what} from {low!r} to {high!r}"


def value_words(value: Json) -> str:
    if type(value) is list:
        left, right = ("a value that it does not know" if own is None else quote(own) for own in value)
        return f"({left} for the left model, with {right} for the right one)"
    return "any value that neither model knows" if value is None else quote(value)


def all_cells(count: int) -> int:
    return (1 << count) - 1


def cells_at(places: list[int]) -> int:
    """By way of binary digits, as adding up powers of two takes quadratic time."""
    digits = ["0"] * (max(places, default=0) + 1)
    for place in places:
        digits[place] = "1"
    return int("".join(reversed(digits)), 2)


@cache
def span(low: int, high: int, others: int) -> int:
    """The cells from `low` up to before `high`, and `others`. The cache stores large sets of cells only once."""
    return (1 << high) - (1 << low) | others


class Order(NamedTuple):
    """The cells of a feature's axis, in the order of what its tests see there."""

    axis: int
    numbers: list[float]
    cells: list[int]
    nan_cells: int  # As bits.
    is_plain: bool  # The cells of NaN come first, and the others follow in that order.


class Space:
    """A claim's inputs as axes of cells, and both models' trees over them. A box has, per axis, some cells as bits.

    Axis 0 is a spare one with a single cell, which `walk` uses for steps that change nothing.
    """

    def __init__(self, claim: Json, models: list[Model]) -> None:
        self.claim = only(claim, "frames inputs rising cuts statements example groupings proofs")
        self.models = models
        self.box = [1]
        self.seen: dict[tuple[int, int], tuple[int, list[Any]]] = {}  # Per side and feature: its axis, and per cell.
        self.words: dict[str, list[str]] = defaultdict(list)  # For each set of values, the inputs that take it.
        self._group_axes: dict[int, int] = {}
        self._order = cache(self._ordered)
        for side, model in enumerate(models):
            used = sorted(entry[SIDES[side]] for entry in claim["inputs"] if entry[SIDES[side]] is not None)
            need(used == list(range(len(model.features))), "the inputs do not list each feature once")
        splits = splits_by_feature(models)
        inputs = [Input(entry, models, splits) for entry in claim["inputs"]]
        axes = [self._add_input(own) for own in inputs]
        self.rising = [axes[index(at, len(axes))] for at in claim.get("rising", ())]
        if self.rising:
            self._add_order(*(inputs[at] for at in claim["rising"]))
        self._add_counters()
        self.tests = [self.test(side, split) for side, model in enumerate(models) for split in model.splits]
        self._lay_out()
        self.tests += [(index(axis, len(self.box)), int(cells, 16)) for axis, cells in claim.get("cuts", ())]

    def _add_input(self, own: Input) -> int:
        """Give an input its axis, with the cells that both models accept. Its `values` are cut down to those."""
        entry, axis = own.entry, len(self.box)
        if "one_hot" in entry:  # A group has one axis, whose cells say which of its inputs is 1.
            need(not own.values and "numbers" not in entry, "a one-hot input has values of its own", Damaged)
            group = index(entry["one_hot"], len(self.claim["inputs"]))
            members = [other for other in self.claim["inputs"] if other.get("one_hot") == group]
            own.values = own.listed = [int(other is entry) for other in members]
            axis = self._group_axes.setdefault(group, axis)
        for side in own.hashed:
            for value in own.listed:
                name = value[side] if type(value) is list else value
                known = name is None or is_nan(name) or name in own.readers[side].codes
                need(known, "a category goes by its hash, and none is computed")
        seen = {side: own.seen(side) for side in own.readers}
        kept = [cell for cell in range(len(own.values)) if all(sight[cell] is not None for sight in seen.values())]
        need(kept[: len(own.listed)] == list(range(len(own.listed))), "the scope lists a value that a model rejects")
        need(len(kept) > (len(own.listed) if "numbers" in entry else 0), "the scope is empty")
        if axis == len(self.box):
            self.box.append(all_cells(len(kept)))
        for side, at in own.places:
            self.seen[side, at] = axis, [seen[side][cell] for cell in kept]
        own.values = [own.values[cell] for cell in kept]
        self.words[own.words].append(own.name)
        return axis

    def _add_order(self, low: Input, high: Input) -> None:
        """One input is at most another. Cells can show that only if both have the same ones, in rising order."""
        first, second = ({key: own.entry[key] for key in own.entry.keys() - SIDES} for own in (low, high))
        is_plain = len(first) == 1 and "one_hot" not in first
        same_cells = first == second and low.values == high.values == sorted(low.values)
        need(is_plain and same_cells, "two inputs have no common order")
        self.words[f"at most {high.name}"].append(low.name)

    def _add_counters(self) -> None:
        """A counter is a free axis of its values. Counters that are the same function of the cells share one."""
        axes: dict[Any, int] = {}
        for side, model in enumerate(self.models):
            feature = len(model.features)
            for table, inner in zip(model.tables, model.inner, strict=True):
                shape, rows = self._table_in_cells(side, table, inner)
                for values in table["values"]:
                    taken = (*(values[row] for row in rows), values[-1])  # The last is for all other inputs.
                    distinct = sorted(set(taken))
                    axis = axes.setdefault((shape, taken), len(self.box))
                    if axis == len(self.box):
                        self.box.append(all_cells(len(distinct)))
                    self.seen[side, feature] = axis, distinct
                    feature += 1

    def _table_in_cells(self, side: int, table: Json, inner: list[Split]) -> tuple[Any, list[int]]:
        """All that a table of counters reads, in terms that do not go by one model's codes; and its rows in scope."""
        width = len(table["columns"]) + len(inner)
        columns = [table["rows"][place::width] for place in range(width)]
        axes = []
        for place, at in enumerate(table["columns"]):
            need(self.models[side].features[at]["hashed"], "a counter reads a number", Damaged)
            axis, codes = self.seen[side, at]
            cells_of: dict[Any, tuple[int, ...]] = defaultdict(tuple)
            for cell, code in enumerate(codes):
                cells_of[code] += (cell,)
            columns[place] = [cells_of[code] for code in columns[place]]
            axes.append(axis)
        rows = sorted((row, at) for at, row in enumerate(zip(*columns, strict=True)) if () not in row)
        shape = (*axes, *(self.test(side, split) for split in inner), *(row for row, _ in rows))
        return shape, [at for _, at in rows]

    def _ordered(self, side: int, feature: int) -> Order:
        axis, seen = self.seen[side, feature]
        cells = sorted((cell for cell, x in enumerate(seen) if not is_nan(x)), key=seen.__getitem__)
        nan_cells = sum(1 << cell for cell, x in enumerate(seen) if is_nan(x))
        is_plain = cells == list(range(nan_cells.bit_length(), len(seen)))
        return Order(axis, [seen[cell] for cell in cells], cells, nan_cells, is_plain)

    def test(self, side: int, split: Split) -> Test:
        order = self._order(side, split.feature)
        mask, passing = order.nan_cells if split.nan_passes else 0, list[int]()
        for low, high in split.passing:
            start, end = bisect_left(order.numbers, low), bisect_right(order.numbers, high)
            if order.is_plain and len(split.passing) == 1:  # The same as the last line gives, but shared.
                skipped = order.nan_cells.bit_length()
                return order.axis, span(start + skipped, max(start, end) + skipped, mask)
            passing += order.cells[start:end]
        return order.axis, mask | cells_at(passing)

    def _lay_out(self) -> None:
        """All trees in preorder, so that a split's yes child is the next node.

        Per node, `axis` is that of its split, or LEAF or DEAD_END; `mask` has the cells that go to the yes child; and
        `no` is the other child, or a leaf's number among its model's leaves.
        """
        self.axis: list[int] = []
        self.mask: list[int] = []
        self.no: list[int] = []
        self.roots: list[int] = []
        first_test = 0
        for model in self.models:
            first_tree = len(self.roots)
            self._link_nodes(model)
            tests = self.tests[first_test : first_test + len(model.splits)]
            tests += [(DEAD_END, 0), (LEAF, 0)]  # At the positions -2 and -1.
            self.axis += [tests[split][0] for split in model.doc["nodes"]]
            self.mask += [tests[split][1] for split in model.doc["nodes"]]
            model.trees = range(first_tree, len(self.roots))
            first_test += len(model.splits)
        self.ends = [*self.roots[1:], len(self.axis)]
        self.shape: list[int] = []  # Per tree, the first tree with the very same splits.
        self.partial: list[int] = []  # The trees that have no leaf for some inputs.
        first_alike: dict[Any, int] = {}
        for tree, root in enumerate(self.roots):
            axes, masks = tuple(self.axis[root : self.ends[tree]]), tuple(self.mask[root : self.ends[tree]])
            self.shape.append(first_alike.setdefault((axes, masks), tree))
            if DEAD_END in axes:
                self.partial.append(tree)

    def _link_nodes(self, model: Model) -> None:
        """Fill in `no` and `roots` for one model. After the end of a branch comes the last open split's no child."""
        nodes, no, first = model.doc["nodes"], self.no, len(self.no)
        no += [0] * len(nodes)
        waiting: list[int] = []
        leaves, has_ended = 0, True
        for node, split in enumerate(nodes, first):
            if has_ended and waiting:
                no[waiting.pop()] = node
            elif has_ended:
                self.roots.append(node)
            has_ended = split < 0
            if not has_ended:
                waiting.append(node)
            elif split == LEAF:
                no[node] = leaves
                leaves += 1
        counts = {len(model.doc[key]) for key in ("values", "labels", "silent") if key in model.doc}
        in_range = min(nodes, default=0) >= DEAD_END and max(nodes, default=-1) < len(model.splits)
        need(not waiting and counts == {leaves} and in_range, "the trees of a snapshot are not whole", Damaged)

    def literal(self, number: Json) -> Test:
        """Split n, counted from 1 through both models and the claim's cuts, says yes; or with -n, it says no."""
        axis, mask = self.tests[index(abs(number) - 1, len(self.tests))]
        return axis, mask if number > 0 else ~mask

    def in_order(self, box: list[int]) -> bool:
        """False if the first of the rising inputs is above the second in the whole box."""
        if not self.rising:
            return True
        low, high = box[self.rising[0]], box[self.rising[1]]
        return lowest_cell(low) <= high

    def has_input(self, literals: list[int]) -> bool:
        """Whether some inputs pass these splits, and the first of them is one that both models accept."""
        box = list(self.box)
        for axis, mask in map(self.literal, literals):
            box[axis] &= mask
        point = [lowest_cell(cells) for cells in box]
        return all(point) and self.in_order(point) and all(list(self.walk(point, (tree,))) for tree in self.partial)

    def walk(self, box: list[int], group: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The leaves that the trees of a group can reach together. During each, `box` holds just the inputs that do.

        An entry of the stack sets one axis of the box, and then goes on at a node. One without a node only puts the
        cells back that the axis had before its split, so the box is as it was when the walk ends.
        """
        axes, masks, no = self.axis, self.mask, self.no
        roots = [self.roots[tree] for tree in group]
        like_the_last = [self.shape[tree] == self.shape[group[at - 1]] for at, tree in enumerate(group)]
        allowed = (MOST_WALKED + 64 * sum(self.ends[tree] - self.roots[tree] for tree in group)) // len(group)
        reached = [0] * len(group)
        stack = [(0, box[0], 0, roots[0])]
        while stack:
            need(allowed >= 0, "a group is too large to walk")
            axis, cells, member, node = stack.pop()
            box[axis] = cells
            while node >= 0:
                axis = axes[node]
                if axis >= 0:
                    cells = box[axis]
                    yes = cells & masks[node]
                    if yes and yes != cells:
                        stack.append((axis, cells, 0, -1))
                        stack.append((axis, cells ^ yes, member, no[node]))
                        box[axis] = yes
                        allowed -= 1
                    node = node + 1 if yes else no[node]
                    continue
                if axis == DEAD_END:  # A model rejects these inputs.
                    break
                reached[member] = no[node]
                member += 1
                if member == len(roots):
                    if self.in_order(box):
                        yield tuple(reached)
                    break
                if like_the_last[member]:  # A tree with the same splits is at the same leaf.
                    node += roots[member] - roots[member - 1]
                else:
                    node = roots[member]


def lowest_cell(cells: int) -> int:
    return cells & -cells


# 3. Statements


def outside(forms: list[Form], low: Json, high: Json) -> list[list[Inequality]]:
    """For each form, the case that it is above `high`, and then that it is below `low`. None is no bound."""
    cases = []
    for form in forms:
        if high is not None:
            cases.append([(combined((1, form), (-1, constant(exact(high)))), True)])
        if low is not None:
            cases.append([(combined((-1, form), (1, constant(exact(low)))), True)])
    return cases


def read_form(models: list[Model], entry: Json) -> tuple[Form, str]:
    """A weighted sum of raw scores and a constant, and its words."""
    plus = only(entry, "left right plus").get("plus", 0)
    terms, text = [(Fraction(1), constant(exact(plus)))], ""
    for side, word in enumerate(SIDES):
        for output, weight in entry.get(word, []):
            terms.append((exact(weight), score(side, index(output, models[side].outputs))))
            sign = "-" if weight < 0 else "+"
            factor = "" if abs(weight) == 1 else f"{abs(weight)!r} * "
            text += f" {sign} {factor}{word}[{output}]"
    form, text = combined(*terms), text.removeprefix(" +").strip()
    need(form.keys() - {ONE}, "a statement speaks of neither model")
    return form, f"{text} + {plus!r}" if plus else text


def scores(space: Space, statement: Json) -> Stated:
    """Each form lies between two numbers."""
    only(statement, "kind of min max")
    forms, texts = zip(*(read_form(space.models, entry) for entry in statement["of"]), strict=True)
    low, high = statement["min"], statement["max"]
    need(low is not None or high is not None, "a statement has no bound", Damaged)
    if high is not None and low == -high:
        bounds = f"within {high!r} of 0"
    else:
        bounds = " and ".join(f"at {word} {end!r}" for word, end in (("least", low), ("most", high)) if end is not None)
    each = "each of " if len(texts) > 1 else ""
    return f"scores: {each}{', '.join(texts)} is {bounds}", outside(list(forms), low, high)


class Ballot:
    """How a model picks a class: the one of the largest total, and among equals the one that is first in `order`.

    `own` is a rule of the claim's, such as a user's cut-off, in place of the model's.
    """

    def __init__(self, space: Space, side: int, own: Json) -> None:
        model = space.models[side]
        rule = model.doc.get("rule") if own is None else only(own, "classes cut below first")
        self.classes = (own or model.doc)["classes"]
        self.order = 1
        self.counts = rule is None  # The totals are numbers of votes.
        self.single = self.counts and len(model.trees) == 1
        if self.counts:
            need(own is None and "labels" in model.doc, "a model has no labels")
            self.totals: list[Form] = [{(side, "vote", at): Fraction(1)} for at in range(len(self.classes))]
            self.words = "of its leaf" if self.single else "with the most votes (the first of equals)"
            return
        if rule.get("after_link"):
            keeps_order = rule["cut"] is None and model.link["name"] in RISING
            need(keeps_order, "a model picks its label after a link, so not by its raw scores")
            need(2.0**-10 <= model.link["slope"] <= 2.0**10, "the slope of a link rounds its classes to a tie")
        if rule["cut"] is None:
            self.totals = [score(side, at) for at in range(model.outputs)]
            self.words = "of its largest score (the first of equals)"
        else:
            self._cut_at(rule, side, 0 if rule.get("first") else model.outputs - 1)
        need(len(self.totals) == len(self.classes), "a label rule does not fit its classes", Damaged)
        if own is not None:
            self.words += " (a rule of this claim, not of the model)"

    def _cut_at(self, rule: Json, side: int, output: int) -> None:
        """One class has the total 0, and the other the score less the cut. At the cut, the one with 0 wins."""
        self.totals = [{}, score(side, output) | constant(-exact(rule["cut"]))]
        sign = ">"
        if rule.get("below"):
            self.totals.reverse()
            self.order, sign = -1, "<="
        self.words = f"{quote(self.classes[1])} just if {SIDES[side]}[{output}] {sign} {rule['cut']!r}"

    def leads(self, winner: int, rival: int, lead: Fraction, strictly: bool) -> Inequality:
        """That `winner` is ahead of `rival` by `lead`."""
        return combined((1, self.totals[winner]), (-1, self.totals[rival]), (-1, constant(lead))), strictly

    def prefers(self, winner: int, rival: int) -> Inequality:
        """That the model puts `winner` before `rival`."""
        must_lead = self.single or (rival - winner) * self.order < 0
        if self.counts:  # A count that is ahead is so by 1.
            return self.leads(winner, rival, Fraction(must_lead), False)
        return self.leads(winner, rival, Fraction(0), must_lead)


def labels(space: Space, statement: Json) -> Stated:
    """Where one model gives a class, the other gives its match. A class without a match is never given."""
    only(statement, "kind from rules matches lead keeps scales")
    side = SIDES.index(statement["from"])
    rules = statement.get("rules", [None, None])
    ours, theirs = Ballot(space, side, rules[side]), Ballot(space, 1 - side, rules[1 - side])
    lead = exact(statement["lead"]) if "lead" in statement else None
    keeps = exact(statement["keeps"]) if "keeps" in statement else None
    matches = {}
    for given, match in statement["matches"]:
        matches[index(given, len(ours.classes))] = None if match is None else index(match, len(theirs.classes))
    need(matches and min(lead or 0, keeps or 0) >= 0, "a statement has no class, or a lead below 0", Damaged)
    words = label_words(statement, side, ours, theirs, matches)
    if "scales" in statement:
        return words, classwise_cases(ours, theirs, matches, lead, keeps, statement["scales"])
    if ours.single and theirs.single and lead is None and keeps is None and len(matches) == len(ours.classes):
        # Two single trees agree just where the match of one's label is the other's label.
        wanted = tuple(-1 if matches[at] is None else matches[at] for at in range(len(ours.classes)))
        given = tuple(range(len(theirs.classes)))
        return words, outside([{(side, "label", wanted): Fraction(1), (1 - side, "label", given): Fraction(-1)}], 0, 0)
    return words, label_cases(ours, theirs, matches, lead, keeps)


def label_cases(
    ours: Ballot, theirs: Ballot, matches: dict[int, int | None], lead: Fraction | None, keeps: Fraction | None
) -> Iterator[list[Inequality]]:
    """In each, a class beats all its rivals in one model, and in the other some rival holds up against its match."""
    for given, match in matches.items():
        rivals = [rival for rival in range(len(ours.classes)) if rival != given]
        if lead is None:
            wins = [ours.prefers(given, rival) for rival in rivals]
        else:
            wins = [ours.leads(given, rival, lead, True) for rival in rivals]
        if match is None:
            yield wins
            continue
        for rival in range(len(theirs.classes)):
            if rival == match:
                continue
            holds_up = theirs.prefers(rival, match) if keeps is None else theirs.leads(rival, match, -keeps, False)
            yield [holds_up, *wins]


def classwise_cases(
    ours: Ballot,
    theirs: Ballot,
    matches: dict[int, int | None],
    lead: Fraction | None,
    keeps: Fraction | None,
    scales: Json,
) -> list[list[Inequality]]:
    """That some class's totals, each times its model's scale, are too far apart. This takes no pairs of classes.

    If none are, a lead shrinks by at most twice that distance. Equal totals give equal labels if ties go alike.
    """
    our_scale, their_scale = map(exact, scales)
    need(min(our_scale, their_scale) > 0, "a scale is not positive")
    partners = [matches.get(given) for given in range(len(ours.classes))]
    every = list(range(len(theirs.classes)))
    need(len(partners) == len(every) and set(partners) == set(every), "the classes do not pair up")
    if lead is None:
        need(keeps is None and partners == every and ours.order == theirs.order, "the models break ties differently")
        apart = Fraction(0)
    else:
        apart = (our_scale * lead - their_scale * (keeps or 0)) / 2
        need(apart >= 0, "a lead would have to grow")
    cases = []
    for total, match in zip(ours.totals, partners, strict=True):
        difference = combined((our_scale, total), (-their_scale, theirs.totals[index(match, len(every))]))
        cases += [[(combined((sign, difference), (-1, constant(apart))), True)] for sign in (1, -1)]
    return cases


def label_words(statement: Json, side: int, ours: Ballot, theirs: Ballot, matches: dict[int, int | None]) -> str:
    one, other = SIDES[side], SIDES[1 - side]
    lead, keeps = (f" by a lead above {statement[key]!r}" if key in statement else "" for key in ("lead", "keeps"))
    which = "a class" if len(matches) == len(ours.classes) else "a class named here"
    pairs = []
    for given, match in matches.items():
        pairs.append(f"{quote(ours.classes[given])} -> {'never' if match is None else quote(theirs.classes[match])}")
    return (
        f"labels: where the {one} model gives {which}{lead}, the {other} one gives its match{keeps}: {', '.join(pairs)}"
        f"\n    {one} gives the class {ours.words}; {other} gives the class {theirs.words}"
    )


def fold_parts(model: Model, side: int) -> Iterator[tuple[list[Form], list[Json]]]:
    """For each fold of a link: its scores after the affine steps at its start, and the steps that follow."""
    folds = model.link.get("folds")
    if not folds:
        slope = {"name": "multiply", "numbers": [[model.link["slope"]]] * model.outputs}
        folds = [[slope, {"name": model.link["name"], "numbers": []}]]
    width = model.outputs // len(folds)
    for fold, given in enumerate(folds):
        forms = [score(side, fold * width + at) for at in range(width)]
        steps = [(step["name"], step["numbers"]) for step in given if step["name"] != "identity"]
        while steps and steps[0][0] in ("add", "multiply", "divide"):
            name, numbers = steps.pop(0)
            forms = [affine(name, form, exact(number)) for form, (number,) in zip(forms, numbers, strict=True)]
        yield forms, steps


def affine(name: str, form: Form, number: Fraction) -> Form:
    if name == "add":
        return combined((1, form), (1, constant(number)))
    return combined((number if name == "multiply" else 1 / number, form))


def stretched(ours: list[Json], theirs: list[Json], apart: Fraction) -> Fraction:
    """How far apart two lists of steps can take scores that are at most `apart`."""
    need([name for name, _ in ours] == [name for name, _ in theirs], "the links have different steps")
    before = None
    for (name, numbers), (_, others) in zip(ours, theirs, strict=True):
        if name == "add":
            apart += max(abs(exact(a) - exact(b)) for (a,), (b,) in zip(numbers, others, strict=True))
        elif name == "normalise" and before == "sigmoid":
            apart *= 2  # The two are a softmax, of slope 1/2, of log sigmoids, of slope 1.
        elif apart or numbers != others:
            need(name in SLOPES, f"the checker has no bound on what the step {quote(name)} makes of a difference")
            apart *= exact(SLOPES[name])
        before = name
    return apart


def outputs(space: Space, statement: Json) -> Stated:
    """The outputs after two links, which are means of folds. If each fold's scores are close, so are they."""
    only(statement, "kind within folds apart")
    apart = statement["apart"]
    ours, theirs = (list(fold_parts(model, side)) for side, model in enumerate(space.models))
    need(sorted(statement["folds"]) == list(range(len(ours))) == list(range(len(theirs))), "the folds do not pair up")
    total, differences = Fraction(0), []
    for (left, steps), partner in zip(ours, statement["folds"], strict=True):
        right, others = theirs[partner]
        total += stretched(steps, others, exact(apart)) / len(ours)
        differences += [combined((1, a), (-1, b)) for a, b in zip(left, right, strict=True)]
    need(differences and 0 <= total <= exact(statement["within"]), "the links can stretch the difference too far")
    text = f"outputs: after the links, those at the same position are within {statement['within']!r} of each other"
    if pick_alike_after_link(space.models):
        text += "\n    so both pick the class at the same position, where one's lead is above twice that"
    return text, outside(differences, -apart, apart)


def pick_alike_after_link(models: list[Model]) -> bool:
    rule, other = (model.doc.get("rule") for model in models)
    return bool(rule and rule == other and rule["after_link"])


STATEMENTS = {"scores": scores, "labels": labels, "outputs": outputs}


def silence(space: Space) -> list[Stated]:
    """What every claim adds if a model can give no prediction: no tree of one is silent where one of the other is."""
    if not any("silent" in model.doc for model in space.models):
        return []
    is_silent = [{(side, "silent", 0): Fraction(1), ONE: Fraction(-1, 2)} for side in (0, 1)]
    cases = [[(is_silent[side], True), (combined((-1, is_silent[1 - side])), True)] for side in (0, 1)]
    return [("both give no prediction for the same inputs", cases)]


def heading(models: list[Model], digests: list[str], caveats: list[str]) -> list[str]:
    """The first lines of a certificate's text. All of the text is part of the stored format."""
    lines = []
    for side, model, digest in zip(SIDES, models, digests, strict=True):
        doc, link = model.doc, model.link
        facts = [f"{key} {quote(doc[key])}" for key in ("source", "classes", "keys") if doc.get(key)]
        if model.outputs == 1:
            facts.append(f"raw scores {side}[0]")
        elif model.outputs > 1:
            facts.append(f"raw scores {side}[0] to [{model.outputs - 1}]")
        if link != NO_LINK:
            facts.append(f"link {quote(link['name'])} of slope {link['slope']!r}")
            if side == "right" and link == models[0].link:
                facts.append("the same link")
        lines += [f"The {side} model is the snapshot with SHA-256 {digest}", f"  {'; '.join(facts)}"]
    need(all(kind.isascii() and kind.isalnum() for kind in caveats), "a caveat is not one word", Damaged)
    if caveats:
        lines.append(f"The verdict had the caveats: {', '.join(caveats)}")
    return lines


def claim_text(space: Space, statements: list[str]) -> list[str]:
    frames = f", in {space.claim['frames']} frames" if any(model.has_frames for model in space.models) else ""
    lines = [f"On every input that both models accept{frames}, with"]
    lines += [f"  {', '.join(names)}: {values}" for values, names in space.words.items()]
    lines.append("this holds in exact arithmetic, which leaves out the libraries' own rounding:")
    for words in statements:
        lines += f"  {words}".split("\n")
    return lines


# 4. Proofs

Group = tuple[int, ...]
Prices = list[tuple[int, int]]  # On one axis: some cells as bits, and the price that is due in them.
Added = dict[int, list[tuple[int, list[int]]]]  # Per tree: weights, each with a column that has an integer per leaf.


def parts(cells: int, prices: Prices) -> list[tuple[int, int]]:
    """The cells of an axis in sets, each after its total price. The cheapest come first."""
    found = [(0, cells)]
    for mask, price in prices:
        finer = []
        for total, own in found:
            inside = own & mask
            if inside:
                finer.append((total + price, inside))
            if inside != own:
                finer.append((total, own ^ inside))
        found = finer
    found.sort()
    return found


@lru_cache(REMEMBERED)
def positions(bits: int) -> list[int]:
    return [at for at, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]


@lru_cache(REMEMBERED)
def runs(cells: int) -> list[tuple[int, int]]:
    """Where each run of cells starts, and where it has ended."""
    edges = positions(cells ^ cells << 1)
    return list(zip(edges[::2], edges[1::2], strict=True))


def dearest(cells: int, prices: Prices) -> int:
    """The highest total price in any of these cells."""
    steps = [0] * (cells.bit_length() + 1)
    for mask, price in prices:
        for start, end in runs(mask & cells):
            steps[start] += price
            steps[end] -= price
    totals = list(accumulate(steps))
    return max(max(totals[start:end]) for start, end in runs(cells))


class Ways:
    """The ways in which a group's trees reach `leaves` together, and per axis the `cells` that take each."""

    def __init__(self, space: Space, group: Group) -> None:
        nodes = (node for tree in group for node in range(space.roots[tree], space.ends[tree]))
        axes = {space.axis[node] for node in nodes} - {LEAF, DEAD_END} | set(space.rising)
        box, self.rising = list(space.box), space.rising
        self.leaves: list[tuple[int, ...]] = []
        self.cells: dict[int, list[int]] = {axis: [] for axis in axes}
        for leaves in space.walk(box, group):
            self.leaves.append(leaves)
            for axis in axes:
                self.cells[axis].append(box[axis])

    def in_order(self, ways: list[int], box: list[int]) -> list[int]:
        low, high = self.rising
        firsts, seconds = self.cells[low], self.cells[high]
        return [way for way in ways if lowest_cell(firsts[way] & box[low]) <= seconds[way] & box[high]]

    def best(self, ways: list[int], values: list[int], box: list[int], prices: dict[int, Prices]) -> int:
        """The most that one of these ways is worth, less the least that it pays in the box."""
        worth = list(values)
        for axis, own in prices.items():
            cells = self.cells.get(axis) or [box[axis]] * len(values)
            if len(own) == 1 and own[0][1] >= 0:  # The usual case: a way pays unless it can avoid the literal.
                mask, price = own[0]
                free = box[axis] & ~mask
                for way in ways:
                    if not cells[way] & free:
                        worth[way] -= price
                continue
            priced = parts(box[axis], own)
            for way in ways:
                for price, part in priced:
                    if cells[way] & part:
                        worth[way] -= price
                        break
        return max(map(worth.__getitem__, ways))


class Reach:
    """Which ways of some groups a box leaves open. A set of ways has a bit for each, group after group."""

    def __init__(self, groups: dict[Group, Ways]) -> None:
        self.groups, self.count = groups, 0
        self.taking: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))  # Per axis and set of cells.
        for ways in groups.values():
            for axis, own in ways.cells.items():
                taking: dict[int, int] = defaultdict(int)
                for way, cells in enumerate(own):
                    taking[cells] |= 1 << way
                for cells, bits in taking.items():
                    self.taking[axis][cells] |= bits << self.count
            self.count += len(ways.leaves)
        self._barred = lru_cache(REMEMBERED)(self._barred_by)

    def _barred_by(self, axis: int, cells: int) -> int:
        return sum(ways for own, ways in self.taking[axis].items() if not own & cells)

    def within(self, box: list[int]) -> Iterator[tuple[Group, Ways, list[int]]]:
        left = all_cells(self.count)
        for axis in self.taking:
            left &= ~self._barred(axis, box[axis])
        for group, ways in self.groups.items():
            count = len(ways.leaves)
            found = positions(left & (1 << count) - 1)
            yield group, ways, ways.in_order(found, box) if ways.rising else found
            left >>= count


class Weighted:
    """A weighted sum of inequalities: `base`, and what each tree adds in multiples of 1 / `unit`."""

    def __init__(self, base: Fraction, unit: int, per_tree: Added, strictly: bool) -> None:
        self.base, self.unit, self.per_tree, self.strictly = base, unit, per_tree, strictly
        self.values: dict[Group, list[int]] = {}  # Of each way, for the groups that were needed so far.

    def at(self, group: Group, ways: list[tuple[int, ...]]) -> list[int]:
        sums = [0] * len(ways)
        for member, tree in enumerate(group):
            for weight, column in self.per_tree.get(tree, ()):
                sums = [so_far + weight * column[leaves[member]] for so_far, leaves in zip(sums, ways, strict=True)]
        return sums


class Replay:
    """Follows proofs. The opposite of a lone inequality that no input meets becomes a fact for later ones."""

    def __init__(self, space: Space, groupings: list[list[list[int]]]) -> None:
        self.space = space
        self.groupings = groupings
        self.facts: list[Inequality] = []
        self.group_of = cache(self._group_of)
        self._terms = cache(lambda side, kind, at: space.models[side].terms(kind, at))
        self._everywhere = cache(lambda group: list(space.walk(list(space.box), group)))
        ways = cache(lambda group: Ways(space, group))
        self._reach = lru_cache(8)(lambda groups: Reach({group: ways(group) for group in groups}))
        self._literal = cache(space.literal)
        self._recent: list[tuple[list[tuple[Fraction, Inequality]], Weighted]] = []

    def refute(self, inequalities: list[Inequality], proof: Iterable[Json]) -> None:
        """A proof is a tree in preorder. A literal divides the box at hand, and an object closes it."""
        waiting = [list(self.space.box)]
        last: Json = {"weights": [], "groups": None, "prices": []}
        for step in proof:
            need(waiting, "a proof goes on past its end")
            box = waiting.pop()
            if type(step) is int:
                axis, mask = self.space.literal(step)
                need(box[axis] & mask not in (0, box[axis]), "a split does not divide its box")
                for cells in ~mask, mask:
                    waiting.append([*box[:axis], box[axis] & cells, *box[axis + 1 :]])
            else:
                last |= only(step, "weights groups prices")
                need(not self.space.in_order(box) or self.closes(inequalities, box, last), "a box is not closed")
        need(not waiting, "a proof ends with boxes left open")
        if len(inequalities) == 1:
            form, strictly = inequalities[0]
            self.facts.append((combined((-1, form)), not strictly))

    def closes(self, inequalities: list[Inequality], box: list[int], step: Json) -> bool:
        """Whether the weighted sum of the inequalities fails on the whole box, so that no input there meets them all.

        The sum is one of trees. Its maximum is at most the sum of each group's own. A price is taken from a group where
        its split holds, and given to the split's axis, which leaves the sum as it was at every input.
        """
        space, weighted = self.space, self._weighted(inequalities, step["weights"])
        groups = {} if step["groups"] is None else self.group_of(index(step["groups"], len(self.groupings)))
        paid, earned = self._prices(step["prices"], weighted.unit, groups)
        involved = frozenset({groups.get(tree) or (tree,) for tree in (*weighted.per_tree, *space.partial)} | set(paid))
        total = sum(dearest(box[axis], prices) for axis, prices in earned.items())
        if box == space.box and not paid:  # Most proofs have just this box, which needs no more than the leaves.
            for group in involved:
                if not (leaves := self._everywhere(group)):
                    return True
                total += max(weighted.at(group, leaves))
        else:
            for group, ways, open_ways in self._reach(involved).within(box):
                if not open_ways:
                    return True  # A model rejects every input in the box.
                if group not in weighted.values:
                    weighted.values[group] = weighted.at(group, ways.leaves)
                total += ways.best(open_ways, weighted.values[group], box, paid.get(group, {}))
        bound = weighted.base + Fraction(total, weighted.unit)
        return bound < 0 or (bound == 0 and weighted.strictly)

    def _weighted(self, inequalities: list[Inequality], weights: Json) -> Weighted:
        """A long proof comes back to the same few weights, so the last sums are kept."""
        known = inequalities + self.facts
        terms = [(exact(weight), known[index(at, len(known))]) for at, weight in weights]
        need(all(weight > 0 for weight, _ in terms), "a weight is not positive")
        for earlier, weighted in self._recent:
            if earlier == terms:
                return weighted
        base, unit, per_tree = self.integers(combined(*((weight, form) for weight, (form, _) in terms)))
        weighted = Weighted(base, unit, per_tree, any(strictly for _, (_, strictly) in terms))
        self._recent = [(terms, weighted), *self._recent[:3]]
        return weighted

    def _prices(
        self, prices: Json, unit: int, groups: dict[int, Group]
    ) -> tuple[dict[Group, dict[int, Prices]], dict[int, Prices]]:
        """What each group pays on each axis, and what each axis earns."""
        by_tree: dict[int, dict[int, Prices]] = defaultdict(dict)
        by_literal: dict[int, int] = defaultdict(int)
        for tree, literal, price in prices:
            if type(price) is not int:
                raise Damaged("a price is not an integer")
            axis, mask = self._literal(literal)
            by_tree[tree].setdefault(axis, []).append((mask, price * unit))
            by_literal[literal] += price
        paid: dict[Group, dict[int, Prices]] = {}
        for tree, own in by_tree.items():
            together = paid.setdefault(groups.get(index(tree, len(self.space.roots)), (tree,)), own)
            if together is not own:
                for axis, more in own.items():
                    together.setdefault(axis, []).extend(more)
        earned: dict[int, Prices] = defaultdict(list)
        for literal, price in by_literal.items():
            axis, mask = self._literal(literal)
            earned[axis].append((mask, price * unit))
        return paid, earned

    def integers(self, form: Form) -> tuple[Fraction, int, Added]:
        """A form as a constant, and what each tree adds to it in multiples of 1 / unit."""
        quantities = [(weight, *self._terms(*key)) for key, weight in form.items() if key != ONE]
        unit = math.lcm(*((weight * factor).denominator for weight, _, factor, _ in quantities))
        total = form.get(ONE, Fraction(0))
        per_tree: Added = defaultdict(list)
        for weight, base, factor, added in quantities:
            total += weight * base
            whole = int(weight * factor * unit)
            for tree, column in added:
                per_tree[tree].append((whole, column))
        return total, unit, per_tree

    def _group_of(self, grouping: int) -> dict[int, tuple[int, ...]]:
        groups = [tuple(index(tree, len(self.space.roots)) for tree in group) for group in self.groupings[grouping]]
        need(len(set().union(*groups)) == sum(map(len, groups)), "a tree is in two groups")
        return {tree: group for group in groups for tree in group}


# 5. Demands
#
# Parts 1 to 4 establish that the claims are true. This part asks whether they are enough: whether they say all that
# `dtbdd compare` would. A mistake here can accept a weak claim, but never a false one, and the claim is printed.
#
#   shortfalls             for each type of frame, takes the claims whose scope is the nearest to the demanded one
#   default_scope          works that scope out: every value that a table can hold
#   scope_shortfalls       lists the values in it that no claim covers
#   statement_shortfalls   lists what the claims' statements leave unsaid, by `scores_apart` and `labels_agree`


class Demand(NamedTuple):
    """What `dtbdd compare` would claim. The checker works out whatever is None from the snapshots."""

    on: str = "all"
    tol: float | None = None
    cutoff: list[float] | None = None  # One for each model.
    missing: bool = True
    infinite: bool = True
    dtype: str | None = None
    # `dtbdd verify` knows these exactly, and for any domain.
    scopes: list[Json] | None = None  # For each type of frame, its `frames` and `inputs`.
    default_tol: float | None = None
    band: list[float] | None = None  # For each model, the lead up to which its label may differ.
    rules: list[Json] | None = None  # The cut-offs, as rules on the raw scores.


class Shortfall(NamedTuple):
    reason: str
    option: str = "--any-claim"  # It makes the demand so much weaker.


def shortfalls(claims: list[Json], models: Callable[[str], list[Model]], demand: Demand) -> list[Shortfall]:
    """All that is demanded, and that these true claims do not say."""
    found: list[Shortfall] = []
    scopes = demand.scopes
    if scopes is None:
        scopes = []
        found += side_conditions(models("float64"), demand)
        for frames in frames_of(models("float64"), demand):
            scopes.append(default_scope(claims, models(frames), frames, demand, found))
    for scope in scopes:
        pair = models(scope["frames"])
        lacking = [scope_shortfalls(claim, scope, pair) for claim in claims]
        least = min(lacking, key=lambda own: (any(option == "--any-claim" for _, option in own), len(own)))
        covering = [claim for claim, own in zip(claims, lacking, strict=True) if own == least]
        found += least
        found += statement_shortfalls([own for claim in covering for own in claim["statements"]], pair, demand)
    return list(dict.fromkeys(found))


def side_conditions(models: list[Model], demand: Demand) -> Iterator[Shortfall]:
    """What can part two models, although their trees agree on all values."""
    left, right = models
    if left.doc.get("beside") != right.doc.get("beside"):
        yield Shortfall("it assumes that nothing saved beside a model changes its answers")
    if demand.dtype is None and "ONNX" not in map(library_of, models) and type_checks(left) != type_checks(right):
        yield Shortfall("only one model may take some types of frame", "--dtype float64")


def type_checks(model: Model) -> set[tuple[int, str]]:
    """For each feature, the facts of its steps that make the model raise on some types of column."""
    stages = model.doc.get("stages", ())
    return {(own["column"], fact) for own in stages for fact in own["facts"] if fact.startswith("raises on")}


def frames_of(models: list[Model], demand: Demand) -> list[str]:
    if demand.dtype is not None:
        return [demand.dtype]
    frames = ["float64"]
    if any("on_float32" in model.doc for model in models) and not any(m.doc.get("float64_only") for m in models):
        frames.append("float32")
    if any("on_int64" in model.doc for model in models):
        frames.append("int64")
    return frames


def default_scope(claims: list[Json], models: list[Model], frames: str, demand: Demand, found: list[Shortfall]) -> Json:
    """All values, for the features as a claim pairs them. What is wrong with that, or with the models, is `found`."""
    claim = next((claim for claim in claims if claim["frames"] == frames), claims[0])
    splits, inputs = splits_by_feature(models), []
    for stated in claim["inputs"]:
        places = zip(models, (stated[word] for word in SIDES), strict=True)
        features = [model.features[at] for model, at in places if at is not None]
        whole = frames == "int64" and stated.get("numbers", {}).get("decimals") == 0
        entry = {word: stated[word] for word in SIDES} | all_values(stated, features, frames, demand, whole)
        own = Input(entry, models, splits)
        if not is_usual_match(stated, models) or any(feature.get("garbled") for feature in features):
            found.append(Shortfall(f"it assumes how a table's columns or codes reach {own.name}"))
        if demand.missing and len({fills_none(models[side], at) for side, at in own.places}) > 1:
            found.append(Shortfall(f"it does not cover None in {own.name}", "--no-missing"))
        for value in one_sided(own, models):
            option = "--no-missing" if is_nan(value) else "--any-claim"
            found.append(Shortfall(f"only one model takes {value_words(value)} in {own.name}", option))
        inputs.append(entry)
    return {"frames": frames, "inputs": inputs}


def all_values(stated: Json, features: list[Json], frames: str, demand: Demand, whole: bool) -> Json:
    """The keys of an input that takes any value. The checker computes no hashes, so it takes such pairs as stated."""
    entry: Json = {"missing": demand.missing and not whole}
    listed = [value for feature in features for value in feature["categories"] or ()]
    if any(feature["hashed"] for feature in features):
        pairs = [value if type(value) is list else [value, value] for value in stated.get("values", [])]
        listed = [value for value in listed if not any(value in pair for pair in pairs)] + stated.get("values", [])
    if all(feature["categories"] is not None for feature in features):
        return entry | {"values": [*listed, None]}
    end = INF if demand.infinite and not whole else MAX32 if frames == "float32" else MAX64
    numbers = {"type": "float32" if frames == "float32" else "float64", "min": -end, "max": end}
    if whole or any(feature["kind"] != "numeric" or feature.get("whole") for feature in features):
        numbers["decimals"] = 0
    return entry | {"values": [value for value in listed if type(value) in (int, float)], "numbers": numbers}


def is_usual_match(entry: Json, models: list[Model]) -> bool:
    """Whether one table gives both models the same column here."""
    places = [entry[word] for word in SIDES]
    namings = [model.doc["naming"] for model in models]
    if None in places:
        side = 0 if places[1] is None else 1
        feature = models[side].features[places[side]]
        if plain_name(feature) in map(plain_name, models[1 - side].features):
            return False
        return "free" in namings or feature["categories"] == []  # The other model has no use for the column.
    names = [plain_name(model.features[at]) for model, at in zip(models, places, strict=True)]
    if "free" in namings:
        return names[0] == names[1] or names[namings.index("free")] == f"x{places[1 - namings.index('free')]}"
    if "positions" in namings:
        return bool(places[0] == places[1])
    lookups = [lookup_of(model) for model in models]
    picks_by_name = "name" in lookups and "position" not in lookups
    return names[0] == names[1] and (places[0] == places[1] or picks_by_name)


def plain_name(feature: Json) -> str:
    return str(feature["name"].strip().replace(" ", "_"))


def library_of(model: Model) -> str:
    return str(model.doc["source"].partition(" ")[0])


def lookup_of(model: Model) -> str:
    implied = {"LightGBM": "position", "CatBoost": "name", "ONNX": "name"}.get(library_of(model), "checked")
    return str(model.doc.get("lookup", implied))


def fills_none(model: Model, feature: int) -> bool:
    """Whether an imputer takes None for NaN. A graph has that in its categories."""
    if library_of(model) == "ONNX":
        reader = Reader(model.features[feature], False, [])
        return reader.looks_up and "None" in reader.codes
    return any(own["column"] == feature and own["facts"].get("fills in None") for own in model.doc.get("stages", ()))


def one_sided(own: Input, models: list[Model]) -> Iterator[Json]:
    """Values of ordinary size on which one model raises and the other answers, unless the one cannot be asked."""
    if len(own.readers) < 2:
        return
    seen = own.seen(0), own.seen(1)
    for side, reader in own.readers.items():
        feature, is_graph = reader.feature, library_of(models[side]) == "ONNX"
        if models[side].doc["naming"] == "free" or (library_of(models[1 - side]) == "ONNX" and not is_graph):
            continue
        has_no_nan = is_graph and (feature.get("whole") or feature["kind"] != "numeric") and not feature.get("text")
        for value, ours, theirs in zip(own.values, seen[side], seen[1 - side], strict=True):
            if ours is not None or theirs is None:
                continue
            if is_nan(value):
                counts = not has_no_nan
            elif reader.looks_up:
                counts = value is not None or not feature["coded"]
            else:  # `value` is the largest of its cell.
                holding = [ends for ends in intervals(feature.get("rejects", [])) if ends[0] <= value <= ends[1]]
                counts = any(low <= ORDINARY and high >= -ORDINARY for low, high in holding)
            if counts:
                yield value


def scope_shortfalls(claim: Json, scope: Json, models: list[Model]) -> list[Shortfall]:
    """Nothing if each input of `scope` is treated, by every split, as some input of the claim is."""
    if claim["frames"] != scope["frames"] and any(model.has_frames for model in models):
        option = "--dtype float32" if claim["frames"] == "float32" else "--dtype float64"
        return [Shortfall(f"it does not cover {scope['frames']} frames", option)]
    if claim.get("rising"):
        return [Shortfall("it holds only where two inputs are in order")]
    stated = {(entry["left"], entry["right"]): entry for entry in claim["inputs"]}
    splits, found = splits_by_feature(models), []
    for wanted in scope["inputs"]:
        entry = stated.get((wanted["left"], wanted["right"]))
        if entry == wanted and "one_hot" not in entry:
            continue
        if entry is None:
            found.append(Shortfall("it pairs the models' features in another way"))
        elif bool(entry.get("by_code")) != bool(wanted.get("by_code")):
            option = "--categories code" if entry.get("by_code") else "--any-claim"
            found.append(Shortfall("it takes categories in another way", option))
        elif "one_hot" in entry:
            if group_of(entry, claim) != group_of(wanted, scope):
                found.append(Shortfall("it holds only where some inputs are one-hot"))
        else:
            wanted = wanted if "one_hot" not in wanted else {word: wanted[word] for word in SIDES} | {"values": [0, 1]}
            found += value_shortfalls(Input(entry, models, splits), Input(wanted, models, splits))
    return list(dict.fromkeys(found))


def group_of(entry: Json, scope: Json) -> set[tuple[Json, Json]]:
    if "one_hot" not in entry:
        return set()
    return {(other["left"], other["right"]) for other in scope["inputs"] if other.get("one_hot") == entry["one_hot"]}


def treatments(own: Input) -> dict[tuple[Any, ...], Json]:
    """For each way in which the models' splits can treat the input, one of its values."""
    columns = []
    for side, reader in own.readers.items():
        edges = sorted(interval_edges([interval for split in reader.splits for interval in split.passing]))
        column: list[Any] = []
        for x in own.seen(side):
            if x is None or (reader.looks_up and not is_nan(x)):  # A counter tells all categories apart.
                column.append(x)
            else:
                column.append("NaN" if is_nan(x) else bisect_left(edges, x))
        columns.append(column)
    rows = zip(zip(*columns, strict=True), own.values, strict=True)
    return {treatment: value for treatment, value in reversed(list(rows)) if None not in treatment}


def value_shortfalls(stated: Input, wanted: Input) -> Iterator[Shortfall]:
    covered, numbers = treatments(stated), stated.entry.get("numbers", {})
    for treatment, value in treatments(wanted).items():
        if treatment in covered:
            continue
        is_unbounded = numbers and min(-float(numbers["min"]), float(numbers["max"])) >= MAX32
        if is_nan(value):
            yield Shortfall("it does not cover NaN", "--no-missing")
        elif is_unbounded and type(value) is float and abs(value) == INF:
            yield Shortfall("it does not cover infinities", "--no-infinite")
        elif is_unbounded and numbers["type"] == "float32" and "decimals" not in numbers:
            yield Shortfall("it covers only float32 numbers", "--dtype float32")
        else:
            yield Shortfall(f"it does not cover all values of {stated.name}", "--domain")


def statement_shortfalls(statements: list[Json], models: list[Model], demand: Demand) -> list[Shortfall]:
    has_labels = demand.cutoff is not None or all(model.doc.get("classes") is not None for model in models)
    has_scores = all("values" in model.doc and not model.doc.get("labels_only") for model in models)
    if not has_labels and not has_scores:  # Against a regressor, a tree's labels count as scores.
        has_scores = all(model.outputs for model in models)
    wants_labels = has_labels and demand.on != "score"
    wants_scores = has_scores and demand.on != "label"
    if not wants_labels and not wants_scores:
        return [Shortfall("the models have nothing of that kind to compare")]
    lacks_labels = wants_labels and not labels_agree(statements, models, demand)
    gap = scores_apart(statements, models, demand) if wants_scores else 0.0
    found = []
    if lacks_labels:
        can_do_without = wants_scores and gap < INF
        found.append(Shortfall("it does not show the same labels", "--on score" if can_do_without else "--any-claim"))
    if gap == INF:
        can_do_without = wants_labels and not lacks_labels
        found.append(Shortfall("it does not bound the scores", "--on label" if can_do_without else "--any-claim"))
    elif gap > tolerance(models, demand):
        found.append(Shortfall(f"it lets the scores differ by {gap!r}", f"--tol {gap!r}"))
    return found


def class_list(model: Model) -> list[Json]:
    """The classes that a model's scores stand for."""
    if "values" not in model.doc:
        return []
    return list(model.doc.get("keys") or model.doc.get("classes") or ())


def link_of(model: Model) -> str:
    """Softmax over two classes is the sigmoid of their difference."""
    name = str(model.link["name"])
    return "sigmoid" if name == "softmax" and len(class_list(model)) == 2 else name


def compared_scores(model: Model, side: int) -> list[Form]:
    """For each class, or each output of a regressor, the number that goes into the link."""
    forms = [score(side, at) for at in range(model.outputs)]
    if len(class_list(model)) != 2 or model.link.get("folds"):
        return forms
    if model.link["name"] == "softmax":
        return [combined((1, forms[0]), (-1, forms[1])), combined((1, forms[1]), (-1, forms[0]))]
    if len(forms) == 1 and (link_of(model) == "sigmoid" or model.doc.get("opposite", is_opposite(model))):
        return [combined((-1, forms[0])), forms[0]]
    if len(forms) == 1 and link_of(model) == "identity":
        return [combined((-1, forms[0]), (1, constant(1))), forms[0]]
    return forms


def is_opposite(model: Model) -> bool:
    """What a snapshot leaves unsaid: onnxruntime shows [-s, s] where it cuts a lone score at 0."""
    rule = model.doc.get("rule")
    return library_of(model) == "ONNX" and link_of(model) == "identity" and bool(rule) and rule["cut"] == 0


def have_same_link(models: list[Model]) -> bool:
    """Where a link has folds of steps, its name is only a title."""
    left, right = (model.link for model in models)
    if left.get("folds") or right.get("folds"):
        return bool(acting_steps(left) == acting_steps(right) and left["slope"] == right["slope"])
    return bool(left == right)


def acting_steps(link: Json) -> list[list[Json]]:
    """Each fold's steps, but for those that only widen a number to float64."""
    folds = link.get("folds") or ()
    return [[step for step in fold if step["name"] != "identity" or step.get("float32")] for fold in folds]


def links_are_alike(models: list[Model]) -> bool:
    """Up to a slope. A file that several classes can load is loaded by the other model's class, and gets its link."""
    left, right = models
    if left.link.get("folds") or right.link.get("folds"):
        return have_same_link(models)
    if left.doc["source"] == right.doc["source"] and left.doc.get("any_class") != right.doc.get("any_class"):
        return True
    return link_of(left) == link_of(right)


def scores_apart(statements: list[Json], models: list[Model], demand: Demand) -> float:
    """The least tolerance under which the statements show equal scores; infinite if there is none.

    The tolerance is on the raw scores where the links are alike, and else, as for any wrapper, on the outputs.
    """
    left, right = models
    if link_of(left) == link_of(right) and link_of(left) in PICKING:
        return 0.0 if picks_agree(statements, models, demand) else INF
    # Under multi:softmax, an XGBClassifier predicts the same class index as its Booster.
    is_one_loss = left.doc["source"] == right.doc["source"] and "argmax" in map(link_of, models)
    if is_one_loss and picks_agree(statements, models, demand):
        return 0.0
    on_outputs = [own for own in statements if own["kind"] == "outputs" and not is_reordered(models)]
    outputs_apart = min((own["within"] for own in on_outputs), default=INF)
    if not links_are_alike(models):
        return outputs_apart
    differences = raw_differences(models)
    if not differences:
        return INF
    bounds = stated_bounds(statements, models)
    gap = max(bound_on(difference, bounds) for difference in differences)
    if left.link.get("folds"):
        gap = min([gap, *(own["apart"] for own in on_outputs)])
        # A wrapped regressor's default tolerance is that of its raw scores.
        by_default = demand.tol is None and not any(map(class_list, models)) and gap <= raw_tolerance(models)
        return 0.0 if gap == 0 or by_default else outputs_apart
    if link_of(left) == "softmax" and gap > tolerance(models, demand):
        # Softmax removes what all classes have in common, so it is enough that their differences move alike.
        spread = max(bound_on(combined((1, a), (-1, b)), bounds) for a, b in combinations(differences, 2))
        if demand.tol is None and spread <= 2 * tolerance(models, demand):  # Each of two scores has its own allowance.
            spread /= 2
        gap = min(gap, spread)
    return gap


def is_reordered(models: list[Model]) -> bool:
    ours, theirs = map(class_list, models)
    return ours != theirs and set(ours) == set(theirs)


def raw_differences(models: list[Model]) -> list[Form]:
    """Left less right, for each number that goes into the link. Nothing if those do not pair up."""
    left, right = models
    classes = class_list(left), class_list(right)
    ours, theirs = compared_scores(left, 0), compared_scores(right, 1)
    if is_reordered(models) and len(theirs) == len(classes[1]):
        theirs = [theirs[classes[1].index(label)] for label in classes[0]]
    if {len(ours), len(theirs)} == {1, 2} and not all(classes):  # A lone number stands for the second class.
        ours, theirs = ours[-1:], theirs[-1:]
    if len(ours) != len(theirs):
        return []
    slopes = [Fraction(model.link["slope"]) for model in models]
    if slopes[0] == slopes[1]:
        slopes = [Fraction(1), Fraction(1)]
    return [combined((slopes[0], a), (-slopes[1], b)) for a, b in zip(ours, theirs, strict=True)]


def stated_bounds(statements: list[Json], models: list[Model]) -> dict[frozenset[Any], float]:
    """For each form that the statements bound on both sides, and for its negative, how far from 0 it can be."""
    bounds: dict[frozenset[Any], float] = {}
    for own in statements:
        if own["kind"] == "scores" and own["min"] is not None and own["max"] is not None:
            for form, _ in (read_form(models, entry) for entry in own["of"]):
                for key in frozenset(form.items()), frozenset(combined((-1, form)).items()):
                    bounds[key] = min(bounds.get(key, INF), max(-own["min"], own["max"]))
    return bounds


def bound_on(form: Form, bounds: dict[frozenset[Any], float]) -> float:
    """How far from 0 the statements let a form be; infinite if they do not say.

    A model with two probabilities has a statement on the second alone, and one that both add up to 1 within float64
    noise. A form with the first is then bounded by taking that total out of it.
    """
    if frozenset(form.items()) in bounds:
        return bounds[frozenset(form.items())]
    for key, most in bounds.items():
        total = dict(key)
        for side in 0, 1:
            first, second = (side, "score", 0), (side, "score", 1)
            is_total = total.keys() - {ONE} == {first, second} and total[first] == total[second] == 1
            if is_total and most <= 2.0**-44 and first in form:
                return bound_on(combined((1, form), (-form[first], total)), bounds)
    return INF


def tolerance(models: list[Model], demand: Demand) -> float:
    if demand.tol is not None:
        return demand.tol
    if demand.default_tol is not None:
        return demand.default_tol
    if any(model.link.get("folds") for model in models):
        return 1e-5 if all(map(class_list, models)) else 0.0
    return raw_tolerance(models)


def raw_tolerance(models: list[Model]) -> float:
    """What storing each number in float32 explains. An outsized number excuses no more than float64 noise.

    `compare` allows each number a float32 step, 2^-23 of it, and 2^-46 for float64. This takes twice that, so that it
    never falls short of what `compare` works out in more detail.
    """
    if all(model.doc["kind"] == "tree" for model in models) or not all(model.outputs for model in models):
        return 0.0
    total = sum(2.0**-22 * size_of(model, ordinary_size(model)) + 2.0**-45 * size_of(model, INF) for model in models)
    if link_of(models[0]) in ("sigmoid", "exp") and all("base" in model.doc for model in models):
        # XGBoost stores its base after the link, where one float32 step is up to 1 + e^base steps before it. It keeps
        # a chance within e^-14 of 0 and 1.
        left, right = (abs(model.doc["base"][-1]) for model in models)
        total += 2 * min(abs(left - right), 2.0**-22 * (left + 1 + math.exp(min(left, 14))))
    return total * max(1, *(model.link["slope"] for model in models)) + 1e-14


def ordinary_size(model: Model) -> float:
    """4,096 times the lower quartile of the steps between neighbouring leaves."""
    steps = [abs(a - b) for before, after in pairwise(model.leaf_scores()) for a, b in zip(before, after, strict=True)]
    steps = sorted(step for step in steps if step)
    factor = abs(model.doc.get("scale", 1) / model.doc.get("divisor", 1))
    return 4096 * factor * steps[(len(steps) - 1) // 4] if steps else 0.0


def size_of(model: Model, most: float) -> float:
    """A bound on the total size of the numbers that add up to one score, where each counts for at most `most`."""
    doc, rows = model.doc, iter(model.leaf_scores())
    factor = abs(doc.get("scale", 1) / doc.get("divisor", 1))
    firsts = iter(doc.get("first_output", [0]))
    totals = [min(abs(base), most) for base in doc.get("base", [0])]
    largest, open_branches = 0.0, 1
    for split in doc["nodes"]:
        open_branches += 1 if split >= 0 else -1
        if split == LEAF:
            largest = max(largest, *map(abs, next(rows)))
        if not open_branches:  # The tree ends here.
            totals[next(firsts)] += min(largest * factor, most)
            largest, open_branches = 0.0, 1
    # A tree counts towards its first score alone, so one that feeds several needs the total of all.
    feeds_several = any(len(row) > 1 for row in model.leaf_scores()[:1])
    return sum(totals) if feeds_several or len(totals) == 2 else max(totals)


def is_boosted(model: Model) -> bool:
    """Whether its classes seldom tie. In a forest, a vote or behind a calibration curve they do so every day."""
    doc = model.doc
    if doc["kind"] != "additive" or doc["labels_only"] or doc["divisor"] != 1:
        return False
    if any(step["name"] in ("interpolate", "nearest") for fold in model.link.get("folds", ()) for step in fold):
        return False
    return model.link["name"] != "identity" or not all(0 <= value <= 1 for row in doc["values"] for value in row)


def tie_band(models: list[Model], demand: Demand) -> list[float]:
    """For two boosted sums, the lead within which rounding may decide a label.

    A lead is the difference of two scores, which doubles the tolerance and each rounding. A score rounds once for each
    tree and each partial sum, 8 times for its cast, scale and base, and 16 times in the link. As in `raw_tolerance`,
    all is doubled again.
    """
    if demand.band is not None:
        return demand.band
    if not all(map(is_boosted, models)):
        return [0.0, 0.0]
    band = 4 * (raw_tolerance(models) if demand.tol is None else demand.tol)
    for model in models:
        arithmetic = model.doc["arithmetic"]
        unit = 2.0**-24 if arithmetic["float32"] or arithmetic["output32"] else 2.0**-53
        size = size_of(model, max(1024, ordinary_size(model)))
        band += 4 * unit * ((len(model.doc["first_output"]) + len(arithmetic["groups"]) + 24) * (size + 1))
    return [band, band]


def class_matches(ours: list[Json], theirs: list[Json], indexed: list[bool]) -> list[list[Json]]:
    """By value; by position if just one model stores only class indices, and no value would change its meaning."""
    numerals = [[as_numeral(label) for label in own] for own in (ours, theirs)]
    keep_meaning = all(numerals[1].index(label) == at for at, label in enumerate(numerals[0]) if label in numerals[1])
    if indexed.count(True) == 1 and len(ours) == len(theirs) and keep_meaning:
        return [[at, at] for at in range(len(ours))]
    return [[at, theirs.index(label) if label in theirs else None] for at, label in enumerate(ours)]


def as_numeral(label: Json) -> Json:
    return int(label) if type(label) is str and label.isascii() and label.isdigit() else label


def labels_agree(statements: list[Json], models: list[Model], demand: Demand) -> bool:
    if demand.cutoff is None:
        classes = [model.doc["classes"] for model in models]
        indexed = [model.doc["indexed"] for model in models]
        on_outputs = [own for own in statements if own["kind"] == "outputs"]
        if any(says_same_labels(own, models, classes, indexed, demand) for own in on_outputs):
            return True
        return same_labels([own for own in statements if "rules" not in own], models, classes, indexed, demand)
    classes = [class_list(model) or [False, True] for model in models]
    indexed = [model.doc["indexed"] or not class_list(model) for model in models]

    def is_at_cutoff(rules: list[Json]) -> bool:
        if demand.rules is not None:
            return bool(rules == demand.rules)
        each = zip(rules, models, classes, demand.cutoff or (), strict=True)
        return all(rule and rule["classes"] == own and cuts_at(rule, model, level) for rule, model, own, level in each)

    at_cutoff = [own for own in statements if "rules" in own and is_at_cutoff(own["rules"])]
    return same_labels(at_cutoff, models, classes, indexed, demand)


def says_same_labels(
    statement: Json, models: list[Model], classes: list[Json], indexed: list[bool], demand: Demand
) -> bool:
    """Whether a statement on two wrappers' outputs gives their labels: exactly, or if boosted outside the band."""
    in_place = all(given == match for given, match in class_matches(classes[0], classes[1], indexed))
    if not (in_place and pick_alike_after_link(models)):
        return False
    if statement["apart"] == 0 and have_same_link(models):
        return True
    return all(map(is_boosted, models)) and statement["within"] <= (1e-5 if demand.tol is None else demand.tol)


def cuts_at(rule: Json, model: Model, level: float) -> bool:
    """Whether a rule on a raw score is, within float32 rounding, the cut-off `level` on the output."""
    links: dict[str, Callable[[float], float]] = {
        "identity": lambda x: x,
        "sigmoid": lambda x: 1 / (1 + math.exp(min(-x, 700))),
        "exp": lambda x: math.exp(min(x, 700)),
    }
    if rule["below"] or rule["first"] or model.link["name"] not in links:
        return False
    output = links[model.link["name"]](rule["cut"] * model.link["slope"])
    return math.isclose(output, level, rel_tol=2.0**-19, abs_tol=1e-37)


def picks_agree(statements: list[Json], models: list[Model], demand: Demand) -> bool:
    """For two links whose output is the class that they pick: above 0 for a step, and else the largest score."""
    classes = [list(range(max(model.outputs, 2))) for model in models]
    cut = 0 if link_of(models[0]) == "step" else None
    rules = [{"classes": own, "cut": cut, "below": False, "first": False} for own in classes]
    on_picks = [own for own in statements if own.get("rules") == rules]
    return same_labels(on_picks, models, classes, [False, False], demand)


def same_labels(
    statements: list[Json], models: list[Model], classes: list[Json], indexed: list[bool], demand: Demand
) -> bool:
    """Whether the statements match all classes: from one side exactly, or from both outside the tie band."""
    leads = [INF, INF]
    for own in statements:
        if own["kind"] != "labels":
            continue
        side = SIDES.index(own["from"])
        if own["matches"] == class_matches(classes[side], classes[1 - side], indexed):
            if "lead" not in own:
                return True
            leads[side] = min(leads[side], own["lead"])
    return INF not in leads and all(
        0 < lead <= most for lead, most in zip(leads, tie_band(models, demand), strict=True)
    )


# The whole check


class Checked(NamedTuple):
    """Claims that are true: their lines and their data, and all that was demanded and that they do not say."""

    text: list[str]
    claims: list[Json]
    models: Callable[[str], list[Model]]  # For each type of frame.
    shortfalls: list[Shortfall]


def check(certificate: bytes, snapshots: list[bytes], demand: Demand | None = None) -> Checked:
    """Raises Refused or Damaged unless all claims are proved. Without a `demand`, any claim will do."""
    try:
        doc = read_certificate(certificate, snapshots)
        models = cache(lambda frames: [Model(data, frames) for data in snapshots])
        text = heading(models(doc["claims"][0]["frames"]), doc["sha256"], doc["caveats"])
        for claim in doc["claims"]:
            text += check_claim(claim, models(claim["frames"]))
        need(doc["text"] == text, "its text is not what its claims say")
        lacking = [] if demand is None else shortfalls(doc["claims"], models, demand)
        return Checked(text, doc["claims"], models, lacking)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError) as error:
        raise Damaged(f"the certificate or a snapshot is damaged ({type(error).__name__}: {error!s:.100})") from error


def read_certificate(certificate: bytes, snapshots: list[bytes]) -> Json:
    doc = json.loads(certificate, object_pairs_hook=no_key_twice, parse_constant=exact)
    need(type(doc) is dict and KEY in doc, "this is not a certificate", Damaged)
    need(quote(doc[KEY]) == str(VERSION), f"the certificate has another version than {VERSION}", Damaged)
    only(doc, CERTIFICATE_KEYS)
    for side, data, digest in zip(SIDES, snapshots, doc["sha256"], strict=True):
        need(data.startswith(b"{"), "give each model as `dtbdd convert -o FILE.json` writes it", Damaged)
        need(digest_of(data) == digest, f"it is for another {side} model")
    return doc


def digest_of(snapshot: bytes) -> str:
    return hashlib.sha256(snapshot.replace(b"\r\n", b"\n")).hexdigest()


def no_key_twice(pairs: list[tuple[str, Json]]) -> Json:
    entry = dict(pairs)
    need(len(entry) == len(pairs), "a key stands twice", Damaged)
    return entry


def check_claim(claim: Json, models: list[Model]) -> list[str]:
    """The claim's lines, once a proof has refuted each case of each of its statements."""
    space = Space(claim, models)
    need(claim["statements"] and space.has_input(claim["example"]), "a claim is empty, or lacks its example")
    statements = [STATEMENTS[own["kind"]](space, own) for own in claim["statements"]] + silence(space)
    replay, proofs = Replay(space, claim["groupings"]), iter(claim["proofs"])
    for _, cases in statements:
        for case in cases:
            replay.refute(case, next(proofs, []))
    need(not list(proofs), "there are more proofs than cases")
    return claim_text(space, [words for words, _ in statements])


def accepting(lacking: list[Shortfall]) -> list[str]:
    """The options under which nothing would be lacking."""
    options = list(dict.fromkeys(option for _, option in lacking))
    tols = [float(option.split()[1]) for option in options if option.startswith("--tol")]
    options = [option for option in options if not option.startswith("--tol")]
    if tols:
        options.append(f"--tol {max(tols)!r}")
    flags = [option.split()[0] for option in options]
    if "--any-claim" in flags or "--domain" in flags or len(set(flags)) < len(flags):
        return ["--any-claim"]
    return " ".join(options).split()


def weaker(lacking: list[Shortfall]) -> str:
    """Why a certificate that holds is not accepted, and how it would be."""
    reasons = "; ".join(reason for reason, _ in lacking[:4])
    options = " ".join(accepting(lacking))
    if any(option == "--domain" for _, option in lacking):
        options = f"the --domain that it was made for, or {options}"
    return f"it proves less than compare would claim: {reasons}. To accept that, give {options}"


def read(path: str, most: int) -> bytes:
    """A file's bytes, unpacked if it is gzipped."""
    data = bytearray()
    try:
        with open(path, "rb") as file:
            stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while len(data) <= most and (chunk := stream.read(2**22)):
                data += chunk
    except (OSError, EOFError, zlib.error) as error:
        raise Damaged(f"{quote(path)} cannot be read: {error}") from error
    need(len(data) <= most, f"{quote(path)} is past the limit of {most:,} bytes", Damaged)
    return bytes(data)


def cutoffs(text: str) -> list[float]:
    levels = [float(word) for word in text.split(",", 1)]
    return [levels[0], levels[-1]]


def parser() -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description="Check a dtbdd certificate against two snapshots.")
    found.add_argument("certificate")
    found.add_argument("left")
    found.add_argument("right")
    found.add_argument("--on", choices=["all", "label", "score"], default="all", help="what must be proved equal")
    found.add_argument("--tol", type=float, help="how far scores may differ")
    found.add_argument("--cutoff", type=cutoffs, metavar="P", help="decide labels at this probability or value")
    found.add_argument("--no-missing", action="store_true", help="NaN need not be covered")
    found.add_argument("--no-infinite", action="store_true", help="infinities need not be covered")
    found.add_argument("--dtype", choices=["float32", "float64"], help="only such numbers need be covered")
    found.add_argument("--any-claim", action="store_true", help="accept whatever claim is printed")
    return found


def main(words: list[str]) -> int:
    given = parser().parse_args(words)
    demand = Demand(given.on, given.tol, given.cutoff, not given.no_missing, not given.no_infinite, given.dtype)
    try:
        snapshots = [read(path, MOST_SNAPSHOT_BYTES) for path in (given.left, given.right)]
        checked = check(read(given.certificate, MOST_BYTES), snapshots, None if given.any_claim else demand)
        need(not checked.shortfalls, weaker(checked.shortfalls).replace("--categories code", "--any-claim"))
    except (Refused, Damaged, MemoryError) as error:
        print(f"NOT CONFIRMED: {ascii(str(error) or 'out of memory')[1:-1]}", file=sys.stderr)
        return 1 if isinstance(error, Refused) else 2
    print("CONFIRMED", *checked.text, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
