"""Pickle and joblib files, which run code when they are opened."""

import io
import pickle
import re
import warnings
from dataclasses import replace
from typing import Any

from dtbdd.errors import DependencyError, InputError, UsageError
from dtbdd.formats.source import Source

_PICKLE = re.compile(rb"\x80[\x02-\x05]|\(?l?(?:p0\n)?c(?:copy_?reg\n_reconstructor|catboost\.core\n\w+)\n")


def recognise(source: Source) -> bool:
    return bool(_PICKLE.match(source.data))


def unpickle(source: Source) -> Source:
    """The object in the file, with notes on versions that do not match."""
    if source.path is None:
        raise UsageError("these bytes are a pickle; unpickle them yourself, or pass the file's path")
    if not source.trust_pickle:
        raise UsageError(
            "a pickle or joblib file runs code when opened; if you trust it, pass --trust-pickle (trust_pickle=True)"
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            thing = _load(source.data)
        except ModuleNotFoundError as error:
            package = (error.name or "").replace("sklearn", "scikit-learn", "." not in (error.name or ""))
            raise DependencyError(
                f"the pickle needs {package}: install the versions that the model was saved with"
            ) from error
        except Exception as error:  # The file's own code may raise anything.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise InputError(f"the pickle is damaged, or from another version of its library ({cause})") from error
    versions = {getattr(warning.message, "original_sklearn_version", None) for warning in caught} - {None}
    notes = tuple(f"saved by scikit-learn {version}, read as the installed one runs it" for version in versions)
    return replace(source, thing=thing, path=None, notes=notes)


def _load(data: bytes) -> Any:
    if b"joblib.numpy_pickle" not in data:
        return pickle.loads(data)
    import joblib

    return joblib.load(io.BytesIO(data))
