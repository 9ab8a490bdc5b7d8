"""The checker confirms no false claim, whatever is done to a certificate or to the engines."""

import itertools
import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd import testing
from dtbdd.certificates import checker
from dtbdd.checkers.protocol import Engine, Outcome, Verdict
from dtbdd.errors import NoCertificateError
from dtbdd.space import floats
from dtbdd.space.decimals import floor_decimal
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.splits import Op, Split
from ensembles.engines.registry import NAMES, engine_named
from ensembles.links import LabelRule, Link
from ensembles.sums.alignment import Alignment
from ensembles.sums.terms import Terms
from tests.builders import additive
from tests.certificates.forging import certified, mutated, objection, reworded
from tests.certificates.test_completeness import FEW, calibrated
from tests.ensembles.sums.models import ROWS, gaps, pairs


@given(st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32), st.integers(0, 12))
@settings(max_examples=5 * settings().max_examples)
def test_the_checker_steps_through_the_floats_as_the_library_does(x, decimals):
    assert (checker.round32(x), checker.floor32(x)) == (floats.round32(x), floats.floor32(x))
    assert checker.before_cast(x) == floats.widen(x)
    assert checker.floor_number(x, False, decimals) == floor_decimal([x], decimals)[0]


def in_scope(entry, value):
    if math.isnan(value):
        return bool(entry.get("missing"))
    numbers = entry.get("numbers", {"min": 1, "max": 0})
    decimals = numbers.get("decimals")
    fits = decimals is None or np.float32(round(value, decimals)) == value
    return value in entry.get("values", []) or (fits and float(numbers["min"]) <= value <= float(numbers["max"]))


def exact_scores(model):
    leaves, width = model.nodes.descend(ROWS), model.values.shape[1]
    totals = np.zeros((len(ROWS), len(model.base)), dtype=object)
    for first, reached in zip(model.first_output, leaves, strict=True):
        totals[:, first : first + width] += np.vectorize(Fraction, [object])(model.values[reached])
    return totals * Fraction(model.scale) + np.array([*map(Fraction, model.base)])


def is_true(claim, scores):
    """By evaluating both models on a row in every cell."""
    inside = [all(in_scope(own, row[own["left"]]) for own in claim["inputs"]) for row in ROWS.tolist()]
    for statement, both in itertools.product(claim["statements"], zip(*(own[inside] for own in scores), strict=True)):
        both = dict(zip(checker.SIDES, both, strict=True))
        for form in statement.get("of", []):
            terms = (Fraction(weight) * both[side][at] for side in both for at, weight in form.get(side, []))
            total, low, high = sum(terms, Fraction(form.get("plus", 0))), statement["min"], statement["max"]
            if (low is not None and total < low) or (high is not None and total > high):
                return False
        if statement["kind"] == "labels":
            ours = both.pop(statement["from"])
            ours, theirs = ([0, *own] if len(own) == 1 else list(own) for own in (ours, *both.values()))
            (i, lead), (j, kept) = ((own.index(max(own)), np.diff(sorted(own))[-1]) for own in (ours, theirs))
            counts = lead > statement.get("lead", -1)
            match = dict(statement["matches"])
            if counts and i in match and (match[i] != j or kept <= statement.get("keeps", -1)):
                return False
    return True


@pytest.mark.parametrize("labels", [False, True])
def test_no_mutation_is_confirmed_for_a_false_claim(labels, tmp_path):
    confirmed = []

    @FEW
    @given(pairs(labels), st.randoms(use_true_random=True))
    def check(pair, generator):
        """The certificate is tight, so that most changes to its claim make that false."""
        a, b = pair[0], replace(pair[1], link=Link())
        domain = dtbdd.Domain(missing=False, features={"x0": {"max": 1}, "x2": {"min": 0, "max": 1}})
        rows = ROWS[(ROWS[:, 0] <= 1) & np.isin(ROWS[:, 2], (0, 1))]
        options = {"on": "label"} if labels else {"tol": gaps(a, b, rows).max() + 1e-6}
        if dtbdd.compare(a, b, domain=domain, **options).verdict != "equivalent":
            return
        document, scores = certified(tmp_path, a, b, domain=domain, **options), [exact_scores(a), exact_scores(b)]
        assert not objection(document, a, b, reword=False) and is_true(document["claims"][0], scores)
        wider = document["claims"][0]["inputs"]
        for number in range(25):
            claim = document["claims"][0]
            if number < 3:
                inputs = [*wider[:number], wider[number] | {"numbers": wider[1]["numbers"]}, *wider[number + 1 :]]
                claim = claim | {"inputs": inputs}
            for _ in range(number % 3):
                claim = mutated(claim, generator)
            if not objection(document | {"claims": [claim]}, a, b):
                confirmed.append(claim)
                assert is_true(claim, scores)

    check()
    assert confirmed


