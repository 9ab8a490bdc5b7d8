"""The ways in which an ordinary table can reach the models. Each makes other trees of them, or other inputs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.space.caveats import Caveat
from dtbdd.space.cutting import cut_scope
from dtbdd.space.domain import Domain, Range
from dtbdd.space.features import MISSING_WORD, Feature
from dtbdd.space.frame_types import IN_INT64, RAISES_ON_INT64, peer_groups
from dtbdd.space.scope import Scope
from dtbdd.space.splits import Splits
from dtbdd.space.values import Value, spell
from dtbdd.study import python_calls
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.nones import none_codes
from dtbdd.trees.port import OTHER_CALLS, in_every_reading
from dtbdd.trees.routing import has_silence


@dataclass(frozen=True, eq=False)
class Reading:
    """The models as they run on some tables, and the inputs that those hold.

    `frame` is their type, unless it is float64 or the user's choice. In the column `none_in`, NaN stands for None.
    """

    models: tuple[Model, ...]
    domain: Domain
    frame: str | None = None
    none_in: str | None = None
    variant: str | None = None  # The dialect, or the way to call a function, in which ports are read.
    as_python_floats: bool = False  # Python gets the float32 numbers as its own floats.
    is_mixed: bool = False  # Some steps compute in float32 and others do not, as on the user's table.

    @classmethod
    def of(cls, models: Sequence[Model], domain: Domain, frame: str | None = None) -> "Reading":
        return cls(tuple(model.on_frames(domain.dtype) for model in models), domain, frame)

    @cached_property
    def scope(self) -> Scope:
        return Scope([model.schema for model in self.models], self.domain)

    @property
    def is_in_snapshots(self) -> bool:
        """Those hold neither None among words nor the other functions that a port is, nor the names of its outputs."""
        is_rearranged = any(model.port is not None and model.port.is_rearranged for model in self.models)
        return self.none_in is None and self.variant is None and not is_rearranged and not self.is_mixed

    def within(self, domain: Domain) -> "Reading":
        return replace(self, domain=domain)

    def left_out(self, reason: str) -> Caveat | None:
        """For a further reading that is not proved: why, and the option that leaves it out."""
        if self.variant in ("sqlite", "postgres"):
            return Caveat("dialect", f"In the dialect {self.variant}, {reason}.", "--dialect duckdb")
        if self.as_python_floats:
            return Caveat("call", f"Called with {self.variant}, {reason}.", "--floats numpy")
        if self.variant is not None:
            return Caveat("call", f"Called with {self.variant}, {reason}.")
        if self.none_in is not None:
            return Caveat("none", f"With None in {spell(self.none_in)}, {reason}.", "--no-missing")
        if self.frame is not None:
            detail = f"A model computes in its frame's type, and on {self.frame} frames {reason}."
            return Caveat("frames", detail, "--dtype float64")
        return None

    @cached_property
    def nones(self) -> set[int]:
        """The columns whose missing value Python gets as None."""
        found: set[int] = set()
        for side, model in enumerate(self.models):
            if model.port is not None and model.port.none_in:
                columns = zip(model.schema.names, self.scope.columns_of(side).tolist(), strict=True)
                found.update(at for name, at in columns if name in model.port.none_in)
        return found

    @cached_property
    def may_raise(self) -> bool:
        """Whether it is a further call in which Python raises on some rows, as an unguarded test does on None."""
        if self.variant is None or not any(model.is_python and model.silent is not None for model in self.models):
            return False
        return has_silence(self.models, self.domain)

    def as_given(self, named: dict[str, Value]) -> dict[str, Any]:
        """An input of this reading, as it stands in the user's table."""
        nones = {self.none_in, *(self.scope.names[at] for at in self.nones)}
        return {name: None if name in nones and value != value else value for name, value in named.items()}


def refuse_raising(readings: Iterable[Reading], what: str) -> None:
    for reading in readings:
        if reading.may_raise:
            remedy = "--no-missing or --domain" if reading.domain.admits_missing else "--domain"
            raise ScopeError(
                f"called with {reading.variant}, a function raises on some inputs, and {what} needs an answer for "
                f"each; leave those out with {remedy}"
            )


