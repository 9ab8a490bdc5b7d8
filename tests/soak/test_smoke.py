"""The soak itself runs outside CI. This keeps it working, and able to see a wrong verdict."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import dtbdd
from tests.soak.families import FAMILIES, TURNS
from tests.soak.running import soak_seed

SEEDS = {family: TURNS.index(family) for family in FAMILIES}


def tamper(monkeypatch, change):
    compare = dtbdd.compare
    monkeypatch.setattr(dtbdd, "compare", lambda *models, **options: change(compare(*models, **options)))


@pytest.mark.parametrize("family", FAMILIES)
def test_no_verdict_is_wrong(family):
    tally = soak_seed(SEEDS[family])
    assert not tally.faults
    assert tally.counts["equivalent"] and tally.counts["different"]


@pytest.mark.parametrize("caveats", [(), (SimpleNamespace(kind="ties"), SimpleNamespace(kind="float32"))])
def test_neither_a_huge_tolerance_nor_another_caveat_excuses_a_false_equivalent(monkeypatch, caveats):
    tamper(monkeypatch, lambda result: replace(result, verdict=dtbdd.Verdict.EQUIVALENT, tol=1e30, caveats=caveats))
    assert any("WRONG equivalent, tolerance" in fault for fault in soak_seed(SEEDS["objectives"]).faults)


def test_a_false_witness_is_caught_and_its_pair_runs_alone(monkeypatch):
    def swapped(result):
        found = result.witness
        return replace(result, witness=found and replace(found, left=found.right, right=found.left))

    tamper(monkeypatch, swapped)
    fault = soak_seed(0).faults[-1]
    assert "WRONG different, witness" in fault
    assert soak_seed(0, only=int(fault.split()[3])).faults == [fault]
