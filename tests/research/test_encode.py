"""CaDiCaL and Z3 read the written files, and are held to `brute`."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import z3
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Cadical195

import dtbdd
from dtbdd import testing
from dtbdd.research.encoding.encode import encode
from ensembles.links import LabelRule, Link
from tests.ensembles.engines.cases import cases
from tests.ensembles.sums.models import pairs
from tests.formats.pmml.documents import stump


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("encoded")


def satisfiable(path):
    if path.suffix == ".cnf":
        with Cadical195(bootstrap_with=CNF(from_file=str(path)).clauses) as solver:
            return solver.solve()
    solver = z3.SimpleSolver()
    solver.from_file(str(path))
    return {"sat": True, "unsat": False}[str(solver.check())]


def assert_as_brute(folder, a, b, names=("q.cnf", "q.smt2"), **options):
    verdict = dtbdd.compare(a, b, engine="brute", **options).verdict
    assume(verdict != "unknown")
    for name in names:
        encode(a, b, folder / name, **options)
        assert satisfiable(folder / name) == (verdict == "different"), name


@given(cases(1) | cases(5), st.booleans())
def test_trees_and_votes(folder, case, missing):
    assert_as_brute(folder, case.left, case.right, domain=dtbdd.Domain(missing=missing))


@given(pairs(labels=False), st.sampled_from([None, 1e-4, 0.25]), st.booleans())
def test_scores_of_sums(folder, pair, tol, softmax):
    if pair[0].link != pair[1].link:
        link = Link("softmax" if softmax and pair[0].outputs > 1 else "sigmoid")
        pair = [replace(model, link=link) for model in pair]
    assert_as_brute(folder, *pair, names=["q.smt2"], tol=tol)


@given(pairs(labels=True), st.sampled_from(["label", "all"]))
def test_labels_of_sums_whose_ties_are_exact(folder, pair, on):
    a, b = (replace(m, values=np.round(m.values * 8) / 8, base=np.round(m.base * 8) / 8) for m in pair)
    assert_as_brute(folder, a, b, names=["q.smt2"], on=on)


def test_single_trees_are_asked_about_labels_and_scores(folder):
    from sklearn.tree import DecisionTreeClassifier

    a, b = (DecisionTreeClassifier().fit([[0], [0], [0], [1]], y) for y in ([0, 0, 0, 1], [0, 0, 1, 1]))
    for on, differ in ("all", True), ("label", False), ("score", True):
        for name in "q.cnf", "q.smt2":
            encode(a, b, folder / name, on)
            assert satisfiable(folder / name) == differ


def test_the_comments_decode_a_solution_and_keep_names_as_text(folder):
    name = '"a\\n1 0\\n(assert false)|"'
    a, b = (dtbdd.parse(f"[{name} <= {cut}](1, 0)") for cut in (1, 2))
    for file in "q.smt2", "q.cnf":
        encode(a, b, folder / file)
        assert satisfiable(folder / file)
    with Cadical195(bootstrap_with=CNF(from_file=str(folder / file)).clauses) as solver:
        solution = solver.solve() and solver.get_model()
    listed = re.findall(r"^c variable (\d+): (.*)", (folder / file).read_text(), re.M)
    assert next(text for number, text in listed if int(number) in solution).startswith(f"1.0000000000000002 <= {name}")


@pytest.mark.parametrize(("name", "options", "message"), [("q.json", [], ".cnf or"), ("q.cnf", ["--tol", 1], ".smt2")])
def test_what_cannot_be_written_is_refused(cli, tmp_path, name, options, message):
    model = dtbdd.parse("p(1, 0)")
    dtbdd.save(replace(model, values=np.ones((3, 2))), path := tmp_path / "a.json")
    finished = cli("encode", path, path, "-o", tmp_path / name, *options)
    assert finished.code == 2 and message in finished.err and not (tmp_path / name).exists()
    assert cli("encode", path, path, "-o", tmp_path / "q.smt2", "--json", *options).json["format"] == "SMT-LIB"


@settings(max_examples=20)
@given(st.sampled_from(["trees", "votes"]), st.data())
def test_formulas_are_written_gate_by_gate(folder, models, data):
    a, b = data.draw(testing.equivalent_pairs(models=models) | testing.different_pairs(models=models))
    differ = not dtbdd.compare(a, b)
    for pair in (dtbdd.to_bdd(a), b), (b, dtbdd.to_pyeda(a)), (dtbdd.to_bdd(a), dtbdd.to_bdd(b)):
        for name in "q.cnf", "q.smt2":
            encode(*pair, folder / name)
            assert satisfiable(folder / name) == differ


@pytest.mark.parametrize("name", ["q.cnf", "q.smt2"])
def test_a_formula_needs_no_tree(folder, name):
    terms = [f"(p{i} ^ q{i})" for i in range(30)]
    a, b, c = (dtbdd.from_formula(" | ".join(own)) for own in (terms, terms[::-1], terms[1:]))
    for other, differ in (b, False), (c, True), (dtbdd.parse("p0(2, 3)"), True):
        encode(a, other, folder / name)
        assert satisfiable(folder / name) == differ


ROWS, TARGET = np.arange(10.0)[:, None], [0, 0, 0, 0, 1, 1, 0, 1, 1, 1]


def test_a_cut_may_be_on_the_first_score_and_point_down(folder):
    from sklearn.ensemble import RandomForestClassifier

    forest = dtbdd.load(RandomForestClassifier(4, random_state=0).fit(ROWS, TARGET))
    rules = [LabelRule(0.5, below=below, first=first) for below in (False, True) for first in (False, True)]
    for left, right in product(rules, [*rules, LabelRule(0.45, below=True, first=True), LabelRule(0.45)]):
        a, b = replace(forest, rule=left), replace(forest, rule=right)
        encode(a, b, folder / "q.smt2", "label", domain=dtbdd.Domain(missing=False))
        rows = np.arange(-1, 11, 0.25)[:, None]
        assert satisfiable(folder / "q.smt2") == (a.predict(rows) != b.predict(rows)).any()


def test_folds_and_silence_are_refused_by_name(folder):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.tree import DecisionTreeClassifier

    folds = CalibratedClassifierCV(DecisionTreeClassifier(), cv=2).fit(ROWS, TARGET)
    for on in "label", "score":
        with pytest.raises(dtbdd.Error, match="after the link CalibratedClassifierCV, which"):
            encode(folds, folds, folder / "q.smt2", on)
    answering = stump(noTrueChildStrategy="returnLastPrediction")
    with pytest.raises(dtbdd.Error, match="no prediction"):
        encode(stump(), answering, folder / "q.cnf")
    encode(stump(), answering, folder / "q.cnf", domain=dtbdd.Domain(missing=False))
    assert not satisfiable(folder / "q.cnf")


def test_every_tool_takes_a_pipeline_in_its_frames_type(folder):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    rng, narrow = np.random.default_rng(1), dtbdd.Domain(dtype="float32", missing=False)
    X, y = rng.normal(3, 7, (16, 1)), rng.integers(0, 2, 16)
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3, random_state=0)).fit(X, y)
    wide = replace(dtbdd.load(pipeline))  # As it runs on float64 frames.
    row = dtbdd.compare(pipeline, wide, domain=narrow).witness.input
    rows = np.array([[*row.values()]], np.float32)
    (label,) = pipeline.predict(rows)

    assert any("--dtype float64" in note for note in encode(pipeline, wide, folder / "q.cnf"))
    encode(pipeline, wide, folder / "q.cnf", domain=narrow)
    assert satisfiable(folder / "q.cnf")
    assert not dtbdd.verify(dtbdd.prove(wide, wide, domain=narrow), pipeline, wide, domain=narrow)
    functions = dtbdd.to_bdd(pipeline, domain=narrow)
    manager = functions.constraint.bdd
    assert manager.let(functions.assignment(row), functions[label]) == manager.true
    assert dtbdd.audit(pipeline, rows, [0]) == dtbdd.audit(dtbdd.load(pipeline).on_float32, rows, [0])
