"""The steps between an input column and the trees, and how several chains from one column become one again."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import takewhile
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import KEEP, Origin, Step, Table, run
from dtbdd.formats.front.column_steps import Steps, column_of
from dtbdd.formats.front.pieces import Line, Pieces
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.tensors import unmodelled
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import Value

Operand = Origin | Value
"""One entry of a tensor: computed from an input column, or constant."""

TO_FLOAT32 = Step("Cast", round32)
SPELLED = Step("Cast")  # A whole number as a word. The chain goes on with the number.
_NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,18}")
_LINE = Line(float32=False)
_EXACT = 2**53


class WordTable(Table):
    """A look-up whose input is a word."""


class _Choice(Step):
    """A step that runs other chains, and picks among their outputs."""


def exact(values: Array) -> Array:
    """Chains carry numbers as float64, which holds whole numbers only up to a point."""
    if values.dtype.kind in "iu" and ((values > _EXACT) | (values < -_EXACT)).any():
        raise unmodelled("a whole number beyond 2^53")
    return values if values.dtype == object else values.astype(np.float64)


def looking_up(origin: Origin, *tables: Table) -> Origin:
    """`origin` after `tables`, of which only the last may change a value."""
    return origin.then(*(map(_by_number, tables) if origin.steps[-1:] == (SPELLED,) else tables))


@lru_cache(maxsize=2)  # Chains that share a step share the work.
def _by_number(table: Table) -> Table:
    listed: dict[Value, Any] = {int(key): to for key, to in table.listed.items() if _NUMERAL.fullmatch(str(key))}
    if any(abs(int(key)) > _EXACT for key in listed):
        raise unmodelled("a whole number beyond 2^53")
    return Table(table.name, listed, table.other, table.missing, {"categories": tuple(listed)} if table.facts else {})


def finite_constant(origin: Origin) -> float | None:
    """What `origin` always gives where it is not NaN, if that is one number. Its column must hold numbers."""
    ends = np.concatenate(reduce(Pieces.then, origin.steps, Pieces.whole(_LINE)).ends)
    numbers = np.unique(ends[ends == ends])
    return float(numbers[0]) if len(numbers) == 1 else None


def combined(
    node: Node, function: Callable[..., Array], operands: Sequence[Operand], words: bool = False, picks: bool = False
) -> Origin:
    """`function` of operands that come from one column. `words` says that some operand holds words.

    Each must have finitely many outputs. With `picks`, the first operand only chooses among the others, which need not.
    """
    origins = [operand for operand in operands if isinstance(operand, Origin)]
    if len({origin.column for origin in origins}) > 1:
        raise UnsupportedError(
            "it mixes columns of the input, so the splits after it are oblique; the trees can be exported alone, but"
            " a verdict on them leaves this out"
        )
    abreast = zip(*(origin.steps for origin in origins), strict=False)
    shared = 0 if len(origins) == 1 else len(list(takewhile(lambda steps: len(set(steps)) == 1, abreast)))
    tails = [origin.steps[shared:] for origin in origins]

    def outputs(values: Array) -> Array:
        columns = (
            run(operand.steps[shared:], values)[0] if isinstance(operand, Origin) else column_of([operand])
            for operand in operands
        )
        return exact(function(*np.broadcast_arrays(*columns)))

    step: Step | Table
    if any(isinstance(tail[0], WordTable) for tail in tails if tail) or (words and not any(tails)):
        step = _on_words(node, outputs, tails, operands)
    elif words:
        raise unmodelled("combining words that were made from numbers")
    else:
        choices = [operand for operand in operands[1:] if isinstance(operand, Origin)] if picks else []
        step = _on_numbers(node, outputs, tails, free=len(choices))
    return Origin(origins[0].column, (*origins[0].steps[:shared], step))


def _on_words(
    node: Node, outputs: Callable[[Array], Array], tails: Sequence[Steps], operands: Sequence[Operand]
) -> Table:
    tables = [step for tail in tails for step in tail if isinstance(step, WordTable)]
    listed = list(dict.fromkeys(key for table in tables for key in table.listed))
    made = [*operands, *(word for table in tables for word in (*table.listed.values(), table.other))]
    fresh = "_" * (1 + max((len(word) for word in (*listed, *made) if isinstance(word, str)), default=0))
    *results, other = outputs(np.array([*listed, fresh], dtype=object)).tolist()
    return WordTable(node.op, dict(zip(listed, results, strict=True)), KEEP if other == fresh else other)


def _on_numbers(node: Node, outputs: Callable[[Array], Array], tails: Sequence[Steps], free: int) -> Step:
    """The last `free` of the `tails` may have infinitely many outputs."""
    parts = [reduce(Pieces.then, tail, Pieces.whole(_LINE)) for tail in tails]
    moving = [not np.array_equal(*part.ends, equal_nan=True) for part in parts]
    if any(moving[: len(tails) - free]):
        raise unmodelled("this computation on a column that has not been put into bins or categories")
    cuts = np.concatenate([[-_LINE.end], *(p.low for p in parts), *(p.high[p.high < _LINE.end] + 1 for p in parts)])
    starts = _LINE.values(np.unique(cuts))
    limits.check(len(starts) * len(tails), limits.LEAF_VALUES, "entries in a table of bins")
    if any(moving):
        if any(isinstance(step, _Choice) for tail in tails for step in tail):  # Each level would double the work.
            raise unmodelled("a choice within a choice among computed numbers")
        return _Choice(node.op, outputs, starts.tolist())
    table = outputs(np.append(starts, math.nan))

    def look_up(values: Array) -> Array:
        return table[np.where(np.isnan(values), -1, np.searchsorted(starts, values, side="right") - 1)]

    return Step(node.op, look_up, starts.tolist())
