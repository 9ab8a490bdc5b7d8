"""The terminal shows every value of a witness, or says where they are."""

import pytest

import dtbdd


@pytest.mark.parametrize("count", [52, 200, 201])
def test_a_witness_with_many_features(count):
    tests = "".join(f"[f{at} <= 1](no, " for at in range(count))
    text = str(dtbdd.compare(*(dtbdd.parse(tests + label + ")" * count) for label in ("yes", "no"))))
    assert all(f"f{at} = " in text for at in range(count)) == (count <= 200)
    assert ("--json has all of its values" in text) == (count > 200)
