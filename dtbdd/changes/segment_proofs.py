"""What an engine can prove of every input that meets a rule."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dtbdd.changes.rule_columns import Condition
from dtbdd.changes.rule_search import Rule
from dtbdd.comparison.questions import Comparison
from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.floats import MAX64, round32
from dtbdd.space.regions import Live, box_of
from ensembles.engines import growing
from ensembles.optimise.boxes import Boxes
from ensembles.optimise.maximising import maximise
from ensembles.optimise.objective import Bounds
from ensembles.optimise.objectives import Largest
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.terms import Terms

_STEPS = 40


def cells_of(cells: Cells, rule: Rule) -> Live:
    """All cells that hold an input which meets the rule. Where in doubt, a cell is in."""
    live: Live = {}
    for condition in rule:
        column = condition.attribute.column
        axis = int(cells.column_axis[column])
        inside = _listed(cells, condition) if column in cells.listed else _numbers(cells, condition, axis)
        if cells.nan_cell[axis] >= 0:
            inside[cells.nan_cell[axis]] = condition.missing
        live[axis] = live.get(axis, -1) & sum(1 << cell for cell in np.flatnonzero(inside).tolist())
    return live


def _members(condition: Condition) -> list:
    categories = condition.attribute.categories
    return [member if categories is None else categories[int(member)] for member in condition.members or ()]


def _listed(cells: Cells, condition: Condition) -> Array:
    column = condition.attribute.column
    listed, unseen = cells.listed[column], cells.columns[column].unseen
    if condition.members is None:
        return condition.holds(condition.attribute.seen(np.array(listed, dtype=np.float64)))
    members = _members(condition)
    named = np.array([value in members for value in listed])
    if not cells.columns[column].by_value:
        return np.asarray(named != condition.negated)
    stands_in = np.array([value == unseen for value in listed])
    if condition.negated:
        return np.asarray(~named | stands_in)
    # A value that no cell lists may be held under a made-up name, or by the stand-in for all unseen ones.
    named[list(cells.namesakes(column, members).values())] = True
    return np.asarray(named | (stands_in & any(member not in listed for member in members)))


def _numbers(cells: Cells, condition: Condition, axis: int) -> Array:
    low, high = (
        ends[cells.start[axis] : cells.start[axis + 1]].clip(-MAX64, MAX64) for ends in (cells.low, cells.high)
    )
    if condition.negated:
        return np.asarray((low != high) | ~np.isin(low, _members(condition)))
    inside = np.zeros(len(low), dtype=np.bool_)
    ranges = [(condition.low, condition.high)] if condition.members is None else [(m, m) for m in _members(condition)]
    for first, last in ranges:
        if cells.lattice.float32[condition.attribute.column]:  # A cast can take a number past the rule's end.
            first, last = min(first, float(round32(first))), max(last, float(round32(last)))
        inside |= (low <= last) & (high >= first)
    return inside


def proved(
    comparison: Comparison, scores: ScoreQuestion | None, rule: Rule, points: Array, budget: Budget
) -> tuple[str, ...]:
    """Those of "flips", "higher", "never lower", "lower" and "never higher" that hold throughout the rule.

    `points` are those of some rows in it. They refute most claims without a search.
    """
    cells, question = comparison.pair.cells, comparison.questions.get("label")
    rule = tuple(own for own in rule if own.attribute.is_read)  # What holds without the others holds with them.
    if not all((live := cells_of(cells, rule)).values()) or not len(points) or comparison.on_diagrams:
        return ()
    box, found = box_of(cells.grid, live), []
    may_flip = question is not None and not comparison.pair.rejects_some and question.severity(points).all()
    if may_flip and not budget.expired and _all_flip(comparison, box, points[0], budget):
        found.append("flips")
    if scores is not None and not scores.after_link and len(scores.differences) == 1 and not scores.centred:
        fall, rounding = scores.differences[0], float(scores.rounding.max())
        for terms, always, never in (-fall, "higher", "never lower"), (fall, "lower", "never higher"):
            seen = terms.at(points)
            if seen.min() < 0 or seen.max() <= 0:
                continue
            if seen.min() > rounding and _least(terms.plus(-rounding), box, budget) > 0:
                found.append(always)
            elif _least(terms, box, budget) >= 0:
                found.append(never)
    return tuple(found)


def _all_flip(comparison: Comparison, box: Box, point: Array, budget: Budget) -> bool:
    """Whether every input in the box gets another label, as `point` does."""
    if votes := comparison.questions["label"].votes:
        return growing.votes_differ(votes)(box)
    sums, _ = comparison.sums["label"].certain_at(point)
    return bool(sums) and all(_least(terms, box, budget) > 0 for terms in sums or ())


def _least(terms: Terms, box: Box, budget: Budget) -> Fraction | float:
    """A lower bound on the sum within the box. The search ends once the sign of its least value is known."""
    trees, old = terms.trees.within(box)
    inside = replace(terms, trees=trees, value=terms.value[old])
    if inside.lower >= 0 or inside.upper < 0 or budget.expired:
        return inside.lower
    floor = -float(inside.upper) * 2.0**-40
    quiet = budget.steps(_STEPS).part(listener=lambda *_: None)
    boxes = Boxes.whole(inside.trees.grid)
    nothing = Bounds(-math.inf, math.inf, boxes.centre[0])
    return -maximise(Largest([-inside]), boxes, quiet, nothing, floor, enough=0.0).upper
