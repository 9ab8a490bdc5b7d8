"""What a port gave, in whatever shape, beside what it should have given."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import InputError
from dtbdd.shipping.vectors.digits import are_float32, are_rounded
from dtbdd.shipping.vectors.headers import Header, Headers
from dtbdd.shipping.vectors.port_outputs import Outputs, Sums
from dtbdd.space.arrays import Array
from dtbdd.space.frames import as_frame, unmasked
from dtbdd.space.headers import is_row_labels
from dtbdd.space.matching import shortlist
from dtbdd.space.names import match_names
from dtbdd.space.rows import is_absent
from dtbdd.space.values import Value, spell
from dtbdd.tables import Table, TextTable, fields, opened
from dtbdd.trees.model import Model
from ensembles.additive import Additive

STEMS = {"value": "expected", "score": "expected_score", "label": "expected_label"}
_OUR_COLUMN = re.compile(r"(expected(?:_score|_label)?)(?:_\d+)?_*")
_EXPLAINED = 3  # A cause has to bring the answers so many times nearer than the model does.


@dataclass(frozen=True, eq=False)
class Answer:
    """A port's outputs of one kind, as columns of numbers. `layout` puts the model's outputs in the same form."""

    kind: str
    given: Array
    layout: Callable[[Array], Array]
    tolerance: Array
    header: Header  # Of its first column.
    taken_for: Value | None = None  # The class of a lone column whose name leaves that in doubt.
    float32: bool = False  # The numbers have only its digits.

    def agrees(self, outputs: Array, rows: Array | slice = slice(None)) -> Array:
        ours, theirs = self.layout(outputs), self.given[rows]
        with np.errstate(invalid="ignore"):
            return np.asarray(((np.abs(ours - theirs) <= self.tolerance[rows]) | (ours == theirs)).all(axis=1))

    def for_causes(self, expected: Array) -> "Answer":
        """Answers that only just fail would pass with any small change, so a cause is allowed less."""
        with np.errstate(all="ignore"):
            times = np.nan_to_num(np.abs(self.layout(expected) - self.given) / self.tolerance).max()
        return replace(self, tolerance=self.tolerance * (times / _EXPLAINED)) if 1 < times < _EXPLAINED else self


class _Column(NamedTuple):
    header: Header
    block: Array  # It may be several columns wide.


class OtherCountError(InputError):
    def __init__(self, answers: int, rows: int) -> None:
        advice = "answer each row once, and give the same model and scope options as for the rows"
        super().__init__(f"{answers or 'no'} answers for {rows:,} rows; {advice}")
        self.answers = answers


class Reader:
    """Tells from their names, their shape and their numbers which outputs a port's answers are."""

    def __init__(self, outputs: Outputs, expected: dict[str, Array], sums: Sums, tol: float | None) -> None:
        self.outputs, self.expected, self.sums, self.tol, self.count = outputs, expected, sums, tol, len(sums.raw)
        self._headers = Headers(outputs.model.keys or outputs.model.classes or ())

    def read(self, given: Any) -> list[Answer]:
        if isinstance(given, Mapping):
            columns = {str(name): self._block(column) for name, column in given.items()}
            if len(columns) > 1:
                self._refuse_remarks(columns)
            return self._of_columns(columns)
        several = isinstance(given, list | tuple) and given and all(_length(part) == self.count for part in given)
        if several and (len(given) != self.count or len({np.ndim(part) for part in given}) > 1):
            parts = {f"output {at}": self._block(part) for at, part in enumerate(given)}
            return self._of_columns(parts, are_named=False)
        return self._of_columns({"": self._block(given)}, are_named=False)

    def _refuse_remarks(self, columns: dict[str, Array]) -> None:
        """Words that are never a label would fail a sound port, and to pass over them could pass a faulty one."""
        for name, block in columns.items():
            are_words = block.shape[1] == 1 and _numbers(block) is None
            if are_words and (_positions(self.outputs.model.classes or (), block[:, 0].tolist()) < 0).all():
                cause = "holds neither numbers nor labels of the model; if it is no answer, drop it with --ignore"
                raise InputError(f"column {spell(name)} {cause}")

    def _block(self, given: Any) -> Array:
        if isinstance(given, list | tuple) and given and all(isinstance(row, Mapping) for row in given):
            model = self.outputs.model  # As a ZipMap gives them.
            given = [[row.get(key) for key in model.keys or model.classes or row] for row in given]
        try:
            block = np.asarray(unmasked(given))
        except ValueError as error:
            raise InputError("the answers have unequal lengths") from error
        if not block.ndim or len(block) != self.count:
            raise OtherCountError(len(block) if block.ndim else 0, self.count)
        return block.reshape(self.count, -1)

    def _of_columns(self, columns: dict[str, Array], are_named: bool = True) -> list[Answer]:
        theirs = {name: block for name, block in columns.items() if not _OUR_COLUMN.fullmatch(name)}
        groups: dict[str, list[_Column]] = {}
        for name, block in (theirs or columns).items():
            header = self._headers.read(name) if are_named else Header(name)
            groups.setdefault(header.stem, []).append(_Column(header, block))
        blocks = [block for own in groups.values() for block in own]
        readings = [list(groups.items()), [("", blocks)], [("", blocks[:1]), ("", blocks[1:])]]
        readings.append([("", blocks[:-1]), ("", blocks[-1:])])  # A label may stand before or after the scores.
        found = map(self._of_groups, readings[: 4 if theirs else 1])
        fitting = [[a for a in answers if a] for answers in found if answers and None not in answers]
        if not fitting:
            named = f" ({shortlist(list(theirs or columns))})" if "" not in columns else ""
            wanted = " or ".join(f"{block.shape[1]} for the {kind}s" for kind, block in self.expected.items())
            width = sum(own.block.shape[1] for own in blocks)
            if width == 1 and blocks[0].header.says_number and "label" in self.expected:
                wanted += "; if it holds labels, name it label"
            raise InputError(f"the answers' {width} columns{named} are not the model's outputs, which take {wanted}")
        return min(fitting, key=lambda answers: sum(map(self._misses, answers)) / len(answers))

    def _of_groups(self, groups: list[tuple[str, list[_Column]]]) -> list[Answer | None]:
        """Beside the labels, a column of 0 and 1 is a rounded probability, unless it too is named as labels."""
        answers = [self._best(stem, own) for stem, own in groups]
        labels = {at: own for at, own in enumerate(answers) if own and own.kind == "label"}
        if len(labels) < 2:
            return answers
        as_numbers = {at: self._best(*groups[at], may_be_label=False) for at in labels}
        certain = [at for at, own in labels.items() if own.header.says_label or not _are_bits(as_numbers[at])]
        for at in labels.keys() - (certain or [min(labels, key=lambda at: self._misses(labels[at]))]):
            answers[at] = as_numbers[at]
        return answers

    def _misses(self, answer: Answer) -> float:
        """The rows that fail; and if all do, then less than one more for how far off they are."""
        expected = self.expected[answer.kind]
        with np.errstate(invalid="ignore"):
            off = np.median(np.nan_to_num(np.abs(answer.layout(expected) - answer.given), nan=1e9, posinf=1e9))
        return np.count_nonzero(~answer.agrees(expected)) + float(off / (2 + off))

    def _best(self, stem: str, columns: list[_Column], may_be_label: bool = True) -> Answer | None:
        if not columns or (order := self._headers.order([own.header for own in columns])) is None:
            return None
        blocks = [columns[at].block for at in order]
        block = np.hstack([own.astype(object) for own in blocks]) if len(blocks) > 1 else blocks[0]
        kinds = [kind for kind in self.expected if STEMS[kind] == stem] or list(self.expected)
        kinds = [kind for kind in kinds if may_be_label or kind != "label"]
        return min(self._answers(kinds, block, columns[0].header), key=self._misses, default=None)

    def _answers(self, kinds: list[str], block: Array, header: Header) -> Iterator[Answer]:
        model, numbers = self.outputs.model, _numbers(block)
        float32 = numbers is not None and are_float32(numbers)
        for kind in kinds:
            if kind == "label" and block.shape[1] == 1:
                positions = _positions(model.classes or (), block[:, 0].tolist())[:, None]
                if len(kinds) == 1 or numbers is None or (not header.says_number and (positions >= 0).mean() > 0.5):
                    yield Answer(kind, positions, np.asarray, np.zeros(positions.shape), header)
            elif kind != "label" and numbers is not None:
                tolerance = self._tolerance(kind, numbers, float32)
                ours, theirs = tolerance.shape[1], block.shape[1]
                is_first, taken_for = self._headers.lone_score(header, ours) if theirs == 1 else (False, None)
                if layout := _layout(model, kind, ours, theirs, is_first):
                    tolerance = tolerance[:, :1] if is_first else tolerance[:, -theirs:]
                    if ours == 1 and (theirs == 2 or is_first):  # 1 - p is rounded too.
                        tolerance = tolerance + (2.0**-23 if float32 else 2.0**-48)
                    yield Answer(kind, numbers, layout, tolerance, header, taken_for, float32)

    def _tolerance(self, kind: str, numbers: Array, float32: bool) -> Array:
        if self.tol is not None:
            return np.full(self.expected[kind].shape, self.tol)
        if not are_rounded(numbers):
            return self.outputs.tolerance(kind, self.sums, float32 or self.outputs.float32)
        # What a long sum in float32 may be off by would hide the port's rounding. Allow only for a last cast.
        last_cast = 2.0**-24 * np.nan_to_num(np.abs(self.expected[kind]), posinf=0)
        return np.asarray(self.outputs.tolerance(kind, self.sums, float32=False) + last_cast)


