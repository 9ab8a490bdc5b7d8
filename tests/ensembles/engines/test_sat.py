import itertools
import random

import pytest
from pysat.solvers import Cadical195

import dtbdd
from dtbdd.checkers.protocol import Verdict
from dtbdd.running import isolation
from dtbdd.running.budget import Budget
from ensembles.engines import auto
from ensembles.engines.sat import engine as sat
from ensembles.engines.sat.clauses import Clauses
from ensembles.engines.sat.vote_encoding import Encoding
from tests.ensembles.engines.common import conjunction, graft, question, random_tree, regrouped_votes, vote


@pytest.mark.parametrize(("first", "second"), [(0, 3), (1, 1), (17, 16), (18, 21), (23, 40), (90, 3)])
def test_a_counter_counts(first, second):
    generator, total = random.Random(0), first + second
    with Cadical195() as solver:
        clauses = Clauses(solver.add_clause)
        signals = [clauses.variable() for _ in range(total)]
        counter = clauses.count(clauses.count([], signals[:first]), signals[first:])
        assert len(counter) == total
        for ones in range(0, total + 1, 1 + total // 20):
            chosen = set(generator.sample(signals, ones))
            given = [signal if signal in chosen else -signal for signal in signals]
            assert solver.solve(given)
            wrong = clauses.any([-bit if k < ones else bit for k, bit in enumerate(counter)])
            assert not solver.solve([*given, wrong])


@pytest.mark.parametrize("count", [1, 2, 3, 7, 12])
def test_exactly_one_signal_holds(count):
    with Cadical195() as solver:
        signals = Clauses(solver.add_clause).one_of(count)
        assert all(solver.solve([signal]) for signal in signals)
        assert not any(solver.solve(list(two)) for two in itertools.combinations(signals, 2))
        assert not solver.solve([-signal for signal in signals])


def literals(asked):
    clauses = []
    Encoding(asked, Clauses(clauses.append))
    return sum(map(len, clauses))


def test_the_formula_is_linear_in_the_depth():
    short, long = (literals(question(conjunction(range(n)), conjunction(range(n)[::-1]))) for n in (500, 5000))
    assert long < 11 * short


def test_a_member_changed_only_where_it_is_outvoted():
    generator = random.Random(1)
    trees = [random_tree(generator, 4, 80) for _ in range(49)]
    safe = [(100, True, tree) for tree in trees[:25]]  # Where p100 holds, these 25 of 49 decide.
    left, right = (vote([*safe, *trees[25:-1], last]) for last in (trees[-1], (100, trees[0], trees[-1])))
    asked = question(left, right)
    assert auto.run(asked, Budget(60)).verdict is Verdict.EQUIVALENT
    assert sat.run(asked, Budget(60)).verdict is Verdict.EQUIVALENT
    # Shared members are encoded once.
    assert literals(asked) < 1.3 * literals(question(left, "true"))
    unsafe = question(left, vote([*safe, *trees[25:-1], graft(trees[-1], trees[0], False)]))
    assert unsafe.severity(sat.run(unsafe, Budget(60)).point[None])[0]


@pytest.mark.parametrize("engine", ["sat", "bdd", "walk"])
def test_many_classes(engine):
    def steps(last):
        return "".join(f"[x <= {k}]({k}," for k in range(40)) + f"{last}" + ")" * 40

    left = dtbdd.parse(f"majority({steps(40)}, p({steps(40)}, 50), q({steps(40)}, {steps(41)}))")
    assert dtbdd.compare(left, dtbdd.parse(steps(40)), engine=engine).verdict == "equivalent"
    assert dtbdd.compare(left, dtbdd.parse(steps(41)), engine=engine).verdict == "different"


def test_a_chain_100000_deep_against_its_reverse():
    left, right = (dtbdd.parse(conjunction(range(100_000)[::step])) for step in (1, -1))
    assert dtbdd.compare(left, right, timeout=120).verdict == "equivalent"


@pytest.mark.parametrize("engine", ["zantema", "cockett", "bdd", "bdd-python", "sat"])
def test_no_engine_recurses_in_this_process(engine):
    left, right = dtbdd.parse(conjunction(range(1200))), dtbdd.parse(conjunction(range(3)))
    assert dtbdd.compare(left, right, engine=engine).verdict == "different"
    assert dtbdd.compare(right, left, engine=engine).verdict == "different"


def test_auto_starts_no_process_for_what_walk_or_cancelling_settles(monkeypatch):
    monkeypatch.setattr(isolation, "_hire", lambda: pytest.fail("a worker was asked for"))
    outcome = auto.run(question(conjunction(range(300)), conjunction(range(300)[::-1])), Budget(60))
    assert (outcome.verdict, outcome.engine) == ("equivalent", "walk")
    trees = [random_tree(random.Random(seed), 4, 80) for seed in range(101)]
    outcome = auto.run(question(vote(trees), vote(trees[::-1])), Budget(60))
    assert (outcome.verdict, outcome.engine) == ("equivalent", "cancel")


def test_regrouped_votes_in_a_worker():
    asked = question(*regrouped_votes(7))
    assert isolation.isolated(Budget(60), sat.decide, asked).verdict is Verdict.EQUIVALENT
