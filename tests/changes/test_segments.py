"""Segments find planted changes, call noise noise, and prove only what holds on every threshold's neighbours."""

import json
import pickle
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd.changes.held_out import Boundary, rules_for
from dtbdd.changes.round_numbers import roundest
from dtbdd.changes.rule_columns import Attribute, Condition
from dtbdd.changes.rule_search import rows_of
from dtbdd.changes.segment_proofs import proved
from dtbdd.running.budget import Budget
from dtbdd.space.floats import MAX64
from dtbdd.space.splits import Op, Split
from ensembles.arithmetic import Arithmetic
from tests.builders import additive, comparison_of
from tests.changes.retraining import PLANTED, X, Y, model, trained
from tests.ensembles.sums.models import NUMBERS, ROWS, inside, pairs


def f1(rows, flipped):
    return 2 * (rows & flipped).sum() / (rows.sum() + flipped.sum())


@pytest.fixture(autouse=True)
def no_regions(monkeypatch):
    monkeypatch.setattr("dtbdd.changes.diff.main_regions", lambda *_: ())


@pytest.mark.parametrize("name", PLANTED)
def test_the_first_segment_is_as_good_as_the_planted_rule(name):
    old, new = model(), model(name, seed=1)
    found, flipped = dtbdd.diff(old, new, X, on="label"), old.predict(X) != new.predict(X)
    first = pickle.loads(pickle.dumps(found)).segments[0]
    rows = first.matches(X)
    assert f1(rows, flipped) >= 0.95 * f1(PLANTED[name].to_numpy(), flipped)
    assert (first.rows, first.share, first.direction) == (rows.sum(), flipped[rows].mean(), "both ways")
    assert len(first.conditions) <= 3 and set(first.conditions) <= set(X.columns)
    assert (inside(first, X.to_dict("records")) == rows).all()
    assert json.loads(json.dumps(found.to_dict()))["segments"][0]["rule"] == first.rule


def test_another_seed_has_no_segment_and_another_cut_off_is_a_shift():
    found = dtbdd.diff(model(), model(seed=1), X, on="label")
    old, new = (own.predict_proba(X)[:, 1] for own in (model(), model(seed=1)))
    far = np.count_nonzero(((old > 0.5) != (new > 0.5)) & (abs(new - 0.5) > 0.25))
    assert (found.segments, found.changes.pattern, found.changes.flips.end_far) == ((), "scattered", far)
    assert f"{far} end far from the cut-off" in str(found).splitlines()[0] and "noise" not in str(found)
    assert dtbdd.diff(model(), model(), X, on="label", cutoff=(0.5, 0.45)).changes.pattern == "shift"


def of_rows(old, new, **options):
    """The diff of two models that give each row these outputs. No rule on x0 tells the rows apart."""
    order = np.random.default_rng(0).permutation(len(old))

    def giving(chances):
        trees = [[Split(Op.LT, 0, at - 0.5), (0.0,), (step,)] for at, step in enumerate(np.diff(chances, prepend=0))]
        return additive(trees)

    models = (giving(own[order]) for own in (old, new))
    rows = pd.DataFrame({"x0": np.argsort(order), "x1": 0, "x2": 0}).assign(**options.pop("columns", {}))
    return dtbdd.diff(*models, rows, on="label", cutoff=0.5, **options)


def test_noise_takes_balanced_flips_near_the_cut_off_and_no_group():
    random = np.random.default_rng(0)
    old = np.concatenate([[0.48] * 20, [0.52] * 20, random.uniform(0, 0.3, 260)])
    new = np.concatenate([1 - old[:40], old[40:] + random.normal(0, 0.02, 260)])
    calm = of_rows(old, new)
    assert calm.changes.pattern == "noise" and "noise" not in str(calm).splitlines()[0]
    lopsided = of_rows(np.where(np.arange(300) < 30, 0.48, old), np.where(np.arange(300) < 30, 0.52, new))
    assert (lopsided.changes.pattern, lopsided.changes.flips.balanced) == ("scattered", False)
    assert "30 from below 0.5 to 0.5 or more and 10 back" in str(lopsided).splitlines()[0]
    far = of_rows(old, np.where(np.arange(300) == 0, 0.8, new))
    assert (far.changes.pattern, far.changes.flips.end_far) == ("scattered", 1)
    gains = (np.arange(300) < 20) | (np.arange(300) >= 170)
    assert of_rows(old, new, columns={"sex": gains}, by="sex").changes.pattern == "scattered"


