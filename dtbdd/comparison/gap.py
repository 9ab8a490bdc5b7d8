"""How far apart two models' scores can get."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtbdd import files
from dtbdd.checkers.result import Coverage, Witness, strict
from dtbdd.checkers.wording import scope_lines, witness_lines
from dtbdd.comparison.compare import check_certificate_path, listen
from dtbdd.comparison.questions import Comparison, domain_for_data
from dtbdd.comparison.realising import real_point
from dtbdd.comparison.scope_text import coverage
from dtbdd.comparison.witnesses import evaluate, witness_at
from dtbdd.deadline import until
from dtbdd.errors import UsageError
from dtbdd.formats.load import load
from dtbdd.running.arguments import Jobs
from dtbdd.running.budget import Budget, Listener
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.floats import round_down
from ensembles.engines.gaps import Extent, largest_gap
from ensembles.engines.output_gaps import output_measure
from ensembles.engines.probe import sample
from ensembles.engines.unlike_links import unlike_measure
from ensembles.engines.worst_case import LargestSize, Measure, improved, worst_within
from ensembles.sums.linked import score_question
from ensembles.sums.outputs import link_of
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import numeric_leaves
from ensembles.sums.terms import Terms

if TYPE_CHECKING:
    from dtbdd.comparison.near_rows import Neighbourhoods
    from dtbdd.comparison.user_rows import UserRows

_RAW_SHARE = 0.9
_OUTPUT_STEPS = 700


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
    after_link: bool = False
    row: int | None = None  # If only inputs near the data count, the row that the witness is near to, from 0.
    radius: float | None = None
    output: "Gap | None" = None  # If asked for, and there is a link: the same for the outputs after it.

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, to nine digits."""
        return self.upper <= self.lower * (1 + 1e-9)

    def to_dict(self) -> dict[str, Any]:
        keys = "lower upper exact seconds rounding before_link assumes row radius"
        nested = {"witness": self.witness.to_dict(), "output": self.output and self.output.to_dict()}
        return strict({key: getattr(self, key) for key in keys.split()}) | nested

    @property
    def summary(self) -> str:
        bounds = f"{self.lower:.7g} (proved)" if self.exact else f"at least {self.lower:.7g}, at most {self.upper:.7g}"
        link = ", before the link" if self.before_link else ", after the link" * self.after_link
        amount = f"up to {self.rounding:.3g}" if self.rounding else "to it" if self.rounding is None else "nothing"
        assumed = f". It assumes {'; '.join(self.assumes)}" * bool(self.assumes)
        link += "" if self.row is None else f", near row {self.row + 1:,} (counted from 1)"
        return f"{bounds}{link}; the libraries' own rounding can add {amount}{assumed}"

    def lines(self) -> list[str]:
        lines, near = [], "" if self.radius is None else f" within {self.radius:g} of the quantiles around a row"
        for what, gap in ("score", self), ("output", self.output):
            if gap is not None:
                lines.append(f"Largest {what} gap{near}: {gap.summary}")
                lines += witness_lines(gap.witness) if gap.lower else []
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines() + scope_lines(self.scope))


class Limit(NamedTuple):
    """A gap in the outputs' own units, and the time for finding out whether it is exceeded."""

    gap: float
    budget: Budget


def max_gap(
    a: Any,
    b: Any,
    domain: Domain | None = None,
    timeout: float | None = 60,
    jobs: Jobs = None,
    *,
    near: Any = None,
    radius: float | None = None,
    output: bool = False,
    trust_pickle: bool = False,
    progress: Listener | None = None,
    certificate: files.StrPath | None = None,
) -> Gap:
    """The largest |difference| between the scores of `a` and `b`, over all outputs and all inputs in scope.

    With `near`, rows as `compare` takes them for `data`, only inputs around those rows count: each number may move by
    the share `radius` of its column's quantiles. With `output`, the result's `output` is the gap after the link.
    The other arguments are those of `compare`. At the time-out the bounds still hold, but may not meet.
    The file `certificate` gets a proof of `upper`.
    """
    check_certificate_path(certificate, a, b, near)
    left, right, budget = load(a, trust_pickle), load(b, trust_pickle), Budget(timeout, jobs=jobs)
    if near is not None:
        from dtbdd.tables import opened

        near = opened(near)
    domain = domain_for_data(domain, near, left, right)
    numbers_as_labels = numeric_leaves(left) is not None and numeric_leaves(right) is not None
    comparison = Comparison(left, right, "all" if numbers_as_labels else "score", None, domain)
    listen(comparison, budget, progress)
    if (near is None) != (radius is None):
        raise UsageError("near and radius go together: give the rows, and how far from them to look")
    rows = None
    if near is not None:
        from dtbdd.comparison.user_rows import UserRows

        rows = UserRows(near, comparison.pair.cells.scope)
    gap = gap_of(comparison, budget, rows, radius, output)
    if certificate is not None:
        from dtbdd.comparison.certified_gap import Bound, of_gap

        text, _ = of_gap(Bound(comparison, gap.upper, rows, radius), (left, right), Budget(timeout), gap)
        files.write(certificate, text)
    return gap


