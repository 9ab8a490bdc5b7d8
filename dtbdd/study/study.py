"""One question's models, options, rows and time."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from dtbdd import files
from dtbdd.checkers.result import Coverage
from dtbdd.errors import UsageError
from dtbdd.running.budget import Budget, Listener
from dtbdd.space.caveats import Caveat
from dtbdd.space.domain import Domain
from dtbdd.space.scope import Scope
from dtbdd.study import assumptions, column_types, narrowings, python_calls
from dtbdd.study.category_names import with_names_from
from dtbdd.study.category_owners import about_owners, check_owners
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.options import Options
from dtbdd.study.ports import fitted
from dtbdd.study.readings import (
    Reading,
    counts_float32,
    has_float32_steps,
    in_float64,
    in_other_variants,
    in_python_floats,
    none_columns,
    on_float32_frames,
    on_int64_frames,
    with_none,
)
from dtbdd.study.rejections import raising_on_types
from dtbdd.study.table_readings import for_table, in_other_calls
from dtbdd.study.unfit_rows import about_fit
from dtbdd.trees.declared import within_declared
from dtbdd.trees.dialects import check_engines_agree
from dtbdd.trees.model import Model
from dtbdd.trees.nones import none_codes

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


def _listen(
    start: float,
    history: list[tuple[float, float, float]],
    progress: Listener | None,
    engine: str,
    lower: float | None,
    upper: float | None,
) -> None:
    if lower is not None and upper is not None:
        history.append((time.monotonic() - start, lower, upper))
    if progress is not None:
        progress(engine, lower, upper)


class Study:
    """One model or two, as the user has asked about them. `data` is an open table, or None."""

    def __init__(
        self, loaded: Sequence[Loaded], options: Options, data: Any = None, progress: Listener | None = None
    ) -> None:
        self.loaded = fitted(loaded, options.on, data)
        self.options, self.data, self._progress = options, data, progress
        self.history: list[tuple[float, float, float]] = []  # A search's seconds, lower bound and upper bound.

    @classmethod
    def of(
        cls,
        sources: Sequence[Any],
        options: Options,
        data: Any = None,
        trust_pickle: bool = False,
        progress: Listener | None = None,
        names_categories: bool = False,
    ) -> Self:
        """Read the models and open the table. With `names_categories`, that names those which a model has lost.

        A certificate is about the models as their files have them, so it goes without.
        """
        loaded = [Loaded.of(source, trust_pickle) for source in sources]
        if data is not None:
            from dtbdd.tables import opened

            data = opened(data)
        return cls(with_names_from(data, loaded) if names_categories else loaded, options, data, progress)

    @cached_property
    def budget(self) -> Budget:
        """The user's timeout, which runs from when this is first asked for."""
        # The listener must not hold the study: in a cycle, a user's BDD can outlive its manager, and dd complains.
        listener = partial(_listen, time.monotonic(), self.history, self._progress)
        return Budget(self.options.timeout, listener, self.options.jobs)

    @cached_property
    def models(self) -> tuple[Model, ...]:
        return tuple(own.model for own in self.loaded)

    @cached_property
    def _stated(self) -> Domain:
        """The user's domain, within what a lone model's file declares."""
        if len(self.models) == 1:
            return within_declared(self.models[0], self.options.domain) or self.options.domain
        return self.options.domain

    @cached_property
    def domain(self) -> Domain:
        """The stated one, narrowed to the data if that was asked for."""
        if self.options.within_data and self.data is not None:
            return replace(self._plain_rows.domain(), dtype=self.options.domain.dtype)
        return self._stated

    @cached_property
    def plainest(self) -> Reading:
        """Frames of float64, which hold only float32 numbers if a model casts to those. Its witnesses persuade most."""
        return Reading.of(self.models, self.domain)

    @cached_property
    def main(self) -> Reading:
        """Frames of float64, or of the type that the user has stated."""
        return in_float64(self.plainest)

    @cached_property
    def _float32_frames(self) -> Reading | None:
        return on_float32_frames(self.models, self.domain)

    @cached_property
    def _leaves_numpy_out(self) -> bool:
        if self.domain.dtype is not None or counts_float32(self.models):
            return False
        return any(map(python_calls.rounds, self.models))

    @cached_property
    def readings(self) -> list[Reading]:
        """Together they cover every ordinary table in the user's domain."""
        whole = on_int64_frames(self.main) if self.domain.dtype is None else None
        narrow = None if self._about_batches else self._float32_frames  # Its witness might need the right batch.
        frames = [reading for reading in (narrow, whole) if reading is not None]
        found = [self.main, *frames, *with_none(self.main)]
        if self.data is not None and not self._about_batches and (own := self.calls_on_data[0][0]).is_mixed:
            found.append(own)  # The user has shown that such frames occur.
        if self.domain.dtype is not None or any(map(has_float32_steps, self.models)):  # Or else `main` has them.
            found += [other for reading in found for other in in_python_floats(reading, self.models)]
        return [*found, *(other for reading in found for other in in_other_variants(reading))]

    @cached_property
    def on_data(self) -> Reading:
        """The models as they run on the user's rows."""
        return self.reading_for(self.data) if self.data is None else self._shown_call[0]

    @cached_property
    def calls_on_data(self) -> list[tuple[Reading, "UserRows"]]:
        """Each way in which the models can be handed the user's rows, with those rows. Only Python has several."""
        plain, rows = self.reading_for(self.data), self._plain_rows
        has_python = any(model.is_python for model in self.models)
        others = in_other_calls(plain, self.models, rows.has_gaps) if has_python else []
        if not others:
            return [(plain, rows)]
        stated = in_other_calls(self._stated_reading(self.data), self.models, rows.has_gaps)
        return [(plain, rows), *((own, self._rows_in(at, self.data)) for own, at in zip(others, stated, strict=True))]

    @cached_property
    def _shown_call(self) -> tuple[Reading, "UserRows"]:
        return self.calls_on_data[0]

    def reading_for(self, data: Any) -> Reading:
        reading = for_table(self.models, self.domain, data)
        if reading is not None and reading.frame == "float32":
            reading = self._float32_frames
        return reading or self.main

    @cached_property
    def rows(self) -> "UserRows | None":
        return None if self.data is None else self._shown_call[1]

    @cached_property
    def _plain_rows(self) -> "UserRows":
        return self.rows_of(self.data)

    def rows_of(self, data: Any) -> "UserRows":
        return self._rows_in(self._stated_reading(data), data)

    def _stated_reading(self, data: Any) -> Reading:
        return for_table(self.models, self._stated, data) or in_float64(Reading.of(self.models, self._stated))

    def _rows_in(self, reading: Reading, data: Any) -> "UserRows":
        from dtbdd.study.user_rows import UserRows

        models = reading.models[0], reading.models[-1]  # One model stands on both sides.
        scope = reading.scope if len(reading.models) == 2 else Scope([model.schema for model in models], reading.domain)
        by_call = none_columns(reading) if len(reading.models) == 2 else set()  # There the call says what a gap is.
        codes = [
            {at: code for at, code in none_codes(model).items() if scope.columns_of(side)[at] not in by_call}
            for side, model in enumerate(models)
        ]
        rows = UserRows(data, scope, codes, is_cast=self._stated.dtype is not None)
        rows.check_columns(reading.models)
        for side, model in enumerate(reading.models):
            check_engines_agree(model, rows.count, partial(rows.encoded, side))
            check_owners(model, rows.table, self._stated.categories, partial(rows.columns_of, side))
        if raising := raising_on_types(models, data, is_stated=rows.is_cast):
            rows.reject_all(*raising)
        return rows

    @cached_property
    def assumptions(self) -> tuple[Caveat, ...]:
        """What no proof about the readings covers."""
        found = list(self.assumptions_on_rows)
        if self._float32_frames is not None:
            found += assumptions.about_mixed_frames(self._float32_frames.scope, self._float32_frames.models)
        if self.domain.dtype is None and counts_float32(self.models):
            found += python_calls.about_unmodelled(self.models)
        if self._leaves_numpy_out and self.rows is not None:
            found += python_calls.about_other_floats(self.rows, self.models)
        return *found, *self._about_batches, *self.unsettled

    @cached_property
    def unsettled(self) -> tuple[Caveat, ...]:
        """The assumptions on which a difference rests too, and not only a proof."""
        found: list[Caveat] = []
        if self.options.on != "score" and self.options.cutoff is None and self.options.margin is None:
            found += assumptions.about_labels([own.model for own in self.loaded])
        if any(model.port is not None for model in self.models):
            on_rows = [] if self.rows is None else list(column_types.about_column_types(self.rows, self.models))
            found += on_rows
            if not on_rows and self.domain.dtype is None:
                found += column_types.about_stated_integers(self.main.scope, self.models)
        return tuple(found)

    @cached_property
    def _about_batches(self) -> list[Caveat]:
        """Models with the same steps compute in the same type on any batch."""
        has_float32 = self.domain.dtype != "float64" and not any(model.float64_only for model in self.models)
        found = list(assumptions.about_batches(self.models)) if has_float32 else []
        return found if found and len({model.stages for model in self.models}) > 1 else []

    @cached_property
    def assumptions_on_rows(self) -> tuple[Caveat, ...]:
        """Those that also hold for what is said of given rows."""
        return (
            *assumptions.about_columns(self.main.scope),
            *assumptions.about_dropped_columns(self.main.scope, self.models),
            *assumptions.about_saved_entries(self.models),
            *(() if self.options.on == "label" else assumptions.about_named_scores(self.models)),
        )

    def doubts_about(self, rows: "UserRows") -> list[Caveat]:
        """Why what holds on these rows may be no test of the models."""
        return [*rows.mostly_rejected(), *self.misfits(rows), *python_calls.about_other_calls(rows, self.models)]

    def on_another_scale(self, rows: "UserRows") -> Iterator[Caveat]:
        if not self.options.any_scale:
            yield from about_fit(self.on_data.models, rows)

    def misfits(self, rows: "UserRows") -> Iterator[Caveat]:
        """Why no figure on these rows, high or low, measures the models."""
        yield from self.on_another_scale(rows)
        yield from column_types.about_column_types(rows, self.models)
        yield from about_owners(rows, self.models)
        if not rows.is_cast:
            yield from column_types.about_mixed_types(rows, self.models)
        if self.domain.dtype == "float32" or (self.domain.dtype is None and rows.in_float32):
            yield from assumptions.about_batches(self.models)

    def coverage(self, scope: Coverage, *further: str) -> Coverage:
        """`scope` with every narrowing, whoever asked for it."""
        asked = narrowings.asked_for(self.options, self.loaded)
        unasked = [*narrowings.as_codes(self.main.scope), *narrowings.cannot_be_asked(self.main.scope)]
        unasked += narrowings.words_for_gaps(self.main.scope, self.main.models)
        if self.domain.dtype is None and (columns := column_types.not_integers(self.main.scope, self.models)):
            unasked.append(narrowings.as_doubles([self.main.scope.names[at] for at in columns]))
        if self._leaves_numpy_out:
            unasked.append(narrowings.NO_NUMPY_FLOAT32)
        if self._stated != self.options.domain:
            unasked.append("within the ranges and categories that the file declares")
        return replace(scope, narrowings=(*scope.narrowings, *asked, *further, *unasked))

    def certificate_budget(self) -> Budget:
        return Budget(self.options.timeout)


def check_certificate_path(path: files.StrPath | None, *inputs: Any) -> None:
    """Before any work, refuse a certificate that could not be written, or that would replace one of `inputs`."""
    if path is None:
        return
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"certificate must be a path, not {type(path).__name__}")
    sources = (given.source if isinstance(given, Loaded | Unread) else given for given in inputs)
    files.check_output(path, [source for source in sources if isinstance(source, str | os.PathLike)])
