from hypothesis import given

from dtbdd.running.budget import Budget
from ensembles.search import Sum, maximise, presolve
from ensembles.search.tree_sums import IntegerSum
from tests.ensembles.search.sums import every_point, hard_sums, leaves_at, small_sums


@given(small_sums())
def test_merged_trees_keep_every_value_and_every_box_apart(monkeypatch, sums):
    monkeypatch.setattr(presolve, "FEWEST_NODES", 0)
    monkeypatch.setattr(presolve, "BATCH", 5)
    before = IntegerSum.of(sums[0])
    after, points = presolve.merged(before), every_point(before.trees.grid)
    pairs = set(zip(leaves_at(before, points), leaves_at(after, points), strict=True))
    assert len(pairs) == len({new for _, new in pairs})
    assert all(before.value[list(old)].sum() == after.value[list(new)].sum() for old, new in pairs)


def test_trees_of_one_shape_cancel():
    total = hard_sums(100)[0]
    nodes = total.trees.nodes_of([*range(100), *reversed(range(100))])
    value = total.value[nodes]
    value[len(nodes) // 2 :] *= -1
    assert maximise([Sum(total.trees.take(nodes), value, 0.0)], Budget(), jobs=1)[:2] == (0, 0)
