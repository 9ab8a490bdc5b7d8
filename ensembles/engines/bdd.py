"""The `bdd` engines, which also take sums. Their BDDs owe nothing to the `diagram` engine."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from dtbdd.checkers import bdd
from dtbdd.checkers.brute import try_all, try_at_random
from dtbdd.checkers.protocol import Engine, Outcome, Question, Verdict, Votes, is_of_diagrams
from dtbdd.diagrams.by_totals import Codes, telling_points
from dtbdd.diagrams.managers import DdManager
from dtbdd.running.budget import Budget
from dtbdd.running.isolation import isolated
from dtbdd.space.arrays import Array
from dtbdd.trees.nodes import number_rows
from ensembles.additive import Additive
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.margins import counts_exactly, is_vote
from ensembles.sums.question import SumQuestion
from ensembles.sums.side import Side

_CUDD_NODES, _PYTHON_NODES = 2_000_000, 200_000
_POINTS_PER_BATCH = 512


def _run(cudd: bool, question: Question, budget: Budget) -> Outcome:
    if is_of_diagrams(question) or question.votes:
        return bdd.run_dd(cudd, question, budget)
    question = cast(SumQuestion, question)
    if found := try_at_random(question, budget):
        return found
    if votes := _as_votes(question):
        return bdd.run_dd(cudd, votes, budget)
    factory, most_nodes = partial(DdManager, cudd=cudd), _CUDD_NODES if cudd else _PYTHON_NODES
    points = isolated(budget, telling_points, question.trees, _codes(question.sides), factory, most_nodes)
    if isinstance(points, str):
        return Outcome(Verdict.UNKNOWN, reason=points)
    batches = (points[start : start + _POINTS_PER_BATCH] for start in range(0, len(points), _POINTS_PER_BATCH))
    return try_all(question, batches, budget)


def _as_votes(question: SumQuestion) -> Votes | None:
    """The labels of two forests with pure leaves are those of votes."""
    pair = question.pair
    if type(question) is not LabelQuestion or not all(isinstance(m, Additive) and is_vote(m) for m in pair.models):
        return None
    if any((np.diff(numbers) <= 0).any() for numbers in pair.class_numbers):
        return None
    left, right = (side.model.values.argmax(axis=1) for side in question.sides)
    return pair.label_votes((left, right))


def _codes(sides: Sequence[Side]) -> Codes:
    kinds = [_kinds(side) for side in sides]
    adds = [own for side, kind in zip(sides, kinds, strict=True) for own in _adds(side, kind)]
    return Codes(np.concatenate(kinds), adds, len(sides[0].trees.roots))


def _kinds(side: Side) -> Array:
    """A number per node, equal for leaves that hold the same."""
    parts = side.model.values, side.model.arithmetic.addends, getattr(side.original, "label", None)
    return number_rows(np.column_stack([part[side.nodes] for part in parts if part is not None]))


def _adds(side: Side, kind: Array) -> list[dict[int, int]]:
    """A key's digits are the counts, where the model counts. Else they are the leaves, as their order can matter."""
    trees, model, adds = side.trees, side.model, list[dict[int, int]]()
    is_counted, radix, place = counts_exactly(model), len(trees.roots) + 1, 1
    for member in range(len(trees.roots)):
        nodes = trees.nodes_of([member])
        leaves = nodes[trees.test[nodes] < 0]
        examples = dict(zip(kind[leaves].tolist(), side.nodes[leaves].tolist(), strict=True))
        if is_counted:
            fed = {own: np.flatnonzero(model.values[n]) + model.first_output[member] for own, n in examples.items()}
            adds.append({own: sum(radix**output for output in fed[own].tolist()) for own in fed})
        else:
            adds.append({own: digit * place for digit, own in enumerate(examples)})
            place *= len(examples)
    return adds


ENGINE = Engine("bdd", lambda question: None, partial(_run, True))
PYTHON_ENGINE = replace(ENGINE, name="bdd-python", run=partial(_run, False))
