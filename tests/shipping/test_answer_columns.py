"""`vectors --check` takes columns by their names, and a cause has to give every kind of answer."""

from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import dtbdd
from dtbdd.errors import InputError
from dtbdd.trees.nodes import LEAF

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
WORDS = ["low", "mid", "very high"]


def forest(classes):
    labels = np.array(classes)[np.digitize(Y, [-0.5, 0.5][: len(classes) - 1])]
    fitted = RandomForestClassifier(**SMALL).fit(X, labels)
    return fitted, dtbdd.vectors(fitted)


@pytest.fixture(scope="module")
def boosted():
    fitted = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=6, verbose=-1, n_jobs=1)
    fitted.fit(X, np.where(Y > 0, "yes", "no"))
    vectors = dtbdd.vectors(fitted)
    return dtbdd.load(fitted), vectors, fitted.booster_.predict(vectors.X)


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (WORDS, WORDS),
        (WORDS, ["p_low", "p_mid", "p_very_high"]),
        (WORDS, ["P(LOW)", "P(MID)", "P(VERY HIGH)"]),
        (WORDS, ["lowProb", "midProb", "veryHighProb"]),
        (WORDS, ["low", "mid", "the_rest"]),
        (WORDS, ["score_0", "score_1", "score_2"]),
        (WORDS, ["expected_0", "expected_1", "expected_2"]),
        (WORDS, ["p1", "p2", "p3"]),
        (["high", "low", "very high"], ["p_high", "p_low", "p_very_high"]),
        (["e", "p"], ["p_0", "p_1"]),
        (["p", "q"], ["p_p", "p_q"]),
        (["class_10", "class_2"], ["class_10", "class_2"]),
        (["A", "A+", "A-"], ["A", "A+", "A-"]),
        (["A", "a"], ["p_A", "p_a"]),
        (["<=50K", ">50K"], ["p_<=50K", "p_>50K"]),
        ([False, True], ["prob_False", "prob_True"]),
        ([-1, 0, 1], ["prob_-1", "prob_0", "prob_1"]),
        ([-1, 0, 1], ["p_neg1", "p_0", "p_1"]),
        ([-2, -1], ["p_minus2", "p_minus1"]),
        ([2, 10, 30], ["class_2_prob", "class_10_prob", "class_30_prob"]),
        ([1, 2, 3], ["score_0", "score_1", "score_2"]),
        ([1, 2], ["prob_1", "prob_2"]),
        ([0, 1], ["0", "1"]),
    ],
)
def test_columns_go_by_the_classes_that_they_name(classes, names, tmp_path):
    fitted, vectors = forest(classes)
    right = pd.DataFrame(fitted.predict_proba(vectors.X), columns=names)
    moved = [*names[1:], names[0]]
    assert vectors.check(right) and vectors.check(right[moved])
    assert not vectors.check(right.set_axis(moved, axis=1))
    if not {"expected_0", "the_rest"} & set(names):
        beside = right[moved].copy()
        beside.insert(1, "label", fitted.predict(vectors.X))
        beside.to_csv(tmp_path / "answers.csv", index=False)
        assert vectors.check(tmp_path / "answers.csv")


def test_one_class_in_two_columns_is_refused():
    fitted, vectors = forest(WORDS)
    with pytest.raises(InputError, match="not the model's outputs"):
        vectors.check(pd.DataFrame(fitted.predict_proba(vectors.X), columns=["low", "p_low", "mid"]))


def test_numbered_outputs_of_a_regressor():
    fitted = RandomForestRegressor(**SMALL).fit(X, np.column_stack([Y, -Y]))
    vectors = dtbdd.vectors(fitted)
    assert not vectors.check(pd.DataFrame(fitted.predict(vectors.X), columns=["y_1", "y_0"]))
    assert vectors.check(pd.DataFrame(fitted.predict(vectors.X)[:, ::-1], columns=["y_1", "y_0"]))


@pytest.mark.parametrize(
    ("name", "is_second"),
    [("p_no", False), ("prob_0", False), ("p_not_yes", False), ("p_yes", True), ("prob_1", True), ("output_0", True)],
)
def test_a_lone_column_of_two_classes(boosted, name, is_second):
    fitted, of_forest = forest(["no", "yes"])
    for vectors, second in boosted[1:], (of_forest, fitted.predict_proba(of_forest.X)[:, 1]):
        assert bool(vectors.check({name: second})) == is_second
        assert bool(vectors.check({name: 1 - second})) != is_second


