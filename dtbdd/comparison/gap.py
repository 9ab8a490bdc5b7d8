"""How far apart two models' scores can get."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dtbdd.checkers.result import Coverage, Witness, strict
from dtbdd.checkers.wording import scope_lines, witness_lines
from dtbdd.comparison.compare import listen
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.realising import real_point
from dtbdd.comparison.scope_text import coverage
from dtbdd.comparison.witnesses import witness_at
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.floats import round_down
from ensembles.engines.gaps import largest_gap
from ensembles.sums.linked import score_question
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import numeric_leaves

if TYPE_CHECKING:
    from dtbdd.comparison.user_rows import UserRows


@dataclass(frozen=True)
class Gap:
    """The largest |difference| of the scores lies between `lower`, which `witness` attains, and the proved `upper`."""

    lower: float
    upper: float
    witness: Witness
    scope: Coverage
    seconds: float
    rounding: float | None = None  # How much the libraries' own rounding can add to it; unknown after the link.
    before_link: bool = False
    assumes: tuple[str, ...] = ()  # What narrows the scope although the user did not ask for it.
    wrapped: bool = False  # It is between the outputs of wrappers, such as calibrated probabilities.

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, to nine digits."""
        return self.upper <= self.lower * (1 + 1e-9)

    def to_dict(self) -> dict[str, Any]:
        plain = {"lower": self.lower, "upper": self.upper, "exact": self.exact, "seconds": self.seconds}
        return strict(plain | {"rounding": self.rounding, "before_link": self.before_link, "assumes": self.assumes}) | {
            "witness": self.witness.to_dict()
        }

    @property
    def summary(self) -> str:
        bounds = f"{self.lower:.7g} (proved)" if self.exact else f"at least {self.lower:.7g}, at most {self.upper:.7g}"
        link = ", before the link" if self.before_link else ", after the link" * (self.rounding is None or self.wrapped)
        amount = f"up to {self.rounding:.3g}" if self.rounding else "to it" if self.rounding is None else "nothing"
        assumed = f". It assumes {'; '.join(self.assumes)}" * bool(self.assumes)
        return f"{bounds}{link}; the libraries' own rounding can add {amount}{assumed}"

    def lines(self) -> list[str]:
        return [f"Largest score gap: {self.summary}", *(witness_lines(self.witness) if self.lower else [])]

    def __str__(self) -> str:
        return "\n".join(self.lines() + scope_lines(self.scope))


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
    left, right, budget = load(a, trust_pickle), load(b, trust_pickle), Budget(timeout, jobs=jobs)
    numbers_as_labels = numeric_leaves(left) is not None and numeric_leaves(right) is not None
    comparison = Comparison(left, right, "all" if numbers_as_labels else "score", None, domain)
    listen(comparison, budget, progress)
    return gap_of(comparison, budget)


def gap_of(comparison: Comparison, budget: Budget, data: "UserRows | None" = None) -> Gap:
    question = comparison.scores or score_question(comparison.pair, None)
    lower, upper, point = largest_gap(question, budget)
    target, near = (data and data.nearest(comparison, point)) or (comparison.pair.cells.plain_point, None)
    if comparison.pair.cells.has_unknowns:
        lower, point = _attained(comparison, question, point)
    else:
        point = _towards(target, question, point)
    witness = witness_at(comparison, point, near)
    assert witness is not None
    scope, rounding = comparison.pair.cells.scope, question.known_rounding
    assumes = [caveat.summary for caveat in scope.caveats] + ["float32 inputs only"] * scope.narrows_to_float32
    assumes += ["the same category codes for both"] * bool(scope.doubt)
    assumes += ["no category that only one model takes"] * bool(scope.unshared)
    covered = coverage(comparison.pair, ("score",), question)
    links = question.before_link, tuple(assumes), question.wrapped
    return Gap(lower, upper, witness, covered, budget.elapsed, rounding, *links)


def _attained(comparison: Comparison, question: ScoreQuestion, point: Array) -> tuple[float, Array]:
    """The largest gap that is found at a real point, where that at `point` may rest on free counters."""

    def gaps(points: Array) -> Array:
        return np.asarray(np.abs(question.gaps(question.leaves(points))).max(axis=1))

    points = np.array([real_point(comparison.pair.cells, gaps, point, Budget()), *comparison.points])
    best = points[gaps(points).argmax()]
    if question.after_link:
        return float(gaps(best[None])[0]), best
    leaves = question.leaves(best[None])
    return round_down(max(abs(question.exact_gap(leaves, 0, at)) for at in range(len(question.differences)))), best


def _towards(target: Array, question: ScoreQuestion, point: Array) -> Array:
    """The point nearest to `target` at the same leaves, and so with the same gap. It has NaN only if they need it."""
    box, plain, nan = Box(question.trees.grid), point.copy(), question.pair.cells.nan_cell
    for leaf in question.trees.leaves(point[None])[:, 0].tolist():
        question.trees.narrow_to(box, leaf)
    for axis in np.flatnonzero(point != target).tolist():
        live, aim = box.live(axis), int(target[axis])
        live = (live & ~(1 << int(nan[axis])) if nan[axis] >= 0 else live) or live
        above = live >> aim
        plain[axis] = aim + (above & -above).bit_length() - 1 if above else live.bit_length() - 1
    return plain
