"""CatBoost: its JSON and binary files, and its objects."""

from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import is_from


def recognise(source: Source) -> bool:
    is_json = source.has("oblivious_trees") or source.has("features_info")
    return is_json or source.data.startswith(b"CBM1") or is_from(source.thing, "catboost")
