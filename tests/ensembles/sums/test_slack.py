"""The allowance for rounding in the engine's own arithmetic is no difference, and must not end the search for one."""

import pytest

import dtbdd
from dtbdd.space.splits import Op, Split
from tests.builders import one_split


@pytest.mark.parametrize("sign", [1, -1])
def test_search_passes_over_its_own_slack(sign):
    left, right = (one_split(Split(Op.LE, 0, threshold), None, sign * 0.1, sign * 1.7) for threshold in (1, 2))
    assert dtbdd.compare(left, right, engine="search").verdict == "different"
