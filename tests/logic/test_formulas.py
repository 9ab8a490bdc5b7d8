import importlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeda import inter as eda

import dtbdd
from dtbdd import limits
from dtbdd.errors import LimitError, ParseError, UnsupportedError, UsageError
from dtbdd.logic.formulas import parse_formula
from dtbdd.trees.cleaning import clean
from tests.logic.terms import NAMES, ROWS, names, table, terms, tree

MEANINGS = {
    "&": lambda a, b: a and b,
    "|": lambda a, b: a or b,
    "^": lambda a, b: a != b,
    "=>": lambda a, b: not a or b,
    "<=>": lambda a, b: a == b,
}


def joined(left, symbol, right):
    return f"({left[0]} {symbol} {right[0]})", list(map(MEANINGS[symbol], left[1], right[1]))


formulas = st.recursive(
    names.map(lambda name: (name, [row[name] for row in ROWS])) | st.booleans().map(lambda b: (str(int(b)), [b] * 32)),
    lambda inner: (
        st.builds(joined, inner, st.sampled_from(list(MEANINGS)), inner)
        | inner.map(lambda f: ("~" + f[0], [not value for value in f[1]]))
    ),
    max_leaves=20,
)


def truths(model):
    return model.predict(ROWS).tolist()


@given(formulas)
def test_a_formula_gives_a_clean_tree_with_its_truth_table(formula):
    text, expected = formula
    result = dtbdd.from_formula(text)
    assert truths(result) == expected and clean(result) == result
    assert parse_formula(str(parse_formula(text))) == parse_formula(text)
    assert truths(dtbdd.load(eda.expr(text, simplify=False))) == expected


@given(terms())
def test_a_tree_gives_a_formula_of_four_times_its_size(term):
    formula = dtbdd.to_formula(tree(term))
    assert formula.size == 4 * tree(term).size == sum(map(str(formula).count, "~&|"))
    assert truths(dtbdd.from_formula(str(formula))) == truths(dtbdd.load(formula)) == table(term)


@pytest.mark.parametrize(
    ("text", "bracketed"),
    [
        ("~p & q ^ r | s => t <=> p", "((((~p & q) ^ r) | s) => t) <=> p"),
        ("p <-> q -> r || s xor t && !p", "p <=> (q => (r | (s ^ (t & ~p))))"),
        ("p=>q->r", "p => (q => r)"),
        ("NOT p and True or ¬q ∧ 0 # note", "(~p & true) | (~q & false)"),
        ('"a b" & "and" & "\\u001b" & x[0] & low-cost', '((("a b" & "and") & "\\u001b") & x[0]) & low-cost'),
    ],
)
def test_precedence_and_spellings(text, bracketed):
    assert str(parse_formula(text)) == bracketed


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "column 1"), ("p &", "column 4"), ("(p", r"'\)'"), ("p)", "column 2"), ("p\n q", "line 2, column 2"),
     ("p+q", r"'\+'"), ('"p', "never closed"), ('"\\q"', "escape"), ("p & 2", "'2'"), ("x <= 3", "'<'")],
)  # fmt: skip
def test_a_syntax_error_names_its_place(text, message):
    with pytest.raises(ParseError, match=message):
        dtbdd.from_formula(text)


def pairs(count):
    return " | ".join(f"p{i} & q{i}" for i in range(count))


def test_the_formulas_of_theorems_15_and_16_give_their_smallest_trees():
    assert dtbdd.from_formula("a & b & c & d | e & f & g").size == 4 * 3 + 3
    assert [dtbdd.from_formula(pairs(n)).size for n in range(1, 12)] == [2 ** (n + 1) - 2 for n in range(1, 12)]


def test_the_formula_of_a_tree_that_no_bdd_order_suits_gives_it_back():
    rng = random.Random(0)

    def grow(depth):
        return (f"a{rng.randrange(60)}", grow(depth - 1), grow(depth - 1)) if depth else rng.random() < 0.5

    original = tree(grow(9))
    assert dtbdd.from_formula(str(dtbdd.to_formula(original))).size <= original.size


