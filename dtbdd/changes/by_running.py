"""`diff` for models that can only be run. Their answers stand in for the trees' in the usual report on rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtbdd.changes.data_report import data_report
from dtbdd.changes.diff_result import Diff
from dtbdd.changes.fixed_and_broken import against_targets
from dtbdd.changes.gate import Check, Gate, flips_checks, undecided
from dtbdd.changes.groupings import Grouping
from dtbdd.changes.outcomes import Outcomes
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.by_running import verdict_by_running
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.comparison.ran_pair import RanPair
from dtbdd.errors import InputError, UsageError
from dtbdd.formats.unknown.runner import Unsteady, rows_of
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.frames import Frame
from dtbdd.space.values import Value
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.run_study import RunStudy, column_names, input_of
from dtbdd.text import rounded_up

_FAR, _MOST_COLUMNS = 1e150, 40


def diff_by_running(
    study: RunStudy,
    groupings: Sequence[Grouping],
    targets: Array | None,
    column: str | None,
    max_gap: float | None,
    max_flips: float | None,
) -> Diff:
    result, pair = verdict_by_running(study)
    found, outcomes, checks = Diff(result, None, (), None, no_share="a model is only run"), None, list[Check]()
    if pair is not None and result.data is not None:
        if max_flips is not None and "label" not in pair.severities:
            raise UsageError("--max-flips needs labels to compare; a regressor gets them from --cutoff")
        outcomes, flipped = RanOutcomes(study, pair), result.data["flipped"]
        truth = None if targets is None else against_targets(outcomes, targets, column)
        found = replace(
            found,
            changes=data_report(outcomes, outcomes.table, groupings, truth, study.budget),
            rows=tuple(result.data["disagree"]),
            flipped_rows=None if flipped is None else tuple(flipped),
            rows_checked=outcomes.data.count,
        )
        if max_flips is not None:
            checks += flips_checks(float(max_flips), outcomes, outcomes.study, groupings)
    if max_gap is not None:
        checks.append(_gap_check(float(max_gap), result, outcomes))
    if checks and study.unsteady is Unsteady.RANDOM:
        checks = undecided(checks, f"a model {study.unsteady}")
    may_pass = checks and all(own.status == "passed" for own in checks) and result.verdict is not Verdict.EQUIVALENT
    if may_pass and pair is not None and (doubt := next(study.doubts(), None)):
        checks = undecided(checks, f"that assumes {doubt.assumed}")
    gate = Gate(tuple(checks)) if checks else None
    return replace(found, gate=gate, result=replace(result, seconds=study.budget.elapsed))


class RanOutcomes(Outcomes):
    """The models of `comparison` are single leaves, which say only what classes and outputs there are."""

    is_read = False

    def __init__(self, running: RunStudy, pair: RanPair) -> None:
        self._running, self._pair = running, pair
        schema, rows = running.in_domain(running.frame)
        leaf = pair.stand_in(schema)
        loaded = [Loaded(leaf.amended(beside=_beside(own)), own.source) for own in running.given]
        domain = running.options.domain if schema.features else Domain()
        options = replace(running.options, on="all", margin=None, domain=domain, within_data=False)
        self.study = ChangeStudy(loaded, options, rows)
        assert self.study.rows is not None
        self.comparison, self.data, self.question = self.study.comparison(self.study.main), self.study.rows, None
        self._labelled, self.severities = "label" in pair.severities, pair.severities
        self.labels = pair.labels if self._labelled else None
        self.outputs = None if pair.outputs is None else np.nan_to_num(pair.outputs).clip(-_FAR, _FAR)
        self.counted = np.ones(self.data.count, np.bool_)
        self.flipped = pair.severities["label"] > 0 if self._labelled else None
        if self._labelled and pair.classes is not None:
            self.classes = list(pair.classes)

    @property
    def table(self) -> Frame:
        frame = self._running.frame
        return Frame(names=tuple(column_names(frame)), columns=[own for _, own in frame.items()], count=len(frame))

    def values_at(self, row: int) -> list[tuple[str, Value]]:
        return list(input_of(rows_of(self._running.frame, [row])).items())

    def columns_to_try(self, row: int) -> Array:
        return np.arange(min(self._running.frame.shape[1], _MOST_COLUMNS))

    def moves_of(self, row: int, starts: Array, own: Array) -> Array:
        """As in `Mixes`. All are 0 where the mixed rows cannot be run."""
        frame, study, none = self._running.frame, self._running, np.zeros(own.shape[:2])
        if study.unsteady is not None:
            return none
        picks = np.where(own, row, starts[:, None, None]).reshape(none.size, -1)
        mixed = rows_of(frame, picks[:, 0])
        for at in range(frame.shape[1]):
            mixed.isetitem(at, rows_of(frame.iloc[:, at], picks[:, at]))
        try:
            outputs = RanPair(study, [runner.answers(mixed) for runner in study.runners]).outputs
        except InputError:
            return none
        if outputs is None or outputs.shape[2] <= self.shown[row]:
            return none
        return np.asarray(np.nan_to_num(outputs[1] - outputs[0])[:, self.shown[row]].reshape(none.shape))


def _beside(given: Loaded | Unread) -> tuple[tuple[str, str], ...]:
    if isinstance(given, Loaded):
        return given.model.beside
    return () if given.model_only else given.opened.beside


def _gap_check(limit: float, result: Result, outcomes: RanOutcomes | None) -> Check:
    """Only a proof behind shared steps passes it."""
    seen = 0.0
    if outcomes is not None and outcomes.outputs is not None:
        seen = float(np.ptp(outcomes.outputs[:, ~outcomes.data.excluded], axis=0).max(initial=0))
    if (witness := result.witness) is not None and "output" in witness.left:
        seen = max(
            seen, float(np.nan_to_num(np.abs(np.subtract(witness.left["output"], witness.right["output"]))).max())
        )
    if seen > limit:
        return Check(
            "max_gap", limit, "exceeded", seen, math.inf, f"the outputs differ by {seen:.4g} on a row that was run"
        )
    if result.verdict is Verdict.EQUIVALENT and result.bound is not None and result.bound <= limit:
        reason = f"the outputs differ by at most {rounded_up(result.bound, 4)} {result.scope.everywhere}"
        return Check("max_gap", limit, "passed", seen, result.bound, reason)
    reason = f"the outputs differ by {seen:.4g} on rows that were run, and no bound is proved, as {result.obstacle}"
    return Check("max_gap", limit, "undecided", seen, math.inf, reason)
