"""Check a dtbdd certificate against two snapshots:  python -I checker.py CERTIFICATE LEFT.json RIGHT.json

It prints the claim and exits with 0 if that holds, with 1 if it is not proved, and with 2 if a file is damaged.
It needs only the standard library, never searches, and adds in integers and fractions. It trusts that a snapshot
says what its model does. docs/certificates.md and docs/snapshot.md describe the files.

1. `Space` cuts the claim's inputs into cells, on which no split changes.
2. Each statement of the claim gives its words, and its cases: sets of inequalities that hold wherever it fails.
3. `Replay` follows a proof that no input meets a case.
"""

import gzip
import hashlib
import json
import math
import struct
import sys
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

KEY, VERSION, CERTIFICATE_KEYS = "dtbdd-certificate", 1, "dtbdd-certificate text sha256 caveats claims"
MOST_BYTES, MOST_SNAPSHOT_BYTES, MOST_WALKED = 2**28, 2**31, 2**22
SIDES, LEAF, DEAD_END = ("left", "right"), -1, -2
INF, MAX32, MAX64 = math.inf, (2 - 2.0**-23) * 2.0**127, sys.float_info.max
SNAPSHOT_KEYS = """dtbdd kind source notes naming unowned combinations lookup frame_codes silent keys stages on_float32
    features classes indexed splits nodes labels values first_output base scale divisor link rule arithmetic
    labels_only opposite stopped_early any_class stock_export float64_only declared unmodelled on_int64"""
FEATURE_KEYS = "name kind float32 missing infinite categories unseen coded hashed whole rejects garbled text monotone"
RISING = "identity", "sigmoid", "sigmoid/100", "softmax", "exp", "softplus", "signed_square"  # They keep the order.
SLOPES = {"sigmoid": 0.25, "softmax": 0.5, "softplus": 1, "second": 1, "complement": 1, "mirror": 1}  # At most.

Json = Any
Test = tuple[int, int]  # An axis, and the cells that pass, as bits.
Form = dict[Any, Fraction]  # A weight for each quantity (side, kind, index), and a constant under ONE.
Inequality = tuple[Form, bool]  # The form is at least 0; with True, above 0.
Stated = tuple[str, Iterable[list[Inequality]]]  # A statement's words, and its cases.
ONE, NO_LINK = "one", {"name": "identity", "slope": 1}


class Refused(Exception):
    """The certificate does not prove its claim for these models."""


class Damaged(Exception):
    """A file is no certificate or snapshot that this checker reads."""


def need(condition: object, reason: str, error: type[Exception] = Refused) -> None:
    if not condition:
        raise error(reason)


def only(entry: Json, known: str) -> Json:
    for key in entry.keys() - set(known.split()):
        raise Damaged(f"the key {quote(key[:40])} is unknown")
    return entry


def index(number: Json, count: int) -> int:
    need(type(number) is int and 0 <= number < count, "a number refers to something that does not exist", Damaged)
    return int(number)


def exact(number: Json) -> Fraction:
    need(type(number) in (int, float), "a number is expected", Damaged)
    return Fraction(number)


def quote(*values: Json) -> str:
    return ", ".join(map(json.dumps, values))


def combined(*terms: tuple[Any, Form]) -> Form:
    total: Form = defaultdict(Fraction)
    for factor, form in terms:
        for key, weight in form.items():
            total[key] += factor * weight
    return {key: weight for key, weight in total.items() if weight}


