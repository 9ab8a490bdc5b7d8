"""A model, with what it was read from."""

import os
import time
from dataclasses import dataclass, replace
from typing import Any

from dtbdd.formats.load import load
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

    @classmethod
    def of(
        cls, source: Any, trust_pickle: bool = False, all_rounds: bool = False, model_only: bool = False
    ) -> "Loaded":
        if isinstance(source, Loaded):
            return source
        start = time.monotonic()
        model = load(source, trust_pickle, all_rounds=all_rounds)
        loaded = cls(model, source, trust_pickle, all_rounds, seconds=time.monotonic() - start)
        return loaded.alone() if model_only else loaded

    def alone(self) -> "Loaded":
        """Without whatever was saved beside the model."""
        if not self.model.beside:
            return self
        return replace(self, model=self.model.amended(beside=()), model_only=True)

    def with_all_rounds(self) -> "Loaded":
        return Loaded.of(self.source, self.trust_pickle, True, self.model_only)

    @property
    def path(self) -> str | None:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def flags(self) -> list[str]:
        """The command-line words that read it so."""
        given = {"--trust-pickle": self.trust_pickle, "--all-rounds": self.all_rounds, "--model-only": self.model_only}
        return [flag for flag, is_set in given.items() if is_set]
