"""The same numbers added in the same order need no tie band. Each pair here that adds otherwise differs in a label."""

from dataclasses import replace

import numpy as np
import pytest

import dtbdd
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from tests.builders import additive, comparison_of, stump

TINY = 2.0**-53  # 1 + TINY is 1, but TINY + TINY + 1 is more.
ROWS = np.array([[0.0], [1.0]])


def zero_up_to_0(leaves, outputs=None, base=(0.0,), **fields):
    """Trees that give 0 up to x = 0, so that sums agree there whatever their order, and `leaves` above."""
    leaves = np.reshape(leaves, (len(leaves), -1))
    values = np.zeros((3 * len(leaves), leaves.shape[1]))
    values[2::3] = leaves
    return Additive(
        schema=Schema((Feature("x"),)),
        nodes=Nodes.of([Split(Op.LE, 0, 0.0), LEAF, LEAF] * len(leaves)),
        values=values,
        first_output=np.array(outputs or [0] * len(leaves)),
        base=np.array(base),
        **{"classes": (0, 1), "rule": LabelRule(1.0)} | fields,
    )


def computes_alike(left, right, part="label"):
    return comparison_of(left, right, on=part).questions[part].computes_alike


RISING = zero_up_to_0([TINY, TINY, 1])
NEAR = zero_up_to_0([[0, 1e-20], [0, 1e-20]], base=(0, 0), rule=LabelRule(), link=Link("softmax"))
UNLIKE = {
    "order": (RISING, zero_up_to_0([1, TINY, TINY])),
    "precision": (RISING, replace(RISING, arithmetic=Arithmetic(float32=True))),
    "groups": (zero_up_to_0([1, TINY, TINY]), zero_up_to_0([1, TINY, TINY], arithmetic=Arithmetic(groups=(1,)))),
    "base first": (
        zero_up_to_0([TINY, TINY], base=[1]),
        zero_up_to_0([TINY] * 2, base=[1], arithmetic=Arithmetic(base_first=True)),
    ),
    "addends": (RISING, replace(RISING, arithmetic=Arithmetic(addends=zero_up_to_0([0, 0, 1]).values))),
    "divisor": (RISING, replace(RISING, divisor=1 + 2 * TINY)),
    "scale": (RISING, replace(RISING, scale=1 - 2 * TINY)),
    "cut": (RISING, replace(RISING, rule=LabelRule(1 + 2 * TINY))),
    "classes": (RISING, replace(RISING, classes=(1, 0))),
    "after the link": (NEAR, replace(NEAR, rule=LabelRule(after_link=True))),
    "output": (
        zero_up_to_0([1, 1], [0, 1], (0, 0), rule=LabelRule()),
        zero_up_to_0([1, 1], [1, 1], (0, 0), rule=LabelRule()),
    ),
}


@pytest.mark.parametrize("name", UNLIKE)
def test_other_arithmetic_is_no_twin(name):
    left, right = UNLIKE[name]
    assert (left.predict(ROWS) != right.predict(ROWS)).any()
    assert not computes_alike(left, right)
    assert dtbdd.compare(left, right, on="label").verdict == "different"


def test_another_link_or_rounding_on_the_way_out_is_no_twin_in_its_scores():
    for other in replace(RISING, link=Link("exp")), replace(RISING, arithmetic=Arithmetic(output32=True)):
        assert computes_alike(RISING, other) and not computes_alike(RISING, other, "score")
    assert not computes_alike(RISING, replace(RISING, opposite=True), "score")


def test_bundling_and_idle_trees_make_no_difference():
    fields = {"base": (0, 0), "rule": LabelRule()}
    bundled = zero_up_to_0([[1, TINY], [TINY, TINY], [TINY, 1]], **fields)
    assert computes_alike(bundled, zero_up_to_0([TINY, TINY, 1, 0, 1, TINY, TINY], [1, 1, 0, 0, 1, 0, 0], **fields))
    assert not computes_alike(bundled, zero_up_to_0([TINY, 1, 1, TINY, TINY, TINY], [1, 1, 0, 1, 0, 0], **fields))


def test_a_base_that_is_added_last_is_a_last_tree_and_no_first_one():
    trees, constant = [stump(0.1, 0.7), stump(0.2, 0.3)], [(0.6,)]
    with_base = additive(trees, base=np.array([0.6]))
    assert dtbdd.compare(with_base, additive([*trees, constant])).bound == 0
    assert dtbdd.compare(with_base, additive([constant, *trees])).bound > 0
