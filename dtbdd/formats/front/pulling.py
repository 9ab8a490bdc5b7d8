"""An inner model's splits, restated as tests on the raw columns. The trees keep their shape."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress, count
from typing import NamedTuple, TypeVar

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.front.column_steps import (
    INFINITE,
    REJECT,
    Origin,
    Step,
    Steps,
    Table,
    as_numbers,
    column_of,
    edges_of,
    run,
)
from dtbdd.formats.front.counters import moved_tables
from dtbdd.formats.front.pieces import Line, Pieces
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.floats import MAX32, MAX64, round32, widen
from dtbdd.space.splits import Op, Splits
from dtbdd.space.stages import Stage
from dtbdd.space.values import Value, ValueSet, before_cast, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes

NUMBERS = Feature("", missing=True, infinite=True)
"""A raw column of float64. Replace `float32`, `whole` or `missing` for other types."""
WORDS = Feature("", Kind.NOMINAL, missing=True)
"""A raw column that takes any word. With `categories` and `unseen=None`, it takes just those, words or numbers."""
UNUSED = Feature("", missing=True, infinite=True, categories=())
"""A raw column that nothing reads, and that may hold anything."""

_CELLS_AT_ONCE = 2**21
_M = TypeVar("_M", bound=Model)


class NoValueError(UnsupportedError):
    """The steps take no value at all of some column."""


def pull_back(inner: _M, raw: Schema, origins: Sequence[Origin], checks: Sequence[Origin] = ()) -> _M:
    """`inner` as a model over the `raw` columns, given the origin of each of its features.

    The result's features accept just what every step and `inner` accept. `checks` are further chains that the library
    runs, and that may reject a value, although their outputs reach no tree. Chains that share a step object share the
    work. Where `inner` takes both categories and codes, numbers are codes.
    """
    features, splits = inner.schema.features, inner.nodes.splits
    if len(origins) != len(features):
        raise InputError(f"the steps give {len(origins)} columns, but the model after them reads {len(features)}")
    if inside := [test for table in inner.schema.combinations for test in table.tests]:
        splits = Splits.join([splits, Splits.of(inside)])
    order = np.argsort(splits.feature, kind="stable")
    *rows, on_counters = np.split(order, np.searchsorted(splits.feature[order], np.arange(1, len(features) + 1)))
    tests = _Tests(splits)
    tests.feature[on_counters] = splits.feature[on_counters] + len(raw.features) - len(features)
    uses: list[list[_Use]] = [[] for _ in raw.features]
    for origin, feature, own in zip(origins, features, rows, strict=False):
        if origin.column is None:
            tests.decide(own, _constant(origin, feature))
        else:
            uses[origin.column].append(_Use(origin.steps, feature, own))
            tests.feature[own] = origin.column
    for origin in checks:
        if origin.column is not None:
            uses[origin.column].append(_Use(origin.steps, None, order[:0]))
    of_numbers = [use for at, feature in enumerate(raw.features) if feature.kind is Kind.NUMERIC for use in uses[at]]
    casts = all(_casts_first(use.steps, use.feature) for use in of_numbers if use.feature)
    columns = [_pull_column(feature, used, tests, casts) for feature, used in zip(raw.features, uses, strict=True)]
    model, pulled = copy.copy(inner), tests.table()
    tables = moved_tables(inner.schema, origins, columns, map(pulled.__getitem__, count(len(inner.nodes.splits))))
    fields = {
        "schema": replace(raw, features=tuple(columns), combinations=tables),
        "nodes": Nodes(pulled, inner.nodes.split),
        "stages": _stages(origins, inner.stages),
        "on_float32": None,
        "on_int64": None,
    }
    for name, value in fields.items():
        object.__setattr__(model, name, value)
    return model


class _Tests:
    """The new table of splits, row for row beside the `old` one."""

    def __init__(self, old: Splits) -> None:
        self.old, self.feature = old, np.zeros(len(old), dtype=np.int32)
        self.op, self.threshold, self.missing = old.op.copy(), old.threshold.copy(), old.missing.copy()
        self.sets: dict[ValueSet, int] = {}

    def put_set(self, row: int, members: ValueSet) -> None:
        self.op[row] = max(self.old.op[row], Op.IN)
        self.threshold[row] = self.sets.setdefault(members, len(self.sets))

    def keep(self, rows: Array) -> None:
        for row in rows[self.old.op[rows] >= Op.IN].tolist():
            self.put_set(row, self.old.sets[int(self.old.threshold[row])])

    def decide(self, rows: Array, seen: Array) -> None:
        yes = self.old.passes(rows, seen)[:, 0]
        self.op[rows], self.threshold[rows], self.missing[rows] = np.where(yes, Op.LE, Op.GT), math.inf, yes

    def table(self) -> Splits:
        return Splits(self.op, self.feature, self.threshold, self.missing, tuple(self.sets))


class _Use(NamedTuple):
    """One chain from a raw column: to a `feature` of the inner model, whose tests are `rows`, or to no tree."""

    steps: Steps
    feature: Feature | None
    rows: Array


_Uses = Sequence[_Use]


def _pull_column(raw: Feature, uses: _Uses, tests: _Tests, casts: bool) -> Feature:
    """Restate the tests on one raw column, and return what it accepts. With `casts`, it may be taken as float32."""
    readers = [use.feature for use in uses if use.feature is not None]
    hashing = [feature for feature in readers if type(feature) is not Feature]
    if hashing and len(uses) == 1 and not uses[0].steps:
        tests.keep(uses[0].rows)
        return replace(hashing[0], name=raw.name)
    if hashing and raw.kind is Kind.NUMERIC:
        raise UnsupportedError(f"steps on the numbers in {spell(raw.name)} before a hash are not modelled")
    if uses and raw.kind is Kind.NUMERIC and raw.categories is None:
        if casts and readers:
            raw = replace(raw, float32=True)
        return replace(_pull_numbers(raw, uses, tests), monotone=_declared(uses))
    if uses or raw.kind is Kind.NOMINAL:
        return _pull_listed(raw, uses, tests)
    return raw


def _entry(feature: Feature | None, words: bool) -> Step | Table:
    """How the inner model takes a value in, up to its cast."""
    if feature is None:
        return Step("")
    if feature.looks_up(not words):
        other = REJECT if feature.unseen is None else feature.unseen
        return Table("the model", feature.codes, other, math.nan if feature.missing else REJECT)
    return _taking_numbers(feature.kind, feature.infinite, feature.rejects, feature.float32, feature.missing)


@lru_cache(maxsize=64)
def _taking_numbers(kind: Kind, infinite: bool, rejects: ValueSet | None, float32: bool, missing: bool) -> Step:
    taken = ValueSet.points((0, 1)) if kind is Kind.BOOLEAN else ValueSet(((-math.inf, math.inf),))
    taken = taken if infinite else taken & ~INFINITE
    taken = taken if rejects is None else taken & ~rejects
    taken = before_cast(taken) if float32 else taken
    return Step("the model", rejects=~ValueSet(taken.intervals, missing))


def seen_by(steps: Steps, feature: Feature | None, values: Array) -> tuple[Array, Array]:
    """What the inner model's tests see for raw `values`, and which of these are rejected."""
    values, rejected = run(steps, values)
    if feature is not None and feature.looks_up(values.dtype != object):
        codes = [feature.code_of(value) for value in values.tolist()]
        return np.array(codes, dtype=np.float64), rejected | np.array([code is None for code in codes])
    values, refused = run((_entry(feature, False),), values)
    if feature is not None:
        values = as_numbers(values, "the model")
    return round32(values) if feature is not None and feature.float32 else values, rejected | refused


