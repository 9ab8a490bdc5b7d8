"""Run a model in CatBoost."""

import functools
import json
import os
import tempfile
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from ensembles.additive import Additive

MODULE = PACKAGE = "catboost"


def start(library: Any, source: Source, model: Additive) -> Run:
    if source.is_object:
        thing = source.thing
        show = getattr(thing, "predict_proba", thing.predict)
    else:  # A file has no method of its own that shows its values, so it is asked for those of the link.
        binary = source.document is None
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model")
            files.write(path, source.data if binary else json.dumps(source.document, ensure_ascii=False))
            thing = library.CatBoost().load_model(path, format="cbm" if binary else "json")
        kind = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(model.link.name, "Probability")
        show = functools.partial(thing.predict, prediction_type=kind)

    def run(row: Row) -> dict[str, Any]:
        values = [
            float(value) if feature.categories is None else value if isinstance(value, str) else int(value)
            for feature, value in zip(model.schema.features, row.values, strict=True)
        ]
        predict = functools.partial(library.CatBoost.predict, thing, [values], thread_count=1)
        scores, shown = np.ravel(predict("RawFormulaVal")), np.ravel(show([values], thread_count=1))
        trained = ~np.isneginf(scores)  # `classes_count` adds a column for each class that training never met.
        answer = {"scores": scores[trained], "values": shown if trained.all() else shown[trained]}
        return answer | ({} if model.classes is None else {"label": predict("Class")})

    return run
