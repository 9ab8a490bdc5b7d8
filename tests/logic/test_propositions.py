"""Formulas and BDDs as models of their own."""

import pickle
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.checkers import on_diagrams
from dtbdd.diagrams.circuit import Circuit
from dtbdd.trees.measures import measure
from ensembles.majority import Majority
from tests.logic.terms import ROWS, reshaped, table, terms, tree
from tests.logic.test_formulas import formulas, pairs

TERMS = [f"p{i} & q{i}" for i in range(30)]
others = st.one_of(
    formulas.map(lambda formula: dtbdd.from_formula(formula[0])),
    terms(leaves=(0, 1, 2)).map(tree),
    st.lists(terms(depth=2).map(tree), min_size=2, max_size=4).map(Majority),
    st.sampled_from(["[p <= 0.5](0, [x < 3](1, 0))", "q{0: 0, 1: 1}", "c{a: p(1, 0), *: 1}"]).map(dtbdd.parse),
)
domains = st.sampled_from(
    [None, dtbdd.Domain(features={"p": {"values": [1]}}), dtbdd.Domain(one_hot={"g": ["p", "q"]})]
)


@given(formulas, others, domains, st.sampled_from(["auto", "bdd", "bdd-python"]), st.booleans())
def test_diagrams_agree_with_brute_on_the_trees(formula, other, domain, engine, swap):
    models = [dtbdd.from_formula(f"{formula[0]} | p & q & 0"), other][:: -1 if swap else 1]
    found, slow = (dtbdd.compare(*models, domain=domain, engine=name) for name in (engine, "brute"))
    assert (found.verdict, found.scope) == (slow.verdict, slow.scope)
    if not found:
        assert models[0].predict([found.witness.input]) != models[1].predict([found.witness.input])


@given(st.data(), terms())
def test_a_function_equals_its_other_trees_and_their_votes(data, term):
    function, other = dtbdd.load(dtbdd.to_bdd(tree(term))), tree(data.draw(reshaped(term)))
    for same in other, Majority([other, ~other, tree(term)]), dtbdd.to_formula(other):
        assert dtbdd.compare(function, same)
    assert function.predict(ROWS).tolist() == table(term)


@given(formulas)
def test_it_is_a_tree_to_those_who_ask(formula):
    model = dtbdd.from_formula(formula[0])
    plain = replace(model)
    assert type(plain) is dtbdd.Tree and model == plain == pickle.loads(pickle.dumps(model))
    assert (model.size, str(model), model.measures(), ~model) == (plain.size, str(plain), measure(plain), ~plain)
    assert plain.predict(ROWS).tolist() == Majority([model]).predict(ROWS).tolist() == formula[1]
    result = dtbdd.compare(model, ~plain)
    assert result.witness.left["path"] == result.witness.right["path"]


def test_theorem_16_at_30_is_compared_without_its_tree():
    whole = dtbdd.to_bdd(dtbdd.from_formula(pairs(30)))
    shuffled = dtbdd.from_formula(" | ".join(random.Random(0).sample(TERMS, 30)))
    assert len(whole) == 61 and shuffled.size == 2**31 - 2
    assert dtbdd.compare(whole, whole).engine == "bdd" and dtbdd.compare(whole, dtbdd.to_bdd(shuffled))
    lacking = dtbdd.from_formula(" | ".join(TERMS[1:]))
    witness = dtbdd.compare(whole, lacking).witness
    assert {name for name, value in witness.input.items() if value} == {"p0", "q0"}
    assert dtbdd.compare(shuffled, lacking | dtbdd.from_formula(TERMS[0]))


def test_where_no_order_suits_a_worker_or_the_trees_take_over(monkeypatch):
    monkeypatch.setattr(on_diagrams, "_FEW_NODES", 1)
    monkeypatch.setattr(on_diagrams, "_FEW_AXES", 1)
    for count, engine in (3, "walk"), (30, "bdd"):
        result = dtbdd.compare(dtbdd.from_formula(pairs(count)), dtbdd.from_formula(pairs(count)))
        assert result and result.engine == engine


def test_a_proof_on_diagrams_makes_no_tree(monkeypatch):
    monkeypatch.delattr(Circuit, "expand")
    assert dtbdd.compare(dtbdd.from_formula("p & q"), dtbdd.parse("majority(p(1, 0), q(1, 0))"))


@pytest.mark.parametrize(
    ("line", "code"),
    [("compare a b --html o.html", 1), ("compare a b --replay", 1), ("compare a a --data rows.csv", 0), ("diff a b", 0),
     ("crosscheck a b", 1), ("predict a rows.csv", 0), ("draw a --bdd --top q3,p3", 0), ("convert a -o o.dddmp", 0),
     ("compare a b --engine walk", 2), ("draw a", 2), ("rules a", 2), ("simplify a", 2), ("prove a a", 2),
     ("dedupe a b", 2), ("convert a -o o.json", 2), ("convert a -o o.dt", 2)],
)  # fmt: skip
def test_every_command_works_or_names_the_tree(cli, tmp_path, monkeypatch, line, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text(pairs(30))
    (tmp_path / "b").write_text(pairs(29))
    (tmp_path / "rows.csv").write_text(",".join(TERMS).replace(" & ", ",") + "\n" + ",".join("1" * 60))
    done = cli(*line.split())
    assert done.code == code, done.err
    assert code != 2 or "the tree of a formula or a BDD" in done.err


def test_info_counts_the_tree_that_it_cannot_make():
    sizes = dtbdd.info(dtbdd.from_formula(pairs(30)), order=["p0", "p1"], timeout=None).sizes
    assert [sizes[name].nodes for name in ("stored", "simplified", "bdd-met", "bdd-given")] == [2**31 - 2, None, 60, 62]


def test_the_report_of_a_small_formula_has_its_paths():
    models = dtbdd.from_formula("p & q"), dtbdd.from_formula("p | q")
    assert (
        dtbdd.to_html(dtbdd.compare(*models)).count("<svg")
        == dtbdd.to_html(dtbdd.compare(*map(replace, models))).count("<svg")
        > 0
    )
