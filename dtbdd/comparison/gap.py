"""How far apart two models' scores can get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Coverage, Result, Witness, strict
from dtbdd.comparison.on_rows import severities_of
from dtbdd.comparison.pair_study import ChangeStudy
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.rejected_inputs import find_rejection, rejected_in
from dtbdd.comparison.witnesses import evaluate, plain_witness
from dtbdd.deadline import until
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.study.narrowings import near_rows
from dtbdd.study.plain_points import plain_point
from dtbdd.study.python_calls import about_other_calls
from dtbdd.study.readings import Reading, refuse_raising
from dtbdd.study.scope_text import coverage
from dtbdd.study.side_conditions import settle
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.climbing import guess
from ensembles.optimise.maximising import maximise
from ensembles.optimise.objective import Bounds, Objective
from ensembles.optimise.output_gaps import output_gap
from ensembles.optimise.real_points import real_point
from ensembles.optimise.score_gaps import AcrossLinks, LargestSize, attained, gaps_at
from ensembles.optimise.unlike_links import unlike_gap
from ensembles.sums.classes import class_order
from ensembles.sums.linked import score_question
from ensembles.sums.output_bounds import output_rounding
from ensembles.sums.side import link_of

if TYPE_CHECKING:
    from dtbdd.study.near_rows import Neighbourhoods
    from dtbdd.study.user_rows import UserRows

_RAW_SHARE = 0.9
_OUTPUT_STEPS, _OUTPUT_GUESSES = 700, 512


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
    paths: tuple[str, ...] = field(default=("", ""), compare=False)  # Of the models' files, to name them.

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
        from dtbdd.report.wording.gaps import gap_summary

        return gap_summary(self)

    def __str__(self) -> str:
        from dtbdd.report.as_text import block_lines, section_lines
        from dtbdd.report.wording.gaps import gap_blocks
        from dtbdd.report.wording.names import Names
        from dtbdd.report.wording.verdicts import scope_section

        names = Names.of(self.paths)
        scope = names.in_section(scope_section(self.scope))
        return "\n".join(block_lines(gap_blocks(self, names.short)) + section_lines([scope]))


class Limit(NamedTuple):
    """A gap in the outputs' own units, and the time for finding out whether it is exceeded."""

    gap: float
    budget: Budget


class GapSearch:
    """The inquiry how far apart the scores can get: anywhere, or if the options say so, near the rows `around`.

    With a `limit` it ends once that is exceeded. It starts from the witness of the `verdict`.
    With `steps`, each search takes no more than so many.
    """

    def __init__(
        self,
        study: ChangeStudy,
        around: "UserRows | None",
        budget: Budget,
        output: bool,
        limit: Limit | None = None,
        verdict: Result | None = None,
        steps: int | None = None,
    ) -> None:
        self._verdict, self._steps = verdict, steps
        self.study, self.around, self._budget, self._output, self._limit = study, around, budget, output, limit
        self.radius = study.options.near
        self.readings = study.readings
        if around is not None and self.radius is not None:
            self.readings = [study.on_data if around is study.rows else study.reading_for(around.source)]
        refuse_raising(self.readings, "a largest gap")
        self.found: dict[Reading, Gap] = {}

    def largest(self) -> Gap:
        study = self.study
        assumptions = list(study.assumptions if self.radius is None else study.assumptions_on_rows)
        classes = class_order(*self.comparison(self.readings[0]).plain.models)
        if classes.objection or classes.caveats:
            assumptions.append(Caveat("classes", classes.objection or classes.caveats[0].detail))
        gap = settle(self, self.readings, assumptions)
        if self.around is not None and self.radius is not None:
            gap = self.assuming(gap, [*self.around.mostly_rejected(), *about_other_calls(self.around, study.models)])
        further = [] if self.radius is None else [near_rows(self.radius)]
        paths = tuple(own.path or "" for own in study.loaded)
        return replace(gap, scope=study.coverage(gap.scope, *further), seconds=self._budget.elapsed, paths=paths)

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
            if comparison.asks_the_same_as(self.comparison(reading)):
                return gap
        return None

    def _searched(self, comparison: Comparison) -> Gap:
        near = None
        if self.around is not None and self.radius is not None:
            from dtbdd.study.near_rows import Neighbourhoods

            severities_of(comparison, self.around)  # It finds the rows that a multiway split rejects.
            near = Neighbourhoods(self.around, comparison.pair.cells, self.radius)
        share = self._budget.part(self._budget.remaining / (len(self.readings) - len(self.found)))
        verdict = self._verdict
        starts = verdict.points if verdict is not None and verdict.comparison is comparison else []
        return _OneGap(comparison, self.around, near, self._limit).largest(share, self._output, starts, self._steps)

    def _rejection(self, comparison: Comparison) -> Witness | Caveat | None:
        """A row of the data counts even where its value is out of scope, as an infinity is on which a model raises."""
        if self.around is not None and (rejected := rejected_in(comparison, self.around)):
            return rejected[1]
        return find_rejection(comparison) if self.around is None or self.radius is None else None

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


