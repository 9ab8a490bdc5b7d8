"""Pickle and joblib files, which run code when they are opened."""

import io
import pickle
import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dtbdd.errors import DependencyError, Error, InputError, UsageError
from dtbdd.formats.bundles import Unpacked, lone_model
from dtbdd.formats.quiet import catching_warnings
from dtbdd.formats.source import Source

_PICKLE = re.compile(rb"\x80[\x02-\x05]|\(dp0\nV|\(?l?(?:p0\n)?c(?:copy_?reg\n_reconstructor|catboost\.core\n\w+)\n")
_SKLEARN_VERSION = re.compile(rb"_sklearn_version.{1,12}?(\d+\.\d+(?:\.\d+|\.dev\d|rc\d)?)", re.DOTALL)
_OF_COUNTS = re.compile(r"0\.|1\.[0-3]\.")  # The versions of scikit-learn whose leaves hold counts.
_XGBOOST_VERSION = re.compile(rb'version(?:":\s*\[(\d+),\s*(\d+),\s*(\d+)\]|\[#L\0{7}\x03i(.)i(.)i(.))', re.DOTALL)
_OWN_NAME = re.compile(r"Can't get attribute '([\w.]+)' on <module '([\w.]+)'")
_LIBRARIES = {"scikit-learn", "sklearn", "xgboost", "lightgbm", "catboost", "numpy", "scipy", "pandas", "joblib"}


def recognise(source: Source) -> bool:
    return bool(_PICKLE.match(source.data))


def unpickle(source: Source) -> Source:
    return opened(source, "pickle", _load)


def opened(source: Source, kind: str, load: Callable[[bytes], Any]) -> Source:
    """The model that `load` builds from a trusted file, with notes on versions that do not match."""
    if source.path is None:
        raise UsageError(f"these bytes are a {kind}; open them yourself, or pass the file's path")
    if not source.trust_pickle:
        what = "a pickle or joblib file runs" if kind == "pickle" else f"a {kind} can run"
        raise UsageError(f"{what} code when opened; if you trust it, pass --trust-pickle (trust_pickle=True)")
    with catching_warnings() as caught:
        warnings.simplefilter("always")
        try:
            thing = load(source.data)
        except Error:
            raise
        except ModuleNotFoundError as error:
            package = (error.name or "").replace("sklearn", "scikit-learn", "." not in (error.name or ""))
            if package.partition(".")[0] not in _LIBRARIES:
                raise DependencyError(
                    f"the {kind} needs the module {package}: install it, or if it is your own, put the folder that "
                    f"holds {package.partition('.')[0]} on the path, as in PYTHONPATH=src dtbdd ..."
                ) from error
            versions = " and ".join(_other_versions(source.data)) or "the versions"
            raise DependencyError(
                f"the {kind} needs {package}: install {versions} that the model was saved with"
            ) from error
        except Exception as error:  # The file's own code may raise anything.
            lacking = _OWN_NAME.search(str(error))
            if lacking and lacking[2].partition(".")[0] not in _LIBRARIES:
                raise DependencyError(f"the {kind} needs {_own_code(lacking[1], lacking[2])}") from error
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            if versions := " and ".join(_other_versions(source.data)):
                raise InputError(
                    f"the {kind} was saved by {versions}, and the installed version cannot open it ({cause})"
                ) from error
            raise InputError(f"the {kind} is damaged, or from another version of its library ({cause})") from error
    warned = {getattr(warning.message, "original_sklearn_version", None) for warning in caught} - {None}
    others = [other for other in _other_versions(source.data) if other.startswith("XGBoost")]
    thing, notes, beside = Unpacked(thing) if source.whole else lone_model(thing)
    for version in sorted(map(str, warned)):
        if _OF_COUNTS.match(version):
            from dtbdd.formats.sklearn.counts import divide_counts

            divide_counts(thing)
            notes += (f"saved by scikit-learn {version}, whose leaves hold counts, and read as that version runs it",)
        else:
            others.append(f"scikit-learn {version}")
    notes += tuple(f"saved by {other}, read as the installed one runs it" for other in others)
    return replace(source, thing=thing, path=None, notes=notes, beside=beside)


def _own_code(name: str, module: str) -> str:
    if module.rpartition(".")[2] != "__main__":  # Under `python -m`, the running script has its package's name.
        return f"{name} of the module {module}, which lacks it; put the version that saved it first on PYTHONPATH"
    return (
        f"{name}, which the script or notebook that saved it defined; move that into a module, save the model again, "
        "and put the module's folder on the path, as in PYTHONPATH=src dtbdd ..."
    )


def _load(data: bytes) -> Any:
    if b"joblib.numpy_pickle" not in data:
        return pickle.loads(data)
    import joblib

    return joblib.load(io.BytesIO(data))


def _other_versions(data: bytes) -> list[str]:
    """The libraries that left their version in a pickle, unless that is the one in use. LightGBM leaves none."""
    saved = {}
    if found := _SKLEARN_VERSION.search(data):
        saved["scikit-learn", "sklearn"] = found[1].decode()
    if b"xgboost.core" in data:
        if found := _XGBOOST_VERSION.search(data):
            numbers = map(int, found.groups()[:3]) if found[1] else map(ord, found.groups()[3:])
            saved["XGBoost", "xgboost"] = ".".join(map(str, numbers))
        elif re.search(rb"\x06\0{7}gbtree|\x04\0{7}dart", data):
            saved["XGBoost", "xgboost"] = "0.90 or older"
    return [
        f"{name} {version}"
        for (name, module), version in saved.items()
        if not getattr(sys.modules.get(module), "__version__", "").startswith(version)
    ]
