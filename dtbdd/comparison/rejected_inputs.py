"""Inputs on which one model raises and the other answers."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.checkers.result import Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.witnesses import evaluate, outputs_of, witness_of
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.frame_types import RAISES_ON_INT64, columns_with
from dtbdd.space.matching import shortlist
from dtbdd.space.rejected_types import DATES, NEEDS_A_WORD, WORDS, signature_of, without_words
from dtbdd.space.scope import Unshared
from dtbdd.space.stages import FILLS_NONE, columns_needed
from dtbdd.space.values import Value, spell, value_text
from dtbdd.study.assumptions import about_dropped_columns, needed_by_one
from dtbdd.study.readings import int64_groups
from dtbdd.study.rejections import raising_counts, rejections, takes
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

OTHER_ORDER = "columns in this order"
OTHER_COLUMNS = "the columns that the other needs"
A_TABLE = "a table"  # How the words start for one with more or fewer columns than the model's own.
_TRIALS = 200
_FRAME_TYPES = "float64", "int64", "float32", "int32", "bool", WORDS, DATES


def find_rejection(comparison: Comparison) -> Witness | Caveat | None:
    """An input that only one model takes; or a doubt, if the other may give no prediction for any such input."""
    cells, doubt = comparison.pair.cells, None
    if any(caveat.kind == "order" for caveat in cells.scope.caveats):
        return _witness(comparison, cells.row(cells.plain_point), 1, OTHER_ORDER)
    if any(about_dropped_columns(cells.scope, comparison.given)):
        return _with_other_columns(comparison)
    if comparison.reading.frame == "int64" and (witness := _raising_on_int64(comparison)):
        return witness
    for rejected in rejections(cells.scope, comparison.given):
        for row in _rows_with(comparison, rejected):
            if witness := rejected_row(comparison, row, rejected.rejecting):
                return witness
        if doubt is None and not _never_answers(comparison, rejected):
            place = f"{spell(cells.columns[rejected.column].name)} = {value_text(rejected.value)}"
            detail = f"One model raises on {place}, and the other is not proved to give no prediction there."
            doubt = Caveat("rejects", detail, "" if rejected.value == rejected.value else "--no-missing")
    return _against_signature(comparison) or _without_words(comparison) or doubt


def _with_other_columns(comparison: Comparison) -> Witness | None:
    cells = comparison.pair.cells
    row = cells.row(cells.plain_point)
    for side, name in needed_by_one(cells.scope, comparison.given):
        return _witness(comparison, row, side, f"{A_TABLE} without {spell(name)}")
    lacking = next(column.positions.index(None) for column in cells.columns if None in column.positions)
    return _witness(comparison, row, lacking, OTHER_COLUMNS)


def _against_signature(comparison: Comparison) -> Witness | None:
    """Two signatures are called alike, so a column's type that only one of them takes parts the models."""
    cells, stated = comparison.pair.cells, comparison.reading.domain.dtype
    left, right = (_types_taken(model, cells.columns_of(side)) for side, model in enumerate(comparison.given))
    # A signature with names passes over a column that it does not list, whatever its type.
    passes_over = comparison.reading.domain.match is None and all(columns_needed(m.stages) for m in comparison.given)
    for column in sorted(left.keys() | right.keys() if passes_over else left.keys() & right.keys()):
        ours, theirs = left.get(column, _FRAME_TYPES), right.get(column, _FRAME_TYPES)
        for dtype in (stated, WORDS, DATES) if stated else _FRAME_TYPES:
            if (dtype in ours) != (dtype in theirs):
                what = f"{spell(cells.columns[column].name)} as {dtype}"
                what = what if column in left and column in right else f"{A_TABLE} with {what}"
                return _witness(comparison, cells.row(cells.plain_point), int(dtype in ours), what)
    return None


def _without_words(comparison: Comparison) -> Witness | None:
    """An encoder raises on a column of words that are all missing, as in a lone row. An imputer before it does not."""
    cells = comparison.pair.cells
    for side in 0, 1:
        ours, theirs = (comparison.given[own].stages for own in (side, 1 - side))
        raising = {int(cells.columns_of(side)[at]) for at in columns_with(ours, NEEDS_A_WORD)}
        filling = {int(cells.columns_of(1 - side)[at]) for at in columns_with(theirs, FILLS_NONE)}
        filling -= {int(cells.columns_of(1 - side)[at]) for at in columns_with(theirs, NEEDS_A_WORD)}  # In a vote.
        for column in sorted(raising & filling):
            if cells.columns[column].missing and raising_counts(comparison.given, side):
                row = cells.row(cells.plain_point)
                row[column] = math.nan
                return _witness(comparison, row, side, without_words(cells.columns[column].name))
    return None


