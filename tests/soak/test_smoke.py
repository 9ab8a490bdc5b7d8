"""The soak itself runs outside CI. This keeps it working, and able to see a wrong verdict."""

from dataclasses import replace

import dtbdd
from dtbdd.checkers.protocol import Verdict
from tests.soak.running import soak_family


def test_one_family_has_no_fault(tmp_path):
    counts = soak_family(1, tmp_path)
    assert counts["equivalent"] and counts["different"] and not counts["faults"]


def test_a_false_equivalent_is_caught(tmp_path, monkeypatch):
    compare, claim = dtbdd.compare, {"verdict": Verdict.EQUIVALENT, "exact": True}
    monkeypatch.setattr(
        dtbdd, "compare", lambda left, right, **options: replace(compare(left, right, **options), **claim)
    )
    assert soak_family(1, tmp_path)["faults"]
