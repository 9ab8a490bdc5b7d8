"""What follows from a model's library alone. A snapshot stores these facts only where a model departs from them."""

import copy
from dataclasses import replace

from dtbdd.space.features import Kind, Lookup, Naming, Schema
from dtbdd.trees.model import Model
from ensembles.additive import Additive


def with_habits(schema: Schema, source: str) -> Schema:
    """`schema` with the way in which the library that `source` begins with takes a data frame."""
    library = source.partition(" ")[0]
    lookup = Lookup.POSITION if library == "LightGBM" else Lookup.CHECKED
    if library in ("CatBoost", "ONNX"):
        lookup = Lookup.NAME if schema.naming is Naming.NAMES else Lookup.POSITION
    return replace(schema, lookup=lookup, frame_codes=library in ("LightGBM", "XGBoost"))


def with_garbled(schema: Schema, notes: tuple[str, ...]) -> Schema:
    """`schema` with its garbled features marked, if only a note tells of them."""
    if any(f.garbled for f in schema.features) or not any(note.startswith("XGBoost garbled") for note in notes):
        return schema
    marked = (replace(f, garbled=f.kind is Kind.NOMINAL and f.categories is None) for f in schema.features)
    return replace(schema, features=tuple(marked))


def completed(model: Model) -> Model:
    """A model that was pickled without these facts, with them."""
    model = copy.copy(model)
    object.__setattr__(model, "schema", with_garbled(with_habits(model.schema, model.source), model.notes))
    if isinstance(model, Additive):
        object.__setattr__(model, "opposite", is_opposite(model))
    return model


def is_opposite(model: Additive) -> bool:
    """Whether onnxruntime would show [-s, s]. It does so where it cuts a lone score at 0 and not at a half."""
    lone = model.source.startswith("ONNX") and model.outputs == 1 and model.link.name == "identity"
    return lone and model.rule is not None and model.rule.cut == 0
