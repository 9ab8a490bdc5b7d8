"""The real libraries, each as a function from one row to its label, raw scores and values after the link."""

import copy
import functools
import importlib
import json
import os
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dtbdd import files
from dtbdd.formats.content import identify
from dtbdd.formats.pickles import unpickle
from dtbdd.formats.reading import library_of
from dtbdd.formats.sklearn.reader import unwrap
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value
from dtbdd.trees.model import Model
from ensembles.additive import Additive


class Row(NamedTuple):
    values: list[Value]
    encoded: Array  # One row of numbers, with codes for categories.
    by_value: bool  # `values` holds no codes.


class Saved(NamedTuple):
    """A model file: its bytes, and what `identify` made of them."""

    data: bytes
    body: Any


class Unavailable(Exception):
    """There is no library to run the model in. The message says why."""


Run = Callable[[Row], dict[str, Any]]


def open_runtime(source: Any, model: Model) -> tuple[str, Run]:
    """The library's name and version, and the function that runs `source` in it. `source` is left unchanged."""
    kind = None
    if isinstance(source, str | os.PathLike | bytes | bytearray):
        data = bytes(source) if isinstance(source, bytes | bytearray) else files.read_bytes(source)
        kind, body = identify(data)
        source = unpickle(body, trusted=True)[0] if kind == "pickle" else Saved(data, body)
    if not isinstance(source, Saved):
        while (kind := library_of(source)) == "sklearn" and unwrap(source) is not source:
            source = unwrap(source)
    if kind not in _RUNTIMES:
        raise Unavailable("this model comes from no library that could run it")
    module, package, opener = _RUNTIMES[kind]
    try:
        library = importlib.import_module(module)
    except ImportError:
        raise Unavailable(f"{package} is not installed") from None
    return f"{package} {library.__version__}", opener(library, source, model)


def _frame(model: Model, row: Row, column_of: Callable[[Any, Value], Any]) -> Any:
    """`row` as a data frame, with `column_of` making the columns of categories; None without pandas."""
    try:
        import pandas
    except ImportError:
        return None
    columns = {
        feature.name: [float(value)] if feature.categories is None else column_of(pandas, value)
        for feature, value in zip(model.schema.features, row.values, strict=True)
    }
    return pandas.DataFrame(columns)


def _sklearn(library: Any, source: Any, model: Model) -> Run:
    from threadpoolctl import ThreadpoolController

    estimator, threads = copy.copy(source), ThreadpoolController()
    estimator.n_jobs, estimator.verbose = 1, 0
    names = getattr(estimator, "feature_names_in_", None)
    words = any(isinstance(value, str) for feature in model.schema.features for value in feature.categories or ())

    def run(row: Row) -> dict[str, Any]:
        table = None if names is None else _frame(model, row, lambda pandas, value: pandas.Series([value], dtype="O"))
        table = np.array([row.values], object if words else float) if table is None else table.set_axis(names, axis=1)
        with threads.limit(limits=1):
            answer = {"values" if model.classes is None else "label": estimator.predict(table)}
            for part, method in ("scores", "decision_function"), ("values", "predict_proba"):
                if hasattr(estimator, method):
                    answer[part] = getattr(estimator, method)(table)
        return answer

    return run


def _xgboost(library: Any, source: Any, model: Model) -> Run:
    is_booster = isinstance(source, library.Booster)
    if isinstance(source, Saved):
        data = source.data if (text := files.as_text(source.data)) is None else text.strip().encode()
        if b"Config" in data[:20]:  # A checkpoint, which only its own release of XGBoost loads.
            data = json.dumps(source.body, default=np.ndarray.tolist).encode()
        booster, estimator = library.Booster(model_file=bytearray(data)), None
    else:
        estimator = None if is_booster else copy.deepcopy(source)
        booster = source.copy() if estimator is None else estimator.get_booster()
    booster.set_param({"nthread": 1})
    stopped = any(note.startswith("stops at its best iteration") for note in model.notes)
    rounds = booster.best_iteration + 1 if stopped else booster.num_boosted_rounds()
    options = {"iteration_range": (0, rounds), "validate_features": False}

    def predict(table: Array, raw: bool) -> Array:
        if is_booster and not np.isinf(table).any():
            return booster.predict(library.DMatrix(table, nthread=1), output_margin=raw, **options)
        missing = np.nan if estimator is None or estimator.missing is None else estimator.missing
        return booster.inplace_predict(table, predict_type="margin" if raw else "value", missing=missing, **options)

    def run(row: Row) -> dict[str, Any]:
        scores, values = (np.ravel(predict(row.encoded, raw)) for raw in (True, False))
        if len(values) < len(scores):  # multi:softmax gives the class itself.
            answer = {"scores": scores, "label": int(values[0])} | ({"values": values} if is_booster else {})
        else:  # The label is picked as XGBClassifier does.
            label = int(values.argmax() if len(values) > 1 else values[0] > 0.5)
            answer = {"scores": scores, "values": values, "label": label}
        if estimator is not None:
            predicted = estimator.predict(row.encoded, **options)
            classifies = hasattr(estimator, "predict_proba")
            answer["values"] = estimator.predict_proba(row.encoded, **options) if classifies else predicted
            if classifies and predicted.size == 1:
                answer["label"] = predicted
        return answer

    return run


