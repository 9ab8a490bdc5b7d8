"""`convert --like`: the service that called the stock export calls ours in the same way."""

import catboost.utils
import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dtbdd
from dtbdd.errors import UnsupportedError, UsageError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + X[:, 2]
WORDS = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.5, 0.5])]
FRAME = pd.DataFrame({"net pay": X[:, 0], "n": (X[:, 2] * 4).astype(np.int64), "city": WORDS[::-1].astype(object)})
TYPES = [("float_input", FloatTensorType([None, 3]))]
SMALL = {"n_estimators": 4, "max_depth": 3}


def of_sklearn(model, rows=X, **options):
    return model, to_onnx(model, rows[:1], options=options or None), rows


def of_lightgbm(model):
    return model, onnxmltools.convert_lightgbm(model, initial_types=TYPES), X


def of_xgboost(model):
    return model, onnxmltools.convert_xgboost(model, initial_types=TYPES), X


def of_catboost(model):
    return model, catboost.utils.convert_to_onnx_object(model), X


def pipeline():
    front = make_column_transformer(
        (StandardScaler(), ["net pay"]), ("passthrough", ["n"]), (OneHotEncoder(), ["city"])
    )
    return make_pipeline(front, ensemble.GradientBoostingClassifier(**SMALL)).fit(FRAME, Y > 0)


