import operator
from itertools import product

import pytest
from hypothesis import given

import dtbdd
from dtbdd.errors import InputError, UsageError
from dtbdd.trees.cleaning import clean
from ensembles.majority import Majority
from tests.logic.terms import ROWS, table, terms, tree
from tests.trees import mixed

OPERATIONS = operator.and_, operator.or_, operator.xor


@given(terms(), terms())
def test_operations_agree_with_truth_tables_and_keep_their_bounds(first, second):
    a, b = tree(first), tree(second)
    assert (~a).predict(ROWS).tolist() == [not value for value in table(first)] and (~a).size == a.size
    n, k = a.size, b.size
    for operation in OPERATIONS:
        result = operation(a, b)
        assert result.predict(ROWS).tolist() == list(map(operation, table(first), table(second)))
        assert clean(result) == result
        assert result.size <= n * k + (n + k if operation is operator.xor or not n * k else min(n, k))


def test_the_bound_holds_for_every_pair_of_tiny_trees_on_disjoint_attributes():
    def trees(p, q):
        shapes = f"{p}(%d, %d)", f"{p}({q}(%d, %d), %d)", f"{p}(%d, {q}(%d, %d))"
        return [dtbdd.parse(s % leaves) for s in shapes for leaves in product((0, 1), repeat=s.count("%"))]

    for a, b in product(trees("p", "q"), trees("r", "s")):
        assert max((a & b).size, (a | b).size) <= a.size * b.size + min(a.size, b.size)


@given(terms(), terms())
def test_and_and_or_are_votes_of_three(first, second):
    a, b = tree(first), tree(second)
    for third, result in (False, a & b), (True, a | b):
        assert Majority([a, b, tree(third)]).predict(ROWS).tolist() == result.predict(ROWS).tolist()


@given(mixed.mixed(), mixed.mixed())
def test_operations_take_tests_of_every_kind(first, second):
    for operation in OPERATIONS:
        result = operation(dtbdd.parse(first[0]), dtbdd.parse(second[0]))
        for model in result, dtbdd.parse(str(result)):
            assert model.predict(mixed.ROWS).tolist() == list(map(operation, first[1], second[1]))


def test_the_higher_of_two_classes_is_true():
    a, b = dtbdd.parse("p(yes, no)"), dtbdd.parse("q(yes, no)")
    assert [str(t) for t in (a & b, ~a, a ^ True, False | a)] == ["p(q(yes, no), no)", *["p(no, yes)"] * 2, str(a)]
    assert str(~dtbdd.parse("true")) == "false"


def test_a_multiway_split_still_rejects_what_it_does_not_list():
    with pytest.raises(InputError, match="no branch"):
        (dtbdd.parse("c{u: 1, v: 0}") | dtbdd.parse("p(1, 0)")).predict([{"c": "w", "p": 0}])


def test_other_operands_are_refused():
    with pytest.raises(UsageError, match=r"two classes, not 3 \(a, b, c\)"):
        dtbdd.parse("p(a, b)") & dtbdd.parse("p(a, c)")
    with pytest.raises(TypeError):
        dtbdd.parse("p(1, 0)") & "q"
