"""`vectors --check` names a fault of the whole port, and never a cause that would give other answers."""

import csv
import io
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier

import dtbdd
from dtbdd.shipping.vectors import packing, port_outputs
from dtbdd.trees.nodes import LEAF, Nodes

X = np.random.default_rng(0).normal(size=(300, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2]
SMALL = {"num_leaves": 6, "min_child_samples": 2, "verbose": -1, "n_jobs": 1}


def sigmoid(raw):
    return 1 / (1 + np.exp(-raw))


def as_float32(model):
    splits = replace(model.nodes.splits, threshold=model.nodes.splits.threshold.astype(np.float32))
    return replace(model, nodes=Nodes(splits, model.nodes.split))


@pytest.fixture(scope="module")
def boosted():
    fitted = lightgbm.LGBMClassifier(n_estimators=8, **SMALL).fit(X, Y > 0)
    return fitted.booster_, dtbdd.load(fitted), dtbdd.vectors(fitted)


PORTS = {
    "adds 0.25 to the raw": lambda booster, model, X: sigmoid(model.scores(X) + 0.25),
    "multiplies the raw scores by 0.5": lambda booster, model, X: sigmoid(model.scores(X) / 2),
    "by 3, and adds -1": lambda booster, model, X: sigmoid(model.scores(X) * 3 - 1),
    "multiplies the outputs by 100": lambda booster, model, X: booster.predict(X) * 100,
    "swaps the two classes": lambda booster, model, X: 1 - booster.predict(X),
    "has the link exp": lambda booster, model, X: np.exp(model.scores(X)),
    "runs 5 rounds, where the model runs 8": lambda booster, model, X: booster.predict(X, num_iteration=5),
    "leaves out tree 0": lambda booster, model, X: booster.predict(X, start_iteration=1),
    "rounds its thresholds to float32.": lambda booster, model, X: sigmoid(as_float32(model).scores(X)),
    "to float32, and casts": lambda booster, model, X: sigmoid(as_float32(model).scores(X.astype(np.float32))),
    "No fault that dtbdd tried": lambda booster, model, X: booster.predict(X) ** 1.1,
}


@pytest.mark.parametrize("cause", PORTS)
def test_a_fault_of_the_whole_port_is_named_and_no_node_is_blamed(boosted, cause):
    booster, model, vectors = boosted
    check = vectors.check(PORTS[cause](booster, model, vectors.X))
    assert not check and cause in check.notes[0] and not check.suspects


def test_a_habit_that_gives_only_most_answers_is_not_named(boosted):
    _, model, vectors = boosted
    answers = sigmoid(as_float32(model).scores(vectors.X))
    answers[3] += 0.01
    assert "a port that" not in str(vectors.check(answers))


def test_two_wrong_leaves_are_both_named(boosted):
    _, model, vectors = boosted
    leaves, values = np.flatnonzero(model.nodes.split == LEAF)[[2, 27]], model.values.copy()
    values[leaves, 0] += 0.1, -0.03
    check = vectors.check(sigmoid(replace(model, values=values).scores(vectors.X)))
    assert set(leaves) <= {model.nodes.roots[own.tree] + own.node for own in check.suspects}


def test_a_hard_vote_is_told_from_labels_and_from_shares():
    forest = RandomForestClassifier(7, max_depth=3, random_state=0).fit(X, np.digitize(Y, [-0.5, 0.5]))
    vectors = dtbdd.vectors(forest)
    shares = np.mean([np.eye(3)[tree.predict(vectors.X).astype(int)] for tree in forest.estimators_], axis=0)
    for check in vectors.check(shares), vectors.check(shares.argmax(axis=1)):
        assert "counts the trees' votes" in str(check) and not check.suspects


def test_rounds_past_the_best_iteration(tmp_path):
    fitted = xgboost.XGBRegressor(n_estimators=30, max_depth=2, learning_rate=0.9, early_stopping_rounds=3, n_jobs=1)
    booster = fitted.fit(X[:60], Y[:60], eval_set=[(X[60:], Y[60:])], verbose=False).get_booster()
    vectors = dtbdd.vectors(fitted)
    assert "runs all rounds" in vectors.check(booster.inplace_predict(vectors.X)).notes[0]
    booster.save_model(tmp_path / "booster.json")
    check = dtbdd.vectors(tmp_path / "booster.json").check(fitted.predict(vectors.X))
    assert not check and "if it stops early" in str(check)


def test_answers_come_in_any_order_and_missing_values_as_null(cli, tmp_path, boosted):
    model, rows, answers = tmp_path / "model.txt", tmp_path / "rows.csv", tmp_path / "answers.csv"
    boosted[0].save_model(model)
    assert cli("vectors", model, "-o", rows, "--missing-as", "NULL").code == 0
    table = pd.read_csv(rows, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
    assert table.columns[-1] == "id" and "NULL" in table.to_numpy() and "NaN" not in table.to_numpy()
    for given in table, table[["id", "expected"]].set_axis(["ID", "p"], axis=1):
        given.to_csv(answers, index=False)
        assert cli("vectors", model, "--check", answers).code == 0
    table[["expected_score", "id"]].to_csv(answers, index=False)
    assert [cli("vectors", model, "--check", answers, "--on", on).code for on in ("all", "score")] == [1, 0]
    table.replace({"id": {"7": "8"}}).to_csv(answers, index=False)
    assert "no answer has the id 7" in cli("vectors", model, "--check", answers).err
    assert "--timeout" in cli("vectors", model, "-o", rows, "--timeout", 0).err


def test_blocks_of_trees_still_serve_every_node(boosted, monkeypatch):
    _, model, whole = boosted
    monkeypatch.setattr(packing, "_NODES_PER_BLOCK", 20)
    vectors = dtbdd.vectors(model)
    assert vectors.to_dict() | {"rows": 0} == whole.to_dict() | {"rows": 0}
    assert len(np.unique(model.leaves_for(vectors.X))) == vectors.to_dict()["leaves"]


def test_the_short_cut_for_many_classes_shows_no_more_than_the_whole_softmax(monkeypatch):
    model = dtbdd.load(lightgbm.LGBMClassifier(n_estimators=3, learning_rate=9, **SMALL).fit(X, np.arange(300) % 5))
    outputs, leaves = port_outputs.Outputs(model), model.leaves_for(X)
    row, none = np.tile(np.arange(300), len(leaves)), np.full(leaves.size, -1)
    asked = "value", outputs.sums(X), row, leaves.ravel(), none, none
    slow = outputs.shows(*asked)
    monkeypatch.setattr(port_outputs, "_MANY_OUTPUTS", 1)
    fast = outputs.shows(*asked)
    assert not slow.all() and not (fast & ~slow).any() and fast.sum() > 0.8 * slow.sum()


def test_labels_and_raw_scores_leave_the_link_untested(boosted):
    _, model, vectors = boosted
    check = vectors.check({"label": model.predict(vectors.X), "margin": model.scores(vectors.X)})
    assert check and "sigmoid, so that is not tested" in check.notes[0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["probability", "score", "p", "raw_prob"])
def test_right_labels_do_not_excuse_a_forgotten_link(classes, name):
    fitted = lightgbm.LGBMClassifier(n_estimators=3, **SMALL).fit(X, np.arange(300) % classes)
    vectors = dtbdd.vectors(fitted)
    raw, labels = fitted.booster_.predict(vectors.X, raw_score=True), dtbdd.load(fitted).predict(vectors.X)
    for answers in {name: raw, "label": labels}, [raw, labels]:
        check = vectors.check(answers)
        assert not check and "leaves out the link" in check.notes[0] and check.agreeing == ("labels",)
        assert vectors.check(answers, on="score")
    assert vectors.check({"raw_score": raw, "label": labels})


def test_raw_scores_beside_the_outputs_may_not_be_called_probabilities(boosted):
    _, model, vectors = boosted
    raw = model.scores(vectors.X)
    assert vectors.check({"score": raw, "probability": sigmoid(raw)})
    assert not vectors.check({"score": sigmoid(raw), "probability": raw})


def test_labels_that_several_causes_give_are_blamed_on_none_alone(boosted):
    booster, _, vectors = boosted
    notes = " ".join(vectors.check(booster.predict(vectors.X) > 0.52).notes)
    assert "runs 7 rounds" in notes and "another cut-off" in notes and "cannot tell these causes apart" in notes


def test_the_rows_own_file_passes_with_a_word_that_no_port_was_read(cli, tmp_path, boosted):
    boosted[0].save_model(model := tmp_path / "model.txt")
    cli("vectors", model, "-o", rows := tmp_path / "rows.csv")
    assert "no column of a port was read" in cli("vectors", model, "--check", rows).out.splitlines()[0]
    table = pd.read_csv(rows, dtype=str, keep_default_na=False)
    table.assign(p=table.expected).to_csv(rows, index=False)
    said = cli("vectors", model, "--check", rows, "--json")
    assert said.code == 0 and not said.json["only_expected"]


@pytest.mark.parametrize("answer", [0.5, "no"])
def test_answers_that_replace_an_input_do_not_pass_for_our_own_columns(answer, cli, tmp_path):
    (model := tmp_path / "model.dt").write_text("[prediction < 3](no, [age < 2](no, yes))")
    cli("vectors", model, "-o", rows := tmp_path / "rows.csv")
    assert cli("vectors", model, "--check", rows).code == 0
    pd.read_csv(rows).assign(prediction=answer).to_csv(rows, index=False)
    said = cli("vectors", model, "--check", rows)
    assert said.code == 2 and "a name of their own" in said.err


def test_the_rows_read_back_with_line_breaks_and_long_integers(cli, tmp_path):
    text = r'"a\r"{"b\r": [id in {123456789012}]("c\r", d), "e\n,": [n < 1e-7](d, e)}'
    (model := tmp_path / "model.dt").write_text(text)
    vectors = dtbdd.vectors(model)
    header, *rows = csv.reader(io.StringIO(vectors.as_csv(), newline=""))
    table = pd.DataFrame(rows, columns=header)
    assert table["a\r"].tolist() == vectors.X["a\r"].tolist() and "123456789012" in table.id.tolist()
    assert [*map(float, table.n)] == vectors.X.n.tolist()
    cli("vectors", model, "-o", tmp_path / "rows.csv")
    cli("predict", model, tmp_path / "rows.csv", "-o", tmp_path / "answers.csv")
    assert cli("vectors", model, "--check", tmp_path / "answers.csv").code == 0


def test_nan_that_always_goes_right_is_named_beside_an_infinite_threshold():
    gaps = np.where(np.arange(300)[:, None] % 3 == np.arange(4), np.nan, X)
    model = dtbdd.load(RandomForestClassifier(3, max_depth=4, random_state=0).fit(gaps, np.isnan(gaps[:, 0]) ^ (Y > 1)))
    splits, vectors = model.nodes.splits, dtbdd.vectors(model)
    assert np.isinf(splits.threshold).any()
    port = replace(model, nodes=Nodes(replace(splits, missing=np.zeros(len(splits))), model.nodes.split))
    assert "takes NaN as above every threshold" in vectors.check(port.scores(vectors.X)).notes[0]


def test_two_habits_that_cancel_on_some_rows_are_both_named():
    rounded = np.where(np.arange(300)[:, None] % 7 == np.arange(4), np.nan, X.round(1))
    model = dtbdd.load(RandomForestClassifier(6, random_state=0).fit(rounded, np.arange(300) % 3 == 0))
    vectors, splits = dtbdd.vectors(model), replace(model.nodes.splits, missing=np.zeros(len(model.nodes.splits)))
    notes = " ".join(vectors.check(model.scores_at(Nodes(splits, model.nodes.split).descend(vectors.X))).notes)
    assert "compares float64 inputs" in notes and "NaN as above" in notes


def test_a_habit_and_a_wrong_leaf_are_named_together(boosted):
    _, model, vectors = boosted
    port = as_float32(model)
    leaf, values = np.flatnonzero(model.nodes.split == LEAF)[20], model.values.copy()
    values[leaf] += 0.1
    port = replace(port, values=values)
    check = vectors.check(sigmoid(port.scores(vectors.X)))
    assert "rounds its thresholds to float32" in check.notes[0]
    assert leaf in [model.nodes.roots[own.tree] + own.node for own in check.suspects]