def test_no_noise_where_a_named_group_moves_that_is_too_small_for_a_segment():
    random = np.random.default_rng(0)
    old = np.concatenate([[0.48] * 20, [0.52] * 20, random.uniform(0, 0.1, 260)])
    new = np.concatenate([1 - old[:40], old[40:] + random.uniform(0, 0.02, 260)])
    group = np.arange(300) >= 294
    assert of_rows(old, new, columns={"sex": group}, by="sex").changes.pattern == "noise"
    assert of_rows(old, new + 0.35 * group, columns={"sex": group}, by="sex").changes.pattern == "scattered"


def test_a_wide_rule_does_not_live_on_the_flips_of_a_known_group():
    random, x = np.random.default_rng(0), np.arange(1000.0)
    columns, group = {Attribute("x", 0): x}, (x < 250) & (x % 3 == 0)
    flipped = group | (random.random(len(x)) < 0.08)

    def found(flipped):
        return list(rules_for(columns, flipped, None, Budget(), group, lambda rows: True))

    assert found(flipped) == [] != list(rules_for(columns, flipped, None, Budget()))
    (wider,) = found(flipped | (x < 250))
    assert f1(rows_of(wider.rule, columns, len(x)), x < 250) > 0.95


def test_a_group_that_moves_is_found_among_many_ordinary_flips(tmp_path):
    group = ((X["years old"] < 40) & (X.region == "north")).to_numpy()
    make = partial(lightgbm.LGBMClassifier, n_estimators=40, min_child_samples=5, verbose=-1, n_jobs=1)
    old, new = make().fit(X[::2], Y[::2]), make().fit(X[1::2], np.where(group, 0, Y)[1::2])
    found = dtbdd.diff(old, new, X, on="label")
    first = found.segments[0]
    rows = first.matches(X)
    hurt = group & (old.predict(X) == 1)  # The others were refused before, and hardly move.
    assert f1(rows, hurt) > 0.8 and found.changes.pattern != "noise" and first.rule in str(found).splitlines()[0]
    means = [own.predict_proba(X)[rows, 1].mean() for own in (old, new)]
    assert [first.moves["old"], first.moves["new"]] == pytest.approx(means)
    # A column that no model reads can say it more simply.
    table = X.assign(branch=np.where(group, "Ayr", "Ely"), id=[f"n{at}" for at in range(len(X))], day=pd.Timestamp(0))
    table.to_csv(tmp_path / "rows.csv", index=False)
    for data in table, tmp_path / "rows.csv", table.to_dict("list"):
        first = dtbdd.diff(old, new, data, on="label").segments[0]
        assert "branch" in first.conditions and f1(first.matches(data), hurt) > 0.8


def test_a_regressor_gets_a_segment_for_each_group():
    groups = X["years old"] >= 72, X.debt.isna() & (X["years old"] < 72)
    target = np.log(X.income) + np.random.default_rng(0).normal(0, 0.1, len(X))
    old, new = (trained(target + k * (groups[0] * 1.0 - groups[1]), k, lightgbm.LGBMRegressor) for k in (0, 1))
    found = {own.direction: own for own in dtbdd.diff(old, new, X).segments[:2]}
    assert f1(found["up"].matches(X), groups[0]) > 0.9 and f1(found["down"].matches(X), groups[1]) > 0.9
    assert (found["up"].flipped, found["up"].changes) == (None, ())


