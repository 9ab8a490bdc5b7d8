"""Properties of a model that can only be run: each fails on real rows, or is unknown."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dtbdd.checkers.result import Level
from dtbdd.comparison.ran_pair import RanPair
from dtbdd.errors import InputError, ScopeError, UsageError
from dtbdd.formats.unknown.runner import Answers, apart, rows_of
from dtbdd.properties.findings import Checked, Example, Finding, Status
from dtbdd.space.arrays import Array
from dtbdd.space.matching import shortlist
from dtbdd.space.values import spell
from dtbdd.study.options import check_radius
from dtbdd.study.run_study import RunStudy, column_names, input_of

_MOST_ROWS, _ROUNDS, _CANDIDATES = 5_000, 6, 3


class _Trial(NamedTuple):
    """`move` gives each row a twin. `faults` marks the rows whose answers, and their twins', break the property."""

    asked: Finding
    move: Callable[[Any], Any] | None
    faults: Callable[[RanPair], Array]


def check_by_running(
    study: RunStudy,
    ignores: Sequence[str],
    monotone: Mapping[str, int],
    within: tuple[float, float] | None,
    stable: Any,
) -> Checked:
    """`monotone` has a sign for each name."""
    moves, trials = _Moves(study), []
    if ignores:
        names = moves.split(ignores)
        listed = ", ".join(map(spell, names))
        asked = _asked("ignores", f"ignores {listed}", f"changing only {listed} changes nothing", names)
        trials.append(_Trial(asked, lambda rows: moves.changed(rows, names), _any_change))
    for name, sign in monotone.items():
        trials.append(_monotone(moves, name, sign, study))
    if within is not None:
        trials.append(_within(*within, study.options.tol or 0.0))
    if stable is not None:
        check_radius(stable)
        claim = f"the label never changes within {stable:g} of the quantiles around a row"
        trials.append(
            _Trial(_asked("stable", f"stable {stable:g}", claim), lambda rows: moves.near(rows, stable), _flips)
        )
    findings = tuple(_tried(study, moves, trial) for trial in trials)
    checked = Checked(findings, study.coverage(()), study.budget.elapsed, options=study.options.to_dict())
    return replace(checked, level=Level.RUN, obstacle=study.obstacle)


def _asked(kind: str, title: str, claim: str, names: Sequence[str] = ()) -> Finding:
    return Finding(kind, title, claim, Status.UNKNOWN, tuple(names))


def _any_change(pair: RanPair) -> Array:
    return np.asarray(np.any([*pair.severities.values()], axis=0))


def _flips(pair: RanPair) -> Array:
    if "label" not in pair.severities:
        raise ScopeError("--stable is about labels, and a regressor has none; give a --cutoff")
    return pair.severities["label"] > 0


def _monotone(moves: "_Moves", name: str, sign: int, study: RunStudy) -> _Trial:
    def faults(pair: RanPair) -> Array:
        if (
            pair.outputs is not None
            and pair.outputs.shape[2] <= (2 if pair.classes else 1)
            and "score" in pair.severities
        ):
            before, after = pair.outputs[:, :, -1]
            return np.asarray((apart(before, after, study.options.tol) > 0) & (sign * (after - before) < 0))
        if pair.labels is None or len(pair.classes or ()) != 2:
            raise ScopeError(f"--monotone by running needs one output or two classes, and {study.obstacle}")
        return np.asarray(_flips(pair) & (sign * (pair.labels[1] - pair.labels[0]) < 0))

    way, verb = ("up", "lowers") if sign > 0 else ("down", "raises")
    claim = f"raising {spell(name)} from one number to another never {verb} the output"
    asked = _asked("monotone", f"monotone {spell(name)}={way}", claim, [name])
    return _Trial(asked, lambda rows: moves.raised(rows, name), faults)


def _within(low: float, high: float, tol: float) -> _Trial:
    def faults(pair: RanPair) -> Array:
        if pair.outputs is None:
            raise ScopeError("the model gives labels only, so it has no output to keep within a range")
        outputs = pair.outputs[0, :, -1:] if len(pair.classes or ()) == 2 else pair.outputs[0]
        return np.asarray(~((low - tol <= outputs) & (outputs <= high + tol)).all(axis=1))

    ends = ":".join("" if math.isinf(end) else f"{end:g}" for end in (low, high))
    return _Trial(_asked("within", f"within {ends}", f"no input takes the output out of {ends}"), None, faults)


