"""Models from files, fitted objects and text."""

import contextlib
import csv
import os
import re
from dataclasses import replace
from typing import Any

from dtbdd import files
from dtbdd.errors import UnreadError, UnsupportedError, UsageError
from dtbdd.formats.native import dt_text
from dtbdd.formats.ports.readings import with_floats
from dtbdd.formats.source import AS_IT_STANDS, PortOptions, Source
from dtbdd.formats.table import Format, identify, part
from dtbdd.trees.model import CLASSES_NAMED, Model
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority

_INTEGER = re.compile(r"-?[0-9]{1,18}")


def load(
    source: Any,
    trust_pickle: bool = False,
    *,
    all_rounds: bool = False,
    model_only: bool = False,
    front: Any = None,
    mean: bool = False,
    dialect: str | None = None,
    column: str | None = None,
    entry: str | None = None,
    classes: str | None = None,
    floats: str | None = None,
) -> Model:
    """The model in a file or a fitted object. A file's format is told from its content.

    A pickle or joblib file runs code when opened, so it needs `trust_pickle`. A boosted model that stopped early
    ends at its best round unless `all_rounds` is set. A model that is read from an object is run beside that object
    on some rows, and refused if they disagree. `model_only` states that nothing else in a saved dict or list changes
    the model's answers. `front` is a fitted preprocessor, or its file, to put before the model. With `mean`, the
    source is a list of models, and stands for their mean.

    A .sql, .c, .h, .java or .py file is parsed, and never run. `dialect` is the engine that runs the SQL: "duckdb",
    "sqlite" or "postgres", and by default each of them. `column` names its output, and `entry` the code's function.
    `classes`, as in "no,yes", gives the labels of a model that stores only their indices, in the order of those.
    `floats` states how Python code gets float32 numbers: "python" as its own floats, or "numpy". By default, both.
    """
    of_port = PortOptions(dialect, column, entry, classes, floats)
    model = read(source_of(source, trust_pickle, all_rounds, front, mean, of_port), source)
    return model.amended(beside=()) if model_only and model.beside else model


def source_of(
    source: Any, trust_pickle: bool, all_rounds: bool, front: Any, mean: bool, of_port: PortOptions = AS_IT_STANDS
) -> Source:
    given = replace(Source.of(source, trust_pickle, all_rounds), of_port=of_port)
    if front is None and not mean:
        return given
    from dtbdd.formats.assembling import assembled

    return assembled(given, front, mean, read)


def read(given: Source, name: Any = None) -> Model:
    """Raises `UnreadError` for an object that can only be run. Errors start with `name`, if that is a path."""
    with files.naming(name) if isinstance(name, str | os.PathLike) else contextlib.nullcontext():
        try:
            found, inner = identify(given)
            if inner is not given:
                vars(given).pop("data", None)  # Once a pickle is open, its bytes only take room.
            model = _with_classes(_read(found, inner), given.of_port.classes)
            return with_floats(model, given.of_port.floats)
        except UnsupportedError as error:
            outermost = next((own for own in given.objects if hasattr(own.thing, "predict")), None)
            if outermost is None or isinstance(outermost.thing, Model | type):
                raise
            raise UnreadError(str(error), outermost) from error


def _read(found: Format, inner: Source) -> Model:
    model: Model = part(found.read)(inner)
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
    return model.amended(notes=model.notes + inner.notes, beside=inner.beside or model.beside) if inner.notes else model


def _with_classes(model: Model, listed: str | None) -> Model:
    """With the user's labels in place of bare indices. A model that has labels of its own keeps them."""
    if listed is None or not model.indexed or model.classes is None:
        return model
    if not isinstance(listed, str):
        raise UsageError(f'classes is text, as in "no,yes", not {type(listed).__name__}')
    words = [word.strip() for word in next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True))]
    are_numbers = all(_INTEGER.fullmatch(word) for word in words)
    labels = tuple(map(int, words)) if are_numbers else tuple(words)
    if not len(labels) == len(set(labels)) == len(model.classes) or "" in words:
        raise UsageError(f"--classes needs {len(model.classes)} different labels, one for each index, not {listed!r}")
    return model.amended(classes=labels, indexed=False, notes=(*model.notes, CLASSES_NAMED))


def parse(text: str) -> Tree | Majority:
    """The tree, or the `majority(...)` of trees, that `text` writes in the `.dt` notation.

    For instance, `parse("[age < 25](review, approve)")` gives "review" where the test holds. An error names the line
    and the column.
    """
    if not isinstance(text, str):
        raise UsageError(f"parse takes text, not {type(text).__name__}; `load` reads files and fitted models")
    return dt_text.parse(text)
