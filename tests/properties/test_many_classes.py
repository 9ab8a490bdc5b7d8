"""With many classes, no work goes by pairs of them, and a timeout keeps the ranges true."""

import tracemalloc

import numpy as np

import dtbdd
from dtbdd.space.splits import Op, Split
from ensembles.links import LabelRule, Link
from tests.builders import additive


def softmax(moves):
    """A stump for each class, whose raw score rises by its one of `moves`."""
    trees = [[Split(Op.LE, 0, 0.5), (at / 100,), (at / 100 + move,)] for at, move in enumerate(moves)]
    classes = tuple(range(len(moves)))
    return additive(trees, classes, len(moves), link=Link("softmax"), classes=classes, rule=LabelRule())


def test_a_shift_of_all_classes_moves_no_probability_and_one_of_the_last_does():
    name = softmax([0, 0]).schema.names[0]
    assert dtbdd.check(softmax([0.5] * 20), monotone={name: "up"})
    assert not dtbdd.check(softmax([0.5] * 19 + [0.75]), monotone={name: "up"})


def test_memory_does_not_go_by_the_cube_of_the_classes():
    model = softmax(np.linspace(0, 1, 300).tolist())
    tracemalloc.start()
    try:
        assert not dtbdd.check(model, monotone={model.schema.names[0]: "up"}, timeout=None, jobs=1)
        assert tracemalloc.get_traced_memory()[1] < 8 * 300**3 / 4
    finally:
        tracemalloc.stop()


def test_ranges_hold_without_any_time():
    model = softmax(np.linspace(0, 1, 20).tolist())
    rough, exact = (dtbdd.check(model, timeout=timeout).profile.ranges for timeout in (0, None))
    for ours, true in zip(rough, exact, strict=True):
        assert ours.least.lower <= true.least.upper <= ours.least.upper + 1e-12
        assert ours.greatest.lower - 1e-12 <= true.greatest.lower <= ours.greatest.upper
