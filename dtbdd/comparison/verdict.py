"""The whole verdict: the user's rows first, then an engine's answer, then all that a proof leaves open."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.checkers.protocol import Engine, Verdict
from dtbdd.checkers.result import Result
from dtbdd.checkers.wording import difference_text
from dtbdd.comparison.deciding import decide, different, export_remedy
from dtbdd.comparison.int64_frames import int64_caveats, on_int64_frames
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.step_caveats import mixed_frames_caveats, none_caveats
from dtbdd.comparison.witnesses import evaluate, unshared_witness
from dtbdd.errors import LimitError, ScopeError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from ensembles.engines.registry import engine_named

if TYPE_CHECKING:
    from dtbdd.comparison.user_rows import UserRows

_FLOAT64_STEPS = 1_500


def from_data(comparison: Comparison, data: "UserRows", severities: dict[str, Array], budget: Budget) -> Result | None:
    """The result for the row in scope on which the models differ most, a flipped label first."""
    counted = [severity * ~data.excluded for severity in severities.values()]
    if not any(severity.any() for severity in counted):
        return None
    number = int(np.lexsort([-severity for severity in counted[::-1]])[0])
    row = data.row(number)
    wider = comparison.within(data.domain_with(row))
    witness = evaluate(wider, row)
    if witness is None or not witness.left["differs"]:
        return None
    wider.points += list(wider.pair.cells.nearest_points([values[[number]] for values in data.columns]))
    result = different(wider, witness, "data", budget)
    return _with_line(result, f"{_data_line(data)}; the witness is row {number + 1:,}, counted from 1")


def from_engine(
    comparison: Comparison, engine: Engine, budget: Budget, strict: bool, data: "UserRows | None" = None
) -> Result:
    """The engine's verdict. It stays "equivalent" only if nothing that its scope leaves out says otherwise."""
    result, scope = decide(comparison, engine, budget, data), comparison.pair.cells.scope
    if result.verdict is Verdict.UNKNOWN and comparison.on_diagrams and not budget.expired:
        with suppress(LimitError):  # No order suits the diagrams, but the trees may be within the limits.
            return from_engine(comparison.as_trees(), engine, budget, strict, data)
    if result.verdict is not Verdict.DIFFERENT:
        if witness := unshared_witness(comparison):
            result = different(comparison, witness, "scope", budget)
        elif comparison.classes.objection:
            raise ScopeError(comparison.classes.objection)
    if result.verdict is Verdict.EQUIVALENT and (whole := on_int64_frames(comparison)) is not None:
        found = decide(whole, engine, budget)
        result = result if found.verdict is Verdict.EQUIVALENT else found
    if result.verdict is Verdict.EQUIVALENT:
        result = _unknown(result, scope.doubt) if scope.doubt else _with_caveats(result, comparison, budget, data)
    if strict and result.caveats:
        named = "; ".join(caveat.summary for caveat in result.caveats)
        result = _unknown(result, f"--strict takes no proof with a caveat: {named}")
        result = replace(result, remedy=export_remedy(comparison))
    result = replace(result, seconds=budget.elapsed)
    return result if data is None else _with_line(result, _data_line(data))


def _unknown(result: Result, reason: str) -> Result:
    return replace(result, verdict=Verdict.UNKNOWN, exact=False, reason=reason)


def _with_line(result: Result, line: str) -> Result:
    return replace(result, scope=replace(result.scope, lines=(*result.scope.lines, line)))


def _data_line(data: "UserRows") -> str:
    left_out = (data.excluded, "outside the domain"), (data.skipped & ~data.excluded, "that a model rejects")
    less = (f", less {rows.sum():,} {why}" for rows, why in left_out if rows.any())
    return f"data: {data.count:,} rows{''.join(less)}"


def _with_caveats(result: Result, comparison: Comparison, budget: Budget, data: "UserRows | None") -> Result:
    caveats = [] if result.exact else [Caveat("ties", result.reason, "--on score" * (comparison.scores is not None))]
    if comparison.pair.cells.scope.narrows_to_float32:
        found = _in_dtype(comparison, "float64", budget)
        if found is not None and found.verdict is Verdict.UNKNOWN and budget.timed_out:
            return _unknown(result, "the time ran out for float64 inputs; float32 ones are proved (--dtype float32)")
        if found is not None and not (found.verdict is Verdict.EQUIVALENT and found.exact >= result.exact):
            reads = "A model reads float64, and on such inputs"
            caveats.append(_dtype_caveat("float32", reads, "--dtype float32", found))
    two_readings = any(m.on_float32 for m in comparison.given) and not any(m.float64_only for m in comparison.given)
    if comparison.pair.cells.scope.domain.dtype is None and two_readings:
        found = _in_dtype(comparison, "float32", budget)
        if found is not None and found.verdict is Verdict.UNKNOWN and budget.timed_out:
            return _unknown(result, "the time ran out for float32 frames; float64 ones are proved")
        if found is not None and not (found.verdict is Verdict.EQUIVALENT and found.exact >= result.exact):
            reads = "A pipeline computes in its frame's type, and on float32 frames"
            caveats.append(_dtype_caveat("frames", reads, "--dtype float64", found))
        else:
            caveats += mixed_frames_caveats(comparison)
    if all(model.stages for model in comparison.given):
        caveats += none_caveats(comparison)
    caveats += int64_caveats(comparison)
    caveats += comparison.pair.cells.scope.caveats
    scores, reach = comparison.scores, (result.proved_gap or 0) + (result.rounding or 0)
    if scores and comparison.tol is not None and reach > result.tol and not scores.twins:
        detail = f"With the libraries' own rounding, the scores are only proved to be within {reach:.3g}."
        caveats.append(Caveat("rounding", detail, "a --tol above that"))
    if "label" not in comparison.questions:
        caveats += comparison.classes.caveats
    if data is not None and len(rows := np.flatnonzero((data.rejected[0] != data.rejected[1]) & ~data.excluded)):
        word = "left" if data.rejected[0][rows[0]] else "right"
        detail = f"Only one model takes {len(rows):,} of the data's rows; the {word} one rejects row {rows[0] + 1:,}."
        caveats.append(Caveat("data", detail, "a --domain without them"))
    return replace(result, caveats=tuple(caveats))


def _in_dtype(comparison: Comparison, dtype: str, budget: Budget) -> Result | None:
    """The verdict on inputs of this type, or None if those put the very same question."""
    try:
        wide = comparison.within(replace(comparison.pair.cells.scope.domain, dtype=dtype))
    except (ScopeError, OutOfBudget) as error:
        return Result(Verdict.UNKNOWN, None, comparison.scope, "", 0.0, reason=str(error))
    if wide.pair.trees.same_as(comparison.pair.trees):
        return None
    steps = budget if wide.exact_leaves else budget.steps(_FLOAT64_STEPS)
    return decide(wide, engine_named("auto"), steps.part(listener=lambda *_: None), explain=False)


def _dtype_caveat(kind: str, reads: str, remedy: str, found: Result) -> Caveat:
    if found.witness is None:
        return Caveat(kind, f"{reads} the two are not proved to agree.", remedy)
    detail = f"{reads} the two differ: {difference_text(found.witness)}."
    return Caveat(kind, detail, remedy, found.witness.input)
