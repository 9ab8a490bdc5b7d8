"""The rows, what a model gives on them, and the check of a port's answers."""

import contextlib
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.errors import InputError, UndecidedError, UsageError
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.shipping.vectors.agreement import OtherAnswers
from dtbdd.shipping.vectors.answers import (
    STEMS,
    Answer,
    OtherCountError,
    Reader,
    has_only_our_columns,
    id_name,
    in_order_of_ids,
    split_off_inputs,
)
from dtbdd.shipping.vectors.check import Check, kinds_text
from dtbdd.shipping.vectors.choices import Choices
from dtbdd.shipping.vectors.digits import rounding
from dtbdd.shipping.vectors.endings import other_cutoff
from dtbdd.shipping.vectors.habits import Cause, Habits, Run
from dtbdd.shipping.vectors.packing import Packing
from dtbdd.shipping.vectors.port_outputs import Outputs, Sums
from dtbdd.shipping.vectors.rounds import stopped_early, with_other_rounds
from dtbdd.shipping.vectors.rows_file import csv_of
from dtbdd.shipping.vectors.suspects import Suspect, suspects
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.rows import encode
from dtbdd.study.loaded import Loaded
from dtbdd.study.python_calls import refuse_two_calls
from dtbdd.study.scope_text import input_lines
from dtbdd.tables import Table, rows_for
from dtbdd.text import counted
from dtbdd.trees.declared import within_declared
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF

_NO_CAUSE = "No fault that dtbdd tried gives just these answers: none of the whole port, nor of a few splits or leaves."
_NOT_A_PORTS = "Unless the port wrote over those columns, it was not tested: give its answers a column of their own."
_MOST_RIVALS = 2
_ROUNDING = 1e-4  # Of the outputs' size: answers that are all this near may only be rounded.


def _rivals(habits: list[str], later: Iterator[Cause], cutoff: str | None) -> list[str]:
    """Few rows change their label, so other causes that are as simple may change the same ones."""
    alike = (", and ".join(own.habits) for own in later if len(own.habits) <= len(habits))
    distinct = dict.fromkeys(own for own in alike if not any(habit in own for habit in habits))
    return [*filter(None, [cutoff]), *islice(distinct, _MOST_RIVALS)]


