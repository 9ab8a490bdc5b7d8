"""Hand a file or a fitted object to the reader of its format. Readers load on first use."""

import copy
import importlib
import os
from types import ModuleType
from typing import Any

from dtbdd import files
from dtbdd.errors import InputError, UnsupportedError, UsageError
from dtbdd.formats.content import Content, identify
from dtbdd.formats.native import dt_text
from dtbdd.formats.subclasses import refuse_overrides
from dtbdd.trees.model import Model

# XGBoost's and LightGBM's estimators derive from scikit-learn's, so that comes last.
_LIBRARIES = ("dtbdd", "xgboost", "lightgbm", "catboost", "onnx", "sklearn")


def read(source: Any, *, trust_pickle: bool = False, all_rounds: bool = False) -> Model:
    """The model in a file or a fitted object. A `Model` is returned as it is."""
    if not isinstance(source, str | os.PathLike):
        return _read_object(source, all_rounds)
    with files.naming(source):
        content = identify(files.read_bytes(source))
        if content.format == "notation":
            return _reader("formula").read_text(content.body, source)
        if content.format != "pickle":
            return _read_content(content, all_rounds)
        thing, notes = _reader("pickles").unpickle(content.body, trust_pickle)
        model = copy.copy(_read_object(thing, all_rounds))
        object.__setattr__(model, "notes", model.notes + notes)
        return model


def library_of(thing: Any) -> str | None:
    """The package whose class `thing` is an instance of, among those that have a reader."""
    packages = {str(kind.__module__).partition(".")[0] for kind in type(thing).__mro__}
    if type(thing).__name__ == "ModelProto":
        return "onnx"
    return next((library for library in _LIBRARIES if library in packages), None)


def _reader(name: str) -> ModuleType:
    native = {"formula": "native.formula_text", "snapshot": "native.snapshot", "treefarms": "native.treefarms"}
    module = name if name in ("onnx", "pickles", "habits") else native.get(name, f"{name}.reader")
    return importlib.import_module(f"dtbdd.formats.{module}")


def _read_content(content: Content, all_rounds: bool) -> Model:
    match content.format:
        case "notation":
            return dt_text.parse(content.body)
        case "lightgbm":
            return _reader("lightgbm").read_text(content.body)
        case "xgboost":
            return _reader("xgboost").read_json(content.body, all_rounds)
        case "cbm":
            return _reader("catboost").read_cbm(content.body)
        case "onnx":
            return _reader("onnx").read_bytes(content.body)
        case name:
            return _reader(name).read_json(content.body)


def _read_object(thing: Any, all_rounds: bool) -> Model:
    if isinstance(thing, Model):
        return thing if "lookup" in vars(thing.schema) else _reader("habits").completed(thing)
    if isinstance(thing, bytes | bytearray):
        content = identify(bytes(thing))
        if content.format == "pickle":
            raise UsageError("these bytes are a pickle; unpickle them yourself, or pass the file's path")
        return _read_content(content, all_rounds)
    if isinstance(thing, dict) and _reader("treefarms").recognises(thing):
        return _reader("treefarms").read_json(thing)
    library = None if isinstance(thing, type) else library_of(thing)
    if library is not None and library != "dtbdd":
        refuse_overrides(thing, library)
    match library:
        case "dtbdd" if hasattr(thing, "fit"):
            if not isinstance(getattr(thing, "tree_", None), Model):
                raise InputError(f"this {type(thing).__name__} is not fitted; call fit first")
            return thing.tree_
        case "sklearn":
            sklearn = _reader("sklearn")
            inner = sklearn.unwrap(thing)
            return sklearn.read_object(thing) if inner is thing else _read_object(inner, all_rounds)
        case "xgboost" | "lightgbm" as name:
            return _reader(name).read_object(thing, all_rounds)
        case "catboost" | "onnx" as name:
            return _reader(name).read_object(thing)
    from dtbdd.logic import formulas

    if formulas.is_proposition(thing):
        return formulas.tree_of(thing)
    raise UnsupportedError(f"{type(thing).__name__} is not a model that dtbdd reads; pass a fitted model or a path")
