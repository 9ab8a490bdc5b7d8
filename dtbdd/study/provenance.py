"""What a report was made from: the files' hashes, dtbdd's version and the options."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

from dtbdd import files
from dtbdd.formats import mlflow
from dtbdd.formats.source import Source
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import plain_option
from dtbdd.tables import Table


def provenance(loaded: Sequence[Loaded], data: Any, options: dict[str, Any]) -> dict[str, Any]:
    left, right = (_file(own.source) for own in loaded)
    sources = {"left": left, "right": right, "data": None if data is None else _file(data)}
    options = options | {"all_rounds": any(own.all_rounds for own in loaded)}
    return {"version": _version(), **sources, "options": {name: plain_option(given) for name, given in options.items()}}


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("dtbdd")
    except metadata.PackageNotFoundError:  # It runs from a source tree.
        return "unknown"


def _file(source: Any) -> dict[str, str | None]:
    """An object has no path, and a pipe cannot be read twice. An MLflow folder stands for its model's file."""
    source = source.path if isinstance(source, Table) else source
    if isinstance(source, bytes | bytearray):
        return {"path": None, "sha256": hashlib.sha256(source).hexdigest()}
    if not isinstance(source, str | os.PathLike):
        return {"path": None, "sha256": None}
    with files.naming(source):
        path = (
            os.fspath(mlflow.unwrap(given).path or source) if mlflow.recognise(given := Source.of(source)) else source
        )
        if not os.path.isfile(path):
            return {"path": os.fspath(path), "sha256": None}
        with open(path, "rb") as file:
            return {"path": os.fspath(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
