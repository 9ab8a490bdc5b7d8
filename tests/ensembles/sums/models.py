"""Small sums of trees, pairs of them, and oracles that use `predict` and `scores` alone."""

import itertools
import math
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from dtbdd.testing.building import preorder
from dtbdd.testing.sketches import comparisons, grow, subsets
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from tests.builders import SCHEMA, additive

NUMBERS = [float(np.nextafter(np.float32(t), np.float32(to))) for t in (0.5, 2) for to in (-np.inf, t, np.inf)]
ROWS = np.array(list(itertools.product([*NUMBERS, math.nan], NUMBERS, range(-1, 4))))
_GROUPS = [comparisons("x0", (0.5, 2.0)), comparisons("x1", (0.5, 2.0))]
_GROUPS += [[test for test in subsets("x2", range(3)) if not test.missing]]


def random_tree(random, leaf, depth=2):
    """A preorder list of splits, and of tuples that are leaves."""
    return preorder(grow(random, _GROUPS, leaf, depth), SCHEMA)


@st.composite
def pairs(draw, labels):
    """Two sums: one is the other shuffled, rescaled, edited or pruned, or they are drawn apart."""
    random, width = draw(st.randoms(use_true_random=True)), draw(st.sampled_from([1, 1, 2, 3]))
    vectors, coarse = width > 1 and draw(st.booleans()), draw(st.booleans())
    changes = draw(
        st.sets(st.sampled_from(["scale", "leaf", "prune", "apart", "float32", "base", "order"]), max_size=2)
    )

    def leaf():
        numbers = (
            random.randint(-3, 3) / 10 if coarse else random.uniform(-1, 1) for _ in range(width if vectors else 1)
        )
        return tuple(numbers)

    def members():
        return [
            (random_tree(random, leaf), 0 if vectors else random.randrange(width)) for _ in range(random.randint(1, 5))
        ]

    left = members()
    right = members() if "apart" in changes else random.sample(left, len(left))
    if "leaf" in changes:
        nudge = random.choice([1e-9, 1e-3, 0.3])
        right[0] = [*right[0][0][:-1], tuple(value + nudge for value in right[0][0][-1])], right[0][1]
    right = right[1:] if "prune" in changes else right
    fields = {"classes": tuple(range(max(2, width))), "rule": LabelRule(0.0 if width == 1 else None)} if labels else {}
    fields["base"] = np.array([random.choice([0.0, 0.1]) for _ in range(width)])
    a, b = (additive([t for t, _ in side], [o for _, o in side], width, **fields) for side in (left, right))
    if "scale" in changes:
        b = replace(b, scale=3.0, base=b.base * 3)
    if "base" in changes:
        b = replace(b, base=b.base + np.eye(width)[0] * random.choice([1e-9, 0.01]))
    if "float32" in changes:
        b = replace(b, values=b.values.astype(np.float32), arithmetic=Arithmetic(float32=True))
    if "order" in changes and labels:
        b = replace(b, classes=b.classes[::-1])
    elif "order" in changes and draw(st.booleans()):
        b = replace(b, link=Link("sigmoid"))
    return a, b


def gaps(a, b, rows=ROWS):
    """|a - b| per row and output, added up in float64."""
    a, b = (replace(model, arithmetic=Arithmetic()) for model in (a, b))
    left, right = (m.scores(rows) if a.link == b.link else m.link(m.scores(rows)) for m in (a, b))
    return np.abs(left - right)


def inside(region, rows):
    """Which of `rows`, given as mappings, meet a region's conditions."""

    def meets(value, condition):
        if value != value:
            return condition["missing"]
        if "values" in condition:
            return ("other" if value == "mauve" else value) in condition["values"]
        return any(low <= value <= high for low, high in condition["ranges"])

    return np.array([all(meets(row[name], c) for name, c in region.conditions.items()) for row in rows])
