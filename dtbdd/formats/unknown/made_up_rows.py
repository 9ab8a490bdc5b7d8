"""Rows for a model that came without data, from what its fitted parts remember of theirs. They only suggest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from dtbdd.errors import Error, InputError
from dtbdd.formats.sklearn.frame_steps import categories_of
from dtbdd.formats.sklearn.records import keys_of, words_of
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.unknown.runner import Runner, rows_of
from dtbdd.space.arrays import Array
from dtbdd.space.features import Naming
from dtbdd.trees.model import Model

_ROWS, _MOST_TRIES, _MOST_DEPTH, _MOST_WORDS = 300, 60, 6, 200
_ANY_WORDS = [f"20{at + 10}-{at + 1:02}-{2 * at + 1:02}" for at in range(12)]  # These are dates too.
Numbers = Callable[[np.random.Generator], Array]
_STYLES: tuple[Numbers, ...] = (
    lambda random: 10 ** random.uniform(-1, 5, _ROWS),
    lambda random: random.integers(0, 8, _ROWS).astype(np.float64),
    lambda random: random.normal(size=_ROWS) * 10 ** random.uniform(-1, 2, _ROWS),
)


class _Memory:
    """The columns that the parts of some models were fitted on, and what stood in them."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        self.words: dict[Any, list[Any]] = {}
        self.spreads: dict[Any, tuple[float, float]] = {}
        self.names: list[Any] = []
        self.width = 0
        for runner in runners:
            before, self.names = self.names, []
            self._visit(runner.thing, None, _MOST_DEPTH)
            self.names = list(dict.fromkeys([*before, *self.names]))

    def _visit(self, part: Any, given: Sequence[Any] | None, depth: int) -> None:
        """`given` names the columns that `part` gets, where it cannot itself."""
        if isinstance(part, Model):
            self._of_model(part)
        elif isinstance(part, list | tuple | dict):
            for item in list(part.values() if isinstance(part, dict) else part)[:20] if depth else ():
                self._visit(item, given, depth - 1)
        elif depth and hasattr(part, "__dict__") and not isinstance(part, type):
            with suppress(AttributeError, TypeError, ValueError, Error):  # A part may be a template that is not fitted.
                self._of_estimator(part, given)
            if "ColumnTransformer" in kinds_of(part) and hasattr(part, "transformers_"):
                for _, inner, chosen in part.transformers_:
                    self._visit(inner, [chosen] if isinstance(chosen, str | int) else chosen, depth)
            else:
                for inner in vars(part).values():
                    self._visit(inner, given, depth - 1)

    def _of_model(self, model: Model) -> None:
        named = model.schema.naming is not Naming.POSITIONS
        self.width = self.width or len(model.feature_names)
        self.names = self.names or (list(model.feature_names) if named else [])
        for at, feature in enumerate(model.schema.features):
            if feature.categories:
                self.words.setdefault(feature.name if named else at, list(feature.categories))

    def _of_estimator(self, part: Any, given: Sequence[Any] | None) -> None:
        kinds, names = kinds_of(part), list(getattr(part, "feature_names_in_", ()))
        if "DictVectorizer" in kinds:
            names = keys_of(part)
            self.words |= words_of(part)
        if "_VectorizerMixin" in kinds:
            names = [given[0] if given else "text"]
            random, known = np.random.default_rng(0), sorted(getattr(part, "vocabulary_", _ANY_WORDS))
            self.words[names[0]] = [" ".join(random.choice(known, 1 + at % 12)) for at in range(_MOST_WORDS)]
        self.names = self.names or ([] if self.width else names)
        self.width = self.width or len(names) or part.n_features_in_
        names = names or list(given or range(part.n_features_in_))
        for name, own in categories_of(part).items():
            self.words.setdefault(name, own)
        if "_BaseEncoder" in kinds:
            for name, listed in zip(names, part.categories_, strict=True):
                self.words.setdefault(name, listed.tolist())
        elif hasattr(part, "mean_"):
            scales = getattr(part, "scale_", np.abs(part.mean_) / 2 + 1)
            for name, mean, scale in zip(names, part.mean_, scales, strict=True):
                self.spreads.setdefault(name, (mean, scale))

    def frame(self, names: Sequence[Any], style: Numbers | None, as_words: Sequence[Any] = ()) -> Any:
        """Without a `style`, numbers lie where a scaler saw them."""
        import pandas

        random, columns = np.random.default_rng(0), dict[Any, Any]()
        for name in names:
            listed = _ANY_WORDS if name in as_words else [own for own in self.words.get(name, ()) if own == own]
            if listed:
                columns[name] = [listed[at] for at in random.integers(len(listed), size=_ROWS)]
            elif style is None and name in self.spreads:
                columns[name] = random.normal(*self.spreads[name], _ROWS)
            else:
                columns[name] = (style or _STYLES[0])(random)
        return pandas.DataFrame(columns)