class Vectors:
    """Rows that try a model's live leaves and splits, with the outputs to expect. Get them from `dtbdd.vectors`."""

    def __init__(self, packing: Packing, loaded: Loaded, domain: Domain) -> None:
        self._loaded, self._domain = loaded, domain
        # The model is a pipeline that gives these outputs only on a table of float32.
        self._float32 = packing.choices.model is not loaded.model
        self._packing, self._outputs, self._choices = packing, packing.outputs, packing.choices
        self._model, self._encoded = packing.choices.model, packing.choices.encode(packing.points)
        self.columns = list(self._model.schema.names)

    def __len__(self) -> int:
        return len(self._encoded)

    @cached_property
    def _expected(self) -> dict[str, Array]:
        return self._outputs.expected(self._encoded)

    @cached_property
    def X(self) -> Any:
        """A float64 array; or with categories a data frame, which without pandas is an array of objects."""
        values, columns = self._choices.columns_at(self._packing.points), self._choices.columns
        if not any(column.by_value for column in columns) or find_spec("pandas") is None:
            table = np.column_stack([np.empty((len(self), 0)), *values])
            return table.astype(np.float32) if self._float32 and table.dtype != object else table
        import pandas

        frame = {}
        for column, feature, own in zip(columns, self._model.schema.features, values, strict=True):
            frame[column.name] = pandas.Series(own, dtype=own.dtype).infer_objects()
            if self._float32 and frame[column.name].dtype.kind in "if" and not len(feature.identities):
                frame[column.name] = frame[column.name].astype(np.float32)
            if column.by_value and feature.coded:
                categories = dict.fromkeys([*feature.codes, *(column.values or ())])
                frame[column.name] = pandas.Categorical(own, categories=list(categories))
        return pandas.DataFrame(frame)

    @cached_property
    def expected(self) -> Array:
        """Each row's value or probabilities, or its label if the model gives nothing else."""
        found = self._plain(self._outputs.kinds[0], self._expected[self._outputs.kinds[0]])
        return found[:, 0] if found.shape[1] == 1 else found

    def _plain(self, kind: str, outputs: Array) -> Array:
        classes = self._model.classes or ()
        uniform = len({type(label) for label in classes}) == 1
        return np.array(classes, dtype=None if uniform else object)[outputs] if kind == "label" else outputs.copy()

    def check(self, outputs: Any, *, tol: float | None = None, on: str = "all", timeout: float | None = None) -> Check:
        """Compare what a port gave for `X`: values, probabilities, labels or raw scores, or a CSV file of them.

        Numbers may be off by `tol`, which by default allows for float32 leaves and for rounding while adding. Raw
        scores in place of the outputs pass only with `on="score"`, or beside labels under a name such as `raw_score`.
        The search for a cause ends after `timeout` seconds.
        """
        if tol is not None and not (isinstance(tol, int | float | np.floating) and 0 <= tol < math.inf):
            raise UsageError(f"tol must be a number that is not negative, not {tol!r}")
        self._packing.budget = Budget(timeout)
        path = outputs.path if isinstance(outputs, Table) else outputs
        given, inputs = split_off_inputs(outputs, self.columns, len(self))
        sums = self._outputs.sums(self._encoded)
        with files.naming(path) if isinstance(path, str | os.PathLike) else contextlib.nullcontext():
            try:
                given, order = in_order_of_ids(given, id_name(self.columns), len(self))
                answers = self._answers(given, sums, tol, on)
                if has_only_our_columns(given):
                    self._refuse_replaced_input(inputs, order)
            except OtherCountError as error:
                if (check := self._of_other_rounds(given, error.answers, tol, on)) is None:
                    raise
                return check
        compared = tuple(dict.fromkeys(self._word(answer.kind) for answer in answers))
        wrong = [*map(self._wrong, answers)]
        failures = tuple(np.flatnonzero(np.any(wrong, axis=0)).tolist())
        kinds = {answer.kind for answer in answers}
        if not failures and on != "score" and (unlinked := self._lacking_link(answers)):
            return self._without_link(unlinked, kinds)
        if not failures:
            return self._passed(answers, compared, has_only_our_columns(given))
        failing = [pair for pair in zip(answers, wrong, strict=True) if pair[1].any()]
        differing = {self._word(own.kind) for own, _ in failing}
        agreeing = tuple(word for word in compared if word not in differing)
        answer, failed = failing[0]
        notes, found = self._causes(sums, answer, answers)
        notes += self._other_causes(answer, inputs, order)
        example = self._example(answer, int(failed.argmax()))
        return Check(len(self), compared, failures, example, found, tuple(notes), agreeing, answer.taken_for)

    def _answers(self, given: Any, sums: Sums, tol: float | None, on: str) -> list[Answer]:
        """Those that `on` asks for, the most telling first."""
        kinds = self._outputs.kinds
        wanted = {"all": kinds, "label": ["label"], "score": ["score" if "score" in kinds else "value"]}.get(on)
        if wanted is None:
            raise UsageError(f"on must be 'all', 'label' or 'score', not {on!r}")
        if wanted[0] not in kinds:
            raise UsageError(f"this model has no {on}s")
        answers = Reader(self._outputs, self._expected, sums, tol).read(given)
        answers = [answer for answer in answers if answer.kind in wanted]
        if not answers:
            answers = Reader(self._outputs, {kind: self._expected[kind] for kind in wanted}, sums, tol).read(given)
        return sorted(answers, key=lambda answer: kinds.index(answer.kind))

    def _passed(self, answers: list[Answer], compared: tuple[str, ...], only_expected: bool) -> Check:
        notes = self._blind_spots({answer.kind for answer in answers})
        return Check(
            len(self),
            compared,
            failures=(),
            notes=(_NOT_A_PORTS, *notes) if only_expected else notes,
            agreeing=compared,
            taken_for=next((answer.taken_for for answer in answers if answer.taken_for is not None), None),
            tolerance=max((float(own.tolerance.max()) for own in answers if own.kind != "label"), default=None),
            only_expected=only_expected,
        )

    def _lacking_link(self, answers: list[Answer]) -> Answer | None:
        """Raw scores that stand where the outputs are due. Right labels are no excuse, as most need no link."""
        kinds = {answer.kind for answer in answers}
        has_outputs = "value" in kinds or ("label" in kinds and self._outputs.picks)
        for answer in answers:
            is_meant = has_outputs or ("label" in kinds and answer.header.says_raw_score)
            if answer.kind == "score" and (answer.header.says_probability or not is_meant):
                return answer
        return None

    def _without_link(self, answer: Answer, kinds: set[str]) -> Check:
        example = {"row": 0, "expected": self._expected["value"][0].tolist(), "given": answer.given[0].tolist()}
        agreeing = ("labels",) if "label" in kinds else ()
        remedy = "name them raw_score, or check only them" if agreeing else "check it"
        note = (
            f"The answers are the right raw scores: those of a port that leaves out the link, {self._outputs.link}. "
            f"If it is meant to stop there, {remedy} with --on score."
        )
        compared = (self._word("value"), *agreeing)
        return Check(len(self), compared, tuple(range(len(self))), example, notes=(note,), agreeing=agreeing)

    def _causes(self, sums: Sums, answer: Answer, answers: list[Answer]) -> tuple[list[str], tuple[Suspect, ...]]:
        """What gives all of the port's `answers`: habits of the whole port, or else faults of a few nodes.

        They are looked for by `answer`, the most telling one that fails.
        """
        if self._is_constant(answer):
            return [f"The port's {kinds_text([self._word(answer.kind)])} are the same on every row."], ()
        if rounded := self._rounding(answers):
            return [f"The answers are those of a port that {rounded}."], ()
        rest = [own for own in answers if own is not answer]
        answer, others = answer.for_causes(self._expected[answer.kind]), OtherAnswers(self._outputs, rest, sums)
        failed = np.any([self._wrong(own) for own in (answer, *rest)], axis=0)
        try:
            longer = self._other_rounds if stopped_early(self._model) else None
            search = Habits(self._packing, answer, others, failed, Outputs(longer) if longer else None)
            causes = search.causes()
            habits, only_turns = next(causes, Cause([], False))
            run = Run(self._model.nodes, self._encoded, sums.raw)
            found = suspects(self._packing, run, sums, answer, others, failed) if only_turns or not habits else ()
            cutoff = self._other_cutoff(answer, answers)
            if not habits and not found and not cutoff:
                return self._habit_and_nodes(search, sums, answer, others)
            rivals = _rivals(habits, causes, cutoff) if habits and answer.kind == "label" else []
        except OutOfBudget:
            return ["The time ran out before a cause was found; --timeout allows more."], ()
        if not habits and not cutoff:
            return [], found
        alone = tuple(own for own in found if (not habits or own.kind == "split") and len(own.rows) == failed.sum())
        if rivals:
            fitting = [f"The labels fit a port that {words}." for words in (", and ".join(habits), *rivals)]
            return [*fitting, "Labels cannot tell these causes apart."], alone
        return [f"The answers are those of a port that {habit}." for habit in habits or (cutoff,)], alone

    def _wrong(self, answer: Answer) -> Array:
        return ~answer.agrees(self._expected[answer.kind])

    def _is_constant(self, answer: Answer) -> bool:
        """If all rows that fail end in the same leaves, one faulty split or leaf may be why, and says more."""
        if not np.array_equal(answer.given[1:], answer.given[:-1], equal_nan=True):
            return False
        expected = self._expected[answer.kind]
        leaves = next(self._outputs.leaves(self._encoded[self._wrong(answer)]))
        return bool((expected != expected[0]).any() and (leaves != leaves[:, :1]).any())

    def _rounding(self, answers: list[Answer]) -> str | None:
        """The one that gives all the answers that fail."""
        failing = [own for own in answers if self._wrong(own).any()]
        if any(own.kind == "label" for own in failing):
            return None
        expected = np.hstack([own.layout(self._expected[own.kind]) for own in failing])
        return rounding(expected, np.hstack([own.given for own in failing]))

    def _other_cutoff(self, answer: Answer, answers: list[Answer]) -> str | None:
        """Labels come last, so if they are the first `answer` to fail, all numbers are right."""
        if answer.kind != "label" or self._outputs.picks or sum(own.kind == "label" for own in answers) > 1:
            return None
        return other_cutoff(self._expected["value"], answer.given[:, 0], self._model.classes or ())

    def _habit_and_nodes(
        self, search: Habits, sums: Sums, answer: Answer, others: OtherAnswers
    ) -> tuple[list[str], tuple[Suspect, ...]]:
        for habit, run, failing in search.partial_causes():
            if found := suspects(self._packing, run, sums, answer, others, failing):
                return [f"But for the faults below, the answers are those of a port that {habit}."], found
        return [_NO_CAUSE], ()

    @cached_property
    def _other_rounds(self) -> Model | None:
        other = with_other_rounds(self._loaded)
        return other and other.on_frames(self._domain.dtype)

    def _of_other_rounds(self, given: Any, count: int, tol: float | None, on: str) -> Check | None:
        """A model that stopped early has other rows with all its rounds. Answers to the wrong ones never pass."""
        if (other := self._other_rounds) is None:
            return None
        theirs = _vectors(Loaded(other, None), self._domain, self._packing.budget)
        if len(theirs) != count:
            return None
        vars(theirs)["_other_rounds"] = self._model
        readings = ["stops early, at its best iteration", "runs all rounds"][:: 1 if stopped_early(other) else -1]
        check = theirs.check(given, tol=tol, on=on, timeout=self._packing.budget.remaining)
        notes = [
            f"There are {count:,} answers, as many as the model has rows if it {readings[0]}. As it is read here, it "
            f"{readings[1]}. Write the rows again, with the options that the check gets.",
            *(f"On those {count:,} rows: {note}" for note in (["The port passes."] if check else check.notes)),
        ]
        return Check(len(self), check.compared, tuple(range(len(self))), notes=tuple(notes))

    def _word(self, kind: str) -> str:
        after_link = (
            "values"
            if self._model.classes is None
            else "scores" + (" after the link" if self._outputs.is_linked else "")
        )
        return {"value": after_link, "score": "raw scores", "label": "labels"}[kind]

    def _example(self, answer: Answer, row: int) -> dict[str, Any]:
        both = answer.layout(self._expected[answer.kind][[row]])[0].tolist(), answer.given[row].tolist()
        if answer.kind == "label":
            labels = (*(self._model.classes or ()), "no label of the model")
            both = [labels[both[0][0]]], [labels[int(both[1][0])]]
        return {"row": row, "expected": both[0], "given": both[1]}

    def _blind_spots(self, kinds: set[str]) -> tuple[str, ...]:
        if kinds == {"label"} and self._model.outputs:
            return ("Labels hide most faults; check the scores too.",)
        if kinds == {"score", "label"} and not self._outputs.picks:
            return (f"No answer comes after the link, {self._outputs.link}, so that is not tested.",)
        if "score" in kinds or not (hidden := self.to_dict()["hidden"]):
            return ()
        remedy = "; the raw scores would show it" if "score" in self._expected else ""
        return (f"At {hidden:,} of the leaves and splits, a fault may not show in these outputs{remedy}.",)

    def _other_causes(self, answer: Answer, inputs: Any, order: Array) -> list[str]:
        notes, expected = [], answer.layout(self._expected[answer.kind])
        with np.errstate(invalid="ignore"):
            off = float(np.abs(expected - answer.given).max())
        if answer.kind != "label" and off <= _ROUNDING * np.abs(expected).mean():
            notes.append(f"No answer is off by more than {off:.3g}. If the port rounds, allow for it with --tol.")
        seen = self._inputs_seen(inputs, order)
        if seen is not None and not np.array_equal(seen, self._encoded, equal_nan=True):
            notes.append("The inputs beside the answers are not these rows: keep their ids and all digits.")
        return notes

    def _inputs_seen(self, inputs: Any, order: Array) -> Array | None:
        """Those beside the answers, as the model's tests see them; None if there are none that it can take."""
        if inputs is None:
            return None
        schema, by_code = self._model.schema, any(own.by_code for own in self._choices.columns)
        try:
            return encode(schema, rows_for(inputs, schema, codes=by_code))[order]
        except InputError:
            return None

    def _refuse_replaced_input(self, inputs: Any, order: Array) -> None:
        """A port that writes over an input, such as one named prediction, leaves only our own outputs to check."""
        seen = self._inputs_seen(inputs, order)
        if inputs is not None and (seen is None or not np.allclose(seen, self._encoded, _ROUNDING, equal_nan=True)):
            raise InputError(
                "there is no new column, and the inputs are not those of the rows; "
                "if the answers replaced an input, give them a name of their own"
            )

    def as_csv(self, *, missing: str | None = None) -> str:
        """The rows' columns, each kind of output, and an id. Numbers read back bit for bit.

        A missing value is written as `missing`, such as NULL, if that is given.
        """
        table = dict(zip(self.columns, self._choices.columns_at(self._packing.points), strict=True))
        for kind, outputs in self._expected.items():
            for at, column in enumerate(self._plain(kind, outputs).T):
                name = STEMS[kind] + (f"_{at}" if outputs.shape[1] > 1 else "")
                while name in table:
                    name += "_"
                table[name] = column
        table[id_name(self.columns)] = np.arange(1, len(self) + 1)
        return csv_of(table, missing)

    def to_dict(self) -> dict[str, Any]:
        """How many `rows` try how many `leaves` and `splits`, and at how many of those a fault can be `hidden`."""
        packing, split = self._packing, self._model.nodes.split
        tried = split[np.unique(packing.node[packing.live])]
        counts = {"rows": len(self), "leaves": int((tried == LEAF).sum()), "splits": int((tried >= 0).sum())}
        return counts | {
            "hidden": len(np.unique(packing.node[packing.hidden])),
            "scope": input_lines(self._choices.cells)[0],
        }

    def __str__(self) -> str:
        found = self.to_dict()
        tried = f"{counted(found['leaves'], 'leaf', 'leaves')} and {counted(found['splits'], 'split')}"
        lines = [f"{counted(len(self), 'row')} for {tried}", *self._blind_spots({self._outputs.kinds[0]})]
        lines += ["Passing them is a test, never a proof.", "", "Scope"]
        _, brief = input_lines(self._choices.cells)
        return "\n".join(lines + [f"  {line}" for line in brief])

    def __repr__(self) -> str:
        return f"<Vectors: {counted(len(self), 'row')} of {counted(len(self.columns), 'column')}>"


