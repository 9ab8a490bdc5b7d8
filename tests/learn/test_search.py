"""The compiled search against count tables scored in NumPy, and both against trying every split."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from dtbdd.learn import TopDownClassifier, TopDownRegressor, criteria, recipe
from dtbdd.learn._linkage import agglomerate
from tests.learn.examples import noisy


def fit_both_ways(name, X, y, weight, **options):
    compiled = TopDownClassifier(name, **options).fit(X, y, weight).tree_
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(recipe.SINGLE, name, recipe.SINGLE[name]._replace(kernel=None))
        tabulated = TopDownClassifier(name, **options).fit(X, y, weight).tree_
    return compiled.nodes.tolist(), tabulated.nodes.tolist()


@given(st.sampled_from(list(recipe.SINGLE)), st.integers(0, 999), st.integers(2, 4), st.integers(1, 3), st.booleans())
def test_compiled_cuts_are_those_of_the_definitions(name, seed, classes, min_rows, weighted):
    X, y = noisy(40, 3, 2 if name == "ks" else classes, seed, gaps=0.2 * (seed % 2), digits=seed % 3)
    weight = np.random.default_rng(seed).random(40) if weighted else None
    options = {"min_samples_leaf": min_rows, "attribute_costs": [1, 1 + seed % 2, 1], "min_gain": 0.01 * (seed % 4)}
    compiled, tabulated = fit_both_ways(name, X, y, weight, **options)
    assert compiled == tabulated


@pytest.mark.parametrize("name", ["gain_ratio", "angular", "normalized_impurity", "gain_ratio_two_stage"])
@pytest.mark.parametrize("seed", range(3))
def test_skipping_runs_after_lopsided_splits_changes_nothing(name, seed):
    X, y = noisy(900, 3, 2 + seed % 2, seed, gaps=0.02 * seed, digits=[None, 2, 3][seed])
    y = np.where(np.arange(900) % 3 == 0, y, np.random.default_rng(seed).permutation(y))
    weight = np.random.default_rng(seed).random(900) + 0.1 if seed == 1 else None
    compiled, tabulated = fit_both_ways(name, X, y, weight, min_samples_leaf=1 + seed // 2, max_depth=60)
    assert compiled == tabulated


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_partition_of_many_values_is_found(seed, regression):
    random = np.random.default_rng(seed)
    X, y = np.arange(60)[:, None] % 9, np.append([0, 1], random.integers(0, 2, 58))

    def gain(side):
        return criteria.gini([np.bincount(y[side], minlength=2), np.bincount(y[~side], minlength=2)])

    best = max(gain(np.isin(X[:, 0], side)) for n in range(1, 5) for side in itertools.combinations(range(9), n))
    kind = TopDownRegressor if regression else TopDownClassifier
    stump = kind(nominal=[0], nominal_splits="two-way", max_depth=1).fit(X, y)
    assert gain(stump.apply(X) == 1) == pytest.approx(best)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_clusters_merge_as_in_scipy(method):
    points = np.random.default_rng(0).random((120, 5))
    cluster, found = list(range(120)), []
    for step, (a, b) in enumerate(agglomerate(points, np.ones(120), np.arange(120), 1, method == "ward")):
        found.append(sorted([cluster[a], cluster[b]]))
        cluster[a] = 120 + step
    assert found == np.sort(linkage(points, method)[:, :2]).tolist()


def test_clusters_of_one_label_wait_for_another():
    assert agglomerate(np.array([[0.0], [1], [5]]), np.ones(3), np.array([0, 0, 1]), 1, False) == [(1, 2), (0, 1)]