@pytest.mark.parametrize("models", ["trees", "votes", "sums"])
def test_a_certificate_does_not_fit_a_pair_that_differs_in_one_cell(models, tmp_path):
    @settings(FEW, max_examples=FEW.max_examples // 2)
    @given(testing.different_pairs("mixed", models=models))
    def check(pair):
        for model in pair:
            document = certified(tmp_path, model, model)
            assert "another" in objection(document, *pair, reword=False)
            assert objection(document, *pair)

    check()


@pytest.mark.parametrize("name", ["auto", *NAMES])
def test_an_engine_that_lies_gets_no_certificate(name, tmp_path, monkeypatch, cli):
    honest = engine_named(name)
    liar = Engine(name, honest.objection, lambda *_: Outcome(Verdict.EQUIVALENT), honest.as_sums)
    monkeypatch.setattr("dtbdd.comparison.pair_study.engine_named", lambda _: liar)
    (tmp_path / "a.dt").write_text("p(q(a, b), r(b, a))")
    (tmp_path / "b.dt").write_text("p(q(a, b), r(b, [x <= 1](a, [x < 1.0000001](b, a))))")
    done = cli("compare", tmp_path / "a.dt", tmp_path / "b.dt", "--engine", name, "--certificate", tmp_path / "c")
    assert done.out.startswith("EQUIVALENT") and done.code == 3 and "no certificate" in done.err
    assert not (tmp_path / "c").exists()


def test_a_lie_about_a_tie_gets_no_certificate(tmp_path, monkeypatch):
    a = additive([[Split(Op.LE, 0, 0.5), (0.0,), (1.0,)], [(0.0,)]], classes=(0, 1), rule=LabelRule(0.0))
    b = replace(a, rule=LabelRule(-5e-324))
    assert dtbdd.compare(a, b).verdict == "different"
    liar = Engine("auto", lambda _: None, lambda *_: Outcome(Verdict.EQUIVALENT))
    monkeypatch.setattr("dtbdd.comparison.pair_study.engine_named", lambda _: liar)
    with pytest.raises(NoCertificateError):
        dtbdd.compare(a, b, certificate=tmp_path / "c")


@pytest.mark.parametrize("fault", ["alignment", "bound", "cells"])
def test_a_fault_below_the_engines_gets_no_certificate(fault, tmp_path, monkeypatch):
    def pair():
        return [additive([[Split(op, 1, 0.5), (0.0,), (1.0,)]] * 2) for op in (Op.LE, Op.LT)]

    assert dtbdd.compare(*pair()).verdict == "different"
    if fault == "alignment":
        monkeypatch.setattr(Alignment, "subtract", lambda self, left, *_: left.select(np.arange(0)))
    elif fault == "bound":
        monkeypatch.setattr(Terms, "upper", Fraction(0))
        monkeypatch.setattr(Terms, "lower", Fraction(0))
    else:
        monkeypatch.setattr("dtbdd.space.splits.step64", lambda values, _: values)
    assert dtbdd.compare(*pair(), engine="align")
    with pytest.raises(NoCertificateError):
        dtbdd.compare(*pair(), engine="align", certificate=tmp_path / "c")


def edited(document, **changes):
    return document | {"claims": [document["claims"][0] | changes]}


class TestGuards:
    """Each forgery would be confirmed but for one line of the checker."""

    a = additive([[Split(Op.LE, 0, 0.5), (0.0,), (1.0,)]])
    b = additive([[Split(Op.LE, 0, 0.5), (0.0,), (2.0,)]])

    @pytest.fixture
    def document(self, tmp_path):
        document = certified(tmp_path, self.a, self.b, tol=1.25)
        statement = document["claims"][0]["statements"][0] | {"min": -0.5, "max": 0.5}
        return edited(document, statements=[statement])

    @pytest.mark.parametrize(
        ("proof", "reason"),
        [
            ([{"weights": [[0, 1]], "groups": 0}], "not closed"),
            ([{"weights": []}], "not closed"),
            ([{"weights": [[0, 0]]}], "not positive"),
            ([1, {"weights": [[0, 1]]}], "left open"),
            ([1, {"weights": [[0, 1]]}, {"weights": [[0, -1]]}], "not positive"),
            ([1, {"weights": [[0, 1]]}, {"weights": [[0, 1]], "prices": [[1, -1, 9]]}], "not closed"),
            ([{"weights": [[0, 1]], "prices": [[0, 1, 0.5]]}], "not an integer"),
            ([{"weights": [[0, 1], [2, 1]]}], "does not exist"),
            ([], "left open"),
        ],
    )
    def test_proofs(self, document, proof, reason):
        assert reason in objection(edited(document, proofs=[document["claims"][0]["proofs"][0], proof]), self.a, self.b)

    def test_a_tree_counts_once(self, document):
        assert "two groups" in objection(edited(document, groupings=[[[0, 0, 1]]]), self.a, self.b)
        assert "does not exist" in objection(edited(document, groupings=[[[-2, 0, 1]]]), self.a, self.b)

    @pytest.mark.parametrize("entry", [{"min": 0.1, "max": 0.2, "decimals": 0}, {"min": 1, "max": 0}, {"min": 1e39}])
    def test_an_empty_scope(self, document, entry):
        first, *rest = document["claims"][0]["inputs"]
        inputs = [first | {"numbers": first["numbers"] | {"max": 1e300} | entry}, *rest]
        assert "empty" in objection(edited(document, inputs=inputs), self.a, self.b)

    def test_the_text_is_the_claim(self, tmp_path, document):
        true = certified(tmp_path, self.a, self.b, tol=1.25)
        assert "text" in objection(true | {"text": reworded(document, self.a, self.b)["text"]}, self.a, self.b, False)
        assert "one word" in objection(true | {"caveats": ["\nand they are equal"]}, self.a, self.b)

    def test_what_a_model_rejects_is_not_claimed(self, document):
        first, second, third = document["claims"][0]["inputs"]
        inputs = [first, second | {"missing": True}, third]
        assert "rejects" in objection(edited(document, inputs=inputs), self.a, self.b)

    def test_infinity_stands_for_the_large_whole_numbers(self, tmp_path):
        whole = Schema((Feature("x", whole=True, infinite=True),), Naming.NAMES)
        a, b = (additive([[Split(Op.LE, 0, 0.5), (0.0,), (high,)]], schema=whole) for high in (1.0, 2.0))
        numbers = {"type": "float64", "min": 0, "max": "Infinity", "decimals": 0}
        document = edited(certified(tmp_path, a, a), inputs=[{"left": 0, "right": 0, "numbers": numbers}])
        assert not objection(document, a, a) and "not closed" in objection(document, a, b)

    def test_splits_that_route_nothing_in_common(self, tmp_path):
        a, b = (dtbdd.parse(f"size{{{one}: a}}") for one in ("small", "large"))
        document = certified(tmp_path, a, a)
        inputs = [{"left": 0, "right": 0, "values": ["small", "large"]}]
        assert objection(edited(document, inputs=inputs), a, b)

    def test_silence_cannot_be_left_out(self, tmp_path):
        silent = replace(self.a, silent=np.array([False, True, False]))
        document = certified(tmp_path, silent, silent)
        assert not objection(document, silent, silent) and objection(document, silent, self.a)
        assert objection(edited(document, proofs=document["claims"][0]["proofs"][:2]), silent, self.a)

    def test_a_links_slope_counts(self, tmp_path):
        a, b = calibrated([2, 3]), calibrated([2.01, 3])
        document = certified(tmp_path, a, b, tol=0.01, on="score")
        statement = document["claims"][0]["statements"][0]
        assert "too far" in objection(edited(document, statements=[statement | {"within": 1e-4}]), a, b)
        assert "pair up" in objection(edited(document, statements=[statement | {"folds": [1, 1]}]), a, b)
        labels = {"kind": "labels", "from": "left", "matches": [[0, 0], [1, 1]]}
        assert "after a link" in objection(edited(document, statements=[labels]), a, b)

    def test_a_huge_group_is_refused_and_not_walked(self, tmp_path, monkeypatch):
        monkeypatch.setattr(checker, "MOST_WALKED", 1000)
        vote = dtbdd.parse(f"majority({', '.join(f'p{k}(a, b)' for k in range(41))})")
        document = certified(tmp_path, vote, vote)
        assert "too large" in objection(edited(document, groupings=[[list(range(82))]]), vote, vote)


class TestClasswiseGuards:
    """Labels that are claimed from each class's totals."""

    @staticmethod
    def model(*leaves, **fields):
        trees = [[Split(Op.LE, 0, 0.5), (low,), (high,)] for low, high in leaves]
        fields = {"classes": tuple(range(len(leaves))), "rule": LabelRule()} | fields
        return additive(trees, list(range(len(leaves))), len(leaves), **fields)

    def objection(self, folder, a, b, **keys):
        matches = [[at, at] for at in range(len(a.classes))]
        statement = {"kind": "labels", "from": "left", "matches": matches, "scales": [1, 1]} | keys
        proofs = [[1, {"weights": [[0, 1]]}, {}]] * 2 * len(matches)
        return objection(edited(certified(folder, a, a), statements=[statement], proofs=proofs), a, b)

    def test_a_lead_shrinks_by_twice_the_distance(self, tmp_path):
        a, b = self.model((1, 0), (0, 1)), self.model((0.75, 0), (0.25, 1))
        assert not self.objection(tmp_path, a, b, lead=0.5)
        assert not self.objection(tmp_path, a, b, lead=0.75, keeps=0.25)
        assert "not closed" in self.objection(tmp_path, a, b, lead=0.875, keeps=0.5)
        assert "not closed" in self.objection(tmp_path, a, b)
        assert "grow" in self.objection(tmp_path, a, a, lead=0.25, keeps=0.5)

    def test_scales(self, tmp_path):
        a, half = self.model((1, 0), (0, 1)), self.model((0.5, 0), (0, 0.5))
        assert not self.objection(tmp_path, a, half, scales=[1, 2], lead=0.5, keeps=0.25)
        assert "grow" in self.objection(tmp_path, a, half, scales=[1, 2], lead=0.75, keeps=0.5)
        assert "positive" in self.objection(tmp_path, a, self.model((-1, 0), (0, -1)), scales=[1, -1])
        assert "positive" in self.objection(tmp_path, a, a, scales=[0, 0])

    def test_every_class_has_one_partner(self, tmp_path):
        a, more = self.model((1, 0), (0, 1)), self.model((1, 0), (0, 1), (2, 2))
        assert "pair up" in self.objection(tmp_path, a, more)
        assert "pair up" in self.objection(tmp_path, a, a, matches=[[0, 0], [1, 0]], lead=0)
        assert "pair up" in self.objection(tmp_path, a, a, matches=[[0, 0]], lead=0)

    def test_ties_must_go_alike(self, tmp_path):
        tied = self.model((1, 2), (1, 2))
        assert "ties" in self.objection(tmp_path, tied, tied, matches=[[0, 1], [1, 0]])
        assert "ties" in self.objection(tmp_path, tied, tied, keeps=0)
        zero = self.model((0, 0), classes=(0, 1), rule=LabelRule(0.0))
        assert "ties" in self.objection(tmp_path, zero, replace(zero, rule=LabelRule(0.0, below=True)))


def test_a_damaged_claim_never_ends_in_a_traceback(tmp_path):
    a, generator = calibrated([2, 3]), random.Random(0)
    document = certified(tmp_path, a, a)
    reasons = {objection(mutated(document, generator), a, a, reword=False) for _ in range(300)}
    assert len(reasons) > 10
