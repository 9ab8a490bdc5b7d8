"""A TreeModel as two-way splits. A node that several branches lead to, as with surrogates, is repeated.

Children are tested in their own order, so a tree that an exporter flattened gets its first shape back.
"""

import math
from typing import NamedTuple

from dtbdd import limits
from dtbdd.errors import LimitError
from dtbdd.formats.pmml.choices import pieces
from dtbdd.formats.pmml.derived import Find
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.predicates import FAILS, Failure, Features, Predicate, atoms, given, is_open
from dtbdd.space.floats import round32
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet

End = Element | Failure | None
"""The Node that gives the prediction, `FAILS` where the evaluator raises, or None where the tree gives none."""
Shape = list[Split | End]
"""In preorder."""

_Tests = tuple[Predicate, ...]
_Branch = tuple[Split | None, dict[int, bool], _Tests]
"""The test that leads to it, unless it takes the rest; what it settles about missing values; what is left to decide."""
BLENDING = "weightedConfidence", "aggregateNodes"  # Strategies that mix several leaves, and on which JPMML raises.


class _Place(NamedTuple):
    node: Element
    tests: _Tests | None  # What is left of its children's predicates; None on arrival.
    missing: dict[int, bool]  # The features for which the path has settled whether they are missing.


class _Walk(NamedTuple):
    """How a tree gets from a node to a child."""

    on_unknown: str
    on_no_child: str

    @classmethod
    def of(cls, model: Element) -> "_Walk":
        strategies = " ".join(["none lastPrediction nullPrediction defaultChild", *BLENDING])
        return cls(
            model.choice("missingValueStrategy", strategies, "none"),
            model.choice("noTrueChildStrategy", "returnNullPrediction returnLastPrediction", "returnNullPrediction"),
        )

    def reached(self, tests: list[Predicate]) -> _Tests:
        """The children's predicates, up to the first at which the search is sure to end."""
        kept: list[Predicate] = []
        for test in tests:
            kept.append(False if test is None and self.on_unknown == "none" else test)
            if kept[-1] is not False and not is_open(test):
                break
        return tuple(kept)

    def next(self, node: Element, truths: _Tests) -> End:
        """The child to enter; or `node` itself if it gives the prediction."""
        if truths[-1] is FAILS:
            return FAILS
        if truths[-1] is True:
            return node.all("Node")[len(truths) - 1]
        if truths[-1] is False:
            return node if self.on_no_child == "returnLastPrediction" and "score" in node.attributes else None
        if self.on_unknown == "defaultChild":
            name = node.get("defaultChild", "\0")
            return next((child for child in node.all("Node") if child.attributes.get("id") == name), FAILS)
        if self.on_unknown in BLENDING:
            return FAILS
        return node if self.on_unknown == "lastPrediction" else None


class Unfolder:
    """Unfolds all trees of one document, within one limit on the work."""

    def __init__(self, features: Features) -> None:
        self.features, self.steps = features, 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.PMML_STEPS:
            raise LimitError(f"unfolding the PMML's predicates is past the limit of {limits.PMML_STEPS:,} steps")

    def shape(self, model: Element, find: Find, takes_missing: bool = True) -> Shape:
        root, shape, walk = model.one("Node"), Shape(), _Walk.of(model)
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
                    own[node] = walk.reached([self.features.predicate(child, find) for child in node.all("Node")])
                if not (tests := own[node]):
                    shape.append(node)
                    continue
            if (first := next((atom for test in tests for atom in atoms(test)), None)) is None:
                after = walk.next(node, tests)
                if isinstance(after, Element) and after is not node:
                    pending.append(_Place(after, None, missing))
                else:
                    shape.append(after)
                continue
            if (key := (node, tests, missing.get(first.feature) if takes_missing else False)) not in divisions:
                divisions[key] = self._branches(walk, first.feature, *key)
            for split, settled, left in reversed(divisions[key]):
                pending.append(_Place(node, left, missing | settled))
                if split is not None:
                    pending.append(split)
        return shape

    def _branches(self, walk: _Walk, feature: int, node: Element, tests: _Tests, missing: bool | None) -> list[_Branch]:
        """The sets of one feature's values that leave the same to be decided, as a chain of tests.

        It looks as far as the children go on testing that feature.
        """
        others = (at for at, test in enumerate(tests) if is_open(test) and not _reads(test, feature))
        stop = next(others, len(tests))
        found = [atom for test in tests[:stop] for atom in atoms(test)]
        runs = [] if missing else list(pieces([atom.numbers for atom in found if atom.feature == feature]))
        if missing is not False:
            runs.append((math.nan, math.nan))
        groups: dict[object, tuple[list[tuple[float, float]], _Tests]] = {}
        for low, high in runs:
            self.spend(len(found))
            left = walk.reached([*(given(test, feature, low) for test in tests[:stop]), *tests[stop:]])
            outcome = left if any(map(is_open, left)) else walk.next(node, left)
            groups.setdefault(outcome, ([], left))[0].append((low, high))
        branches: list[_Branch] = []
        rest = ~ValueSet()
        for own, left in sorted(groups.values(), key=lambda group: _first_possible(group[1])):
            values = ValueSet.of(own, math.isnan(own[-1][0]))
            split = _split(feature, values, rest) if len(branches) + 1 < len(groups) else None
            branches.append((split, {} if values.nan and values.intervals else {feature: values.nan}, left))
            rest &= ~values
        return branches


def _reads(test: Predicate, feature: int) -> bool:
    return any(atom.feature == feature for atom in atoms(test))


def _first_possible(tests: _Tests) -> int:
    """The position of the first child that may be entered."""
    return next((at for at, test in enumerate(tests) if test is True or is_open(test)), len(tests))


def _split(feature: int, values: ValueSet, among: ValueSet) -> Split:
    """A test that tells `values` from the rest of `among`: a comparison, if one does."""
    numbers, ways = ValueSet(values.intervals), list[tuple[Op, float]]()
    if numbers:
        low, high = numbers.intervals[0][0], numbers.intervals[-1][1]
        if high < math.inf and among & ValueSet(((-math.inf, high),)) == numbers:
            ways = [(Op.LE, high), (Op.LT, math.nextafter(high, math.inf))]
        elif low > -math.inf and among & ValueSet(((low, math.inf),)) == numbers:
            ways = [(Op.GT, math.nextafter(low, -math.inf)), (Op.GE, low)]
    if not ways:
        return Split(Op.IN, feature, 0.0, numbers, values.nan)
    # Of the two numbers at the edge, the file's own is a float32, or else the shorter.
    op, threshold = min(ways, key=lambda way: (bool(round32(way[1]) != way[1]), len(repr(way[1]))))
    return Split(op, feature, threshold + 0.0, None, values.nan)
