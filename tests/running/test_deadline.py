"""The timeout stops the steps around the engines too, and what it stops is unknown."""

import itertools
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest

import dtbdd
from dtbdd import deadline
from dtbdd.report import witness_pictures
from dtbdd.running import budget
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.study import user_rows
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link

ROWS = np.array([[0.0, 0.0], [2.0, 2.0], [0.0, 2.0]])


def classifier(last_leaf, float32=True):
    nodes = Nodes.of([Split(Op.LE, 0, 1.1), LEAF, LEAF, Split(Op.LE, 1, 1.0), LEAF, LEAF])
    schema = Schema(tuple(Feature(name, float32=float32) for name in "ab"), Naming.NAMES)
    values = np.array([[0], [-1], [1], [0], [0.25], [last_leaf]])
    rule = {"link": Link("sigmoid"), "rule": LabelRule(0.0), "classes": (0, 1)}
    return Additive(schema=schema, nodes=nodes, values=values, first_output=np.zeros(2, int), base=np.zeros(1), **rule)


@pytest.fixture
def sweep(monkeypatch):
    """What some work gives if the time runs out at the first checkpoint, the second and so on, until it does not."""

    def results(work):
        for allowed in itertools.count():
            asked = []

            def now(allowed=allowed, asked=asked):
                return 1e9 * (len(asked) > allowed)

            def at_checkpoint(now=now, asked=asked):
                asked.append(True)
                return now()

            monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=now))
            monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=at_checkpoint))
            yield work()
            if len(asked) <= allowed:
                return

    for module in deadline, witness_pictures:
        monkeypatch.setattr(module, "SMALL", 0)
    monkeypatch.setattr(user_rows, "_LEAVES_PER_BATCH", 1)
    return lambda work: list(results(work))


@pytest.mark.parametrize("right", [classifier(0.5 + 1e-9), classifier(0.5, float32=False), classifier(-2)])
def test_compare_gives_its_whole_verdict_or_unknown(sweep, right):
    *stopped, whole = sweep(lambda: dtbdd.compare(classifier(0.5), right, jobs=1))
    assert stopped[0].reason == "the time ran out while the models were cut into cells"
    for result in stopped:
        if result.verdict == "unknown":
            assert "ran out" in str(result)
        else:
            assert (result.verdict, result.exact, result.caveats) == (whole.verdict, whole.exact, whole.caveats)
    assert "ran out" in dtbdd.to_html(stopped[0])


def test_a_row_that_disagreed_in_time_is_a_witness(sweep):
    results = sweep(lambda: dtbdd.compare(classifier(0.5), classifier(-2), data=ROWS, jobs=1))
    assert any(r.reason == "the time ran out after 1 of the data's 3 rows" for r in results)
    late = next(r for r in results if "the time ran out after 2 of the data's 3 rows" in r.scope.lines)
    assert late.witness.row == [2, 2]
    assert "The time ran out before this was drawn" in dtbdd.to_html(late)


def test_a_gate_that_the_timeout_leaves_open_does_not_pass(sweep):
    found = sweep(lambda: dtbdd.diff(classifier(0.5), classifier(-2), ROWS, max_gap=0.3, max_flips=0.1, jobs=1))
    assert {own.verdict for own in found} == {"unknown", "different"}
    assert {check.status for own in found for check in own.gate.checks} == {"undecided", "exceeded"}
    assert [(check.lower, check.upper) for check in found[0].gate.checks] == [(0, 1), (0, math.inf)]
    for own in {(own.verdict, own.gap is None, own.rows is None, own.gate.status): own for own in found}.values():
        assert own.gate.status in json.dumps(own.to_dict(), allow_nan=False)
        assert str(own)
        assert dtbdd.to_html(own)


def test_a_diff_that_is_stopped_while_cutting_has_no_certificate(sweep, tmp_path):
    paths = (tmp_path / str(turn) for turn in itertools.count())
    first, *_ = sweep(lambda: dtbdd.diff(classifier(0.5), classifier(-2), jobs=1, certificate=next(paths), timeout=9))
    assert first.verdict == "unknown" and not (tmp_path / "0").exists()


def test_check_gives_each_whole_verdict_or_unknown(sweep):
    asked = {"ignores": "b", "monotone": {"a": "up"}, "within": (0.2, 0.9), "jobs": 1}
    *stopped, whole = sweep(lambda: [own.verdict for own in dtbdd.check(classifier(0.5), **asked).properties])
    assert whole == ["fails", "holds", "holds"]
    assert "unknown" in stopped[0]
    assert all(own in (sure, "unknown") for found in stopped for own, sure in zip(found, whole, strict=True))


def test_small_models_are_still_cut_so_that_their_errors_show():
    assert "features: 2" in str(dtbdd.compare(classifier(0.5), classifier(-2), timeout=0))