@pytest.mark.parametrize(
    ("name", "column", "named"), [("churn_risk", 0, "churn"), ("risk", 1, "stay"), ("p_churn", 0, None)]
)
def test_a_pass_names_the_class_that_a_lone_score_is_taken_for(name, column, named):
    fitted, vectors = forest(["churn", "stay"])
    check = vectors.check({name: fitted.predict_proba(vectors.X)[:, column]})
    assert check and check.to_dict()["taken_for"] == named
    assert (f"of the class {named}" in str(check).splitlines()[0]) == bool(named)


@pytest.mark.parametrize(
    ("classes", "name", "column"),
    [([1, 2], "score_1", 0), ([1, 2], "expected_1", 1), ([1, 2], "p", 1), ([-1, 1], "p_neg1", 0), ([-1, 0], "p", 1)],
)
def test_a_lone_score_of_other_numbers_than_0_and_1_has_its_class_named(classes, name, column):
    fitted, vectors = forest(classes)
    right, wrong = (vectors.check({name: fitted.predict_proba(vectors.X)[:, at]}) for at in (column, 1 - column))
    assert right and not wrong
    assert all(f"of the class {classes[column]})" in str(check).splitlines()[0] for check in (right, wrong))


@pytest.mark.parametrize("name", ["probability", "p_1", "score", "confidence"])
def test_a_column_named_as_a_score_is_no_label(name):
    fitted, vectors = forest([0, 1])
    check = vectors.check({name: fitted.predict(vectors.X)})
    assert not check and "rounds its answers to whole numbers" in check.notes[0]
    fitted, vectors = forest([0, 1, 2])
    with pytest.raises(InputError, match="if it holds labels, name it label"):
        vectors.check({name: fitted.predict(vectors.X)})


@pytest.mark.parametrize("classes", [[0, 1], ["no", "yes"], [3, 7]])
@pytest.mark.parametrize("names", [("probability", "label"), ("output", "label"), ("risk", "y"), None])
def test_a_rounded_probability_beside_the_labels_fails(classes, names):
    fitted, vectors = forest(classes)
    given = fitted.predict_proba(vectors.X)[:, 1].round(), fitted.predict(vectors.X)
    check = vectors.check(dict(zip(names, given, strict=True)) if names else given)
    assert not check and check.agreeing == ("labels",)


@pytest.mark.parametrize("name", ["prediction", "y", "output", "class", "scored_labels", "most_probable"])
def test_labels_may_have_any_other_name(name):
    fitted, vectors = forest([0, 1])
    given = {name: fitted.predict(vectors.X)}
    assert vectors.check(given) and vectors.check(given | {"probability": fitted.predict_proba(vectors.X)[:, 1]})


def test_probabilities_of_pure_leaves_and_labels_given_twice_pass():
    fitted = RandomForestClassifier(1, random_state=0).fit(X, (Y > 0).astype(int))
    vectors = dtbdd.vectors(fitted)
    given = fitted.predict(vectors.X)
    assert vectors.check({"probability": given}) and vectors.check({"probability": given, "label": given})
    fitted, vectors = forest(["no", "yes"])
    given = fitted.predict(vectors.X)
    assert vectors.check({"label": given, "class_index": (given == "yes").astype(int)})


def labels(chances, cutoff=0.5):
    return np.where(chances > cutoff, "yes", "no")


def test_another_cutoff_is_named_and_no_leaf_is_blamed(boosted):
    _, vectors, chances = boosted
    check = vectors.check({"p": chances, "label": labels(chances, 0.6)})
    assert str(check).startswith("FAILED: the labels differ") and "the outputs agree on all" in str(check)
    assert "class yes where the output is at least 0.6 " in check.notes[0] and not check.suspects
    assert "at least 0.6 " in vectors.check(labels(chances, 0.6)).notes[0]


def test_no_cause_is_named_that_gives_only_one_kind_of_answer(boosted):
    model, vectors, chances = boosted
    values = model.values.copy()
    values[np.flatnonzero(model.nodes.split == LEAF)[2]] += 1.5
    for raw in model.scores(vectors.X) + 1, -model.scores(vectors.X), replace(model, values=values).scores(vectors.X):
        faulty = 1 / (1 + np.exp(-raw.ravel()))
        both = vectors.check({"p": faulty, "label": labels(faulty)})
        assert "outputs and labels differ" in str(both) and "No fault" not in str(both)
        check = vectors.check({"p": faulty, "label": labels(chances)})
        assert "No fault" in check.notes[0] and not check.suspects and check.agreeing == ("labels",)
        check = vectors.check({"p": chances, "label": labels(faulty)})
        assert not check.suspects and ("No fault" in check.notes[0] or "cut-off" in check.notes[0])