def split_off_inputs(given: Any, names: list[str], count: int) -> tuple[Any, Any]:
    """The answers to `count` rows without the rows' own columns; and those, if a table has them all."""
    table = opened(given)
    if isinstance(table, Table) and len(table) - table.empty.sum() == count:  # So its empty rows are spacers.
        table = table.without_empty_rows()
    if (frame := as_frame(table)) is None:
        return given, None
    header = [_as_ours(name, frame.names) for name in frame.names]
    with frame.naming_lines():
        inputs = _inputs_among(header, names) if frame.has_header else set()
        own = [at for at, name in enumerate(header) if at not in inputs and not is_row_labels(name)]
        if len({header[at] for at in own}) < len(own):
            raise InputError("two columns of the answers have the same name")
    columns = {header[at]: _cells(table, at) if isinstance(table, TextTable) else frame.columns[at] for at in own}
    if not inputs:
        return columns, None
    # The rows hold unlisted words on purpose, so reading them again needs no notes.
    return columns, replace(table, notes=[]) if isinstance(table, Table) else table


def has_only_our_columns(given: Any) -> bool:
    return isinstance(given, Mapping) and all(_OUR_COLUMN.fullmatch(str(name)) for name in given)


def id_name(inputs: Sequence[str]) -> str:
    """Of the column that numbers the rows from 1. SQL does not tell names apart by their case."""
    name, taken = "id", {own.lower() for own in inputs}
    while name in taken:
        name += "_"
    return name


