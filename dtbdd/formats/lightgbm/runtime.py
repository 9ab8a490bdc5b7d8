"""Run a model in LightGBM."""

from typing import Any

import numpy as np

from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from ensembles.additive import Additive

MODULE = PACKAGE = "lightgbm"


def start(library: Any, source: Source, model: Additive) -> Run:
    thing = source.thing if source.is_object else library.Booster(model_str=source.text)
    booster = getattr(thing, "booster_", thing)
    options = {"num_iteration": len(model.nodes.roots) // booster.num_model_per_iteration() or -1, "num_threads": 1}
    listed = sum(feature.categories is not None for feature in model.schema.features)
    takes_frames = 0 < listed == len(booster.pandas_categorical or ())

    def run(row: Row) -> dict[str, Any]:
        table = row.frame(model, "category") if takes_frames and row.by_value else None
        table = row.encoded if table is None else table
        values = np.ravel(booster.predict(table, **options))
        answer: dict[str, Any] = {"values": values}
        if model.divisor == 1:  # A random forest's raw score is not yet divided.
            answer["scores"] = booster.predict(table, raw_score=True, **options)
        if model.classes is not None:  # As LGBMClassifier does.
            labels = thing._le.classes_ if hasattr(thing, "classes_") else model.classes
            answer["label"] = labels[int(np.argmax(values if len(values) > 1 else [1 - values[0], values[0]]))]
        return answer

    return run
