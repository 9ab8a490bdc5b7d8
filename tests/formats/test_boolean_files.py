import os
import random
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pysat.formula import CNF

import dtbdd
from dtbdd import limits
from tests.logic.terms import NAMES, ROWS, table, terms, tree
from tests.logic.test_fuzz import damaged

CLAUSES = "c two clauses\np cnf 3 2\n1 -2 0\n2\n3 0\n"
DIAGRAM = """.ver DDDMP-2.0
.mode A
.varinfo 3
.nnodes 3
.nvars 3
.nsuppvars 2
.suppvarnames q p
.orderedvarnames p u q
.ids 0 2
.permids 2 0
.nroots 1
.rootids -3
.nodes
1 T 1 0 0
2 q 1 1 -1
3 p 0 2 -1
.end
"""


@settings(max_examples=25)
@given(terms(), st.permutations([*NAMES, "unused"]))
def test_dddmp_goes_to_and_from_cudd(tmp_path_factory, term, order):
    cudd, path = pytest.importorskip("dd.cudd"), str(tmp_path_factory.getbasetemp() / "f.dddmp")
    manager = cudd.BDD()
    manager.declare(*NAMES, "unused")
    function = dtbdd.to_bdd(tree(term), manager)
    cudd.reorder(manager, {name: level for level, name in enumerate(order)})
    manager.dump(path, [function])
    assert dtbdd.load(path).predict(ROWS).tolist() == table(term)
    dtbdd.save(tree(term), path)
    assert manager.load(path) == [function] and dtbdd.compare(path, tree(term))


def test_names_come_back_and_other_models_get_a_root_per_class(tmp_path):
    path, odd = tmp_path / "f.dddmp", dtbdd.from_formula('"two words" & ~"50%20" | "#é"')
    dtbdd.save(odd, path)
    assert dtbdd.compare(path, odd)
    dtbdd.save(dtbdd.parse("[x <= 1](a, [x <= 2](b, c))"), path)
    assert ".rootnames label=a label=b label=c constraint\n" in path.read_text()
    with pytest.raises(dtbdd.Error, match="holds 4 functions.*for other tools"):
        dtbdd.load(path)


@given(st.lists(st.lists(st.sampled_from([k for k in range(-5, 6) if k]), max_size=3), max_size=6))
def test_a_cnf_file_is_true_where_its_clauses_are(tmp_path_factory, clauses):
    CNF(from_clauses=clauses).to_file(path := str(tmp_path_factory.getbasetemp() / "f.cnf"))
    rows = [{f"x{k}": row[name] for k, name in enumerate(NAMES, 1)} for row in ROWS]
    expected = [all(any(row[f"x{abs(k)}"] == (k > 0) for k in clause) for clause in clauses) for row in rows]
    assert dtbdd.load(path).predict(rows).tolist() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("text", "formula"), [(CLAUSES + "%\n0\n", "(x1 | ~x2) & (x2 | x3)"), (DIAGRAM, "~(p & q)")])
def test_files_as_editors_save_them(text, formula, encoding):
    assert dtbdd.compare(text.replace("\n", "\r\n").encode(encoding), dtbdd.from_formula(formula))


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [(CLAUSES, "3 0", "3", "cut off"), (CLAUSES, "3 2", "3 3", "3 clauses"),
     (CLAUSES, "-2", "-4", "line 3: variable 4"),
     (CLAUSES, "cnf", "wcnf", "wcnf"), (CLAUSES, "1 -2", "e 1", "quantifiers"),
     (DIAGRAM, ".end", "", "cut off"),
     (DIAGRAM, "mode A", "mode B", "binary"), (DIAGRAM, "T 1", "T 2.5", "only BDDs"),
     (DIAGRAM, "0 2 -1", "0 3 -1", "line 16"),
     (DIAGRAM, "2 q 1", "2 q 0", "line 15"), (DIAGRAM, "nnodes 3", "nnodes 9999999999", "limit")],
    ids=range(11),
)  # fmt: skip
def test_faults_are_named(text, old, new, cause):
    with pytest.raises(dtbdd.Error, match=cause):
        dtbdd.load(text.replace(old, new).encode())


@pytest.mark.parametrize("limit", ["ATTRIBUTES", "FORMULA_PARTS"])
@pytest.mark.parametrize("text", [CLAUSES, DIAGRAM], ids=["cnf", "dddmp"])
def test_the_limits_hold(monkeypatch, text, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(dtbdd.Error, match="past the limit"):
        dtbdd.load(text.encode())


@pytest.mark.parametrize("text", [CLAUSES, DIAGRAM], ids=["cnf", "dddmp"])
def test_damage_gives_a_model_or_an_error(text):
    """DTBDD_FUZZ_SECONDS=60 runs it for that long."""
    seconds = float(os.environ.get("DTBDD_FUZZ_SECONDS", 0))
    rng, deadline, tried, refused = random.Random(seconds), time.monotonic() + seconds, 0, 0
    while (tried := tried + 1) < 300 or time.monotonic() < deadline:
        try:
            str(dtbdd.load(damaged(rng, text).encode(errors="replace")))
        except dtbdd.Error as error:
            assert "\n" not in str(error)
            refused += 1
    print(f"{tried:,} texts, {refused:,} refused")
    assert 0 < refused < tried - 1


@pytest.mark.parametrize("name", ["o.cnf", "o.CNF.gz", "o.smt2", "o.formula", "o.txt", "o.pmml", "o.svg", "o.blif"])
def test_a_known_extension_gets_no_other_format(cli, tmp_path, name):
    (tmp_path / "t.dt").write_text("p(1, 0)")
    done = cli("convert", tmp_path / "t.dt", "-o", tmp_path / name)
    assert done.code == 2 and "not as ." in done.err and not (tmp_path / name).exists()
