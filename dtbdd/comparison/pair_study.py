"""A study of two models, with the questions that each reading puts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dtbdd.checkers.protocol import Engine
from dtbdd.comparison.questions import Comparison, unexpanded, unexpanded_if_large
from dtbdd.running.budget import Listener
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.study.study import Study
from dtbdd.trees.model import Model
from ensembles.engines.registry import DIAGRAM_ENGINES, engine_named

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


class PairStudy(Study):
    """For a verdict alone. Inputs without a prediction are an outcome, and a formula need not become a tree."""

    takes_silence = True

    def __init__(
        self, loaded: Sequence[Loaded], options: Options, data: Any = None, progress: Listener | None = None
    ) -> None:
        super().__init__(loaded, options, data, progress)
        self.engine: Engine = engine_named(options.engine)
        self._comparisons: dict[Reading, Comparison] = {}

    @cached_property
    def models(self) -> tuple[Model, ...]:
        left, right = (own.model for own in self.loaded)
        if self.options.engine in DIAGRAM_ENGINES and self.options.cutoff is None:
            return unexpanded(left, right, self.options.on)
        return left, right

    def comparison(self, reading: Reading) -> Comparison:
        if reading not in self._comparisons:
            silence = self.takes_silence or reading.may_raise
            self._comparisons[reading] = Comparison(reading, self.options, self.engine.as_sums, silence)
        return self._comparisons[reading]

    @cached_property
    def _shown_call(self) -> tuple[Reading, "UserRows"]:
        """That in which the models part on most rows."""
        calls = self.calls_on_data
        return calls[0] if len(calls) == 1 else max(calls, key=lambda call: self._rows_apart(*call))

    def _rows_apart(self, reading: Reading, rows: "UserRows") -> tuple[int, int]:
        """The number with another label or no answer, and then the number with any difference."""
        from dtbdd.comparison.on_rows import severities_of

        severities = severities_of(self.comparison(reading), rows)
        one_sided = rows.one_sided(reading.models)
        flipped = one_sided | (severities.get("label", 0) > 0)
        return int(flipped.sum()), int(np.any([one_sided, *severities.values()], axis=0).sum())

    @property
    def first_comparison(self) -> Comparison | None:
        """None if the time ran out before any was set up."""
        return next(iter(self._comparisons.values()), None)

    def narrowed(self, loaded: Sequence[Loaded], options: Options, seconds: float) -> "PairStudy":
        """A quiet study of the same rows under other options."""
        return type(self)(loaded, replace(options, timeout=seconds), self.data)


class ChangeStudy(PairStudy):
    """For work beyond the verdict, which needs every leaf to be a prediction, and can do more with trees."""

    takes_silence = False

    @cached_property
    def models(self) -> tuple[Model, ...]:
        left, right = (own.model for own in self.loaded)
        return unexpanded_if_large(left, right, self.options.on)