class _OneGap:
    """The gap of one reading: everywhere, or `near` the rows of `data`."""

    def __init__(
        self, comparison: Comparison, data: "UserRows | None", near: "Neighbourhoods | None", limit: Limit | None
    ) -> None:
        self._comparison, self._data, self._near, self._cells = comparison, data, near, comparison.pair.cells
        self._question = comparison.scores or score_question(comparison.plain, None)
        self._boxes = Boxes.whole(self._cells.grid, self._cells.plain_point) if near is None else near.boxes
        if limit is not None and (room := limit.gap - output_rounding(self._question)) >= 0:
            limit = limit._replace(gap=room)
        self._limit = limit if near is None else None
        self._all_are_inputs = near is not None or not self._cells.derived

    def largest(self, budget: Budget, output: bool, starts: list[Array], steps: int | None) -> Gap:
        """With `output`, also that after the link. `starts` are points of real inputs."""
        question = self._question
        output = output and question.before_link and link_of(self._comparison.pair.models[0]) != "argmax"
        first = budget.part(budget.remaining * _RAW_SHARE) if output else budget
        raw = self._of_scores(first if steps is None else first.steps(steps), starts)
        gap = self._gap(raw)
        if output:
            linked = self._gap(self._of_outputs(raw, budget if steps is None else budget.steps(steps)))
            rounding = _if_finite(output_rounding(question))
            gap = replace(gap, output=replace(linked, rounding=rounding, before_link=False, after_link=True))
        return replace(gap, seconds=budget.elapsed)

    def _of_scores(self, budget: Budget, starts: list[Array]) -> Bounds:
        question = self._question
        objective: Objective
        if not question.after_link:
            objective = LargestSize(question.differences)
        else:
            objective = AcrossLinks(question) if self._near is None else unlike_gap(question)
        best = maximise(objective, self._boxes, budget)
        if self._near is not None:
            return best
        if not self._all_are_inputs:
            gaps = partial(gaps_at, question)
            points = np.array([real_point(self._cells, gaps, best.point, Budget()), *starts])
            return attained(question, best, points[gaps(points).argmax()])
        if not (question.before_link or question.after_link):
            best = self._against_limit(objective, best)
        return attained(question, best, best.point)

    def _of_outputs(self, raw: Bounds, budget: Budget) -> Bounds:
        with until(math.inf):  # The raw gap is known by now, and must not be lost.
            objective = output_gap(self._question, raw.upper)
        best = objective.improved(Bounds(-1.0, objective.bound(objective.sums), raw.point), raw.point[None], raw.box)
        if not self._all_are_inputs:
            return best
        if self._near is not None:
            return maximise(objective, self._boxes, budget, best)
        best = guess(objective, best, self._cells.sample(_OUTPUT_GUESSES, np.random.default_rng(0)))
        return self._against_limit(objective, maximise(objective, self._boxes, budget.steps(_OUTPUT_STEPS), best))

    def _against_limit(self, objective: Objective, best: Bounds) -> Bounds:
        """If the limit lies between the bounds, a search only above it, which is far less work than closing them."""
        limit = self._limit
        if limit is None or not best.lower <= limit.gap < best.upper:
            return best
        floor = limit.gap * (1 - 1e-9)  # A search's bound may end a hair above its floor.
        return maximise(objective, self._boxes, limit.budget, best, floor)

    def _gap(self, best: Bounds) -> Gap:
        question, near = self._question, self._near
        rounding = question.known_rounding
        # Near rows, the search behind a calibration curve is about the exact outputs.
        on_exact_outputs = near is not None and any(side.model.link.jumps for side in question.sides)
        if rounding is None or on_exact_outputs or (question.after_link and question.computes_alike):
            rounding = _if_finite(output_rounding(question))
        covered = coverage(self._comparison.pair, ("score",), question)
        gap = Gap(best.lower, best.upper, self._witness(best), covered, 0.0, rounding)
        gap = replace(gap, before_link=question.before_link, after_link=question.after_link)
        return gap if near is None else replace(gap, row=int(near.rows[best.box or 0]), radius=near.radius)

    def _witness(self, best: Bounds) -> Witness:
        """A plain input at the same leaves, and so with the same gap."""
        trees, window = self._question.trees, self._boxes.window(best.box)
        leaves = trees.leaves(best.point[None])

        def at_same_leaves(points: Array) -> Array:
            inside = ((window.low <= points) & (points <= window.high)).all(axis=1)
            return np.asarray(inside & (trees.leaves(points) == leaves).all(axis=0))

        if self._near is None:
            witness = plain_witness(self._comparison, best.point, at_same_leaves, self._data)
        else:
            point = plain_point(self._cells, best.point, window.centre, at_same_leaves)
            witness = evaluate(self._comparison, self._near.row(best.box or 0, point), point)
        assert witness is not None
        return witness


def _if_finite(rounding: float) -> float | None:
    return rounding if rounding < math.inf else None
