"""Two pipelines that start with the very same steps are equivalent if their rests are, on all that those steps give."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dtbdd.checkers.result import Result
from dtbdd.comparison.pair_study import PairStudy
from dtbdd.comparison.verdict import verdict_of
from dtbdd.errors import Error, InputError
from dtbdd.formats.sklearn.composing import Named
from dtbdd.formats.sklearn.holders import has_transformers, innermost, runs_in
from dtbdd.formats.unknown.runner import rows_of, unsteadiness
from dtbdd.formats.unknown.sameness import Spelling
from dtbdd.space.domain import Domain
from dtbdd.space.features import Naming
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.rejections import raising_counts
from dtbdd.study.run_study import RunStudy
from dtbdd.trees.model import Model

_HINTED_ROWS = 100


class Shared(NamedTuple):
    """The verdict on the rests, for any values in their columns; or else `why_not` there is none."""

    steps: list[Named]
    rests: Result | None = None
    why_not: str = ""


def alike_steps(study: RunStudy) -> list[Spelling]:
    """The steps that both start with. Call this before the models run, which may change their state."""
    left, right = (runner.steps for runner in study.runners)
    if not all(isinstance(own, Unread) and own.opened.serving is None for own in study.given):
        return []
    spellings: list[Spelling] = []
    for (_, ours), (_, theirs) in zip(left[:-1], right[:-1], strict=False):
        if (spelling := Spelling(ours)).words != Spelling(theirs).words:
            break
        spellings.append(spelling)
    return spellings


def shared_steps(study: RunStudy, spellings: list[Spelling]) -> Shared:
    steps = study.runners[0].steps[: len(spellings)]
    try:
        rests = [_rest(study, side, len(steps)) for side in (0, 1)] if steps else []
    except Error:
        rests = []
    if not rests:
        return Shared([])
    if why_not := _doubt(study, spellings, rests):
        return Shared([], why_not=why_not)
    domain = Domain(match=study.options.domain.match, categories=study.options.domain.categories)
    options = replace(study.options, domain=domain, within_data=False, timeout=study.budget.remaining / 2)
    try:
        return Shared(steps, verdict_of(PairStudy(rests, options)))
    except Error:  # As for rests without common outputs, of which the rows will say more.
        return Shared([])


def _rest(study: RunStudy, side: int, count: int) -> Loaded:
    from sklearn.pipeline import Pipeline

    steps, given = study.runners[side].steps[count:], study.given[side]
    assert isinstance(given, Unread)
    rest = Loaded.of(Pipeline([(f"{name} {at}", step) for at, (name, step) in enumerate(steps)]))
    return rest if given.model_only else replace(rest, model=rest.model.amended(beside=given.opened.beside))


def _doubt(study: RunStudy, spellings: list[Spelling], rests: list[Loaded]) -> str:
    """Why the steps may not give both rests the same table, or one that a verdict on those covers."""
    if chance := next((own.chance for own in spellings if own.chance), None):
        return f"the shared steps use {chance!r}, so they may not give the same twice"
    if (rows := study.plain_rows) is None:
        return "no rows were found on which to try the shared steps; give --data"
    count, (left, right) = len(spellings), study.runners
    for frame in rows, _with_gaps(study, rows):
        if unsteady := unsteadiness(lambda own: left.transformed(own, count), _part, _same, frame):
            return f"a shared step {unsteady}"
    table, theirs = (runner.transformed(rows[:_HINTED_ROWS], count) for runner in (left, right))
    now = (Spelling(step).words for _, step in left.steps)
    if not _same(table, theirs) or any(before.words != after for before, after in zip(spellings, now, strict=False)):
        return "a shared step changes as it runs"
    if not _take_alike(table, rests):
        return "the models take the shared steps' table in different ways"
    if _part_on_infinities([rest.model for rest in rests]):
        return "only one model takes infinities, which the shared steps may make of ordinary numbers"
    return ""


def _with_gaps(study: RunStudy, rows: Any) -> Any:
    """Some rows with NaN in each column that takes it, as an imputer does nothing on the others."""
    few = rows[:_HINTED_ROWS].copy()
    for at, name in enumerate(few.columns[:_HINTED_ROWS]):
        tried = few.copy()
        tried[name] = tried[name].where(np.arange(len(few)) % 5 != at % 5)
        with suppress(InputError):
            study.runners[0].transformed(tried, len(study.runners[0].steps) - 1)
            few = tried
    return few


def _dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else np.asarray(table)


def _part(table: Any, rows: list[int]) -> Any:
    return _dense(table)[rows]


def _same(ours: Any, theirs: Any) -> bool:
    """A product of matrices rounds otherwise for another number of rows, which both models then share."""
    ours, theirs = _dense(ours), _dense(theirs)
    if ours.shape != theirs.shape:
        return False
    if ours.dtype.kind != "f" or theirs.dtype.kind != "f":
        return repr(ours.tolist()) == repr(theirs.tolist())
    room = 1000 * np.finfo(ours.dtype).eps * np.abs(np.where(np.isfinite(ours), ours, 0)).max(axis=0)
    return bool(np.allclose(ours, theirs, rtol=0, atol=room, equal_nan=True))


def _take_alike(table: Any, rests: list[Loaded]) -> bool:
    """A verdict is about frames and arrays of floats. Each library has its own way with any other table."""
    left, right = (rest.model.schema for rest in rests)
    both_named = Naming.POSITIONS not in (left.naming, right.naming)
    if len(left.names) != len(right.names) or (both_named and left.names != right.names):
        return False
    if hasattr(table, "iloc") or (isinstance(table, np.ndarray) and table.dtype in (np.float32, np.float64)):
        return True
    ends = [end for rest in rests for end in innermost(rest.source)]
    libraries = {tuple(runs_in(end, name) for name in ("xgboost", "lightgbm", "catboost")) for end in ends}
    is_copy = Spelling(rests[0].source).words == Spelling(rests[1].source).words
    return is_copy or (len(libraries) == 1 and not any(map(has_transformers, ends)))


def _part_on_infinities(models: list[Model]) -> bool:
    """A verdict leaves out an infinity on which a model raises. A ratio makes one of a zero."""
    for left, right in zip(*(model.schema.features for model in models), strict=True):
        takes = [feature.infinite or feature.unused for feature in (left, right)]
        if takes[0] != takes[1] and raising_counts(models, takes.index(False)):
            return True
    return False


def hinted_rows(study: RunStudy, shared: Shared) -> Iterator[Any]:
    """Raw rows that may reach the input on which the rests differ."""
    if shared.rests is None or (witness := shared.rests.witness) is None:
        return
    few = rows_of(study.plain_rows, np.arange(_HINTED_ROWS) % len(study.plain_rows))
    by_name = {name: witness.input[name] for name in few.columns if name in witness.input}
    for name, value in (by_name or dict(zip(few.columns, witness.row, strict=False))).items():
        few[name] = value
    yield few
    with suppress(Exception):  # Few steps have an inverse, and those may raise anything.
        table = np.array([witness.row], np.float64)
        for _, step in reversed(shared.steps):
            table = step.inverse_transform(table)
        yield type(few)(np.asarray(table), columns=few.columns)
