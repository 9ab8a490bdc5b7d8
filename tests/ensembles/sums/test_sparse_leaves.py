"""The numbers that are not zero, held to the full rows of the leaves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.checkers.pair import Pair
from dtbdd.space.arrays import frozen
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive, per_output
from ensembles.sums import tolerance
from ensembles.sums.scores import ScoreQuestion
from tests.builders import additive

OUTPUTS = 5
SEEDS, WIDTHS = st.integers(0, 999), st.sampled_from([1, 3, OUTPUTS])


def sparse_sum(seed, width, trees=6):
    """Trees of one to three leaves, half of whose numbers are zero."""
    random, shapes = np.random.default_rng(seed), []
    for _ in range(trees):
        for feature in range(random.integers(3)):
            shapes += [Split(Op.LE, feature, float(random.integers(2))), LEAF]
        shapes.append(LEAF)
    values = random.integers(-9, 9, (len(shapes), width)) / 8 * (random.random((len(shapes), width)) < 0.5)
    first = random.integers(OUTPUTS - width + 1, size=trees)
    schema = Schema((Feature("a"), Feature("b")))
    return Additive(schema=schema, nodes=Nodes.of(shapes), values=values, first_output=first, base=np.zeros(OUTPUTS))


def full_rows(model):
    rows = np.zeros((len(model.nodes), OUTPUTS))
    for tree, first in enumerate(model.first_output):
        rows[model.nodes.span(tree), first : first + model.values.shape[1]] = model.values[model.nodes.span(tree)]
    return rows


@given(SEEDS, WIDTHS)
def test_entries_give_what_the_rows_do(seed, width):
    model = sparse_sum(seed, width)
    rows, nodes = full_rows(model), np.arange(len(model.nodes))
    assert np.array_equal(np.transpose([model.entries.at(nodes, output) for output in range(OUTPUTS)]), rows)
    assert np.array_equal(model.entries.per_node(model.entries.amount), rows.sum(axis=1))
    places, outputs, amounts = model.entries.listed(nodes[::-2])
    assert np.array_equal([places, outputs, amounts], [*np.nonzero(rows[::-2]), rows[::-2][rows[::-2] != 0]])
    small = np.abs(model.values) * (np.abs(model.values) <= 0.5)
    expected = per_output(model, np.maximum.reduceat(small, model.nodes.roots))
    assert np.array_equal(model.entries.reach(model.nodes.roots, up_to=0.5), expected)
    leaves = [rows[model.nodes.span(tree)][model.nodes.split[model.nodes.span(tree)] == LEAF] for tree in range(6)]
    steps = [np.sort(own[own > 0]) for own in np.abs(np.vstack([np.diff(own, axis=0) for own in leaves])).T]
    quartiles = [own[(len(own) - 1) // 4] * 4096 if len(own) else 0 for own in steps]
    assert tolerance._ordinary_size(model).tolist() == quartiles


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_leaves_are_added_in_order_and_in_the_type_given(dtype):
    model = sparse_sum(0, 3, trees=60)
    thirds, leaves = full_rows(model) / 3, model.nodes.descend(np.array([[0, 0], [2, 0.5], [2, 2]]))
    expected = np.ones((3, OUTPUTS), dtype)
    for reached in leaves:
        expected += thirds[reached].astype(dtype)
    totals = model.entries.holding(model.entries.amount / 3).totals(leaves, np.ones(OUTPUTS, dtype))
    assert np.array_equal(totals, expected)


@given(SEEDS, SEEDS, WIDTHS, WIDTHS)
def test_a_difference_of_only_the_trees_involved_is_the_whole_one(seed, other, width, other_width):
    left, right = sparse_sum(seed, width), sparse_sum((other % 2 and other) or seed, other_width)
    question = ScoreQuestion(Pair(left, right, dtbdd.Domain()), None)
    points = question.trees.grid.random_points(30, np.random.default_rng(0))
    at = question.leaves(points)
    expected = full_rows(left)[at[0]].sum(axis=0) - full_rows(right)[at[1]].sum(axis=0)
    assert np.array_equal(np.transpose([terms.at(points) for terms in question.differences]), expected)
    for output, weights in enumerate(np.eye(OUTPUTS)):
        assert np.array_equal(question.sides[0].terms(weights).at(points), full_rows(left)[at[0], output].sum(axis=0))


def test_scores_are_remembered_only_for_the_same_read_only_leaves():
    model = additive([[Split(Op.LT, 0, 1.0), (1.0,), (2.0,)]])
    first, second = (frozen([[leaf]], np.int32) for leaf in (1, 2))
    assert [model.scores_at(own).item() for own in (first, first, second, first)] == [1, 1, 2, 1]
    changing = np.array([[1]], np.int32)
    assert model.scores_at(changing).item() == 1
    changing += 1
    assert model.scores_at(changing).item() == 2
