"""What a model's `Targets`, and the data type of its target, make of its prediction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import INTEGERS
from dtbdd.formats.pmml.partial_sums import Classes, Ending, Score, coefficient, in_float32, passed_over
from dtbdd.space.values import Value, spell


def with_targets(model: Element, found: Score | Classes) -> Score | Classes:
    targets = model.within("Targets")
    if len(targets) > 1:
        targets[1].refuse("several targets")
    if not targets:
        return found
    [target] = targets
    stands_in = any({"defaultValue", "priorProbability"} & value.attributes.keys() for value in target.children)
    if isinstance(found, Classes):
        return replace(found, scores=tuple(map(passed_over, found.scores))) if stands_in else found
    for name in sorted({"min", "max", "castInteger"} & target.attributes.keys()):
        target.refuse(f"a {name}")
    float32 = in_float32(model)
    found = found.times(coefficient(target, "rescaleFactor", 1.0, float32), target)
    found = found.plus(coefficient(target, "rescaleConstant", 0.0, float32), target)
    found = replace(found, float32=found.float32 or float32)
    return passed_over(found) if stands_in else found


def in_type(model: Element, score: Score, target: Element) -> Score:
    """A regressor's value, cast to the type of its `target`."""
    data_type = target.data_type()
    if data_type in ("double", "float"):
        return score.cast(data_type)
    if data_type != "integer":
        model.refuse(f"a regression target of the dataType {data_type}")
    if model.tag != "TreeModel":  # Whether a sum is whole turns on all of its terms, and on their rounding.
        model.refuse("a regression target of the dataType integer")
    for output in model.within("Output"):
        if output.get("feature", "predictedValue") == "predictedValue" and "dataType" not in output.attributes:
            output.refuse("no dataType for an integer")  # It stays one, and integers divide otherwise.
    [tree] = score.members
    values = score.rescaled(tree.values[:, 0])
    is_leaf = np.array([isinstance(node, Element) for node in tree.shape])
    fits = (values == np.floor(values)) & INTEGERS.holds(values)
    ending = np.where(is_leaf & ~fits, Ending.FAILURE, tree.ending)
    return replace(score, members=(tree._replace(ending=ending),))


def check_classes(model: Element, classes: tuple[Value, ...], data_type: str) -> None:
    """JPMML parses every mention of a class on loading, also where no row gets to it."""
    places = dict.fromkeys(map(class_text, classes), model) | dict(_mentions(model))
    for text, where in places.items():
        check_class(where, text, data_type)


def _mentions(model: Element) -> Iterator[tuple[str, Element]]:
    """The classes as a classifier and those inside it spell them, each with its element."""
    pending = [model]
    while pending:
        element = pending.pop()
        if element.get("functionName", "classification") != "classification":
            continue
        pending += element.children
        if element.tag == "Node" and "score" in element.attributes:
            yield element.get("score"), element
        elif element.tag in ("ScoreDistribution", "TargetValue") and "value" in element.attributes:
            yield element.get("value"), element


def check_class(where: Element, text: str, data_type: str) -> None:
    label = where.as_value(text, data_type)
    if data_type == "integer" and not INTEGERS.holds(np.array([label], dtype=np.float64))[0]:
        where.refuse(f"the class {spell(label)}, which is no integer of 32 bits,")


def class_text(label: Value) -> str:
    """A truth value is 0 or 1, which every type takes."""
    return label if isinstance(label, str) else str(float(label)).removesuffix(".0")
