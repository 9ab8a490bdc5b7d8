"""The splits of an ensemble node, turned from ONNX's linked lists into `Nodes`."""

import math
from dataclasses import dataclass

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import Nodes

MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
EQ, NEQ, MEMBER, LEAF = 4, 5, 6, 7
Intervals = tuple[tuple[float, float], ...]
_OPS = np.array([Op.LE, Op.LT, Op.GE, Op.GT, Op.IN, Op.IN, Op.IN, Op.LE], np.uint8)


def _truncating_to(whole: float) -> tuple[float, float]:
    """The numbers that a cast to an integer turns into `whole`."""
    low = whole if whole > 0 else math.nextafter(whole - 1, math.inf)
    return low, whole if whole < 0 else math.nextafter(whole + 1, -math.inf)


def _points(values: list[float]) -> Intervals:
    return tuple(sorted((value, value) for value in values if not math.isnan(value)))


@dataclass
class Branching:
    """One entry per node of all trees. Links are positions in these arrays."""

    mode: Array
    feature: Array
    threshold: Array
    missing: Array
    yes: Array
    no: Array
    roots: Array
    first_weight: Array  # Of each leaf.
    members: dict[int, Intervals]  # The values of each node that tests for several.

    def build(self, features: Array, double: bool) -> tuple[Nodes, Array]:
        """The trees, with columns numbered as in `features`, and each new node's old position."""
        self._fold_chains(64 if double else 32)
        leaf = self.mode == LEAF
        self.feature[leaf] = 0
        beyond = (self.feature < 0) | (self.feature >= len(features))
        if beyond.any():
            raise InputError(f"a split tests column {self.feature[beyond][0]}, but its input has {len(features)}")
        op, threshold = _OPS[self.mode], self.threshold.astype(np.float64)
        # A test for inequality is one for equality with the branches swapped. NaN is unequal to everything.
        unequal = np.flatnonzero(self.mode == NEQ)
        self.yes[unequal], self.no[unequal], self.missing[unequal] = self.no[unequal], self.yes[unequal], False
        op[np.isnan(threshold)] = Op.IN  # No value passes a comparison with NaN: the empty set.
        rows = np.flatnonzero((op == Op.IN) & ~leaf)
        numbers: dict[Intervals, int] = {}
        threshold[rows] = [
            numbers.setdefault(self.members.get(row) or _points([value]), len(numbers))
            for row, value in zip(rows.tolist(), threshold[rows].tolist(), strict=True)
        ]
        return Nodes.from_links(
            leaf=leaf,
            yes=self.yes,
            no=self.no,
            roots=self.roots,
            op=op,
            feature=features[self.feature],
            threshold=threshold,
            missing=self.missing,
            sets=[ValueSet.of(intervals) for intervals in numbers],
        )

    def set_members(self, sets: dict[int, list[float]]) -> None:
        """Give the membership tests their values. onnxruntime treats small sets and others differently."""
        chains = {}
        for row, values in sets.items():
            if not values or not all(abs(value) < 2**31 for value in values):
                raise UnsupportedError("a membership test with no values, or with one past 32 bits, is not modelled")
            if len(values) < 31 and min(values) >= 0 and max(values) <= 30:
                chains[row] = values
            elif all(value.is_integer() for value in values):
                self.threshold[row] = len(self.members)
                self.members[row] = tuple(map(_truncating_to, values))
            else:
                raise InputError("a large set holds a fraction, so onnxruntime cannot load the model")
        if chains:
            self._unroll(chains)

    def _unroll(self, chains: dict[int, list[float]]) -> None:
        """Turn each set into a chain of equality tests, the first in its place and the others appended."""
        heads, lengths = np.array(list(chains)), np.array([len(values) for values in chains.values()])
        owners, count = np.repeat(heads, lengths - 1), len(self.mode)
        self.mode[heads] = EQ
        for name in "mode", "feature", "threshold", "missing", "yes", "no", "first_weight":
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, column[owners]]))
        for head, values in chains.items():
            rows = [head, *range(count, count := count + len(values) - 1)]
            self.threshold[rows], self.no[rows[:-1]] = values, rows[1:]

    def _fold_chains(self, mask_bits: int) -> None:
        """Make one set of each chain of equality tests that lead to the same subtree, as categorical splits do."""
        rows = np.flatnonzero(self.mode == EQ)
        after = self.no[rows]
        rows = rows[(self.mode[after] == EQ) & (self.feature[after] == self.feature[rows])]
        following = dict(zip(rows.tolist(), self.no[rows].tolist(), strict=True))
        heads = sorted(following.keys() - following.values())
        maskable = set(map(float, range(1, mask_bits + 1)))
        seen: set[int] = set()
        while heads:
            head = last = heads.pop()
            if head in seen:
                continue
            seen.add(head)
            values, shared = [self.threshold.item(head)], self.yes.item(head)
            # onnxruntime packs a run of small whole numbers into a bit mask, unless its first test takes NaN.
            # It then forgets where the rest of the run sends NaN, and is lax about which subtrees are the same.
            packing, leader = values[0] in maskable and not self.missing[head], shared
            while last in following and following[last] not in seen:
                node = following[last]
                value, target, missing = self.threshold.item(node), self.yes.item(node), self.missing.item(node)
                if not (packing and value in maskable and self._alike(leader, target)):
                    if target != shared:
                        heads.append(node)
                        break
                    self.missing[head] |= missing
                    packing = value in maskable and not missing
                values.append(value)
                seen.add(node)
                last = node
            self.members[head], self.no[head] = _points(values), self.no[last]

    def _alike(self, one: int, other: int) -> bool:
        """Whether onnxruntime takes two subtrees for the same: it ignores NaN routing and all weights but the first."""
        pairs = [(one, other)]
        for _ in range(len(self.mode)):
            if not pairs:
                break
            one, other = pairs.pop()
            if one == other:
                continue
            if any(column[one] != column[other] for column in (self.mode, self.feature, self.threshold)):
                return False
            if self.mode[one] != LEAF:
                pairs += [(self.yes[one], self.yes[other]), (self.no[one], self.no[other])]
            elif self.first_weight[one] != self.first_weight[other]:
                return False
        return not pairs
