"""The kinds of model to draw, and the families of pairs. The strategies and `challenge` both draw from here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.formats.load import parse
from dtbdd.testing.building import as_sum, as_text, as_tree, library_schema
from dtbdd.testing.rewriting import Rewriter
from dtbdd.testing.sketches import Inputs, Sketch, attributes, cases, comparisons, elected, leaf_at, subsets
from ensembles.majority import Majority

Members = list[Sketch]
Sketches = tuple[Members, Members]

COLOURS, SHAPES = ("red", "green", "blue"), ("round", "square", "flat")
# Some lie one float apart, and some fall together in float32.
THRESHOLDS = {"x": (0.0, 0.1, float(np.float32(0.1)), 1.0, math.nextafter(1.0, 2)), "y": (-1.0, 2.5)}
_NUMERIC = [comparisons(name, thresholds) for name, thresholds in THRESHOLDS.items()]
FEATURES = {
    "boolean": Inputs([attributes("pqrst")]),
    "nominal": Inputs([make(*own) for own in (("colour", COLOURS), ("shape", SHAPES)) for make in (subsets, cases)]),
    "numeric": Inputs(_NUMERIC, nan=True),
    "mixed": Inputs([attributes("pq"), *_NUMERIC, subsets("colour", COLOURS)], nan=True),
}
# Attributes that only needles test, so that these can lie deeper than any tree that is drawn.
_DEEP = attributes([f"a{k}" for k in range(1, 14)])
_DEEP_BOOLEAN = Inputs([*FEATURES["boolean"].groups, _DEEP])
_MOST_MEMBERS = 5
_SMALL_GAP = 2.0**-14  # Far above float32's rounding, and below a careless tolerance.


@dataclass(frozen=True)
class Setting:
    """What to draw. A tree is a list of one sketch."""

    models: str = "trees"
    features: str = "boolean"
    classes: int = 2
    depth: int | None = None

    def __post_init__(self) -> None:
        for name, known in ("models", ("trees", "votes", "sums")), ("features", tuple(FEATURES)):
            if getattr(self, name) not in known:
                raise UsageError(f"{name} must be one of {', '.join(known)}, not {getattr(self, name)!r}")
        if not (isinstance(self.classes, int) and self.classes >= 2):
            raise UsageError(f"classes must be a whole number, 2 or more, not {self.classes!r}")
        if not (self.depth is None or (isinstance(self.depth, int) and 0 <= self.depth <= 8)):
            raise UsageError(f"depth must be a whole number from 0 to 8, not {self.depth!r}")

    @cached_property
    def leaves(self) -> tuple[Any, ...]:
        if self.models == "sums":
            return 0.0, 1.0, -1.0, 0.25, 0.5, -0.75, 2.5  # Their sums are exact in any order.
        return (False, True) if self.classes == 2 else tuple(range(self.classes))

    @property
    def inputs(self) -> Inputs:
        """Those of the needles too."""
        return _DEEP_BOOLEAN if self.features == "boolean" else FEATURES[self.features]

    def rewriter(self, random: Random) -> Rewriter:
        return Rewriter(random, FEATURES[self.features], self.leaves)

    def draw(self, random: Random) -> Members:
        count, depth = (1, 4) if self.models == "trees" else (1 + random.randrange(_MOST_MEMBERS), 2)
        return [self.rewriter(random).fresh(depth if self.depth is None else self.depth) for _ in range(count)]

    def output(self, leaves: Sequence[Any]) -> Any:
        return sum(leaves) if self.models == "sums" else elected(leaves)

    def equivalent(self, pair: Sketches) -> bool:
        """By trying every combination of leaves. No engine has a say."""
        cut, reached = len(pair[0]), self.inputs.leaves([*pair[0], *pair[1]], {})
        return all(self.output(leaves[:cut]) == self.output(leaves[cut:]) for leaves in reached)

    def build(self, members: Members) -> Any:
        if self.models == "sums":
            return as_sum(members, library_schema(self.inputs))
        if self.inputs.nan:
            trees = [as_tree(member, library_schema(self.inputs), self.leaves) for member in members]
            return trees[0] if self.models == "trees" else Majority(trees)
        texts = ", ".join(map(as_text, members))
        return parse(texts if self.models == "trees" else f"majority({texts})")

    @property
    def equivalent_families(self) -> dict[str, "Family"]:
        own = {"axiom steps": _by("by_axioms"), "redundant tests": _by("padded"), "reordered": _by("reordered")}
        return own if self.models == "trees" else own | {"regrouped": _regrouped}

    @property
    def families(self) -> dict[str, "Family"]:
        return self.equivalent_families | {"one cell": one_cell, "edited": _edited, "independent": _independent}


Family = Callable[[Setting, Random], Sketches]


def _either_way(random: Random, left: Members, right: Members) -> Sketches:
    return (right, left) if random.randrange(2) else (left, right)


def _by(way: str) -> Family:
    def family(setting: Setting, random: Random) -> Sketches:
        members, change = setting.draw(random), getattr(setting.rewriter(random), way)
        other = list(map(change, members)) if random.randrange(2) else members
        return _either_way(random, other, list(map(change, members)))

    return family


def _regrouped(setting: Setting, random: Random) -> Sketches:
    members, rewriter = setting.draw(random), setting.rewriter(random)
    regroup = rewriter.regrouped_sum if setting.models == "sums" else rewriter.regrouped_vote
    return _either_way(random, members, regroup(members))


def _equivalent(setting: Setting, random: Random) -> Sketches:
    return random.choice(list(setting.equivalent_families.values()))(setting, random)


def one_cell(setting: Setting, random: Random) -> Sketches:
    """An equivalent pair, of which one side then gets another output in a single cell, below one of its leaves."""
    left, right = _equivalent(setting, random) if random.randrange(2) else [setting.draw(random)] * 2
    rewriter, usual = Rewriter(random, setting.inputs, setting.leaves), FEATURES[setting.features].conditions
    chain = random.sample(usual, len(usual))
    if setting.features == "boolean":
        chain += _DEEP[: random.randrange(len(_DEEP) + 1)]
    row = {name: random.choice(setting.inputs.values[name]) for name in dict.fromkeys(c.name for c in chain)}

    def output(members: Members) -> Any:
        return setting.output([leaf_at(member, row) for member in members])

    before, left, right = output(left), list(left), list(right)
    leaf = rewriter.other_leaf(leaf_at(right[0], row) if setting.models == "sums" else before)
    if setting.models == "sums" and random.randrange(2):
        leaf = leaf_at(right[0], row) + _SMALL_GAP
    if random.randrange(3) == 2:  # Both sides are deep, and only their leaves differ.
        left[0] = rewriter.with_needle(left[0], row, chain, leaf_at(left[0], row))
    for k, member in enumerate(right):
        if output(right) == before:
            right[k] = rewriter.with_needle(member, row, chain, leaf)
    return _either_way(random, left, right)


def _edited(setting: Setting, random: Random) -> Sketches:
    left, right = _equivalent(setting, random)
    return _either_way(random, left, [setting.rewriter(random).edited(right[0]), *right[1:]])


def _independent(setting: Setting, random: Random) -> Sketches:
    return setting.draw(random), setting.draw(random)
