import random

import numpy as np

from ensembles.sums import pairing
from tests.ensembles.search.sums import LEAVES, random_grid, random_sum


def test_skipping_the_keys_changes_no_pair(monkeypatch):
    skipped = 0
    for seed in range(60):
        rng = random.Random(seed)
        grid = random_grid(rng, [(5, 1), (4, 0), (0, 3)], tests_per_axis=3)
        sums = [random_sum(rng, grid, 4, rng.choice([2, 4]), LEAVES["real"]) for _ in range(2)]
        sides = [total.trees for total in sums], [total.value for total in sums]
        skipped += not pairing._share_a_shape(*sides)
        quick = pairing.pair_trees(*sides)
        with monkeypatch.context() as patch:
            patch.setattr(pairing, "_FEW_NODES", 0)
            assert np.array_equal(quick, pairing.pair_trees(*sides))
    assert 10 < skipped < 50
