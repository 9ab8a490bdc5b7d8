"""Test vectors pass the real libraries, catch every single fault, and name it."""

import math
from dataclasses import replace
from itertools import islice

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dtbdd
from benchmarks.mutants import mutants
from dtbdd import Domain, parse
from dtbdd.space.rows import encode
from dtbdd.testing.strategies import trees
from ensembles import Majority

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(300, 5)).round(2), columns=list("abcde"))
TARGET = TABLE.a * TABLE.b + TABLE.c + TABLE.d + np.arange(300) % 4 - 1.5
TABLE.loc[::9, "c"] = math.nan
MIXED = TABLE.assign(colour=pd.Categorical.from_codes(np.arange(300) % 4, ["red", "=green, pale", "blue", "grey"]))
WORDS = np.array(["low", "mid", "high"])[np.digitize(TARGET, [-1, 1])]
LIGHTGBM = {"n_estimators": 8, "num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}
XGBOOST = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
FITS = {
    "lightgbm": lambda: lightgbm.LGBMRegressor(**LIGHTGBM).fit(MIXED, TARGET),
    "zero as missing": lambda: lightgbm.LGBMRegressor(**LIGHTGBM, zero_as_missing=True).fit(TABLE, TARGET),
    "softmax": lambda: lightgbm.LGBMClassifier(**LIGHTGBM).fit(MIXED, WORDS),
    "xgboost": lambda: xgboost.XGBClassifier(**XGBOOST).fit(MIXED, TARGET > 0),
    "forest": lambda: RandomForestClassifier(8, max_depth=6, random_state=0).fit(TABLE, WORDS),
}


def own_outputs(fitted, vectors):
    return getattr(fitted, "predict_proba", fitted.predict)(pd.DataFrame(vectors.X, columns=vectors.columns))


def values(model, rows):
    return model.values_at(model.nodes.descend(encode(model.schema, rows)))


@pytest.mark.parametrize("name", FITS)
def test_the_library_passes_and_each_fault_is_named(name):
    model = dtbdd.load(fitted := FITS[name]())
    vectors = dtbdd.vectors(fitted)
    assert len(vectors.X) == len(vectors.expected) < model.size or name == "zero as missing"
    assert "never a proof" in str(vectors.check(own_outputs(fitted, vectors)))
    assert vectors.check(vectors.expected) and vectors.check(model.scores(vectors.X), on="score")
    for kind, mutant, tree, node in islice(mutants(model), settings().max_examples // 3):
        check = vectors.check(values(mutant, vectors.X))
        assert check.passed == bool(dtbdd.compare(model, mutant, on="score", domain=Domain(dtype="float64"))), kind
        named = [(suspect.tree, suspect.node) for suspect in check.suspects]
        assert check.passed or (tree, node) in named or len(named) == 5, (kind, str(check))


@settings(max_examples=settings().max_examples // 2)
@given(st.lists(trees("mixed", classes=3, depth=3), min_size=1, max_size=3), st.integers(0, 99))
def test_a_fault_in_a_tree_or_a_vote_fails_unless_it_changes_nothing(members, seed):
    def whole(first):
        return Majority([first, *members[1:]]) if members[1:] else first

    vectors, every_float = dtbdd.vectors(model := whole(members[0])), Domain(dtype="float64")
    assert vectors.check(model.predict(vectors.X))
    for mutant in (whole(found.model) for found in islice(mutants(members[0], seed), 5)):
        assert vectors.check(mutant.predict(vectors.X)).passed == bool(dtbdd.compare(model, mutant, domain=every_float))


def test_a_port_that_leaves_out_the_cast_is_told_so():
    model = dtbdd.load(xgboost.XGBRegressor(**XGBOOST).fit(TABLE, TARGET))
    uncast = replace(model.schema, features=tuple(replace(f, float32=False) for f in model.schema.features))
    port, vectors = replace(model, schema=uncast), dtbdd.vectors(model)
    assert "a port that compares float64 inputs" in str(vectors.check(port.predict(vectors.X)))
    assert "a port that takes NaN as 0" in str(vectors.check(model.predict(np.nan_to_num(vectors.X))))
    narrow = dtbdd.vectors(model, domain=Domain(dtype="float32"))
    assert narrow.check(port.predict(narrow.X))


def test_a_wrong_turn_must_reach_another_label():
    vectors = dtbdd.vectors(parse("[x <= 1]([y <= 5](a, [y <= 6](b, a)), a)"))
    check = vectors.check(parse("[x < 1]([y <= 5](a, [y <= 6](b, a)), a)").predict(vectors.X))
    assert "tree 0, split x <= 1, at 1" in [suspect.summary for suspect in check.suspects]


def test_rows_keep_to_the_scope():
    domain = Domain(features={"x": {"decimals": 2, "min": 0, "max": 3}}, one_hot={"side": ["p", "q"]})
    rows = dtbdd.vectors(parse("[x <= 2.185](p(a, b), q(c, [x <= 7](d, e)))"), domain=domain).X
    assert {2.18, 2.19} <= set(rows[:, 0]) <= {cents / 100 for cents in range(301)}
    assert (rows[:, 1] + rows[:, 2] == 1).all()
    vote = parse("majority(p(size{s: a, m: b}, a), size{s: b, m: b, l: a}, p(b, a))")
    assert dtbdd.vectors(vote).check(vote.predict(dtbdd.vectors(vote).X))
    assert dtbdd.vectors(parse("a")).expected.tolist() == ["a"]


def test_pipelines_and_wrappers_take_raw_rows():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    front = make_column_transformer((numbers, list("abc")), (OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    table, boosted = MIXED.astype({"colour": object}), GradientBoostingClassifier(n_estimators=6, random_state=0)
    pipeline = make_pipeline(front, boosted).fit(table, TARGET > 0)
    calibrated = CalibratedClassifierCV(boosted, cv=2).fit(TABLE.fillna(0), TARGET > 0)
    for fitted, data in (pipeline, table), (calibrated, TABLE.fillna(0)):
        for domain in None, Domain.from_data(data.assign(price=TARGET)):
            vectors = dtbdd.vectors(fitted, domain=domain)
            assert vectors.check(own_outputs(fitted, vectors)).passed
            assert not vectors.check(own_outputs(fitted, vectors)[::-1]).passed


def test_answers_come_in_many_shapes():
    vectors = dtbdd.vectors(fitted := FITS["xgboost"]())
    labels, both = fitted.predict(vectors.X), fitted.predict_proba(vectors.X)
    margins, maps = fitted.predict(vectors.X, output_margin=True), [dict(enumerate(row)) for row in both]
    for answers in both, both[:, 1].tolist(), [labels, maps], pd.DataFrame(both).assign(label=labels):
        assert vectors.check(answers).passed
    assert vectors.check(margins, on="score") and not vectors.check(both[:, 1], on="score")
    assert not vectors.check(margins) and "leaves out the link" in str(vectors.check(margins))
    assert "Labels hide most faults" in str(vectors.check(labels))
    assert vectors.check([1 - labels, both]).failures == tuple(range(len(vectors)))
    assert vectors.check(np.where(np.arange(len(both)) == 3, math.nan, both[:, 1])).failures == (3,)
    assert "allow for it with --tol" in str(vectors.check(both.round(5)))
    assert vectors.check(both.round(5), tol=1e-5).passed
    for answers, cause in (
        (both[1:], "answers for"),
        (np.hstack([both] * 3), "not the model's outputs"),
        (3, "no answers"),
    ):
        with pytest.raises(dtbdd.Error, match=cause):
            vectors.check(answers)


@pytest.mark.filterwarnings("ignore:The .float_precision")
def test_the_command_writes_rows_and_checks_answers(cli, tmp_path):
    model, rows, answers = tmp_path / "model.txt", tmp_path / "rows.csv", tmp_path / "answers.csv"
    (booster := FITS["softmax"]().booster_).save_model(model)
    assert "never a proof" in cli("vectors", model, "-o", rows).out
    table = pd.read_csv(rows, float_precision="round_trip", dtype={"colour": "category"})
    theirs = pd.DataFrame(booster.predict(table[list(MIXED)]), columns=["p0", "p1", "p2"])
    assert np.allclose(theirs, table[["expected_0", "expected_1", "expected_2"]], rtol=1e-12)
    for given_back in theirs, table, table.join(theirs):
        given_back.to_csv(answers, index=False)
        assert cli("vectors", model, "--check", answers).code == 0
    assert cli("predict", model, rows, "--scores", "-o", answers).code == 0
    assert cli("vectors", model, "--check", answers, "--on", "score").code == 0
    theirs.loc[4, "p1"] += 0.01
    table.round(3).join(theirs).to_csv(answers, index=False)
    done = cli("vectors", model, "--check", answers, "--json")
    assert (done.code, done.json["failures"], done.json["passed"]) == (1, [4], False)
    assert "not these rows" in done.json["notes"][-1]
    wrong = cli("vectors", model, "--check", answers, "--no-missing")
    assert wrong.code == 2 and "answers.csv" in wrong.err and "same model and scope" in wrong.err
    assert "would replace an input" in cli("vectors", model, "-o", model).err
    assert cli("vectors", model).code == 2


@pytest.mark.parametrize("words", [[], ["w"]])
def test_a_pipeline_is_tested_as_it_runs_on_float32(words):
    table = TABLE.assign(**dict.fromkeys(words, np.where(TABLE.a > 0, "u", "v")))
    front = make_column_transformer((StandardScaler(), [0, 1, 2, 3, 4]), (OneHotEncoder(), words))
    last = RandomForestClassifier(3, max_depth=4, random_state=0)
    pipeline = make_pipeline(front, last).fit(table if words else table.to_numpy(), TARGET > 0)
    found = dtbdd.vectors(pipeline, domain=Domain(dtype="float32"))
    narrow = found.X.astype(dict.fromkeys(TABLE, np.float32)) if words else found.X.astype(np.float32)
    assert found.check(pipeline.predict_proba(narrow)) and found.check(pipeline.predict_proba(found.X))


def test_the_empty_word_and_a_missing_one_are_written_apart():
    words = pd.DataFrame({"w": pd.Series(["", "a", np.nan], dtype=object)})
    pipeline = make_pipeline(OneHotEncoder(), RandomForestClassifier(1, bootstrap=False)).fit(words, [0, 1, 2])
    rows = [line.split(",") for line in dtbdd.vectors(pipeline).as_csv().splitlines()[1:]]
    assert {row[0]: row[-2] for row in rows} == {"": "0", "a": "1", "NaN": "2"}


def test_many_categories_are_cut_short_for_the_terminal_and_written_alike_in_any_blocks(monkeypatch):
    words = pd.DataFrame({"w": pd.Series([*(f"w{at}" for at in range(40)), "", np.nan], dtype=object)})
    forest = RandomForestClassifier(1, bootstrap=False)
    found = dtbdd.vectors(make_pipeline(OneHotEncoder(), forest).fit(words, np.arange(len(words)) % 2))
    assert "w39" in found.to_dict()["scope"][0]
    assert "w39" not in str(found)
    whole = found.as_csv()
    monkeypatch.setattr("dtbdd.shipping.vectors.rows_file._ROWS_PER_BLOCK", 5)
    assert found.as_csv() == whole
