"""The verdict on two models of which one cannot be read: a proof behind shared steps, a real row, or unknown."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Level, Result, Witness
from dtbdd.comparison.on_rows import positions, with_line
from dtbdd.comparison.ran_pair import RanPair, with_tolerance
from dtbdd.comparison.shared_steps import Shared, alike_steps, hinted_rows, shared_steps
from dtbdd.errors import InputError
from dtbdd.formats.unknown.runner import rows_of
from dtbdd.space.matching import shortlist
from dtbdd.study.options import Options
from dtbdd.study.run_study import RunStudy, input_of

_BEYOND_ROUNDING = 1e-2
_CANDIDATES = 3  # Of each frame's rows that differ, so many are run again alone.


def verdict_by_running(study: RunStudy) -> tuple[Result, RanPair | None]:
    """With what the models answer on the user's rows."""
    alike = alike_steps(study)
    on_data = None if study.frame is None else RanPair(study, study.answers)
    shared = Shared([]) if on_data is not None and _plainly_differ(study, on_data) else shared_steps(study, alike)
    proof = shared.rests if shared.rests is not None and shared.rests.verdict is Verdict.EQUIVALENT else None
    search = _Search(study, with_tolerance(study.options, None if proof is None else proof.bound))
    if on_data is not None and proof is not None:
        on_data = RanPair(study, study.answers, search.options)
    row = None if on_data is None else search.among(study.frame, on_data)
    if search.witness is None and proof is None:
        search.through(chain(hinted_rows(study, shared), study.further_rows()))
    if search.witness is None and proof is not None and not search.has_seen_difference:
        result = _proved(study, shared, proof)
    else:
        result = _unproved(study, shared, search)
    if row is not None:
        result = with_line(
            replace(result, engine="data"), f"the witness is row {row + 1:,} of the data, counted from 1"
        )
    data = None if on_data is None else _row_counts(on_data)
    return replace(result, data=data, options=study.options.to_dict(), seconds=study.budget.elapsed), on_data


def _plainly_differ(study: RunStudy, on_data: RanPair) -> bool:
    """By more than the tolerance of a proof, so that none need be tried."""
    differing = np.max([*on_data.severities.values()], axis=0) > _BEYOND_ROUNDING * on_data.size
    return bool((differing & ~study.outside(study.frame)).any())


class _Search:
    """For a row on which the real models differ, each time that it is run alone."""

    def __init__(self, study: RunStudy, options: Options) -> None:
        self._study, self.options = study, options
        self.witness: Witness | None = None
        self.pair: RanPair | None = None  # The last that was tried.
        self.rows, self.has_seen_difference = 0, False

    def through(self, frames: Any) -> None:
        for frame in frames:
            try:
                answers = [runner.answers(frame) for runner in self._study.runners]
            except InputError:
                continue
            if self.among(frame, RanPair(self._study, answers, self.options)) is not None:
                return

    def among(self, frame: Any, pair: RanPair) -> int | None:
        """The number of the row that became the witness: a flipped label first."""
        study, self.pair = self._study, pair
        self.rows += len(frame)
        severities = np.array([*pair.severities.values()])
        differing = np.flatnonzero(severities.any(axis=0))
        if len(differing):
            differing = differing[~study.outside(frame)[differing]]
        self.has_seen_difference |= len(differing) > 0
        for number in differing[np.lexsort(-severities[::-1, differing])[:_CANDIDATES]].tolist():
            row = rows_of(frame, [number])
            answers = [own for runner in study.runners if (own := study.confirmed(runner, row)) is not None]
            if len(answers) == 2 and (alone := RanPair(study, answers, self.options)).side(0, 0)["differs"]:
                values = input_of(row)
                self.witness = Witness(values, list(values.values()), alone.side(0, 0), alone.side(1, 0))
                return int(number)
        return None


def _proved(study: RunStudy, shared: Shared, proof: Result) -> Result:
    names = shortlist([type(step).__name__ for _, step in shared.steps], 4)
    lines = (
        f"shared: {names}, with the same state and code, as that is imported now; the rest is about their output",
        *proof.scope.lines,
    )
    scope = replace(proof.scope, lines=lines, brief=(lines[0], *proof.scope.brief) if proof.scope.brief else ())
    return replace(
        proof, scope=scope, level=Level.SHARED, obstacle=study.obstacle, comparison=None, study=None, proofs=()
    )


def _unproved(study: RunStudy, shared: Shared, search: _Search) -> Result:
    pair = search.pair
    scope = study.coverage(tuple(pair.severities), str(pair.cutoffs or "")) if pair else study.coverage(())
    reason = "" if search.witness else _why_unknown(study, shared, search)
    verdict, level = (
        Verdict.DIFFERENT if search.witness else Verdict.UNKNOWN,
        Level.SHARED if shared.steps else Level.RUN,
    )
    result = Result(verdict, search.witness, scope, "running", 0.0, search.witness is not None, reason)
    return replace(result, tol=study.options.tol or 0.0, level=level, obstacle=study.obstacle)


def _why_unknown(study: RunStudy, shared: Shared, search: _Search) -> str:
    if not search.rows:
        return "no rows were found that both models take; give --data"
    if search.has_seen_difference:
        return f"some rows differ, but a model {study.unsteady or 'does not answer so again'}"
    reason = f"the models agree on {search.rows:,} rows that were run"
    if shared.rests is None:
        return f"{reason}; {shared.why_not}" if shared.why_not else reason
    if shared.rests.verdict is Verdict.DIFFERENT:
        return f"{reason}; they differ on values that the shared steps may never give"
    return f"{reason}; behind the shared steps, {shared.rests.reason}"


def _row_counts(pair: RanPair) -> dict[str, Any]:
    differing = np.any([*pair.severities.values()], axis=0)
    flipped = positions(pair.severities["label"]) if "label" in pair.severities else None
    return {"rows": len(differing), "disagree": positions(differing), "flipped": flipped, "one_sided": []}
