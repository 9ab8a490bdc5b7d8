"""Python can be handed a table in several ways: float32 as NumPy's or as its own floats, and gaps as NaN or None."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from dtbdd.errors import UnsupportedError
from dtbdd.formats.ports.readings import is_same_on_float32
from dtbdd.space.caveats import Caveat
from dtbdd.space.values import absent_among, spell
from dtbdd.trees.calls import stated_floats
from dtbdd.trees.dialects import first_parting
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

_WAYS_OUT = "put float(...) round its inputs, or state with --floats which it gets"
_ONLY_FLOATS = "put float(...) round its inputs, or state with --floats python that it gets Python's floats"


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


def _read_for_floats_only(rows: "UserRows", models: Sequence[Model]) -> list[int]:
    """The sides of the models that may get NumPy's float32 from these rows, and are run on them as on floats."""
    if rows.is_cast or rows.scope.stated.dtype == "float32":
        return []
    sides = [side for side, model in enumerate(models) if rounds(model)]
    return [side for side in sides if not rows.in_float32.isdisjoint(rows.scope.columns_of(side).tolist())]


def about_other_floats(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """For a proof about just one kind of floats."""
    is_open = rows.scope.stated.dtype == "float32" and any(map(has_two_calls, models))
    if is_open or _read_for_floats_only(rows, models):
        way_out = _WAYS_OUT if is_open else _ONLY_FLOATS
        detail = f"The data has float32, and NumPy's float32 rounds the function's constants; {way_out}."
        yield Caveat("numpy", detail, "--floats python")


def about_other_calls(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """For a proof around the rows, which is about one call."""
    yield from about_other_floats(rows, models)
    for side, model in enumerate(models):
        variants = model.port.variants.values() if model.port is not None else ()
        nones = {name for variant in variants for name in variant.port.none_in}
        for name, at in zip(model.schema.names, rows.scope.columns_of(side).tolist(), strict=True):
            if name in nones and (absent_among(rows.columns[at]) & ~rows.excluded).any():
                detail = f"The data has gaps in {spell(name)}, where the function tells None from NaN."
                yield Caveat("call", detail, "--no-missing")
                return


def about_parting_rows(rows: "UserRows", models: Sequence[Model]) -> Iterator[Caveat]:
    """For what is said of these very rows."""
    for side in _read_for_floats_only(rows, models):
        model = models[side]
        if unmodelled := list(about_unmodelled([model])):
            yield from unmodelled
        elif row := first_parting(model, model.on_frames("float32"), rows.count, partial(rows.encoded, side)):
            detail = f"On row {row}, the function answers otherwise for NumPy's float32; {_ONLY_FLOATS}."
            yield Caveat("numpy", detail, "--floats python")


def refuse_two_calls(model: Model, dtype: str | None) -> None:
    """For all that takes a model as one function on inputs of this type."""
    if dtype == "float32" and has_two_calls(model):
        raise UnsupportedError(
            "on float32 numbers this is two functions, as NumPy's round its constants and Python's floats do not; "
            + _WAYS_OUT
        )