class _Moves:
    """Changes to rows, by values from the rows' own columns."""

    def __init__(self, study: RunStudy) -> None:
        self._study, self._random = study, np.random.default_rng(0)

    def split(self, names: Sequence[str]) -> list[str]:
        """With a,b as two names, unless it is one."""
        known = [] if self._study.plain_rows is None else column_names(self._study.plain_rows)
        return [part for name in names for part in ([name] if name in known else name.split(","))]

    def _column(self, rows: Any, name: str) -> Any:
        if name not in (names := column_names(rows)):
            raise UsageError(f"the rows have no column {spell(name)}; the columns are {shortlist(names, 40)}")
        return rows.columns[names.index(name)]

    def changed(self, rows: Any, names: Sequence[str]) -> Any:
        moved, radius = rows.copy(), self._study.options.near
        for column in (self._column(rows, name) for name in names):
            if radius is None:
                moved[column] = rows_of(rows[column], self._random.permutation(len(rows)))
            else:
                moved[column] = self._nudged(rows[column], radius)
        return moved

    def raised(self, rows: Any, name: str) -> Any:
        moved, column = self.changed(rows, [name]), self._column(rows, name)
        if rows[column].dtype.kind not in "iufb":
            raise UsageError(f"{spell(name)} holds words, which have no order to be monotone in")
        moved[column] = moved[column].where(moved[column] > rows[column], rows[column])
        return moved

    def near(self, rows: Any, radius: float) -> Any:
        moved = rows.copy()
        for column in rows.columns:
            moved[column] = self._nudged(rows[column], radius)
        return moved

    def _nudged(self, column: Any, radius: float) -> Any:
        """Each number as another of its column in the data, up to `radius` of the quantiles away."""
        if column.dtype.kind not in "iuf" or column.isna().all():
            return column
        known = np.sort(self._study.plain_rows[column.name].dropna().to_numpy())
        first = np.searchsorted(known, column.fillna(known[0]))
        last = np.searchsorted(known, column.fillna(known[0]), side="right") - 1
        reach = int(radius * (len(known) - 1))
        # From the middle of a run of equal values, so that no way to count them puts the result further off.
        places = (first + last) // 2 + self._random.choice([-reach, 0, reach], len(column))
        return column.where(column.isna(), known[places.clip(0, len(known) - 1)])


def _frames(study: RunStudy, trial: _Trial) -> Iterator[Any]:
    if study.frame is not None:
        step = 1 if trial.move is None else 1 + len(study.frame) // _MOST_ROWS
        yield study.frame[::step]
    if study.options.near is None and trial.asked.kind != "stable":
        yield from study.further_rows()


def _tried(study: RunStudy, moves: _Moves, trial: _Trial) -> Finding:
    (runner,), count, is_unsure = study.runners, 0, False
    for number, given in enumerate(_frames(study, trial)):
        rows, is_data = given.reset_index(drop=True), number == 0 and study.frame is not None
        if not is_data and not runner.takes(rows):
            continue
        before, count = runner.answers(rows), count + len(rows)
        for _ in range(_ROUNDS if trial.move and number == 0 else 1):
            twins = rows if trial.move is None else trial.move(rows)
            try:
                after = before if trial.move is None else runner.answers(twins)
            except InputError:
                continue
            faults = trial.faults(RanPair(study, [before, after])) & ~study.outside(rows) & ~study.outside(twins)
            is_unsure |= bool(faults.any())
            for at in np.flatnonzero(faults)[:_CANDIDATES].tolist():
                near = int(given.index[at]) if is_data else None
                if found := _witnesses(study, trial, [rows_of(rows, [at]), rows_of(twins, [at])], near):
                    return replace(trial.asked, verdict=Status.FAILS, witnesses=found)
    reason = f"it held on {count:,} rows that were run" if count else "no rows were found that it takes; give --data"
    if is_unsure:
        reason = f"it failed on some rows, but the model {study.unsteady or 'does not answer so again'}"
    return replace(trial.asked, reason=reason)


def _witnesses(study: RunStudy, trial: _Trial, rows: list[Any], near: int | None) -> tuple[Example, ...]:
    """The rows, if they break the property each time that they are run alone."""
    answers: list[Answers] = [own for row in rows if (own := study.confirmed(study.runners[0], row)) is not None]
    if len(answers) < 2 or not trial.faults(pair := RanPair(study, answers))[0]:
        return ()
    examples = []
    for side, row in enumerate(rows if trial.move else rows[:1]):
        values, gives = input_of(row), pair.side(side, 0)
        outputs = gives.get("output")
        examples.append(Example(values, list(values.values()), gives.get("label"), outputs, outputs, near))
    return tuple(examples)