def _constant(origin: Origin, feature: Feature) -> Array:
    seen, rejected = seen_by(origin.steps, feature, column_of([origin.constant]))
    if rejected[0]:
        raise UnsupportedError(f"the model rejects the constant that it is given as {spell(feature.name)}")
    return seen


def _casts_first(steps: Steps, feature: Feature) -> bool:
    """Whether the inner model's cast to float32 might as well come before the steps."""
    if not feature.float32 or feature.categories is not None or not all(step.keeps_numbers for step in steps):
        return False
    return not feature.infinite or not any(isinstance(step, Step) and step.rejects.intervals for step in steps)


def _declared(uses: _Uses) -> int:
    """The direction in which the inner model's monotone constraints bind a raw column, if they all agree."""
    if not any(feature and feature.monotone for _, feature, _ in uses):
        return 0
    sizes, signs = np.geomspace(1e-12, 1e18, 2_000), set[int]()
    for steps, feature, _ in uses:
        if feature is not None:
            seen, rejected = seen_by(steps, feature, np.concatenate([-sizes[::-1], [0], sizes]))
            seen = seen[~rejected & np.isfinite(seen)]
            signs |= {int(way) * feature.monotone for way in np.unique(np.sign(np.diff(seen))) if way}
    return signs.pop() if len(signs) == 1 else 0


