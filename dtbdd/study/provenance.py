"""What a report was made from: the files' hashes, dtbdd's version and the options."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

from dtbdd import files
from dtbdd.formats import mlflow
from dtbdd.formats.source import Source
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.options import plain_option
from dtbdd.version import VERSION


def provenance(loaded: Sequence[Loaded | Unread], data: Any, options: dict[str, Any]) -> dict[str, Any]:
    options = options | {"all_rounds": any(own.all_rounds for own in loaded)}
    if any(own.mean for own in loaded):
        options["mean"] = True
    plain = {name: plain_option(given) for name, given in options.items()}
    return {"version": VERSION, **hashed_files(loaded, data), "options": plain}


def hashed_files(loaded: Sequence[Loaded | Unread], data: Any) -> dict[str, Any]:
    """The `path` and the `sha256` of the "left" model, of the "right" one if there is one, and of the "data"."""
    found = {side: _model_files(own) for side, own in zip(("left", "right"), loaded, strict=False)}
    if data is None:
        return found | {"data": None}
    from dtbdd.tables import Table

    return found | {"data": _file(data.path if isinstance(data, Table) else data)}


def _model_files(given: Loaded | Unread) -> dict[str, Any]:
    found: dict[str, Any] = _file(given.source)
    return found if given.front is None else found | {"front": _file(given.front)}


def path_of(hashed: dict[str, Any] | None, side: str) -> str:
    return (hashed[side]["path"] or "") if hashed else ""


def _file(source: Any) -> dict[str, str | None]:
    """An object has no path, and a pipe cannot be read twice. Of an MLflow folder, two files decide the answers."""
    if isinstance(source, bytes | bytearray):
        return {"path": None, "sha256": hashlib.sha256(source).hexdigest()}
    if not isinstance(source, str | os.PathLike):
        return {"path": None, "sha256": None}
    with files.naming(source):
        if not mlflow.recognise(given := Source.of(source)):
            return {"path": os.fspath(source), "sha256": _digest(source)}
        path = mlflow.unwrap(given).path or source
        return {"path": os.fspath(path), "sha256": _digest(path), "mlmodel_sha256": _digest(mlflow.index_of(source))}


def _digest(path: files.StrPath) -> str | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
