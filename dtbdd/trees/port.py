"""What a model that was read from SQL or code knows of its text."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

from dtbdd.space.arrays import Array

OTHER_CALLS = "None", "None for numbers", "absent keys"  # The ways in which Python may get a missing value, beside NaN.
UNNAMED_COLUMN = re.compile(r"column \d+ from the end")  # As a query's output without a name is listed.


class Runnable(NamedTuple):
    """A query as `--replay` runs it."""

    text: str
    dialect: str
    table: tuple[str, ...]
    outputs: tuple[str, ...]
    real_columns: bool


class Nones(NamedTuple):
    """The columns whose missing value Python may get otherwise than as NaN, one set for each of `OTHER_CALLS`."""

    words: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()

    def joined(self, other: "Nones") -> "Nones":
        return Nones(self.words | other.words, self.numbers | other.numbers, self.absent | other.absent)


class Port(NamedTuple):
    lines: Array  # Per node, the line of its test, or of the test that leads to a leaf.
    runnable: Runnable | None = None
    variants: Mapping[str, Any] = MappingProxyType({})  # The other models that the text is, as in another dialect.
    on_float32: Callable[[], Any] | None = None  # Reads the text again, for REAL columns or NumPy's float32.
    is_rough: bool = False  # Its sums round otherwise than its `Arithmetic` says, though within the same bounds.
    untyped: tuple[int, ...] = ()  # The features of which no test tells whether they hold numbers or words.
    ignores_case: bool = False  # In the names of its inputs.
    open_ended: bool = False  # It reads an array, which may be longer than its last test shows.
    optional: tuple[str, ...] = ()  # The parameters that keep their default, and could be inputs.
    nones: Nones = Nones()  # Those that the function, or the one beside it, is written for.
    read_again: Callable[[frozenset[str], Nones], Any] | None = None  # With further inputs of those, and further nones.
    none_in: frozenset[str] = (
        frozenset()
    )  # The columns in which NaN stands for None, or an absent key, in this reading.
    stated_words: Mapping[int, tuple[Any, ...]] = MappingProxyType({})  # Per feature, what its numbers stand for.
    functions: tuple[str, ...] = ()  # Those of its code that take inputs.
    lists_classes: bool = False  # A comment states the order of its labels.
    not_integers: tuple[int, ...] = ()  # The features on which a query decides otherwise in columns of integers.
    outputs_by_position: bool = False  # The names of a query's columns do not tell the other model's scores apart.
    lone_score_of: Any = None  # The class that its only score is taken for, although the column's name does not say.
    is_rearranged: bool = False  # Those names have paired its scores otherwise than its snapshot would.


def in_every_reading(model: Any, change: Callable[[Any], Any]) -> Any:
    """`change` of a model, and of all the others that its text is."""
    port, changed = model.port, change(model)
    if port is None:
        return changed
    variants = {name: change(variant) for name, variant in port.variants.items()}
    read = port.on_float32
    on_float32 = read and cache(lambda: in_every_reading(read(), change))
    return changed.amended(port=changed.port._replace(variants=variants, on_float32=on_float32))