def vectors(
    model: Any, *, domain: Domain | None = None, trust_pickle: bool = False, timeout: float | None = None
) -> Vectors:
    """Rows on which to test any port of `model`: `.X` with its `.columns`, `.expected`, and `.check(outputs)`.

    They reach every live leaf. At every live split they have the last value that goes one way, the first that goes
    the other, NaN and each category, as far as `domain` admits them. Passing is a test, never a proof.
    """
    if not isinstance(domain, Domain | None):
        raise UsageError(f"domain must be a dtbdd.Domain, not {type(domain).__name__}")
    loaded = Loaded.of(model, trust_pickle)
    domain = within_declared(loaded.model, domain) or Domain()
    return _vectors(loaded, replace(domain, infinite=bool(domain.infinite)), Budget(timeout))


def _vectors(loaded: Loaded, domain: Domain, budget: Budget) -> Vectors:
    refuse_two_calls(loaded.model, domain.dtype)
    framed = loaded.model.on_frames(domain.dtype)
    with within(budget):
        return Vectors(Packing(Choices(framed, domain), Outputs(framed), budget), loaded, domain)


@contextlib.contextmanager
def within(budget: Budget) -> Iterator[None]:
    """Rows are all there or of no use, so the end of the budget is an error."""
    try:
        with budget.watching():
            yield
    except OutOfBudget:
        raise UndecidedError("the time ran out before all rows were made; --timeout allows more") from None
