"""XGBoost: its files and objects, and those of its files that are refused."""

import contextlib
import json
import re

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from

_UBJSON = re.compile(rb"\{(?:[LlI]\x00|[iU][\x00-\x1f]|[$#])")
_LEGACY = rb"binf|CONFIG-offset:|(?s:.{137}\x00{7}[\w:]{1,40}(?:\x06\x00{7}gbtree|\x04\x00{7}dart|\x08\x00{7}gblinear))"
_DUMP = r'booster\[0\]:|0:(?:\[.*\] yes=|leaf=)|\s*\[\s*\{\s*"nodeid"'


def is_legacy(source: Source) -> bool:
    return b"\0" in source.data[:4096] and bool(re.match(_LEGACY, source.data))


def recognise(source: Source) -> bool:
    if _UBJSON.match(source.data) and b"\0" in source.data and not source.data.startswith(b"{\0"):
        from dtbdd.formats.xgboost import ubjson

        source.document = ubjson.loads(source.data)
    elif source.text.startswith('{"learner":'):
        with contextlib.suppress(ValueError, RecursionError):  # An error's place is counted in the whole text.
            source.document = json.loads(_without_statistics(source.text))
    if re.match(_DUMP, source.text) or source.has("nodeid"):
        raise UnsupportedError(
            "an XGBoost dump leaves out the base score and the objective; use save_model('model.json')"
        )
    if source.has("Model") and source.has("Config"):  # What XGBoost's checkpoints and pickles hold.
        source.document = source.document["Model"]
        return True
    return source.has("learner") or is_from(source.thing, "xgboost")


def _without_statistics(text: str) -> str:
    """XGBoost's JSON with its training statistics emptied, which are most of the time that parsing takes."""
    vector_leaves = re.search(r'"size_leaf_vector"(?!:"[01]")', text)
    keys = "loss_changes|sum_hessian|parents" + ("" if vector_leaves else "|base_weights")
    return re.sub(rf'("(?:{keys})":\[)[-.,0-9E]*\]', r"\1]", text)
