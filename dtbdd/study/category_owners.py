"""LightGBM's file lists categories without their columns, and a table without the dtype category does not tell."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dtbdd.space.categories import recodes_numbers
from dtbdd.space.caveats import Caveat
from dtbdd.space.frames import as_frame
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


def about_owners(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """Words show their column. Numbers that are not their own codes could be read in the wrong one without an error."""
    frame, stated = as_frame(rows.table), rows.scope.stated.categories
    for side, model in enumerate(models):
        lists, features = model.schema.unowned, model.schema.features
        if frame is None or stated == "code" or not recodes_numbers(lists) or len(frame.categorical) == len(lists):
            continue
        owners = [at for at, feature in enumerate(features) if feature.coded]
        if len(owners) < len(lists):
            detail = "The file does not say which columns are categories, so the data's numbers were taken as codes."
            yield Caveat("codes", detail, "--categories code")
            continue
        held = [_values(rows, at) for at in rows.scope.columns_of(side).tolist()]
        plain = [values for at, values in enumerate(held) if at not in owners]
        for at in owners if stated is None else ():
            listed = set(features[at].categories or ())
            if not held[at] <= listed and any(values <= listed for values in plain):
                detail = (
                    f"The data has unlisted values in {spell(features[at].name)}, which was taken to own a list of"
                    " categories that fits another column."
                )
                yield Caveat("codes", detail, "--categories value")


def _values(rows: "UserRows", column: int) -> set[Value]:
    return {value for value in rows.columns[column].tolist() if value == value}
