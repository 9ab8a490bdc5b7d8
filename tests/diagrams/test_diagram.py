"""The multi-valued diagram, held to every point of the grid."""

import math
import random
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import dtbdd
from dtbdd.checkers.pair import Pair
from dtbdd.diagrams.building import DiagramTooLargeError, build, chosen_order
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.routing import cut
from ensembles.arithmetic import Arithmetic
from ensembles.diagrams import by_region
from ensembles.diagrams.difference import DIFFER, OPEN, Difference, members_of
from ensembles.diagrams.of_model import label_diagram
from ensembles.links import LabelRule
from ensembles.majority import Majority
from tests.builders import stumps
from tests.diagrams.models import PAIRS, SUMS, all_points, labels_on, routed, weighted_cases
from tests.ensembles.engines.common import conjunction

X, Y = load_iris(return_X_y=True)


def diagram_of_side(pair, side, order):
    tallies = [members.by_label() for members in members_of(pair)]
    return build(pair.trees, tallies, order, lambda: None, join=lambda own: pair.class_numbers[side][own[side]])


def distinct_subfunctions(table):
    """Those that depend on their first axis, which is the size of the reduced diagram."""
    size = 0
    for level in range(table.ndim):
        rows = np.unique(table.reshape(math.prod(table.shape[:level]), -1), axis=0)
        rows = rows.reshape(len(rows), table.shape[level], -1)
        size += int((rows != rows[:, :1]).any(axis=(1, 2)).sum())
    return size


@given(PAIRS, st.randoms(use_true_random=True))
def test_it_has_the_labels_is_reduced_and_is_the_same_just_for_equivalent_models(models, generator):
    pair = Pair(*models)
    grid, points = pair.trees.grid, all_points(pair.trees.grid)
    axes = generator.sample(range(grid.axes), grid.axes)
    labels, shapes = labels_on(pair, points), []
    for side in 0, 1:
        diagram = diagram_of_side(pair, side, chosen_order(pair.trees, axes))
        assert np.array_equal(diagram.outcomes_at(points), labels[side])
        assert diagram.size == distinct_subfunctions(labels[side].reshape(grid.sizes).transpose(axes))
        assert diagram.outcomes_at(diagram.examples()).tolist() == np.unique(labels[side]).tolist()
        shapes.append([diagram.root, *(getattr(diagram, n).tolist() for n in ("level", "first", "end", "child"))])
    assert (shapes[0] == shapes[1]) == np.array_equal(*labels)


@given(PAIRS, st.randoms(use_true_random=True), st.sampled_from([1, 2, 10**6]))
def test_the_bounds_hold_the_chance_of_a_difference_at_any_width(models, generator, width):
    pair = Pair(*models)
    grid, points = pair.trees.grid, all_points(pair.trees.grid)
    weights = {axis: [generator.choice([0, 1, 5]) for _ in range(size)] for axis, size in enumerate(grid.sizes)}
    masses = np.ones(len(points), np.int64)
    for axis, own in weights.items():
        own[generator.randrange(len(own))] += 1
        masses *= np.array(own)[points[:, axis]]
    chance = Fraction(int(masses[np.not_equal(*labels_on(pair, points))].sum()), int(masses.sum()))
    diagram = Difference.of_labels(pair).likeliest_part(weights, width, Budget())
    lower, left_open = (diagram.chance(outcome, weights, lambda: None) for outcome in (DIFFER, OPEN))
    assert lower <= chance <= lower + left_open
    assert width < 10**6 or not left_open
    with mock.patch.object(by_region, "_LOG_WORK", 2):
        regions = list(by_region.chances_by_region(Difference.of_labels(pair), weights, Budget()))
    assert [sum(column) for column in zip(*regions, strict=True)] == [1, chance, 1]


@given(st.one_of(SUMS, weighted_cases()))
def test_simplify_and_to_bdd_give_the_labels_of_sums_and_weighted_votes(models):
    model = models[0]
    pair = Pair(model, dtbdd.simplify(model, on="label"))
    assert np.array_equal(*labels_on(pair, routed(pair.trees, all_points(pair.trees.grid))))
    functions, (cells, trees) = dtbdd.to_bdd(model, per_class=True), cut([model])
    points = routed(trees, cells.grid.random_points(12, np.random.default_rng(0)))
    variables = functions._encoding.variables
    for point, label in zip(points.tolist(), model.labels_at(trees.origin[trees.leaves(points)]), strict=True):
        cube = functions.constraint.bdd.cube({n: bool(v.cells >> point[v.axis] & 1) for n, v in variables.items()})
        assert [c for c, where in functions.items() if cube & where == cube] == [model.classes[label]]


