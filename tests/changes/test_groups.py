"""Groups and metrics, held to pandas and scikit-learn."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.changes.metrics import Truth
from tests.changes.retraining import X, Y, model, trained

TABLE = X.assign(sex=np.random.default_rng(1).choice(["f", "m", None], len(X)))
BY = ["sex", "region", "debt:0.25,0.5"]
BANDS = pd.cut(X.debt, [-1, 0.25, 0.5, 2], right=False, labels=["under 0.25", "0.25 to under 0.5", "0.5 or more"])


def hasty(*arguments, **options):
    return dtbdd.diff(*arguments, timeout=0, **options)


def members():
    for column, keys in ("sex", TABLE.sex), ("region", X.region), ("debt", BANDS):
        for value, part in X.groupby(keys.astype(object), dropna=False):
            yield (column, None if pd.isna(value) else value), part.index.to_numpy()


@pytest.mark.parametrize("words", [["no", "yes"], ["low", "high", "middle"]])
def test_groups_and_metrics_are_those_of_pandas_and_scikit_learn(words):
    truth = np.array(words)[Y + (len(words) > 2) * (X["years old"] > 50)]
    models = trained(truth), trained(np.where(X.debt > 0.8, words[0], truth), seed=1)
    found = hasty(*models, TABLE.assign(truth=truth), target="truth", by=BY).to_dict()
    groups = {(own["column"], own["value"]): own for own in found["groups"]}
    assert groups.keys() == dict(members()).keys()
    labels, chances = [own.predict(X) for own in models], [own.predict_proba(X) for own in models]
    for key, rows in [*members(), (None, np.arange(len(X)))]:
        own = groups[key] if key else found["changes"]["target"]
        assert own["rows"] == len(rows)
        for side, label, chance in zip(("old", "new"), labels, chances, strict=True):
            ranked = chance[rows] if len(words) > 2 else chance[rows, 1]
            assert {name: metric[side] for name, metric in own["metrics"].items()} == pytest.approx(
                {
                    "accuracy": metrics.accuracy_score(truth[rows], label[rows]),
                    "log_loss": metrics.log_loss(truth[rows], chance[rows]),
                    "auc": metrics.roc_auc_score(truth[rows], ranked, multi_class="ovr"),
                }
            )
            if key:
                rates = {rate["decision"]: rate[side] for rate in own["rates"]}
                assert rates == pytest.approx({word: (label[rows] == word).mean() for word in words})
                assert own["flipped"] == (labels[0] != labels[1])[rows].sum()


def test_a_regressors_errors_are_those_of_scikit_learn():
    models = [trained(X.income, seed, lightgbm.LGBMRegressor) for seed in (0, 1)]
    groups = {(own.column, own.value): own for own in hasty(*models, TABLE, target=X.income, by=BY).groups}
    new = models[1].predict(X)
    for key, rows in members():
        own, pair = groups[key], (X.income[rows], new[rows])
        figures = metrics.mean_absolute_error(*pair), metrics.root_mean_squared_error(*pair), new[rows].mean()
        assert (own.metrics["mae"].new, own.metrics["rmse"].new, own.mean["new"]) == pytest.approx(figures)


def test_the_intervals_are_as_wide_as_a_paired_bootstraps():
    random, count = np.random.default_rng(0), 600
    classes = random.integers(0, 2, count)
    scores = classes + random.normal(size=count) + 0.5 * random.normal(size=(2, count))
    chances = 1 / (1 + np.exp(0.5 - scores))
    wrong, by_class = (chances > 0.5) != classes, np.stack([1 - chances, chances], axis=2)
    truth = Truth(np.ones(count, bool), wrong, scores - classes, classes, by_class, are_probabilities=True)
    draws = [truth.metrics(random.integers(0, count, count)) for _ in range(400)]
    found = truth.metrics(np.arange(count))
    assert len(found) == 5
    for name, own in found.items():
        assert own.high - own.low == pytest.approx(3.92 * np.std([draw[name].change for draw in draws]), rel=0.12)
    assert truth.metrics(np.arange(3))["accuracy"].low is None


def test_max_flips_holds_in_each_group(cli, tmp_path):
    old, new = model(), model("one")
    shares = pd.Series(old.predict(X) != new.predict(X)).groupby(X.debt.isna()).mean()
    for name, own in ("old.txt", old), ("new.txt", new):
        own.booster_.save_model(tmp_path / name)
    TABLE.to_csv(tmp_path / "rows.csv", index=False)

    def run(limit, *by):
        files = tmp_path / "old.txt", tmp_path / "new.txt", "--data", tmp_path / "rows.csv"
        return cli("diff", *files, "--on", "label", "--max-flips", limit, *by, "--timeout", 0, "--json")

    by = "--by", "sex", "--by", "debt:0.5"
    assert [run(shares[True] - 0.01).code, run(shares[True] + 0.01, *by).code] == [0, 0]
    done = run(shares[True] - 0.01, *by)
    worst = done.json["gate"]["checks"][-1]
    assert (done.code, worst["column"], worst["lower"]) == (1, "debt", pytest.approx(shares[True]))
    assert "with debt missing get another label" in worst["reason"]


def test_models_that_go_by_position_can_be_grouped_by_another_column(cli, tmp_path):
    rows = X[["income", "years old"]]
    for depth in 1, 2:
        dtbdd.save(DecisionTreeClassifier(max_depth=depth).fit(rows.to_numpy(), Y), tmp_path / f"{depth}.json")
    rows.assign(sex=TABLE.sex).to_csv(tmp_path / "rows.csv", index=False)
    line = "diff", tmp_path / "1.json", tmp_path / "2.json", "--data", tmp_path / "rows.csv", "--json", "--by", "sex"
    assert [own["value"] for own in cli(*line).json["groups"]] == ["f", "m", None]
    assert len(cli(*line, "--by", "years old:40", "--ignore", "sex").json["groups"]) == 5


@pytest.mark.parametrize(
    ("data", "by", "words"),
    [
        (TABLE, "age", "no column age"),
        (TABLE, "debt:0.5,0.2", "rising numbers"),
        (TABLE, "debt:", "rising numbers"),
        (TABLE, "sex:1", "not a number"),
        (TABLE, "income", "give bands"),
        (TABLE, [1], "name of a column"),
        (np.zeros((3, 4)), "sex", "no names"),
        (None, "sex", "--by needs --data"),
    ],
)
def test_groups_that_cannot_be_made_are_refused(data, by, words):
    with pytest.raises(dtbdd.Error, match=words):
        hasty(model(), model("two"), data, by=by)
