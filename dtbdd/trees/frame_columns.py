"""Columns of a frame that a library reads otherwise than their values say. They are refused."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.errors import InputError
from dtbdd.space import alike
from dtbdd.space.features import Kind, Lookup, Naming
from dtbdd.space.frames import Frame
from dtbdd.space.values import spell

if TYPE_CHECKING:
    from dtbdd.trees.model import Model

_BOOSTERS = "XGBoost", "LightGBM", "CatBoost"


def has_odd_columns(model: "Model", frame: Frame) -> bool:
    """A quick look, before the columns are matched to features."""
    if frame.own_codes and unlisted_columns(model):
        return True
    return _encodes_words(model) and any(map(frame.holds_pandas_na, range(len(frame.names))))


def check_columns(model: "Model", frame: Frame, as_codes: Collection[int] = ()) -> None:
    """`frame` has a column for each feature. The model is known to get the right codes for those `as_codes`."""
    stepped = _stepped(model) if _encodes_words(model) else set()
    unlisted = unlisted_columns(model).difference(as_codes)
    for at, (name, feature) in enumerate(zip(frame.names, model.schema.features, strict=True)):
        if at in stepped and feature.categories and frame.holds_pandas_na(at):
            raise InputError(
                f"the column {spell(name)} has pd.NA among its words, which steps take otherwise than NaN, and which"
                " is not modelled; give the pipeline and dtbdd the dtype object, with NaN or None"
            )
        if name in frame.own_codes and at in unlisted and not (frame.own_codes[name] and _takes_codes(model, at)):
            raise InputError(
                f"the column {spell(name)} has the dtype category, but a model lists no categories for it, and may"
                " raise or take the frame's own codes; give the plain numbers that its trees were trained on"
            )


def unlisted_columns(model: "Model") -> frozenset[int]:
    """Those that reach a booster in a frame's own type, and for which it lists no categories."""
    if model.handed_on is not None:
        return model.handed_on
    is_object = model.library in (*_BOOSTERS, "scikit-learn")
    if not is_object or not any(name in model.source for name in _BOOSTERS) or model.schema.unowned:
        return frozenset()
    unlisted = alike.each(model.schema.features, lambda own: own.categories is None and not own.garbled)
    return frozenset(np.flatnonzero(unlisted).tolist()) - _stepped(model)  # A pipeline's snapshot says no more.


def _takes_codes(model: "Model", at: int) -> bool:
    """Of a `category` column without a list. CatBoost raises on that, as LightGBM does if trained on a frame."""
    schema = model.schema
    raises = schema.lookup is Lookup.POSITION and schema.naming is Naming.NAMES
    return schema.frame_codes and schema.features[at].kind is Kind.NOMINAL and not raises


def _stepped(model: "Model") -> set[int]:
    return {stage.column for stage in model.stages if stage.name != "Pipeline"}


def _encodes_words(model: "Model") -> bool:
    return model.library == "scikit-learn" and any(model.schema.features[own.column].categories for own in model.stages)
