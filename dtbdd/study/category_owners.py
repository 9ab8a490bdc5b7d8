"""LightGBM's file lists categories without their columns, and a table without the dtype category does not tell."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.categories import OWNERS_IN_DOUBT, has_unplaced_lists, recodes_numbers
from dtbdd.space.caveats import Caveat
from dtbdd.space.frames import as_frame
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


def _leaves_open(model: Model, table: Any, stated: str | None) -> bool:
    """Words show their column. Numbers that are not their own codes could be read in the wrong one without an error."""
    lists = model.schema.unowned
    if stated == "code" or not recodes_numbers(lists):
        return False
    frame = as_frame(table)
    return frame is not None and len(frame.categorical) != len(lists)


def check_owners(model: Model, table: Any, stated: str | None, columns: Callable[[], Sequence[Any]]) -> None:
    """Refuse a table in which a column that is read as it stands may hold a list's values."""
    if not _leaves_open(model, table, stated):
        return
    takes_codes = has_unplaced_lists(model.schema)
    if stated == "value" and not takes_codes:
        return
    held = list(zip(model.schema.features, map(_values, columns()), strict=True))
    has_unlisted = any(own.coded and not values <= set(own.codes) for own, values in held)
    if not (takes_codes or has_unlisted or OWNERS_IN_DOUBT in model.notes):
        return
    lists = [set(values) for values in model.schema.unowned if recodes_numbers([values])]
    for feature, values in held:
        if not feature.coded and values and any(values <= listed for listed in lists):
            remedy = "if the table has codes, say --categories code"
            if not takes_codes:
                remedy = "if just the model's categorical columns had that dtype, say --categories value"
            raise UsageError(
                f"the model's file does not say which columns are categories, and {spell(feature.name)} could be one; "
                f"give a frame or a Parquet file with the dtype category, or, {remedy}"
            )


def about_owners(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    unplaced = (model for model in models if has_unplaced_lists(model.schema))
    if any(_leaves_open(model, rows.table, rows.scope.stated.categories) for model in unplaced):
        detail = "The file does not say which columns are categories, so the data's numbers were taken as codes."
        yield Caveat("codes", detail, "--categories code")


def _values(column: Any) -> set[Value]:
    return {value for value in np.asarray(column).ravel().tolist() if value == value and value is not None}
