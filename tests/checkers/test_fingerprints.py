import itertools
import math
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dtbdd.checkers.fingerprints import PRIME, Weights, residues
from dtbdd.space._box import Box
from dtbdd.trees.routing import cut
from tests.reduce import oracle


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_residues_are_exact(value):
    exact = Fraction(value)
    assert int(residues([value])[0]) == exact.numerator * pow(exact.denominator, -1, PRIME) % PRIME


@given(oracle.trees(), oracle.trees(), st.data())
def test_a_fingerprint_is_the_weighted_sum_over_the_points_of_a_box(first, second, data):
    _, trees = cut([first, second])
    grid, box, weights = trees.grid, Box(trees.grid), Weights(trees.grid, seed=3)
    trees.narrow_to(box, data.draw(st.integers(0, len(trees.test) - 1)))
    values = np.arange(len(trees.test)) - 3
    live = [[cell for cell in range(size) if box.live(axis) >> cell & 1] for axis, size in enumerate(grid.sizes)]
    points = list(itertools.product(*live))
    below = [weights._below[start:].tolist() for start in weights._start[:-1]]
    weight = [math.prod(below[a][cell + 1] - below[a][cell] for a, cell in enumerate(point)) for point in points]
    reached = values[trees.leaves(np.array(points).reshape(len(points), grid.axes))].tolist()
    expected = [sum(map(math.prod, zip(row, weight, strict=True))) % PRIME for row in reached]
    assert weights.fingerprints(trees, values, box).tolist() == expected
    assert weights.fingerprints(trees, np.column_stack([values * 0.0, values]), box).T.tolist() == [[0, 0], expected]
