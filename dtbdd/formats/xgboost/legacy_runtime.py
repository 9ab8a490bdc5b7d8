"""Run a binary file in XGBoost. From 3.1 on it cannot open one, and gets the decoded trees as JSON instead."""

import json
from typing import Any

import numpy as np

from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.formats.xgboost import legacy, runtime
from ensembles.additive import Additive

MODULE = PACKAGE = "xgboost"
# XGBoost wants its objective's settings, though they only matter to training.
_SETTINGS = "reg_loss poisson_regression tweedie_regression lambdarank pseudo_huber aft_loss quantile_loss"


def start(library: Any, source: Source, model: Additive) -> Run:
    document, margin = legacy.decode(source.data)
    if margin is None and tuple(map(int, library.__version__.split(".")[:2])) < (3, 1):
        return runtime.start(library, source, model)
    copy = Source(json.dumps(_completed(document), default=np.ndarray.tolist).encode())
    run = runtime.start(library, copy, model, None if margin is None else np.full((1, len(model.base)), margin))

    def run_copy(row: Row) -> dict[str, Any]:
        return run(row) | {"through": "on dtbdd's JSON copy of the binary file"}

    return run_copy


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    """With all that XGBoost's loader asks for."""
    learner = document["learner"]
    classes = {"num_class": learner["learner_model_param"]["num_class"]}
    learner["objective"] |= {f"{name}_param": {} for name in _SETTINGS.split()} | {"softmax_multiclass_param": classes}
    learner["objective"]["quantile_loss_param"] = {"quantile_alpha": "0.5"}
    for tree in learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]["trees"]:
        tree |= dict.fromkeys(("loss_changes", "sum_hessian", "base_weights"), np.zeros(len(tree["parents"])))
    return document | {"version": max(document["version"], [1, 6, 0])}
