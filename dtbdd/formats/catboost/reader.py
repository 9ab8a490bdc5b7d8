"""CatBoost's JSON models. Its binary files and live models are read through CatBoost's own export to JSON."""

import importlib.util
import io
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import DependencyError, InputError, UnsupportedError
from dtbdd.formats.catboost.columns import Columns
from dtbdd.formats.catboost.counters import read_counters, refuse_merged_tables
from dtbdd.formats.catboost.expansion import expanded
from dtbdd.formats.entries import Entry
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.features import Schema
from dtbdd.space.splits import Splits
from dtbdd.space.values import Value, spell
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link

_EXPORT_STANDARD_INPUT = """
import sys
sys.path[:] = sys.argv[2:]
import catboost
catboost.CatBoost().load_model(blob=sys.stdin.buffer.read()).save_model(sys.argv[1], format="json")
"""
_CLASSIFYING = {"Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll"}
_MULTILABEL = {"MultiLogloss", "MultiCrossEntropy"}
_EXPONENTIAL = {"Poisson", "Tweedie"}
_CUSTOM = {"PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget", "custom"}
_RAW = {
    *("RMSE", "MAE", "MAPE", "Quantile", "MultiQuantile", "LogLinQuantile", "Lq", "Huber", "Expectile", "LogCosh"),
    *("MultiRMSE", "MultiRMSEWithMissingValues", "Cox", "SurvivalAft", "RMSPE", "GroupQuantile"),
    *("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise", "QueryRMSE", "QuerySoftMax"),
    *("QueryCrossEntropy", "LambdaMart", "StochasticFilter", "StochasticRank"),
}
_PREDICTIONS = {"RawFormulaVal": Link(), "Exponent": Link("exp")}


def read(source: Source) -> Additive:
    if source.is_object:
        return read_object(source.thing)
    return read_cbm(source.data) if source.document is None else read_json(source.document)


def read_json(doc: Any) -> Additive:
    """The model that `save_model(..., format="json")` wrote, as the estimator that trains with its loss runs it."""
    return replace(_read(Entry(doc), from_json=True), any_class=True)


def read_cbm(data: bytes) -> Additive:
    """The model in a `.cbm` file. This needs catboost, which runs in a child process as damaged files can crash it."""
    if importlib.util.find_spec("catboost") is None:
        raise DependencyError("a .cbm file needs catboost: install it, or save the model with format='json'")
    if len(data) < 8 or int.from_bytes(data[4:8], "little") > len(data) - 8:
        raise InputError("the CatBoost model is cut off")

    def export(path: str) -> None:
        command = [sys.executable, "-I", "-c", _EXPORT_STANDARD_INPUT, path, *filter(None, map(str, sys.path))]
        try:
            child = subprocess.run(command, input=data, capture_output=True, timeout=120 + len(data) / 1e6)
        except subprocess.TimeoutExpired:
            raise InputError("CatBoost cannot read the file: it does not finish") from None
        if child.returncode:
            cause = _last_line(child.stderr.decode(errors="replace")) if child.returncode == 1 else "it crashes"
            raise InputError(f"CatBoost cannot read the file or export its trees: {cause}")

    return replace(_read(_exported(export)), any_class=True)


def read_object(obj: Any) -> Additive:
    """The model in a fitted `CatBoostClassifier`, `CatBoostRegressor`, `CatBoostRanker` or `CatBoost`."""
    kinds = {kind.__name__ for kind in type(obj).__mro__}
    if "CatBoost" not in kinds:
        raise UnsupportedError(f"{type(obj).__name__} is not a CatBoost model")
    if not obj.is_fitted():
        raise InputError(f"the {type(obj).__name__} is not fitted")

    def export(path: str) -> None:
        import catboost

        try:
            obj.save_model(path, format="json")
        except catboost.CatBoostError as error:
            raise UnsupportedError(f"CatBoost cannot export this model's trees: {_last_line(str(error))}") from error

    root = _exported(export)
    _refuse_summed_tables(obj, root)
    if "CatBoostClassifier" in kinds:
        return _read(root, classifies=True)
    model, regresses = _read(root), "CatBoostRegressor" in kinds
    # These classes ignore the trained loss. A regressor goes by its own parameters, and the others give raw scores.
    prediction = obj._get_default_prediction_type() if regresses else "RawFormulaVal"
    if prediction not in _PREDICTIONS:
        raise UnsupportedError(f"CatBoost's prediction type {prediction} is not modelled")
    if regresses or "CatBoostRanker" in kinds:
        model = replace(model, classes=None, rule=None, indexed=False)
    if (link := _PREDICTIONS[prediction]) == model.link:
        return model
    shown = "raw scores" if link == Link() else "the exp of its scores"
    note = f"this {type(obj).__name__} predicts {shown}, where its saved file is read with the link {model.link.name}"
    margin = model.classes is not None and model.outputs == 1
    return replace(model, link=link, opposite=margin, notes=(*model.notes, note))


