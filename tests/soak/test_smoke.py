"""The soak itself runs outside CI. This keeps it working, and able to see a wrong verdict."""

from dataclasses import replace

import pytest

import dtbdd
from dtbdd.changes.gate import Gate
from dtbdd.properties.findings import Checked
from tests.soak import certifying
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


@pytest.mark.parametrize(("bound", "fault"), [(1e30, "tolerance"), (0.0, "bound")])
def test_a_false_equivalent_is_caught_whatever_its_bound(monkeypatch, bound, fault):
    def green(result):
        scope = replace(result.scope, compared=result.scope.compared[-1:])
        return replace(result, verdict=dtbdd.Verdict.EQUIVALENT, bound=bound, caveats=(), scope=scope)

    tamper(monkeypatch, green)
    monkeypatch.setattr(certifying, "judge", lambda *arguments: None)
    assert any(f"WRONG equivalent, {fault}" in own for own in soak_seed(SEEDS["objectives"]).faults)


def test_a_false_gate_and_a_false_property_are_caught(monkeypatch):
    monkeypatch.setattr(Gate, "status", "passed")
    monkeypatch.setattr(Checked, "verdict", "holds")
    faults = "".join(soak_seed(SEEDS["changed"]).faults)
    assert "WRONG gate" in faults and "WRONG property" in faults


def test_a_false_witness_is_caught_and_its_pair_runs_alone(monkeypatch):
    def swapped(result):
        found = result.witness
        return replace(result, witness=found and replace(found, left=found.right, right=found.left))

    tamper(monkeypatch, swapped)
    fault = soak_seed(0).faults[-1]
    assert "WRONG different, witness" in fault
    assert soak_seed(0, only=int(fault.split()[3])).faults == [fault]
