"""How far apart two models' scores can get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Coverage, Witness, strict
from dtbdd.checkers.wording import scope_lines, witness_lines
from dtbdd.comparison.on_rows import severities_of
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.realising import real_point
from dtbdd.comparison.rejecting import find_rejection, rejected_row
from dtbdd.comparison.scope_text import coverage
from dtbdd.comparison.witnesses import evaluate, witness_at
from dtbdd.deadline import until
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.floats import round_down
from dtbdd.study.narrowings import near_rows
from dtbdd.study.readings import Reading
from dtbdd.study.side_conditions import settle
from ensembles.engines.gaps import Extent, largest_gap
from ensembles.engines.output_gaps import output_measure
from ensembles.engines.probe import sample
from ensembles.engines.unlike_links import unlike_measure
from ensembles.engines.worst_case import LargestSize, Measure, improved, worst_within
from ensembles.sums.classes import class_order
from ensembles.sums.linked import score_question
from ensembles.sums.output_bounds import output_rounding
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import link_of, numeric_leaves
from ensembles.sums.terms import Terms

if TYPE_CHECKING:
    from dtbdd.study.near_rows import Neighbourhoods
    from dtbdd.study.user_rows import UserRows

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
    rounding: float | None = None  # How much the libraries' own rounding can add to it, if that is known.
    before_link: bool = False
    assumes: tuple[str, ...] = ()  # What the bound rests on, although it is not proved and nobody stated it.
    after_link: bool = False
    row: int | None = None  # If only inputs near the data count, the row that the witness is near to, from 0.
    radius: float | None = None
    output: "Gap | None" = None  # If asked for, and there is a link: the same for the outputs after it.
    rejection: Witness | None = None  # An input in the domain on which one model raises and the other answers.

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, to nine digits."""
        return self.upper <= self.lower * (1 + 1e-9)

    @property
    def in_outputs(self) -> "Gap":
        return self.output or self

    def to_dict(self) -> dict[str, Any]:
        keys = "lower upper exact seconds rounding before_link assumes row radius"
        return strict({key: getattr(self, key) for key in keys.split()}) | {
            "witness": self.witness.to_dict(),
            "output": self.output and self.output.to_dict(),
            "rejection": self.rejection and self.rejection.to_dict(),
        }

    @property
    def summary(self) -> str:
        bounds = f"{self.lower:.7g} (proved)" if self.exact else f"at least {self.lower:.7g}, at most {self.upper:.7g}"
        link = ", before the link" if self.before_link else ", after the link" * self.after_link
        amount = f"up to {self.rounding:.3g}" if self.rounding else "to it" if self.rounding is None else "nothing"
        assumed = f". It assumes {'; '.join(self.assumes)}" if self.assumes else ""
        link += "" if self.row is None else f", near row {self.row + 1:,} (counted from 1)"
        return f"{bounds}{link}; the libraries' own rounding can add {amount}{assumed}"

    def lines(self) -> list[str]:
        lines, near = [], "" if self.radius is None else f" within {self.radius:g} of the quantiles around a row"
        for what, gap in ("score", self), ("output", self.output):
            if gap is not None:
                lines.append(f"Largest {what} gap{near}: {gap.summary}")
                lines += witness_lines(gap.witness) if gap.lower else []
        if self.rejection is not None:
            lines += ["That leaves out inputs that only one model takes, such as:", *witness_lines(self.rejection)]
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines() + scope_lines(self.scope))


class Limit(NamedTuple):
    """A gap in the outputs' own units, and the time for finding out whether it is exceeded."""

    gap: float
    budget: Budget


