"""`to_bdd` and `to_pyeda` beyond Boolean trees, and proofs beyond Boolean attributes."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.errors import LimitError, NotEquivalentError, UsageError
from dtbdd.logic.checker import BadStep, Replay
from dtbdd.logic.proof import Step
from tests.ensembles.engines.cases import cases, telling_rows

X = np.array(list(product((0, 1), repeat=4)))
Y = X[:, 0] & X[:, 1] | X[:, 2]
BITS = dtbdd.Domain(missing=False, features={f"x{i}": {"values": [0, 1]} for i in range(4)})


@given(cases(most_members=3))
def test_the_functions_give_the_labels_and_the_constraint_the_inputs(case):
    functions, rows = dtbdd.to_bdd(case.left, per_class=True), telling_rows(case)
    expressions, manager = dtbdd.to_pyeda(case.left, per_class=True), functions.constraint.bdd
    rows = random.Random(0).sample(rows, min(len(rows), 8))
    for row, label in zip(rows, case.left.predict(rows).tolist(), strict=True):
        cube, values = manager.cube(functions.assignment(row)), expressions.assignment(row)
        assert [c for c, where in functions.items() if cube & where & functions.constraint == cube] == [label]
        assert [c for c, where in expressions.items() if where.restrict(values).is_one()] == [label]
    cells = functions._encoding.cells
    axes = {variable.axis for variable in functions._encoding.variables.values()}
    points = np.prod([cells.grid.sizes[axis] for axis in axes])
    assert manager.count(functions.constraint, len(functions.variables)) == points


def test_tests_become_named_variables_in_the_users_order():
    tree = dtbdd.parse("[age < 18](child, [age <= 65](c{red: adult, *: child}, senior))")
    functions = dtbdd.to_bdd(tree, order=["c", "age <= 65"])
    manager = functions.constraint.bdd
    assert sorted(manager.vars, key=manager.level_of_var) == ["c = red", "c = any other", "age <= 65", "age < 18"]
    assert functions["senior"] & functions.constraint == ~manager.var("age <= 65") & functions.constraint
    with pytest.raises(UsageError, match="'height'"):
        dtbdd.to_bdd(tree, order=["height"])


def test_columns_of_0_and_1_are_attributes_under_a_domain():
    function = dtbdd.to_bdd(DecisionTreeClassifier().fit(X, Y), domain=BITS)
    assert function == function.bdd.add_expr("x0 & x1 | x2")
    assert dtbdd.to_bdd(dtbdd.parse("majority(x0(x1(1, 0), 0), x2(1, 0), 1)"), function.bdd) == function


def test_a_small_sum_has_a_function_per_score():
    fitted = GradientBoostingRegressor(n_estimators=4, max_depth=2, random_state=0).fit(X, Y + X[:, 3] / 3)
    functions = dtbdd.to_bdd(fitted)
    for row, score in zip(X, fitted.predict(X), strict=True):
        values = functions.assignment({f"x{i}": value for i, value in enumerate(row)})
        assert functions.constraint.bdd.let(values, functions[score]) == functions.constraint.bdd.true
    assert "BDD of" in dtbdd.draw(fitted, "text", bdd=True)


def test_a_spent_budget_is_named():
    model = dtbdd.from_formula(" | ".join(f"p{i} & q{i}" for i in range(30)))
    with pytest.raises(LimitError, match="budget of 1,000 nodes"):
        dtbdd.to_bdd(model, order=[f"p{i}" for i in range(30)], max_nodes=1000)
    with pytest.raises(LimitError, match="time ran out"):
        dtbdd.to_bdd(model, timeout=0)


@given(cases())
def test_any_two_trees_have_a_proof_just_if_brute_finds_no_difference(tmp_path_factory, case):
    a, b, domain = case.left, case.right, dtbdd.Domain(dtype="float64")
    path = tmp_path_factory.getbasetemp() / "wide.proof"
    if dtbdd.compare(a, b, engine="brute", domain=domain):
        (proof := dtbdd.prove(a, b)).save(path)
        assert dtbdd.verify(path, a, b) and str(proof)
    else:
        with pytest.raises(NotEquivalentError):
            dtbdd.prove(a, b)
        assert not dtbdd.verify(dtbdd.prove(a, a), a, b)


def test_fitted_trees_on_0_and_1_have_proofs(cli, tmp_path):
    fitted, formula = DecisionTreeClassifier().fit(X, Y), dtbdd.from_formula("x0 & x1 | x2")
    learned = [kind().fit(X, Y) for kind in (dtbdd.learn.TopDownClassifier, dtbdd.learn.BottomUpClassifier)]
    for a, b in (fitted, learned[0]), learned, (fitted, formula):
        proof = dtbdd.prove(a, b, domain=BITS)
        assert next(proof.records())["version"] == 1 and dtbdd.verify(proof, a, b, domain=BITS)
    assert dtbdd.verify(dtbdd.prove(learned[0], formula), learned[0], formula)


def test_a_proof_holds_only_in_its_domain(cli, tmp_path):
    a, b, domain, proof = (tmp_path / name for name in ("a.dt", "b.dt", "d.toml", "p"))
    a.write_text("[x <= 0.5](no, yes)")
    b.write_text("[x < 1](no, yes)")
    domain.write_text("[features.x]\nvalues = [1, 0]")
    assert cli("prove", a, b, "--domain", domain, "-o", proof).code == 0
    assert (cli("verify", proof, a, b, "--domain", domain).code, cli("verify", proof, a, b).code) == (0, 1)


def test_a_proof_rests_on_no_caveat():
    fitted = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    same_in_float32 = dtbdd.parse("[x0 <= 0.5](0, 1)")
    proof = dtbdd.prove(fitted, same_in_float32, domain=dtbdd.Domain(dtype="float32"))
    assert not dtbdd.verify(proof, fitted, same_in_float32)
    table = pd.DataFrame({"a": [0, 1], "b": [0, 0]})
    straight, swapped = (DecisionTreeClassifier().fit(table[[*names]], [0, 1]) for names in ("ab", "ba"))
    assert dtbdd.compare(straight, swapped).equivalent_with == ["--match", "name"]
    with pytest.raises(dtbdd.Error, match="no proof"):
        dtbdd.prove(straight, swapped)


SIZES = {"p": 2, "c": 3, "d": 4}
LISTED = (("c", tuple("abc")), ("d", tuple("abcd")))
wide_terms = st.recursive(
    st.integers(0, 1).map(lambda label: ((label,),)),
    lambda sub: st.sampled_from("pccd").flatmap(lambda p: st.tuples(*[sub] * SIZES[p]).map(lambda own: sum(own, (p,)))),
    max_leaves=12,
)
STEPS = [
    Step(at, axiom, forward, attribute, subtree, branch)
    for at in ("", "0", "1", "[0]", "[2]", "[1][1]", "[0]1")
    for axiom, forward, attribute, subtree in [(k, True, None, None) for k in (1, 2, 3, 4)]
    + [(1, False, p, None) for p in SIZES]
    + [(3, False, None, ((1,),) * count) for count in (1, 2, 3)]
    for branch in ([None, -1, 0, 1, 2, 3] if axiom > 2 else [None])
]


@given(wide_terms, st.randoms(use_true_random=True))
def test_no_accepted_step_changes_a_function_of_many_valued_attributes(nodes, rng):
    replay = Replay(nodes, LISTED)

    def value(term, row):
        head, *children = replay.terms[term]
        return value(children[row[head]], row) if children else head

    rows = [dict(zip(SIZES, point, strict=True)) for point in product(*map(range, SIZES.values()))]
    before = [value(replay.focus, row) for row in rows]
    for step in rng.choices(STEPS, k=150):
        try:
            replay.apply(step)
        except BadStep:
            continue
        assert [value(replay.move(""), row) for row in rows] == before
