"""Pairs from `dtbdd.testing` in the notation or as libraries hold them, and an oracle that knows nothing of cells."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import dtbdd
from dtbdd.testing.building import as_text, as_tree, library_schema
from dtbdd.testing.families import COLOURS, FEATURES, THRESHOLDS
from dtbdd.testing.rewriting import Rewriter
from dtbdd.testing.sketches import Inputs
from dtbdd.testing.sketches import cases as multiway
from dtbdd.testing.strategies import sketches
from ensembles.majority import Majority

SIZES = ("small", "medium", "large")
LIBRARY = FEATURES["mixed"]
NOTATION = Inputs([*LIBRARY.groups, multiway("colour", COLOURS), multiway("size", SIZES, default=False)])


def from_notation(members):
    texts = [as_text(member) for member in members]
    return dtbdd.parse(texts[0] if len(texts) == 1 else f"majority({', '.join(texts)})")


def as_library_model(members, classes, float32, reverse):
    trees = [as_tree(member, library_schema(LIBRARY, float32, reverse), classes) for member in members]
    return trees[0] if len(trees) == 1 else Majority(trees)


class Case(NamedTuple):
    left: object
    right: object
    made_equal: bool
    notation: bool
    float32: bool

    @property
    def domain(self):
        """Where only one model casts to float32, they are made equal on such numbers alone."""
        return dtbdd.Domain(dtype="float32" if self.float32 else None)


@st.composite
def cases(draw, most_members=1):
    """Two models: made equal, made equal and then edited, or drawn apart."""
    notation, classes, random = draw(st.booleans()), draw(st.integers(2, 4)), draw(st.randoms(use_true_random=True))
    inputs, classes = NOTATION if notation else LIBRARY, tuple(range(classes))
    votes = st.lists(sketches(inputs.groups, classes, 4 if most_members == 1 else 2), min_size=1, max_size=most_members)
    kind = draw(st.sampled_from(["equal", "edited", "equal", "edited", "apart"]))
    left, rewriter = draw(votes), Rewriter(random, inputs, classes)
    if kind == "apart":
        right = draw(votes)
    else:
        right = left if most_members == 1 else rewriter.regrouped_vote(left)
        right = [rewriter.reshaped(member) if k < 2 else member for k, member in enumerate(right)]
    if kind == "edited":
        right[0] = rewriter.edited(right[0])
    if notation:
        return Case(from_notation(left), from_notation(right), kind == "equal", True, False)
    casts = draw(st.tuples(st.booleans(), st.booleans()))
    models = as_library_model(left, classes, casts[0], False), as_library_model(right, classes, casts[1], True)
    return Case(*models, kind == "equal", False, any(casts))


def telling_rows(case):
    """Every mix of each threshold, its float neighbours, NaN, each category and an unseen one."""
    dtype, nan = np.float32 if case.float32 else np.float64, [] if case.notation else [math.nan]
    values = {"p": [0, 1], "q": [0, 1], "colour": [*COLOURS, "mauve", *nan], "size": list(SIZES)}
    for name, thresholds in THRESHOLDS.items():
        near = {float(np.nextafter(dtype(t), dtype(to))) for t in thresholds for to in (-np.inf, t, np.inf)}
        values[name] = [*sorted(near), *nan]
    names = sorted({*case.left.feature_names, *case.right.feature_names})
    return [dict(zip(names, row, strict=True)) for row in itertools.product(*(values[name] for name in names))]


def differ_somewhere(case):
    rows = telling_rows(case)
    return bool((case.left.predict(rows) != case.right.predict(rows)).any())
