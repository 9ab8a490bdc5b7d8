"""Run a model in XGBoost."""

import copy
import json
from typing import Any

import numpy as np

from dtbdd.formats.entries import Entry
from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.formats.xgboost import legacy
from dtbdd.formats.xgboost.savers import saver_of
from dtbdd.space.arrays import Array
from dtbdd.space.floats import MAX32
from ensembles.additive import Additive

MODULE = PACKAGE = "xgboost"


def start(library: Any, source: Source, model: Additive, base_margin: Array | None = None) -> Run:
    is_booster = isinstance(source.thing, library.Booster)
    if not source.is_object:
        data = source.text.strip().encode() or source.data
        if b"Config" in data[:20]:  # A checkpoint, which only its own release of XGBoost loads.
            data = json.dumps(source.document, default=np.ndarray.tolist).encode()
        booster, estimator = library.Booster(model_file=bytearray(data)), None
        saver = saver_of(Entry(legacy.decode(data)[0] if source.document is None else source.document))
        missing = saver.missing if saver else None
    else:
        estimator = None if is_booster else copy.deepcopy(source.thing)
        booster = source.thing.copy() if estimator is None else estimator.get_booster()
        missing = None if estimator is None else estimator.missing
    missing = np.nan if missing is None else missing
    booster.set_param({"nthread": 1})
    rounds = booster.best_iteration + 1 if model.stopped_early else booster.num_boosted_rounds()
    options = {"iteration_range": (0, rounds), "validate_features": False}

    def predict(table: Array, raw: bool) -> Array:
        if base_margin is not None:  # In place, dart would add it once per tree.
            rows = library.DMatrix(np.clip(table, -MAX32, MAX32), base_margin=base_margin, missing=missing, nthread=1)
            return booster.predict(rows, output_margin=raw, **options)
        if is_booster and not np.isinf(table).any():
            return booster.predict(library.DMatrix(table, nthread=1), output_margin=raw, **options)
        return booster.inplace_predict(table, predict_type="margin" if raw else "value", missing=missing, **options)

    def run(row: Row) -> dict[str, Any]:
        scores, values = (np.ravel(predict(row.encoded, raw)) for raw in (True, False))
        if len(values) < len(scores):  # multi:softmax gives the class itself.
            answer: dict[str, Any] = {"scores": scores, "label": int(values[0])} | (
                {"values": values} if is_booster else {}
            )
        else:  # The label is picked as XGBClassifier does.
            label = int(values.argmax() if len(values) > 1 else values[0] > 0.5)
            answer = {"scores": scores, "values": values, "label": label}
        if model.classes is not None and not model.indexed:  # An estimator of 1.x decodes its labels.
            answer["label"] = model.classes[answer["label"]]
        if estimator is not None:
            predicted = estimator.predict(row.encoded, **options)
            classifies = hasattr(estimator, "predict_proba")
            answer["values"] = estimator.predict_proba(row.encoded, **options) if classifies else predicted
            if classifies and predicted.size == 1:
                answer["label"] = predicted
        return answer

    return run
