"""Which class each of two models' scores stands for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtbdd.errors import ScopeError
from dtbdd.space import class_lists
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.matching import shortlist
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.links import LabelRule


class ClassOrder(NamedTuple):
    """For each of the left model's classes, the right one's position of it, or None to go by position."""

    order: Array | None = None
    caveats: tuple[Caveat, ...] = ()
    objection: str = ""  # Why equal scores would not make the outputs equal.


def class_order(left: Model, right: Model) -> ClassOrder:
    """Scores go class beside class where both models have the same classes, and otherwise by position."""
    lists = [(model.keys or model.classes or ()) if model.outputs else () for model in (left, right)]
    if not all(lists) or len(lists[0]) != len(lists[1]):
        return ClassOrder()
    if set(lists[0]) == set(lists[1]):
        position = {label: at for at, label in enumerate(lists[1])}
        return ClassOrder(np.array([position[label] for label in lists[0]]))
    shifted, both = not class_lists.keep_their_meaning(lists), f"{shortlist(lists[0])} and {shortlist(lists[1])}"
    if (left.keys and right.keys) or (shifted and (left.keys or right.keys)):
        return ClassOrder(objection=f"the models hand their scores back under different classes: {both}")
    summary = f"Scores are paired by position, but they stand for different classes: {both}."
    return ClassOrder(caveats=(Caveat("classes", summary),) if shifted else ())


def check_widths(models: Sequence[Model], left: int, right: int) -> None:
    if left != right:
        ways = ["try --on label"] if all(model.classes is not None for model in models) else []
        for port in (model.port for model in models if model.port is not None):
            if port.runnable is None:
                ways.append(f"--entry picks among the functions {shortlist(port.functions)}")
            else:
                ways.append(f"--column picks among the query's {shortlist(port.runnable.outputs)}")
        advice = "".join(f"; {way}" for way in dict.fromkeys(ways))
        raise ScopeError(f"the models give {left} and {right} scores per row{advice}")


def as_deciders(left: Model, right: Model) -> tuple[Additive, Additive] | None:
    """If both links only pick a class, as a hinge does, two classifiers whose labels are those picks."""
    if not (isinstance(left, Additive) and isinstance(right, Additive)) or left.link.name != right.link.name:
        return None
    widths = len(left.base), len(right.base)
    if left.link.name == "step" and widths == (1, 1):
        rule = LabelRule(cut=0.0)
    elif left.link.name == "argmax" and min(widths) > 1:
        rule = LabelRule()
    else:
        return None
    first, second = (replace(m, classes=tuple(range(max(len(m.base), 2))), rule=rule) for m in (left, right))
    return first, second


def loaded_like(model: Model, other: Model) -> Model:
    """A file has no `predict`. Against an object of its own library and loss, it is loaded by that object's class."""
    if not (isinstance(model, Additive) and isinstance(other, Additive)) or model.link == other.link:
        return model
    # An XGBClassifier with multi:softmax predicts the same class index as its Booster.
    if model.source != other.source or not ((model.any_class and not other.any_class) or other.link.name == "argmax"):
        return model
    note = f"is read as the other model's class would load it, with the link {other.link.name}"
    return replace(model, link=other.link, opposite=other.opposite, notes=(*model.notes, note))