def made_up_rows(runners: Sequence[Runner]) -> list[Any]:
    """Frames on which all `runners` may answer; none if no columns were found that they take."""
    memory = _Memory(runners)
    if (layout := _layout(memory, runners)) is None:
        return _taken_alone(memory, runners)
    names, as_words = layout
    if names and not all(runner.columns for runner in runners):
        names = _without_derived(memory, runners, names, as_words)
    return [memory.frame(names, style, as_words) for style in (*([None] if memory.spreads else []), *_STYLES)]


def _taken_alone(memory: _Memory, runners: Sequence[Runner]) -> list[Any]:
    """For a model that raises on some rows: the others, in the columns that it remembers."""
    frame = memory.frame(memory.names or list(range(memory.width)), _STYLES[-1])
    taken = [at for at in range(_MOST_TRIES) if all(runner.takes(rows_of(frame, [at])) for runner in runners)]
    return [rows_of(frame, taken)] if taken else []


def _layout(memory: _Memory, runners: Sequence[Runner]) -> tuple[list[Any], list[Any]] | None:
    """Columns that the models take, and those among them that hold words which no part remembers."""
    for _, (names, as_words) in zip(range(_MOST_TRIES), _layouts(memory, runners), strict=False):
        if _failure(memory, runners, names, as_words) is None:
            return names, as_words
    return None


def _layouts(memory: _Memory, runners: Sequence[Runner]) -> Iterator[tuple[list[Any], list[Any]]]:
    """The likeliest first. A step of one's own may add, drop and parse columns before any part remembers them."""
    names = list(memory.names)
    for _ in range(_MOST_TRIES):
        cause = getattr(_failure(memory, runners, names, []), "__cause__", None) if names else None
        missed = cause.args[0] if isinstance(cause, KeyError) and cause.args else getattr(cause, "name", None)
        if not isinstance(missed, str) or missed in names or " not " in missed:
            break
        names.append(missed)
    if names:
        yield names, []
        yield names, names[len(memory.names) :]
        yield from ((names, [name]) for name in reversed(names) if name not in memory.words)
    for width in *range(memory.width, 0, -1)[:20], *range(memory.width + 1, memory.width + 20):
        yield list(range(width)), []


def _failure(memory: _Memory, runners: Sequence[Runner], names: list[Any], as_words: list[Any]) -> InputError | None:
    rows = rows_of(memory.frame(names, _STYLES[0], as_words), range(8))
    try:
        for runner in runners:
            runner.answers(rows)
    except InputError as error:
        return error
    return None


def _without_derived(memory: _Memory, runners: Sequence[Runner], names: list[Any], as_words: list[Any]) -> list[Any]:
    """Without the last columns, as far as the models' own steps add those."""
    for name in reversed(memory.names[1:]):
        fewer = [other for other in names if other != name]
        if _failure(memory, runners, fewer, as_words) is not None:
            break
        names = fewer
    return names


def varied(frame: Any, with_nan: bool) -> Iterator[Any]:
    """Frames of rows that mix those of `frame` column by column; and such rows with NaN in one column."""
    random = np.random.default_rng(0)
    mixed = rows_of(frame, random.integers(len(frame), size=4 * _ROWS))
    for name in frame.columns:
        mixed[name] = rows_of(frame[name], random.integers(len(frame), size=len(mixed)))
    yield mixed
    for name in frame.columns[:_MOST_TRIES] if with_nan else ():
        few = mixed[:40].copy()
        few[name] = few[name].where(np.arange(len(few)) % 2 == 0)
        yield few