def in_float64(reading: Reading) -> Reading:
    """All numbers, where a model tells more of them apart than float32 holds."""
    if not reading.scope.narrows_to_float32:
        return reading
    return Reading(reading.models, replace(reading.domain, dtype="float64"))


def in_other_variants(reading: Reading) -> Iterator[Reading]:
    """A query can be another function in another engine, and Python can tell None from NaN."""
    variants = [{} if model.port is None else model.port.variants for model in reading.models]
    names = list(dict.fromkeys(name for own in variants for name in own))
    for name in names:
        models = tuple(own.get(name, model) for own, model in zip(variants, reading.models, strict=True))
        other = replace(reading, models=models, variant=name)
        other = _with_none_as_in_python(other.within(in_float64(other).domain))
        yield other
        # A query's dialects and a function's calls come in every combination.
        if not any(map(_is_query, _having(name, reading.models))) and any(map(_is_query, models)):
            yield from in_other_variants(other)


def _having(variant: str, models: Sequence[Model]) -> list[Model]:
    return [model for model in models if model.port is not None and variant in model.port.variants]


def _is_query(model: Model) -> bool:
    return model.port is not None and model.port.runnable is not None


def counts_float32(models: Sequence[Model]) -> bool:
    """Whether frames of float32 are in scope. Beside Python, the other model has to take them as they are."""
    if any(model.float64_only for model in models):
        return False
    return any(map(has_float32_steps, models)) or not any(map(python_calls.declares_doubles, models))


def has_float32_steps(model: Model) -> bool:
    return model.on_float32 is not None and not model.is_python


def on_float32_frames(models: Sequence[Model], domain: Domain) -> Reading | None:
    """A pipeline computes in its frame's type, and so does Python. None if that changes nothing, or does not count."""
    if domain.dtype is not None or not counts_float32(models):
        return None
    if not any(has_float32_steps(model) or python_calls.rounds(model) for model in models):
        return None
    if any(python_calls.about_unmodelled(models)):
        return None
    return Reading.of(models, replace(domain, dtype="float32"), "float32")


def in_python_floats(reading: Reading, given: Sequence[Model]) -> Iterator[Reading]:
    """Python can also get float32 numbers as its own floats, as from `tolist()`. `given` is read for those."""
    if reading.domain.dtype != "float32" or not any(map(python_calls.has_two_calls, given)):
        return
    note = "is given the float32 numbers as Python's own floats, as from tolist()"
    models = tuple(
        in_every_reading(wide, lambda own: own.amended(notes=(*own.notes, note)))
        if python_calls.has_two_calls(wide)
        else narrow
        for wide, narrow in zip(given, reading.models, strict=True)
    )
    yield replace(reading, models=models, variant="Python's floats", as_python_floats=True)


def on_int64_frames(main: Reading) -> Reading | None:
    """A few steps compute otherwise on integers, or raise. None if there is no such step, or no whole row in scope."""
    groups = [*int64_groups(main, IN_INT64), *int64_groups(main, RAISES_ON_INT64)]
    whole = {column for own in groups for group in own for column in group}
    return in_integers(main, [model.on_frames("int64") for model in main.models], whole)


def int64_groups(reading: Reading, fact: str) -> list[set[frozenset[int]]]:
    """For each model, the peers of its steps that have this fact, as columns of the scope."""
    found = []
    for side, model in enumerate(reading.models):
        groups = peer_groups(model.on_frames("int64").stages, len(model.schema.features), fact)
        places = reading.scope.columns_of(side) if groups else np.empty(0)
        found.append({frozenset(places[sorted(group)].tolist()) for group in groups})
    return found


def in_integers(main: Reading, models: Sequence[Model], whole: set[int]) -> Reading | None:
    if not whole:
        return None
    scope = main.scope
    ranges = dict(scope.ranges)
    for at in whole.difference(*scope.groups.values()):  # A one-hot group is whole already.
        values = scope.columns[at].values
        if values is not None:
            values = tuple(value for value in values if Range(integer=True).admits(value))
        ranges[at] = replace(ranges.get(at, Range()), integer=True, missing=False, infinite=False, values=values)
    domain = replace(scope.domain, dtype="float64", features={scope.names[at]: own for at, own in ranges.items()})
    try:
        cut_scope(Scope([model.schema for model in models], domain), [Splits.of(())] * len(models))
    except ScopeError:
        return None
    return Reading(tuple(models), domain, "int64")


