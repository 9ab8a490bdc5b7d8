"""A column's name spells a class only if it says nothing else."""

import pytest

from dtbdd.space.class_names import ClassNames


@pytest.mark.parametrize(
    ("classes", "first", "second"),
    [
        (["No", "Yes"], "no p_no P(No) p_not_yes prob_0", "p_yes p_no_show no_show_risk prob_v0 score_0 p"),
        (
            ["default", "paid"],
            "p_default defaultProb p_not_paid default_risk",
            "p_no_default p_non_default no_default_risk",
        ),
        (["Bad", "Good"], "probBad probbad", "probGood badge"),
        (["a", "b"], "p_a", "proba"),
        ([0, 1], "class_0 p0 pred_0 prob_0.0 output_probability.0", "class_1 output_0 score_0 pd_12m prob_10"),
        ([1, 2], "prob_1 score_1 pred_1 p_0", "prob_2 score_2 p"),
        ([-1, 1], "p_-1 p_minus1 p_neg_1 pNeg1 score_neg1", "p_1 p"),
    ],
)
def test_a_lone_column(classes, first, second):
    names = ClassNames(classes)
    assert [name for name in f"{first} {second}".split() if names.of_lone_score(name, 1).is_first] == first.split()


@pytest.mark.parametrize(
    ("classes", "doubtful", "plain"),
    [
        ([0, 1], "score_0 output_0 pred_0 p_neg prob_0_final not_churn", "p score p_0 p_1 score_1 pd_10m notional"),
        ([False, True], "p_negative", "p p_false p_true"),
        ([1, 0], "p", ""),
        ([1, 2], "p p_1 score_1", ""),
        ([-1, 1], "p p_m1 p_neg p__1", ""),
        (["no", "yes"], "p score p_1", "p_no p_yes"),
    ],
)
def test_only_a_word_or_the_custom_of_0_and_1_leaves_no_doubt(classes, doubtful, plain):
    found = {name: ClassNames(classes).of_lone_score(name, 1) for name in f"{doubtful} {plain}".split()}
    assert [name for name, own in found.items() if own.taken_for is not None] == doubtful.split()


@pytest.mark.parametrize(
    ("classes", "names", "places"),
    [
        (["high", "low", "medium"], "plow pmedium phigh", [1, 2, 0]),
        (["high", "low", "very high"], "risk_very_high_v2 risk_low_v2 risk_high_v2", [2, 1, 0]),
        (["default", "paid"], "p_no_default p_default", [1, 0]),
        (["No", "Yes"], "p_show p_no_show", [None, None]),
        ([0, 1], "class1Prob class0Prob", [1, 0]),
    ],
)
def test_several_columns(classes, names, places):
    assert ClassNames(classes).of_several(names.split()) == places
