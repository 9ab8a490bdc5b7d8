"""Boolean circuits with shared parts, and their expansion into trees.

A BDD would do, but its one variable order can blow up the formula of a small tree. Here each branch picks its own
next attribute, so such a formula gives its tree back.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dtbdd import limits
from dtbdd.errors import LimitError
from dtbdd.space.features import Feature, Kind, Schema, in_column_order
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.stackless import Call, finish
from dtbdd.trees.tree import Tree

# A wire is 2 * gate, plus 1 if it is negated. Gate 0 is the constant.
FALSE, TRUE = 0, 1
_INPUT, _AND, _XOR = range(3)


class Circuit:
    """AND and XOR gates over the attributes `names`. Constants fold, and equal gates are one."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = in_column_order(dict.fromkeys(names))
        limits.check(len(self.names), limits.ATTRIBUTES, "attributes")
        self.inputs = {name: 2 * (attribute + 1) for attribute, name in enumerate(self.names)}
        count = len(self.names)
        self._gates = [(_INPUT, FALSE, FALSE)] * (count + 1)
        self._support = [0, *(1 << attribute for attribute in range(count))]
        self._first = [-1, *range(count)]  # The attribute to test first.
        self._wires: dict[tuple[int, int, int], int] = {}
        self._spent = 0

    def both(self, a: int, b: int) -> int:
        if FALSE in (a, b) or a == b ^ 1:
            return FALSE
        return b if a in (TRUE, b) else a if b == TRUE else self._gate(_AND, a, b)

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: int, b: int) -> int:
        if min(a, b) <= TRUE or a >> 1 == b >> 1:
            return a ^ b
        return self._gate(_XOR, a & ~1, b & ~1) ^ (a ^ b) & 1

    def choice(self, test: int, yes: int, no: int) -> int:
        return yes if yes == no else self.either(self.both(test, yes), self.both(test ^ 1, no))

    @staticmethod
    def chain(gate: Callable[[int, int], int], wires: Sequence[int]) -> int:
        """An associative `gate` over `wires`, balanced so that fixing an attribute touches few gates."""
        while len(wires) > 1:
            wires = [gate(*wires[i : i + 2]) if i + 1 < len(wires) else wires[i] for i in range(0, len(wires), 2)]
        return wires[0]

    def _gate(self, kind: int, a: int, b: int) -> int:
        key = kind, min(a, b), max(a, b)
        if key not in self._wires:
            self._wires[key] = 2 * len(self._gates)
            self._gates.append((kind, a, b))
            ours, theirs = self._support[a >> 1], self._support[b >> 1]
            self._support.append(ours | theirs)
            # Settling the operand with fewer attributes first is Proposition 13's choice.
            self._first.append(self._first[(a if ours.bit_count() <= theirs.bit_count() else b) >> 1])
        return self._wires[key]

    def _fixed(self, wire: int, attribute: int, known: dict[int, tuple[int, int]]) -> Call[tuple[int, int]]:
        """What `wire` becomes if `attribute` holds, and if it does not."""
        gate, negated = wire >> 1, wire & 1
        if not self._support[gate] >> attribute & 1:
            return wire, wire
        kind, a, b = self._gates[gate]
        if kind == _INPUT:
            return TRUE ^ negated, FALSE ^ negated
        if gate not in known:
            self._spent += 1
            if self._spent > limits.FORMULA_PARTS:
                raise LimitError(f"this formula's tree is past the limit of {limits.FORMULA_PARTS:,} subformulas")
            a_yes, a_no = yield self._fixed(a, attribute, known)
            b_yes, b_no = yield self._fixed(b, attribute, known)
            join = self.both if kind == _AND else self.differ
            known[gate] = join(a_yes, b_yes), join(a_no, b_no)
        return known[gate][0] ^ negated, known[gate][1] ^ negated

    def _expand(self, wire: int, known: dict[int, int], branches: dict[tuple[int, int, int], int]) -> Call[int]:
        """The number of a clean tree for `wire`. The leaves are 0 and 1, and `branches` numbers the others."""
        if wire <= TRUE:
            return wire
        if wire not in known:
            attribute = self._first[wire >> 1]
            yes, no = yield self._fixed(wire, attribute, {})
            yes = yield self._expand(yes, known, branches)
            no = yield self._expand(no, known, branches)
            known[wire] = yes if yes == no else branches.setdefault((attribute, yes, no), len(branches) + 2)
        return known[wire]

    def always(self, wire: int) -> bool:
        """Whether `wire` is true on every input."""
        self._spent = 0
        return finish(self._expand(wire, {}, {})) == TRUE

    def tree(self, wire: int, source: str) -> Tree:
        """A clean tree for `wire`."""
        numbered: dict[tuple[int, int, int], int] = {}
        root = finish(self._expand(wire, {}, numbered))
        split, label = _unfold(list(numbered), root)
        return Tree(
            schema=Schema(tuple(Feature(name, Kind.BOOLEAN) for name in self.names)),
            nodes=Nodes(Splits.of(Split(Op.TRUE, attribute) for attribute in range(len(self.names))), split),
            classes=(False, True),
            label=label,
            source=source,
        )


def _unfold(branches: list[tuple[int, int, int]], root: int) -> np.ndarray:
    """Each node's attribute and label, in preorder. A subtree that occurs again is copied in one piece."""
    lengths = [1, 1]
    for _, yes, no in branches:
        lengths.append(min(1 + lengths[yes] + lengths[no], limits.NODES + 1))
    if lengths[root] > limits.NODES:
        raise LimitError(f"this formula's tree is past the limit of {limits.NODES:,} nodes")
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
