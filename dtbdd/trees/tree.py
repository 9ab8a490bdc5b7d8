"""A single decision tree."""

from dataclasses import dataclass
from functools import cached_property

from dtbdd import hooks
from dtbdd.errors import InputError
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.printing import notation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tree(Model):
    """A decision tree whose leaves hold a label, scores, or both. Get one from `parse`, `load` or a learner.

    `str(tree)` is its notation. `==` compares shapes; `compare` compares functions.
    Trees with two classes combine with `~`, `&`, `|` and `^`, where the higher class counts as true.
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

    def labels_at(self, leaves: Array) -> Array:
        assert self.label is not None
        return self.label[leaves[0]]

    def scores_at(self, leaves: Array) -> Array:
        assert self.values is not None
        return self.values[leaves[0]]

    def __str__(self) -> str:
        return notation(self, self._leaf_text)

    def _leaf_text(self, node: int) -> str:
        if self.classes is not None and self.label is not None:
            return spell(self.classes[self.label[node]])
        assert self.values is not None
        values = self.values[node].tolist()
        return spell(values[0] if len(values) == 1 else " ".join(map(spell, values)))

    def __invert__(self) -> "Tree":
        return hooks.call("negate", self)

    def __and__(self, other: "Tree | bool") -> "Tree":
        return self._combine("&", other)

    def __or__(self, other: "Tree | bool") -> "Tree":
        return self._combine("|", other)

    def __xor__(self, other: "Tree | bool") -> "Tree":
        return self._combine("^", other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def _combine(self, symbol: str, other: object) -> "Tree":
        return hooks.call("combine", symbol, self, other) if isinstance(other, Tree | bool) else NotImplemented

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        features = self.schema.features
        return (
            tuple(
                node if isinstance(node, int) else (features[node.feature], node._replace(feature=0))
                for node in self.nodes.tolist()
            ),
            None if self.classes is None else tuple(self.classes[i] for i in self._leaf_labels()),
            None if self.values is None else self.values.tobytes(),
        )

    def _leaf_labels(self) -> list[int]:
        assert self.label is not None
        return self.label[self.nodes.split == LEAF].tolist()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)
