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


def _opened(library: Any, source: Source) -> tuple[Any, float | None]:
    """A file's booster, and the missing value of the estimator that saved it, if the file has that."""
    data = source.text.strip().encode() or source.data
    if b"Config" in data[:20]:  # A checkpoint, which only its own release of XGBoost loads.
        data = json.dumps(source.document, default=np.ndarray.tolist).encode()
    booster = library.Booster(model_file=bytearray(data))
    saver = saver_of(Entry(legacy.decode(data)[0] if source.document is None else source.document))
    return booster, saver.missing if saver else None


def start(library: Any, source: Source, model: Additive, base_margin: Array | None = None) -> Run:
    is_booster = isinstance(source.thing, library.Booster)
    estimator, missing = None, None
    if not source.is_object:
        booster, missing = _opened(library, source)
    elif is_booster:
        booster = source.thing.copy()
    else:
        estimator = copy.deepcopy(source.thing)
        booster, missing = estimator.get_booster(), estimator.missing
    missing = np.nan if missing is None else missing
    booster.set_param({"nthread": 1})
    rounds = booster.best_iteration + 1 if model.stopped_early else booster.num_boosted_rounds()
    options = {"iteration_range": (0, source.rounds or rounds), "validate_features": False}

    def predict(table: Array, raw: bool) -> Array:
        if base_margin is not None:  # In place, dart would add it once per tree.
            rows = library.DMatrix(np.clip(table, -MAX32, MAX32), base_margin=base_margin, missing=missing, nthread=1)
            return booster.predict(rows, output_margin=raw, **options)
        if is_booster and not np.isinf(table).any():
            return booster.predict(library.DMatrix(table, nthread=1), output_margin=raw, **options)
        return booster.inplace_predict(table, predict_type="margin" if raw else "value", missing=missing, **options)

    def run(row: Row) -> dict[str, Any]:
        scores, values = (np.ravel(predict(row.encoded, raw)) for raw in (True, False))
        answer: dict[str, Any] = {"scores": scores}
        if len(values) == len(scores) or is_booster:
            answer["values"] = values
        if len(values) < len(scores):  # multi:softmax gives the class itself.
            answer["label"] = int(values[0])
        else:  # The label is picked as XGBClassifier does.
            answer["label"] = int(values.argmax() if len(values) > 1 else values[0] > 0.5)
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