def gap_of(
    comparison: Comparison,
    budget: Budget,
    data: "UserRows | None" = None,
    radius: float | None = None,
    output: bool = False,
    limit: Limit | None = None,
) -> Gap:
    """The gap everywhere, or with a `radius` around the rows of `data`."""
    near = None
    if data is not None and radius is not None:
        from dtbdd.comparison.near_rows import Neighbourhoods

        comparison = comparison.within(data.domain_with_all())
        data.severities(comparison)  # It finds the rows that a multiway split rejects.
        near = Neighbourhoods(data, comparison.pair.cells, radius)
    question = comparison.scores or score_question(comparison.plain, None)
    output = output and question.before_link and link_of(comparison.pair.models[0]) != "argmax"
    share = budget.part(budget.remaining * (_RAW_SHARE if output else 1))
    counters = comparison.pair.cells.has_unknowns
    if near is None:
        extent, window = largest_gap(question, share), 0
        if counters:
            lower, point = _attained(comparison, question, extent.point)
            extent = Extent(lower, extent.upper, point)
        elif not (question.before_link or question.after_link):
            extent = _settled(extent, LargestSize(), question.differences, limit)
    elif question.after_link:
        extent, window = worst_within(*unlike_measure(question), near.windows, share)
    else:
        extent, window = worst_within(LargestSize(), question.differences, near.windows, share)
    gap = _gap(comparison, question, extent, data, near, window)
    if output:
        with until(math.inf):  # The raw gap is known by now, and must not be lost.
            measure, sums = output_measure(question, extent.upper)
        if counters and near is None:  # Only this point is known to be real.
            extent = improved(Extent(-1.0, measure.bound(sums), extent.point), measure, sums, extent.point[None])
        elif near is None:
            starts = np.vstack([extent.point, sample(comparison.pair.cells, 512, np.random.default_rng(0))])
            best = improved(Extent(-1.0, 0.0, extent.point), measure, sums, starts)
            extent = _settled(measure.search(sums, best, budget.steps(_OUTPUT_STEPS)), measure, sums, limit)
        else:
            extent, window = worst_within(measure, sums, near.windows, budget)
        linked = _gap(comparison, question, extent, data, near, window)
        gap = replace(gap, output=replace(linked, rounding=None, before_link=False, after_link=True))
    return replace(gap, seconds=budget.elapsed)


def _settled(extent: Extent, measure: Measure, sums: list[Terms], limit: Limit | None) -> Extent:
    """If the limit lies between the bounds, a search only above it, which is far less work than closing them."""
    if limit is None or not extent.lower <= limit.gap < extent.upper:
        return extent
    floor = max(extent.lower, limit.gap * (1 - 1e-9))  # A search's bound may end a hair above its floor.
    found = measure.search(sums, extent._replace(lower=floor), limit.budget)
    return (found if found.lower > floor else extent)._replace(upper=min(extent.upper, found.upper))


def _gap(
    comparison: Comparison,
    question: ScoreQuestion,
    extent: Extent,
    data: "UserRows | None",
    near: "Neighbourhoods | None",
    window: int,
) -> Gap:
    if near is None:
        target, like = (data and data.nearest(comparison, extent.point)) or (comparison.pair.cells.plain_point, None)
        point = extent.point if comparison.pair.cells.has_unknowns else _towards(target, question, extent.point)
        witness = witness_at(comparison, point, like)
    else:
        point = _towards(near.windows.centre[window], question, extent.point)
        inside = (near.windows.low[window] <= point) & (point <= near.windows.high[window])
        witness = evaluate(comparison, near.row(window, np.where(inside, point, extent.point)))
    assert witness is not None
    scope, rounding = comparison.pair.cells.scope, question.known_rounding
    assumes = [caveat.summary for caveat in scope.caveats] + ["float32 inputs only"] * scope.narrows_to_float32
    assumes += ["the same category codes for both"] * bool(scope.doubt)
    assumes += ["no category that only one model takes"] * bool(scope.unshared)
    if near is not None and any(side.model.link.jumps for side in question.sides):
        rounding = None  # That search is about the exact outputs.
    covered = coverage(comparison.pair, ("score",), question)
    units = question.before_link, tuple(assumes), question.after_link
    gap = Gap(extent.lower, extent.upper, witness, covered, 0.0, rounding, *units)
    return gap if near is None else replace(gap, row=int(near.rows[window]), radius=near.radius)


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