def test_length_and_nesting_are_no_limit():
    attributes = [f"a{i}" for i in range(2000)]
    chain = dtbdd.from_formula(" & ".join(attributes))
    assert chain.size == dtbdd.from_formula(str(dtbdd.to_formula(chain))).size == 2000
    assert dtbdd.from_formula("~(" * 5000 + "p" + ")" * 5000).size == 1
    assert dtbdd.from_formula(" ^ ".join(attributes[:60]) + " <=> " + " ^ ".join(attributes[59::-1])).size == 0


def test_a_formula_with_a_huge_tree_is_refused(monkeypatch):
    with pytest.raises(LimitError, match="nodes"):
        str(dtbdd.from_formula(pairs(40)))
    monkeypatch.setattr(limits, "FORMULA_PARTS", 10)
    with pytest.raises(LimitError, match="subformulas"):
        str(dtbdd.from_formula(pairs(8)))


@given(terms())
def test_trees_go_to_pyeda_and_back(term):
    expression = dtbdd.to_pyeda(tree(term))
    assert [bool(expression.restrict({eda.exprvar(k): int(v) for k, v in row.items()})) for row in ROWS] == table(term)
    for function in expression, eda.expr2bdd(expression), eda.expr2truthtable(expression):
        assert truths(dtbdd.from_formula(function)) == table(term)


def test_pyeda_variables_keep_their_indices_and_qualifiers():
    a, b, c = eda.exprvar("x", (1, 2)), eda.exprvar(("inner", "outer")), eda.exprvar("c")
    for expression in eda.ITE(a, b, c), eda.Equal(a, b, c), eda.OneHot(a, b, c):
        assert dtbdd.to_pyeda(expression).equivalent(expression)
    with pytest.raises(UnsupportedError, match="don't-care"):
        dtbdd.load(eda.truthtable([c], "1-"))


@pytest.mark.parametrize("backend", ["dd.autoref", "dd.cudd"])
@given(term=terms())
def test_trees_go_into_the_users_manager_and_back(backend, term):
    pytest.importorskip(backend)
    manager = importlib.import_module(backend).BDD()
    manager.declare("mine", *reversed(NAMES))
    function = dtbdd.to_bdd(tree(term), manager)
    assert [manager.let(row, function) == manager.true for row in ROWS] == table(term)
    assert truths(dtbdd.load(function)) == table(term)
    assert truths(dtbdd.load(~function)) == [not value for value in table(term)]


def test_a_bdd_can_come_in_a_manager_of_its_own():
    function = dtbdd.to_bdd(dtbdd.parse("p(q(yes, no), no)"))
    assert function == function.bdd.add_expr(r"p /\ q")
    with pytest.raises(UsageError, match="manager"):
        dtbdd.to_bdd(dtbdd.parse("true"), "cudd")


@pytest.mark.parametrize("model", ["[x <= 1](1, 0)", "p(a, q(b, c))", "majority(1, 1, 0)"])
def test_only_two_class_boolean_trees_have_a_formula(model):
    with pytest.raises(dtbdd.Error, match="needs"):
        dtbdd.to_formula(dtbdd.parse(model))


@pytest.mark.parametrize("name", ["f.formula", "F.FORMULA", "f.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_formula_file_is_a_model(cli, tmp_path, name, encoding):
    (tmp_path / name).write_bytes("# both\r\n(p & q)\r\n".encode(encoding))
    (tmp_path / "t.dt").write_text("q(p(true, false), false)")
    assert cli("prove", tmp_path / name, tmp_path / "t.dt").code == 0


def test_a_lone_word_is_an_attribute_in_a_formula_file_only(cli, tmp_path):
    for name, size in ("p.formula", 1), ("p.dt", 0):
        (tmp_path / name).write_text("p")
        assert dtbdd.load(tmp_path / name).size == size
    (tmp_path / "bad.formula").write_text("p &\n& q")
    done = cli("rules", tmp_path / "bad.formula")
    assert done.code == 2 and "bad.formula: line 2, column 1" in done.err
