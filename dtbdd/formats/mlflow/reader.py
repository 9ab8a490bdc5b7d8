"""The model in an MLflow folder, as `pyfunc` serves it."""

from dataclasses import replace

from dtbdd.errors import UnsupportedError
from dtbdd.formats.mlflow.columns import behind_signature
from dtbdd.formats.mlflow.serving import Serving
from dtbdd.formats.source import Source
from dtbdd.trees.model import SERVED_AS_LABELS, SERVED_AS_SCORES, Model
from ensembles.additive import Additive
from ensembles.links import Link


def served(model: Model, source: Source) -> Model:
    """`model` is the reading of `source`, whose notes are told what is handed back."""
    serving = source.serving
    assert serving is not None
    if serving.method == "predict_proba" and not hasattr(source.thing, "predict_proba"):
        raise UnsupportedError("this MLflow model is served by predict_proba, which its estimator does not have")
    if serving.signature.inputs and _needs_categorical_frames(model, source):
        raise UnsupportedError(
            "the model takes a data frame's own categories, which no signature lets through; give the model's own file"
        )
    model = _as_loaded(behind_signature(model, source), serving)
    if serving.flavour != "onnx":  # All outputs of a graph are handed back.
        source.notes += (SERVED_AS_LABELS if _gives_labels(model, serving) else SERVED_AS_SCORES,)
    return model


def _needs_categorical_frames(model: Model, source: Source) -> bool:
    if source.last_steps:
        from dtbdd.formats.sklearn.pipelines import categorical_columns

        return bool(categorical_columns(source))
    return bool(model.schema.unowned) or any(feature.coded or feature.garbled for feature in model.schema.features)


def _as_loaded(model: Model, serving: Serving) -> Model:
    """A booster's file alone leaves open which class runs it, and how."""
    if not isinstance(model, Additive) or not model.any_class:
        return model
    model = replace(model, any_class=False)
    if serving.margins:
        notes = (*model.notes, "gives raw margins, by its signature's default for output_margin")
        return replace(model, link=Link(), classes=None, rule=None, indexed=False, notes=notes)
    if serving.kind in ("CatBoost", "CatBoostRanker") and model.link != Link():
        notes = (*model.notes, f"gives raw scores, as the class {serving.kind} does")
        return replace(model, link=Link(), opposite=model.classes is not None and model.outputs == 1, notes=notes)
    return model


def _gives_labels(model: Model, serving: Serving) -> bool:
    if model.classes is None or serving.method == "predict_proba" or serving.kind == "CatBoost":
        return False
    if serving.is_booster:
        return isinstance(model, Additive) and model.link.name in ("argmax", "step")
    return True
