"""Put rows to any object that has `predict`."""

import copy
import random
import traceback
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple, cast

import numpy as np

from dtbdd.errors import Error, InputError, UnsupportedError
from dtbdd.formats.mlflow.signature import FRAME_TYPES, Signature
from dtbdd.formats.referee.asking import predict_listening, quietly
from dtbdd.formats.sklearn.holders import first_step, handed, takes_by_name
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.unknown.frames import has_names, picked
from dtbdd.formats.unknown.served import through_signature
from dtbdd.formats.unknown.steps import opened_steps
from dtbdd.space.arrays import Array
from dtbdd.space.features import Lookup
from dtbdd.space.frame_types import columns_with
from dtbdd.space.frames import Frame, as_frame
from dtbdd.space.rejected_types import signature_of, types_rejected
from dtbdd.space.rows import placed
from dtbdd.space.stages import COUNTS_COLUMNS, NEEDS_UNUSED, columns_needed
from dtbdd.space.values import Value
from dtbdd.trees.model import Model

ROUNDING = 2e-6  # Outputs count as equal within this share of their size: a library's own differ so between runs.
_MOST_LABELS = 100  # More whole numbers than this are values.
_FEW_ROWS, _TRIED_ROWS, _COPIES = 2_000, 200, 32
_METHODS = "transform", "predict", "predict_proba"
_HOLDERS = {"Pipeline", "ColumnTransformer", "FeatureUnion"}


class StepError(InputError):
    """The model's own code raised."""


class Unsteady(StrEnum):
    RANDOM = "gives other answers when it is called again"
    BATCH = "answers otherwise for a row alone than among other rows"


class Answers(NamedTuple):
    """For some rows: their labels, a row of outputs for each, or both. `classes` has those of the outputs, if known."""

    labels: Array | None
    outputs: Array | None
    classes: list[Any] | None = None

    def at(self, rows: Any) -> "Answers":
        labels, outputs = (None if own is None else own[rows] for own in (self.labels, self.outputs))
        return Answers(labels, outputs, self.classes)

    def same_as(self, other: "Answers") -> bool:
        if self.labels is not None and not np.array_equal(self.labels, np.asarray(other.labels)):
            return False
        if self.outputs is None or other.outputs is None:
            return self.outputs is other.outputs
        return self.outputs.shape == other.outputs.shape and not apart(self.outputs, other.outputs).any()


def apart(ours: Array, theirs: Array, tol: float | None = None) -> Array:
    """How far two outputs differ, if that is more than `tol`, or by default than rounding; and otherwise 0."""
    with np.errstate(invalid="ignore"):
        size = np.maximum(np.abs(ours), np.abs(theirs))
        equal = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        gaps = np.where(equal, 0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf))
    if tol is not None:
        return np.where(gaps > tol, gaps, 0)
    largest = size[np.isfinite(size)].max(initial=0)  # A sum near 0 has the rounding of its larger terms.
    return np.where(gaps > ROUNDING * np.maximum(np.nan_to_num(size, posinf=0), min(largest, 1)), gaps, 0)


