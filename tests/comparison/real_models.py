"""Tiny real models, and what their libraries give on a table."""

import re

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

NUMBERS = pd.DataFrame(np.random.default_rng(0).integers(20, 60, (120, 2)).astype(float), columns=["age", "income"])
CODES = np.arange(120) % 3
EFFECT = np.array([10.0, 50.0, 30.0])[CODES]
COLOURS = ["blue", "green", "red"]
_LIGHTGBM = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 1, "min_data_per_group": 1, "min_data_in_bin": 1}


def categorical(categories, codes=CODES, **options):
    return pd.DataFrame({"c": pd.Categorical.from_codes(codes, categories, **options)})


def lgb(table, target, rounds=2, categorical_feature="auto", **settings):
    rows = lightgbm.Dataset(table, np.asarray(target), categorical_feature=categorical_feature)
    return lightgbm.train(_LIGHTGBM | {"num_leaves": 4} | settings, rows, rounds)


def xgb(table, target, rounds=2, **settings):
    return xgboost.train({"max_depth": 2, "nthread": 1} | settings, matrix(table, target), rounds)


def matrix(table, target=None):
    return xgboost.DMatrix(table, target, enable_categorical=True, nthread=1)


def exported(model, width=1):
    convert = onnxmltools.convert_lightgbm if isinstance(model, lightgbm.Booster) else onnxmltools.convert_xgboost
    return convert(model, initial_types=[("x", FloatTensorType([None, width]))])


def run(graph, table):
    """The graph's first output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return np.ravel(session.run(None, {session.get_inputs()[0].name: np.asarray(table, dtype=np.float32)})[0])


def saved(folder, booster, graph):
    booster.save_model(folder / "model.txt")
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    return folder / "model.txt", folder / "model.onnx"


def timestamps():
    """Rows that float32 cannot hold, a model of them, and an export that is exact on float32 inputs."""
    table = pd.DataFrame({"time": 1.7e9 + 50.0 * np.arange(120)})
    booster = lgb(table, 100.0 * (np.arange(120) >= 57), num_leaves=2)
    graph = exported(booster)
    stored = booster.dump_model()["tree_info"][0]["tree_structure"]["threshold"]
    below = (
        np.float32(stored) if float(np.float32(stored)) <= stored else np.nextafter(np.float32(stored), np.float32(0))
    )
    values = attribute(graph, "nodes_values").floats
    values[:] = [float(below) if value else 0.0 for value in values]
    return table, booster, graph


def step():
    """A LightGBM stump that gives 0 at x = 1, and 1 at x = 2."""
    return lgb(pd.DataFrame({"x": [1.0, 2.0] * 4}), [0, 1] * 4, 1, learning_rate=1, boost_from_average=False)


def with_threshold(stump, threshold):
    text = re.sub(r"tree_sizes=.*\n", "", stump.model_to_string())
    return lightgbm.Booster(model_str=re.sub(r"(?m)^threshold=.*", f"threshold={threshold}", text))


def attribute(graph, name):
    return next(entry for node in graph.graph.node for entry in node.attribute if entry.name == name)


def kinds(result):
    """The caveats of a result that must be "equivalent"."""
    assert result.verdict == "equivalent", result
    return [caveat.kind for caveat in result.caveats]


def witness_table(result):
    return pd.DataFrame([result.witness.input])


def assumed(result):
    """The caveats of a result that is "unknown" only because of them."""
    assert result.verdict == "unknown" and result.equivalent_with, result
    return [caveat.kind for caveat in result.caveats]
