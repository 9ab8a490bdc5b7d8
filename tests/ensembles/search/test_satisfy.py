import pytest
from hypothesis import given

from dtbdd import limits
from dtbdd.running.budget import Budget, OutOfBudget
from ensembles.search import Sum, maximise, satisfy
from tests.ensembles.search.sums import Steps, every_point, hard_sums, leaves_at, small_sums, values_at


def boxes(sums, points):
    return list(zip(*(leaves_at(total, points) for total in sums), strict=True)) if len(points) else []


def wanted(sums):
    points = every_point(sums[0].trees.grid)
    values = zip(*(values_at(total, points) for total in sums), strict=True)
    return {box for box, row in zip(boxes(sums, points), values, strict=True) if min(row) >= 0}


@given(small_sums())
def test_every_box_that_satisfies_is_visited(sums):
    assert set(boxes(sums, list(satisfy(sums, Budget())))) >= wanted(sums)


@given(small_sums(["votes", "dyadic"]))
def test_representable_sums_yield_nothing_else(sums):
    assert set(boxes(sums, list(satisfy(sums, Budget())))) == wanted(sums)


@given(small_sums(["votes", "dyadic"]))
def test_it_never_ends_early_in_silence(unaided, sums):
    truth = wanted(sums)
    for steps in 0, 1, 3, 10, 100:
        try:
            found = list(satisfy(sums, Steps(steps)))
        except OutOfBudget:
            continue
        assert set(boxes(sums, found)) == truth


def test_it_agrees_with_the_maximum_on_a_large_space():
    total = hard_sums(30)[0]
    top = maximise([total], Budget(), jobs=1).upper
    assert values_at(total, [next(satisfy([Sum(total.trees, total.value, total.constant - top)], Budget()))]) == [top]
    assert not list(satisfy([Sum(total.trees, total.value, total.constant - top - 2**-20)], Budget()))


def test_lack_of_memory_is_out_of_budget(monkeypatch):
    monkeypatch.setattr(limits, "ENGINE_BYTES", 1000)
    with pytest.raises(OutOfBudget, match="memory"):
        list(satisfy(hard_sums(30), Budget()))