class Runner:
    """`thing` is a fitted object, or a model that dtbdd has read. `name` starts its errors.

    With a `signature`, the object gets its rows as MLflow hands them on.
    """

    def __init__(self, thing: Any, name: str = "", signature: Signature | None = None) -> None:
        self.thing, self._name, self._takes_arrays = thing, name, False
        self._signature = signature if signature and signature.inputs else None
        self.steps = opened_steps(thing)
        self._first = self.steps[0][1]
        with suppress(UnsupportedError, AttributeError):  # What it holds may be as odd as it is.
            self._first = first_step(self._first)

    @property
    def columns(self) -> list[str] | None:
        """The columns that it was fitted on, if it says so."""
        if self._signature is not None and self._signature.names is not None:
            return self._signature.names
        names = getattr(self._first, "feature_names_in_", None)
        return list(names) if names is not None and all(isinstance(name, str) for name in names) else None

    @property
    def order(self) -> list[str]:
        """Of the columns, if it raises on another."""
        if isinstance(self.thing, Model):
            return list(self.thing.schema.names) if self.thing.schema.lookup is Lookup.CHECKED else []
        return [] if self._signature is not None or takes_by_name(self._first) else self.columns or []

    @property
    def types_taken(self) -> dict[str, tuple[Value, ...]]:
        """For each column whose type a signature enforces, the types that it takes."""
        if isinstance(self.thing, Model):
            return {self.thing.feature_names[at]: own for at, own in signature_of(self.thing.stages).items()}
        inputs = enumerate(self._signature.inputs if self._signature is not None else ())
        return {own.name or f"x{at}": FRAME_TYPES[own.type] for at, own in inputs if own.type in FRAME_TYPES}

    def answers(self, frame: Any) -> Answers:
        return self._through(self._predicted, frame)

    def transformed(self, frame: Any, count: int) -> Any:
        """What the first `count` steps make of the rows."""
        return self._through(lambda table: self._transformed(table, count), frame)

    def answers_if_any(self, frame: Any) -> Answers | None:
        try:
            return self.answers(frame)
        except InputError:
            return None

    def takes(self, frame: Any) -> bool:
        return self.answers_if_any(frame) is not None

    def columns_in(self, frame: Any) -> list[str] | None:
        """Its `columns`, as `frame` spells them. None if it does not say, or is handed what it declares."""
        model = self.thing
        if not isinstance(model, Model):
            return self.columns
        if not model.has_own_columns:
            return None
        return list(placed(model.schema, cast(Frame, as_frame(frame))).names)

    def takes_as_it_is(self, frame: Any) -> bool:
        """Whether it answers without our picking its columns for it."""
        if isinstance(self.thing, Model):
            return self._suits(self.thing, frame)
        if self.columns is None:
            return self.takes(frame)
        if self._signature is not None:
            return set(self.columns or ()) <= set(frame.columns)
        try:
            with quietly(self.thing, one_thread=True):
                self._predicted(frame.copy())
        except Exception:  # The model's own code may raise anything.
            return False
        return True

    def _suits(self, model: Model, frame: Any) -> bool:
        """`predict` picks its columns out of any frame, which the library that was read may not."""
        if model.schema.lookup is Lookup.NAME and not columns_with(model.stages, COUNTS_COLUMNS):
            dropped, signed = columns_with(model.stages, NEEDS_UNUSED), columns_needed(model.stages)
            features = enumerate(model.schema.features)
            return all(own.name in frame for at, own in features if signed.get(at, not own.unused or at in dropped))
        if not self.takes(frame):
            return False
        own = self.columns_in(frame)
        if own is None or columns_needed(model.stages):
            return True
        return set(own) == set(frame.columns) if model.schema.lookup is Lookup.NAME else own == list(frame.columns)

    def unsteadiness(self, frame: Any) -> Unsteady | None:
        return unsteadiness(self.answers, Answers.at, Answers.same_as, frame)

    def repeats(self, row: Any, in_batches: bool) -> Answers | None:
        """The answers for a frame of one `row`, if they are the same each time."""
        first = self.answers(row)
        if not all(first.same_as(self.answers(row)) for _ in range(2)):
            return None
        copies = [0] * _COPIES
        if in_batches and not first.at(copies).same_as(self.answers(rows_of(row, copies))):
            return None
        return first

    def _through(self, work: Callable[[Any], Any], frame: Any) -> Any:
        with quietly(self.thing, one_thread=len(frame) < _FEW_ROWS):
            try:
                return work(self._table(frame, self._takes_arrays))
            except Error:
                raise
            except Exception as error:  # The model's own code may raise anything.
                failure = error
            if self._may_need_arrays(work, frame, failure):
                try:
                    found = work(self._table(frame, as_array=True))
                except Exception:
                    pass
                else:
                    self._takes_arrays = True
                    return found
        cause = " ".join(f"{type(failure).__name__}: {failure}".split())[:200]
        raise StepError(
            f"{self._name}{self._named(self._culprit(failure))} raises on these rows ({cause})"
        ) from failure

    def _may_need_arrays(self, work: Callable[[Any], Any], frame: Any, failure: Exception) -> bool:
        """A step of one's own does not say what it takes. An array must not get round what it says of the values."""
        if self._takes_arrays or self.columns is not None or hasattr(self._culprit(failure), "feature_names_in_"):
            return False
        if isinstance(failure, ValueError) and "ambiguous" not in str(failure):  # That one is pandas' for `if column:`.
            return False
        for row in {0, len(frame) - 1, int(frame.isna().sum(axis=1).argmin())}:
            with suppress(Exception):
                work(self._table(rows_of(frame, [row]), as_array=False))
                return False
        return True

    def _table(self, frame: Any, as_array: bool) -> Any:
        """A fresh one each time, as a step may write into it."""
        if isinstance(self.thing, Model):
            return self._for_model(self.thing, frame)
        if self._signature is not None:
            return through_signature(self._signature, frame, self._name)
        names = self.columns
        if names is not None and has_names(frame):
            return picked(frame, names, self._name)
        if names is not None and len(names) == frame.shape[1]:
            return frame.set_axis(names, axis=1).copy()
        if "_VectorizerMixin" in kinds_of(self._first) and frame.shape[1] == 1:
            return frame.iloc[:, 0].copy()
        if "DictVectorizer" in kinds_of(self._first):
            return handed(self._first, frame)
        is_nameless = "n_features_in_" in getattr(self._first, "__dict__", ()) and bool(kinds_of(self._first))
        return frame.to_numpy(copy=True) if as_array or is_nameless or not has_names(frame) else frame.copy()

    def _for_model(self, model: Model, frame: Any) -> Any:
        """`predict` takes any type of column, which the pipeline that was read may not."""
        table = frame if has_names(frame) else frame.to_numpy()
        if model.stages and (types := types_rejected(model.schema, model.stages, table, is_cast=True)):
            raise StepError(f"{self._name}the pipeline raises on {types}")
        return table

    def _transformed(self, table: Any, count: int) -> Any:
        for _, step in self.steps[:count]:
            table = step.transform(table)
        return table

    def _predicted(self, table: Any) -> Answers:
        count = len(table)
        table, last = self._transformed(table, len(self.steps) - 1), self.steps[-1][1]
        if isinstance(last, Model):
            return _of_model(last, table)
        if hasattr(last, "save_raw") and type(last).predict.__module__ == "xgboost.core":
            import xgboost

            table = xgboost.DMatrix(table, enable_categorical=True)
        predicted, outputs = _predictions(last, table)
        predicted, classes = self._per_row(predicted, count), getattr(last, "classes_", None)
        has_table_per_label = isinstance(outputs, list) or getattr(outputs, "ndim", 0) == 3
        if predicted.shape[1] > 1 and has_table_per_label:
            return Answers(None, np.hstack([predicted, *outputs]))
        outputs = None if outputs is None else self._per_row(outputs, count).astype(np.float64)
        if predicted.shape[1] > 1 or not self._are_labels(predicted[:, 0], classes, outputs is not None):
            return Answers(None, predicted.astype(np.float64))
        return Answers(predicted[:, 0], outputs, None if classes is None else np.asarray(classes).tolist())

    def _per_row(self, answer: Any, count: int) -> Array:
        with suppress(ValueError, TypeError):  # As for a tuple of labels and probabilities, or a table of both.
            array = np.asarray(answer)
            if array.shape[:1] == (count,):
                array = array.reshape(count, -1)
                if array.shape[1] > 1:
                    return array.astype(np.float64)
                if array.dtype != object or all(own is None or np.isscalar(own) for own in array[:, 0]):
                    return array
        kind = type(self.thing).__name__
        raise StepError(f"{self._name}{kind} does not give one answer for each row: a label, or some numbers")

    @staticmethod
    def _are_labels(predicted: Array, classes: Any, has_probabilities: bool) -> bool:
        if predicted.dtype.kind == "f":
            if classes is not None and len(classes):
                return bool(np.isin(predicted, classes).all())
            return has_probabilities and bool((predicted == np.round(predicted)).all())
        return predicted.dtype.kind not in "iu" or classes is not None or len(np.unique(predicted)) <= _MOST_LABELS

    def _culprit(self, error: Exception) -> Any:
        """The innermost estimator that was at work."""
        culprit = self.thing
        for frame, _ in traceback.walk_tb(error.__traceback__):
            code = frame.f_code
            if (
                code.co_name in _METHODS
                and code.co_argcount
                and _is_step(own := frame.f_locals.get(code.co_varnames[0]))
            ):
                culprit = own
        return culprit

    def _named(self, culprit: Any) -> str:
        function = getattr(getattr(culprit, "func", None), "__name__", None)
        kind = type(culprit).__name__ + (f" of {function}" if function else "")
        return next((f"the step {name!r} ({kind})" for name, step in self.steps if name and step is culprit), kind)


