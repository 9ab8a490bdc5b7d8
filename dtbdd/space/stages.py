"""What a reader folded into a model's splits, kept so that a cause can name the step."""

from typing import NamedTuple

from dtbdd.space.values import Value

Fact = Value | tuple[Value, ...]
"""A fitted constant of a step. Its numbers are finite."""

FILLS_NONE = "fills in None"
"""The fact by which an imputer of words says whether None is missing to it, as NaN is."""


class Stage(NamedTuple):
    """One step on one raw column, with its facts by name.

    Readers use the same names for the same things: "mean" is subtracted, "scale" divides, "factor" multiplies and
    "offset" is added; "fill value", "categories", "bin edges", "threshold", "function". A fact that is True is a
    sentence, as "zeros are missing" is.
    """

    name: str
    column: int
    facts: tuple[tuple[str, Fact], ...]
