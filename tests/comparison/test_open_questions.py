"""What an engine leaves open stays in the verdict. Real pairs that do so are slow, so answers are weakened here."""

from dataclasses import replace

import numpy as np
import pytest
import skl2onnx
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd import Verdict, compare
from dtbdd.comparison import verdict
from dtbdd.running.budget import Budget
from tests.comparison.real_models import NUMBERS, kinds, lgb, timestamps


@pytest.fixture
def weaken(monkeypatch):
    def on(dtype, **changes):
        def weakened(*arguments, **options):
            result = decide(*arguments, **options)
            return replace(result, witness=None, **changes) if result.scope.dtype == dtype else result

        decide = verdict.decide
        monkeypatch.setattr(verdict, "decide", weakened)

    return on


def test_an_unproved_tie_band_is_a_caveat(weaken):
    model = lgb(NUMBERS, NUMBERS.age > 40, objective="binary")
    weaken("float64", exact=False)
    assert kinds(compare(model, model)) == ["ties"]
    assert compare(model, model, strict=True).verdict == "unknown"


@pytest.mark.parametrize("answer", [Verdict.UNKNOWN, Verdict.EQUIVALENT])
def test_float64_inputs_without_a_full_proof_are_a_caveat(weaken, answer):
    weaken("float64", verdict=answer, exact=False)
    result = compare(*timestamps()[1:])
    assert kinds(result) == ["float32"] and result.caveats[0].example is None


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