def _refuse_summed_tables(obj: Any, root: Entry) -> None:
    """A sum may hold a table per summand for one counter. Its JSON then keeps one, and its binary form fails."""
    import catboost

    if "summand_scale_and_biases" not in root.get("model_info", {}) or "ctrs" not in root["features_info"]:
        return
    try:
        with catboost.core.log_fixup(io.StringIO(), io.StringIO()):
            obj._serialize_model()
    except catboost.CatBoostError:
        raise UnsupportedError(
            "this sum of CatBoost models keeps several tables for one counter (CTR), and CatBoost exports only one; "
            "compare its summands, or sum them with another ctr_merge_policy than KeepAllTables"
        ) from None


def _exported(export: Callable[[str], None]) -> Entry:
    """The JSON that `export` writes to the path it is given."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.json")
        export(path)
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                return Entry(json.load(file))
        except (ValueError, RecursionError) as error:
            raise InputError("CatBoost's export of the model is not valid JSON") from error


def _last_line(message: str) -> str:
    return message.strip().rpartition("\n")[2].rpartition(": ")[2]


def _constrained(schema: Schema, info: Entry) -> Schema:
    """The parameters of training name the monotone constraints by column."""
    options = _unpacked(info.get("params", {})).get("tree_learner_options", {})
    signs = options.get("monotone_constraints", {}).content
    return schema.constrained(signs.get(str(at)) for at in range(len(schema.names))) if type(signs) is dict else schema


def _read(root: Entry, classifies: bool = False, from_json: bool = False) -> Additive:
    info = root.get("model_info", {})
    if counters := root["features_info"].get("ctrs", []).each():
        refuse_merged_tables(_unpacked(info.get("params", {})), counters)
    columns = Columns(root["features_info"], read_counters(root, from_json))
    oblivious = "oblivious_trees" in root
    trees = root["oblivious_trees" if oblivious else "trees"].each()
    _check_unfolded_size(trees)
    parts = [(_oblivious_tree if oblivious else _nested_tree)(tree, columns) for tree in trees]
    scale, bias = _scale_and_bias(root.get("scale_and_bias", [1, []]))
    outputs = parts[0][1].shape[1] if parts else max(len(bias), 1)
    if any(leaves.shape[1] != outputs for _, leaves in parts) or (len(bias) != outputs and bias.any()):
        raise InputError("the trees and the bias disagree on the number of outputs")
    split = np.concatenate([np.empty(0, np.int32), *(split for split, _ in parts)])
    limits.check(len(split) * outputs, limits.LEAF_VALUES, "leaf values")
    values = np.zeros((len(split), outputs))
    values[split == LEAF] = np.concatenate([values[:0], *(leaves for _, leaves in parts)])
    loss = _loss(info)
    model = Additive(
        schema=_constrained(columns.schema, info),
        nodes=Nodes(Splits.of(columns.splits), split),
        values=values,
        first_output=np.zeros(len(parts), np.int32),
        base=bias if len(bias) == outputs else np.zeros(outputs),
        scale=scale,
        source=f"CatBoost {loss}",
        notes=columns.notes,
    )
    model = expanded(model)
    if classifies and loss in _EXPONENTIAL | _RAW:
        raise UnsupportedError(f"a CatBoostClassifier with the loss {loss} has no classes; load it as a regressor")
    if loss in _MULTILABEL:
        if _cut(info, 1) != 0:
            raise UnsupportedError(f"a probability threshold with {loss} is not modelled; set it back to 0.5")
        return replace(model, link=Link("sigmoid"), notes=(*model.notes, "each label is an output with a probability"))
    if not (classifies or loss in _CLASSIFYING or (loss.startswith("Python") and "class_params" in info)):
        return replace(model, link=Link("exp" if loss in _EXPONENTIAL else "identity"))
    classes, indexed = _classes(info, outputs)
    link = Link("sigmoid" if outputs == 1 or loss == "MultiClassOneVsAll" else "softmax")
    return replace(model, classes=classes, indexed=indexed, link=link, rule=LabelRule(_cut(info, outputs)))


def _check_unfolded_size(trees: list[Entry]) -> None:
    nodes = sum(2 << min(len(tree.get("splits", []).each()), 60) for tree in trees)
    limits.check(nodes - len(trees), limits.NODES, "nodes")


def _oblivious_tree(tree: Entry, columns: Columns) -> tuple[Array, Array]:
    """The rows of the splits in preorder, and the leaves' values. Split k sets bit k of a leaf's index."""
    splits, values = tree.get("splits", []).each(), tree["leaf_values"].numbers()
    if len(values) == 0 or len(values) % 2 ** len(splits):
        tree["leaf_values"].fail(f"has {len(values)} entries for {2 ** len(splits)} leaves")
    preorder = [LEAF]
    for split in splits:
        preorder = [columns.row(split), *preorder, *preorder]
    # The yes branch comes first and sets its bit, so preorder meets the leaves from the last to the first.
    return np.array(preorder, np.int32), values.reshape(2 ** len(splits), -1)[::-1]


def _nested_tree(tree: Entry, columns: Columns) -> tuple[Array, Array]:
    preorder, leaves, pending = [], [], [tree]
    while pending:
        node = pending.pop()
        if "split" in node:
            preorder.append(columns.row(node["split"]))
            pending += node["left"], node["right"]
        else:
            value = node["value"].content
            preorder.append(LEAF)
            leaves.append(value if isinstance(value, list) else [value])
    return np.array(preorder, np.int32), Entry(leaves, f"the values of {tree.path}").table()


def _scale_and_bias(entry: Entry) -> tuple[float, Array]:
    if len(parts := entry.each()) != 2:
        entry.fail("is not a scale and a bias")
    scale, bias = parts
    return scale.number(), bias.numbers() if isinstance(bias.content, list) else np.array([bias.number()])


def _unpacked(entry: Entry) -> Entry:
    """Some releases keep parts of `model_info` as JSON inside a string."""
    if not isinstance(entry.content, str):
        return entry
    try:
        return Entry(json.loads(entry.content), entry.path)
    except (ValueError, RecursionError):
        entry.fail("is not valid JSON")


def _loss(info: Entry) -> str:
    holder = info if "loss_function" in info else _unpacked(info.get("params", {}))
    loss = _unpacked(holder.get("loss_function", {})).get("type", "custom").text()
    if loss not in _CLASSIFYING | _MULTILABEL | _EXPONENTIAL | _RAW | _CUSTOM:
        raise UnsupportedError(f"the CatBoost loss {spell(loss[:40])} is not modelled")
    return loss


def _classes(info: Entry, outputs: int) -> tuple[tuple[Value, ...], bool]:
    """The labels, and whether they are mere positions."""
    params = _unpacked(info.get("class_params" if "class_params" in info else "multiclass_params", {}))
    names = [name.value() for name in params.get("class_names", []).each()]
    positions = params.get("class_to_label", list(range(max(outputs, 2)))).numbers().tolist()
    if not all(position.is_integer() and 0 <= position < (len(names) or math.inf) for position in positions):
        params.fail("refers to a class that it does not name")
    if not names:
        return tuple(map(int, positions)), "class_to_label" not in params
    if params.get("class_label_type", "").text() == "Float":
        names = [name if isinstance(name, str) else float(name) for name in names]
    return tuple(names[int(position)] for position in positions), False


def _cut(info: Entry, outputs: int) -> float | None:
    if outputs > 1:
        return None
    entry = _unpacked(info.get("binclass_probability_threshold", 0.5))
    if not 0 <= (probability := entry.number()) <= 1:
        entry.fail("is not a probability")
    if probability in (0, 1):
        return math.copysign(math.ldexp(1, 1001), probability - 0.5)  # Past every score that a model can have.
    return -math.log(1 / probability - 1) + 0.0
