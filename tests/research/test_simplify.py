import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import InputError, InternalError, LimitError, UsageError
from dtbdd.reduce.simplifying import Reduction, reduce_tree
from dtbdd.research import simplify as wrapper
from dtbdd.running.budget import Budget
from dtbdd.space.domain import Domain
from dtbdd.testing.sketches import cases, subsets
from tests.reduce import oracle


def simple(text, **options):
    return dtbdd.simplify(dtbdd.parse(text), **options)


def random_text(generator, attributes, depth):
    if depth == 0:
        return generator.choice("01")
    children = (random_text(generator, attributes, depth - 1) for _ in range(2))
    return f"a{generator.randrange(attributes)}({', '.join(children)})"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p(q(1, 0), q(1, 0))", "q(1, 0)"),
        ("p(p(1, 2), p(2, 0))", "p(1, 0)"),
        ("p(q(1, 0), q(1, r(1, 0)))", "q(1, p(0, r(1, 0)))"),
        ("p(q(r(1, 0), 0), r(q(1, 0), 0))", "r(q(1, 0), 0)"),
        ("[x <= 3]([x <= 5](a, b), [x > 5](b, a))", "[x > 5](b, a)"),
        ("[x <= 5]([x <= 3](a, b), [x <= 7](b, c))", "[x <= 3](a, [x <= 7](b, c))"),
        ("c{a: p(1, 0), b: 2, d: p(1, 0)}", "c{a | d: p(1, 0), b: 2}"),
        ("c{a: 1, b: 1}", "1"),
        ("majority(p(1, 0), q(1, 0))", "p(q(1, 0), 0)"),
        ("majority(a, b)", "a"),
        ("true", "true"),
    ],
)
def test_known_reductions(text, expected):
    assert str(simple(text)) == expected


@given(oracle.trees())
def test_the_function_stays_and_the_tree_never_grows(tree):
    result = dtbdd.simplify(tree)
    assert (oracle.table(result) == oracle.table(tree)).all()
    assert dtbdd.simplify(result).size == result.size <= tree.size


@given(st.sampled_from([oracle.MIXED, oracle.BOOLEAN + oracle.NUMERIC]).flatmap(oracle.trees))
def test_exact_matches_a_search_of_all_trees(tree):
    result = dtbdd.simplify(tree, exact=True)
    assert (oracle.table(result) == oracle.table(tree)).all()
    assert result.size == oracle.smallest_size(oracle.table(tree))


@given(oracle.trees([*oracle.BOOLEAN, *oracle.NUMERIC, subsets("x", (0, 2)), cases("x", (1, 2))]))
def test_sets_and_thresholds_on_one_feature(tree):
    fast, exact = dtbdd.simplify(tree), dtbdd.simplify(tree, exact=True)
    assert (oracle.table(exact) == oracle.table(tree)).all()
    assert exact.size <= fast.size <= tree.size


@pytest.mark.filterwarnings("ignore:this tree is equivalent")
@given(
    oracle.texts([*oracle.BOOLEAN, cases("c", "ab", False), cases("c", "abd", False), oracle.NOMINAL[0]]), st.booleans()
)
def test_no_accepted_input_is_lost_to_a_split_without_a_default(text, exact):
    tree = dtbdd.parse(text)
    result = dtbdd.simplify(tree, exact)
    assert result.size <= tree.size
    for p, q, c in itertools.product(*(oracle.VALUES[name] for name in "pqc")):
        row = [{"p": p, "q": q, "c": c}]
        try:
            expected = tree.predict(row)
        except InputError:
            continue
        assert result.predict(row) == expected


@given(st.lists(oracle.texts(depth=3), min_size=1, max_size=6), st.booleans())
def test_a_vote_becomes_one_tree(members, exact):
    vote = dtbdd.parse(f"majority({', '.join(members)})")
    result = dtbdd.simplify(vote, exact)
    assert isinstance(result, dtbdd.Tree)
    assert (oracle.table(result) == oracle.table(vote)).all()
    assert not exact or result.size == oracle.smallest_size(oracle.table(vote))


def bloated(names, function):
    """The full tree of a function, with its attributes shuffled so that the fast reduction cannot just read it off."""
    names = random.Random(0).sample(names, len(names))

    def text(values):
        if len(values) == len(names):
            return str(int(function(dict(zip(names, values, strict=True)))))
        return f"{names[len(values)]}({text((*values, True))}, {text((*values, False))})"

    return text(())