def test_rows_that_stay_while_most_move_are_no_segment():
    found = dtbdd.diff(dtbdd.parse("[x < 30](0, 0)"), dtbdd.parse("[x < 30](0, 1)"), {"x": np.arange(100)})
    assert [own.rule for own in found.segments] == ["x >= 30"]


def test_a_weak_candidate_does_not_end_the_search():
    random, x = np.random.default_rng(0), np.arange(4000.0)
    position = np.where(x < 400, 0.001, random.uniform(0.05, 0.5, len(x)))
    move = np.where(x >= 3900, -0.6, random.normal(0, 0.01, len(x)))
    columns, flipped = {Attribute("x", 0): x}, position + move < 0
    (found,) = rules_for(columns, flipped, Boundary(position, move), Budget())
    assert str(found.rule[0]) == "x >= 3900"


def test_a_rule_that_fits_only_the_rows_it_grew_on_is_no_segment():
    random = np.random.default_rng(0)
    columns = {Attribute(f"x{at}", at): random.random(200) for at in range(30)}
    assert list(rules_for(columns, random.random(200) < 0.1, None, Budget())) == []


@pytest.mark.parametrize("size", [30, 300])
def test_rows_that_lie_on_the_boundary_are_no_segment_unless_they_move_further(size):
    random, rows = np.random.default_rng(0), np.arange(4000) < size
    position, noise = np.where(rows, 0.01, random.uniform(-0.5, 0.5, len(rows))), random.normal(0, 0.05, len(rows))
    ordinary = np.where(rows, -0.05, noise) if size == 30 else noise  # Few rows may well move together.
    for move, count in (ordinary, 0), (np.where(rows, -0.4, noise), 1):
        flipped = (position > 0) != (position + move > 0)
        found = rules_for({Attribute("x", 0): 1.0 * rows}, flipped, Boundary(position, move), Budget())
        assert len(list(found)) == count


@pytest.mark.parametrize("shift", [-0.2, 0.2])
def test_a_shift_of_all_rows_hides_no_segment(shift):
    random, attribute = np.random.default_rng(0), Attribute("x", 0)
    x, position = random.random(1200), random.uniform(-0.3, 1.5, 1200)
    position[x < 0.1] = random.uniform(-0.25, 0.05, np.count_nonzero(x < 0.1))
    move = shift + random.normal(0, 0.1, len(x)) + 0.7 * (x < 0.1)
    flipped = (position < 0) != (position + move < 0)
    found = next(rules_for({attribute: x}, flipped, Boundary(position, move), Budget()))
    assert f1(rows_of(found.rule, {attribute: x}, len(x)), x < 0.1) > 0.9


def test_rules_have_round_numbers_and_take_values_that_the_models_do_not_list():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.uniform(0, 9, 400), "c": random.choice(list("abcd"), 400)})
    old, new = dtbdd.parse("[c in {a}](no, no)"), dtbdd.parse("[c in {a}](no, [x < 2.5](no, yes))")
    (segment,) = dtbdd.diff(old, new, rows).segments
    assert (segment.rule, segment.direction, segment.proved) == ("c != a and x >= 2.5", "no to yes", ("flips",))
    assert segment.matches({"x": [3, 3, 1, np.inf], "c": ["z", "a", "b", "b"]}).tolist() == [True, False, False, True]


def test_without_time_the_flips_are_not_called_noise():
    found = dtbdd.diff(model(), model("two"), X, on="label", timeout=0)
    assert (found.segments, found.changes.pattern, "noise" in str(found)) == ((), "unknown", False)


_ENDS = st.sampled_from([*NUMBERS, 0.5 + 1e-9, 2 - 1e-9])
_RANGES = st.tuples(_ENDS | st.just(-MAX64), _ENDS | st.just(MAX64)).map(sorted)


