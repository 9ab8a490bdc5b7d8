"""The migration of release 0.1's snapshots and pickles, which hold some facts only in a model's source and notes.

Nothing else may parse those texts. The names and phrases here are that release's, and never change.
"""

import copy
from dataclasses import replace
from typing import Any

from dtbdd.space.features import Kind, Lookup, Naming
from dtbdd.trees.model import Model
from ensembles.additive import Additive


def implied(model: Model) -> dict[str, Any]:
    """The fields of the schema and of a sum that the release did not store, as its texts imply them."""
    library = model.source.partition(" ")[0]
    lookup = Lookup.POSITION if library == "LightGBM" else Lookup.CHECKED
    if library in ("CatBoost", "ONNX"):
        lookup = Lookup.NAME if model.schema.naming is Naming.NAMES else Lookup.POSITION
    facts = {"lookup": lookup, "frame_codes": library in ("LightGBM", "XGBoost")}
    facts["stock_export"] = library == "ONNX"
    if isinstance(model, Additive):  # onnxruntime shows [-s, s] where it cuts a lone score at 0 and not at a half.
        lone = library == "ONNX" and model.outputs == 1 and model.link.name == "identity"
        facts["opposite"] = lone and model.rule is not None and model.rule.cut == 0
        facts["stopped_early"] = any(note.startswith("stops at its best iteration") for note in model.notes)
    return facts


def completed(model: Model, stored: dict[str, Any]) -> Model:
    """`model` with the facts that were `stored`, and the implied ones for the rest."""
    facts, features = implied(model) | stored, model.schema.features
    if not any(f.garbled for f in features) and any(note.startswith("XGBoost garbled") for note in model.notes):
        features = tuple(replace(f, garbled=f.kind is Kind.NOMINAL and f.categories is None) for f in features)
    schema = replace(model.schema, features=features, lookup=facts.pop("lookup"), frame_codes=facts.pop("frame_codes"))
    model = copy.copy(model)
    vars(model).update(facts, schema=schema)
    return model


def of_pickle(model: Model) -> Model:
    return model if "lookup" in vars(model.schema) else completed(model, {})