CATBOOST = {"iterations": 3, "depth": 2, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
PAIRS = {
    "forest, maps": lambda: of_sklearn(ensemble.RandomForestClassifier(**SMALL).fit(X, WORDS)),
    "forest, table": lambda: of_sklearn(ensemble.RandomForestClassifier(**SMALL).fit(X, Y > 0), zipmap=False),
    "tree": lambda: of_sklearn(tree.DecisionTreeClassifier(max_depth=3).fit(X, WORDS)),
    "regressor": lambda: of_sklearn(ensemble.GradientBoostingRegressor(**SMALL).fit(X, Y)),
    "doubles": lambda: of_sklearn(ensemble.RandomForestClassifier(**SMALL).fit(X, WORDS), X.astype(float)),
    "isolation": lambda: (
        own := ensemble.IsolationForest(n_estimators=2, max_samples=8).fit(X),
        to_onnx(own, X[:1], target_opset={"": 17, "ai.onnx.ml": 3}),
        X,
    ),
    "pipeline": lambda: of_sklearn(pipeline(), FRAME),
    "lightgbm": lambda: of_lightgbm(
        lightgbm.LGBMClassifier(**SMALL, verbose=-1, n_jobs=1).fit(X, np.where(Y > 0, 7, 3))
    ),
    "lightgbm, words": lambda: of_lightgbm(lightgbm.LGBMClassifier(**SMALL, verbose=-1, n_jobs=1).fit(X, WORDS)),
    "xgboost": lambda: of_xgboost(xgboost.XGBClassifier(**SMALL, n_jobs=1).fit(X, np.digitize(Y, [-1, 1]))),
    "catboost": lambda: of_catboost(catboost.CatBoostClassifier(**CATBOOST).fit(X, (Y > 0).astype(int))),
    "catboost, values": lambda: of_catboost(catboost.CatBoostRegressor(**CATBOOST).fit(X, Y)),
}


def served(path, rows):
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    columns = [rows] if len(names) == 1 else [rows[[name]].to_numpy() for name in rows]
    return session.run(None, dict(zip(names, columns, strict=True)))


def form(output):
    return [*output[0]] if isinstance(output, list) else (output.dtype, output.shape)


@pytest.mark.parametrize("name", PAIRS)
def test_the_signature_stays_and_the_answers_are_the_models(name, tmp_path):
    (model, stock, rows), ours, theirs = PAIRS[name](), tmp_path / "fixed.onnx", tmp_path / "stock.onnx"
    onnx.save(stock, theirs)
    dtbdd.save(model, ours, like=theirs)
    graph = onnx.load(ours).graph
    assert graph.input == stock.graph.input
    assert (
        graph.output == stock.graph.output or name == "catboost, values"
    )  # That gives another shape than it declares.
    outputs = served(ours, rows)
    assert [*map(form, outputs)] == [*map(form, served(theirs, rows))]
    if len(outputs) == 1:
        assert np.array_equal(outputs[0].ravel(), model.predict(rows).astype(outputs[0].dtype))
    else:
        assert outputs[0].ravel().tolist() == model.predict(rows).tolist()
        scores = getattr(model, "predict_proba", None) or model.decision_function
        np.testing.assert_allclose(pd.DataFrame(outputs[1]).squeeze(), scores(rows), rtol=3e-7)
    if rows is X:
        assert dtbdd.compare(model, ours, domain=dtbdd.Domain(dtype="float32"), replay=True)


def test_the_command_says_what_it_proved_and_what_does_not_fit(cli, tmp_path):
    model, stock, _ = PAIRS["lightgbm, words"]()
    file, ours, theirs = tmp_path / "model.txt", tmp_path / "fixed.onnx", tmp_path / "stock.onnx"
    model.booster_.save_model(file)
    onnx.save(stock, theirs)
    said = cli("convert", file, "--like", theirs, "-o", ours).out
    assert "EQUIVALENT" in said and "rounded to float32" in said and "float_input, float32 [N, 3]" in said
    assert served(ours, X)[0].tolist() == model.predict(X).tolist()
    assert "would replace an input" in cli("convert", file, "--like", theirs, "-o", theirs).err
    assert "no ONNX graph" in cli("convert", file, "--like", file, "-o", ours).err
    assert "takes float32" in cli("convert", file, "--like", theirs, "-o", ours, "--dtype", "float64").err
    lightgbm.LGBMRegressor(**SMALL, verbose=-1, n_jobs=1).fit(X[:, :2], Y).booster_.save_model(file)
    assert "has 2 columns" in cli("convert", file, "--like", theirs, "-o", ours).err


def test_an_integer_input_is_not_called_the_users_domain(cli, tmp_path):
    model, stock, _ = of_sklearn(pipeline(), FRAME)
    file, theirs, domain = tmp_path / "model.json", tmp_path / "stock.onnx", tmp_path / "domain.toml"
    dtbdd.save(model, file)
    onnx.save(stock, theirs)
    command = "convert", file, "--like", theirs, "-o", tmp_path / "fixed.onnx"
    said = cli(*command).out
    assert "only integers for n, as the graph declares" in said and "your domain" not in said
    domain.write_text("[features.n]\nmin = 0")
    assert "your domain for n" in cli(*command, "--domain", domain).out


def boosted(labels, **options):
    return of_sklearn(ensemble.GradientBoostingClassifier(**SMALL).fit(X, labels), **options)


RAW = {
    "two classes": lambda: boosted((Y > 0).astype(int), raw_scores=True),
    "three classes": lambda: boosted(WORDS, raw_scores=True, zipmap=False),
    "softmax": lambda: of_xgboost(
        xgboost.XGBClassifier(**SMALL, n_jobs=1, objective="multi:softmax").fit(X, np.digitize(Y, [-1, 1]))
    ),
}


def unreadable(stock):
    """The same function, behind an operator that is not modelled."""
    trees = next(node for node in stock.graph.node if node.op_type.startswith("TreeEnsemble"))
    step = onnx.helper.make_node("Shrink", trees.input, ["shrunk"], lambd=0.0)
    trees.input[0] = "shrunk"
    stock.graph.node.insert(0, step)
    with pytest.raises(UnsupportedError):
        dtbdd.load(stock.SerializeToString())
    return stock


@pytest.mark.parametrize(("name", "is_read"), [*((name, True) for name in RAW), ("three classes", False)])
def test_raw_scores_stay_raw(name, is_read, tmp_path):
    (model, stock, rows), ours, theirs = RAW[name](), tmp_path / "fixed.onnx", tmp_path / "stock.onnx"
    onnx.save(stock if is_read else unreadable(stock), theirs)
    with pytest.raises(UnsupportedError, match=r"gives raw scores.*--on score"):
        dtbdd.save(model, ours, like=theirs)
    dtbdd.save(model, ours, like=theirs, on="score")
    labels, scores = served(ours, rows)
    assert labels.tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(pd.DataFrame(scores), pd.DataFrame(served(theirs, rows)[1]), atol=1e-5)


def forest(labels, **options):
    return of_sklearn(ensemble.RandomForestClassifier(**SMALL).fit(X, labels), **options)


def bagged(labels, **options):
    return of_sklearn(ensemble.BaggingClassifier(tree.DecisionTreeClassifier(max_depth=2), 3).fit(X, labels), **options)


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize("labels", [(Y > 0).astype(int), WORDS], ids=["two", "three"])
@pytest.mark.parametrize("kind", [boosted, forest, bagged])
def test_probabilities_stay_probabilities(kind, labels, is_read, tmp_path):
    stock, ours, theirs = kind(labels)[1], tmp_path / "fixed.onnx", tmp_path / "stock.onnx"
    onnx.save(stock if is_read else unreadable(stock), theirs)
    model = lightgbm.LGBMClassifier(**SMALL, verbose=-1, n_jobs=1).fit(X, labels)
    for own in model, forest(labels)[0]:
        dtbdd.save(own, ours, like=theirs)
        np.testing.assert_allclose(pd.DataFrame(served(ours, X)[1]), own.predict_proba(X), atol=1e-6)
    with pytest.raises(UsageError, match="gives probabilities, so --on score"):
        dtbdd.save(model, ours, like=theirs, on="score")
    raw = xgboost.XGBClassifier(**SMALL, n_jobs=1, objective="binary:logitraw").fit(X, Y > 0)
    with pytest.raises(UnsupportedError, match="gives probabilities, and the model raw scores"):
        dtbdd.save(raw, ours, like=theirs)


@pytest.mark.parametrize("on", ["all", "score"])
@pytest.mark.parametrize("labels", [(Y > 0).astype(int), WORDS], ids=["two", "three"])
def test_a_forest_has_no_raw_scores_to_give(labels, on, tmp_path):
    onnx.save(boosted(labels, raw_scores=True)[1], theirs := tmp_path / "stock.onnx")
    with pytest.raises(UnsupportedError, match="gives raw scores, and the model probabilities; without"):
        dtbdd.save(forest(labels)[0], tmp_path / "fixed.onnx", like=theirs, on=on)


def test_scores_of_unknown_meaning_are_refused(tmp_path):
    model, stock, _ = forest(WORDS, zipmap=False)
    maker = next(node for node in stock.graph.node if "probabilities" in node.output)
    maker.output[[*maker.output].index("probabilities")] = "shares"
    stock.graph.node.append(onnx.helper.make_node("Tan", ["shares"], ["probabilities"]))
    onnx.save(stock, theirs := tmp_path / "stock.onnx")
    with pytest.raises(UnsupportedError, match="may be probabilities or raw scores"):
        dtbdd.save(model, tmp_path / "fixed.onnx", like=theirs)


UNLINKED = {
    "logistic": lambda: of_xgboost(xgboost.XGBRegressor(**SMALL, n_jobs=1, objective="reg:logistic").fit(X, Y > 0)),
    "poisson": lambda: of_catboost(catboost.CatBoostRegressor(**CATBOOST, loss_function="Poisson").fit(X, np.abs(Y))),
}


@pytest.mark.parametrize("name", UNLINKED)
def test_a_regressors_missing_link_is_repaired(name, cli, tmp_path):
    (model, stock, _), ours, theirs = UNLINKED[name](), tmp_path / "fixed.onnx", tmp_path / "stock.onnx"
    onnx.save(stock, theirs)
    dtbdd.save(model, file := tmp_path / "model.json")
    assert not np.allclose(served(theirs, X)[0].ravel(), model.predict(X), atol=0.1)
    assert "lacks the model's link" in cli("convert", file, "--like", theirs, "-o", ours).out
    np.testing.assert_allclose(served(ours, X)[0].ravel(), model.predict(X), rtol=1e-6)


def test_a_regressor_replaces_one_with_another_link(tmp_path):
    poisson, stock, _ = of_lightgbm(lightgbm.LGBMRegressor(**SMALL, verbose=-1, objective="poisson").fit(X, np.abs(Y)))
    onnx.save(stock, theirs := tmp_path / "stock.onnx")
    model = ensemble.RandomForestRegressor(**SMALL).fit(X, np.abs(Y))
    dtbdd.save(model, ours := tmp_path / "fixed.onnx", like=theirs)
    np.testing.assert_allclose(served(ours, X)[0].ravel(), model.predict(X), rtol=1e-6)
    with pytest.raises(UsageError, match="gives predicted values, so --on score"):
        dtbdd.save(poisson, ours, like=theirs, on="score")


def test_a_regressor_of_several_targets_returns_what_the_stock_graph_does(tmp_path):
    model, stock, _ = of_sklearn(ensemble.RandomForestRegressor(**SMALL).fit(X, np.c_[Y, Y * Y]))
    onnx.save(stock, theirs := tmp_path / "stock.onnx")
    dtbdd.save(model, ours := tmp_path / "fixed.onnx", like=theirs)
    assert form(served(ours, X)[0]) == form(served(theirs, X)[0])
    assert np.array_equal(served(ours, X)[0], model.predict(X).astype(np.float32))


def test_a_query_that_divides_integers_gets_no_integer_input(tmp_path):
    rows = np.arange(10)[:, None]
    onnx.save(of_sklearn(tree.DecisionTreeRegressor().fit(rows, rows), rows)[1], theirs := tmp_path / "stock.onnx")
    (query := tmp_path / "query.sql").write_text("SELECT CASE WHEN x / 100 > 5 THEN 1.5 ELSE 0.5 END AS y FROM t")
    with pytest.raises(UnsupportedError, match="otherwise on integers in x"):
        dtbdd.save(dtbdd.load(query, dialect="sqlite"), tmp_path / "fixed.onnx", like=theirs)
