"""Where a file leaves open which value gets which code, agreement by code is no plain proof."""

import numpy as np
import pandas as pd
import pytest

import dtbdd
from dtbdd import Domain, compare
from tests.comparison.real_models import CODES, COLOURS, EFFECT, assumed, categorical, exported, lgb, run, xgb

SPARE, FLOAT32 = np.arange(120) % 2, Domain(dtype="float32")


def ordered(categories, **settings):
    """LightGBM splits an ordered column like a number, so its file does not say that the column owns the list."""
    table = categorical(categories, ordered=True).assign(spare=SPARE)
    return lgb(table, EFFECT, **settings), table


def test_a_list_without_an_owner_leaves_an_export_unknown():
    booster, _ = ordered(COLOURS)
    assert assumed(compare(booster, exported(booster, 2), domain=FLOAT32)) == ["codes"]


def test_numbers_without_an_owner_prove_nothing_against_an_export():
    booster, table = ordered([10, 20, 30])
    graph = exported(booster, 2)
    assert np.abs(booster.predict(table) - run(graph, table)).max() > 1
    assert compare(booster, graph, domain=FLOAT32).verdict == "unknown"


def test_a_list_without_an_owner_proves_nothing_against_a_model_without_one():
    booster, bare = ordered(COLOURS)[0], lgb(np.column_stack([CODES, SPARE]), EFFECT)
    table = categorical(COLOURS[1:], [0, 1], ordered=True).assign(spare=0)
    assert (booster.predict(table) != bare.predict(table)).any()
    assert compare(booster, bare).verdict == compare(bare, booster).verdict == "unknown"


def test_equal_lists_without_owners_prove_nothing_once_the_columns_move():
    left, table = ordered(COLOURS)
    with pytest.raises(dtbdd.Error, match="which columns own them"):
        compare(left, lgb(table[["spare", "c"]], EFFECT), domain=Domain(match="name"))


def test_a_presumed_owner_proves_nothing_against_other_owners():
    table = pd.DataFrame({"c": CODES, "flag": pd.Categorical.from_codes(SPARE, [0, 1, 2])})
    presumed, sure = lgb(table, EFFECT, categorical_feature=["c"]), lgb(table.astype("category"), EFFECT)
    assert compare(presumed, sure).verdict == "unknown"


def test_names_that_xgboost_garbles_need_their_codes_stated(tmp_path):
    for name, categories in ("left.json", ["é", "ü", "ñ"]), ("right.json", ["ñ", "ü", "é"]):
        xgb(categorical(categories), EFFECT).save_model(tmp_path / name)
    assert assumed(compare(tmp_path / "left.json", tmp_path / "right.json")) == ["codes"]


def test_dedupe_refuses_equal_lists_without_owners_under_other_names():
    left, table = ordered(COLOURS, rounds=1)
    with pytest.raises(dtbdd.Error, match="which columns own them"):
        dtbdd.dedupe([left, lgb(table[["spare", "c"]], EFFECT, 1)])
