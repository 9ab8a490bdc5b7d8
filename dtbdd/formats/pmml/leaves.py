"""What a tree's leaves hold: a number, or a class with the shares of all classes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dtbdd import limits
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.partial_sums import Classes, Ending, Member, Score
from dtbdd.formats.pmml.trees import End, Shape
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Split
from dtbdd.space.values import Value


def regressor(shape: Shape, float32: bool) -> Score:
    data_type = "float" if float32 else "double"
    leaves = [leaf for leaf in _leaves(shape) if "score" in leaf.attributes]
    scores = {leaf: [float(leaf.as_value(leaf.get("score"), data_type))] for leaf in leaves}
    return Score((Member(shape, _spread(shape, scores, [0.0]), _endings(shape, scores)),))


def classifier(shape: Shape, classes: tuple[Value, ...], data_type: str, float32: bool, needs_shares: bool) -> Classes:
    """A leaf whose counts are all 0 has just its label, and fails if the document `needs_shares`."""
    leaves = _leaves(shape)
    shares = {leaf: _shares(leaf, data_type, float32) for leaf in leaves}
    labels = {leaf: label_of(leaf, "score", data_type) for leaf in leaves if "score" in leaf.attributes}
    for leaf in leaves:
        if shares[leaf] and leaf not in labels:
            leaf.refuse("probabilities and no score")
    seen = dict.fromkeys([*(label for own in shares.values() for label in own), *labels.values()])
    classes = classes or tuple(seen)
    places = {label: place for place, label in enumerate(classes)}
    for leaf in labels:
        if not places.keys() >= {labels[leaf], *shares[leaf]}:
            leaf.fail("has a class that the target does not list")
    if needs_shares:
        labels = {leaf: label for leaf, label in labels.items() if not shares[leaf] or any(shares[leaf].values())}
    limits.check(len(shape) * len(classes), limits.LEAF_VALUES, "leaf values")
    rows, ranks = {}, {}
    for leaf in labels:
        named = {label: rank for rank, label in enumerate(shares[leaf])}
        rows[leaf] = [shares[leaf].get(label, 0.0) for label in classes]
        ranks[leaf] = [named.get(label, -1) for label in classes]
    member = Member(
        shape,
        _spread(shape, rows, [0.0] * len(classes)),
        _endings(shape, labels),
        _spread(shape, {leaf: [places[label]] for leaf, label in labels.items()}, [0])[:, 0].astype(np.intp),
        _spread(shape, ranks, [-1] * len(classes)).astype(np.int32),
    )
    return Classes(classes, (Score((member,)),), labels_only=not all(map(any, rows.values())))


def label_of(element: Element, name: str, data_type: str) -> Value:
    label = element.as_value(element.get(name), data_type)
    return label if isinstance(label, str) or math.isfinite(label) else element.fail("has a class that is not finite")


def _shares(leaf: Element, data_type: str, float32: bool) -> dict[Value, float]:
    """A leaf's stated probabilities, or else its counts, over their sum."""
    parts = leaf.all("ScoreDistribution")
    stated = all("probability" in part.attributes for part in parts)
    numbers = np.array([part.number("probability" if stated else "recordCount") for part in parts])
    numbers = numbers.astype(np.float32) if float32 else numbers
    if parts and (whole := numbers.cumsum()[-1]):  # Added in order, as `sum` need not.
        numbers = numbers / whole
    return {label_of(part, "value", data_type): share for part, share in zip(parts, numbers.tolist(), strict=True)}


def _leaves(shape: Shape) -> list[Element]:
    return list(dict.fromkeys(node for node in shape if isinstance(node, Element)))


def _spread(shape: Shape, rows: Mapping[Element, Sequence[float]], blank: Sequence[float]) -> Array:
    """A row per node."""
    values = [rows.get(node, blank) if isinstance(node, Element) else blank for node in shape]
    return np.array(values, dtype=np.float64).reshape(len(shape), len(blank))


def _endings(shape: Shape, answering: Mapping[Element, object]) -> Array:
    def ending(node: Split | End) -> Ending:
        if isinstance(node, Split) or node in answering:
            return Ending.ANSWER
        return Ending.NULL if node is None else Ending.FAILURE

    return np.array([ending(node) for node in shape], dtype=np.int8)