def _predictions(last: Any, table: Any) -> tuple[Any, Any]:
    """What `predict` gives, and `predict_proba` if there is one. A library's often works out both at once."""
    if not hasattr(last, "predict_proba"):
        return last.predict(table), None
    if type(last).__module__.startswith(("sklearn.", "lightgbm.")):
        predicted, heard = predict_listening(last, copy.deepcopy(table))
        return predicted, last.predict_proba(table) if heard is None else heard
    return last.predict(copy.deepcopy(table)), last.predict_proba(table)


def _is_step(owner: Any) -> bool:
    is_estimator = hasattr(owner, "fit") or hasattr(owner, "predict")
    return is_estimator and _HOLDERS.isdisjoint(kinds_of(owner))


def _of_model(model: Model, table: Any) -> Answers:
    outputs = model.linked(table) if model.outputs else None
    if model.classes is None:
        return Answers(None, outputs)
    if outputs is not None and outputs.shape[1] == 1:
        outputs = np.hstack([-outputs if getattr(model, "opposite", False) else 1 - outputs, outputs])
    return Answers(model.predict(table), outputs, list(model.keys or model.classes))


def rows_of(frame: Any, rows: Any) -> Any:
    return frame.iloc[rows].reset_index(drop=True)


def unsteadiness(
    run: Callable[[Any], Any], part: Callable[[Any, Any], Any], same: Callable[[Any, Any], bool], frame: Any
) -> Unsteady | None:
    """Whether `run` fails to be a function of each row, on some of `frame`. `part` picks rows of what it gives."""
    with_gaps = np.flatnonzero(frame.isna().any(axis=1))[: _TRIED_ROWS // 4]
    frame = rows_of(frame, np.union1d(with_gaps, np.arange(0, len(frame), 1 + len(frame) // _TRIED_ROWS)))
    before = _random_state()
    whole = run(frame)
    if not same(whole, run(frame)) or _random_state() != before:
        return Unsteady.RANDOM
    for rows in [0], [len(frame) - 1], list(range(len(frame)))[::-3]:
        try:
            if not same(part(whole, rows), run(rows_of(frame, rows))):
                return Unsteady.BATCH
        except StepError:
            return Unsteady.BATCH
    return None


def _random_state() -> object:
    _, keys, position, *_ = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), position