class GapSearch:
    """The inquiry how far apart the scores can get: anywhere, or if the options say so, near the rows `around`.

    With a `limit` it ends once that is exceeded.
    """

    def __init__(
        self,
        study: ChangeStudy,
        around: "UserRows | None",
        budget: Budget,
        output: bool,
        limit: Limit | None = None,
    ) -> None:
        self.study, self.around, self._budget, self._output, self._limit = study, around, budget, output, limit
        self.radius = study.options.near
        self.readings = study.readings
        if around is not None and self.radius is not None:
            self.readings = [study.on_data if around is study.rows else study.reading_for(around.source)]
        self.found: dict[Reading, Gap] = {}

    def largest(self) -> Gap:
        study = self.study
        assumptions = list(study.assumptions if self.radius is None else study.assumptions_on_rows)
        classes = class_order(*self.comparison(self.readings[0]).plain.models)
        if classes.objection or classes.caveats:
            assumptions.append(Caveat("classes", classes.objection or classes.caveats[0].detail))
        gap = settle(self, self.readings, assumptions)
        if self.around is not None and self.radius is not None:
            gap = self.assuming(gap, list(self.around.mostly_rejected()))
        further = [] if self.radius is None else [near_rows(self.radius)]
        return replace(gap, scope=study.coverage(gap.scope, *further), seconds=self._budget.elapsed)

    def comparison(self, reading: Reading) -> Comparison:
        comparison = self.study.comparison(reading)
        if self.around is None or self.radius is None:
            return comparison
        return comparison.within(self.around.domain_with_all())

    def ask(self, reading: Reading) -> Gap:
        comparison = self.comparison(reading)
        gap = self._known(comparison) or self._searched(comparison)
        rejection = self._rejection(comparison)
        if isinstance(rejection, Caveat):
            gap, rejection = self.assuming(gap, [rejection]), None
        self.found[reading] = replace(gap, rejection=rejection)
        return self.found[reading]

    def _known(self, comparison: Comparison) -> Gap | None:
        """Readings often put the very same question."""
        for reading, gap in self.found.items():
            if self.comparison(reading).pair.trees.same_as(comparison.pair.trees):
                return gap
        return None

    def _searched(self, comparison: Comparison) -> Gap:
        near = None
        if self.around is not None and self.radius is not None:
            from dtbdd.study.near_rows import Neighbourhoods

            severities_of(comparison, self.around)  # It finds the rows that a multiway split rejects.
            near = Neighbourhoods(self.around, comparison.pair.cells, self.radius)
        share = self._budget.part(self._budget.remaining / (len(self.readings) - len(self.found)))
        return gap_of(comparison, share, self.around, near, self._output, self._limit)

    def _rejection(self, comparison: Comparison) -> Witness | Caveat | None:
        if self.around is None or self.radius is None:
            return find_rejection(comparison)
        rows = np.flatnonzero(self.around.one_sided(comparison.given) & ~self.around.excluded).tolist()
        if not rows:
            return None
        return rejected_row(comparison, self.around.row(rows[0]), int(self.around.rejected[1][rows[0]]))

    def standing(self, answer: Gap) -> Verdict:
        """Bounds always hold, so only a limit can be refuted."""
        if self._limit is not None and (answer.in_outputs.lower > self._limit.gap or answer.rejection is not None):
            return Verdict.DIFFERENT
        return Verdict.EQUIVALENT

    def joined(self, proofs: list[Gap]) -> Gap:
        outputs = [gap.output for gap in proofs if gap.output is not None]
        rejection = next((gap.rejection for gap in proofs if gap.rejection is not None), None)
        return replace(_widest(proofs), output=_widest(outputs) if outputs else None, rejection=rejection)

    def assuming(self, answer: Gap, assumptions: Sequence[Caveat]) -> Gap:
        said = [own.assumed for own in assumptions]
        output = answer.output and self.assuming(answer.output, assumptions)
        return replace(answer, assumes=(*answer.assumes, *said), output=output)


def _widest(gaps: list[Gap]) -> Gap:
    """Bounds that hold for all of them, with the worst witness."""
    worst, roundings = max(gaps, key=lambda gap: gap.lower), [gap.rounding for gap in gaps]
    rounding = None if None in roundings else max(own or 0.0 for own in roundings)
    assumes = tuple(dict.fromkeys(said for gap in gaps for said in gap.assumes))
    return replace(worst, upper=max(gap.upper for gap in gaps), rounding=rounding, scope=gaps[0].scope, assumes=assumes)


def gap_of(
    comparison: Comparison,
    budget: Budget,
    data: "UserRows | None",
    near: "Neighbourhoods | None",
    output: bool,
    limit: Limit | None,
) -> Gap:
    """The gap of one reading: everywhere, or `near` the rows of `data`."""
    question = comparison.scores or score_question(comparison.plain, None)
    output = output and question.before_link and link_of(comparison.pair.models[0]) != "argmax"
    share = budget.part(budget.remaining * (_RAW_SHARE if output else 1))
    counters = comparison.pair.cells.has_unknowns
    if limit is not None and (room := limit.gap - output_rounding(question)) >= 0:
        limit = limit._replace(gap=room)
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
        gap = replace(
            gap,
            output=replace(linked, rounding=_if_finite(output_rounding(question)), before_link=False, after_link=True),
        )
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
        target, like = (data and data.nearest(comparison.pair.cells, extent.point)) or (
            comparison.pair.cells.plain_point,
            None,
        )
        point = extent.point if comparison.pair.cells.has_unknowns else _towards(target, question, extent.point)
        witness = witness_at(comparison, point, like)
    else:
        point = _towards(near.windows.centre[window], question, extent.point)
        inside = (near.windows.low[window] <= point) & (point <= near.windows.high[window])
        witness = evaluate(comparison, near.row(window, np.where(inside, point, extent.point)))
    assert witness is not None
    rounding = question.known_rounding
    # Near rows, the search behind a calibration curve is about the exact outputs.
    if rounding is None or (near is not None and any(side.model.link.jumps for side in question.sides)):
        rounding = _if_finite(output_rounding(question))
    covered = coverage(comparison.pair, ("score",), question)
    units = question.before_link, (), question.after_link
    gap = Gap(extent.lower, extent.upper, witness, covered, 0.0, rounding, *units)
    return gap if near is None else replace(gap, row=int(near.rows[window]), radius=near.radius)


def _if_finite(rounding: float) -> float | None:
    return rounding if rounding < math.inf else None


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
