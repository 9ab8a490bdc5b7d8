"""The table between two steps of a pipeline: where each column comes from, and its type."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.formats.front import INFINITE, KEEP, MISSING, Origin, Step, Table
from dtbdd.space.values import ValueSet


class Column(NamedTuple):
    origin: Origin
    dtype: Any
    peers: frozenset[int] = frozenset()  # The raw columns from whose types its own follows.
    rounded: tuple[tuple[str, frozenset[int]], ...] = ()  # Each step that computed in float32, with the peers there.

    def then(self, step: Step | Table, dtype: Any = None) -> "Column":
        encodes = isinstance(step, Table) and step.other is not KEEP
        rounds = self.dtype == np.float32 and self.peers and step.facts and not encodes
        return Column(
            self.origin.then(step),
            self.dtype if dtype is None else np.dtype(dtype),
            frozenset() if encodes else self.peers,
            (*self.rounded, (step.name, self.peers)) if rounds else self.rounded,
        )


class OnIntegers(NamedTuple):
    """A step that treats a column of integers otherwise than one of the same numbers as floats."""

    step: str
    column: Column  # As the step gets it.
    raises: bool = False


class Block(NamedTuple):
    columns: Sequence[Column]
    form: str  # "array", "frame" or "sparse".
    marks_zeros: bool  # Stored zeros of a sparse matrix are told from absent ones.
    checks: list[Origin]  # Gathers every chain that may reject a value.
    on_integers: list[OnIntegers]  # Gathers likewise.
    probed: dict[Any, Any]  # What real steps have answered, for the next time that the columns are followed.

    def of(self, columns: Sequence[Column], form: str | None = None) -> "Block":
        """The next table. By default it is an array, or sparse if this one is."""
        form = form or ("sparse" if self.form == "sparse" else "array")
        self.checks.extend(column.origin for column in columns)
        if form != "frame" and columns:
            dtype = np.result_type(*{column.dtype for column in columns})
            peers = frozenset[int]().union(*{column.peers for column in columns})
            columns = [column._replace(dtype=dtype, peers=peers) for column in columns]
        return self._replace(columns=columns, form=form)

    def checked(self, step: Any, *, nan: bool, floats: bool = False, form: str | None = None) -> "Block":
        """After scikit-learn's validation, which rejects infinities unless they are among objects."""
        columns = self.of(self.columns, form).columns
        if floats and columns and columns[0].dtype.kind != "f":
            columns = [column._replace(dtype=np.dtype(np.float64)) for column in columns]
        among_objects = ValueSet() if nan else MISSING
        checks = [Step(name_of(step), rejects=rejects) for rejects in (among_objects | INFINITE, among_objects)]
        return self.of([column.then(checks[column.dtype == object]) for column in columns], form)


def name_of(step: Any) -> str:
    return type(step).__name__
