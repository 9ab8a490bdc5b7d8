"""Descents work in coarse units, many regions at a time, and must never lose a point."""

import random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from dtbdd.running.budget import Budget
from dtbdd.trees.cell_trees import CellTrees
from ensembles.search import maximise, threaded_search
from ensembles.search._problem import Root
from ensembles.search._search import Search
from ensembles.search.solver import EVERYWHERE, Solver
from ensembles.search.sweepers import SWEEPERS
from ensembles.search.tree_sums import BEYOND, Forest, IntegerSum, Sum
from tests.ensembles.search.sums import LEAVES, hard_sums, random_grid, random_sum

AXES = [(3, 0), (4, 0), (6, 0), (4, 1), (3, 1), (0, 4)]


def totals_of(seed):
    """A forest that takes some dozen descents, and its total at every point."""
    rng = random.Random(seed)
    grid = random_grid(rng, rng.choices(AXES, k=6), tests_per_axis=rng.choice([3, 40]))
    scaled = IntegerSum.of(random_sum(rng, grid, 40, 5, LEAVES[rng.choice(["real", "real", "dyadic", "votes"])]))
    points = np.indices(grid.sizes, np.int32).reshape(grid.axes, -1).T.copy()
    return Forest.of([scaled], [0]), scaled.value[scaled.trees.leaves(points)].sum(axis=0)


def total_at(forest, root, cells):
    point = np.zeros(forest.grid.axes, np.int32)
    point[root.axes] = cells
    return forest.total_at(point)


def searched(forest, need, timid=True, memory=2**26, **options):
    """The totals that a search meets, its bound after each step while the best is ahead, and the search."""
    root = Root(forest, 2**26)
    search, met, bounds = Search(root, need, memory, **options), [], []
    search.add(*EVERYWHERE)
    if timid and search.bound is not None:  # Descents then go by short strides, as they do in large forests.
        search.reach = (search.bound - need + 1) / 16
    while not search.done:
        bounds.append((search.bound, max(met, default=None)))
        if (cells := search.step(2_000)) is not None:
            met.append(total_at(forest, root, cells))
    return met, bounds, search


@settings(max_examples=settings().max_examples // 2, phases=[Phase.generate])  # A seed does not shrink.
@given(st.integers(0, 2**32), st.integers(1, 30), st.booleans(), st.booleans(), st.sampled_from(SWEEPERS))
def test_every_total_that_is_needed_is_met_however_narrowly(seed, count, depth_first, timid, sweeper):
    forest, totals = totals_of(seed)
    wanted = np.unique(totals)[-count:].tolist()
    met, bounds, _ = searched(forest, wanted[0], timid, depth_first=depth_first, sweeper=sweeper)
    assert sorted(set(met)) == wanted
    assert all(bound >= wanted[-1] for bound, best in bounds if best != wanted[-1])


def test_half_strides_lose_no_point(unaided):
    differing = 0
    for seed in range(8):
        forest, totals = totals_of(seed)
        wanted, descents = np.unique(totals)[-5:].tolist(), set()
        for half_strides in False, True:
            solver, met = Solver(forest, Root(forest, 2**26), 2**26), set()
            search = solver.search
            search.need = wanted[0]
            search.add(*EVERYWHERE)
            search.reach = (search.bound - search.need + 1) / 8
            while search.bound is not None:
                assert search.bound >= wanted[-1] or wanted[-1] in met
                if (point := solver.step(half_strides)) is not None:
                    met.add(forest.total_at(point))
            assert met >= set(wanted) and search.need == wanted[0]
            descents.add(search.descents)
        differing += len(descents) > 1
    assert differing


def test_only_a_search_for_a_bound_that_is_short_of_time_takes_half_strides(monkeypatch):
    step = Solver.step

    def takes_them(budget, **aim):
        asked = []
        monkeypatch.setattr(Solver, "step", lambda solver, half: asked.append(half) or step(solver, half))
        maximise(hard_sums(10), budget, jobs=1, **aim)
        assert asked
        return any(asked)

    assert not takes_them(Budget(1000))
    monkeypatch.setattr(threaded_search, "LAST_SHARE", 1.0)
    assert takes_them(Budget(1000))
    assert not takes_them(Budget())
    assert not takes_them(Budget(1000).steps(1000))
    assert not takes_them(Budget(1000), floor=maximise(hard_sums(10), Budget()).upper)


def deep_forest(seed, pull):
    """Too many points to list, and enough work to crowd a batch. Pairs of stumps `pull` against each other."""
    rng = random.Random(seed)
    grid = random_grid(rng, [(12, 0), (12, 1), (0, 5)] * 4, tests_per_axis=20)
    trees, stumps = random_sum(rng, grid, 45, 4, LEAVES["real"]), random_sum(rng, grid, 30, 1, LEAVES["real"])
    test = np.concatenate([trees.trees.test, stumps.trees.test, stumps.trees.test])
    value = np.concatenate([trees.value, pull * stumps.value, -pull * stumps.value])
    return Forest.of([IntegerSum.of(Sum(CellTrees.of(grid, test, test), value))], [0])


@pytest.mark.parametrize("pull", [1, 30])
@pytest.mark.parametrize("seed", range(3))
def test_each_width_of_vector_meets_what_a_search_without_descents_does(seed, pull):
    forest = deep_forest(seed, pull)
    plain = Search(Root(forest, 2**26), -BEYOND, 0)  # There is no room for a batch.
    plain.add(*EVERYWHERE)
    while not plain.done:
        if (cells := plain.step(10**6)) is not None:
            best = total_at(forest, Root(forest, 2**26), cells)
            plain.need = best + 1
    need = best - best // 200
    wanted, _, plain = searched(forest, need, memory=0)
    assert not plain.descents and max(wanted) == best
    for sweeper in SWEEPERS:
        met, _, search = searched(forest, need, timid=False, sweeper=sweeper)
        assert set(met) == set(wanted) and search.descents


def test_a_loose_cell_is_spare_only_if_an_ordered_one_stands_in_for_it():
    spare = 0
    for seed in range(200):
        rng = random.Random(seed)
        grid = random_grid(rng, [(5, 1), (3, 0), (2, 2)], tests_per_axis=3)
        forest = Forest.of([IntegerSum.of(random_sum(rng, grid, 2, 3, LEAVES["votes"]))], [0])
        masks = [grid.left_cells(test) for test in forest.test if test >= 0 and grid.test_axis[test] == 0]
        alike = any(all(mask >> cell & 1 == mask >> 5 & 1 for mask in masks) for cell in range(5))
        assert forest.spare_axes.tolist() == [alike, False, False]
        spare += alike
    assert 20 < spare < 180
