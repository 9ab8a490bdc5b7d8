"""Models beside the real runtimes that run them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import pandas as pd

onnxruntime.set_default_logger_severity(4)


class Outputs(NamedTuple):
    """Per row: the label, the values after the link, and the raw scores. None where the runtime shows none."""

    label: Any
    values: Any
    raw: Any = None


@dataclass(frozen=True)
class Subject:
    """dtbdd reads `source`; `run` takes columns to the library, which rejects NaN in `no_nan` columns."""

    name: str
    source: Any
    run: Callable[[list], Outputs]
    no_nan: tuple[int, ...] = ()
    only: list | None = None  # The categories that the library accepts, if it rejects others.

    def accepts(self, column, values):
        gaps = pd.isna(values)
        listed = np.array([value in self.only for value in values]) if column == 2 and self.only else ~gaps
        return listed | (gaps & (column not in self.no_nan))


def of_sklearn(name, model, table):
    def run(columns):
        rows = table.shaped(columns)
        if not table.classes:
            return Outputs(None, model.predict(rows))
        values = model.predict_proba(rows) if hasattr(model, "predict_proba") else None
        raw = model.decision_function(rows) if "Gradient" in type(model).__name__ else None
        return Outputs(model.predict(rows), values, raw)

    return Subject(name, model, run, () if model.__sklearn_tags__().input_tags.allow_nan else (0, 1, 2))


def of_xgboost(name, booster, table, source=None):
    def run(columns):
        rows = table.shaped(columns)
        values = booster.inplace_predict(rows)
        if not table.classes:
            return Outputs(None, values)
        label = values.argmax(axis=1) if values.ndim == 2 else (values > 0.5) * 1
        return Outputs(label, values, booster.inplace_predict(rows, predict_type="margin"))

    booster.set_param({"nthread": 1})
    return Subject(name, source or booster, run, only=table.categories if table.kind == "frame" else None)


def of_lightgbm(name, booster, table, source=None):
    def run(columns):
        rows = table.shaped(columns)
        values = booster.predict(rows, num_threads=1)
        if not table.classes:
            return Outputs(None, values)
        label = (values if values.ndim == 2 else np.c_[1 - values, values]).argmax(axis=1)
        return Outputs(label, values, None if averages else booster.predict(rows, raw_score=True, num_threads=1))

    averages = "\naverage_output" in booster.model_to_string()
    return Subject(name, source or booster, run)


def catboost_rows(table, columns):
    if table.kind == "none":
        return table.shaped(columns)
    third = np.array(list(columns[2]))
    return pd.DataFrame(dict(zip("abc" if table.kind == "frame" else range(3), [*columns[:2], third], strict=True)))


def of_catboost(name, model, table, source=None):
    import catboost

    def run(columns):
        rows = catboost.Pool(catboost_rows(table, columns), cat_features=[2] * (table.kind != "none"), thread_count=1)
        kinds = ("Class", "Probability", "RawFormulaVal") if table.classes else ("RawFormulaVal",)
        found = [model.predict(rows, prediction_type=kind, thread_count=1) for kind in kinds]
        return Outputs(found[0].ravel().astype(int), *found[1:]) if table.classes else Outputs(None, found[0])

    return Subject(name, source or model, run, no_nan=(2,))


def of_onnx(name, proto, table):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    entry = session.get_inputs()[0]

    def run(columns):
        rows = table.shaped(columns).astype(np.float64 if "double" in entry.type else np.float32)
        first, *rest = session.run(None, {entry.name: rows})
        if not table.classes:
            return Outputs(None, first)
        if rest and isinstance(rest[0], list):
            rest = [np.array([list(row.values()) for row in rest[0]])]
        return Outputs(np.ravel(first), rest[0] if rest else None)

    return Subject(name, proto.SerializeToString(), run)


def of_vote(name, vote, members, table):
    def run(columns):
        labels = np.array([member.predict(table.shaped(columns)) for member in members])
        return Outputs(np.array([(labels == label).sum(axis=0) for label in range(table.classes)]).argmax(axis=0), None)

    return Subject(name, vote, run)