@pytest.mark.parametrize(("outer", "inner"), [(any, all), (all, any)])
@pytest.mark.parametrize(("n", "k"), list(itertools.product(range(1, 5), repeat=2)))
def test_zantema_theorem_15(n, k, outer, inner):
    groups = [f"p{i}" for i in range(n)], [f"q{i}" for i in range(k)]
    text = bloated(groups[0] + groups[1], lambda row: outer(inner(row[name] for name in group) for group in groups))
    assert simple(text, exact=True, timeout=None).size == n * k + min(n, k)


@pytest.mark.parametrize(("outer", "inner"), [(any, all), (all, any)])
@pytest.mark.parametrize("n", range(1, 7))
def test_zantema_theorem_16(n, outer, inner):
    pairs = [(f"p{i}", f"q{i}") for i in range(n)]
    text = bloated([*itertools.chain(*pairs)], lambda row: outer(inner((row[p], row[q])) for p, q in pairs))
    assert simple(text, exact=True, timeout=None).size == 2 ** (n + 1) - 2


def test_out_of_budget_gives_the_best_so_far_with_a_warning():
    tree = dtbdd.parse(random_text(random.Random(1), 30, 9))
    with pytest.warns(wrapper.NotSmallestWarning, match="not proved smallest"):
        assert dtbdd.simplify(tree, exact=True, timeout=0.3).size <= tree.size


def test_the_budget_may_end_at_any_step():
    class Countdown(Budget):
        def __init__(self, steps):
            super().__init__()
            self.steps = steps

        @property
        def expired(self):
            self.steps -= 1
            return self.steps < 0

    tree = dtbdd.parse(random_text(random.Random(2), 7, 7))
    rows = np.array(list(itertools.product((0, 1), repeat=7)))
    for steps in itertools.count(0, 3):
        result, shortfall = reduce_tree(tree, True, None, Countdown(steps))
        assert (result.predict(rows) == tree.predict(rows)).all() and result.size <= tree.size
        if shortfall is None:
            break
    assert steps > 0


def test_a_vote_too_large_for_one_tree_is_refused():
    members = (random_text(random.Random(seed), 40, 4) for seed in range(31))
    with pytest.raises(LimitError, match="vote of 31 trees"):
        simple(f"majority({', '.join(members)})", timeout=0.1)


def test_deep_trees_need_no_recursion():
    depth = 3000
    assert simple("".join(f"[x <= {i}]({i // 2 % 2}, " for i in range(depth)) + "0" + ")" * depth).size == depth // 2
    assert simple("".join(f"a{i}(0, " for i in range(depth)) + "p(1, 1)" + ")" * depth).size == depth


def test_a_domain_makes_more_branches_dead():
    assert str(simple("[x <= 0](a, [x <= 5](b, c))", domain=Domain(features={"x": {"min": 1}}))) == "[x <= 5](b, c)"
    one_hot = Domain(one_hot={"colour": ["r", "g", "b"]})
    assert simple("r(g(0, 1), g(1, b(2, 0)))", domain=one_hot, exact=True).size == 1


def test_a_wrong_result_is_never_returned(monkeypatch):
    monkeypatch.setattr(wrapper, "reduce_tree", lambda *_: Reduction(dtbdd.parse("p(0, 1)"), None))
    with pytest.raises(InternalError):
        simple("p(1, 0)")


@pytest.mark.parametrize("options", [{"on": "labels"}, {"on": "score"}, {"timeout": -1}, {"as_estimator": True}])
def test_bad_arguments(options):
    with pytest.raises(UsageError):
        simple("p(1, 0)", **options)


def test_command(cli, tmp_path):
    source, output = tmp_path / "a.dt", tmp_path / "b.dt"
    source.write_text("p(q(1, 0), q(1, 0))")
    assert cli("simplify", source)[:2] == (0, "q(1, 0)\n")
    answer = cli("simplify", source, "--exact", "-o", output, "--json").json
    assert (answer["original_size"], answer["size"], answer["leaves"], answer["smallest"]) == (3, 1, 2, True)
    assert output.read_text() == "q(1, 0)\n"
    assert "would replace an input" in cli("simplify", source, "-o", source).err
    assert cli("simplify", source, "-o", tmp_path / "b.joblib").code == 2
    late = cli("simplify", source, "--exact", "--timeout", 0, "--json")
    assert late.code == 0 and not late.json["smallest"] and "not proved smallest" in late.err
