"""Trees of values as flat `Nodes`, and their columns as features."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.formats.ports.symbols.conditions import Column, Test
from dtbdd.formats.ports.symbols.scalars import FLOAT32
from dtbdd.formats.ports.symbols.values import Choice, Constant, Value
from dtbdd.space.features import Feature, Kind
from dtbdd.space.floats import floor32
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes


class Forest:
    """Per node in preorder: its test, the constants of a leaf, and the line of the test that it is or follows."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._rows: dict[Any, int] = {}
        self._split: list[int] = []
        self.leaves: list[Any] = []
        self.lines: list[int] = []

    def add(self, tree: Value) -> None:
        limits.check(len(self._split) + tree.size, limits.PORT_NODES, "nodes")
        rows, split, leaves, lines = self._rows, self._split, self.leaves, self.lines
        pending: list[tuple[Any, int]] = [(tree, 0)]
        while pending:
            node, line = pending.pop()
            if type(node) is Choice:
                line = node.line
                split.append(rows.setdefault(node.condition, len(rows)))
                pending += (node.no, line), (node.yes, line)
            else:
                split.append(LEAF)
                leaves.append(node.value)
            lines.append(line)

    def add_together(self, trees: Sequence[Value], line: int = 0) -> None:
        """One tree whose leaves have a constant of each of `trees`."""
        limits.check(len(self._split), limits.PORT_NODES, "nodes")
        choices = [tree for tree in trees if isinstance(tree, Choice)]
        if not choices:
            self._split.append(LEAF)
            self.leaves.append([tree.value for tree in trees if isinstance(tree, Constant)])
            self.lines.append(line)
            return
        first = min(choices, key=lambda choice: choice.site)
        self._split.append(self._rows.setdefault(first.condition, len(self._rows)))
        self.lines.append(first.line)
        for arm in "yes", "no":
            below = [getattr(t, arm) if isinstance(t, Choice) and t.condition is first.condition else t for t in trees]
            self.add_together(below, first.line)

    def nodes(self) -> Nodes:
        return Nodes(splits_of(list(self._rows), self._columns), np.array(self._split, dtype=np.int32))

    def per_node(self, per_leaf: Any, dtype: type) -> Any:
        per_leaf = np.asarray(per_leaf, dtype=dtype)
        spread = np.zeros((len(self._split), *per_leaf.shape[1:]), dtype=dtype)
        spread[np.array(self._split) == LEAF] = per_leaf
        return spread


def is_float32(column: Column) -> bool:
    if column.holds == "words" or column.declared.whole:
        return False
    return column.declared is FLOAT32 or (column.holds == "numbers" and not column.read_uncast)


def feature_of(column: Column) -> Feature:
    if column.holds == "words":
        return Feature(column.name, Kind.NOMINAL, missing=True, categories=tuple(column.words))
    declared = column.declared
    if declared.whole:
        kind = Kind.BOOLEAN if declared.bits == 1 else Kind.NUMERIC
        outside = ValueSet((~ValueSet.of([(declared.low, declared.high)])).intervals)
        return Feature(column.name, kind, whole=kind is Kind.NUMERIC, rejects=outside if declared.bits > 1 else None)
    if column.is_flag:
        return Feature(column.name, Kind.BOOLEAN, missing=True)
    rejects = column.rejects or None
    return Feature(column.name, float32=is_float32(column), missing=True, infinite=rejects is None, rejects=rejects)


def splits_of(tests: Sequence[Test], columns: Sequence[Column]) -> Splits:
    position = {column: at for at, column in enumerate(columns)}
    return Splits.of([_split(test, position[test.column]) for test in tests])


def _split(test: Test, feature: int) -> Split:
    """A comparison where the set is a half line, with the shorter of the two thresholds that say it."""
    intervals, missing = test.values.intervals, test.values.nan
    if test.column.holds == "words":
        codes = (code for code in range(-1, len(test.column.words)) if code in test.values)
        return Split(Op.IN, feature, 0.0, ValueSet.points(codes), missing)
    if len(intervals) != 1 or (intervals[0][0] == -math.inf) == (intervals[0][1] == math.inf):
        return Split(Op.IN, feature, 0.0, ValueSet(intervals), missing)
    low, high = intervals[0]
    is_lower = low == -math.inf
    last = high if is_lower else math.nextafter(low, -math.inf)
    first = math.nextafter(last, math.inf)
    digits = len(repr(last)), len(repr(first))
    if is_float32(test.column) and test.column.declared is not FLOAT32:
        last, first = float(floor32(last)), -float(floor32(-first))
        digits = len(str(np.float32(last))), len(str(np.float32(first)))
    if digits[1] < digits[0]:
        return Split(Op.LT if is_lower else Op.GE, feature, first, None, missing)
    return Split(Op.LE if is_lower else Op.GT, feature, last, None, missing)