def with_none(reading: Reading) -> Iterator[Reading]:
    """A reading for each column of words in which None acts otherwise than every value in scope."""
    scope, models = reading.scope, reading.models
    if not any(model.stages or model.is_graph for model in models):
        return
    codes = [none_codes(model) for model in models]
    columns = {int(scope.columns_of(side)[at]) for side, own in enumerate(codes) for at in own}
    for index in sorted(columns - none_columns(reading)):  # Python's own calls have those.
        column = scope.columns[index]
        if not scope.may_be_missing(index) or column.by_code:
            continue
        places = [(side, at) for side, at in enumerate(column.positions) if at is not None]
        features = scope.features(column.positions)
        seen = [
            codes[side].get(at, feature.code_of(math.nan)) for (side, at), feature in zip(places, features, strict=True)
        ]
        if _some_value_gives(seen, features, [*(column.values or ()), math.nan]):
            continue
        changed = _with_none_in(reading, index)
        yield Reading(changed.models, changed.domain, none_in=column.name)


def none_columns(reading: Reading) -> set[int]:
    """Those in which Python gets None, in this call or in another that is not the same to it."""
    if not any(model.is_python for model in reading.models):
        return set()
    return reading.nones.union(*(other.nones for other in in_other_variants(reading) if other.variant in OTHER_CALLS))


def _with_none_as_in_python(reading: Reading) -> Reading:
    """The other model gets the same rows."""
    if not any(model.stages or model.is_graph for model in reading.models):
        return reading
    for index in sorted(reading.nones):
        if reading.scope.may_be_missing(index) and not reading.scope.columns[index].by_code:
            reading = _with_none_in(reading, index)
    return reading


def _with_none_in(reading: Reading, index: int) -> Reading:
    """With NaN in one column going where None does."""
    models = list(reading.models)
    for side, at in enumerate(reading.scope.columns[index].positions):
        if at is not None and at in (codes := none_codes(models[side])):
            models[side] = _with_nan_as(models[side], at, codes[at])
    return replace(reading, models=tuple(models), domain=_without_missing_word(reading.scope, index, reading.models))


def _without_missing_word(scope: Scope, index: int, models: Sequence[Model]) -> Domain:
    """A graph may take the word nan for NaN, which stands for None here. The main reading covers that word."""
    column = scope.columns[index]
    if not any(model.is_graph for model in models) or MISSING_WORD not in (column.values or ()):
        return scope.stated
    ranges = {scope.names[at]: own for at, own in scope.ranges.items()}
    values = tuple(value for value in column.values or () if value != MISSING_WORD)
    ranges[column.name] = replace(ranges.get(column.name, Range()), values=values)
    return replace(scope.domain, features=ranges)


def _some_value_gives(codes: list[float | None], features: list[Feature], values: list[Value]) -> bool:
    if all(code is None for code in codes):
        return True
    as_text = repr([None if code is None else float(code) for code in codes])  # In text, NaN equals NaN.
    for value in values:
        own = [feature.code_of(value) for feature in features]
        if repr([None if code is None else float(code) for code in own]) == as_text:
            return True
    return False


def _with_nan_as(model: Model, at: int, code: float | None) -> Model:
    """`model` with NaN in one feature going where `code` goes, or rejected."""
    features, splits = list(model.schema.features), model.nodes.splits
    features[at] = replace(features[at], missing=code is not None)
    missing, rows = splits.missing.copy(), np.flatnonzero(splits.feature == at)
    if code is not None:
        missing[rows] = splits.passes(rows, np.array([code], dtype=np.float64))[:, 0]
    nodes = Nodes(replace(splits, missing=missing), model.nodes.split)
    return replace(model, schema=replace(model.schema, features=tuple(features)), nodes=nodes)
