"""LightGBM: its text models and its objects."""

import re

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from


def recognise(source: Source) -> bool:
    if source.has("tree_info"):
        raise UnsupportedError("LightGBM's JSON dump changes some thresholds; use save_model('model.txt')")
    return bool(re.match(r"\s*tree[ \t]*\n\s*(?:version|num_class)=", source.text)) or is_from(source.thing, "lightgbm")