@settings(max_examples=50)
@given(pairs(labels=True), _RANGES, _RANGES, st.booleans(), st.sets(st.integers(0, 4), min_size=1), st.booleans())
def test_what_is_proved_holds_on_every_input_of_the_rule(pair, first, second, missing, members, negated):
    codes = Attribute("x2", 2, *[(-1.0, 0.0, 1.0, 2.0, 3.0)] * 2)
    rule = Condition(Attribute("x0", 0), *first, missing=missing), Condition(Attribute("x1", 1), *second)
    rule += (Condition(codes, members=tuple(members), negated=negated),)
    # A rule's own ends are inputs too, which the models cast.
    table = np.vstack([ROWS, *([[low, high, code] for code in range(-1, 4)] for low in first for high in second)])
    table = table[~(np.abs(table) == MAX64).any(axis=1)]
    rows = table[rows_of(rule, {c.attribute: c.attribute.seen(table[:, at]) for at, c in enumerate(rule)}, len(table))]
    assume(len(rows))
    comparison = comparison_of(*pair, on="all")
    point = comparison.pair.cells.nearest_points(list(rows[:1].T), keep_nan=True)
    rise = pair[1].scores(rows)[:, 0] - pair[0].scores(rows)[:, 0]
    rise = rise if pair[0].classes == pair[1].classes else -pair[1].scores(rows)[:, 0] - pair[0].scores(rows)[:, 0]
    holds = {"flips": pair[0].predict(rows) != pair[1].predict(rows), "higher": rise > 0, "lower": rise < 0}
    holds |= {"never lower": rise > -1e-6, "never higher": rise < 1e-6}
    assert all(holds[claim].all() for claim in proved(comparison, comparison.scores, rule, point, Budget()))


def test_a_proof_covers_the_inputs_that_a_cast_takes_past_the_rules_end():
    old, new = additive([[(0.0,)]]), additive([[Split(Op.LT, 1, 2.0), (1.0,), (-1.0,)]])
    comparison = comparison_of(old, new, on="all", cutoff=0.5)
    point = comparison.pair.cells.nearest_points(list(np.zeros((3, 1))))
    rules = [(Condition(Attribute("x1", 1), high=high),) for high in (1.9, 2 - 1e-9)]
    assert [proved(comparison, comparison.scores, rule, point, Budget()) for rule in rules] == [("flips", "higher"), ()]


def test_a_rise_that_rounding_can_hide_is_not_called_higher():
    float32 = Arithmetic(float32=True)
    old, new = (additive([[(1.0,)], [(rise,)]], arithmetic=float32) for rise in (0.0, 2.0**-30))
    comparison = comparison_of(old, new, on="all", cutoff=0.5)
    point = comparison.pair.cells.plain_point[None]
    assert old.predict(ROWS[:1]) == new.predict(ROWS[:1])
    assert proved(comparison, comparison.scores, (), point, Budget()) == ("never lower",)


def test_a_higher_score_is_proved_only_where_no_input_is_left_out():
    rows = {"x": np.arange(100), "y": np.zeros(100)}
    for inner, claims in ("1", ("flips", "higher")), ("[y < 5](1, 0)", ("never lower",)), ("[y < 5](1, -1)", ()):
        new = dtbdd.parse(f"[x < 70](0, {inner})")
        assert dtbdd.diff(dtbdd.parse("[x < 70](0, 0)"), new, rows, cutoff=0.5).segments[0].proved == claims


@given(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3), st.integers(0, 1))
def test_a_round_number_stays_within_its_ends(numbers, finer):
    low, high = sorted(numbers[:2])
    assert low <= roundest(low, high, numbers[2], finer) <= high


def test_round_numbers():
    ends = [(29.2, 31), (0.1234, 0.1262), (-3, 2), (30.500000000000004, 31), (1e-35, 0.37)]
    assert [roundest(low, high, low) for low, high in ends] == [30, 0.125, 0, 31, 0.1]
