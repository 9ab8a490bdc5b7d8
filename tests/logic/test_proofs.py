import ast
import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dtbdd
from dtbdd import limits
from dtbdd.errors import LimitError, NotEquivalentError, UsageError
from dtbdd.logic import checker
from dtbdd.logic.proof import Proof, Step
from dtbdd.logic.prover import derive
from dtbdd.trees.boolean import fold, preorder
from tests.logic.terms import names, reshaped, table, terms, text, tree

SAMPLES = Path(__file__).parents[1] / "samples"
FIRST, SECOND, PROOF = (SAMPLES / name for name in ("redundant.dt", "reordered.dt", "redundant-reordered.proof"))


def nodes(term):
    return preorder(tree(term), "a test")


def holds(first, second, *steps):
    return dtbdd.verify(Proof(nodes(first), nodes(second), steps), tree(first), tree(second))


@given(names, names, st.tuples(*[terms(depth=2)] * 4))
def test_each_axiom_is_sound_and_applies_both_ways(p, q, parts):
    x, y, z, w = parts
    for axiom, left, right, brought in [
        (1, (p, x, x), x, {"attribute": p}),
        (2, (p, (q, x, y), (q, z, w)), (q, (p, x, z), (p, y, w)), {}),
        (3, (p, (p, x, y), z), (p, x, z), {"subtree": nodes(y)}),
        (4, (p, x, (p, y, z)), (p, x, z), {"subtree": nodes(y)}),
    ]:
        assert table(left) == table(right)
        assert holds(left, right, Step("", axiom))
        assert holds((q, w, right), (q, w, left), Step("0", axiom, False, **brought))


steps = st.sampled_from(
    [
        Step(at, *rest)
        for at in ("", "0", "1", "00", "01", "10", "11")
        for rest in [(1,), (2,), (3,), (4,), (1, False, "p"), (1, False, "q")]
        + [(axiom, False, None, nodes(("q", True, False))) for axiom in (3, 4)]
    ]
)


@given(terms(), st.lists(steps, min_size=20, max_size=40))
def test_no_step_that_the_checker_accepts_changes_the_function(term, attempts):
    replay = checker.Replay(nodes(term))

    def nested(number):
        head, *children = replay.terms[number]
        return (head, *map(nested, children)) if children else head

    for step in attempts:
        try:
            replay.apply(step)
        except checker.BadStep:
            continue
        assert table(nested(replay.move(""))) == table(term)


@given(st.data(), st.one_of(terms(), terms(leaves=("a", "b", 2.5))))
def test_every_equivalent_pair_gets_a_proof_that_verifies(tmp_path_factory, data, term):
    first, second = tree(term), tree(data.draw(reshaped(term)))
    path = tmp_path_factory.getbasetemp() / "any.proof"
    for a, b in (first, second), (second, first):
        proof = dtbdd.prove(a, b)
        proof.save(path)
        assert dtbdd.verify(proof, a, b) and dtbdd.verify(path, a, b)


@given(st.data(), terms(), terms())
def test_no_proof_verifies_for_a_different_pair(data, term, other):
    assume(table(term) != table(other))
    proof = dtbdd.prove(tree(term), tree(data.draw(reshaped(term))))
    for forged in proof, replace(proof, end=nodes(other)), replace(proof, start=nodes(other), end=nodes(term)):
        assert not dtbdd.verify(forged, tree(term), tree(other))
        assert not dtbdd.verify(forged, tree(other), tree(term))
    with pytest.raises(NotEquivalentError):
        derive(nodes(term), nodes(other))
    with pytest.raises(NotEquivalentError) as caught:
        dtbdd.prove(tree(term), tree(other))
    row = [caught.value.witness.input]
    assert tree(term).predict(row)[0] != tree(other).predict(row)[0]


def conjunction(order):
    return dtbdd.parse("".join(f"a{i}(" for i in order) + "1" + ", 0)" * len(order))


def test_reversing_a_conjunction_takes_quadratically_many_steps():
    assert len(dtbdd.prove(conjunction(range(20)), conjunction(range(19, -1, -1))).steps) == 3 * 20 * 19 // 2


def test_depth_is_no_limit():
    assert dtbdd.prove(conjunction(range(3000)), conjunction([*range(2998), 2999, 2998])).steps


def test_a_proof_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PROOF_BYTES", 100)
    with pytest.raises(LimitError, match="past the limit"):
        dtbdd.prove(FIRST, SECOND)


def test_labels_match_by_value_and_are_never_attributes():
    assert dtbdd.prove(dtbdd.parse("p(1, 1)"), dtbdd.parse("true")).steps == (Step("", 1),)
    proof = dtbdd.prove(dtbdd.parse("p(p, p)"), dtbdd.parse("p"))
    assert fold(proof.end, str, print) == "p"
    with pytest.raises(UsageError):
        dtbdd.verify(None, FIRST, SECOND)


