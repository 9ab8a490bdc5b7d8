"""Run a model in scikit-learn."""

import copy
from typing import Any

import numpy as np

from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.sklearn.holders import innermost
from dtbdd.formats.sklearn.pipelines import pipeline_tables
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from
from dtbdd.space.features import Naming
from dtbdd.trees.model import Model
from ensembles.additive import Additive

MODULE, PACKAGE = "sklearn", "scikit-learn"


def start(library: Any, source: Source, model: Model) -> Run:
    from threadpoolctl import ThreadpoolController

    stops = isinstance(model, Additive) and model.stopped_early
    estimator, threads = copy.copy(source.thing if stops else with_all_rounds(source.thing)), ThreadpoolController()
    estimator.n_jobs, estimator.verbose = 1, 0
    names = getattr(
        estimator, "feature_names_in_", model.feature_names if model.schema.naming is Naming.NAMES else None
    )
    words = any(isinstance(value, str) for feature in model.schema.features for value in feature.categories or ())
    decision = "values" if isinstance(model, Additive) and model.link.folds else "scores"  # As of an IsolationForest.

    table_of = pipeline_tables(source, model)

    def plain_table(row: Row) -> Any:
        table = None if names is None else row.frame(model, "object")
        if table is None:
            return np.array([row.values], object if words else float)
        for feature in model.schema.features:
            if feature.coded and feature.categories is not None:  # XGBoost or LightGBM is inside a wrapper.
                table[feature.name] = table[feature.name].astype("category").cat.set_categories(feature.categories)
        return table.set_axis(names, axis=1)

    def run(row: Row) -> dict[str, Any]:
        table = plain_table(row) if table_of is None else table_of(row.values)
        with threads.limit(limits=1):
            answer = {"values" if model.classes is None else "label": estimator.predict(table)}
            for part, method in (decision, "decision_function"), ("values", "predict_proba"):
                if hasattr(estimator, method):
                    answer[part] = getattr(estimator, method)(table)
        return answer

    return run


def with_all_rounds(estimator: Any) -> Any:
    """The estimator, or a copy whose boosters have forgotten their best iteration: wrappers pass no options on."""
    if not any(getattr(booster, "best_iteration", -1) >= 0 for booster in _boosters(estimator)):
        return estimator
    estimator = copy.deepcopy(estimator)
    for booster in _boosters(estimator):
        booster.best_iteration = None if is_from(booster, "xgboost") else -1
    return estimator


def _boosters(estimator: Any) -> list[Any]:
    ends = innermost(estimator, past_transformers=True)
    return [getattr(end, "_Booster", end) for end in ends if is_from(end, "xgboost") or is_from(end, "lightgbm")]
