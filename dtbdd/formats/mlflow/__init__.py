"""MLflow model folders. The `MLmodel` file says which file holds the model, and how it is served."""

import os
from dataclasses import replace
from pathlib import Path

from dtbdd import files, limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.mlflow.serving import read_serving
from dtbdd.formats.source import Source
from dtbdd.space.values import spell

_INDEX = "MLmodel"
_INDEX_BYTES = 2**22
_FILE_KEYS = {"sklearn": "pickled_model", "xgboost": "data", "lightgbm": "data", "catboost": "data", "onnx": "data"}
# The flavours for which `pyfunc` goes by an entry of its own.
_PYFUNC_FILE_KEYS = {"sklearn": "model_path", "catboost": "data", "onnx": "data"}


def recognise(source: Source) -> bool:
    return source.path is not None and os.path.isfile(index_of(source.path))


def index_of(path: files.StrPath) -> Path:
    return _folder(path) / _INDEX


def unwrap(source: Source) -> Source:
    assert source.path is not None
    folder = _folder(source.path)
    index = _index(_inside(folder, _INDEX))
    flavours = index["flavors"]
    known = [name for name in _FILE_KEYS if name in flavours]
    if not known:
        raise UnsupportedError(
            f"this MLflow model has the flavours {', '.join(spell(str(name)) for name in flavours.names())[:200]}; "
            f"dtbdd reads {', '.join(_FILE_KEYS)}"
        )
    pyfunc = flavours.get("python_function", {})
    loader = pyfunc.get("loader_module", f"mlflow.{known[0]}").text()
    name = next((name for name in known if loader == f"mlflow.{name}"), None)
    if name is None:
        raise UnsupportedError("this MLflow model is served by code of its own, which is not modelled")
    file = flavours[name][_FILE_KEYS[name]].text()
    if name in _PYFUNC_FILE_KEYS:
        file = pyfunc.get(_PYFUNC_FILE_KEYS[name], file).text()
    path = _inside(folder, file)
    if path.name == _INDEX:
        raise InputError(f"{_INDEX} names itself as the model")
    serving = read_serving(index, name)
    # MLflow loads the class that was saved, and a bare Booster ignores its best iteration.
    booster = name == "xgboost" and serving.is_booster
    return replace(source, path=path, all_rounds=source.all_rounds or booster, serving=serving)


def _folder(path: files.StrPath) -> Path:
    given = Path(path)
    return given.parent if given.name == _INDEX and not os.path.isdir(given) else given


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not name.isprintable() or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise InputError(f"{spell(name[:200])} leads out of the model's folder")
    if not os.path.isfile(path):
        raise InputError(f"{_INDEX} names {spell(name[:200])}, which is no model file in the folder")
    return path


def _index(path: Path) -> Entry:
    import yaml

    text = files.read_text(path)
    limits.check(len(text), _INDEX_BYTES, f"characters in {_INDEX}")
    try:
        # The base loader builds only strings, lists and dicts, and merges no aliases.
        return Entry(yaml.load(text, yaml.BaseLoader), _INDEX)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{_INDEX}{place}: the YAML is damaged or nested too deeply") from error
