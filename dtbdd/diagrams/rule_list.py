"""Ordered rules as a model. Unrelated rules multiply out as a tree, so they stay a circuit over their tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.diagrams.circuit import Netlist
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.splits import Splits
from dtbdd.space.values import Value
from dtbdd.trees.model import NO_PREDICTION, Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Rules:
    """Input n of the netlist is test n. At every point just one of `wires` holds, and one of `firing`."""

    tests: Splits
    netlist: Netlist
    outcomes: tuple[Value, ...]  # NO_PREDICTION may be one.
    wires: tuple[int, ...]  # Per outcome.
    firing: tuple[tuple[int, str], ...]  # Per rule, where it decides, and its place in words.
    tree: Callable[[], Tree]  # It raises if the tree is too large.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RuleStumps(Model):
    """One stump per test, whose leaves feed the circuit. Its labels are the rules' outcomes."""

    has_snapshot = False

    label: Array  # Per node, whether the test holds there.
    whole: "RuleList"

    @property
    def circuit(self) -> tuple[Netlist, tuple[int, ...]]:
        return self.whole.rules.netlist, self.whole.rules.wires

    def labels_at(self, leaves: Array) -> Array:
        return self._holding(self.whole.rules.wires, leaves)

    def silent_at(self, leaves: Array) -> Array:
        outcomes = self.whole.rules.outcomes
        return np.array([outcome == NO_PREDICTION for outcome in outcomes])[self.labels_at(leaves)]

    def rule_at(self, leaves: Array) -> str:
        firing = self.whole.rules.firing
        return firing[self._holding(tuple(wire for wire, _ in firing), leaves)[0]][1]

    def _holding(self, wires: tuple[int, ...], leaves: Array) -> Array:
        rows = leaves.shape[1]
        size = (rows + 7) // 8
        inputs = [int.from_bytes(bits.tobytes()) for bits in np.packbits(self.label[leaves], axis=1)]
        found = self.whole.rules.netlist.fold(wires, 0, inputs, int.__invert__, int.__and__, int.__xor__)
        packed = b"".join((bits & (1 << 8 * size) - 1).to_bytes(size) for bits in found)
        holds = np.unpackbits(np.frombuffer(packed, np.uint8).reshape(len(wires), size), axis=1, count=rows)
        return np.asarray(holds.argmax(axis=0), dtype=np.int32)


class RuleList(Tree):
    """It is a `Tree` whose nodes are made on first use; `predict` and `compare` need none."""

    rules: Rules

    def __new__(cls, **fields: Any) -> Any:
        # `dataclasses.replace` comes here with a tree's fields, which the circuit no longer describes.
        return Tree(**fields) if fields else super().__new__(cls)

    @classmethod
    def of(cls, rules: Rules, **facts: Any) -> "RuleList":
        made = cls.__new__(cls)
        vars(made).update(facts, rules=rules)
        return made

    @property
    def nodes(self) -> Nodes:
        return self.rules.tree().nodes

    @property
    def label(self) -> Array | None:
        return self.rules.tree().label

    @property
    def values(self) -> Array | None:
        return None if self.classes is not None else self.rules.tree().values

    @property
    def silent(self) -> Array | None:
        return self.rules.tree().silent if NO_PREDICTION in self.rules.outcomes else None

    @property
    def outputs(self) -> int:
        return int(self.classes is None)

    @cached_property
    def _stump_nodes(self) -> Nodes:
        split = np.full((len(self.rules.tests), 3), LEAF, dtype=np.int32)
        split[:, 0] = np.arange(len(split))
        return Nodes(self.rules.tests, split.ravel())

    @property
    def stumps(self) -> RuleStumps:
        label = frozen(np.tile([0, 1, 0], len(self.rules.tests)), np.int32)
        facts = {name: getattr(self, name) for name in ("schema", "source", "notes", "port", "float64_only")}
        return RuleStumps(**facts, nodes=self._stump_nodes, classes=self.rules.outcomes, label=label, whole=self)

    @property
    def for_rows(self) -> Model:
        return self.stumps

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str | None:
        return None

    def __repr__(self) -> str:
        return f"<RuleList: {len(self.rules.firing):,} rules on {len(self.schema.features):,} features>"


def as_outcomes(model: Model) -> Model:
    """Rules as their stumps; a tree with what each leaf gives as its label, as rules have it."""
    if isinstance(model, RuleList):
        return model.stumps
    if not isinstance(model, Tree) or (model.classes is not None and model.silent is None):
        return model
    given = [model.leaf_output(node) for node in np.flatnonzero(model.nodes.split == LEAF).tolist()]
    position = {outcome: at for at, outcome in enumerate(dict.fromkeys(given))}
    label = np.zeros(len(model.nodes), dtype=np.int32)
    label[model.nodes.split == LEAF] = [position[outcome] for outcome in given]
    facts: dict[str, Any] = {"classes": tuple(position), "silent": None, "values": None, "indexed": False}
    return replace(model, label=label, **facts)
