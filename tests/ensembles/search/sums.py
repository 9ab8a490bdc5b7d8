"""Random sums of trees over small grids, and their values by enumeration."""

import itertools
import random
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from dtbdd.running.budget import Budget
from dtbdd.space._box import Box
from dtbdd.space.grid import Grid
from dtbdd.trees.cell_trees import CellTrees
from ensembles.search import Sum

# As (ordered, loose): Boolean, numeric, numeric with NaN, and nominal, also past one word and past a short scan.
SMALL_AXES = [(2, 0), (3, 0), (5, 0), (1, 1), (4, 1), (0, 3), (0, 5), (1, 0)]
LARGE_AXES = [(30, 0), (25, 1), (0, 70)]
LEAVES = {
    "votes": lambda rng: rng.choice([-1, 0, 1]),
    "dyadic": lambda rng: rng.randint(-4000, 4000) / 1024,
    "real": lambda rng: rng.gauss(0, 1),
    "wild": lambda rng: rng.gauss(0, 1) * 10.0 ** rng.choice([-320, -30, 0, 0, 30, 290]),
}


def random_grid(rng, axes, tests_per_axis=40):
    tests = set()
    for axis, (ordered, loose) in enumerate(axes):
        for _ in range(tests_per_axis):
            cut, mask = rng.randint(0, ordered), rng.getrandbits(loose)
            if 0 < cut + mask.bit_count() < ordered + loose:
                tests.add((axis, cut, mask))
    starts, words = [], []
    for axis, _, mask in sorted(tests):
        starts.append(len(words))
        words += [mask >> shift & 2**64 - 1 for shift in range(0, axes[axis][1], 64)]
    return Grid(*zip(*axes, strict=True), [t[0] for t in sorted(tests)], [t[1] for t in sorted(tests)], starts, words)


def random_sum(rng, grid, trees, depth, leaf, bushy=0.85):
    tests = []
    for _ in range(trees):
        pending = [depth]
        while pending:
            left = pending.pop()
            splits = left and len(grid.test_axis) and rng.random() < bushy
            tests.append(rng.randrange(len(grid.test_axis)) if splits else -1)
            pending += [left - 1] * 2 if splits else []
    none = np.zeros(0, np.int32)
    made = CellTrees(grid, none, none, none, none)
    if trees:
        made, _ = CellTrees.of(grid, np.array(tests), np.arange(len(tests))).within(Box(grid))
    return Sum(made, np.array([leaf(rng) for _ in made.test], float), float(leaf(rng)))


@st.composite
def small_sums(draw, kinds=tuple(LEAVES)):
    rng = random.Random(draw(st.integers(0, 2**32)))
    axes = rng.choices(SMALL_AXES, k=rng.randint(1, 6))
    if rng.random() < 0.4:
        axes = [rng.choice(LARGE_AXES), *axes[:2]]
    grid, leaf = random_grid(rng, axes), LEAVES[draw(st.sampled_from(kinds))]
    return [random_sum(rng, grid, rng.randint(0, 12), rng.randint(1, 7), leaf) for _ in range(rng.randint(1, 3))]


def hard_sums(trees, axes=10, seed=0):
    """A sum and its negation. The search's time grows quickly with `trees`."""
    rng = random.Random(seed)
    total = random_sum(rng, random_grid(rng, [(12, 0)] * axes), trees, 4, LEAVES["dyadic"], bushy=1)
    return [total, Sum(total.trees, -total.value, -total.constant)]


def every_point(grid):
    return np.array(list(itertools.product(*map(range, grid.sizes))), np.int32)


def leaves_at(total, points):
    """For each point, the tuple of its leaves."""
    if not len(total.trees.roots):
        return [()] * len(points)
    return list(map(tuple, total.trees.leaves(np.asarray(points)).T.tolist()))


def values_at(total, points):
    scale = 2**1074
    whole = [int(Fraction(value) * scale) for value in total.value.tolist()]
    boxes = leaves_at(total, points)
    value = {box: Fraction(sum(whole[n] for n in box), scale) + Fraction(total.constant) for box in set(boxes)}
    return [value[box] for box in boxes]


def maximum(sums):
    points = every_point(sums[0].trees.grid)
    return max(max(values_at(total, points)) for total in sums)


class Steps(Budget):
    """A budget that runs out after it was asked so many times."""

    def __init__(self, count):
        super().__init__()
        self.count = count

    @property
    def expired(self):
        self.count -= 1
        return self.count < 0
