"""What a report was made from: the files' hashes, dtbdd's version and the options."""

import hashlib
import os
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.formats import mlflow
from dtbdd.formats.source import Source
from dtbdd.space.domain import Domain, domain_settings
from dtbdd.tables import Table


def provenance(a: Any, b: Any, data: Any, options: dict[str, Any]) -> dict[str, Any]:
    sources = {"left": _file(a), "right": _file(b), "data": None if data is None else _file(data)}
    return {"version": _version(), **sources, "options": {name: _plain(given) for name, given in options.items()}}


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


def _plain(given: Any) -> Any:
    if isinstance(given, Domain):
        return domain_settings(given)
    if isinstance(given, np.generic | np.ndarray):
        return given.tolist()
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [*map(_plain, given)]
    return float(given) if isinstance(given, Real) and not isinstance(given, int) else given
