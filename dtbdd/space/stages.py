"""What a reader folded into a model's splits, kept so that a cause can name the step."""

from collections.abc import Sequence
from typing import NamedTuple

from dtbdd.space.values import Value

Fact = Value | tuple[Value, ...]
"""A fitted constant of a step. Its numbers are finite."""

FILLS_NONE = "fills in None"
"""The fact by which an imputer of words says whether None is missing to it, as NaN is."""
NONE_ACTS = "None acts"
"""The fact of a whole pipeline on a column of words. It lists those of the next three that are true."""
AS_NAN, AS_UNSEEN, RAISES = "as NaN", "as an unseen word", "as an error"
COUNTS_COLUMNS = "takes no more and no fewer columns"
"""The fact of a whole pipeline that takes its columns in any order, but raises unless it gets just those."""
NEEDS_UNUSED = "raises without a column that it drops"
"""The fact of a whole pipeline whose first step picks the column by name, and which drops it later."""
NEEDS_COLUMN = "raises without the column"
"""The fact, true or false, of each column behind a signature with names. That passes over any further column."""


class Stage(NamedTuple):
    """One step on one raw column, with its facts by name.

    Readers use the same names for the same things: "mean" is subtracted, "scale" divides, "factor" multiplies and
    "offset" is added; "fill value", "categories", "bin edges", "threshold", "function". A fact that is True is a
    sentence, as "zeros are missing" is.
    """

    name: str
    column: int
    facts: tuple[tuple[str, Fact], ...]


def columns_needed(stages: Sequence[Stage]) -> dict[int, bool]:
    """For each column, whether the model raises without it. Empty unless a signature names them."""
    return {stage.column: bool(fact) for stage in stages for name, fact in stage.facts if name == NEEDS_COLUMN}
