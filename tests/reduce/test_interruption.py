import itertools
import random

import dtbdd
from dtbdd.reduce import shrinking
from dtbdd.reduce.simplifying import reduce_tree
from dtbdd.running.budget import Budget, OutOfBudget


def random_tree(generator, depth):
    if not depth:
        return generator.choice("ab")
    return f"{generator.choice('pqrstu')}({random_tree(generator, depth - 1)}, {random_tree(generator, depth - 1)})"


def test_a_reduction_that_stops_at_any_step_keeps_the_function(monkeypatch):
    sink, left = shrinking._Shrinker._sink, [0]

    def stopping(shrinker, term):
        left[0] -= 1
        if left[0] < 0:
            raise OutOfBudget
        return sink(shrinker, term)

    monkeypatch.setattr(shrinking._Shrinker, "_sink", stopping)
    for seed in range(12):
        tree = dtbdd.parse(random_tree(random.Random(seed), 6))
        rows = list(itertools.product((0, 1), repeat=len(tree.feature_names)))
        for steps in range(40):
            left[0] = steps
            reduced = reduce_tree(tree, False, None, Budget()).tree
            assert (reduced.predict(rows) == tree.predict(rows)).all()
