"""A single decision tree."""

from dataclasses import dataclass
from functools import cached_property

from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value
from dtbdd.trees.model import NO_PREDICTION, Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.printing import notation
from dtbdd.trees.view import Node


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tree(Model):
    """A decision tree whose leaves hold a label, scores, or both. Get one from `parse`, `load` or a learner.

    `str(tree)` is its notation. `==` compares shapes; `compare` compares functions.
    Trees with two classes combine with `~`, `&`, `|` and `^`, where the higher class counts as true.

    Like every model, it is immutable and has `predict(X)`, the raw `scores(X)`, `feature_names`, `classes` and its
    number of splits as `size`. `X` is an array, a data frame, or mappings from names to values.
    """

    label: Array | None = None  # Per node, a position in `classes`.
    values: Array | None = None  # Per node, a row of scores.

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.nodes.roots) != 1:
            raise InputError(f"a tree has one root, not {len(self.nodes.roots)}")
        if self.classes is not None or self.values is None:
            object.__setattr__(self, "label", self._checked_labels(self.label))
        if self.values is not None:
            object.__setattr__(self, "values", self._checked_values(self.values))
        if self.classes is not None and self.outputs not in (0, len(self.classes)):
            raise InputError(f"{self.outputs} scores per leaf for {len(self.classes)} classes")

    @property
    def outputs(self) -> int:
        return 0 if self.values is None else self.values.shape[1]

    @property
    def root(self) -> Node:
        """The first node, as a read-only object that leads to the others."""
        return Node(self, self.label, self.values)

    def labels_at(self, leaves: Array) -> Array:
        assert self.label is not None
        return self.label[leaves[0]]

    def scores_at(self, leaves: Array) -> Array:
        assert self.values is not None
        return self.values[leaves[0]]

    def __str__(self) -> str:
        return notation(self, self.leaf_output)

    def leaf_output(self, node: int) -> Value | tuple[float, ...]:
        """A leaf's label, or a regressor's value or values."""
        if self.silent is not None and self.silent[node]:
            return NO_PREDICTION
        if self.classes is not None and self.label is not None:
            return self.classes[self.label[node]]
        assert self.values is not None
        values = self.values[node].tolist()
        return values[0] if len(values) == 1 else tuple(values)

    def __invert__(self) -> "Tree":
        from dtbdd.trees.operations import negate

        return negate(self)

    def __and__(self, other: "Tree | bool") -> "Tree":
        return self._combine("&", other)

    def __or__(self, other: "Tree | bool") -> "Tree":
        return self._combine("|", other)

    def __xor__(self, other: "Tree | bool") -> "Tree":
        return self._combine("^", other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def _combine(self, symbol: str, other: object) -> "Tree":
        from dtbdd.trees.operations import combine

        return combine(symbol, self, other) if isinstance(other, Tree | bool) else NotImplemented

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        features, nodes = self.schema.features, self.nodes.tolist()
        tests = tuple(n if isinstance(n, int) else (features[n.feature], n._replace(feature=0)) for n in nodes)
        listed = self.classes or self.silent is not None
        labels = tuple(self.leaf_output(at) for at, node in enumerate(nodes) if listed and node == LEAF)
        return tests, labels, None if self.values is None else self.values.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)
