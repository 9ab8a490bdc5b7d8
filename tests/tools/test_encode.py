"""CaDiCaL and Z3 read the written files, and are held to `brute`."""

import re
from dataclasses import replace

import numpy as np
import pytest
import z3
from hypothesis import assume, given
from hypothesis import strategies as st
from pysat.formula import CNF
from pysat.solvers import Cadical195

import dtbdd
from dtbdd.tools.encoding.encode import encode
from ensembles.links import Link
from tests.engines.cases import cases
from tests.sums.models import pairs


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
