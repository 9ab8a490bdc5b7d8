"""Models from files, fitted objects and text."""

import contextlib
from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.errors import UsageError
from dtbdd.formats.native import dt_text
from dtbdd.formats.source import Source
from dtbdd.formats.table import identify, part
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority


def load(source: Any, trust_pickle: bool = False, *, all_rounds: bool = False, model_only: bool = False) -> Model:
    """The model in a file or a fitted object. A file's format is told from its content.

    A pickle or joblib file runs code when opened, so it needs `trust_pickle`. A boosted model that stopped early
    ends at its best round unless `all_rounds` is set. A model that is read from an object is run beside that object
    on some rows, and refused if they disagree. `model_only` states that nothing else in a saved dict or list changes
    the model's answers.
    """
    given = Source.of(source, trust_pickle, all_rounds)
    with contextlib.nullcontext() if given.path is None else files.naming(given.path):
        found, inner = identify(given)
        del given  # Once a pickle is open, its bytes only take room.
        model = part(found.read)(inner)
        if inner.last_steps:
            from dtbdd.formats.front.frames import with_float32_reading, with_int64_reading

            model = with_float32_reading(model, lambda: part(found.read)(replace(inner, float32=True)))
            if inner.integer_steps:
                model = with_int64_reading(model, part(found.read)(replace(inner, int64=True)))
        if found.predicts and inner.is_object:
            from dtbdd.formats.referee.judging import hold_to_library

            hold_to_library(inner, model)
        if inner.serving is not None:
            from dtbdd.formats.mlflow.reader import served

            model = served(model, inner)
    if inner.notes:
        model = model.amended(notes=model.notes + inner.notes, beside=() if model_only else inner.beside)
    return model


def parse(text: str) -> Tree | Majority:
    """The tree, or the `majority(...)` of trees, that `text` writes in the `.dt` notation."""
    if not isinstance(text, str):
        raise UsageError(f"parse takes text, not {type(text).__name__}; `load` reads files and fitted models")
    return dt_text.parse(text)
