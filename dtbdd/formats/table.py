"""The table of formats. Loading, saving, replay and the message for an unknown file all go through it."""

import functools
import pkgutil
from dataclasses import replace
from typing import Any, NamedTuple

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source


class Format(NamedTuple):
    """The parts are named as "module:function" below `dtbdd.formats`, and `part` imports each on first use."""

    name: str
    recognise: str  # (source) -> whether it is of this format. It raises for what it knows and refuses.
    read: str = ""  # (source) -> the model.
    runtime: str = ""  # The module that runs the real library; see `dtbdd.formats.runtime`.
    unwrap: str = ""  # (source) -> the source that this one merely holds, or None.
    write: str = ""  # (model, on, missing) -> the text or bytes of a file.
    extension: str = ""  # Of the files that `save` writes so; a `write` without one is for all the rest.
    predicts: bool = False  # Its objects have a `predict`, to which `load` holds their reading.


# The first that recognises a source has it. Other libraries' estimators derive from scikit-learn's, so they go above
# it, and a format for folders goes above all that look at bytes.
FORMATS = (
    Format("dtbdd", "native.objects:is_model", "native.objects:read_model"),
    Format("MLflow", "mlflow:recognise", unwrap="mlflow:unwrap"),
    Format("unread folder or object", "unread:refuse_unopened"),
    Format("SQL, C, Java, Python", "ports:recognise", "ports.reader:read"),
    # A binary file starts with its base score, which may look like the start of anything.
    Format("binary XGBoost", "xgboost:is_legacy", "xgboost.legacy:read", "xgboost.legacy_runtime"),
    Format("skops", "skops:recognise", unwrap="skops:unwrap"),
    Format("pickle", "pickles:recognise", unwrap="pickles:unpickle"),
    Format("XGBoost", "xgboost:recognise", "xgboost.reader:read", "xgboost.runtime", predicts=True),
    Format("LightGBM", "lightgbm:recognise", "lightgbm.reader:read", "lightgbm.runtime", predicts=True),
    Format("CatBoost", "catboost:recognise", "catboost.reader:read", "catboost.runtime", predicts=True),
    Format(
        "scikit-learn",
        "sklearn:recognise",
        "sklearn.reader:read",
        "sklearn.runtime",
        "sklearn.reader:unwrap",
        predicts=True,
    ),
    Format("PMML", "pmml:recognise", "pmml.reader:read", "pmml.runtime"),
    Format("snapshot", "native:is_snapshot", "native.snapshot:read", write="native.snapshot:write_json"),
    Format("TreeFARMS", "native:is_treefarms", "native.treefarms:read"),
    Format(
        "DDDMP", "boolean:is_dddmp", "boolean.dddmp_reader:read", write="boolean.dddmp_writer:write", extension=".dddmp"
    ),
    Format("CNF", "boolean:is_cnf", "boolean.cnf:read"),
    # Below this line, formats are told by weak signs.
    Format("unread", "unread:refuse"),
    Format("ONNX", "onnx:recognise", "onnx.reader:read", "onnx.runtime", extension=".onnx"),
    Format(
        "notation", "native:is_notation", "native.dt_text:read", write="native.dt_writer:to_notation", extension=".dt"
    ),
    Format("formula", "native.objects:is_formula", "native.objects:read_formula"),
)


@functools.cache
def part(name: str) -> Any:
    return pkgutil.resolve_name(f"dtbdd.formats.{name}")


def identify(source: Source) -> tuple[Format, Source]:
    """The format of the model in `source`, and that model's own source, out of any pickle or wrapper."""
    source.find_reader = _find_reader
    if source.is_object and source.outermost is None:
        source.outermost = source.thing
        source.objects.append(replace(source, objects=[]))
    for found in FORMATS:
        if part(found.recognise)(source):
            inner = part(found.unwrap)(source) if found.unwrap else None
            return (found, source) if inner is None else identify(replace(inner, was_held=True))
    if source.is_object:
        kind = type(source.thing).__name__
        raise UnsupportedError(f"{kind} is not a model that dtbdd reads; pass a fitted model or a path")
    *most, last = (known.name for known in FORMATS if known.read and not known.read.startswith("native."))
    what = "unknown binary format" if source.document is None else "this JSON is not a model"
    raise UnsupportedError(f"{what}; dtbdd reads .dt text, its own snapshots, and {', '.join(most)} and {last} models")


def _find_reader(source: Source) -> tuple[Any, Source]:
    found, inner = identify(source)
    return part(found.read), inner
