"""Causes that name a step before the trees: how two models' fitted constants differ, column by column."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.result import Cause
from dtbdd.space.floats import round32
from dtbdd.space.frame_types import IN_INT64, PEERS, RAISES_ON_INT64, WIDENS
from dtbdd.space.matching import shortlist
from dtbdd.space.rejected_types import NEEDS_A_WORD, TAKES_TYPES
from dtbdd.space.stages import COUNTS_COLUMNS, FILLS_NONE, NEEDS_COLUMN, NEEDS_UNUSED, NONE_ACTS, Fact
from dtbdd.space.values import spell
from dtbdd.text import MODELS

_NEUTRAL = {"mean": 0, "offset": 0, "scale": 1, "factor": 1}
# Facts about the tables that a model takes, which a witness shows by itself.
_OF_TABLES = {PEERS, IN_INT64, RAISES_ON_INT64, TAKES_TYPES, WIDENS}
_OF_TABLES |= {FILLS_NONE, NONE_ACTS, NEEDS_A_WORD, COUNTS_COLUMNS, NEEDS_COLUMN, NEEDS_UNUSED}


class _Known(NamedTuple):
    step: str
    fact: Fact


_Facts = dict[tuple[str, int], _Known]  # By name, and by how many of that name come before.


def step_causes(pair: Pair) -> tuple[Cause, ...]:
    found: dict[str, list[tuple[str, str]]] = {}
    if any(model.is_port for model in pair.models):  # It keeps no steps, so it may well compute those that it lacks.
        return ()
    left, right = _facts(pair, 0), _facts(pair, 1)
    for column, unlike in _tested(pair).items():
        for summary, example in dict(_differences(left.get(column, {}), right.get(column, {}), unlike)).items():
            found.setdefault(summary, []).append((pair.cells.columns[column].name, example))
    return tuple(
        Cause("step", len(places), summary.replace("\0", shortlist([name for name, _ in places], 4)), _example(places))
        for summary, places in found.items()
    )


def _example(places: list[tuple[str, str]]) -> str:
    name, example = places[0]
    return f"{spell(name)}: {example}" if example else f"in {shortlist([name for name, _ in places])}"


def _facts(pair: Pair, side: int) -> dict[int, _Facts]:
    columns, facts, seen = pair.cells.columns_of(side), dict[int, _Facts](), Counter[tuple[int, str]]()
    for stage in pair.models[side].stages:
        column = int(columns[stage.column])
        for name, fact in stage.facts:
            if name in _OF_TABLES:
                continue
            if name not in _NEUTRAL or fact != _NEUTRAL[name]:
                facts.setdefault(column, {})[name, seen[column, name]] = _Known(stage.name, fact)
                seen[column, name] += 1
    return facts


def _tested(pair: Pair) -> dict[int, bool]:
    """The columns that a tree tests, each with whether the two models test it in other places."""
    trees, axis = pair.trees, pair.trees.grid.test_axis
    middle = np.append(trees.roots, len(trees.test))[pair.left_members]
    left, right = (np.unique(tests[tests >= 0]) for tests in np.split(trees.test, [middle]))
    tested, unlike = set(axis[np.union1d(left, right)].tolist()), set(axis[np.setxor1d(left, right)].tolist())
    return {column: own in unlike for column, own in enumerate(pair.cells.column_axis.tolist()) if own in tested}


def _differences(left: _Facts, right: _Facts, unlike: bool) -> Iterator[tuple[str, str]]:
    """Summaries, with a NUL where the columns go, and examples."""
    shared = [{facts[key].step for key in left.keys() & right.keys()} for facts in (left, right)]
    for key in left | right:
        name = key[0]
        if key in left and key in right:
            (step, ours), (_, theirs) = left[key], right[key]
            change = f"{_text(ours)} became {_text(theirs)}"
            if ours != theirs and not _rounded(ours, theirs):
                yield f"{step}: the {name} of \0 {'differ' if name.endswith('s') else 'differs'}", change
            elif ours != theirs and unlike:
                yield f"{step}: one model rounds the {name} of \0 to float32", change
        elif unlike:
            side = int(key in right)
            (step, fact), other = (left, right)[side][key], (right, left)[side]
            inverse = other.get(({"scale": "factor", "factor": "scale"}.get(name, ""), key[1]))
            if fact is True:
                yield f"{name} in {MODELS[side]} only", ""
            elif inverse is not None and name == "scale" and isinstance(fact, float):
                change = f"divided by {_text(fact)} in {MODELS[side]}, times {_text(inverse.fact)} in the other"
                near = isinstance(inverse.fact, float) and math.isclose(fact * inverse.fact, 1, rel_tol=1e-6)
                rounds = f"{MODELS[1 - side]} multiplies \0 by a rounded reciprocal"
                yield f"{step}: {rounds if near else 'the scale of ' + chr(0) + ' differs'}", change
            elif inverse is None and step not in shared[side] and not _has_twin(step, other):
                yield f"{step}: on \0 in {MODELS[side]} only", f"{name} {_text(fact)}"


def _has_twin(step: str, other: _Facts) -> bool:
    """Whether the other side has this step under an exporter's name, as Scaler for StandardScaler."""
    return any(step.endswith(known.step) or known.step.endswith(step) for known in other.values())


def _rounded(ours: Fact, theirs: Fact) -> bool:
    values = [fact if isinstance(fact, tuple) else (fact,) for fact in (ours, theirs)]
    if len(values[0]) != len(values[1]) or any(isinstance(value, str) for side in values for value in side):
        return False
    left, right = (np.array(side, dtype=np.float64) for side in values)
    return bool((round32(left) == right).all() or (left == round32(right)).all())


def _text(fact: Fact) -> str:
    return f"[{shortlist(fact, 8)}]" if isinstance(fact, tuple) else spell(fact)
