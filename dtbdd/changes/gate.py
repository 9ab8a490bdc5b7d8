"""Limits on how far a new model may stray from the old one."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from dtbdd.changes.groupings import Grouping
from dtbdd.changes.outcomes import Outcomes
from dtbdd.comparison.gap import Gap
from dtbdd.errors import UndecidedError, UsageError
from dtbdd.study.python_calls import about_parting_rows
from dtbdd.study.study import Study
from dtbdd.text import counted, rounded_up

_NO_GAP = "the time ran out before the largest gap was bounded; try a longer --timeout"
_WORST_FIRST = "exceeded", "undecided", "passed"


@dataclass(frozen=True)
class Check:
    """One limit. What it limits lies from `lower` to `upper`."""

    name: str  # "max_gap" or "max_flips".
    limit: float
    status: str
    lower: float
    upper: float
    reason: str
    column: str | None = None  # If it is the limit in each group of this column. The figures are the worst group's.


@dataclass(frozen=True)
class Gate:
    """It is true if passed and false if exceeded; `bool` of an undecided one raises."""

    checks: tuple[Check, ...]

    @property
    def status(self) -> str:
        """One of "passed", "exceeded" and "undecided"."""
        return min((check.status for check in self.checks), key=_WORST_FIRST.index)

    def __bool__(self) -> bool:
        if self.status == "undecided":
            raise UndecidedError("the gate is undecided, so it is neither true nor false")
        return self.status == "passed"

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, "checks": [*map(asdict, self.checks)]}


def check_limits(max_gap: float | None, max_flips: float | None) -> None:
    if max_gap is not None and not (isinstance(max_gap, Real) and 0 <= max_gap < math.inf):
        raise UsageError(f"--max-gap is a number, zero or more, not {max_gap!r}")
    if max_flips is not None and not (isinstance(max_flips, Real) and 0 <= max_flips <= 1):
        raise UsageError(f"--max-flips is a share of the rows, from 0 to 1, not {max_flips!r}")


def _status(lower: float, upper: float, limit: float) -> str:
    return "exceeded" if lower > limit else "passed" if upper <= limit else "undecided"


def flips_checks(limit: float, outcomes: Outcomes | None, study: Study, groupings: Sequence[Grouping]) -> list[Check]:
    """For all rows, and then for each way to group them."""
    by_group = [] if outcomes is None else [group_flips_check(limit, outcomes, own) for own in groupings]
    return [flips_check(limit, outcomes, study), *by_group]


def undecided(checks: Sequence[Check], why: str) -> list[Check]:
    """For figures that are no measure of the models."""
    return [replace(own, status="undecided", reason=f"{own.reason}, but {why}") for own in checks]


def flips_check(limit: float, outcomes: Outcomes | None, study: Study) -> Check:
    """A row on which one model raises and the other answers is a flip."""
    if outcomes is None:
        return Check("max_flips", limit, "undecided", 0.0, 1.0, "the time ran out before all rows were checked")
    assert outcomes.flipped is not None
    data = outcomes.data
    one_sided = int(outcomes.one_sided.sum())
    flips, rows = int(outcomes.flipped.sum()) + one_sided, int(outcomes.counted.sum()) + one_sided
    share = flips / rows if rows else 0.0
    reason = f"{flips:,} of {counted(rows, 'row')} get another label, a share of {share:.4g}"
    if one_sided:
        reason += f"; that counts {one_sided:,} that only one model takes"
    if rows < data.count:
        reason += f"; {data.count - rows:,} more are rejected"
    assumptions = [*study.assumptions_on_rows, *data.mostly_rejected(), *about_parting_rows(data, study.models)]
    if share <= limit and (assumptions or not rows):
        assumed = list(dict.fromkeys(own.assumed for own in assumptions))
        return _assuming(Check("max_flips", limit, "passed", share, 1.0, reason), assumed)
    return Check("max_flips", limit, _status(share, share, limit), share, share, reason)


def group_flips_check(limit: float, outcomes: Outcomes, grouping: Grouping) -> Check:
    """What the limit on all rows assumes is said there, and keeps the gate from passing."""
    assert outcomes.flipped is not None
    flips, rows = (
        np.bincount(grouping.places[marked | outcomes.one_sided], minlength=len(grouping.values))
        for marked in (outcomes.flipped, outcomes.counted)
    )
    shares = flips / np.maximum(rows, 1)
    worst = int(np.where(rows > 0, shares, -1).argmax())
    share, where = float(shares[worst]), grouping.name(grouping.values[worst])
    reason = (
        f"{flips[worst]:,} of {counted(int(rows[worst]), 'row')} with {where} get another label, a share of {share:.4g}"
    )
    others = int(np.count_nonzero(shares > limit)) - 1
    if others > 0:
        reason += f"; it is also exceeded in {counted(others, 'other group')}"
    elif share <= limit:
        reason += "; no group has a larger one"
    return Check("max_flips", limit, _status(share, share, limit), share, share, reason, grouping.column)


def gap_check(limit: float, gap: Gap | None, outcomes: Outcomes | None) -> Check:
    """In the outputs' own units, with the libraries' rounding."""
    seen = 0.0 if outcomes is None else _largest_move(outcomes)
    on_a_row = f"the outputs differ by {seen:.4g} on a row of the data"
    if gap is None:
        reason = on_a_row if seen > limit else _NO_GAP
        return Check("max_gap", limit, _status(seen, math.inf, limit), seen, math.inf, reason)
    own = gap.in_outputs
    lower, upper = own.lower, math.inf if own.rounding is None else own.upper + own.rounding
    if lower > limit:
        where = "in scope" if gap.radius is None else "near the rows"
        reason = f"the outputs differ by {lower:.4g} on the worst input found {where}"
        return Check("max_gap", limit, "exceeded", lower, upper, reason)
    if seen > limit:
        return Check("max_gap", limit, "exceeded", seen, max(upper, seen), on_a_row)
    if gap.rejection is not None:
        what = (gap.rejection.left | gap.rejection.right)["rejects"]
        return Check("max_gap", limit, "exceeded", math.inf, math.inf, f"only one model answers, for {what}")
    if upper > limit:
        return Check("max_gap", limit, "undecided", lower, upper, _why_open(limit, own, upper))
    reason = f"the outputs differ by at most {rounded_up(upper, 4)} {gap.scope.everywhere}"
    passed = Check("max_gap", limit, "passed", lower, upper, reason)
    return _assuming(replace(passed, upper=math.inf), gap.assumes) if gap.assumes else passed


def _why_open(limit: float, gap: Gap, upper: float) -> str:
    where = "in scope" if gap.radius is None else "near the rows"
    reason = f"the largest gap of the outputs {where} is from {gap.lower:.4g} to {rounded_up(upper, 4)}"
    if gap.upper <= limit or gap.upper - gap.lower <= 1e-9 * max(gap.lower, 1e-3):
        return f"{reason}; the limit is within the libraries' rounding of that"
    return f"{reason}; try a longer --timeout" + (", or --near" if gap.radius is None else "")


def _assuming(check: Check, assumed: Sequence[str]) -> Check:
    """No gate passes by something that is not proved."""
    reason = f"{check.reason}, but that assumes {'; '.join(assumed)}" if assumed else check.reason
    return replace(check, status="undecided", reason=reason)


def _largest_move(outcomes: Outcomes) -> float:
    """In the libraries' own arithmetic, on the rows in the user's domain."""
    if outcomes.outputs is None:
        return 0.0
    return float(np.ptp(outcomes.outputs[:, outcomes.counted & ~outcomes.data.excluded], axis=0).max(initial=0))
