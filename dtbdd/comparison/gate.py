"""Limits on how far a new model may stray from the old one."""

import math
from dataclasses import asdict, dataclass
from decimal import ROUND_CEILING, Context
from numbers import Real
from typing import Any

import numpy as np

from dtbdd.comparison.changes.outcomes import Outcomes
from dtbdd.comparison.gap import Gap
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.user_rows import UserRows
from dtbdd.errors import UndecidedError, UsageError
from dtbdd.text import counted
from ensembles.sums.classes import class_order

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


def flips_check(limit: float, outcomes: Outcomes | None) -> Check:
    """A row that only one model takes may or may not count as a flip."""
    if outcomes is None:
        return Check("max_flips", limit, "undecided", 0.0, 1.0, "the time ran out before all rows were checked")
    assert outcomes.flipped is not None
    flips, both = int(outcomes.flipped.sum()), int(outcomes.counted.sum())
    one = int(np.count_nonzero(outcomes.data.rejected[0] != outcomes.data.rejected[1]))
    lower, upper = (flips / (both + one), (flips + one) / (both + one)) if both + one else (0.0, 1.0)
    reason = f"{flips:,} of {counted(both + one, 'row')} flip, a share of {lower:.4g}"
    reason += f"; only one model takes {one:,} of the others" * bool(one)
    return Check("max_flips", limit, _status(lower, upper, limit), lower, upper, reason)


def gap_check(limit: float, gap: Gap | None, outcomes: Outcomes | None, doubt: str) -> Check:
    """In the outputs' own units. A `doubt` names inputs that the search has left out, and rules out a pass."""
    if gap is None:
        seen = 0.0 if outcomes is None else _largest_move(outcomes)
        reason = f"the outputs differ by {seen:.4g} on a row of the data" if seen > limit else _NO_GAP
        return Check("max_gap", limit, _status(seen, math.inf, limit), seen, math.inf, reason)
    own = gap.output or gap
    lower, upper = own.lower, own.upper
    where = "anywhere in scope" if gap.radius is None else "near the rows"
    reason = f"the outputs differ by at most {_rounded_up(upper):.4g} {where}, before the libraries' rounding"
    if lower > limit:
        reason = f"the outputs differ by {lower:.4g} on the worst input found {where.removeprefix('anywhere ')}"
    elif outcomes is not None and (seen := _largest_move(outcomes)) > limit:
        lower, upper, reason = seen, max(upper, seen), f"the outputs differ by {seen:.4g} on a row of the data"
    elif upper > limit:
        reason = f"the largest gap of the outputs {where} is from {lower:.4g} to {_rounded_up(upper):.4g}"
        advice = "try a longer --timeout" + ", or --near" * (gap.radius is None)
        reason += f"; {'the limit is within rounding of that' if upper - lower <= 1e-9 * max(lower, 1e-3) else advice}"
    elif doubt:
        return Check("max_gap", limit, "undecided", lower, math.inf, f"{reason}, but that assumes {doubt}")
    elif gap.assumes:
        reason += f"; that assumes {'; '.join(gap.assumes)}"
    return Check("max_gap", limit, _status(lower, upper, limit), lower, upper, reason)


def _rounded_up(bound: float) -> float:
    return float(Context(prec=4, rounding=ROUND_CEILING).create_decimal(repr(float(bound))))


def gap_doubt(comparison: Comparison, gap: Gap, rows: UserRows | None, strict: bool) -> str:
    """What a bound on the gap assumes, if that is too much for a gate to pass."""
    scope, classes = comparison.pair.cells.scope, class_order(*comparison.plain.models)
    doubts = list(gap.assumes) if strict or scope.doubt or scope.unshared else []
    if rows is not None and (one := np.count_nonzero((rows.rejected[0] != rows.rejected[1]) & ~rows.excluded)):
        doubts.append(f"no input like the {counted(int(one), 'row')} that only one model takes")
    if classes.objection or classes.caveats:
        doubts.append("that outputs in the same place stand for the same class, though the models' classes differ")
    return "; ".join(doubts)


def _largest_move(outcomes: Outcomes) -> float:
    """In the libraries' own arithmetic, on the rows in the user's domain."""
    if outcomes.outputs is None:
        return 0.0
    return float(np.ptp(outcomes.outputs[:, outcomes.counted & ~outcomes.data.excluded], axis=0).max(initial=0))
