"""Python gets a table's float32 numbers as NumPy's, which round its constants, or as its own floats, which do not."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from dtbdd.errors import UnsupportedError
from dtbdd.formats.ports.readings import is_same_on_float32, stated_floats
from dtbdd.space.caveats import Caveat
from dtbdd.trees.dialects import first_parting
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

WAYS_OUT = "put float(...) round its inputs, or state with --floats which it gets"


def rounds(model: Model) -> bool:
    """Whether it is Python that may be another function on NumPy's float32."""
    return model.is_python and not is_same_on_float32(model)


def has_two_calls(model: Model) -> bool:
    """Whether float32 numbers leave open which function it is."""
    return stated_floats(model) is None and rounds(model)


def declares_doubles(model: Model) -> bool:
    """Whether it is a text or a graph that takes no float32 as it is, so that a table has to be cast for it."""
    if model.is_python or not (model.is_port or model.is_graph or model.source == "notation"):
        return False
    return not any(feature.float32 for feature in model.schema.features)


def about_unmodelled(models: Sequence[Model]) -> Iterator[Caveat]:
    for model in models:
        try:
            if model.is_python:
                model.on_frames("float32")
        except UnsupportedError as error:
            yield Caveat("numpy", f"O{str(error)[1:]}; put float(...) round the inputs.", "--floats python")


def _given_float32(rows: "UserRows", models: Sequence[Model]) -> list[int]:
    """The sides of the models that may get float32 numbers of these rows in another way than they are read for."""
    dtype = rows.scope.stated.dtype
    if dtype is not None:
        return [side for side, model in enumerate(models) if dtype == "float32" and has_two_calls(model)]
    sides = [side for side, model in enumerate(models) if rounds(model)]
    return [side for side in sides if not rows.in_float32.isdisjoint(rows.scope.columns_of(side).tolist())]


def about_other_call(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """For a proof about just one of the two calls."""
    if _given_float32(rows, models):
        detail = f"The data has float32, and NumPy's float32 rounds the function's constants; {WAYS_OUT}."
        yield Caveat("numpy", detail, "--floats python")


def about_parting_rows(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """For what is said of these very rows."""
    for side in _given_float32(rows, models):
        model = models[side]
        if unmodelled := list(about_unmodelled([model])):
            yield from unmodelled
        elif row := first_parting(model, model.on_frames("float32"), rows.count, partial(rows.encoded, side)):
            detail = f"On row {row}, the function answers otherwise for NumPy's float32 than for floats; {WAYS_OUT}."
            yield Caveat("numpy", detail, "--floats python")
