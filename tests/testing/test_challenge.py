import os
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd import testing
from dtbdd.errors import UsageError
from dtbdd.testing import challenge
from ensembles.engines.registry import NAMES
from tests.testing.faulty import FAULTY

THOROUGH = os.environ.get("HYPOTHESIS_PROFILE") == "thorough"
KINDS = st.tuples(st.sampled_from(["boolean", "nominal", "numeric", "mixed"]), st.sampled_from([2, 3]))


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_checker_is_caught_on_a_small_pair(name):
    checker, options = FAULTY[name]
    failure = challenge(checker, examples=None if THOROUGH else 25, **options).failure
    a, b = failure
    assert bool(dtbdd.compare(a, b)) is failure.expected is not failure.answer
    assert bool(checker(a, b)) is failure.answer and a.size + b.size <= 16


@pytest.mark.parametrize("engine", NAMES)
def test_every_engine_passes(engine):
    def checker(a, b):
        try:
            return dtbdd.compare(a, b, engine=engine)
        except UsageError:  # It does not apply.
            return None

    assert challenge(checker, features="mixed", examples=None if THOROUGH else 2)


@pytest.mark.parametrize("models", ["trees", "votes", "sums"])
@settings(max_examples=500 if THOROUGH else 20)
@given(st.data(), KINDS)
def test_the_strategies_give_what_they_say(models, data, kind):
    options = {"features": kind[0], "classes": kind[1], "models": models}
    assert dtbdd.compare(*data.draw(testing.equivalent_pairs(**options)))
    assert not dtbdd.compare(*data.draw(testing.different_pairs(**options)))
    assert type(data.draw(getattr(testing, models)(kind[0]))).__name__[0] == "TMA"["tvs".index(models[0])]


def test_raising_fails_and_silence_does_not_pass():
    failure = challenge(lambda a, b: 1 / (a.size < 2) and None, examples=5).failure
    assert isinstance(failure.error, ZeroDivisionError) and (failure.a.size, failure.b.size) == (2, 0)
    silent = challenge(lambda a, b: None, examples=2)
    assert not silent and silent.failure is None and silent.counts == silent.unanswered


def test_a_checker_that_hangs_on_some_pairs_does_not_pass():
    calls = iter([60])

    def checker(a, b):
        time.sleep(next(calls, 0))
        return dtbdd.compare(a, b)

    result = challenge(checker, examples=1, timeout=1)
    assert not result and result.failure is None and str(result).startswith("UNKNOWN: the time ran out")
    assert dtbdd.compare(*result.timed_out["axiom steps"])


def test_an_isolated_checker_may_crash():
    failure = challenge(lambda a, b: os._exit(5) if a.size else None, examples=2, isolate=True).failure
    assert "it exited with 5" in str(failure) and failure.a.size == 1


def test_a_seed_fixes_the_pairs():
    def pairs(seed):
        seen = []
        challenge(lambda a, b: seen.append((a, b)), seed, examples=2)
        return seen

    assert pairs(1) == pairs(1) != pairs(2)


def test_a_command_is_challenged_with_files():
    failure = challenge("cmp -s {a} {b}", examples=3).failure
    assert failure.expected is True and failure.a.size + failure.b.size == 1
    with pytest.raises(UsageError, match="no program"):
        challenge("./absent {a} {b}")


def test_the_view_shows_every_kind_of_node():
    root = dtbdd.parse("[x < 2](p(1, 0), c{u: 2, v: 3})").root
    assert (root.feature, root.op, root.threshold, root.missing, root.label) == ("x", "<", 2, None, None)
    assert root.passes(1.5) and not root.passes(2) and (root.yes.op, root.yes.no.label) == ("holds", 0)
    assert (root.no.test, root.no.no.passes("v"), root.no.no.no, root.no.yes.yes) == ("c = u", True, None, None)
    with pytest.raises(AttributeError):
        root.feature = "y"


@pytest.mark.parametrize("engine", ["align", "search"])
def test_engines_for_sums_tell_two_constants_apart(engine):
    assert dtbdd.compare(dtbdd.parse("true"), dtbdd.parse("false"), engine=engine).verdict == "different"
