"""A frame's column of the dtype category, given to a booster that lists no categories for it.

XGBoost takes the frame's own codes, which need not be the numbers that it was trained on. So does LightGBM if it was
trained on an array. Otherwise it raises, as CatBoost does.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from dtbdd.errors import InputError
from dtbdd.space.features import Kind, Lookup, Naming
from dtbdd.space.frames import Frame
from dtbdd.space.values import spell

if TYPE_CHECKING:
    from dtbdd.trees.model import Model

_BOOSTERS = "XGBoost", "LightGBM", "CatBoost"


def check_category_columns(model: "Model", frame: Frame, as_codes: Collection[int] = ()) -> None:
    """`frame` has a column for each feature. The model is known to get the right codes for those `as_codes`."""
    schema = model.schema
    if not _has_booster(model) or schema.unowned:
        return
    raises = schema.lookup is Lookup.POSITION and schema.naming is Naming.NAMES
    computed = {stage.column for stage in model.stages if stage.name != "Pipeline"}
    for at, (name, feature) in enumerate(zip(frame.names, schema.features, strict=True)):
        if name not in frame.own_codes or at in computed or at in as_codes:
            continue
        if feature.categories is not None or feature.garbled:
            continue
        if raises or feature.kind is not Kind.NOMINAL or not frame.own_codes[name]:
            raise InputError(
                f"the column {spell(name)} has the dtype category, but a model lists no categories for it, and would"
                " raise or take the frame's own codes; give the numbers that it was trained on, such as .cat.codes"
            )


def _has_booster(model: "Model") -> bool:
    """A wrapper or a pipeline may hand the column on as it is."""
    return model.library in (*_BOOSTERS, "scikit-learn") and any(name in model.source for name in _BOOSTERS)
