"""A formula or a BDD as a model. It stays a circuit until something asks for its tree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.diagrams.circuit import TRUE, Circuit, Netlist
from dtbdd.diagrams.rule_list import RuleList, RuleStumps
from dtbdd.errors import LimitError
from dtbdd.space.arrays import Array, frozen
from dtbdd.space.features import Feature, Kind, Schema, in_column_order
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.trees.measures import Measures
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree

_SMALL_TREE = 1_000_000


class Proposition(Tree):
    """The function on `wire`. It is a `Tree` whose nodes are made on first use; `predict` and `compare` need none."""

    has_snapshot = False

    netlist: Netlist
    wire: int

    def __new__(cls, **fields: Any) -> Any:
        # `dataclasses.replace` comes here with a tree's fields, which the circuit no longer describes.
        return Tree(**fields) if fields else super().__new__(cls)

    @classmethod
    def of(cls, circuit: Circuit, wire: int, source: str, notes: tuple[str, ...] = ()) -> "Proposition":
        made, netlist = cls.__new__(cls), circuit.netlist()
        schema = Schema(tuple(Feature(name, Kind.BOOLEAN) for name in in_column_order(netlist.names)))
        vars(made).update(schema=schema, classes=(False, True), source=source, notes=notes, netlist=netlist, wire=wire)
        return made

    @cached_property
    def _shared_tree(self) -> tuple[list[tuple[int, int, int]], int] | LimitError:
        """The tree with equal subtrees stored once, as `Circuit.expand` gives it; or why there is none."""
        try:
            return Circuit.of(self.netlist).expand(self.wire)
        except LimitError as error:
            return LimitError(str(error))

    def _branches(self) -> tuple[list[tuple[int, int, int]], int]:
        if isinstance(self._shared_tree, LimitError):
            raise LimitError(str(self._shared_tree))
        return self._shared_tree

    @cached_property
    def _sizes(self) -> list[int]:
        sizes = [0, 0]
        for _, yes, no in self._branches()[0]:
            sizes.append(1 + sizes[yes] + sizes[no])
        return sizes

    @property
    def size(self) -> int:
        """The number of internal nodes of its tree, counted without making them."""
        return self._sizes[self._branches()[1]]

    @property
    def has_small_tree(self) -> bool:
        return not isinstance(self._shared_tree, LimitError) and self.size <= _SMALL_TREE

    @cached_property
    def _columns(self) -> list[int]:
        return [self.schema.index[name] for name in self.netlist.names]

    @cached_property
    def _tree(self) -> Tree:
        if 2 * self.size >= limits.NODES:
            raise LimitError(
                f"this needs the tree of a formula or a BDD, which is past the limit of {limits.NODES:,} nodes"
            )
        split, label = _unfold(*self._branches(), self._sizes)
        tests = Splits.of(Split(Op.TRUE, column) for column in self._columns)
        return Tree(schema=self.schema, nodes=Nodes(tests, split), classes=self.classes, label=label)

    @property
    def nodes(self) -> Nodes:
        return self._tree.nodes

    @property
    def label(self) -> Array | None:
        return self._tree.label

    def measures(self) -> Measures:
        """Those of its tree."""
        (branches, root), breadth, leaves = self._branches(), [], []
        level = Counter({root: 1})
        while level:
            breadth.append(level.total())
            leaves.append(level.pop(0, 0) + level.pop(1, 0))
            above, level = level, Counter[int]()
            for tree, count in above.items():
                for child in branches[tree - 2][1:]:
                    level[child] += count
        nodes, tested = sum(breadth), len({attribute for attribute, _, _ in branches})
        depth = sum(depth * count for depth, count in enumerate(leaves)) / sum(leaves)
        limits.check(nodes.bit_length(), 1000, "binary digits in the size of its tree")
        return Measures(nodes, sum(leaves), tested, len(breadth) - 1, depth, tuple(breadth), nodes / len(breadth))

    def path(self, encoded: Array) -> list[tuple[str, bool]]:
        """The attributes on one row's path, each with its value. If the tree is not known, that is all of them."""
        names, holds = self.netlist.names, (encoded[self._columns] > 0).tolist()
        if isinstance(self._shared_tree, LimitError):
            return list(zip(names, holds, strict=True))
        (branches, tree), steps = self._shared_tree, []
        while tree > TRUE:
            attribute, yes, no = branches[tree - 2]
            steps.append((names[attribute], holds[attribute]))
            tree = yes if holds[attribute] else no
        return steps

    @cached_property
    def stumps(self) -> "Stumps":
        nodes = Nodes.of(node for column in self._columns for node in (Split(Op.TRUE, column), LEAF, LEAF))
        label = frozen(np.tile([0, 1, 0], len(self._columns)), np.int32)
        return Stumps(
            schema=self.schema,
            nodes=nodes,
            classes=self.classes,
            source=self.source,
            notes=self.notes,
            label=label,
            whole=self,
        )

    @property
    def for_rows(self) -> Model:
        return self.stumps if self.netlist.names else self

    def __invert__(self) -> Tree:
        return Proposition.of(Circuit.of(self.netlist), self.wire ^ 1, "")

    def _combine(self, symbol: str, other: object) -> Tree:
        if not isinstance(other, Proposition) or (self.has_small_tree and other.has_small_tree):
            return super()._combine(symbol, other)
        circuit = Circuit([*self.netlist.names, *other.netlist.names])
        gate = {"&": circuit.both, "|": circuit.either, "^": circuit.differ}[symbol]
        return Proposition.of(circuit, gate(*(circuit.take(own.netlist, own.wire) for own in (self, other))), "")

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("schema", "classes", "source", "notes", "netlist", "wire")}

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self.has_small_tree else None

    def __repr__(self) -> str:
        return f"<Proposition: {len(self.netlist.gates):,} gates on {len(self.schema.features):,} features>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stumps(Model):
    """A proposition as a model of one stump per attribute, whose leaves feed its circuit.

    So it is matched with other models, cut into cells and evaluated as they are, with no tree of its own.
    """

    has_snapshot = False

    label: Array  # Per node, whether the attribute holds there.
    whole: Proposition

    @property
    def circuit(self) -> tuple[Netlist, tuple[int, ...]]:
        """The netlist, and the wire of each class."""
        return self.whole.netlist, (self.whole.wire ^ 1, self.whole.wire)

    def labels_at(self, leaves: Array) -> Array:
        rows = leaves.shape[1]
        columns = [int.from_bytes(bits.tobytes()) for bits in np.packbits(self.label[leaves], axis=1)]
        found = self.whole.netlist.evaluate(self.whole.wire, columns) & (1 << 8 * ((rows + 7) // 8)) - 1
        return np.unpackbits(np.frombuffer(found.to_bytes((rows + 7) // 8), np.uint8), count=rows).astype(np.int32)


def has_large_tree(*models: Model) -> bool:
    return any(isinstance(m, RuleList) or (isinstance(m, Proposition) and not m.has_small_tree) for m in models)


def expanded(left: Model, right: Model) -> tuple[Model, Model]:
    """Two models, each as a tree where it stood as stumps."""
    left, right = (model.whole if isinstance(model, Stumps | RuleStumps) else model for model in (left, right))
    return left, right


def _unfold(branches: list[tuple[int, int, int]], root: int, sizes: Sequence[int]) -> Array:
    """Each node's attribute and label, in preorder. A subtree that occurs again is copied in one piece."""
    lengths = [2 * size + 1 for size in sizes]
    table = np.zeros((2, lengths[root]), dtype=np.int32)
    written: dict[int, int] = {}
    pending = [(root, 0)]
    while pending:
        tree, start = pending.pop()
        if tree <= TRUE:
            table[:, start] = LEAF, tree
        elif tree in written:
            table[:, start : start + lengths[tree]] = table[:, written[tree] : written[tree] + lengths[tree]]
        else:
            written[tree] = start
            table[0, start], yes, no = branches[tree - 2]
            pending += (no, start + 1 + lengths[yes]), (yes, start + 1)
    return table
