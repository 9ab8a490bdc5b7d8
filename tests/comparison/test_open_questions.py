"""What an engine leaves open stays in the verdict. Real pairs that do so are slow, so answers are weakened here."""

from dataclasses import replace

import numpy as np
import pytest
import skl2onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd import Verdict, compare
from dtbdd.comparison import verdict
from dtbdd.running.budget import Budget
from dtbdd.text import rounded_up
from tests.comparison.real_models import NUMBERS, exported, kinds, timestamps, xgb


@pytest.fixture
def weaken(monkeypatch):
    def on(dtype, **changes):
        def weakened(*arguments, **options):
            result = decide(*arguments, **options)
            return replace(result, witness=None, **changes) if result.scope.dtype == dtype else result

        decide = verdict.decide
        monkeypatch.setattr(verdict, "decide", weakened)

    return on


def test_the_tie_band_of_boosted_sums_is_part_of_the_claim():
    rows = np.random.default_rng(0).normal(size=(400, 8))
    model = xgb(rows, np.arange(400) % 2, 40, objective="binary:logistic")
    result = compare(model, exported(model, 8))
    assert kinds(result) == ["ties"] and f"within {rounded_up(result.band)} of a tie" in result.claim
    assert compare(model, exported(model, 8), strict=True, timeout=1).verdict != "equivalent"


def test_a_forest_gets_no_tie_band(weaken):
    model = RandomForestClassifier(2, random_state=0).fit(NUMBERS, NUMBERS.age > 40)
    weaken("float32", exact=False)
    assert compare(model, model, on="label").verdict == "unknown"


def test_float64_inputs_without_a_proof_are_unknown(weaken):
    weaken("float64", verdict=Verdict.UNKNOWN, exact=False, reason="the search gave up")
    result = compare(*timestamps()[1:])
    assert result.verdict == "unknown" and result.equivalent_with == ["--dtype", "float32"]


def test_a_timeout_on_float64_inputs_gives_unknown(monkeypatch):
    def then_time_out(*arguments, **options):
        result = decide(*arguments, **options)
        monkeypatch.setattr(Budget, "timed_out", True)
        return result

    decide = verdict.decide
    monkeypatch.setattr(verdict, "decide", then_time_out)
    result = compare(*timestamps()[1:])
    assert result.verdict == "unknown" and "float64" in result.reason


def test_equal_scores_under_other_keys_prove_nothing():
    rows = np.array([[0], [1]], dtype=np.float32)
    left, right = (skl2onnx.to_onnx(DecisionTreeClassifier().fit(rows, keys), rows) for keys in ([0, 1], [5, 6]))
    with pytest.raises(dtbdd.Error, match="different classes"):
        compare(left, right, on="score")
