"""An inner model's splits, restated as tests on the raw columns. The trees keep their shape."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import TypeVar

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
    uses: list[list[tuple[Steps, Feature | None, Array]]] = [[] for _ in raw.features]
    tests = _Tests(splits)
    tests.feature[on_counters] = splits.feature[on_counters] + len(raw.features) - len(features)
    for origin, feature, own in zip(origins, features, rows, strict=False):
        if origin.column is None:
            tests.decide(own, _constant(origin, feature))
        else:
            uses[origin.column].append((origin.steps, feature, own))
    for origin in checks:
        if origin.column is not None:
            uses[origin.column].append((origin.steps, None, order[:0]))
    numeric = [at for at, feature in enumerate(raw.features) if feature.kind is Kind.NUMERIC and uses[at]]
    casts = all(_casts_first(steps, feature) for at in numeric for steps, feature, _ in uses[at] if feature)
    columns = []
    for at, (feature, used) in enumerate(zip(raw.features, uses, strict=True)):
        own_way = [use[1] for use in used if use[1] is not None and type(use[1]) is not Feature]
        if own_way and len(used) == 1 and not used[0][0]:
            feature = replace(own_way[0], name=feature.name)
            tests.keep(used[0][2])
        elif own_way and feature.kind is Kind.NUMERIC:
            raise UnsupportedError(f"steps on the numbers in {spell(feature.name)} before a hash are not modelled")
        elif used and feature.kind is Kind.NUMERIC and feature.categories is None:
            feature = replace(feature, float32=True) if casts and any(use[1] for use in used) else feature
            feature = replace(_pull_numbers(feature, used, tests), monotone=_declared(used))
        elif used or feature.kind is Kind.NOMINAL:
            feature = _pull_listed(feature, used, tests)
        for _, _, own in used:
            tests.feature[own] = at
        columns.append(feature)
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


_Uses = Sequence[tuple[Steps, Feature | None, Array]]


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


def _seen(steps: Steps, feature: Feature | None, values: Array) -> tuple[Array, Array]:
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
    seen, rejected = _seen(origin.steps, feature, column_of([origin.constant]))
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
            seen, rejected = _seen(steps, feature, np.concatenate([-sizes[::-1], [0], sizes]))
            seen = seen[~rejected & np.isfinite(seen)]
            signs |= {int(way) * feature.monotone for way in np.unique(np.sign(np.diff(seen))) if way}
    return signs.pop() if len(signs) == 1 else 0


def _pull_listed(raw: Feature, uses: _Uses, tests: _Tests) -> Feature:
    """Runs every listed value, one that is not listed, and NaN."""
    listed = dict.fromkeys((0, 1) if raw.kind is Kind.BOOLEAN else raw.categories or ())
    is_open = raw.kind is not Kind.BOOLEAN and (raw.categories is None or raw.unseen is not None)
    if is_open:
        for steps, feature, _ in uses:
            for step in steps:
                if isinstance(step, Table):
                    listed |= dict.fromkeys(key for key in step.listed if isinstance(key, str))
            words = feature.categories or () if feature is not None else ()
            hashed = feature is not None and len(feature.identities) > 0  # Then 7 and "7" are one category.
            listed |= dict.fromkeys(str(key) for key in words if hashed or isinstance(key, str))
    unseen = next(word for word in ("other" + "_" * length for length in count()) if word not in listed)
    values: list[Value] = [*listed, *[unseen] * is_open, math.nan]
    given, taken = column_of(values), np.append(np.ones(len(values) - 1, dtype=np.bool_), raw.missing)
    outputs, shared = [], dict[Steps, tuple[Array, Array]]()
    for steps, feature, rows in uses:
        if steps[:-1] not in shared:  # An encoder's look-up, before each of its many columns.
            shared[steps[:-1]] = run(steps[:-1], given)
        seen, rejected = _seen(steps[-1:], feature, shared[steps[:-1]][0])
        outputs.append(seen if len(rows) else seen[:0].copy())
        taken &= ~(rejected | shared[steps[:-1]][1])
    known, takes_unseen = taken[: len(listed)], is_open and bool(taken[-2])
    if takes_unseen and not known.all():
        word = spell(values[int(known.argmin())])
        raise UnsupportedError(f"{spell(raw.name)} takes unknown words, but not {word}, which is not modelled")
    if not taken[:-1].any():
        raise NoValueError(f"the steps reject every value of {spell(raw.name)}")
    codes = np.append(np.cumsum(known) - 1, [-1] * is_open)
    codes = np.arange(2) if raw.kind is Kind.BOOLEAN else codes
    for (_, _, rows), seen in zip(uses, outputs, strict=True):
        for row, yes in zip(rows.tolist(), tests.old.passes(rows, seen) if len(rows) else (), strict=True):
            members = np.sort(codes[yes[:-1] & taken[:-1]]).astype(np.float64).tolist()
            tests.put_set(row, ValueSet(tuple(zip(members, members, strict=True))))
            tests.missing[row] = yes[-1] and taken[-1]
    if raw.kind is Kind.BOOLEAN:
        return replace(raw, missing=bool(taken[-1]))
    categories = tuple(value for value, kept in zip(listed, known, strict=True) if kept)
    # Where the inner model hashes the words themselves, so does the result.
    kinds = (type(f) for steps, f, _ in uses if f and f.categories is not None and all(s.keeps_numbers for s in steps))
    return next(kinds, Feature)(
        raw.name, Kind.NOMINAL, missing=bool(taken[-1]), categories=categories, unseen=-1.0 if takes_unseen else None
    )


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
        chains.append(pieces := pieces.then(_entry(feature, pieces.ends[0].dtype == object)))
        taken &= line.set_of(pieces.low, pieces.high, not _seen(steps, feature, nan)[1][0])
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
        tests.missing[rows] = tests.old.passes(rows, _seen(steps, feature, nan)[0])[:, 0] & taken.nan
    infinite = bool(taken & INFINITE)
    end = math.inf if infinite else MAX32 if raw.float32 else MAX64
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
