import math
import random
import threading
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtbdd import limits
from dtbdd.errors import InputError, UsageError
from dtbdd.running.budget import Budget
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees
from ensembles.search import Sum, maximise
from tests.ensembles.search.sums import (
    LEAVES,
    Steps,
    hard_sums,
    maximum,
    random_grid,
    random_sum,
    small_sums,
    values_at,
)


def assert_sound(sums, bounds, truth):
    reached = values_at(sums[bounds.which], [bounds.point])[0]
    assert bounds.lower <= reached <= truth <= bounds.upper
    assert reached < math.nextafter(bounds.lower, math.inf)


@given(small_sums())
def test_bounds_close_in_on_the_maximum(sums):
    bounds = maximise(sums, Budget(), jobs=1)
    assert_sound(sums, bounds, maximum(sums))
    size = max(np.abs(total.value).sum() + abs(total.constant) for total in sums)
    assert bounds.upper - bounds.lower <= max(size * 2.0**-48, 5e-324)


@given(small_sums(["votes", "dyadic"]), st.integers(1, 3))
def test_representable_sums_are_exact_without_local_search(unaided, sums, jobs):
    bounds = maximise(sums, Budget(), jobs=jobs)
    assert bounds.lower == bounds.upper == maximum(sums)


@given(small_sums())
def test_bounds_hold_whenever_the_budget_ends(unaided, sums):
    truth, widths = maximum(sums), []
    for steps in 0, 1, 2, 4, 10, 40:
        bounds = maximise(sums, Steps(steps), jobs=1)
        assert_sound(sums, bounds, truth)
        widths.append(bounds.upper - bounds.lower)
    assert widths == sorted(widths, reverse=True)


@given(small_sums(["votes", "dyadic"]), st.sampled_from([-1, -(2**-10), 0, 2**-10, 1e300]))
def test_a_floor_hides_only_what_does_not_exceed_it(unaided, sums, offset):
    truth = maximum(sums)
    floor = float(truth + Fraction(offset))
    bounds = maximise(sums, Budget(), floor=floor, jobs=1)
    assert_sound(sums, bounds, truth)
    assert bounds.upper == max(floor, truth)
    assert bounds.lower == truth or truth <= floor


def test_it_stops_at_enough():
    sums = hard_sums(400)
    bounds = maximise(sums, Budget(), enough=50)
    assert 50 < bounds.lower < bounds.upper


@pytest.mark.parametrize("memory", [0, 2**14, 2**17, 2**19, 2**20])
def test_little_memory_costs_time_or_tightness_only(monkeypatch, memory):
    sums = hard_sums(40)
    truth = maximise(sums, Budget(), jobs=1).upper
    monkeypatch.setattr(limits, "ENGINE_BYTES", memory)
    bounds = maximise(sums, Budget(), jobs=1)
    assert_sound(sums, bounds, truth)
    assert bounds.lower == bounds.upper or memory < 2**20


def test_reports_hold_and_end_with_the_result():
    sums, heard = hard_sums(400), []
    bounds = maximise(sums, Budget(0.4, lambda *report: heard.append(report)), jobs=2)
    assert heard[-1] == ("search", bounds.lower, bounds.upper)
    assert all(lower <= bounds.lower <= bounds.upper <= upper for _, lower, upper in heard)


def test_an_interrupt_ends_every_thread():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        maximise(hard_sums(400), Budget(None, interrupt), jobs=3)
    assert not [thread for thread in threading.enumerate() if thread.name == "dtbdd-search"]


def test_thousands_of_stumps_need_no_enumeration():
    rng = random.Random(0)
    total = random_sum(rng, random_grid(rng, [(6, 1)] * 500, 8), 3000, 1, LEAVES["dyadic"], bushy=1)
    bounds = maximise([total], Budget(), jobs=1)
    assert bounds.lower == bounds.upper


def test_a_very_deep_tree():
    depth = 5_000
    grid = Grid([depth + 1], [0], [0] * depth, range(1, depth + 1), [0] * depth, [])
    test = np.full(2 * depth + 1, -1)
    test[:-1:2] = np.arange(depth)
    trees = CellTrees.of(grid, np.tile(test, 2), np.arange(2 * len(test)))
    value = np.random.default_rng(0).integers(-(10**6), 10**6, len(trees.test)).astype(float)
    truth = value[trees.leaves(np.arange(depth + 1)[:, None])].sum(axis=0).max()
    assert maximise([Sum(trees, value, 0.0)], Budget(), jobs=1)[:2] == (truth, truth)


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2", True])
def test_senseless_jobs_are_refused(jobs):
    with pytest.raises(UsageError, match="jobs"):
        maximise(hard_sums(2), Budget(), jobs=jobs)


def test_values_must_be_finite():
    total = hard_sums(2)[0]
    with pytest.raises(InputError, match="finite"):
        maximise([Sum(total.trees, total.value, math.inf)], Budget())


def test_the_budget_can_end_while_large_tables_are_made():
    small = hard_sums(100)[0]
    nodes = small.trees.nodes_of(np.tile(np.arange(100), 250))
    total = Sum(small.trees.take(nodes), small.value[nodes], 0.0)
    bounds = maximise([total], Steps(1), jobs=1)
    assert bounds.upper == np.maximum.reduceat(np.where(total.trees.test < 0, total.value, -9), total.trees.roots).sum()