def test_the_librarys_rounding_decides_where_the_exact_sum_would_not():
    """In float32, 2^24 + 1 - 2^24 is 0."""
    trees = (0, 0, 2**24, 2**24), (1, 0, 1, 4), (0, 0, -(2**24), -(2**24))
    model = stumps(*trees, arithmetic=Arithmetic(float32=True), classes=(0, 1), rule=LabelRule(0.5))
    assert label_diagram(model, cut([model])[1], Budget(), None).outcomes == [0, 1]


def test_an_input_that_one_member_cannot_route_is_rejected_even_if_it_is_outvoted():
    vote = dtbdd.parse("majority(a, a, p(c{x: b, y: a}, c{x: a, z: a, y: a}))")
    assert "no branch" in dtbdd.draw(vote, "text", bdd=True)
    functions = dtbdd.to_bdd(vote)
    manager = functions.constraint.bdd
    for p, holds in (1, manager.false), (0, manager.true):
        assert manager.let(functions.assignment({"p": p, "c": "z"}), functions.constraint) == holds


@pytest.mark.parametrize(
    "fitted",
    [
        RandomForestClassifier(40, random_state=0),
        RandomForestClassifier(10, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=4, max_depth=2, random_state=0),
    ],
    ids=["pure", "shallow", "boosted"],
)
def test_it_gives_what_scikit_learn_predicts(fitted):
    model = dtbdd.load(fitted.fit(X, Y))
    cells, trees = cut([model])
    points = cells.sample(1000, np.random.default_rng(0), missing=0.1)
    diagram = label_diagram(model, trees, Budget(), None)
    assert np.array_equal(diagram.outcomes_at(points), fitted.predict(cells.encode(points, 0)))


def test_info_sets_the_forms_side_by_side():
    sizes = dtbdd.info(dtbdd.parse("[x < 1](a, [x < 2](b, p(a, c)))"), order=["p"], timeout=None).sizes
    assert (sizes["diagram"].nodes, sizes["diagram"].tests, sizes["stored"].tests) == (2, 3, 3)
    assert (sizes["diagram-given"].order, sizes["diagram-given"].nodes) == (("p", "x"), 3)
    sizes = dtbdd.info(RandomForestClassifier(30, random_state=0).fit(X, Y), timeout=None).sizes
    assert sizes["diagram"].nodes < sizes["diagram"].tests <= sizes["bdd-met"].tests


def test_it_stops_at_its_budget():
    vote = Majority(RandomForestClassifier(20, random_state=0).fit(X, Y).estimators_)
    trees = cut([vote])[1]
    size = label_diagram(vote, trees, Budget(), None).size
    assert label_diagram(vote, trees, Budget(), size).size == size
    with pytest.raises(DiagramTooLargeError, match=f"{size - 1} nodes"):
        label_diagram(vote, trees, Budget(), size - 1)
    with pytest.raises(OutOfBudget):
        label_diagram(vote, trees, Budget().steps(2), None)


def test_depth_is_no_limit():
    tree = dtbdd.parse(conjunction(range(5000)))
    order = random.Random(0).sample(range(5000), 20)
    assert label_diagram(tree, cut([tree])[1], Budget(), None, order).size == 5000


@settings(max_examples=settings().max_examples // 2)
@given(SUMS, st.sampled_from(["all", "label"]))
def test_both_kinds_of_diagram_agree_with_brute_on_sums(models, on):
    expected = dtbdd.compare(*models, on=on, engine="brute").verdict
    for engine in "diagram", "bdd":
        assert dtbdd.compare(*models, on=on, engine=engine).verdict == expected


@pytest.mark.parametrize("on", ["all", "label"])
def test_crosscheck_runs_both_on_a_forest(on):
    forest, turned = (RandomForestClassifier(6, random_state=0).fit(X, Y) for _ in "ab")
    turned.estimators_.reverse()
    results = dtbdd.crosscheck(forest, turned, on=on).results
    assert results["bdd"].verdict == results["diagram"].verdict == "equivalent"
