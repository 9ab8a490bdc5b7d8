"""Descents work in coarse units, eight regions at a time, and must never lose a point."""

import random

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ensembles.search._problem import Root
from ensembles.search._search import Search
from ensembles.search.solver import EVERYWHERE
from ensembles.search.tree_sums import Forest, IntegerSum
from tests.ensembles.search.sums import LEAVES, random_grid, random_sum

AXES = [(3, 0), (4, 0), (6, 0), (4, 1), (3, 1), (0, 4)]


def totals_of(seed):
    """A forest that takes some dozen descents, and its total at every point."""
    rng = random.Random(seed)
    grid = random_grid(rng, rng.choices(AXES, k=6), tests_per_axis=rng.choice([3, 40]))
    scaled = IntegerSum.of(random_sum(rng, grid, 40, 5, LEAVES[rng.choice(["real", "real", "dyadic", "votes"])]))
    points = np.indices(grid.sizes, np.int32).reshape(grid.axes, -1).T.copy()
    return Forest.of([scaled], [0]), scaled.value[scaled.trees.leaves(points)].sum(axis=0)


def searched(forest, need, timid=True, **options):
    """The totals that a search meets, its bound after each step while the best is ahead, and the search."""
    root = Root(forest, 2**26)
    search, met, bounds = Search(root, need, 2**26, **options), [], []
    search.add(*EVERYWHERE)
    if timid and search.bound is not None:  # Descents then go by short strides, as they do in large forests.
        search.reach = (search.bound - need + 1) / 16
    while not search.done:
        bounds.append((search.bound, max(met, default=None)))
        if (cells := search.step(2_000)) is not None:
            point = np.zeros(forest.grid.axes, np.int32)
            point[root.axes] = cells
            met.append(forest.total_at(point))
    return met, bounds, search


@settings(max_examples=settings().max_examples // 2, phases=[Phase.generate])  # A seed does not shrink.
@given(st.integers(0, 2**32), st.integers(1, 30), st.booleans(), st.booleans())
def test_every_total_that_is_needed_is_met_however_narrowly(seed, count, depth_first, timid):
    forest, totals = totals_of(seed)
    wanted = np.unique(totals)[-count:].tolist()
    met, bounds, _ = searched(forest, wanted[0], timid, depth_first=depth_first)
    assert sorted(set(met)) == wanted
    assert all(bound >= wanted[-1] for bound, best in bounds if best != wanted[-1])


def test_descents_do_much_of_the_work_and_agree_in_both_instruction_sets():
    descents = 0
    for seed in range(8):
        forest, totals = totals_of(seed)
        fast, plain = (searched(forest, int(totals.max()), plain=plain) for plain in (False, True))
        assert fast[:2] == plain[:2] and fast[2].nodes == plain[2].nodes
        descents += fast[2].descents
    assert descents > 50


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