def in_order_of_ids(given: Any, name: str, count: int) -> tuple[Any, Array]:
    """Named columns of answers without their ids, in the order of the rows; and where each row's answer stood."""
    found = [own for own in given if str(own).lower() == name] if isinstance(given, Mapping) else []
    if len(found) != 1 or len(given) == 1:
        return given, np.arange(count)
    columns = {own: np.asarray(unmasked(column)) for own, column in given.items()}
    if other := [column for column in columns.values() if column.shape[:1] != (count,)]:
        raise OtherCountError(len(other[0]) if other[0].ndim else 0, count)
    ids = _numbers(columns.pop(found[0]))
    if ids is None or ids.ndim != 1:
        raise InputError(f"column {spell(found[0])} does not hold the rows' ids; if it is no answer, use --ignore")
    if len(absent := np.setdiff1d(np.arange(1, count + 1), ids)):
        raise InputError(f"no answer has the id {absent[0]}; column {spell(found[0])} must have each of 1 to {count:,}")
    order = np.argsort(ids)
    return {own: column[order] for own, column in columns.items()}, order


def _as_ours(name: str, header: Sequence[str]) -> str:
    """Expected Score is expected_score, unless the table has that too."""
    plain = name.lower().replace(" ", "_")
    return plain if _OUR_COLUMN.fullmatch(plain) and plain not in header else name


