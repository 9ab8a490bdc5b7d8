"""Models beside the real libraries that run them. Nothing here comes from dtbdd."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import onnx
import onnxruntime
import xgboost

from tests.soak.data import Layout

onnxruntime.set_default_logger_severity(4)
_ORT = onnxruntime.capi.onnxruntime_pybind11_state
REJECTIONS = (
    ValueError,
    TypeError,
    catboost.CatBoostError,
    lightgbm.basic.LightGBMError,
    _ORT.InvalidArgument,
    _ORT.Fail,
)


class Outputs(NamedTuple):
    """Per row: the label, what `predict_proba` or a regressor's `predict` gives, and the raw scores. None if absent."""

    label: Any
    values: Any
    raw: Any = None


@dataclass(frozen=True, eq=False)
class Subject:
    """dtbdd reads `source`, and `run` hands a table to the library."""

    name: str
    source: Any
    run: Callable[[Any], Outputs]
    layout: Layout  # Of the table that it was trained on, as far as it remembers.
    library: str
    link: str = "identity"  # Raw scores are comparable where this and the library are the same.
    classes: tuple | None = None
    indices: bool = False  # It stores no labels, and gives class indices.
    thresholds: tuple = ()
    plain: "Subject | None" = None  # The same file in a `Booster` or a plain `CatBoost`.
    is_plain: bool = False  # It is an object of one of those classes.

    def beside(self, other):
        """A file has no class, so its user opens it in that of the object that it is compared with."""
        return self.plain if self.plain and other.is_plain and other.library == self.library else self

    @property
    def stores_float32(self):
        return self.library in ("xgboost", "onnx")

    @property
    def is_graph(self):
        return self.library in ("onnx", "written")

    @property
    def takes_frame_codes(self):
        return self.library in ("xgboost", "lightgbm") and not self.layout.categories

    def cannot_be_asked(self, handed):
        """A graph's input has a type, and XGBoost documents an unseen category as an error."""
        if self.is_graph:
            return handed.layout is not None and handed.layout.words
        return self.library == "xgboost" and handed.name.startswith("unseen")

    def misreads(self, category):
        """XGBoost raises on a category that it does not list, or takes it for the next one."""
        return self.library == "xgboost" and category not in (self.layout.categories or [category])


def sklearn_trees(model):
    members = getattr(model, "_predictors", getattr(model, "estimators_", [model]))
    return list(np.ravel(np.array(members, dtype=object)))


def of_sklearn(name, model, layout):
    def run(table):
        if classes is None:
            return Outputs(None, model.predict(table))
        values = model.predict_proba(table) if hasattr(model, "predict_proba") else None
        return Outputs(model.predict(table), values, model.decision_function(table) if boosted else None)

    boosted, loss = hasattr(model, "decision_function"), getattr(model, "loss", "")
    classes = tuple(model.classes_.tolist()) if hasattr(model, "classes_") else None
    link = "exp" if loss in ("poisson", "gamma") else "identity"
    if boosted:
        link = "softmax" if len(classes) > 2 else f"sigmoid {loss}"
    cuts = [t.nodes["num_threshold"] if hasattr(t, "nodes") else t.tree_.threshold for t in sklearn_trees(model)]
    return Subject(name, model, run, layout, "sklearn", link, classes, False, tuple(np.concatenate(cuts)))


def _index_of_best(values):
    return (values if values.ndim == 2 else np.c_[1 - values, values]).argmax(axis=1)


def of_xgboost(name, model, layout):
    """`model` is an estimator, a `Booster`, or the bytes of a file."""
    source, plain = model, None
    if isinstance(model, bytes) and b"multi:softmax" in model:  # Only the estimator shows such a file's probabilities.
        model = xgboost.XGBClassifier(n_jobs=1, enable_categorical=True)
        model.load_model(bytearray(source))
        plain = replace(of_xgboost(name, model.get_booster(), layout), source=source)
    elif isinstance(model, bytes):
        model = xgboost.Booster({"nthread": 1}, model_file=bytearray(model))

    def run(table):
        named = hasattr(table, "columns")  # An array has no names to check.
        if model is booster and isinstance(source, bytes) and b"weight_drop" in source:  # dart rounds otherwise so.
            kinds = "value", "margin"
            values, raw = (model.inplace_predict(table, predict_type=kind, validate_features=named) for kind in kinds)
        elif model is booster:
            matrix = xgboost.DMatrix(table, enable_categorical=True, nthread=1)
            values, raw = (model.predict(matrix, output_margin=m, validate_features=named) for m in (False, True))
        else:
            found, raw = model.predict(table), model.predict(table, output_margin=True)
            return Outputs(found, model.predict_proba(table), raw) if classes else Outputs(None, found, raw)
        label = classes and (values.astype(int) if objective == "multi:softmax" else _index_of_best(values))
        return Outputs(label, values, raw)

    booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    labelled = objective.startswith(("binary", "multi")) if model is booster else hasattr(model, "predict_proba")
    classes = tuple(range(int(sizes["num_class"]) or 2)) if labelled and sizes["num_target"] == "1" else None
    trees = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]["trees"]
    cuts = [x for t in trees for x, child in zip(t["split_conditions"], t["left_children"], strict=True) if child > 0]
    link = {"multi:softprob": "softmax", "binary:hinge": "step", "reg:squarederror": "identity"}.get(objective)
    if objective == "multi:softmax":
        link = "step" if model is booster else "softmax"
    cuts = tuple(np.float32(cuts))
    return Subject(
        name, source, run, layout, "xgboost", link or objective, classes, True, cuts, plain, source is booster
    )


