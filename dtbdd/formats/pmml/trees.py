"""A TreeModel as two-way splits. A node that several branches lead to, as with surrogates, is repeated."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from dtbdd import limits
from dtbdd.errors import LimitError
from dtbdd.formats.pmml.derived import Find
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.predicates import Features, Predicate, atoms, given
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet

Shape = list[Split | Element | None]
"""In preorder: a split, the Node that gives the prediction, or None for no prediction."""

_Tests = tuple[Predicate, ...]
_Branch = tuple[ValueSet, _Tests]
_SIBLING_NOTE = (
    "takes a true child after an unknown one, as pypmml does; the standard would apply the missingValueStrategy"
)


class _Place(NamedTuple):
    node: Element
    tests: _Tests | None  # What is left of its children's predicates; None on arrival.
    missing: dict[int, bool]  # The features for which the path has settled whether they are missing.


class Unfolder:
    """Unfolds all trees of one document, within one limit on the work."""

    def __init__(self, features: Features) -> None:
        self.features, self.steps = features, 0
        self.notes: dict[str, None] = {}

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.PMML_STEPS:
            raise LimitError(f"unfolding the PMML's predicates is past the limit of {limits.PMML_STEPS:,} steps")

    def shape(self, model: Element, find: Find) -> Shape:
        root, shape = model.one("Node"), Shape()
        if self.features.predicate(root, find) is not True:
            root.refuse("a predicate other than True at the root")
        own: dict[Element, _Tests] = {}
        divisions: dict[tuple[Element, _Tests, bool | None], list[_Branch]] = {}
        pending: list[_Place | Split] = [_Place(root, None, {})]
        while pending:
            if isinstance(place := pending.pop(), Split):
                shape.append(place)
                continue
            node, tests, missing = place
            self.spend(1 + len(missing) // 64)
            if tests is None:
                if node not in own:
                    for child in node.all("Regression") + node.all("DecisionTree"):
                        child.refuse()
                    own[node] = _until_true([self.features.predicate(child, find) for child in node.all("Node")])
                if not (tests := own[node]):
                    shape.append(node)
                    continue
            if (first := next((atom for test in tests for atom in atoms(test)), None)) is None:
                after = self._next(model, node, tests)
                shape.append(after) if after is None or after is node else pending.append(_Place(after, None, missing))
                continue
            if (key := (node, tests, missing.get(first.feature))) not in divisions:
                divisions[key] = self._branches(model, first.feature, *key)
            for position, (values, left) in enumerate(reversed(divisions[key])):
                settled = {} if values.nan and values.intervals else {first.feature: values.nan}
                pending.append(_Place(node, left, missing | settled))
                if position:
                    pending.append(_split(first.feature, values))
        return shape

    def _branches(
        self, model: Element, feature: int, node: Element, tests: _Tests, missing: bool | None
    ) -> list[_Branch]:
        """The sets of one feature's values that leave the same to be decided."""
        found = [atom for test in tests for atom in atoms(test)]
        groups: dict[object, tuple[list[tuple[float, float]], _Tests]] = {}
        for low, high in _pieces([atom.numbers for atom in found if atom.feature == feature], missing):
            self.spend(len(found))
            left = _until_true([given(test, feature, low) for test in tests])
            decided = not any(isinstance(test, tuple) for test in left)
            groups.setdefault(self._next(model, node, left) if decided else left, ([], left))[0].append((low, high))
        return [(ValueSet.of(pieces, math.isnan(pieces[-1][0])), left) for pieces, left in groups.values()]

    def _next(self, model: Element, node: Element, truths: _Tests) -> Element | None:
        """The child to enter; or `node` itself if it gives the prediction, or None if there is none."""
        children, strategy = node.all("Node"), "none"
        if None in truths:
            strategy = model.choice("missingValueStrategy", "none lastPrediction nullPrediction defaultChild", "none")
        default = next((c for c in children if c.attributes.get("id") == node.get("defaultChild", "\0")), None)
        if truths[-1] is True:
            if strategy != "none" and (strategy != "defaultChild" or default is not children[len(truths) - 1]):
                self.notes[_SIBLING_NOTE] = None
            return children[len(truths) - 1]
        if strategy == "defaultChild" and default is not None:
            return default
        last = model.choice("noTrueChildStrategy", "returnNullPrediction returnLastPrediction", "returnNullPrediction")
        return node if strategy == "lastPrediction" or last == "returnLastPrediction" else None


def _until_true(tests: list[Predicate]) -> _Tests:
    return tuple(tests[: tests.index(True) + 1] if True in tests else tests)


def _pieces(sets: list[ValueSet], missing: bool | None) -> Iterator[tuple[float, float]]:
    """The intervals that no set divides, and then NaN, as far as `missing` leaves them possible."""
    if not missing:
        ends = [ends for members in sets for ends in members.intervals]
        after = (math.nextafter(high, math.inf) for _, high in ends if high < math.inf)
        lows = sorted({-math.inf, *(low for low, _ in ends), *after})
        yield from zip(lows, [*(math.nextafter(low, -math.inf) for low in lows[1:]), math.inf], strict=True)
    if missing is not False:
        yield math.nan, math.nan


def _split(feature: int, values: ValueSet) -> Split:
    """The test for `values`: if it can be, a comparison with the shorter of the two numbers at its edge."""
    if len(values.intervals) == 1:
        [(low, high)] = values.intervals
        if low == -math.inf and high < math.inf:
            ways = (Op.LE, high), (Op.LT, math.nextafter(high, math.inf))
        elif high == math.inf and low > -math.inf:
            ways = (Op.GT, math.nextafter(low, -math.inf)), (Op.GE, low)
        else:
            return Split(Op.IN, feature, 0.0, ValueSet(values.intervals), values.nan)
        op, threshold = min(ways, key=lambda way: len(repr(way[1])))
        return Split(op, feature, threshold + 0.0, None, values.nan)
    return Split(Op.IN, feature, 0.0, ValueSet(values.intervals), values.nan)
