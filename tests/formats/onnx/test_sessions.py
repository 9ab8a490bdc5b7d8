"""Our graphs as users serve them: whole batches, in sessions with several threads."""

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 4, (400, 4)).astype(float)  # Few distinct rows, so leaves are mixed and ties are common.
Y = RANDOM.integers(0, 3, len(X))
ROWS = RANDOM.integers(0, 4, (300, 4)).astype(float)
SMALL = {"max_depth": 2, "n_jobs": 1}
MEMBERS = [(str(at), DecisionTreeClassifier(max_features=1, max_depth=3, random_state=at)) for at in range(9)]
MODELS = {
    "forest": lambda: RandomForestClassifier(12, bootstrap=False, max_features=1, random_state=0).fit(X, Y > 0),
    "three classes": lambda: RandomForestClassifier(90, max_depth=3, random_state=0).fit(X, Y),
    "weighted vote": lambda: VotingClassifier(MEMBERS, weights=[0.1, 0.2, 0.3] * 3).fit(X, Y),
    "adaboost": lambda: AdaBoostClassifier(n_estimators=30, random_state=0).fit(X, Y),
    "folds": lambda: CalibratedClassifierCV(RandomForestClassifier(9, **SMALL), method="isotonic", cv=2).fit(X, Y > 0),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=40, **SMALL).fit(X, Y),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=130, verbose=-1, **SMALL).fit(X, Y),
    "targets": lambda: MultiOutputRegressor(xgboost.XGBRegressor(n_estimators=50, **SMALL)).fit(X, np.c_[Y, Y > 0]),
}


def written(model, tmp_path):
    dtbdd.save(model, path := tmp_path / "model.onnx")
    return onnx.load(path)


def run(proto, rows, threads):
    """0 threads is the default: one per core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, {"X": rows})


@pytest.mark.parametrize("name", MODELS)
def test_threads_and_batches_change_no_label_and_no_raw_score(name, tmp_path):
    model = MODELS[name]()
    proto, reading = written(model, tmp_path), dtbdd.load(model)
    proto.graph.output.add(name="raw")
    for threads in 0, 3, 8:
        for count in 1, len(ROWS):
            first, *_, raw = run(proto, ROWS[:count], threads)
            assert np.array_equal(first, model.predict(ROWS[:count]).reshape(first.shape))
            if reading.outputs:
                assert np.array_equal(raw, reading.scores(ROWS[:count]))


def test_sums_that_are_exact_in_any_order_stay_one_node(tmp_path):
    forest = RandomForestClassifier(20, random_state=0).fit(RANDOM.normal(size=(60, 4)), Y[:60])
    operators = [node.op_type for node in written(forest, tmp_path).graph.node]
    assert operators.count("TreeEnsemble") == 1 and "CumSum" not in operators


@pytest.mark.parametrize("change", [lambda cells: cells[::-1], lambda cells: [cell // 2 for cell in cells]])
def test_a_graph_that_adds_in_another_order_is_not_taken_for_ours(change, tmp_path):
    proto = written(MODELS["lightgbm"](), tmp_path)
    trees = max((node for node in proto.graph.node if node.op_type == "TreeEnsemble"), key=lambda node: node.ByteSize())
    cells = next(attribute.ints for attribute in trees.attribute if attribute.name == "leaf_targetids")
    cells[:] = change(list(cells))
    with pytest.raises(dtbdd.Error, match="is not modelled"):
        dtbdd.load(proto)


def encoding(*before):
    return make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"), DecisionTreeRegressor(random_state=0))


# Each with the type of its column.
ON_WORDS = {
    "xgboost": (lambda: xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, **SMALL), "category"),
    "lightgbm": (lambda: lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, min_data_per_group=1, **SMALL), "category"),
    "encoder": (encoding, object),
    "imputer of NaN": (lambda: encoding(SimpleImputer(strategy="constant")), object),
    "imputer of NA": (lambda: encoding(SimpleImputer(missing_values=pd.NA, strategy="constant")), object),
}


def on_words(name, words):
    make, dtype = ON_WORDS[name]
    frame = pd.DataFrame({"city": pd.Series([*words, np.nan] * 30, dtype=dtype)})
    return make().fit(frame, [0, 1, 4, 9] * 30), frame.city.dtype


@pytest.mark.parametrize("name", ON_WORDS)
def test_none_among_words_goes_where_the_model_sends_it(name, tmp_path):
    model, dtype = on_words(name, ["oslo", "rome", "york"])
    cities = np.array([["oslo"], ["rome"], [np.nan], [None]], dtype=object)
    session = onnxruntime.InferenceSession(written(model, tmp_path).SerializeToString())
    expected = model.predict(pd.DataFrame({"city": pd.Series(cities.ravel(), dtype=dtype)}))
    assert np.array_equal(session.run(None, {"city": cities})[0].ravel(), expected)
    assert dtbdd.compare(model, tmp_path / "model.onnx")


def test_a_graph_that_sends_none_elsewhere_is_different(tmp_path):
    model, _ = on_words("imputer of NA", ["oslo", "rome", "york"])
    proto = written(model, tmp_path)
    encoder = next(node for node in proto.graph.node if node.op_type == "LabelEncoder")
    keys = next(attribute.strings for attribute in encoder.attribute if attribute.name == "keys_strings")
    oslo, none = list(keys).index(b"oslo"), list(keys).index(b"None")
    values = next(attribute.t for attribute in encoder.attribute if attribute.name == "values_tensor")
    codes = onnx.numpy_helper.to_array(values).copy()
    codes[none] = codes[oslo]
    values.CopyFrom(onnx.numpy_helper.from_array(codes))
    assert dtbdd.compare(model, proto).witness.input == {"city": None}


@pytest.mark.parametrize("name", ["xgboost", "encoder", "imputer of NA"])
def test_the_word_none_as_a_category_needs_a_scope_without_missing_values(name, tmp_path):
    model, _ = on_words(name, ["oslo", "None", "york"])
    with pytest.raises(dtbdd.Error, match="city tells the word None from"):
        dtbdd.save(model, tmp_path / "model.onnx")
    dtbdd.save(model, tmp_path / "model.onnx", missing=False)
