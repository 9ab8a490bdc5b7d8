"""A study of models of which at least one can only be run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.checkers.pair import refuse_unlike_serving
from dtbdd.checkers.result import Coverage
from dtbdd.errors import Error, InputError, UnsupportedError, UsageError
from dtbdd.formats.front import NUMBERS, WORDS
from dtbdd.formats.unknown.frames import has_names, pandas_frames
from dtbdd.formats.unknown.inside import parts_with_trees
from dtbdd.formats.unknown.made_up_rows import made_up_rows, varied
from dtbdd.formats.unknown.runner import Answers, Runner, Unsteady, rows_of
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.domain import Domain
from dtbdd.space.features import Naming, Schema
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.space.values import Value, as_value, is_absent
from dtbdd.study import narrowings
from dtbdd.study.assumptions import other_columns
from dtbdd.study.loaded import Loaded, Unread
from dtbdd.study.options import Options
from dtbdd.study.study import Study
from dtbdd.study.unfit_rows import about_fit
from dtbdd.study.user_rows import UserRows
from dtbdd.tables import opened
from dtbdd.trees.model import SERVED_AS_LABELS, SERVED_AS_SCORES

_SAMPLED_ROWS = 500


class RunStudy:
    """`frame` has the user's rows, if there are any. `obstacle` names the part that is not modelled."""

    def __init__(self, given: Sequence[Loaded | Unread], options: Options, data: Any = None) -> None:
        self.given, self.options, self.data = tuple(given), options, opened(data)
        self.budget = Budget(options.timeout)
        self.error = next(own.error for own in given if isinstance(own, Unread))
        self.obstacle = self.error.obstacle.partition("; ")[0]
        self.runners = [*map(_runner, given)]
        refuse_unlike_serving(_serving_notes(given[0]), _serving_notes(given[-1]))
        self._indexed, self._as_written = self._read_rows()
        self.frame: Any = None if self._indexed is None else self._indexed.reset_index(drop=True)

    def _read_rows(self) -> tuple[Any, Any]:
        """The user's rows with their index, and a CSV file's other reading. That comes first if pandas' one raises."""
        if self.data is None:
            return None, None
        frame, as_written = pandas_frames(self.data, [runner.thing for runner in self.runners])
        frame = self._as_stated(frame)
        if as_written is None:
            return frame, None
        as_written = self._as_stated(as_written)
        if all(runner.takes(frame) for runner in self.runners):
            return frame, as_written
        return as_written, None

    def refuse(self, **asked: Any) -> None:
        """Raise if one of these options, which need the whole model read, is given."""
        for name, value in asked.items():
            if value is not None:
                self.error.args = (f"{self.error}; --{name} needs a model that is read",)
                raise self.error

    @cached_property
    def answers(self) -> list[Answers]:
        """On the user's rows."""
        found = [runner.answers(self.frame) for runner in self.runners]
        self._refuse_reading_of_index()
        return found

    def _refuse_reading_of_index(self) -> None:
        """Rows are mixed and run alone, which loses the frame's index."""
        if self._indexed.index.equals(self.frame.index) or self.unsteady is Unsteady.RANDOM:
            return
        sample = self._indexed[:: 1 + len(self.frame) // _SAMPLED_ROWS]
        for runner in self.runners:
            plain = runner.answers(sample.reset_index(drop=True))
            indexed = runner.answers_if_any(sample)
            if indexed is not None and not indexed.same_as(plain):
                raise UnsupportedError("a model reads the rows' index, which is not modelled; make that a column")

    @cached_property
    def _made_up(self) -> list[Any]:
        frames = map(self._as_stated, made_up_rows(self.runners))
        return [frame for frame in frames if all(own.takes(frame) for own in self.runners)]

    def _as_stated(self, frame: Any) -> Any:
        """The user may have said that every number is cast to float32."""
        if self.options.domain.dtype != "float32":
            return frame
        return frame.astype(dict.fromkeys(frame.select_dtypes("float").columns, "float32"))

    @property
    def plain_rows(self) -> Any:
        """Rows that all models take: the user's, or made-up ones. None if there are none."""
        return self.frame if self.frame is not None else next(iter(self._made_up), None)

    def further_rows(self) -> Iterator[Any]:
        """Frames to try beyond the user's own, while there is time. A model may raise on any of them."""
        if self.plain_rows is None:
            return
        made_up = self._made_up if self.frame is None else []
        for frame in *made_up, *varied(self.plain_rows, with_nan=not self.options.within_data):
            if self.budget.timed_out:
                return
            yield frame

    @cached_property
    def unsteady(self) -> Unsteady | None:
        if self.plain_rows is None:
            return None
        found = [runner.unsteadiness(self.plain_rows) for runner in self.runners]
        return next((kind for kind in Unsteady if kind in found), None)

    def doubts(self) -> Iterator[Caveat]:
        """Why what holds on the user's rows may be no test of the models."""
        left, right = self.runners[0].order, self.runners[-1].order
        if self.options.domain.match is None and left != right and sorted(left) == sorted(right):
            yield Caveat("order", "The models were fitted on other orders of their columns.", "--match name")
        if self.options.domain.match is None and (apart := self._columns_apart()):
            yield other_columns(apart)
        if self._turns_on_the_reading():
            yield Caveat("words", "Cells such as NA or 01 may be words, and that changes answers; give a Parquet file.")
        ours, theirs = self.runners[0].types_taken, self.runners[-1].types_taken
        if unlike := [name for name in ours if theirs.get(name, ours[name]) != ours[name]]:
            yield Caveat("signatures", f"The signatures take {shortlist(unlike)} in other types, and raise on others.")
        yield from self._on_another_scale()

    def _on_another_scale(self) -> Iterator[Caveat]:
        if self.options.any_scale:
            return
        sample = rows_of(self.frame, np.arange(0, len(self.frame), 1 + len(self.frame) // _SAMPLED_ROWS))
        for runner in self.runners:
            for thing, table in parts_with_trees(runner, sample):
                with suppress(Error):  # Then a smaller part may be read.
                    inner = Study([Loaded.of(thing)], Options(), table)
                    yield from about_fit(inner.on_data.models, inner.rows_of(inner.data))
                    break

    def _columns_apart(self) -> list[str]:
        """Those that only one model has, if no table suits both. A model that names none may need all the frame's."""
        if not has_names(self.frame):
            return []
        named = [self.runners[side].columns_in(self.frame) for side in (0, -1)]
        left, right = (list(self.frame.columns) if own is None else own for own in named)
        if left == right or (None not in named and set(left) == set(right)):
            return []
        both = [name for name in self.frame.columns if name in {*left, *right}]
        for names in left, right, both:
            rows = self.frame[:_SAMPLED_ROWS].filter(names)
            if all(runner.takes_as_it_is(rows) for runner in self.runners):
                return []
        return sorted(set(left) ^ set(right)) or both

    def _turns_on_the_reading(self) -> bool:
        """Whether a model answers otherwise for a CSV file's words as written than for pandas' reading of them."""
        if self._as_written is None:
            return False
        written = [own for runner in self.runners if (own := runner.answers_if_any(self._as_written)) is not None]
        return len(written) == len(self.runners) and not all(map(Answers.same_as, written, self.answers))

    def confirmed(self, runner: Runner, row: Any) -> Answers | None:
        """The answers for a frame of one row, if anyone who runs it gets them."""
        if self.unsteady is Unsteady.RANDOM:
            return None
        try:
            return runner.repeats(row, in_batches=self.unsteady is None)
        except InputError:
            return None

    def in_domain(self, frame: Any) -> tuple[Schema, Any]:
        """The columns that the user's domain may speak of, and the rows' values in them."""
        if replace(self.options.domain, match=None, categories=None) == Domain():
            return Schema(()), np.empty((len(frame), 0))
        columns, features = {}, []
        for name, (_, column) in zip(column_names(frame), frame.items(), strict=True):
            is_numeric = column.dtype.kind in "iufb"
            features.append((NUMBERS if is_numeric else replace(WORDS, categories=())).named(name))
            words = (plain_value(value) for value in column.tolist())
            columns[name] = column.to_numpy(np.float64, na_value=np.nan) if is_numeric else np.array([*words], object)
        return Schema(tuple(features), Naming.NAMES), columns

    def outside(self, frame: Any) -> Array:
        """The rows that the user's domain leaves out."""
        schema, columns = self.in_domain(frame)
        if not schema.features:
            return np.zeros(len(frame), np.bool_)
        return UserRows(columns, Scope([schema, schema], self.options.domain)).excluded

    def coverage(self, compared: tuple[str, ...], labels_note: str = "") -> Coverage:
        rows = "made-up rows" if self.frame is None else f"the data's {len(self.frame):,} rows, and mixes of them"
        lines = [f"inputs: only {rows}, which were run through the real code", f"not read: {self.obstacle}"]
        if self.unsteady is not None:
            lines.append(f"a model {self.unsteady}")
        asked = tuple(narrowings.asked_for(self.options, self.given))
        dtype, missing = self.options.domain.dtype or "float64", self.options.domain.missing
        return Coverage(compared, dtype, missing, "name", tuple(lines), labels_note=labels_note, narrowings=asked)


def _runner(given: Loaded | Unread) -> Runner:
    name = f"{given.path}: " if given.path else ""
    if isinstance(given, Loaded):
        return Runner(given.model, name)
    if given.all_rounds:
        raise UsageError(f"--all-rounds needs a model that is read, and {given.error.obstacle}")
    if (serving := given.opened.serving) is None:
        return Runner(given.opened.thing, name)
    if serving.margins or serving.rounds is not None:
        raise UnsupportedError(f"{name}the signature's params need a model that is read, and {given.error.obstacle}")
    return Runner(given.opened.thing, name, serving.signature)


def _serving_notes(given: Loaded | Unread) -> tuple[str, ...]:
    if isinstance(given, Loaded):
        return given.model.notes
    if (serving := given.opened.serving) is None or not hasattr(given.opened.thing, "predict_proba"):
        return ()
    return (SERVED_AS_SCORES if serving.method == "predict_proba" else SERVED_AS_LABELS,)


def column_names(frame: Any) -> list[str]:
    return [str(name) if has_names(frame) else f"x{name}" for name in frame.columns]


def plain_value(value: Any) -> Value:
    """Dates and the like count as words."""
    if is_absent(value):
        return np.nan
    if isinstance(value, float | np.floating):
        return float(value)
    return as_value(value) if isinstance(value, int | str | np.integer | np.bool_) else str(value)


def input_of(row: Any) -> dict[str, Any]:
    """A frame of one row as a witness shows it."""
    values = (column.tolist()[0] for _, column in row.items())
    return dict(zip(column_names(row), (None if own is None else plain_value(own) for own in values), strict=True))
