"""Sums of trees whose features are each on or off, so that every input can be worked out in fractions."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np

import dtbdd
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule
from tests.builders import additive

SWITCHES = 24
SCHEMA = Schema.of_library(None, [Feature("", float32=True)] * SWITCHES)
ROWS = [row + (0,) * (SWITCHES - 4) for row in itertools.product((0, 1), repeat=4)]  # All that `grown` tells apart.
BINARY = {"classes": (0, 1), "rule": LabelRule(0.0)}
FLOAT32 = Arithmetic(float32=True)


def leaf(value):
    return [value if isinstance(value, tuple) else (value,)]


def switch(feature, off, on):
    return [Split(Op.LE, feature, 0.5), *leaf(off), *leaf(on)]


def needle(elsewhere, there):
    """A tree that gives `there` on one input in a million, which no sampling finds."""
    steps = [node for feature in range(4, SWITCHES) for node in (Split(Op.LE, feature, 0.5), *leaf(elsewhere))]
    return steps + leaf(there)


def grown(random, value, features=(0, 1, 2, 3), depth=2):
    if depth == 0:
        return leaf(value())
    feature = random.choice(features)
    others = [other for other in features if other != feature]
    below = (grown(random, value, others, random.randrange(depth)) for _ in range(2))
    return [Split(Op.LE, feature, 0.5), *itertools.chain(*below)]


def model(trees, outputs=None, width=1, **fields):
    return additive(trees, outputs, width, SCHEMA, **fields)


def float32_copy(original):
    values, base = (numbers.astype(np.float32) for numbers in (original.values, original.base))
    return replace(original, values=values, base=base, arithmetic=FLOAT32)


def reached(sum_, row):
    """The node of each tree's leaf."""
    return sum_.nodes.descend(np.array([row], dtype=np.float64))[:, 0].tolist()


def exact_scores(sum_, leaves):
    scores, factor = [*map(Fraction, sum_.base)], Fraction(sum_.scale) / Fraction(sum_.divisor)
    for first, node in zip(sum_.first_output, leaves, strict=True):
        for output, value in enumerate(sum_.values[node], first):
            scores[output] += Fraction(value) * factor
    return scores


def results(a, b, **options):
    """By engine. `brute` is left out, as a needle has a million cells."""
    names = "auto", "search", "align", "algebra", "walk"
    return {name: dtbdd.compare(a, b, engine=name, **options) for name in names}


def verdict(a, b, **options):
    """The default engine's verdict, after checking that no other contradicts it."""
    found = {name: result.verdict for name, result in results(a, b, **options).items()}
    found["swapped"] = dtbdd.compare(b, a, engine="search", **options).verdict
    assert set(found.values()) <= {found["auto"], "unknown"}, found
    return found["auto"]
