"""The graph's inputs, and the table that its trees read.

A column that is only compared goes into the table as it is. Any other becomes a code first, one for all values that
its tests treat alike: words by a LabelEncoder, and numbers by a small tree of their own.
"""

import math
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front.column_steps import edges_of
from dtbdd.formats.onnx.expressions import ML, Operand, Term, cast, op
from dtbdd.formats.onnx.writer.counters import FIRST_DIGIT, Part, looked_up
from dtbdd.formats.onnx.writer.trees import SMALL_SETS, Forest, Tests, ensemble
from dtbdd.space.arrays import Array
from dtbdd.space.features import MISSING_WORD, NONE_WORD, Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.floats import floor32, round32, widen
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import spell
from dtbdd.trees.nodes import LEAF, number_rows

TABLE = "X"
_MOST_FLAGS = 256


class Port(NamedTuple):
    """An input or an output of the graph. `width` is None where it has one value per row and no second axis."""

    name: str
    dtype: str
    width: int | None


class Columns:
    """`ports` are the inputs, for the columns `names`. `tests` are the model's splits, as tests on `table`.

    In the features `none_is_missing`, None goes where NaN does. In the others it is a word like any other.
    """

    def __init__(
        self, schema: Schema, splits: Splits, given: type, computed: type, by_code: bool, none_is_missing: Set[int]
    ) -> None:
        self._none_is_missing = none_is_missing
        self._splits, self._given, self._computed, self._by_code = splits, given, computed, by_code
        self._features = schema.features or (Feature("x0"),)  # A graph needs an input to count its rows.
        counted = {at for table in schema.combinations for at in table.reads}
        self._words = [self._takes_words(feature, at in counted) for at, feature in enumerate(self._features)]
        self.tests = Tests.blank(len(splits))
        order = np.argsort(splits.feature, kind="stable")
        starts = np.searchsorted(splits.feature[order], np.arange(1, len(self._features) + 1))
        *rows, on_counters = np.split(order, starts)
        numbers, table = self._declare(schema, [at for at, own in enumerate(rows) if len(own) or at in counted] or [0])
        parts, width = self._lay_out(rows, numbers, table)
        if schema.combinations:
            parts += map(self._as_counter, looked_up(schema, lambda asked: self._digits(asked, table, numbers)))
            if not self._compares(schema.tested[-1], on_counters):
                raise UnsupportedError("a test of a counter against a set is not written")
            self.tests.column[on_counters] = width + splits.feature[on_counters] - len(self._features)
            width += len(schema.tested) - len(self._features)
        self.table = self._with_flags(_side_by_side(parts), width)

    def _lay_out(self, rows: list[Array], numbers: dict[int, int], table: Operand | None) -> tuple[list[Operand], int]:
        """The parts of the trees' table, and their width: the numbers as they are, then their bins, then words' codes.

        `rows` has the tests of each feature, and `numbers` its place in `table`.
        """
        plain = False
        binned: list[tuple[int, Array, Array]] = []
        encoders: list[Term] = []
        on_bins: list[Array] = []
        on_words: list[Array] = []
        for at, (feature, own) in enumerate(zip(self._features, rows, strict=True)):
            if self._words[at] and (len(own) or table is None):
                seen = np.append(np.arange(len(feature.codes)), _unseen(feature))
                codes: Array = self._coded(feature, own, seen).astype(self._computed)
                encoders.append(_encoder(feature, codes, at in self._none_is_missing))
                on_words.append(own)
            elif len(own) and self._compares(feature, own):
                self.tests.column[own] = numbers[at]
                plain = True
            elif len(own):
                binned.append((numbers[at], *self._bins(feature, own)))
                on_bins.append(own)
        parts: list[Operand] = []
        width = 0
        if table is not None and (plain or not (binned or encoders)):
            parts.append(self._as_computed(table))
            width = len(numbers)
        if table is not None and binned:
            parts.append(self._as_computed(_binning(table, binned, self._given)))
        for own in on_bins + on_words:
            self.tests.column[own] = width
            width += 1
        return [*parts, *encoders], width

    def _as_counter(self, values: Operand) -> Operand:
        return values if self._computed is np.float64 else cast(values, self._computed)

    def _digits(self, parts: list[Part], table: Operand | None, numbers: dict[int, int]) -> Operand:
        """For counters: each column's category, and whether each test passes. Those of words come first."""
        found, stumps = list[Operand](), []
        for part in parts:
            feature = self._features[at := part.feature if isinstance(part, Split) else part]
            codes = np.append(np.arange(len(feature.codes)), -1.0)
            if not isinstance(part, Split):
                found.append(_encoder(feature, np.where(codes < 0, 0, codes + FIRST_DIGIT)))
            elif self._words[at]:
                found.append(_encoder(feature, part.passing.holds(codes).astype(np.float64)))
            else:
                edges = edges_of(part.passing.intervals)
                edges = self._as_edges(widen(edges) if feature.float32 else edges)
                passes = part.passing.holds(np.append(round32(edges) if feature.float32 else edges, math.nan))
                stumps.append((numbers[at], edges, passes.astype(np.float64)))
        if stumps and table is not None:
            digits = _binning(table, stumps, self._given)
            found.append(digits if self._given is np.float64 else cast(digits, np.float64))
        return _side_by_side(found)

    def _with_flags(self, table: Operand, width: int) -> Operand:
        """If each set is one code, as after one-hot encoding, a column of 0 and 1 for each.

        All tests are then comparisons, for which onnxruntime has a quicker loop.
        """
        tests, rows = self.tests, list(self.tests.members)
        if not rows or any(len(codes) > 1 for codes in tests.members.values()) or tests.missing[rows].any():
            return table
        asked = np.column_stack([tests.column[rows], np.concatenate([*tests.members.values()])])
        flags, place = np.unique(asked, axis=0, return_inverse=True)
        if len(flags) > _MOST_FLAGS:
            return table
        tests.column[rows], tests.threshold[rows], tests.members = width + place.ravel(), 0.0, {}
        tests.turned[rows] ^= True
        codes = op("Gather", table, flags[:, 0].astype(np.int64), axis=1)
        return _side_by_side([table, cast(op("Equal", codes, flags[:, 1].astype(self._computed)), self._computed)])

    def _declare(self, schema: Schema, tested: list[int]) -> tuple[dict[int, int], Operand | None]:
        """The place of each feature in a table of the numbers, and that table."""
        dtype = np.dtype(self._given).name
        self.names = [feature.name for feature in self._features]
        if not any(self._words):
            self.ports = [Port(TABLE, dtype, len(self.names))]
            return {at: at for at in range(len(self.names))}, TABLE
        by_name = schema.naming is Naming.NAMES and schema.lookup is not Lookup.POSITION
        kept = [at for at, feature in enumerate(self._features) if not (by_name and feature.unused) or at in tested]
        self.ports = [Port(self.names[at], "string" if self._words[at] else dtype, 1) for at in kept]
        numbers = {at: place for place, at in enumerate(at for at in tested if not self._words[at])}
        table = _side_by_side([self.names[at] for at in numbers]) if numbers else None
        self.names = [port.name for port in self.ports]
        return numbers, table

    def _as_computed(self, table: Operand) -> Operand:
        return table if self._given is self._computed else cast(table, self._computed)

    def _takes_words(self, feature: Feature, counted: bool) -> bool:
        if not feature.looks_up(self._by_code) or feature.kind is not Kind.NOMINAL:
            return False
        return counted or not feature.categories or any(isinstance(value, str) for value in feature.categories)

    def _bounds(self, feature: Feature, rows: Array) -> Array:
        """The largest input on the low side of each comparison."""
        bounds = self._splits.bounds[rows]
        return widen(bounds) if feature.float32 else bounds

    def _compares(self, feature: Feature, rows: Array) -> bool:
        """State the tests as comparisons of the column itself, if the trees' type can hold them."""
        splits, bounds = self._splits, self._bounds(feature, rows)
        if feature.looks_up(self._by_code) or (splits.op[rows] >= Op.IN).any():
            return False
        if self._computed is np.float32:
            if self._given is np.float64 and not np.array_equal(widen(bounds), bounds, equal_nan=True):
                return False
            bounds = floor32(bounds)
        turned = splits.op[rows] > Op.LT
        self.tests.threshold[rows], self.tests.turned[rows] = bounds, turned
        self.tests.missing[rows] = (splits.missing[rows] != turned) & feature.missing
        return True

    def _bins(self, feature: Feature, rows: Array) -> tuple[Array, Array]:
        """The upper ends of the column's bins, and the code of each and of NaN."""
        splits, looks_up = self._splits, feature.looks_up(self._by_code)
        if looks_up:
            for value in feature.codes:
                if self._given(value).item() != value:
                    kind = np.dtype(self._given).name
                    raise UnsupportedError(f"{spell(feature.name)} has the category {value}, which is not a {kind}")
            edges = edges_of([(float(value),) * 2 for value in feature.codes])
        else:
            by_set = splits.op[rows] >= Op.IN
            sets = (splits.sets[int(at)] for at in np.unique(splits.threshold[rows[by_set]]))
            edges = edges_of([*{interval for members in sets for interval in members.intervals}])
            edges = np.append(widen(edges) if feature.float32 else edges, self._bounds(feature, rows[~by_set]))
        edges = self._as_edges(edges)
        seen = round32(edges) if feature.float32 else edges
        if looks_up:
            seen = np.array([feature.codes.get(edge, _unseen(feature)) for edge in edges.tolist()], np.float64)
        codes = self._coded(feature, rows, seen)
        last = np.append(np.nan_to_num(codes[1:]) != np.nan_to_num(codes[:-1]), True)
        return edges[last], np.append(codes[last], math.nan)

    def _as_edges(self, bounds: Array) -> Array:
        """Sorted, in the input's type, and up to infinity."""
        edges = np.append(bounds[bounds == bounds], math.inf)
        return np.unique(floor32(edges) if self._given is np.float32 else edges)

    def _coded(self, feature: Feature, rows: Array, seen: Array) -> Array:
        """A code for each of the numbers that the tests can see, and those tests on the codes.

        Codes rise in the order of first appearance, so comparisons stay comparisons. What goes as NaN does is NaN.
        """
        tests, passes = self.tests, self._splits.passes(rows, np.append(math.nan, seen))
        kinds = number_rows(np.packbits(passes, axis=0).T)
        as_nan = (kinds[1:] == kinds[0]) & feature.missing
        _, firsts, kind = np.unique(kinds[1:][~as_nan], return_index=True, return_inverse=True)
        codes = np.full(len(seen), math.nan)
        codes[~as_nan] = np.argsort(np.argsort(firsts))[kind] + 1
        yes, missing = passes[:, 1:][:, ~as_nan][:, np.sort(firsts)], passes[:, 0] & feature.missing
        turned = ~yes[:, :1].any(axis=1)  # So that the first code passes.
        by_set = np.count_nonzero(yes[:, 1:] != yes[:, :-1], axis=1) > 1
        # A bit mask takes no NaN, and a larger set is quickest to load if it is short.
        shorter = missing if feature.missing and len(firsts) <= SMALL_SETS else 2 * yes.sum(axis=1) > len(firsts)
        turned = np.where(by_set, shorter, turned)
        yes = yes != turned[:, None]
        tests.threshold[rows], tests.turned[rows] = yes.sum(axis=1), turned
        tests.missing[rows] = (missing != turned) & feature.missing
        tests.members |= {int(rows[at]): np.flatnonzero(yes[at]) + 1.0 for at in np.flatnonzero(by_set)}
        return codes


