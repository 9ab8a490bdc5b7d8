"""How far apart two models' scores can get."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.app.compare import listen
from dtbdd.app.comparison import Comparison
from dtbdd.app.coverage import coverage
from dtbdd.app.load import load
from dtbdd.checkers.arguments import Jobs, check_jobs
from dtbdd.checkers.budget import Budget, Listener
from dtbdd.checkers.result import Coverage, Witness, strict
from dtbdd.checkers.wording import scope_lines, witness_lines
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from ensembles.engines.gaps import largest_gap
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import numeric_leaves


@dataclass(frozen=True)
class Gap:
    """The largest |difference| of the scores lies between `lower`, which `witness` attains, and the proved `upper`."""

    lower: float
    upper: float
    witness: Witness
    scope: Coverage
    seconds: float

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, to nine digits."""
        return self.upper <= self.lower * (1 + 1e-9)

    def to_dict(self) -> dict[str, Any]:
        plain = {"lower": self.lower, "upper": self.upper, "exact": self.exact, "seconds": self.seconds}
        return strict(plain) | {"witness": self.witness.to_dict()}

    def _lines(self) -> list[str]:
        bounds = f"{self.lower:.7g} (proved)" if self.exact else f"at least {self.lower:.7g}, at most {self.upper:.7g}"
        return [f"Largest score gap: {bounds}", *(witness_lines(self.witness) if self.lower else [])]

    def __str__(self) -> str:
        return "\n".join(self._lines() + scope_lines(self.scope))


def max_gap(
    a: Any,
    b: Any,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    trust_pickle: bool = False,
    progress: Listener | None = None,
) -> Gap:
    """The largest |difference| between the scores of `a` and `b`, over all outputs and all inputs in scope.

    The arguments are those of `compare`. At the time-out the bounds still hold, but may not meet.
    """
    check_jobs(jobs)
    left, right, budget = load(a, trust_pickle), load(b, trust_pickle), Budget(timeout)
    numbers_as_labels = numeric_leaves(left) is not None and numeric_leaves(right) is not None
    comparison = Comparison(left, right, "all" if numbers_as_labels else "score", None, domain)
    listen(comparison, budget, progress)
    return gap_of(comparison, budget, jobs)


def gap_of(comparison: Comparison, budget: Budget, jobs: Jobs) -> Gap:
    question = comparison.scores or ScoreQuestion(comparison.pair, None)
    lower, upper, point = largest_gap(question, budget, jobs)
    witness = comparison.witness(_without_needless_nan(question, point))
    assert witness is not None
    return Gap(lower, upper, witness, coverage(comparison.pair, ("score",), question.after_link), budget.elapsed)


def _without_needless_nan(question: ScoreQuestion, point: Array) -> Array:
    """A point at the same leaves, and so with the same gap, that has a number wherever they allow one."""
    missing = np.flatnonzero(point == question.pair.cells.nan_cell).tolist()
    if not missing:
        return point
    box, plain = Box(question.trees.grid), point.copy()
    for leaf in question.trees.leaves(point[None])[:, 0].tolist():
        question.trees.narrow_to(box, leaf)
    for axis in missing:
        live = box.live(axis)
        plain[axis] = (live & -live).bit_length() - 1  # The NaN cell is the last.
    return plain
