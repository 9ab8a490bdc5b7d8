"""What real generators write: faithful ports are proved, and each is read as the real thing runs it."""

import catboost
import lightgbm
import m2cgen
import numpy as np
import pytest
from sklearn import ensemble, tree

import dtbdd

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 4)).astype(np.float32).astype(np.float64) * [1, 1, 1, 0]
Y = X[:, 0] + X[:, 1] * X[:, 2]
TWO, THREE = (Y > 0).astype(int), np.digitize(Y, [-0.5, 0.5])
LIGHT = {"n_estimators": 4, "num_leaves": 5, "verbose": -1, "n_jobs": 1}
FOREST = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
MODELS = {
    "regression": lambda: lightgbm.LGBMRegressor(**LIGHT).fit(X, Y),
    "sigmoid": lambda: lightgbm.LGBMClassifier(**LIGHT).fit(X, TWO),
    "steep sigmoid": lambda: lightgbm.LGBMClassifier(sigmoid=2.0, **LIGHT).fit(X, TWO),
    "softmax": lambda: lightgbm.LGBMClassifier(**LIGHT).fit(X, THREE),
    "exp": lambda: lightgbm.LGBMRegressor(objective="poisson", **LIGHT).fit(X, np.abs(Y)),
    "forest": lambda: ensemble.RandomForestClassifier(**FOREST).fit(X, THREE),
    "mean": lambda: ensemble.ExtraTreesRegressor(**FOREST).fit(X, Y),
    "tree": lambda: tree.DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, THREE),
}
WRITERS = {"c": m2cgen.export_to_c, "java": m2cgen.export_to_java, "py": m2cgen.export_to_python}
PLAIN = dtbdd.Domain(dtype="float32", missing=False)


@pytest.mark.parametrize("name", MODELS)
def test_m2cgen_is_proved_and_a_changed_digit_is_found(name, tmp_path):
    fitted = MODELS[name]()
    model = dtbdd.load(fitted)
    for extension, write in WRITERS.items():
        path, text = tmp_path / f"port.{extension}", write(fitted)
        path.write_text(text)
        result = dtbdd.compare(model, dtbdd.load(path, floats="python"), domain=PLAIN)
        assert result.verdict == "equivalent", str(result)
        path.write_text(text.replace("input[0]", "input[1]", 1))
        assert dtbdd.compare(model, dtbdd.load(path, floats="python"), domain=PLAIN).verdict == "different"


@pytest.mark.parametrize("target", [Y, THREE], ids=["regression", "classes"])
def test_catboost_python_is_read_as_it_runs(target, tmp_path):
    loss = "RMSE" if target is Y else "MultiClass"
    settings = {"iterations": 5, "depth": 3, "loss_function": loss, "verbose": 0, "allow_writing_files": False}
    catboost.CatBoost(settings | {"thread_count": 1}).fit(X, target).save_model(tmp_path / "m.py", format="python")
    names = {}
    exec((tmp_path / "m.py").read_text(), names)
    model = dtbdd.load(tmp_path / "m.py", entry="apply_catboost_model_multi")
    real = [names["apply_catboost_model_multi"](row) for row in X.tolist()]
    assert np.allclose(model.scores(X[:, : len(model.feature_names)]), real, rtol=0, atol=1e-15)


def votes_in_c(forest, counter):
    def branch(nodes, at):
        if nodes.children_left[at] < 0:
            return f"votes[{nodes.value[at].argmax()}] += 1;"
        low, high = branch(nodes, nodes.children_left[at]), branch(nodes, nodes.children_right[at])
        return f"if (x[{nodes.feature[at]}] <= {float(nodes.threshold[at])!r}) {{ {low} }} else {{ {high} }}\n"

    return f"""int predict(const float *x) {{
        {counter} votes[3] = {{0}};
        {"".join(branch(own.tree_, 0) for own in forest.estimators_)}
        int best = -1, most = 0;
        for (int i = 0; i < 3; i++) if (votes[i] > most) {{ best = i; most = votes[i]; }}
        return best;
    }}"""


def test_votes_are_a_forest_of_pure_leaves_and_no_other(tmp_path):
    for depth, verdict in (None, "equivalent"), (2, "different"):
        forest = ensemble.RandomForestClassifier(6, max_depth=depth, random_state=0).fit(X[:60], THREE[:60])
        (tmp_path / "votes.h").write_text(votes_in_c(forest, "uint8_t"))
        result = dtbdd.compare(forest, tmp_path / "votes.h", domain=PLAIN)
        assert result.verdict == verdict, str(result)


def test_a_counter_that_can_wrap_is_never_taken_for_a_vote(tmp_path):
    forest = ensemble.RandomForestClassifier(256, random_state=0).fit([[0], [1], [2]] * 20, [0, 1, 2] * 20)
    for counter, verdict in ("uint16_t", "equivalent"), ("uint8_t", "different"):
        (tmp_path / "votes.h").write_text(votes_in_c(forest, counter))
        assert dtbdd.compare(forest, tmp_path / "votes.h", domain=PLAIN).verdict == verdict
