import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.shipping.save import save

X = np.random.default_rng(0).normal(size=(100, 2))
Y = X[:, 0] * X[:, 1]
VOTE = 'majority(p(true, false), [x <= 0.1](a, "b c"), q{u | 3: a, v: true}, [q in {w}](1.5, a))'


@pytest.mark.parametrize("name", ["out.dt", "OUT.DT", "out.json", "out.json.gz", "out.dt.gz"])
def test_the_notation_comes_back(name, tmp_path):
    vote = dtbdd.parse(VOTE)
    save(vote, tmp_path / name)
    assert str(dtbdd.load(tmp_path / name)) == str(vote)


def test_float32_thresholds_are_widened_so_that_float64_inputs_agree(tmp_path):
    fitted = DecisionTreeRegressor(random_state=0).fit(X[:, :1], Y)
    save(fitted, tmp_path / "tree.dt", missing=False)
    written = dtbdd.load(tmp_path / "tree.dt")
    edges = np.concatenate([fitted.tree_.threshold, written.nodes.splits.threshold])
    rows = np.concatenate([edges, np.nextafter(edges, 9), np.nextafter(edges, -9)])[:, None]
    np.testing.assert_array_equal(written.predict(rows), fitted.predict(rows))


def test_losses_are_named_until_they_are_given_up(tmp_path):
    fitted, path = DecisionTreeClassifier(max_depth=3).fit(X, Y > 0), tmp_path / "tree.dt"
    with pytest.raises(UnsupportedError, match="tree.dt: .*probabilities and where NaN goes.*--on label --no-missing"):
        save(fitted, path)
    with pytest.raises(UnsupportedError, match="lose where NaN goes"):
        save(fitted, path, on="label")
    with pytest.raises(UnsupportedError, match="2 outputs"):
        save(DecisionTreeRegressor().fit(X, X), path, missing=False)
    assert not path.exists()
    save(fitted, path, on="label", missing=False)
    np.testing.assert_array_equal(dtbdd.load(path).predict(X), fitted.predict(X))


def test_a_sum_has_a_notation_only_if_it_is_one_tree(tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "kind": pd.Categorical(np.array(["u", "v", "w"])[np.digitize(Y, [0, 0.3])])})
    options = {"learning_rate": 1, "n_jobs": 1, "verbose": -1, "min_child_samples": 3, "min_data_per_group": 3}
    labels, path = (Y > 0) & (X[:, 0] < 1), tmp_path / "tree.dt"
    fitted = lgb.LGBMClassifier(n_estimators=1, **options).fit(table, labels)
    save(fitted, path, on="label", missing=False)
    table["kind"] = table["kind"].cat.rename_categories({"w": "new"})
    np.testing.assert_array_equal(dtbdd.load(path).predict(table), fitted.predict(table))
    with pytest.raises(UnsupportedError, match="sum of 2 trees"):
        save(lgb.LGBMClassifier(n_estimators=2, **options).fit(table, labels), path, on="label", missing=False)


def test_bad_outputs_are_refused(tmp_path):
    path = tmp_path / "vote.dt"
    path.write_text(VOTE)
    with pytest.raises(UsageError, match="replace an input"):
        save(path, path)
    with pytest.raises(UsageError, match="not as .pmml"):
        save(path, tmp_path / "vote.pmml")


def test_convert(cli, tmp_path):
    source, snapshot = tmp_path / "model.txt", tmp_path / "model.json"
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(X, Y), 1)
    booster.save_model(source)
    assert cli("convert", source, "-o", snapshot, "--json").json["format"] == "snapshot"
    np.testing.assert_array_equal(dtbdd.load(snapshot).predict(X), booster.predict(X))
    refused = cli("convert", snapshot, "-o", tmp_path / "model.dt", "--json")
    assert (refused.code, refused.json["error"]["kind"]) == (2, "unsupported")
    assert "notation; 1 tree," in cli("convert", snapshot, "-o", tmp_path / "model.dt", "--no-missing").out
    np.testing.assert_array_equal(dtbdd.load(tmp_path / "model.dt").predict(X), booster.predict(X))
    assert cli("convert", source, "-o", source).code == 2
