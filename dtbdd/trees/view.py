"""A tree's nodes as read-only objects, for people who write their own algorithms on trees."""

from dataclasses import dataclass, field, replace

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.rows import encode_column
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.printing import SYMBOLS, condition, listed


@dataclass(frozen=True, repr=False)
class Node:
    """A leaf or a two-way split of a tree. What does not apply to it is None.

    A multiway split appears as a chain of two-way splits, each the `no` child of the one before.
    """

    _tree: Model
    _label: Array | None = field(compare=False)
    _values: Array | None = field(compare=False)
    _at: int = 0

    @property
    def _split(self) -> Split | None:
        split = self._tree.nodes[self._at]
        return None if isinstance(split, int) else split

    @property
    def is_leaf(self) -> bool:
        return bool(self._tree.nodes.split[self._at] < 0)

    @property
    def label(self) -> Value | None:
        classes, label = self._tree.classes, self._label
        return classes[label[self._at]] if self.is_leaf and classes is not None and label is not None else None

    @property
    def scores(self) -> tuple[float, ...] | None:
        values = self._values
        return tuple(values[self._at].tolist()) if self.is_leaf and values is not None else None

    @property
    def feature(self) -> str | None:
        return self._tree.schema.names[split.feature] if (split := self._split) else None

    @property
    def test(self) -> str | None:
        """What an input satisfies if it goes to `yes`, as text. NaN is not mentioned."""
        return condition(self._tree.schema.features[split.feature], split) if (split := self._split) else None

    @property
    def op(self) -> str | None:
        """One of <=, <, > and >=; "holds" for a Boolean attribute, or "in" for a set of values."""
        if (split := self._split) is None:
            return None
        if split.members is not None or self._tree.schema.features[split.feature].categories is not None:
            return "in"
        return "holds" if split.op is Op.TRUE else SYMBOLS[split.op]

    @property
    def threshold(self) -> float | None:
        return split.threshold if (split := self._split) and self.op in SYMBOLS.values() else None

    @property
    def members(self) -> frozenset[Value] | None:
        """For the op "in", the categories or the numbers that go to `yes`. None if the numbers are too many to list."""
        if (split := self._split) is None or self.op != "in":
            return None
        feature, passing = self._tree.schema.features[split.feature], split.passing
        if feature.categories is not None:
            return frozenset(value for code, value in enumerate(feature.categories) if code in passing)
        numbers = listed(feature, passing)
        return None if numbers is None else frozenset(numbers)

    @property
    def intervals(self) -> tuple[tuple[float, float], ...] | None:
        """For the op "in" on a feature without named categories, the closed ranges of the numbers that go to `yes`."""
        split = self._split
        if split is None or self.op != "in" or self._tree.schema.features[split.feature].categories is not None:
            return None
        return tuple((float(low), float(high)) for low, high in split.passing.intervals)

    @property
    def unseen(self) -> bool | None:
        """Whether a category that the model does not list goes to `yes`; None if it takes none."""
        if (split := self._split) is None:
            return None
        feature = self._tree.schema.features[split.feature]
        return None if feature.categories is None or feature.unseen is None else feature.unseen in split.passing

    @property
    def missing(self) -> bool | None:
        """Whether NaN goes to `yes`; None if the tree takes no NaN in this feature."""
        split = self._split
        return split.missing if split and self._tree.schema.features[split.feature].missing else None

    @property
    def yes(self) -> "Node | None":
        return None if self.is_leaf else replace(self, _at=self._at + 1)

    @property
    def no(self) -> "Node | None":
        """None also after the last case of a multiway split without a default."""
        nodes = self._tree.nodes
        child = int(nodes.no[self._at])
        return None if self.is_leaf or nodes.split[child] == NO_ROUTE else replace(self, _at=child)

    def passes(self, value: Value) -> bool:
        """Whether this value of `feature` goes to `yes`, after the model's own cast or coding."""
        if (split := self._split) is None:
            raise UsageError("a leaf has no test")
        feature = self._tree.schema.features[split.feature]
        return float(encode_column(feature, np.array([value], dtype=object), by_code=False)[0]) in split.passing

    def __repr__(self) -> str:
        return (
            f"<leaf {self.scores if self.label is None else self.label!r}>" if self.is_leaf else f"<split {self.test}>"
        )
