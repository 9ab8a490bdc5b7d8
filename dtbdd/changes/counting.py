"""Count the cells in which two models differ."""

import math
from fractions import Fraction
from functools import cache

from dtbdd.checkers import walk
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Verdict, Votes
from dtbdd.checkers.result import Result
from dtbdd.comparison.questions import Comparison
from dtbdd.diagrams.building import DiagramTooLargeError, chosen_order
from dtbdd.diagrams.diagram import Weights
from dtbdd.reduce.shared_trees import bits
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.nodes import number_pairs
from dtbdd.trees.tree import Tree
from ensembles.diagrams.difference import DIFFER, Difference

_FEW_TREES = 6  # Of both sides. The walk takes polynomial time for these, whatever the size of their diagram.
_BYTES, _PATIENT_BYTES = 2**25, 2**28


def disagreeing_share(result: Result, budget: Budget, is_patient: bool) -> Fraction | str:
    """The exact share of the cells in which the models differ, or why it is not known.

    Unless the user `is_patient`, their diagram gets little memory, which also keeps the try short.
    """
    comparison = result.comparison
    if result.verdict is Verdict.EQUIVALENT and result.exact and "score" not in comparison.sums:
        return Fraction(0)
    if obstacle := _obstacle(comparison):
        return obstacle
    try:
        return _share(comparison, budget, _PATIENT_BYTES if is_patient else _BYTES)
    except OutOfBudget as spent:
        return f"{spent.reason}; raise --timeout"
    except (DiagramTooLargeError, MemoryError):
        more = "" if is_patient else "--timeout gives it more room, and "
        return f"their diagram is too large; {more}--probability gives bounds and an estimate for the labels"


def _obstacle(comparison: Comparison) -> str:
    if "score" in comparison.sums:
        advice = "; --on label counts those of the labels" if "label" in comparison.questions else ""
        return f"cells are not counted for the outputs of a sum, or within a tolerance{advice}"
    if comparison.cutoffs and comparison.cutoffs.margin:
        return "cells are not counted with --margin"
    if comparison.on_diagrams:
        return "it needs the tree of a formula or a BDD, which is too large"
    if comparison.pair.rejects_some:
        return "a multiway split has no branch for some cells"
    if comparison.pair.cells.derived:
        return "not every cell is an input, as the model has counters (CTR)"
    return ""


def _share(comparison: Comparison, budget: Budget, most_bytes: int) -> Fraction:
    asked = [question.votes for question in comparison.questions.values() if question.votes]
    if not asked:
        return _by_diagram(Difference.of_labels(comparison.pair), budget, most_bytes)
    votes = asked[0]
    if len(asked) > 1:  # Of two single trees, a label together with its scores is one label.
        label, firsts = number_pairs(asked[0].label, asked[1].label)
        votes = Votes(votes.trees, label, 1, len(firsts))
    if not votes.is_pair:
        try:
            return _by_diagram(Difference.of_votes(votes), budget, most_bytes)
        except DiagramTooLargeError:
            if len(votes.trees.roots) > _FEW_TREES:
                raise
    count = sum(math.prod(box.sizes().tolist()) for box in walk.finds(walk.start(votes), budget))
    return Fraction(count, votes.grid.points)


def _by_diagram(difference: Difference, budget: Budget, most_bytes: int) -> Fraction:
    diagram = difference.diagram(budget, most_bytes=most_bytes)
    weights = {axis: [1] * int(diagram.grid.sizes[axis]) for axis in diagram.order.tolist()}
    return diagram.chance(DIFFER, weights, budget.check)


def chance_by_walking(pair: Pair, weights: Weights, budget: Budget) -> Fraction | None:
    """For two single trees, the chance that their labels differ, if half of the time is enough."""
    if not all(isinstance(model, Tree) for model in pair.models):
        return None
    axes = chosen_order(pair.trees).tolist()

    @cache
    def weight(axis: int, cells: int) -> int:
        return sum(weights[axis][cell] for cell in bits(cells))

    boxes = walk.finds(walk.start(pair.label_votes()), budget.part(budget.remaining / 2))
    try:
        total = sum(math.prod(weight(axis, box.live(axis)) for axis in axes) for box in boxes)
    except OutOfBudget:
        return None
    return Fraction(total, math.prod(sum(weights[axis]) for axis in axes))