def _types_taken(model: Model, places: Array) -> dict[int, tuple[Value, ...]]:
    return {int(places[at]): types for at, types in signature_of(model.stages).items()}


def _raising_on_int64(comparison: Comparison) -> Witness | None:
    """An imputer raises on integers if what it fills in is a fraction."""
    cells, groups = comparison.pair.cells, int64_groups(comparison.reading, RAISES_ON_INT64)
    for side in (side for side in (0, 1) if raising_counts(comparison.given, side)):
        for group in sorted(groups[side], key=sorted):
            if not any(smaller <= group for smaller in groups[1 - side]):
                names = shortlist([cells.columns[at].name for at in sorted(group)], 4)
                return _witness(comparison, cells.row(cells.plain_point), side, f"{names} as int64")
    return None


def rejected_in(comparison: Comparison, data: "UserRows") -> tuple[int, Witness] | None:
    """The first of the user's rows in scope that only one model takes: its number, and the witness."""
    rows = np.flatnonzero(data.one_sided(comparison.given) & ~data.excluded)
    if not len(rows):
        return None
    number = int(rows[0])
    row, rejecting = data.row(number), int(data.rejected[1][number])
    if data.rejected_types is None:
        witness = rejected_row(comparison, row, rejecting)
    else:
        witness = _witness(comparison, row, rejecting, data.rejected_types)
    return None if witness is None else (number, witness)


def rejected_row(comparison: Comparison, row: list[Value], rejecting: int) -> Witness | None:
    """The witness for a row that the model `rejecting` does not take. None if the other gives no answer either."""
    scope = comparison.pair.cells.scope
    for feature, index in zip(scope.schemas[rejecting].features, scope.columns_of(rejecting).tolist(), strict=True):
        column = scope.columns[index]
        if not takes(feature, row[index], column.by_code):
            value = comparison.reading.as_given({column.name: row[index]})[column.name]
            return _witness(comparison, row, rejecting, f"{spell(column.name)} = {value_text(value)}")
    return evaluate(comparison, row)


def _witness(comparison: Comparison, row: list[Value], rejecting: int, what: str) -> Witness | None:
    model = comparison.pair.models[1 - rejecting]
    encoded = comparison.pair.cells.encode_row(row, 1 - rejecting)
    leaves = model.nodes.descend(encoded)
    if model.nodes.stuck_at(leaves)[0] or model.silent_at(leaves)[0]:
        return None
    sides = [outputs_of(model, leaves, encoded[0])]
    sides.insert(rejecting, {"rejects": what})
    return witness_of(comparison, row, *(side | {"differs": list(comparison.questions)} for side in sides))


def _rows_with(comparison: Comparison, rejected: Unshared) -> Iterator[list[Value]]:
    """A plain row with the value, and then random ones."""
    cells = comparison.pair.cells
    for point in cells.plain_point, *cells.sample(_TRIALS, np.random.default_rng(0)):
        row = cells.row(point)
        row[rejected.column] = rejected.value
        yield row


def _never_answers(comparison: Comparison, rejected: Unshared) -> bool:
    """Whether some tree of the other model has no prediction for the value, whatever the rest of the row is."""
    cells, side = comparison.pair.cells, 1 - rejected.rejecting
    feature = cells.columns[rejected.column].positions[side]
    if feature is None:
        return False
    model, row = comparison.given[side], next(_rows_with(comparison, rejected))
    seen = cells.encode_row(row, side)[:, feature]
    return not all(_can_answer(model, root, feature, seen) for root in model.nodes.roots.tolist())


def _can_answer(model: Model, root: int, feature: int, seen: Array) -> bool:
    nodes, pending = model.nodes, [root]
    while pending:
        node = pending.pop()
        split = int(nodes.split[node])
        if split == LEAF and not (model.silent is not None and model.silent[node]):
            return True
        if split in (LEAF, NO_ROUTE):
            continue
        yes, no = node + 1, int(nodes.no[node])
        if nodes.splits.feature[split] != feature:
            pending += yes, no
        else:
            pending.append(yes if nodes.splits.passes(np.array([split]), seen)[0, 0] else no)
    return False
