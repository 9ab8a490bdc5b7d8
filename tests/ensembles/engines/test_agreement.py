"""`brute` is held to an oracle without cells, and every other engine to `brute`."""

import importlib.util
import itertools
import os
from functools import partial

import pytest
from hypothesis import given

import dtbdd
from dtbdd.checkers import bdd, brute, cockett, walk, zantema
from dtbdd.checkers.protocol import Verdict, Votes
from dtbdd.diagrams.managers import DdManager, PyedaManager
from dtbdd.running.budget import Budget
from dtbdd.trees.routing import cut
from ensembles.engines import auto
from ensembles.engines.registry import NAMES, engine_named
from ensembles.engines.sat import engine as sat
from tests.ensembles.engines.cases import cases, differ_somewhere
from tests.ensembles.engines.common import assert_witness, question

HAS_PYEDA = importlib.util.find_spec("pyeda") is not None
SIZES = pytest.mark.parametrize("members", [1, 5], ids=["trees", "votes"])


def assert_right(outcome, asked, differs):
    assert outcome.verdict is (Verdict.DIFFERENT if differs else Verdict.EQUIVALENT)
    assert not differs or asked.severity(outcome.point[None])[0]


@SIZES
def test_brute_agrees_with_predict_on_every_telling_row(members):
    @given(cases(members))
    def check(case):
        differs = differ_somewhere(case)
        assert not (case.made_equal and differs)
        result = dtbdd.compare(case.left, case.right, domain=case.domain, engine="brute")
        assert result.verdict == ("different" if differs else "equivalent")

    check()


@SIZES
def test_every_engine_agrees_with_brute(members):
    complete = {"auto", "walk", "bdd", "bdd-python", "sat", "zantema", "cockett", "pyeda"}
    verdicts = set()

    @given(cases(members))
    def check(case):
        asked = question(case.left, case.right)
        expected = brute.run(asked, Budget()).verdict
        verdicts.add(expected)
        for name in ["auto", *(name for name in NAMES if engine_named(name).objection(asked) is None)]:
            result = dtbdd.compare(case.left, case.right, domain=case.domain, engine=name)
            assert result.verdict == expected or (result.verdict == "unknown" and name not in complete), name
            if result.verdict == "different":
                assert_witness(result, case.left, case.right)

    check()
    assert verdicts == {Verdict.EQUIVALENT, Verdict.DIFFERENT}


class Cramped(DdManager):
    """Overflows on all but the smallest regions."""

    def __init__(self, variables, most_nodes):
        if variables > most_nodes:
            raise bdd.TooLargeError(most_nodes)
        super().__init__(variables, 10**6)


@SIZES
def test_splitting_into_regions_keeps_the_verdict(members):
    @given(cases(members))
    def check(case):
        asked = question(case.left, case.right)
        differs = brute.run(asked, Budget()).verdict is Verdict.DIFFERENT
        for variables in 0, 4:
            assert_right(bdd.decide(asked, Cramped, variables), asked, differs)

    check()


def table_tree(table, order, point=0):
    """The tree of a truth table that tests the attributes in `order`, without its idle tests."""
    if not order:
        return "true" if table >> point & 1 else "false"
    yes, no = (table_tree(table, order[1:], point | bit << order[0]) for bit in (1, 0))
    return yes if yes == no else f"p{order[0]}({yes},{no})"


@pytest.fixture(scope="module")
def all_pairs():
    """Each function of three attributes against each, in another attribute order."""
    orders = list(itertools.permutations(range(3)))
    left, right = (
        dtbdd.parse(f"majority({','.join(table_tree(table, orders[(table + shift) % 6]) for table in range(256))})")
        for shift in (0, 3)
    )
    _, trees = cut([left, right])
    label = question(left, right).label
    pairs = {}
    for first, second in itertools.combinations_with_replacement(range(256), 2):
        nodes = trees.nodes_of([first, 256 + second])
        pairs[first, second] = Votes(trees.take(nodes), label[nodes], 1, 2)
    return pairs


def assert_table_verdict(outcome, asked, first, second):
    assert outcome.verdict is (Verdict.EQUIVALENT if first == second else Verdict.DIFFERENT)
    if first != second:
        one, other = asked.label[asked.trees.leaves(outcome.point[None])[:, 0]]
        assert one != other


@pytest.mark.parametrize("engine", [walk, zantema, cockett], ids=lambda module: module.ENGINE.name)
def test_all_functions_of_three_attributes_pairwise(all_pairs, engine):
    budget = Budget()
    for (first, second), asked in all_pairs.items():
        assert_table_verdict(engine.run(asked, budget), asked, first, second)


SOLVERS = {
    "auto": partial(auto.run, budget=Budget()),
    "brute": partial(brute.run, budget=Budget()),
    "sat": sat.decide,
    "bdd": partial(bdd.decide, factory=DdManager, most_nodes=1000),
    "bdd-python": partial(bdd.decide, factory=partial(DdManager, cudd=False), most_nodes=1000),
    **({"pyeda": partial(bdd.decide, factory=PyedaManager, most_nodes=1000)} if HAS_PYEDA else {}),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_each_function_of_three_attributes_against_its_neighbours(all_pairs, name):
    """The pairs that differ on at most one row, or all pairs under the thorough profile."""
    most_rows = 8 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 1
    for (first, second), asked in all_pairs.items():
        if (first ^ second).bit_count() <= most_rows:
            assert_table_verdict(SOLVERS[name](asked), asked, first, second)
