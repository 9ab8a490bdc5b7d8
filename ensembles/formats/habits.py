"""What follows from a model's library alone. A snapshot stores these facts only where a model departs from them."""

from dataclasses import replace

from dtbdd.space.features import Lookup, Naming, Schema
from ensembles.additive import Additive


def with_habits(schema: Schema, source: str) -> Schema:
    """`schema` with the way in which the library that `source` begins with takes a data frame."""
    library = source.partition(" ")[0]
    lookup = Lookup.POSITION if library == "LightGBM" else Lookup.CHECKED
    if library in ("CatBoost", "ONNX"):
        lookup = Lookup.NAME if schema.naming is Naming.NAMES else Lookup.POSITION
    return replace(schema, lookup=lookup, frame_codes=library in ("LightGBM", "XGBoost"))


def is_opposite(model: Additive) -> bool:
    """Whether onnxruntime would show [-s, s]. It does so where it cuts a lone score at 0 and not at a half."""
    lone = model.source.startswith("ONNX") and model.outputs == 1 and model.link.name == "identity"
    return lone and model.rule is not None and model.rule.cut == 0
