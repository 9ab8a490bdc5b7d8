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
        ([0, 1], "class_0 p0 prob_0.0 output_probability.0", "class_1 output_0 score_0 pd_12m prob_10"),
        ([1, 2], "prob_1", "prob_2"),
    ],
)
def test_a_lone_column(classes, first, second):
    names = ClassNames(classes)
    assert [name for name in f"{first} {second}".split() if names.names_first_of_two(name)] == first.split()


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
