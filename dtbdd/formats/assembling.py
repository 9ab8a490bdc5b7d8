"""One estimator from parts that were saved apart: a preprocessor before a model, and the models of K folds."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.errors import UnsupportedError, UsageError, require
from dtbdd.formats import pickles, skops
from dtbdd.formats.source import Source
from dtbdd.formats.table import identify
from dtbdd.trees.model import Model

Read = Callable[[Source], Model]


def assembled(given: Source, front: Any, mean: bool, read: Read) -> Source:
    require("sklearn", "--mean" if mean else "--front", "scikit-learn")
    from sklearn.pipeline import Pipeline

    with _naming(given):
        whole = _mean(given, read) if mean else _estimator(given, read)
    if front is None:
        return whole
    before = Source.of(front, given.trust_pickle)
    with _naming(before):
        step = _object_in(before)
        if not hasattr(step, "transform"):
            raise UsageError("--front takes a fitted preprocessor that was saved with pickle, joblib or skops")
    return replace(whole, thing=Pipeline([("front", step), ("model", whole.thing)]))


def _naming(source: Source) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if source.path is None else files.naming(source.path)


def _object_in(source: Source) -> Any:
    """None for a file that holds no object."""
    if source.is_object:
        return source.thing
    source = replace(source, whole=True)
    if skops.recognise(source):
        return skops.unwrap(source).thing
    return pickles.unpickle(source).thing if pickles.recognise(source) else None


def _mean(given: Source, read: Read) -> Source:
    """A lone model is its own mean, so that a mean can be compared with one."""
    from dtbdd.formats.sklearn.adapters import FoldMean

    held = None if given.path is not None and os.path.isdir(given.path) else _object_in(given)
    held = getattr(held, "boosters", held)  # Of LightGBM's cross-validation.
    if not isinstance(held, list | tuple):
        return _estimator(given, read)
    if not held or not all(hasattr(own, "predict") for own in held):
        raise UsageError("--mean takes a list of models, with nothing else in it")
    members = [_estimator(Source.of(own, all_rounds=given.all_rounds), read).thing for own in held]
    return Source(FoldMean(members), all_rounds=given.all_rounds)


def _estimator(given: Source, read: Read) -> Source:
    """The estimator in `given`, or else one that stands for the model in it."""
    from dtbdd.formats.sklearn.adapters import ReadModel

    try:
        identify(given)
        is_read = True
    except UnsupportedError:
        if not any(hasattr(own.thing, "predict") for own in given.objects):
            raise
        is_read = False
    for opened in given.objects:
        if not is_read or (hasattr(opened.thing, "fit") and opened.serving is None):
            return Source(opened.thing, all_rounds=given.all_rounds, notes=opened.notes, beside=opened.beside)
    model = read(given)
    return Source(ReadModel(model), notes=model.notes if model.beside else (), beside=model.beside)
