"""Categories are compared by the values that a user passes."""

import math

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd import Domain, compare
from ensembles import Majority
from tests.comparison.real_models import (
    CODES,
    COLOURS,
    EFFECT,
    categorical,
    exported,
    kinds,
    lgb,
    matrix,
    run,
    saved,
    xgb,
)

BY_CODE = Domain(categories="code")


def without_a_list(rounds=2):
    return lgb(CODES[:, None], EFFECT, rounds, categorical_feature=[0])


def test_integer_categories_reach_an_export_as_they_stand():
    booster = lgb(categorical([10, 20, 30]), EFFECT)
    graph = exported(booster)
    for result in compare(booster, graph), compare(graph, booster):
        (value,) = result.witness.row
        assert abs(booster.predict(categorical([value], [0])) - run(graph, [[value]])) > 1
    assert booster.predict(categorical([10, 20, 30])) == pytest.approx(run(graph, CODES[:, None]))
    assert kinds(compare(booster, graph, domain=Domain(categories="code", dtype="float32"))) == []


def test_integer_categories_that_are_their_codes_need_no_caveat():
    booster = lgb(categorical([0, 1, 2]), EFFECT)
    assert "codes" not in kinds(compare(booster, exported(booster)))


def test_words_against_an_export_go_by_code_only_if_that_is_stated(cli, tmp_path):
    booster = lgb(categorical(COLOURS), EFFECT)
    line = "compare", *saved(tmp_path, booster, exported(booster)), "--json", "--dtype", "float32"
    for options, code, caveats in [
        ([], 3, ["codes"]),
        (["--categories", "code"], 0, []),
    ]:
        done = cli(*line, *options)
        assert (done.code, [caveat["kind"] for caveat in done.json["caveats"]]) == (code, caveats)
    refused = cli(*line, "--categories", "value")
    assert refused.code == 2 and "reads it as a number" in refused.out


def test_lists_in_another_order_are_compared_by_value():
    left, right = lgb(categorical(COLOURS), EFFECT), lgb(categorical(COLOURS[::-1]), EFFECT)
    table = categorical([compare(left, right).witness.input["c"]], [0])
    assert left.predict(table) != right.predict(table)
    assert kinds(compare(left, right, domain=BY_CODE)) == []


def test_a_category_that_only_one_model_takes_is_a_difference():
    left, right = xgb(categorical(COLOURS), EFFECT), xgb(categorical(["blue", "green", "white"]), EFFECT)
    with pytest.raises(xgboost.core.XGBoostError):
        left.predict(matrix(categorical(["white"], [0])))
    for allowed, value, side in (["blue", "white"], "white", "left"), (["blue", "red"], "red", "right"):
        result = compare(left, right, domain=Domain(features={"c": {"values": allowed}}))
        assert result.witness.input == {"c": value} and "rejects" in getattr(result.witness, side)
        role = {"left": "first", "right": "second"}[side]
        assert f"the {role} model does not take" in str(result).splitlines()[0]
    assert not compare(left, right, replay=True)
    shared = categorical(COLOURS[:2], [0, 1])
    assert (left.predict(matrix(shared)) == right.predict(matrix(shared))).all()
    assert kinds(compare(left, right, domain=Domain(features={"c": {"values": COLOURS[:2]}}))) == []


def test_disjoint_categories_are_an_error():
    left, right = xgb(categorical(COLOURS), EFFECT), xgb(categorical(["a", "b", "c"]), EFFECT)
    with pytest.raises(xgboost.core.XGBoostError):
        right.predict(matrix(categorical(COLOURS)))
    with pytest.raises(dtbdd.Error, match="share no category of c"):
        compare(left, right)


@pytest.mark.parametrize("settings", [{"values": []}, {"values": ["white"]}])
def test_no_proof_rests_on_a_missing_category_alone(settings):
    model = xgb(categorical(COLOURS), EFFECT)
    with pytest.raises(dtbdd.Error, match="scope is empty"):
        compare(model, model, domain=Domain(features={"c": settings}))


@pytest.mark.parametrize("settings", [{"min": 0.2, "max": 0.8, "integer": True}, {"min": 0.1, "max": 0.1}])
def test_no_proof_rests_on_a_missing_number_alone(settings):
    model = xgb(CODES[:, None], EFFECT)
    assert math.isfinite(model.predict(matrix(np.array([[math.nan]])))[0])
    with pytest.raises(dtbdd.Error, match="scope is empty"):
        compare(model, model, domain=Domain(features={"x0": settings}, dtype="float32"))


@pytest.mark.parametrize("categories", [COLOURS, [0, 1, 2], [10, 20, 30]])
def test_a_model_that_lost_its_list_is_never_proved_equal_unasked(categories):
    listing, bare = lgb(categorical(categories), EFFECT), without_a_list()
    table = categorical(categories[1:], [0, 1])
    assert (listing.predict(table) != bare.predict(table)).any()
    for pair in (listing, bare), (bare, listing):
        result = compare(*pair)
        assert result.verdict == "unknown" and "--categories code" in result.reason
        assert kinds(compare(*pair, domain=BY_CODE)) == []


def test_a_model_that_lost_its_list_can_still_differ():
    assert not compare(lgb(categorical(COLOURS), -EFFECT), without_a_list())


def test_dedupe_keeps_the_guards():
    with pytest.raises(dtbdd.Error, match="whatever codes"):
        dtbdd.dedupe([lgb(categorical(COLOURS), EFFECT, 1), without_a_list(1)])
    for other in ["blue", "green", "white"], ["a", "b", "c"]:
        with pytest.raises(dtbdd.Error, match="rejects or misreads"):
            dtbdd.dedupe([xgb(categorical(categories), EFFECT, 1) for categories in (COLOURS, other)])
    assert dtbdd.dedupe([lgb(categorical(c), EFFECT, 1) for c in (COLOURS, COLOURS[::-1], COLOURS)]).distinct == 2


def test_a_vote_refuses_members_that_no_one_table_fits():
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"c": CODES}), CODES == 1)
    with pytest.raises(dtbdd.Error, match="words as values in one tree and numbers in another"):
        Majority([tree, dtbdd.parse("[c in {red}](true, false)")])
    with pytest.raises(dtbdd.Error, match="different columns"):
        Majority([tree, DecisionTreeClassifier().fit(pd.DataFrame({"d": CODES}), CODES == 1)])
