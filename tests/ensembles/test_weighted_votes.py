"""Every command models the weights of a vote, or refuses them by name."""

import itertools
import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings

import dtbdd
from dtbdd.certificates import checker
from dtbdd.errors import Error, UsageError
from ensembles import Majority
from tests.diagrams.models import weighted_cases
from tests.ensembles.engines.cases import differ_somewhere, telling_rows

HEAVY = dtbdd.parse("majority(3: p(1, 0), q(1, 0), r(1, 0))")
EVEN, FIRST = dtbdd.parse("majority(p(1, 0), q(1, 0), r(1, 0))"), dtbdd.parse("p(1, 0)")
ROWS = np.array(list(itertools.product((0, 1), repeat=3)))


@given(weighted_cases())
def test_a_vote_predicts_the_label_with_the_most_weight(case):
    vote, rows = case.left, telling_rows(case)[::7]
    if getattr(vote, "weights", None) is None:
        return
    ballots = np.array([tree.predict(rows) for tree in vote.trees]).T
    for ballot, label in zip(ballots, vote.predict(rows), strict=True):
        cast = list(zip(ballot, vote.weights, strict=True))
        totals = {c: sum(Fraction(str(weight)) for own, weight in cast if own == c) for c in vote.classes}
        best = [c for c in vote.classes if totals[c] >= max(totals.values()) - 1e-9]
        assert label == best[0] or (label in best and vote.votes.sum() > 2**39)  # Those are rounded.


@settings(max_examples=settings().max_examples // 2)
@given(weighted_cases())
def test_every_engine_agrees_with_predict_or_objects(case):
    expected = "different" if differ_somewhere(case) else "equivalent"
    for name in "auto", "walk", "sat", "bdd", "diagram", "brute", "search":
        assert dtbdd.compare(case.left, case.right, domain=case.domain, engine=name).verdict == expected, name


def test_no_engine_takes_a_weighted_vote_for_an_even_one():
    for other, verdict in (EVEN, "different"), (FIRST, "equivalent"):
        found = dtbdd.crosscheck(HEAVY, other)
        assert {result.verdict for result in found.results.values()} == {verdict}
        assert found.skipped["algebra"] == "it does not model the weights of a vote"
    assert dtbdd.compare(HEAVY, dtbdd.from_formula("p")) and not dtbdd.compare(
        HEAVY, dtbdd.from_formula("p & q | p & r | q & r")
    )
    assert dtbdd.diff(HEAVY, EVEN).share == Fraction(1, 4)


@pytest.mark.parametrize("weights", [[0.1, 0.2, 0.3], [1 / 3, 1 / 3, 2 / 3], [10**9, 1, 10**9 + 1]])
def test_weights_tie_as_the_fractions_that_they_stand_for(weights):
    assert dtbdd.compare(Majority(map(dtbdd.parse, "bba"), weights), dtbdd.parse("a"))
    assert dtbdd.compare(Majority(map(dtbdd.parse, "aab"), weights), dtbdd.parse("a"))


@pytest.mark.parametrize("name", ["vote.dt", "vote.json", "vote.onnx"])
def test_files_keep_the_weights(tmp_path, name):
    vote = Majority(EVEN.trees, [0.7310585786300049, 0.5, 1e-5])
    dtbdd.save(vote, tmp_path / name)
    assert dtbdd.load(tmp_path / name).predict(ROWS).tolist() == ROWS[:, 0].tolist()
    assert pickle.loads(pickle.dumps(vote)).weights == vote.weights


def test_witnesses_and_pictures_show_the_weights():
    votes = dtbdd.compare(HEAVY, EVEN).witness.left["votes"]
    assert sorted(weight for _, weight in votes) == [2, 3]
    assert "tree 0, weight 3" in dtbdd.draw(HEAVY, "text")
    assert "weight 3" in dtbdd.to_html(dtbdd.diff(HEAVY, EVEN))


@pytest.mark.parametrize(
    "weights", [[1, 2], [1, -1, 1], [0, 0, 0], [1, float("nan"), 1], "123", [1, "2", 3], [1e-15, 1, 1], [2**52, 1, 3]]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(Error, match="weight"):
        Majority(EVEN.trees, weights)


@pytest.mark.parametrize("text", ["majority(-1: a, b)", "majority(a, x: b)", "majority(0: a, 0: b)"])
def test_the_notation_names_a_bad_weight(text):
    with pytest.raises(Error, match="weight"):
        dtbdd.parse(text)


def test_certificates_refuse_weights_by_name(tmp_path):
    with pytest.raises(Error, match="weights of a vote"):
        dtbdd.compare(HEAVY, FIRST, certificate=tmp_path / "proof.json")
    dtbdd.save(HEAVY, tmp_path / "vote.json")
    data = (tmp_path / "vote.json").read_bytes()
    assert json.loads(data)["weights"] == [3, 1, 1]
    with pytest.raises(checker.Refused, match="weights of a vote"):
        checker.Model(data, "float64")


def test_rules_meet_the_weights(tmp_path):
    vote = dtbdd.parse("majority(3: [x > 0](a, b), [y > 0](a, b), [z > 0](a, b))")
    even = "x > 0 AND y > 0 OR x > 0 AND z > 0 OR y > 0 AND z > 0"
    for rule, verdict in ("x > 0", "equivalent"), (even, "different"):
        (path := tmp_path / "rules.sql").write_text(f"SELECT CASE WHEN {rule} THEN 'a' ELSE 'b' END FROM t")
        assert dtbdd.compare(vote, path).verdict == verdict


def test_dimacs_has_the_weights(cli, tmp_path):
    from pysat.formula import CNF
    from pysat.solvers import Cadical195

    dtbdd.save(Majority(EVEN.trees, [30.5, 1, 7]), tmp_path / "a.dt")
    for other, differs in (FIRST, False), (EVEN, True):
        dtbdd.save(other, tmp_path / "b.dt")
        assert cli("encode", tmp_path / "a.dt", tmp_path / "b.dt", "-o", tmp_path / "q.cnf").code == 0
        with Cadical195(bootstrap_with=CNF(from_file=str(tmp_path / "q.cnf"))) as solver:
            assert solver.solve() == differs


def test_an_engine_that_counts_heads_says_so():
    with pytest.raises(UsageError, match="weights"):
        dtbdd.compare(HEAVY, EVEN, engine="algebra")