def round32(x: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", x))[0])
    except OverflowError:
        return math.copysign(INF, x)


def floor32(x: float) -> float:
    if abs(x) > MAX32:
        return -INF if x < 0 else x if x == INF else MAX32
    unit = 2.0 ** max(math.frexp(x)[1] - 24, -149)
    return math.floor(x / unit) * unit


def below(x: float) -> float:
    return math.nextafter(x, -INF)


def before_cast(x: float) -> float:
    """The largest float64 that a cast to float32 leaves at or below x."""
    low = floor32(x)
    middle = (max(low, -(2.0**128)) + min(-floor32(below(-low)), 2.0**128)) / 2
    return x if x == INF else middle if round32(middle) == low else below(middle)


def floor_number(x: float, single: bool, decimals: int | None) -> float:
    """The largest number up to x that is a float32 if `single`, and that text with so many decimals gives."""
    if decimals is None or abs(x) == INF:
        return floor32(x) if single else x
    x, scale = before_cast(x) if single else x, 10**decimals
    digits = math.floor(Fraction(x) * scale)
    x = x if (digits + 1) / scale == x else digits / scale
    return round32(x) if single else x


@cache
def span(low: int, high: int, others: int) -> int:
    return (1 << high) - (1 << low) | others


class Reader:
    """One feature of one model: what its tests see of a value."""

    def __init__(self, feature: Json, by_code: bool) -> None:
        self.feature = only(feature, FEATURE_KEYS)
        self.looks_up = feature["categories"] is not None and not (by_code and feature["coded"])
        self.codes = {value: code for code, value in enumerate(feature["categories"] or ())}
        ends = [*map(float, feature.get("rejects", ())), *[-INF, -INF, INF, INF] * (not feature["infinite"])]
        ends += [-INF, below(0), -below(0), below(1), -below(-1), INF] * (feature["kind"] == "boolean")
        self.rejected = list(zip(ends[::2], ends[1::2], strict=True))

    def sees(self, value: Json) -> float | None:
        """None if the model rejects the value. The value None stands for all that it does not know."""
        if self.feature.get("text") and self.looks_up and value is not None:
            value = math.nan if str(value) == "nan" else str(value)
        if value != value:
            return math.nan if self.feature["missing"] else None
        if self.looks_up:
            return self.codes.get(value, {"other": -1, "missing": math.nan, "rejected": None}[self.feature["unseen"]])
        need(isinstance(value, int | float), "a model that reads a number is given a category")
        x = round32(float(value)) if self.feature["float32"] else float(value)
        refused = any(low <= x <= high for low, high in self.rejected) or (self.feature.get("whole") and value % 1 > 0)
        return None if refused else x

    def edges(self, splits: list[Json], single: bool) -> Iterable[float]:
        """Numbers, such that any two inputs that are treated differently have one of them in [smaller, larger)."""
        if self.looks_up:
            return [end for v in self.codes if not isinstance(v, str) for end in (below(v), float(v))]
        intervals = [*self.rejected, *(interval for _, passing, _ in splits for interval in passing)]
        edges = {below(low) for low, _ in intervals} | {high for _, high in intervals}
        return map(before_cast, edges) if self.feature["float32"] and not single else edges


def read_splits(table: Json) -> list[Json]:
    """For each split: its feature, the closed intervals that take the yes branch, and whether NaN does."""
    sets = [list(zip(map(float, ends[::2]), map(float, ends[1::2]), strict=True)) for ends in table["sets"]]
    passing: dict[str, Any] = dict.fromkeys(("in", "case", "next_case"), lambda t: sets[index(int(t), len(sets))])
    passing |= {"le": lambda t: [(-INF, t)], "lt": lambda t: [(-INF, below(t))] * (t > -INF)}
    passing |= {"ge": lambda t: [(t, INF)], "gt": lambda t: [(-below(-t), INF)] * (t < INF)}
    rows = zip(table["op"], table["feature"], table["threshold"], table["missing"], strict=True)
    return [(feature, passing["gt" if op == "true" else op](float(t)), nan) for op, feature, t, nan in rows]


class Model:
    """A snapshot. Its quantities are sums over its trees: raw scores, votes for a class, and silent leaves."""

    def __init__(self, data: bytes, frames: str) -> None:
        doc, narrow = only(json.loads(data), SNAPSHOT_KEYS), {"float32": True, "float64": False}[frames]
        need(doc["dtbdd"] == 1, "a snapshot has another version than 1", Damaged)
        self.doc = doc = doc | (doc.get("on_float32", {}) if narrow else {})
        self.splits, self.tables = read_splits(doc["splits"]), doc.get("combinations", [])
        self.inner = [read_splits(table["tests"]) for table in self.tables]
        self.trees, self.columns, self.link = range(0), cache(self._columns), doc.get("link", NO_LINK)
        has_scores = "values" in doc or (doc["kind"] == "tree" and str not in map(type, doc["classes"]))
        self.outputs = len(doc["base"] if "base" in doc else doc.get("values", [[0]])[0]) * has_scores

    def _columns(self, kind: str, at: Any) -> tuple[list[list[int]], int]:
        """Columns with an integer for each leaf, and their common denominator."""
        doc = self.doc
        if kind == "silent":
            return [doc.get("silent", [0] * len(doc["nodes"]))], 1
        if kind != "score":  # A vote for one class, or a number for each class.
            return [[label == at if kind == "vote" else at[label] for label in doc["labels"]]], 1
        rows = doc["values"] if "values" in doc else [[doc["classes"][label]] for label in doc["labels"]]
        ratios, width = [value.as_integer_ratio() for row in rows for value in row], len(rows[0]) if rows else 0
        unit = max({denominator for _, denominator in ratios}, default=1)  # Each is a power of two.
        return [[above * (unit // under) for above, under in ratios[place::width]] for place in range(width)], unit

    def terms(self, kind: str, at: Any) -> tuple[Fraction, Fraction, list[tuple[int, list[int]]]]:
        """A quantity's base, its factor, and the column that each tree adds."""
        doc, (columns, unit) = self.doc, self.columns(kind, None if kind == "score" else at)
        if kind != "score" or doc["kind"] != "additive":
            return Fraction(0), Fraction(1, unit), [(t, columns[at if kind == "score" else 0]) for t in self.trees]
        places = zip(self.trees, (at - first for first in doc["first_output"]), strict=True)
        added = [(tree, columns[place]) for tree, place in places if 0 <= place < len(columns)]
        return exact(doc["base"][at]), exact(doc["scale"]) / exact(doc["divisor"]) / unit, added


class Space:
    """A claim's inputs as axes of cells, after one spare axis, and the trees over them. A box has cells per axis."""

    def __init__(self, claim: Json, models: list[Model]) -> None:
        self.claim, self.models = only(claim, "frames inputs rising statements example groupings proofs"), models
        self.box, self.hot, self.sorted = [1], dict[int, int](), cache(self._sorted)
        self.seen: dict[tuple[int, int], tuple[int, list[Any]]] = {}  # Per side and feature: its axis, and per cell.
        self.on, self.words = defaultdict[Any, list[Json]](list), defaultdict[str, list[str]](list)
        for side, model in enumerate(self.models):
            for split in (split for splits in (model.splits, *model.inner) for split in splits):
                self.on[side, split[0]].append(split)
            used = sorted(entry[SIDES[side]] for entry in claim["inputs"] if entry[SIDES[side]] is not None)
            need(used == list(range(len(model.doc["features"]))), "the inputs do not list each feature once")
        inputs = [self._input(entry) for entry in claim["inputs"]]
        self.rising = [inputs[index(at, len(inputs))][0] for at in claim.get("rising", ())]
        if self.rising:  # Two axes with the same cells, in rising order.
            low, high = (claim["inputs"][at] | dict.fromkeys(SIDES) for at in claim["rising"])
            (_, cells, name), (_, others, other) = (inputs[at] for at in claim["rising"])
            plain = len(low.keys() - SIDES) == 1 and "one_hot" not in low
            need(plain and low == high and cells == others == sorted(cells), "two inputs have no common order")
            self.words[f"at most {other}"].append(name)
        self._counters()
        self.tests = [self.test(side, split) for side, model in enumerate(self.models) for split in model.splits]
        self._lay_out()

    def _input(self, entry: Json) -> tuple[int, list[Any], str]:
        """Add an input and its words. Returns its axis, one value from each cell, and its name."""
        only(entry, "left right numbers values missing by_code one_hot")
        places = [(side, entry[word]) for side, word in enumerate(SIDES) if entry[word] is not None]
        readers = {side: Reader(self.models[side].doc["features"][at], entry.get("by_code")) for side, at in places}
        listed, words = [math.nan] * bool(entry.get("missing")) + entry.get("values", []), []
        values, axis, hashed = list(listed), len(self.box), [s for s in readers if readers[s].feature["hashed"]]
        if "one_hot" in entry:  # The cells of a group say which of its inputs is 1.
            need(not listed and "numbers" not in entry, "a one-hot input has values of its own", Damaged)
            group = index(entry["one_hot"], len(self.claim["inputs"]))
            values = listed = [int(other is entry) for other in self.claim["inputs"] if other.get("one_hot") == group]
            axis, words = self.hot.setdefault(group, axis), [f"exactly one is 1, and the others are 0 (group {group})"]
        elif "numbers" in entry:
            values += self._numbers(entry["numbers"], places, readers)
            words = [number_words(entry["numbers"]) + " (but none that just shares a category's hash)" * bool(hashed)]
        named = ((v[side] if type(v) is list else v, readers[side].codes) for side in hashed for v in listed if v == v)
        need(all(v is None or v in codes for v, codes in named), "a category goes by its hash, and none is computed")
        seen = {side: [own.sees(v[side] if type(v) is list else v) for v in values] for side, own in readers.items()}
        kept = [cell for cell in range(len(values)) if all(own[cell] is not None for own in seen.values())]
        need(kept[: len(listed)] == list(range(len(listed))), "the scope lists a value that a model rejects")
        need(len(kept) > (len(listed) if "numbers" in entry else 0), "the scope is empty")
        self.box += [(1 << len(kept)) - 1] * (axis == len(self.box))
        self.seen |= {(side, at): (axis, [seen[side][cell] for cell in kept]) for side, at in places}
        words += [*map(value_words, entry.get("values", []))] + ["NaN"] * bool(entry.get("missing"))
        names = [quote(reader.feature["name"]) for reader in readers.values()]
        name = f"the {SIDES[places[0][0]]} model's " * (len(places) == 1) + " = ".join(dict.fromkeys(names))
        self.words["by code, " * bool(entry.get("by_code")) + " or ".join(words)].append(name)
        return axis, [values[cell] for cell in kept], name

    def _numbers(self, numbers: Json, places: list[tuple[int, int]], readers: dict[int, Reader]) -> list[float]:
        """The largest number in scope of each cell, in rising order."""
        only(numbers, "type min max decimals")
        single, decimals = {"float32": True, "float64": False}[numbers["type"]], numbers.get("decimals")
        low, high, _ = float(numbers["min"]), float(numbers["max"]), decimals is None or index(decimals, 400)
        whole, text = (any(reader.feature.get(key) for reader in readers.values()) for key in ("whole", "text"))
        need((decimals == 0 or not whole) and not text, "a model does not take such numbers")
        edges = {high, *(edge for side, at in places for edge in readers[side].edges(self.on[side, at], single))}
        tops = {floor_number(edge, single, decimals) for edge in edges if low <= edge <= high}
        return sorted(top for top in tops if top >= low)

    def _counters(self) -> None:
        """A counter is a free axis of its values. Counters that are the same function of the cells share one."""
        axes: dict[Any, int] = {}
        for side, model in enumerate(self.models):
            feature = len(model.doc["features"])
            for table, inner in zip(model.tables, model.inner, strict=True):
                reads, width = [self.seen[side, at] for at in table["columns"]], len(table["columns"]) + len(inner)
                columns = [table["rows"][place::width] for place in range(width)]
                for place, (_, codes) in enumerate(reads):
                    cells: dict[Any, tuple[int, ...]] = defaultdict(tuple)
                    for cell, code in enumerate(codes):
                        cells[code] += (cell,)
                    columns[place] = [cells[code] for code in columns[place]]
                    need(model.doc["features"][table["columns"][place]]["hashed"], "a counter reads a number", Damaged)
                rows = sorted((row, at) for at, row in enumerate(zip(*columns, strict=True)) if () not in row)
                shape = (*(axis for axis, _ in reads), *(self.test(side, t) for t in inner), *(row for row, _ in rows))
                for values in table["values"]:
                    taken = (*(values[at] for _, at in rows), values[-1])
                    axis, distinct = axes.setdefault((shape, taken), len(self.box)), sorted(set(taken))
                    self.box += [(1 << len(distinct)) - 1] * (axis == len(self.box))
                    self.seen[side, feature], feature = (axis, distinct), feature + 1

    def _sorted(self, side: int, feature: int) -> tuple[int, list[float], list[int], bool, int]:
        """A feature's axis, the numbers that it sees in rising order, their cells, whether those rise, and NaN's."""
        axis, seen = self.seen[side, feature]
        cells = sorted((cell for cell, x in enumerate(seen) if x == x), key=seen.__getitem__)
        nan = sum(1 << cell for cell, x in enumerate(seen) if x != x)
        return axis, [seen[cell] for cell in cells], cells, cells == list(range(nan.bit_length(), len(seen))), nan

    def test(self, side: int, split: Json) -> Test:
        axis, numbers, cells, rising, nan = self.sorted(side, split[0])
        mask, skipped = nan if split[2] else 0, nan.bit_length()
        for low, high in split[1]:
            start, end = bisect_left(numbers, low), bisect_right(numbers, high)
            if rising and len(split[1]) == 1:  # The same as below, but large sets of cells are stored once.
                return axis, span(start + skipped, max(start, end) + skipped, mask)
            mask |= sum(1 << cell for cell in cells[start:end])
        return axis, mask

    def _lay_out(self) -> None:
        """Per node: its axis, or LEAF or DEAD_END; the cells that go to the next node; its no child or leaf number."""
        self.axis, self.mask, self.roots = list[int](), list[int](), list[int]()
        self.no = no = [0] * sum(len(model.doc["nodes"]) for model in self.models)
        for model, first in zip(self.models, (0, len(self.models[0].splits)), strict=True):
            nodes, trees, waiting, leaves, ended = model.doc["nodes"], len(self.roots), list[int](), 0, True
            for node, split in enumerate(nodes, len(self.axis)):
                if ended and waiting:
                    no[waiting.pop()] = node
                elif ended:
                    self.roots.append(node)
                if not (ended := split < 0):
                    waiting.append(node)
                elif split == LEAF:
                    no[node], leaves = leaves, leaves + 1
            counts = {len(model.doc[key]) for key in ("values", "labels", "silent") if key in model.doc}
            whole = not waiting and counts == {leaves} and max(nodes, default=-1) < len(model.splits)
            need(whole and min(nodes, default=0) >= DEAD_END, "the trees of a snapshot are not whole", Damaged)
            tests = [*self.tests[first : first + len(model.splits)], (DEAD_END, 0), (LEAF, 0)]
            self.axis += [tests[split][0] for split in nodes]
            self.mask += [tests[split][1] for split in nodes]
            model.trees = range(trees, len(self.roots))
        self.ends, first_alike = [*self.roots[1:], len(self.axis)], dict[Any, int]()
        shapes = [(tuple(self.axis[a:b]), tuple(self.mask[a:b])) for a, b in zip(self.roots, self.ends, strict=False)]
        self.shape = [first_alike.setdefault(shape, tree) for tree, shape in enumerate(shapes)]
        self.partial = [tree for tree, (axes, _) in enumerate(shapes) if DEAD_END in axes]

    def literal(self, number: Json) -> Test:
        """Split n, counted from 1 through both models, takes its yes branch; or with -n, its no branch."""
        axis, mask = self.tests[index(abs(number) - 1, len(self.tests))]
        return axis, mask if number > 0 else ~mask

    def in_order(self, box: list[int]) -> bool:
        """False if the first of the rising inputs is above the second in the whole box."""
        return not self.rising or box[self.rising[0]] & -box[self.rising[0]] <= box[self.rising[1]]

    def has_input(self, literals: list[int]) -> bool:
        """Whether some inputs pass these splits, and the first of them is one that both models accept."""
        box = list(self.box)
        for axis, mask in map(self.literal, literals):
            box[axis] &= mask
        point = [cells & -cells for cells in box]
        return all(point) and self.in_order(point) and all(list(self.walk(point, (tree,))) for tree in self.partial)

    def walk(self, box: list[int], group: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The leaves that the trees of a group can reach together. During each, `box` holds just the inputs that do."""
        axes, masks, no, roots, reached = self.axis, self.mask, self.no, [self.roots[t] for t in group], list(group)
        alike = [self.shape[tree] == self.shape[group[at - 1]] for at, tree in enumerate(group)]
        allowed = (MOST_WALKED + 64 * sum(self.ends[tree] - self.roots[tree] for tree in group)) // len(group)
        stack = [(0, roots[0], 0, box[0])]
        while stack:
            need(allowed >= 0, "a group is too large to walk")
            member, node, axis, cells = stack.pop()
            box[axis] = cells
            while node >= 0:  # An entry without a node only puts cells back.
                if (axis := axes[node]) >= 0:
                    yes = (cells := box[axis]) & masks[node]
                    if yes and yes != cells:
                        stack += (0, -1, axis, cells), (member, no[node], axis, cells ^ yes)
                        box[axis], allowed = yes, allowed - 1
                    node = node + 1 if yes else no[node]
                elif axis == DEAD_END:  # A model rejects these inputs.
                    break
                else:
                    reached[member], member = no[node], member + 1
                    if member < len(roots):  # A tree of the same shape as the last is at the same leaf.
                        node = roots[member] + (node - roots[member - 1] if alike[member] else 0)
                        continue
                    if self.in_order(box):
                        yield tuple(reached)
                    break


def number_words(numbers: Json) -> str:
    low, high, decimals = float(numbers["min"]), float(numbers["max"]), numbers.get("decimals")
    finite = -low == high == (MAX32 if numbers["type"] == "float32" else MAX64)
    what = "" if decimals is None else f" read from text with {decimals} decimals" if decimals else " that is whole"
    return f"any {'finite ' * finite}{numbers['type']}{what}" + f" from {low!r} to {high!r}" * (not finite)


def value_words(value: Json) -> str:
    if type(value) is list:
        left, right = ("a value that it does not know" if own is None else quote(own) for own in value)
        return f"({left} for the left model, with {right} for the right one)"
    return "any value that neither model knows" if value is None else quote(value)


def outside(forms: list[Form], low: Json, high: Json) -> list[list[Inequality]]:
    """For each form: that it is above `high`, and then that it is below `low`. None is no bound."""
    ends = [(sign, {ONE: exact(end)}) for sign, end in ((1, high), (-1, low)) if end is not None]
    return [[(combined((sign, form), (-sign, end)), True)] for form in forms for sign, end in ends]


def read_form(space: Space, entry: Json) -> tuple[Form, str]:
    """A weighted sum of raw scores and a constant, and its words."""
    terms, text = list[tuple[Any, Form]]([(1, {ONE: exact(only(entry, "left right plus").get("plus", 0))})]), ""
    for side, word in enumerate(SIDES):
        for output, weight in entry.get(word, []):
            terms.append((exact(weight), {(side, "score", index(output, space.models[side].outputs)): Fraction(1)}))
            text += f" {'-' if weight < 0 else '+'} {f'{abs(weight)!r} * ' * (abs(weight) != 1)}{word}[{output}]"
    return combined(*terms), text.removeprefix(" +").strip() + f" + {entry.get('plus')!r}" * bool(entry.get("plus"))


def scores(space: Space, statement: Json) -> Stated:
    forms, texts = zip(*(read_form(space, form) for form in only(statement, "kind of min max")["of"]), strict=True)
    low, high = statement["min"], statement["max"]
    need(low is not None or high is not None, "a statement has no bound", Damaged)
    ends = " and ".join(f"at {word} {end!r}" for word, end in (("least", low), ("most", high)) if end is not None)
    ends = f"within {high!r} of 0" if high is not None and low == -high else ends
    return f"scores: {'each of ' * (len(texts) > 1)}{', '.join(texts)} is {ends}", outside(list(forms), low, high)


class Ballot:
    """How a model picks a class: the one of the largest total, and among equals the one that is first in `order`."""

    def __init__(self, space: Space, side: int, own: Json) -> None:
        model, doc = space.models[side], space.models[side].doc
        rule = doc.get("rule") if own is None else only(own, "classes cut below first")
        self.classes = (own or doc)["classes"]
        self.order, self.counts, self.single = 1, rule is None, rule is None and len(model.trees) == 1
        if rule is None:
            need(own is None and "labels" in doc, "a model has no labels")
            self.totals: list[Form] = [{(side, "vote", at): Fraction(1)} for at in range(len(self.classes))]
            self.words = "of its leaf" if self.single else "with the most votes (the first of equals)"
            return
        plain = not rule.get("after_link") or (rule["cut"] is None and model.link["name"] in RISING)
        need(plain, "a model picks its label after a link, so not by its raw scores")
        self.totals = [{(side, "score", at): Fraction(1)} for at in range(model.outputs)]
        self.words = "of its largest score (the first of equals)"
        if rule["cut"] is not None:
            at, self.order = 0 if rule.get("first") else model.outputs - 1, -1 if rule.get("below") else 1
            self.totals = [{}, self.totals[at] | {ONE: -exact(rule["cut"])}][:: self.order]
            sign = "<=" if rule.get("below") else ">"
            self.words = f"{quote(self.classes[1])} just if {SIDES[side]}[{at}] {sign} {rule['cut']!r}"
        need(len(self.totals) == len(self.classes), "a label rule does not fit its classes", Damaged)
        self.words += " (a rule of this claim, not of the model)" * (own is not None)

    def beats(self, winner: int, rival: int, lead: Fraction | None, strictly: bool = True) -> Inequality:
        """That `winner` is ahead of `rival` by `lead`; without one, that the model prefers it."""
        if lead is None:
            strictly = self.single or (rival - winner) * self.order < 0
            lead, strictly = (Fraction(strictly), False) if self.counts else (Fraction(0), strictly)
        return combined((1, self.totals[winner]), (-1, self.totals[rival]), (-1, {ONE: lead})), strictly


def labels(space: Space, statement: Json) -> Stated:
    """Where one model gives a class, the other gives its match; a class without a match is never given."""
    side = SIDES.index(only(statement, "kind from rules matches lead keeps")["from"])
    ours, theirs = (Ballot(space, own, statement.get("rules", [None, None])[own]) for own in (side, 1 - side))
    lead, keeps = (exact(statement[key]) if key in statement else None for key in ("lead", "keeps"))
    count, width = len(ours.classes), len(theirs.classes)
    matches = {index(i, count): None if j is None else index(j, width) for i, j in statement["matches"]}
    need(matches and min(lead or 0, keeps or 0) >= 0, "a statement has no class, or a lead below 0", Damaged)
    by = [f" by a lead above {statement[key]!r}" if key in statement else "" for key in ("lead", "keeps")]
    named = {None: "never"} | dict(enumerate(map(quote, theirs.classes)))
    pairs = (f"{quote(ours.classes[i])} -> {named[j]}" for i, j in matches.items())
    text = f"labels: where the {SIDES[side]} model gives {'a class' if len(matches) == count else 'a class named here'}"
    text += f"{by[0]}, the {SIDES[1 - side]} one gives its match{by[1]}: {', '.join(pairs)}"
    text += f"\n    {SIDES[side]} gives the class {ours.words}; {SIDES[1 - side]} gives the class {theirs.words}"
    if ours.single and theirs.single and lead is keeps is None and len(matches) == count:
        numbers = tuple(-1 if matches[i] is None else matches[i] for i in range(count)), tuple(range(width))
        apart = {(side, "label", numbers[0]): Fraction(1), (1 - side, "label", numbers[1]): Fraction(-1)}
        return text, outside([apart], 0, 0)

    def cases() -> Iterator[list[Inequality]]:
        for i, j in matches.items():
            wins = [ours.beats(i, rival, lead) for rival in range(count) if rival != i]
            short = (theirs.beats(rival, j or 0, keeps and -keeps, False) for rival in range(width) if rival != j)
            yield from [wins] if j is None else ([loses, *wins] for loses in short)

    return text, cases()


def fold_parts(model: Model, side: int) -> Iterator[tuple[list[Form], list[Json]]]:
    """For each fold of a link: its scores after the affine steps at its start, and the steps that follow."""
    slope = {"name": "multiply", "numbers": [[model.link["slope"]]] * model.outputs}
    folds = model.link.get("folds") or [[slope, {"name": model.link["name"], "numbers": []}]]
    width = model.outputs // len(folds)
    for fold, given in enumerate(folds):
        forms: list[Form] = [{(side, "score", fold * width + at): Fraction(1)} for at in range(width)]
        steps = [(step["name"], step["numbers"]) for step in given if step["name"] != "identity"]
        while steps and steps[0][0] in ("add", "multiply", "divide"):
            name, numbers = steps.pop(0)
            for at, (number,) in zip(range(width), numbers, strict=True):
                factor = 1 if name == "add" else exact(number) ** (1 if name == "multiply" else -1)
                forms[at] = combined((factor, forms[at]), (name == "add", {ONE: exact(number)}))
        yield forms, steps


def stretched(ours: list[Json], theirs: list[Json], apart: Fraction) -> Fraction:
    """How far apart two lists of steps can take scores that are at most `apart`."""
    need([name for name, _ in ours] == [name for name, _ in theirs], "the links have different steps")
    for place, ((name, numbers), (_, others)) in enumerate(zip(ours, theirs, strict=True)):
        if name == "add":
            apart += max(abs(exact(a) - exact(b)) for (a,), (b,) in zip(numbers, others, strict=True))
        elif name == "normalise" and place and ours[place - 1][0] == "sigmoid":
            apart *= 2  # The two are a softmax, of slope 1/2, of log sigmoids, of slope 1.
        elif apart or numbers != others:
            need(name in SLOPES, f"the checker has no bound on what the step {quote(name)} makes of a difference")
            apart *= exact(SLOPES[name])
    return apart


def outputs(space: Space, statement: Json) -> Stated:
    """The outputs after two links, which are means of folds. If each fold's scores are close, so are they."""
    apart, total, differences = only(statement, "kind within folds apart")["apart"], Fraction(0), []
    ours, theirs = (list(fold_parts(model, side)) for side, model in enumerate(space.models))
    need(sorted(statement["folds"]) == list(range(len(ours))) == list(range(len(theirs))), "the folds do not pair up")
    for (left, steps), (right, others) in zip(ours, (theirs[at] for at in statement["folds"]), strict=True):
        total += stretched(steps, others, exact(apart)) / len(ours)
        differences += [combined((1, a), (-1, b)) for a, b in zip(left, right, strict=True)]
    need(differences and 0 <= total <= exact(statement["within"]), "the links can stretch the difference too far")
    text = f"outputs: after the links, those at the same position are within {statement['within']!r} of each other"
    rule, other = (model.doc.get("rule") for model in space.models)
    if rule and rule == other and rule["after_link"]:
        text += "\n    so both pick the class at the same position, where one's lead is above twice that"
    return text, outside(differences, -apart, apart)


STATEMENTS = {"scores": scores, "labels": labels, "outputs": outputs}


def silence(space: Space) -> list[Stated]:
    """What every claim adds if a model can give no prediction: no tree of one is silent where one of the other is."""
    counts = [{(side, "silent", 0): Fraction(1), ONE: Fraction(-1, 2)} for side in (0, 1)]
    cases = [[(counts[side], True), (combined((-1, counts[1 - side])), True)] for side in (0, 1)]
    return [("both give no prediction for the same inputs", cases)] * any("silent" in m.doc for m in space.models)


def heading(models: list[Model], digests: list[str], caveats: list[str]) -> list[str]:
    lines = []
    for side, model, digest in zip(SIDES, models, digests, strict=True):
        doc, link = model.doc, model.link
        facts = [f"{key} {quote(doc[key])}" for key in ("source", "classes", "keys") if doc.get(key)]
        facts += [f"raw scores {side}[0]" + f" to [{model.outputs - 1}]" * (model.outputs > 1)] * (model.outputs > 0)
        facts += [f"link {quote(link['name'])} of slope {link['slope']!r}"] * (link != NO_LINK)
        facts += ["the same link"] * (side == "right" and models[0].link == link != NO_LINK)
        lines += [f"The {side} model is the snapshot with SHA-256 {digest}", f"  {'; '.join(facts)}"]
    need(all(kind.isascii() and kind.isalnum() for kind in caveats), "a caveat is not one word", Damaged)
    return lines + [f"The verdict had the caveats: {', '.join(caveats)}"] * bool(caveats)


def claim_text(space: Space, statements: list[str]) -> list[str]:
    frames = f", in {space.claim['frames']} frames" * any({"on_float32", "on_int64"} & {*m.doc} for m in space.models)
    scope = [f"  {', '.join(names)}: {values}" for values, names in space.words.items()]
    said = ["this holds in exact arithmetic, which leaves out the libraries' own rounding:", *statements]
    return [f"On every input that both models accept{frames}, with", *scope, *"\n  ".join(said).split("\n")]


def parts(cells: int, prices: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The cells of an axis in sets of one total price, where each price is for the cells of its mask."""
    found = [(cells, 0)]
    for mask, price in prices:
        found = [part for own, t in found for part in ((own & mask, t + price), (own & ~mask, t)) if part[0]]
    return found


class Replay:
    """Follows proofs. The opposite of a lone inequality that no input meets becomes a fact for later ones."""

    def __init__(self, space: Space, groupings: list[list[list[int]]]) -> None:
        self.space, self.groupings, self.facts = space, groupings, list[Inequality]()
        self.group_of, self.terms = cache(self._group_of), cache(lambda side, *key: space.models[side].terms(*key))
        self.everywhere = cache(lambda group: self._reach(list(space.box), group, {}))

    def _group_of(self, grouping: int) -> dict[int, tuple[int, ...]]:
        groups = [tuple(index(tree, len(self.space.roots)) for tree in group) for group in self.groupings[grouping]]
        need(len(set().union(*groups)) == sum(map(len, groups)), "a tree is in two groups")
        return {tree: group for group in groups for tree in group}

    def integers(self, form: Form) -> tuple[Fraction, int, dict[int, list[tuple[int, list[int]]]]]:
        """A form as a constant, and per tree some columns with weights, which count in multiples of 1 / unit."""
        quantities: list[Any] = [(weight, *self.terms(*key)) for key, weight in form.items() if key != ONE]
        unit = math.lcm(*((weight * factor).denominator for weight, _, factor, _ in quantities))
        constant, per_tree = form.get(ONE, Fraction(0)), defaultdict(list)
        for weight, base, factor, added in quantities:
            constant, whole = constant + weight * base, int(weight * factor * unit)
            for tree, column in added:
                per_tree[tree].append((whole, column))
        return constant, unit, per_tree

    def _reach(self, box: list[int], group: tuple[int, ...], prices: Json) -> tuple[list[tuple[int, ...]], list[int]]:
        """Each tree's leaf, and the least that the group pays, for each way to reach leaves together."""
        costs, rows, paid = [(axis, parts(box[axis], own)) for axis, own in prices.items()], [], []
        for leaves in self.space.walk(box, group):
            rows.append(leaves)
            paid.append(-sum(min(t for cells, t in own if cells & box[axis]) for axis, own in costs) if costs else 0)
        return list(zip(*rows, strict=True)), paid

    def closes(self, inequalities: list[Inequality], box: list[int], step: Json) -> bool:
        """Whether the weighted sum of the inequalities fails on the whole box."""
        space, known = self.space, inequalities + self.facts
        weighted = [(exact(weight), known[index(at, len(known))]) for at, weight in step["weights"]]
        need(all(weight > 0 for weight, _ in weighted), "a weight is not positive")
        constant, unit, per_tree = self.integers(combined(*((weight, form) for weight, (form, _) in weighted)))
        groups = {} if step["groups"] is None else self.group_of(index(step["groups"], len(self.groupings)))
        # A price is taken from a group where its split holds, and given to the axis, so the total stays the same.
        paid: dict[Any, dict[int, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        earned: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for tree, literal, price in step["prices"]:
            need(type(price) is int, "a price is not an integer", Damaged)
            axis, mask = space.literal(literal)
            paid[groups.get(index(tree, len(space.roots)), (tree,))][axis].append((mask, price * unit))
            earned[axis][mask] += price * unit
        total = sum(max(t for _, t in parts(box[axis], list(prices.items()))) for axis, prices in earned.items())
        everywhere = box == space.box and not paid
        for group in {groups.get(tree, (tree,)) for tree in (*per_tree, *space.partial)} | paid.keys():
            reached, sums = self.everywhere(group) if everywhere else self._reach(box, group, paid[group])
            if not sums:
                return True  # A model rejects every input in the box.
            for tree, leaves in zip(group, reached, strict=True):
                for weight, column in per_tree.get(tree, ()):
                    sums = [so_far + weight * column[leaf] for so_far, leaf in zip(sums, leaves, strict=True)]
            total += max(sums)
        most = constant + Fraction(total, unit)
        return most < 0 or (most == 0 and any(strictly for _, (_, strictly) in weighted))

    def refute(self, inequalities: list[Inequality], proof: list[Json]) -> None:
        """A proof is a tree in preorder. A literal divides the box at hand, and an object closes it."""
        waiting, last = [list(self.space.box)], dict[str, Json](weights=[], groups=None, prices=[])
        for step in proof:
            need(waiting, "a proof goes on past its end")
            box = waiting.pop()
            if type(step) is int:
                axis, mask = self.space.literal(step)
                need(0 != box[axis] & mask != box[axis], "a split does not divide its box")
                waiting += ([*box[:axis], box[axis] & cells, *box[axis + 1 :]] for cells in (~mask, mask))
            else:
                last |= only(step, "weights groups prices")
                need(not self.space.in_order(box) or self.closes(inequalities, box, last), "a box is not closed")
        need(not waiting, "a proof ends with boxes left open")
        if len(inequalities) == 1:
            self.facts.append((combined((-1, inequalities[0][0])), not inequalities[0][1]))


def no_key_twice(pairs: list[tuple[str, Json]]) -> Json:
    need(len(entry := dict(pairs)) == len(pairs), "a key stands twice", Damaged)
    return entry


def check(certificate: bytes, snapshots: list[bytes]) -> list[str]:
    """The lines of what the certificate claims, if that holds. Otherwise it raises Refused or Damaged."""
    try:
        doc = json.loads(certificate, object_pairs_hook=no_key_twice, parse_constant=exact)
        need(type(doc) is dict and KEY in doc, "this is not a certificate", Damaged)
        need(quote(doc[KEY]) == str(VERSION), f"the certificate has another version than {VERSION}", Damaged)
        for side, data, digest in zip(SIDES, snapshots, only(doc, CERTIFICATE_KEYS)["sha256"], strict=True):
            need(data.startswith(b"{"), "give each model as `dtbdd convert -o FILE.json` writes it", Damaged)
            need(hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest() == digest, f"it is for another {side} model")
        models = cache(lambda frames: [Model(data, frames) for data in snapshots])
        text = heading(models(doc["claims"][0]["frames"]), doc["sha256"], doc["caveats"])
        for claim in doc["claims"]:
            space = Space(claim, models(claim["frames"]))
            need(claim["statements"] and space.has_input(claim["example"]), "a claim is empty, or lacks its example")
            statements = [STATEMENTS[own["kind"]](space, own) for own in claim["statements"]] + silence(space)
            text += claim_text(space, [words for words, _ in statements])
            replay, proofs = Replay(space, claim["groupings"]), iter(claim["proofs"])
            for case in (case for _, cases in statements for case in cases):
                replay.refute(case, next(proofs, []))
            need(not list(proofs), "there are more proofs than cases")
        need(doc["text"] == text, "its text is not what its claims say")
        return text
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, RecursionError) as error:
        raise Damaged(f"the certificate or a snapshot is damaged ({type(error).__name__}: {error!s:.100})") from error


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


def main(paths: list[str]) -> int:
    try:
        need(len(paths) == 3, "give three files: CERTIFICATE LEFT.json RIGHT.json", Damaged)
        text = check(read(paths[0], MOST_BYTES), [read(path, MOST_SNAPSHOT_BYTES) for path in paths[1:]])
    except (Refused, Damaged, MemoryError) as error:
        print(f"NOT CONFIRMED: {ascii(str(error) or 'out of memory')[1:-1]}", file=sys.stderr)
        return 1 if isinstance(error, Refused) else 2
    print("CONFIRMED", *text, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