def of_lightgbm(name, model, layout):
    """`model` is an estimator, a `Booster`, or the text of a file."""
    source = model
    if isinstance(model, str):
        source, model = model.encode(), lightgbm.Booster(model_str=model)

    def run(table):
        found = model.predict(table, num_threads=1)
        raw = None if "\naverage_output" in text else model.predict(table, raw_score=True, num_threads=1)
        if hasattr(model, "predict_proba"):
            return Outputs(found, model.predict_proba(table, num_threads=1), raw)
        return Outputs(classes and _index_of_best(found), found, raw)

    booster = getattr(model, "booster_", model)
    text, classes = booster.model_to_string(), None
    objective = re.search(r"^objective=(.*)$", text, re.MULTILINE)[1]
    if hasattr(model, "predict_proba"):
        classes = tuple(model.classes_.tolist())
    elif model is booster and objective.startswith(("binary", "multiclass")):
        classes = tuple(range(max(2, booster.num_model_per_iteration())))
    link = {"regression": "identity"}.get(objective, "softmax" if objective.startswith("multiclass ") else objective)
    cuts = map(float, " ".join(re.findall(r"^threshold=(.*)$", text, re.MULTILINE)).split())
    return Subject(name, source, run, layout, "lightgbm", link, classes, model is booster, tuple(cuts))


def of_catboost(name, model, layout, source=None):
    def run(table):
        def predict(kind):
            return model.predict(table, prediction_type=kind, thread_count=1)

        raw = predict("RawFormulaVal")
        if isinstance(model, catboost.CatBoostClassifier):
            return Outputs(classes and predict("Class").ravel(), model.predict_proba(table, thread_count=1), raw)
        return Outputs(None, model.predict(table, thread_count=1), raw)

    loss = json.loads(model.get_metadata()["params"])["loss_function"]["type"]
    labelled = isinstance(model, catboost.CatBoostClassifier) and loss not in ("MultiLogloss", "MultiCrossEntropy")
    classes = (tuple(model.classes_.tolist()) or (0, 1)) if labelled else None
    link = {"RMSE": "identity", "MultiClass": "softmax"}.get(loss, loss)
    is_plain = type(model) is catboost.CatBoost
    link = "identity" if is_plain else link
    cuts = tuple(border for borders in model.get_borders().values() for border in borders)
    return Subject(name, source or model, run, layout, "catboost", link, classes, False, cuts, is_plain=is_plain)


def of_onnx(name, proto, layout):
    def run(table):
        if any(isinstance(x, str) for x in np.asarray(table[:1]).ravel()):
            raise TypeError("a graph takes numbers, though numpy would make them of digits")
        found = session.run(None, {session.get_inputs()[0].name: _as_float32(table)})
        if classes is None:
            return Outputs(None, found[0])
        label = None if isinstance(found[0], list) and isinstance(found[0][0], dict) else np.ravel(found.pop(0))
        if found and isinstance(found[0], list):
            found = [np.array([[row.get(key, np.nan) for key in classes] for row in found[0]])]
        return Outputs(label, found[0] if found else None)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    fields = [field for node in proto.graph.node for field in node.attribute]
    classes = _onnx_classes(proto.graph)
    cuts = tuple(x for field in fields if field.name == "nodes_values" for x in field.floats)
    link = "identity" if len(proto.graph.node) == 1 and classes is None else "graph"
    layout = Layout(None, layout.nominal)
    return Subject(name, proto.SerializeToString(), run, layout, "onnx", link, classes, False, cuts)


def _onnx_classes(graph):
    """The class of each score: a map's keys, else the labels in the order in which the graph lists them."""
    fields = {(node.op_type == "ZipMap", field.name): field for node in graph.node for field in node.attribute}
    lists = {
        mapped: (*field.ints, *map(bytes.decode, field.strings))
        for (mapped, name), field in fields.items()
        if name.startswith("classlabels")
    }
    if True in lists:
        return lists[True]
    for tensor in graph.initializer:
        if tensor.name == "classes":
            return tuple(onnx.numpy_helper.to_array(tensor).tolist())
    if lists and (False, "classlabels_int64s") in fields and set(fields[False, "class_ids"].ints) == {0, 1}:
        return (0, 1)  # onnxruntime ignores such a list.
    return lists.get(False)


def of_vote(name, vote, members, layout):
    def run(table):
        labels = np.array([member.predict(np.asarray(table)) for member in members])
        return Outputs(np.array([(labels == label).sum(axis=0) for label in classes]).argmax(axis=0), None)

    classes = tuple(range(len(members[0].classes_)))
    return Subject(name, vote, run, layout, "sklearn", classes=classes)


def _as_float32(table):
    """Column by column: beside integers, pandas would make an integer of a missing category."""
    return np.asarray(table.astype(float) if hasattr(table, "columns") else table, dtype=np.float32)
