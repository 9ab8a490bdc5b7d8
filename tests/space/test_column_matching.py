"""Columns pair up as they do when one table goes to both libraries."""

import catboost
import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd import Domain, compare
from tests.comparison.real_models import NUMBERS, assumed, kinds, lgb, witness_table

SWAPPED, TARGET = NUMBERS[["income", "age"]], 1.0 * (NUMBERS.age > 40)


def tree(table, target=TARGET):
    return DecisionTreeRegressor(max_depth=1).fit(table, target)


def test_lightgbm_with_the_same_names_in_another_order_needs_a_stated_match():
    left, right = lgb(NUMBERS, TARGET), lgb(SWAPPED, TARGET)
    assert (left.predict(NUMBERS) != right.predict(NUMBERS)).any()
    for pair in (left, right), (left, tree(SWAPPED)), (tree(NUMBERS), right):
        with pytest.raises(dtbdd.Error, match="--match"):
            compare(*pair)
    table = witness_table(compare(left, right, domain=Domain(match="position")))
    assert left.predict(table) != right.predict(table)
    assert (left.predict(NUMBERS) == right.predict(SWAPPED)).all()
    assert kinds(compare(left, right, domain=Domain(match="name"))) == []


def test_lightgbm_under_other_names_goes_by_position_only_if_that_is_stated():
    left, right = lgb(NUMBERS, TARGET), lgb(NUMBERS.set_axis(["years", "income"], axis=1), TARGET)
    assert (left.predict(NUMBERS) == right.predict(NUMBERS)).all()
    assert assumed(compare(left, right)) == ["position"]
    assert kinds(compare(left, right, domain=Domain(match="position"))) == []
    assert not compare(left, right, domain=Domain(match="name"))


def test_lightgbm_without_names_goes_by_position_without_a_caveat():
    result = compare(lgb(NUMBERS.to_numpy(), TARGET), lgb(NUMBERS, TARGET))
    assert (kinds(result), result.scope.matched) == ([], "by position")


def test_libraries_that_check_names_differ_by_another_order():
    left, right = tree(NUMBERS), tree(SWAPPED)
    with pytest.raises(ValueError, match="same order"):
        right.predict(NUMBERS)
    assert compare(left, right).verdict == "different"
    assert kinds(compare(left, right, domain=Domain(match="name"))) == []
    assert kinds(compare(left, tree(NUMBERS))) == []


def test_catboost_picks_columns_by_name():
    options = {"iterations": 1, "depth": 1, "random_strength": 0, "bootstrap_type": "No", "thread_count": 1}
    left, right = (
        catboost.CatBoostRegressor(verbose=0, allow_writing_files=False, **options).fit(table, TARGET)
        for table in (NUMBERS, SWAPPED)
    )
    assert (left.predict(NUMBERS) == right.predict(NUMBERS)).all()
    assert kinds(compare(left, right)) == []


@pytest.mark.parametrize("names", [["f0", "f1"], ["x0", "x1"], ["0", "1"], ["Column_0", "Column_1"]])
def test_names_that_look_like_placeholders_are_names(names):
    table = NUMBERS.set_axis(names, axis=1)
    left, right = tree(table), tree(NUMBERS.set_axis(names[::-1], axis=1))
    row = witness_table(compare(left, right))
    assert left.predict(row[names]) != right.predict(row[names[::-1]])


@pytest.mark.parametrize("names", [["years", "income"], ["Age", "income"]])
def test_unmatched_names_are_an_error_until_the_match_is_stated(names):
    left, right = tree(NUMBERS), tree(NUMBERS.set_axis(names, axis=1))
    with pytest.raises(ValueError, match="feature names"):
        right.predict(NUMBERS)
    with pytest.raises(dtbdd.Error, match="--match"):
        compare(left, right)
    assert list(compare(left, right, domain=Domain(match="name")).witness.input) == ["age", "income", names[0]]


def test_a_match_by_name_needs_a_shared_name():
    with pytest.raises(dtbdd.Error, match="share no feature name"):
        compare(tree(NUMBERS), tree(NUMBERS.set_axis(["a", "b"], axis=1)), domain=Domain(match="name"))


def test_an_extra_column_is_an_error_even_if_no_tree_tests_it():
    wider = NUMBERS.assign(spare=0.0)
    for left, right in (lgb(NUMBERS, TARGET), lgb(wider, TARGET)), (tree(NUMBERS), tree(np.asarray(wider))):
        with pytest.raises(dtbdd.Error, match="--match"):
            compare(left, right)


def test_dedupe_refuses_lightgbm_trees_with_their_columns_in_different_orders():
    with pytest.raises(dtbdd.Error, match="different orders"):
        dtbdd.dedupe([lgb(table, TARGET, rounds=1) for table in (NUMBERS, SWAPPED)])
