"""Small random models, and what running each on one input of every cell says about its properties."""

from dataclasses import replace
from itertools import product

import numpy as np
from hypothesis import strategies as st

from dtbdd import Domain
from dtbdd.testing import strategies
from dtbdd.trees.routing import cut
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from ensembles.steps import Step

DOMAINS = [
    None,
    Domain(missing=False),
    Domain(features={"x": {"values": [1.5, -1, 0.05]}, "y": {"min": -3, "max": 4, "integer": True}}),
    Domain(features={"x": {"min": 0.05}}, one_hot={"group": ["p", "q"]}),
]


def _spread(model, width, **fields):
    first = np.arange(len(model.nodes.roots)) % width
    return replace(model, first_output=first, base=np.arange(width) / 8, **fields)


def _calibrated(model, slopes):
    folds = tuple((Step.of("multiply", [slope]), Step("sigmoid"), Step("complement")) for slope in slopes)
    link = Link("Calibrated", folds=folds)
    return _spread(model, len(slopes), link=link, classes=(0, 1), rule=link.larger_output(len(slopes), False))


KINDS = {
    "regressor": lambda m: m,
    "falling scale": lambda m: replace(m, scale=-0.5, link=Link("exp")),
    "binary": lambda m: replace(
        m, link=Link("sigmoid"), classes=(0, 1), rule=LabelRule(0.0), arithmetic=Arithmetic(float32=True)
    ),
    "two scores": lambda m: _spread(m, 2, link=Link("softmax"), classes=(0, 1), rule=LabelRule(after_link=True)),
    "softmax": lambda m: _spread(m, 3, link=Link("softmax"), classes=(0, 1, 2), rule=LabelRule(after_link=True)),
    "targets": lambda m: _spread(m, 2),
    "falling link": lambda m: _calibrated(m, [-1.5]),
    "folds": lambda m: _calibrated(m, [-1.5, 0.5]),
    "square": lambda m: replace(m, link=Link("Target", folds=((Step("square"),),))),
}
sums = st.builds(lambda m, kind: KINDS[kind](m), strategies.sums("mixed", depth=3), st.sampled_from(list(KINDS)))
models = st.one_of(sums, sums, sums, strategies.votes("mixed", classes=3), strategies.trees("mixed"))
domains = st.sampled_from(DOMAINS)


class Table:
    """One input of every cell, and all that the model gives for each."""

    def __init__(self, model, domain=None, more=()):
        cells, _ = cut([model], domain)
        self.model, self.names = model, list(model.feature_names)
        points = np.array(list(product(*map(range, cells.grid.sizes))), np.int32)
        self.rows = [dict(zip(self.names, cells.row(point), strict=True)) for point in points] + list(more)
        self.labels, self.scores, self.outputs = run(model, self.rows)

    def pairs(self, names, ordered=False):
        """All rows that differ only in `names`; or only those in which the one name rises from a number to another."""
        others = [repr([row[name] for name in self.names if name not in names]) for row in self.rows]
        group = np.unique(others, return_inverse=True)[1]
        together = group[:, None] == group
        if ordered:
            values = np.array([row[names[0]] for row in self.rows], dtype=float)
            together &= values[:, None] < values
        return np.nonzero(together)


def run(model, rows):
    """The labels, the numbers in which a change is measured, and the outputs that a range is about."""
    labels = None if model.classes is None else model.predict(rows).astype(int)
    if not isinstance(model, Additive):
        return labels, None, None
    raw = model.scores(rows)
    outputs = model.link(raw)[:, -1:] if len(model.classes or ()) == 2 else model.link(raw)
    if model.link.folds:
        return labels, outputs, outputs
    return labels, np.diff(raw) if len(model.classes or ()) == raw.shape[1] == 2 else raw, outputs
