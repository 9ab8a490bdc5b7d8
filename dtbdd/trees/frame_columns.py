"""Columns of a frame that a library reads otherwise than their values say. They are refused."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from dtbdd.errors import InputError
from dtbdd.space.features import Kind, Lookup, Naming
from dtbdd.space.frames import Frame
from dtbdd.space.values import spell

if TYPE_CHECKING:
    from dtbdd.trees.model import Model

_BOOSTERS = "XGBoost", "LightGBM", "CatBoost"


def has_odd_columns(model: "Model", frame: Frame) -> bool:
    """A quick look, before the columns are matched to features."""
    if frame.own_codes and _has_booster(model):
        return True
    return _encodes_words(model) and any(map(frame.holds_pandas_na, range(len(frame.names))))


def check_columns(model: "Model", frame: Frame, as_codes: Collection[int] = ()) -> None:
    """`frame` has a column for each feature. The model is known to get the right codes for those `as_codes`."""
    stepped = {stage.column for stage in model.stages if stage.name != "Pipeline"}
    for at, (name, feature) in enumerate(zip(frame.names, model.schema.features, strict=True)):
        if at in stepped and feature.categories and _encodes_words(model) and frame.holds_pandas_na(at):
            raise InputError(
                f"the column {spell(name)} has pd.NA among its words, which steps take otherwise than NaN, and which"
                " is not modelled; give the pipeline and dtbdd the dtype object, with NaN or None"
            )
        if name in frame.own_codes and at not in stepped and at not in as_codes and _misreads(model, at, frame):
            raise InputError(
                f"the column {spell(name)} has the dtype category, but a model lists no categories for it, and may"
                " raise or take the frame's own codes; give the plain numbers that its trees were trained on"
            )


def _misreads(model: "Model", at: int, frame: Frame) -> bool:
    """A `category` column without a list.

    XGBoost takes the frame's codes, as LightGBM does if it was trained on an array. Otherwise that raises, as does
    CatBoost.
    """
    schema, feature = model.schema, model.schema.features[at]
    if not _has_booster(model) or schema.unowned or feature.categories is not None or feature.garbled:
        return False
    raises = schema.lookup is Lookup.POSITION and schema.naming is Naming.NAMES
    return raises or feature.kind is not Kind.NOMINAL or not frame.own_codes[frame.names[at]]


def _has_booster(model: "Model") -> bool:
    """A wrapper or a pipeline may hand the column on as it is."""
    is_object = model.library in (*_BOOSTERS, "scikit-learn")
    return is_object and not model.gets_array and any(name in model.source for name in _BOOSTERS)


def _encodes_words(model: "Model") -> bool:
    return model.library == "scikit-learn" and any(model.schema.features[own.column].categories for own in model.stages)
