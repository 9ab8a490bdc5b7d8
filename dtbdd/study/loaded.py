"""A model, with what it was read from."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dtbdd.errors import UnreadError
from dtbdd.formats.load import read, source_of
from dtbdd.formats.ports.readings import with_floats
from dtbdd.formats.source import AS_IT_STANDS, PortOptions, Source
from dtbdd.trees.model import Model


@dataclass(frozen=True)
class Loaded:
    """`source` is the path, bytes or object that a replay, a hash or a remedy needs. The flags are those of `load`."""

    model: Model
    source: Any
    trust_pickle: bool = False
    all_rounds: bool = False
    model_only: bool = False
    seconds: float = 0.0  # That the reading took.
    front: Any = None
    mean: bool = False
    assembled: Any = None  # With either of those, the estimator that was made of the parts.
    of_port: PortOptions = AS_IT_STANDS

    @classmethod
    def of(
        cls,
        source: Any,
        trust_pickle: bool = False,
        all_rounds: bool = False,
        model_only: bool = False,
        front: Any = None,
        mean: bool = False,
        of_port: PortOptions = AS_IT_STANDS,
    ) -> "Loaded":
        if isinstance(source, Loaded):
            return source
        start = time.monotonic()
        given = source_of(source, trust_pickle, all_rounds, front, mean, of_port)
        model, assembled = read(given, source), given.thing if front is not None or mean else None
        loaded = cls(
            model, source, trust_pickle, all_rounds, False, time.monotonic() - start, front, mean, assembled, of_port
        )
        return loaded.alone() if model_only else loaded

    def alone(self) -> "Loaded":
        """Without whatever was saved beside the model."""
        if not self.model.beside:
            return self
        return replace(self, model=self.model.amended(beside=()), model_only=True)

    def with_floats(self, floats: str) -> "Loaded":
        return replace(self, model=with_floats(self.model, floats), of_port=self.of_port._replace(floats=floats))

    def with_all_rounds(self) -> "Loaded":
        return Loaded.of(self.source, self.trust_pickle, True, self.model_only, self.front, self.mean, self.of_port)

    @property
    def runnable(self) -> Any:
        """What a replay runs."""
        return self.source if self.assembled is None else self.assembled

    @property
    def path(self) -> str | None:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def flags(self) -> list[str]:
        """The command-line words that read it so."""
        given = {"--trust-pickle": self.trust_pickle, "--all-rounds": self.all_rounds, "--model-only": self.model_only}
        flags = [flag for flag, is_set in (given | {"--mean": self.mean}).items() if is_set]
        flags += [word for name, value in self.of_port._asdict().items() if value for word in (f"--{name}", value)]
        return [*flags, "--front", os.fspath(self.front)] if isinstance(self.front, str | os.PathLike) else flags


@dataclass(frozen=True)
class Unread:
    """An object that can only be run. `error` says which part of it is not modelled."""

    opened: Source
    error: UnreadError
    source: Any
    all_rounds: bool = False
    model_only: bool = False
    front: Any = None
    mean: bool = False

    @property
    def path(self) -> str | None:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None


def all_read(given: Sequence[Loaded | Unread]) -> list[Loaded] | None:
    """None if a model can only be run."""
    loaded = [own for own in given if isinstance(own, Loaded)]
    return loaded if len(loaded) == len(given) else None


def loaded_or_unread(
    source: Any,
    trust_pickle: bool = False,
    all_rounds: bool = False,
    model_only: bool = False,
    front: Any = None,
    mean: bool = False,
    of_port: PortOptions = AS_IT_STANDS,
) -> Loaded | Unread:
    if isinstance(source, Unread):
        return source
    try:
        return Loaded.of(source, trust_pickle, all_rounds, model_only, front, mean, of_port)
    except UnreadError as error:
        return Unread(error.source, error, source, all_rounds, model_only, front, mean)