def test_the_checker_imports_neither_prover_nor_engine():
    source = ast.parse(Path(checker.__file__).read_text())
    modules = {node.module for node in ast.walk(source) if isinstance(node, ast.ImportFrom)}
    assert {m for m in modules if "dtbdd" in m} == {"dtbdd.logic.proof", "dtbdd.space.values", "dtbdd.trees.boolean"}


def test_the_stored_proof_holds_and_uses_every_axiom(cli):
    assert cli("verify", PROOF, FIRST, SECOND).code == 0
    assert {json.loads(line)["axiom"] for line in PROOF.read_text().splitlines()[1:]} == {1, 2, 3, 4}


def test_prove_shows_or_saves(cli, tmp_path):
    shown = cli("prove", FIRST, SECOND)
    assert shown.code == 0 and "axiom 2 forward at" in shown.out
    assert str(dtbdd.prove(FIRST, SECOND)) in shown.out
    saved = cli("prove", FIRST, SECOND, "-o", tmp_path / "p", "--json").json
    checked = cli("verify", tmp_path / "p", FIRST, SECOND, "--json").json
    assert checked["holds"] and checked["steps"] == saved["steps"]
    assert cli("prove", FIRST, SECOND, "-o", FIRST).code == 2


def test_prove_gives_a_witness_for_different_trees(cli, tmp_path):
    (other := tmp_path / "other.dt").write_text(text(("p", True, False)))
    done = cli("prove", FIRST, other, "-o", tmp_path / "p", "--json")
    assert done.code == 1 and done.json["witness"]["input"] and not (tmp_path / "p").exists()
    assert "different" in cli("prove", FIRST, other).out.lower()


def test_prove_out_of_time_is_unknown(cli, tmp_path):
    (tmp_path / "a").write_text(str(conjunction(range(300))))
    (tmp_path / "b").write_text(str(conjunction(range(299, -1, -1))))
    done = cli("prove", tmp_path / "a", tmp_path / "b", "--timeout", 0.001, "--json")
    assert (done.code, done.json["verdict"]) == (3, "unknown")


@pytest.mark.parametrize(
    ("model", "cause"),
    [("majority(1, 0, 1)", "a vote")],
)
def test_other_models_are_refused_by_name(cli, tmp_path, model, cause):
    (path := tmp_path / "odd.dt").write_text(model)
    for done in cli("prove", FIRST, path), cli("verify", PROOF, FIRST, path):
        assert done.code == 2 and "odd.dt" in done.err and cause in done.err


@pytest.mark.parametrize(
    "change",
    [{"at": "1" * 9}, {"at": "x"}, {"at": 1}, {"axiom": 5}, {"axiom": True}, {"direction": 1}, {"subtree": ["p"]},
     {"attribute": 3}, {"step": 99}, {"more": 1}],
)  # fmt: skip
def test_an_altered_step_is_named(cli, tmp_path, change):
    lines = PROOF.read_text().splitlines()
    lines[3] = json.dumps(json.loads(lines[3]) | change)
    (tmp_path / "p").write_text("\n".join(lines))
    done = cli("verify", tmp_path / "p", FIRST, SECOND)
    assert done.code == 1 and "step 3:" in done.out


def test_a_truncated_proof_names_its_first_missing_step(tmp_path):
    whole, trees = PROOF.read_text(), (dtbdd.load(FIRST), dtbdd.load(SECOND))
    for cut in range(whole.index("\n"), len(whole) - 1, 7):
        (tmp_path / "p").write_text(whole[:cut])
        verification = dtbdd.verify(tmp_path / "p", *trees)
        assert not verification and verification.step == whole[: cut + 1].count("\n")


def test_a_mismatched_proof_says_which_tree(cli):
    for a, b, cause in (SECOND, FIRST, "other order"), (SECOND, SECOND, "first one"), (FIRST, FIRST, "second one"):
        done = cli("verify", PROOF, a, b)
        assert done.code == 1 and cause in done.out


@pytest.mark.parametrize(
    ("content", "cause"),
    [("p(1, 0)", "not a proof"), ("[" * 100_000, "not a proof"),
     ('{"format": "dtbdd-proof", "version": 3}', "version 3"),
     ('{"format": "dtbdd-proof", "ver', "cut off"), ('{"format": "dtbdd-proof", "version": 1}', "not a tree")],
    ids=range(5),
)  # fmt: skip
def test_what_is_no_proof_is_an_error(cli, tmp_path, content, cause):
    (tmp_path / "odd").write_text(content)
    done = cli("verify", tmp_path / "odd", FIRST, SECOND)
    assert done.code == 2 and "odd" in done.err and cause in done.err
