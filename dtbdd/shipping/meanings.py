"""What a model's outputs mean to the service that gets them."""

from enum import StrEnum

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import Link

_SLACK = 0.02  # Some files store their shares with two decimals.


class Meaning(StrEnum):
    PROBABILITIES = "probabilities"
    VOTES = "counts of votes"
    MARGINS = "raw scores"
    VALUES = "predicted values"


def link_of(model: Model) -> Link | None:
    return model.link if isinstance(model, Additive) and model.link != Link() else None


def meaning_of(model: Model, is_classifier: bool = False) -> Meaning:
    """A graph without its label output is read as a regressor, so the caller may say that it `is_classifier`."""
    is_classifier, link = is_classifier or bool(model.classes or model.keys), link_of(model)
    if link is not None:
        gives_shares = link.name != "IsolationForest" if is_classifier else link.name in ("sigmoid", "softmax")
        return Meaning.PROBABILITIES if gives_shares else Meaning.VALUES
    if not is_classifier:
        return Meaning.VALUES
    if isinstance(model, Additive) and model.opposite:
        return Meaning.MARGINS
    least, least_total, greatest_total = _reach(model)
    if least < -_SLACK:
        return Meaning.MARGINS
    if model.outputs == 1:  # The other class has the rest.
        return Meaning.PROBABILITIES if greatest_total <= 1 + _SLACK else Meaning.MARGINS
    if greatest_total - least_total > 2 * _SLACK:
        return Meaning.MARGINS
    return Meaning.PROBABILITIES if abs(greatest_total - 1) <= _SLACK else Meaning.VOTES


def _reach(model: Model) -> tuple[float, float, float]:
    """Bounds on the raw scores: the least of any one, and the least and the greatest of their total."""
    assert isinstance(model, Additive | Tree) and model.values is not None
    values, base, first = model.values, np.zeros(model.outputs), np.zeros(1, np.int32)
    if isinstance(model, Additive):
        values, base, first = values * (model.scale / model.divisor), model.base, model.first_output

    def least_per_tree(rows: Array) -> Array:
        return np.minimum.reduceat(np.where((model.nodes.split == LEAF)[:, None], rows, np.inf), model.nodes.roots)

    least, totals = base.copy(), values.sum(axis=1, keepdims=True)
    np.add.at(least, first[:, None] + np.arange(values.shape[1]), least_per_tree(values))
    return least.min(), base.sum() + least_per_tree(totals).sum(), base.sum() - least_per_tree(-totals).sum()