def _encoder(feature: Feature, given: Array, none_is_missing: bool = False) -> Term:
    """From each of the categories, and then from any other word, to a number."""
    name, listed = spell(feature.name), feature.categories or ()
    if not len(feature.identities) and not all(isinstance(value, str) for value in listed):
        raise UnsupportedError(f"{name} has both words and numbers as categories, and an ONNX input has one type")
    *codes, other = given.tolist()
    table: dict[str, float] = {}
    for value, code in zip(listed, codes, strict=True):
        if not feature.makes_up(value):
            table[str(value)] = code
        elif not np.array_equal(code, other, equal_nan=True):
            raise UnsupportedError(
                f"the model holds only hashes of the categories of {name}, and ONNX cannot compute those; name all "
                f"that it was trained on (unnamed: {sum(map(feature.makes_up, listed)):,}) with --domain, which "
                "`dtbdd domain TRAINING.csv` drafts, or in Python with domain=dtbdd.Domain.from_data(frame); or "
                "convert the file that save_model(..., format='json', pool=...) writes"
            )
    if feature.missing and not math.isnan(table.setdefault(MISSING_WORD, math.nan)):
        raise UnsupportedError(
            f"{name} tells the word {MISSING_WORD} from a missing value, and a string input of ONNX cannot; "
            "if it is never missing, say so with --no-missing or --domain"
        )
    if none_is_missing and not math.isnan(other):
        table.setdefault(NONE_WORD, math.nan)  # If it is a category too, the proof finds out whether that matters.
    table = table or {MISSING_WORD: other}
    values: Array = np.array([*table.values(), other], given.dtype)
    attributes = {"keys_strings": [*table], "values_tensor": values[:-1], "default_tensor": values[-1:]}
    return Term("LabelEncoder", (feature.name,), attributes, ML)


def _unseen(feature: Feature) -> float:
    return -1.0 if feature.unseen is None else feature.unseen


def _side_by_side(parts: list[Operand]) -> Operand:
    return parts[0] if len(parts) == 1 else op("Concat", *parts, axis=1)


def _binning(table: Operand, binned: list[tuple[int, Array, Array]], dtype: type) -> Term:
    """A balanced tree per column. NaN fails every comparison, so it ends past infinity, the last edge."""
    tests, nodes = Tests.blank(sum(len(edges) for _, edges, _ in binned)), list[tuple[int, float, int]]()
    start = 0
    for output, (column, edges, codes) in enumerate(binned):
        own, leaves = slice(start, start + len(edges)), codes.tolist()
        tests.column[own], tests.threshold[own] = column, edges
        pending = [(0, len(edges))]
        while pending:
            low, high = pending.pop()
            middle = (low + high) // 2
            if low == high:
                nodes.append((LEAF, leaves[low], output))
            else:
                nodes.append((start + middle, 0.0, output))
                pending += (middle + 1, high), (low, middle)
        start = own.stop
    return ensemble(table, tests, Forest(*map(np.array, zip(*nodes, strict=True))), len(binned), dtype)
