"""Boolean circuits with shared parts, and their expansion into trees.

A BDD would do, but its one variable order can blow up the formula of a small tree. Here each branch picks its own
next attribute, so such a formula gives its tree back.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from dtbdd import limits
from dtbdd.errors import LimitError
from dtbdd.trees.stackless import Call, finish

T = TypeVar("T")

# A wire is 2 * gate, plus 1 if it is negated. Gate 0 is the constant.
FALSE, TRUE = 0, 1
_INPUT, _AND, _XOR = range(3)


class Netlist(NamedTuple):
    """A finished circuit. After the constant come an input per name, and then `gates`, each a kind and two wires."""

    names: tuple[str, ...]
    gates: tuple[tuple[int, int, int], ...]

    def fold(
        self,
        wires: Sequence[int],
        false: T,
        inputs: Sequence[T],
        negate: Callable[[T], T],
        both: Callable[[T, T], T],
        differ: Callable[[T, T], T],
    ) -> list[T]:
        """`wires` in other gates. Only what they need is built, and each part is let go after its last use."""
        first, uses = len(self.names) + 1, Counter(wire >> 1 for wire in wires)
        for gate in range(len(self.gates) - 1, -1, -1):
            if first + gate in uses:
                uses.update(wire >> 1 for wire in self.gates[gate][1:])
        built = dict(enumerate([false, *inputs]))

        def use(wire: int) -> T:
            uses[wire >> 1] -= 1
            value = built[wire >> 1] if uses[wire >> 1] else built.pop(wire >> 1)
            return negate(value) if wire & 1 else value

        for gate, (kind, a, b) in enumerate(self.gates, first):
            if gate in uses:
                built[gate] = (both if kind == _AND else differ)(use(a), use(b))
        return [use(wire) for wire in wires]

    def evaluate(self, wire: int, inputs: Sequence[int]) -> int:
        """`wire` on many rows at once: each input, and the result, has a bit per row."""
        return self.fold([wire], 0, inputs, int.__invert__, int.__and__, int.__xor__)[0]


class Circuit:
    """AND and XOR gates over the attributes `names`. Constants fold, and equal gates are one.

    `check` is called for each new gate, and may raise to stop the work.
    """

    false, true = FALSE, TRUE

    def __init__(self, names: Iterable[str], check: Callable[[], None] = lambda: None) -> None:
        self.names, self._check = list(dict.fromkeys(names)), check
        limits.check(len(self.names), limits.ATTRIBUTES, "attributes")
        self.inputs = {name: 2 * (attribute + 1) for attribute, name in enumerate(self.names)}
        count = len(self.names)
        self._gates = [(_INPUT, FALSE, FALSE)] * (count + 1)
        self._support = [0, *(1 << attribute for attribute in range(count))]
        self._first = [-1, *range(count)]  # The attribute to test first.
        self._wires: dict[tuple[int, int, int], int] = {}
        self._spent = 0

    @classmethod
    def of(cls, netlist: Netlist) -> "Circuit":
        circuit = cls(netlist.names)
        for gate in netlist.gates:
            circuit._gate(*gate)
        return circuit

    def netlist(self) -> Netlist:
        return Netlist(tuple(self.names), tuple(self._gates[len(self.names) + 1 :]))

    def take(self, netlist: Netlist, wire: int) -> int:
        """Another circuit's `wire` in this one, which has all its names."""
        inputs = [self.inputs[name] for name in netlist.names]
        return netlist.fold([wire], FALSE, inputs, self.negate, self.both, self.differ)[0]

    def negate(self, wire: int) -> int:
        return wire ^ 1

    def all(self, wires: Sequence[int]) -> int:
        return self.chain(self.both, wires or [TRUE])

    def any(self, wires: Sequence[int]) -> int:
        return self.chain(self.either, wires or [FALSE])

    def count(self, counter: Sequence[int], wires: Sequence[int]) -> list[int]:
        """Add `wires` to a counter, whose entry k holds where more than k do."""
        for wire in wires:
            steps = zip([TRUE, *counter], [*counter, FALSE], strict=True)
            counter = [self.either(as_many, self.both(wire, one_fewer)) for one_fewer, as_many in steps]
        return list(counter)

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
            self._check()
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
                raise LimitError(
                    f"the tree of this formula or BDD is past the limit of {limits.FORMULA_PARTS:,} subformulas"
                )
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
        return self.expand(wire)[1] == TRUE

    def expand(self, wire: int) -> tuple[list[tuple[int, int, int]], int]:
        """A clean tree for `wire`: the attribute and the children of subtrees 2, 3, ..., and the whole one's number."""
        self._spent, numbered = 0, dict[tuple[int, int, int], int]()
        root = finish(self._expand(wire, {}, numbered))
        return list(numbered), root
