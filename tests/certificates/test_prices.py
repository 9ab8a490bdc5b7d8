"""Boxes that are closed by prices: the checker's bound against a slow one, and the proofs that the kernel writes."""

import itertools
import json
import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.certificates import checker, prover
from dtbdd.certificates.dividing import Counterexample
from dtbdd.certificates.of_verdicts import within
from dtbdd.running.budget import Budget
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.splits import Op, Split
from tests.builders import additive
from tests.certificates.forging import objection, snapshots
from tests.certificates.test_completeness import FEW, sums

INPUTS = [
    {"left": 0, "right": 0, "missing": True, "numbers": {"type": "float32", "min": -9, "max": 9}},
    {"left": 1, "right": 1, "numbers": {"type": "float32", "min": -9, "max": 9}},
    {"left": 2, "right": 2, "values": [0, 1, 2, 3]},
]


def single_cells(cells):
    return [1 << at for at in range(cells.bit_length()) if cells >> at & 1]


def slow_bound(space, per_tree, unit, box, groups, prices):
    """Point by point: each group's best, less its prices, and each axis's best."""
    points = [list(point) for point in itertools.product(*map(single_cells, box))]
    prices = [(tree, *space.literal(literal), price * unit) for tree, literal, price in prices]

    def worth(group, point):
        (leaves,) = space.walk(point, group)
        value = sum(w * column[leaf] for tree, leaf in zip(group, leaves, strict=True) for w, column in per_tree[tree])
        return value - sum(price for tree, axis, mask, price in prices if tree in group and point[axis] & mask)

    total = sum(max(worth(group, point) for point in points) for group in groups)
    for axis, cells in enumerate(box):
        total += max(sum(p for _, at, mask, p in prices if at == axis and cell & mask) for cell in single_cells(cells))
    return Fraction(total, unit)


@FEW
@given(st.randoms(use_true_random=True))
def test_a_box_is_closed_just_where_the_slow_bound_says(generator):
    models = [checker.Model(data, "float64") for data in snapshots(*(sums(generator.random()) for _ in range(2)))]
    space = checker.Space({"frames": "float64", "inputs": INPUTS, "cuts": [[1, "5"], [3, "9"]]}, models)
    trees = generator.sample(range(8), 8)
    groups = [tuple(trees[:3]), tuple(trees[3:5]), *((tree,) for tree in trees[5:])]
    replay = checker.Replay(space, [groups[:2]])
    form = checker.combined((1, checker.score(0, 0)), (-1, checker.score(1, 0)))
    for _ in range(4):
        box = [cells & generator.getrandbits(8) or cells for cells in space.box]
        literals = [sign * number for number in range(1, len(space.tests) + 1) for sign in (1, -1)]
        prices = [[generator.randrange(8), generator.choice(literals), generator.randint(-9, 9)] for _ in range(25)]
        step = {"weights": [[0, 8]], "groups": 0, "prices": prices[: generator.choice([0, 5, 25])]}
        _, unit, per_tree = replay.integers(checker.combined((8, form)))
        bound = slow_bound(space, per_tree, unit, box, groups, step["prices"]) / 8
        at_bound = form | checker.constant(-bound)
        assert replay.closes([(at_bound, True)], box, step)
        assert not replay.closes([(at_bound, False)], box, step)


def with_nan(seed, count=10, scale=1.0):
    """Trees on four numbers, whose splits send NaN either way."""
    generator = random.Random(seed)

    def tree(depth):
        if not depth:
            return [(generator.uniform(-scale, scale),)]
        op, nan = generator.choice([Op.LE, Op.GT]), generator.random() < 0.5
        return [
            Split(op, generator.randrange(4), generator.randrange(6), None, nan),
            *tree(depth - 1),
            *tree(depth - 1),
        ]

    schema = Schema(tuple(Feature(f"x{at}", missing=True) for at in range(4)), Naming.NAMES)
    return additive([tree(3) for _ in range(count)], schema=schema)


@pytest.fixture
def kernel_only(monkeypatch):
    monkeypatch.delattr(prover, "Search")


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
def test_the_kernel_writes_a_gap_with_the_cuts_that_no_split_makes(scale, tmp_path, kernel_only):
    a, b = with_nan(0, scale=scale), with_nan(1, scale=scale)
    dtbdd.max_gap(a, b, certificate=tmp_path / "c")
    document = json.loads((tmp_path / "c").read_text())
    (claim,) = document["claims"]
    assert claim["cuts"] and not objection(document, a, b)
    assert "does not exist" in objection(document | {"claims": [claim | {"cuts": [[-1, "1"]]}]}, a, b)
    dtbdd.max_gap(a, b, dtbdd.Domain(missing=False), certificate=tmp_path / "c")
    assert "cuts" not in json.loads((tmp_path / "c").read_text())["claims"][0]


@FEW
@given(st.integers(0, 2**32))
def test_the_kernel_proves_the_gap_and_nothing_less(seed):
    a, b = sums(seed, count=8), sums(seed + 1, count=8)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(prover, "Search")
        claim = prover.Certificate(a, b).claim({"frames": "float64", "inputs": INPUTS}, [[[0, 8]]], Budget())
        gap = dtbdd.max_gap(a, b, dtbdd.Domain(features={"x2": {"values": [0, 1, 2, 3]}}))
        difference = [{"left": [[0, 1]], "right": [[0, -1]]}]
        claim.state(within(difference, gap.upper))
        with pytest.raises(Counterexample):
            claim.state(within(difference, gap.lower * (1 - 1e-12)))