def _inputs_among(header: list[str], names: list[str]) -> set[int]:
    """Where the rows' own columns stand, if all are there. Some alone may be answers with the name of an input."""
    found = match_names(names, header)
    present = {at for at in found if at is not None}
    if len(present) == len(names):
        return present if len(present) < len(header) else set()
    if present and any(map(_OUR_COLUMN.fullmatch, header)):
        absent = spell(names[found.index(None)])
        raise InputError(f"there is no column {absent}; beside the answers, keep all of the rows' columns or none")
    return set()


def _cells(table: TextTable, at: int) -> Array:
    """Numbers, unless they may be labels: 007 can be a word, and so can NA."""
    if table.is_numeric(at) and not all(text.isdigit() for text in table.columns[at].samples):
        return table.numbers(at)
    cells, codes = table.columns[at].coded
    return np.asarray(np.array([cell.text if cell.quoted else _Bare(cell.text) for cell in cells], dtype=object)[codes])


class _Bare(str):
    """A word that had no quotes, so that spaces round it may be stray."""


def _are_bits(answer: Answer | None) -> bool:
    return answer is not None and bool(np.isin(answer.given, (0, 1)).all())


def _length(thing: Any) -> int:
    return -1 if isinstance(thing, str | Mapping) or not hasattr(thing, "__len__") else len(thing)


def _numbers(block: Array) -> Array | None:
    try:
        return block.astype(np.float64)
    except (TypeError, ValueError):
        return None


def _positions(classes: tuple[Value, ...], labels: list[Any]) -> Array:
    """Each label's position among the classes, or -1. Where these are words, a number is such a position."""
    known: dict[Any, int] = {at: at for at in range(len(classes)) if all(isinstance(c, str) for c in classes)}
    for at, label in enumerate(classes):
        if isinstance(label, str):  # A CSV file makes numbers of some words.
            known[fields.number(label, ".")] = at
    known |= {label: at for at, label in enumerate(classes)}

    def position(label: Any) -> int:
        if isinstance(label, _Bare) and label not in known:
            label = fields.Cell(label).as_word()
        if isinstance(label, str) and label not in known:
            label = fields.number(label, ".") if fields.truth(label) is None else fields.truth(label)
        return -1 if is_absent(label) else known.get(label, -1)

    return np.array([*map(position, labels)], dtype=np.float64)


def _layout(model: Model, kind: str, ours: int, theirs: int, is_first: bool) -> Callable[[Array], Array] | None:
    """Of two classes, a port may give both outputs or only one, which is the second's unless it `is_first`."""
    if ours == theirs and not is_first:
        return np.asarray
    if len(model.classes or ()) != 2 or max(ours, theirs) > 2:
        return None
    if ours == 2:
        return (lambda outputs: outputs[:, :1]) if is_first else (lambda outputs: outputs[:, 1:])
    total = 0 if kind == "score" or (isinstance(model, Additive) and model.opposite) else 1
    if is_first:
        return lambda outputs: total - outputs
    return lambda outputs: np.hstack([total - outputs, outputs])