def _pull_listed(raw: Feature, uses: _Uses, tests: _Tests) -> Feature:
    """For a column of categories or truth values: run every listed value, one that is not listed, and NaN."""
    is_open = raw.kind is not Kind.BOOLEAN and (raw.categories is None or raw.unseen is not None)
    listed = _listed_values(raw, uses, is_open)
    tried = [*listed, _word_outside(listed)] if is_open else listed
    outputs, rejected = _run_all(uses, column_of([*tried, math.nan]))
    taken, takes_nan = ~rejected[:-1], raw.missing and not rejected[-1]
    known, takes_unseen = taken[: len(listed)], is_open and bool(taken[-1])
    if takes_unseen and not known.all():
        word = spell(listed[int(known.argmin())])
        raise UnsupportedError(f"{spell(raw.name)} takes unknown words, but not {word}, which is not modelled")
    if not taken.any():
        raise NoValueError(f"the steps reject every value of {spell(raw.name)}")
    codes = np.full(len(tried), -1.0)  # What the new tests see of each value. An unseen word keeps the -1.
    codes[: len(listed)] = (0, 1) if raw.kind is Kind.BOOLEAN else np.cumsum(known) - 1
    for rows, seen in outputs:
        for row, passes in zip(rows.tolist(), tests.old.passes(rows, seen), strict=True):
            members = np.sort(codes[passes[:-1] & taken]).tolist()
            tests.put_set(row, ValueSet(tuple(zip(members, members, strict=True))))
            tests.missing[row] = passes[-1] and takes_nan
    if raw.kind is Kind.BOOLEAN:
        return replace(raw, missing=takes_nan)
    categories = tuple(compress(listed, known))
    unseen = -1.0 if takes_unseen else None
    return _feature_type(uses)(raw.name, Kind.NOMINAL, missing=takes_nan, categories=categories, unseen=unseen)


def _listed_values(raw: Feature, uses: _Uses, is_open: bool) -> list[Value]:
    """The column's own values, and if it takes any word, those that a step or the inner model knows."""
    if raw.kind is Kind.BOOLEAN:
        return [0, 1]
    listed = dict.fromkeys(raw.categories or ())
    if not is_open:
        return list(listed)
    for steps, feature, _ in uses:
        for step in steps:
            if isinstance(step, Table):
                listed |= dict.fromkeys(key for key in step.listed if isinstance(key, str))
        if feature is not None:
            hashed = len(feature.identities) > 0  # Then 7 and "7" are one category.
            listed |= dict.fromkeys(str(key) for key in feature.categories or () if hashed or isinstance(key, str))
    return list(listed)


def _word_outside(listed: list[Value]) -> str:
    word = "other"
    while word in listed:
        word += "_"
    return word


def _run_all(uses: _Uses, values: Array) -> tuple[list[tuple[Array, Array]], Array]:
    """The rows of each use that has tests, with what those see of `values`; and the values that any use rejects."""
    outputs, rejected = [], np.zeros(len(values), dtype=np.bool_)
    shared: dict[Steps, Array] = {}  # An encoder's look-up, before each of its many columns.
    for steps, feature, rows in uses:
        before, last = steps[:-1], steps[-1:]
        if before not in shared:
            shared[before], refused = run(before, values)
            rejected |= refused
        seen, refused = seen_by(last, feature, shared[before])
        rejected |= refused
        if len(rows):
            outputs.append((rows, seen))
    return outputs, rejected


def _feature_type(uses: _Uses) -> type[Feature]:
    """Where the inner model hashes the words themselves, so does the result."""
    for steps, feature, _ in uses:
        if feature is not None and feature.categories is not None and all(step.keeps_numbers for step in steps):
            return type(feature)
    return Feature