def _lightgbm(library: Any, source: Any, model: Model) -> Run:
    booster = (
        library.Booster(model_str=source.body) if isinstance(source, Saved) else getattr(source, "booster_", source)
    )
    options = {"num_iteration": len(model.nodes.roots) // booster.num_model_per_iteration() or -1, "num_threads": 1}
    listed = sum(feature.categories is not None for feature in model.schema.features)
    takes_frames = 0 < listed == len(booster.pandas_categorical or ())

    def run(row: Row) -> dict[str, Any]:
        framed = takes_frames and row.by_value
        table = _frame(model, row, lambda pandas, value: pandas.Categorical([value])) if framed else None
        table = row.encoded if table is None else table
        values = np.ravel(booster.predict(table, **options))
        answer: dict[str, Any] = {"values": values}
        if getattr(model, "divisor", 1) == 1:  # A random forest's raw score is not yet divided.
            answer["scores"] = booster.predict(table, raw_score=True, **options)
        if model.classes is not None:  # As LGBMClassifier does.
            labels = source._le.classes_ if hasattr(source, "classes_") else model.classes
            answer["label"] = labels[int(np.argmax(values if len(values) > 1 else [1 - values[0], values[0]]))]
        return answer

    return run


def _catboost(library: Any, source: Any, model: Model) -> Run:
    # An object shows its values by its own method. A file has none, so it is asked for those of the link.
    show = getattr(source, "predict_proba", None) or getattr(source, "predict", None)
    if isinstance(source, Saved):
        binary = isinstance(source.body, bytes)
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model")
            files.write(path, source.body if binary else json.dumps(source.body, ensure_ascii=False))
            source = library.CatBoost().load_model(path, format="cbm" if binary else "json")
        link = model.link.name if isinstance(model, Additive) else ""
        kind = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(link, "Probability")
        show = functools.partial(source.predict, prediction_type=kind)
    assert show is not None

    def run(row: Row) -> dict[str, Any]:
        values = [
            float(value) if feature.categories is None else value if isinstance(value, str) else int(value)
            for feature, value in zip(model.schema.features, row.values, strict=True)
        ]
        predict = functools.partial(library.CatBoost.predict, source, [values], thread_count=1)
        scores, shown = np.ravel(predict("RawFormulaVal")), np.ravel(show([values], thread_count=1))
        trained = ~np.isneginf(scores)  # `classes_count` adds a column for each class that training never met.
        answer = {"scores": scores[trained], "values": shown if trained.all() else shown[trained]}
        return answer | ({} if model.classes is None else {"label": predict("Class")})

    return run


def _onnx(library: Any, source: Any, model: Model) -> Run:
    from dtbdd.formats.onnx.graph import decode

    data = source.body if isinstance(source, Saved) else source.SerializeToString()
    options = library.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session, inputs = library.InferenceSession(data, options, ["CPUExecutionProvider"]), decode(data).inputs

    def run(row: Row) -> dict[str, Any]:
        feed, start = {}, 0
        for name, dtype, shape in inputs:
            width = len(row.values) if len(inputs) == 1 else 1 if len(shape) == 1 else shape[-1] or 1
            block = np.array(row.values[start : start + width], dtype=dtype)
            # A graph that was exported for a fixed number of rows gets that many copies.
            feed[name] = block if len(shape) == 1 else np.tile(block, ((shape[0] or 1) if shape else 1, 1))
            start += width
        return _onnx_answer(session.run(None, feed), model, max(len(block) for block in feed.values()))

    return run


def _onnx_answer(outputs: list[Any], model: Model, rows: int) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    values: list[float] = []
    for output in outputs:
        if isinstance(output, list) and isinstance(output[0], dict):
            values += [output[0][key] for key in model.keys or output[0]]
        elif np.asarray(output).dtype.kind == "f":
            values += np.ravel(output[0] if len(output) == rows else output).tolist()
        elif np.size(output) in (1, rows):  # Any other is the list of classes.
            answer.setdefault("label", np.ravel(output)[0])
    return answer | ({"values": values} if values else {})


# By format or library: the module to import, the package to install, and what opens the model in it.
_RUNTIMES: dict[str | None, tuple[str, str, Callable[[Any, Any, Model], Run]]] = {
    "sklearn": ("sklearn", "scikit-learn", _sklearn),
    "xgboost": ("xgboost", "xgboost", _xgboost),
    "lightgbm": ("lightgbm", "lightgbm", _lightgbm),
    "catboost": ("catboost", "catboost", _catboost),
    "cbm": ("catboost", "catboost", _catboost),
    "onnx": ("onnxruntime", "onnxruntime", _onnx),
}