def _pull_numbers(raw: Feature, uses: _Uses, tests: _Tests) -> Feature:
    line, nan = Line(raw.float32), np.array([math.nan])
    done: dict[Steps, Pieces] = {(): Pieces.whole(line)}

    def pieces_of(steps: Steps) -> Pieces:
        for length in range(1, len(steps) + 1):
            if steps[:length] not in done:
                done[steps[:length]] = done[steps[: length - 1]].then(steps[length - 1])
        return done[steps]

    taken, chains = raw.accepted, []
    for steps, feature, _ in uses:
        pieces = pieces_of(steps)
        pieces = pieces.then(_entry(feature, words=pieces.ends[0].dtype == object))
        chains.append(pieces)
        _, rejects_nan = seen_by(steps, feature, nan)
        taken &= line.set_of(pieces.low, pieces.high, not rejects_nan[0])
    if not taken.intervals:
        raise NoValueError(f"the steps reject every value of {spell(raw.name)}")
    if all(low == high and math.isfinite(low) for low, high in taken.intervals):
        listed = tuple(int(low) if low.is_integer() and abs(low) < 2**53 else low for low, _ in taken.intervals)
        return _pull_listed(replace(raw, categories=listed, unseen=None), uses, tests)
    for (steps, feature, rows), pieces in zip(uses, chains, strict=True):
        if feature is None or not len(rows):
            continue
        by_set = tests.old.op[rows] >= Op.IN
        if all(step.keeps_numbers for step in pieces.steps) and (raw.float32 or not feature.float32):
            tests.keep(rows)
        else:
            _pull_comparisons(pieces, feature.float32, rows[~by_set], tests)
            _pull_sets(pieces, feature.float32, rows[by_set], tests)
        tests.missing[rows] = tests.old.passes(rows, seen_by(steps, feature, nan)[0])[:, 0] & taken.nan
    return _taking(raw, taken, line)


def _taking(raw: Feature, taken: ValueSet, line: Line) -> Feature:
    """`raw`, accepting just the numbers `taken`."""
    infinite = bool(taken & INFINITE)
    largest = MAX32 if raw.float32 else MAX64
    end = math.inf if infinite else largest
    lows, highs = (line.keys(ends) for ends in np.clip(np.array(taken.intervals), -end, end).T)
    last = line.keys(np.array([end]))
    rejects = line.set_of(np.append(-last, highs + 1), np.append(lows - 1, last))
    return replace(raw, missing=taken.nan, infinite=infinite, rejects=rejects or None)


def _pull_comparisons(pieces: Pieces, casts: bool, rows: Array, tests: _Tests) -> None:
    old, line = tests.old, pieces.line
    bounds = widen(old.bounds[rows]) if casts else old.bounds[rows]
    order = np.argsort(bounds)  # NaN, for a test with nothing on its low side, comes last.
    rows, bounds = rows[order], bounds[order]
    pieces = pieces.smooth_at(bounds)
    first = as_numbers(pieces.ends[0], "the model")
    batch = max(1, _CELLS_AT_ONCE // len(first))
    for start in range(0, len(rows), batch):
        own, edges = rows[start : start + batch], bounds[start : start + batch]
        # Each piece has a head, up to `cut`, that answers as its start does, and a tail that answers the other way.
        head = (first <= edges[:, None]) == (old.op[own, None] <= Op.LT)
        head = np.where(np.isnan(first), old.missing[own, None], head)
        cut = np.tile(pieces.high, (len(own), 1))
        piece, edge = pieces.crossings(edges)
        cut[edge, piece] = pieces.last_before(piece, edges[edge])
        answers = np.stack([head, head != (cut < pieces.high)], axis=2).reshape(len(own), -1)
        turns = answers[:, 1:] != answers[:, :-1]
        turn, counts = turns.argmax(axis=1), turns.sum(axis=1)
        last = np.where(counts == 0, line.end, cut[np.arange(len(own)), turn // 2])
        tests.op[own], tests.threshold[own] = np.where(head[:, 0], Op.LE, Op.GT), line.values(last)
        for at in np.flatnonzero(counts > 1):
            low, high = np.where(head[at], pieces.low, cut[at] + 1), np.where(head[at], cut[at], pieces.high)
            tests.put_set(own[at], pieces.set_of(low, high))


def _pull_sets(pieces: Pieces, casts: bool, rows: Array, tests: _Tests) -> None:
    if not len(rows):
        return
    sets = (tests.old.sets[int(at)] for at in np.unique(tests.old.threshold[rows]))
    edges = edges_of([interval for members in sets for interval in members.intervals])
    pieces = pieces.divided(np.unique(widen(edges)) if casts else edges)
    seen = as_numbers(pieces.ends[0], "the model")
    seen = round32(seen) if casts else seen
    for at, row in enumerate(rows.tolist()):
        yes = tests.old.passes(rows[at : at + 1], seen)[0]
        tests.put_set(row, pieces.set_of(pieces.low[yes], pieces.high[yes]))


def _stages(origins: Sequence[Origin], inner: Sequence[Stage]) -> tuple[Stage, ...]:
    def each() -> Iterator[Stage]:
        for column, step in dict.fromkeys((origin.column, step) for origin in origins for step in origin.steps):
            if column is not None and step.facts:
                yield Stage(step.name, column, tuple(step.facts.items()))
        for stage in inner:
            if (column := origins[stage.column].column) is not None:
                yield stage._replace(column=column)

    return tuple(dict.fromkeys(each()))
