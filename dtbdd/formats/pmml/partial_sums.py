"""What a model element gives: sums of trees, on their way through outputs, targets and a last regression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.trees import Shape
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from ensembles.links import LabelRule, Link

_PAST_EXP = "1 + exp"  # Halfway through a sigmoid that is spelled out.


class Member(NamedTuple):
    shape: Shape
    values: Array  # A row per node.
    silent: Array  # Per node, whether it is a leaf that gives no prediction.
    label: Array | None = None


@dataclass(frozen=True)
class Score:
    """The link of `base + scale * (sum of the members) / divisor`."""

    members: tuple[Member, ...] = ()
    base: float = 0.0
    scale: float = 1.0
    divisor: float = 1.0
    link: str = "identity"
    slope: float = 1.0

    def linear(self, where: Element) -> "Score":
        return self if self.link == "identity" else where.refuse(f"arithmetic after the function {self.link}")

    def times(self, factor: float, where: Element) -> "Score":
        return self if factor == 1 else replace(self.linear(where), base=self.base * factor, scale=self.scale * factor)

    def plus(self, offset: float, where: Element) -> "Score":
        if (self.link, offset) == ("exp", 1):
            return replace(self, link=_PAST_EXP)
        return self if offset == 0 else replace(self.linear(where), base=self.base + offset)

    def then(self, link: str, where: Element) -> "Score":
        return replace(self.linear(where), link=link)

    def unscaled(self) -> "Score":
        """With the scale and the divisor in the leaves."""
        members = (one._replace(values=one.values * self.scale / self.divisor) for one in self.members)
        return replace(self, members=tuple(members), scale=1.0, divisor=1.0)


@dataclass(frozen=True)
class Classes:
    """A classifier: one score of whole rows, one score for two classes, or a score per class."""

    classes: tuple[Value, ...]
    scores: tuple[Score, ...]
    link: Link = Link()  # noqa: RUF009
    rule: LabelRule | None = None  # None for a single tree, whose leaves have labels.
    labels_only: bool = False


def total(parts: Sequence[Score], where: Element) -> Score:
    if len(parts) == 1:
        return parts[0]
    limits.check(sum(len(member.shape) for part in parts for member in part.members), limits.PMML_STEPS, "nodes")
    parts = [part.linear(where) for part in parts]
    factors = {(part.scale, part.divisor) for part in parts if part.members}
    scale, divisor = factors.pop() if len(factors) == 1 else (1.0, 1.0)
    members = (member for part in parts for member in (part.unscaled() if factors else part).members)
    return Score(tuple(members), sum(part.base for part in parts), scale, divisor)


def expression(element: Element, find: Callable[[Element, str], Score]) -> Score:
    """The value of an output's expression over earlier outputs."""
    if {"mapMissingTo", "defaultValue"} & element.attributes.keys():
        element.refuse("a stand-in for a missing prediction")
    if element.tag == "Constant":
        return Score(base=element.as_number(element.text))
    if element.tag == "FieldRef":
        return find(element, element.get("field"))
    if element.tag != "Apply":
        element.refuse("a prediction as its input")
    name = element.choice("function", "+ - * / exp")
    parts = [expression(child, find) for child in element.children]
    if len(parts) != (1 if name == "exp" else 2):
        element.fail("has the wrong number of arguments")
    if name == "exp":
        return parts[0].then("exp", element)
    left, right = parts
    if name == "-":
        name, right = "+", right.times(-1, element)
    if name != "/" and _is_constant(left):
        left, right = right, left
    if name == "+":
        return left.plus(right.base, element) if _is_constant(right) else total([left, right], element)
    if name == "*" and _is_constant(right):
        return left.times(right.base, element)
    if name == "/" and _is_constant(right) and right.base:
        return replace(left.linear(element), base=left.base / right.base, divisor=left.divisor * right.base)
    if name == "/" and _is_constant(left) and left.base == 1 and right.link == _PAST_EXP:
        return replace(right, link="identity").times(-1, element).then("sigmoid", element)
    return element.refuse(f"the function {spell(name)} on these predictions")


def _is_constant(score: Score) -> bool:
    return not score.members and score.link == "identity"


def finished(score: Score, where: Element) -> Link:
    return where.refuse("1 + exp as its result") if score.link == _PAST_EXP else Link(score.link, score.slope)


def regression(
    model: Element, classes: tuple[Value, ...] | None, data_type: str, find: Callable[[Element, str], Score]
) -> Score | Classes:
    """A RegressionModel whose inputs are earlier outputs."""
    tables = model.all("RegressionTable")
    if classes is None:
        method = model.choice("normalizationMethod", "none exp logit softmax", "none")
        table = model.one("RegressionTable")
        if method in ("logit", "softmax"):
            return _sigmoid(table, find)
        return _table(table, find) if method == "none" else _table(table, find).then("exp", model)
    method = model.choice("normalizationMethod", "none logit softmax simplemax", "none")
    owners = [table.as_value(table.get("targetCategory"), data_type) for table in tables]
    classes = classes or tuple(owners)
    if len(owners) != len(classes) or set(owners) != set(classes) or len(classes) < 2:
        model.fail("needs one table for each of its classes")
    scores = [_table(table, find) for table in tables]
    if method in ("softmax", "simplemax"):
        if {score.link for score in scores} != {"identity" if method == "softmax" else "exp"}:
            model.refuse(f"{method} of these inputs")
        ordered = tuple(replace(scores[owners.index(label)], link="identity") for label in classes)
        return Classes(classes, ordered, Link("softmax"), LabelRule(after_link=True))
    trivial = [_is_constant(score) and score.base == 0 for score in scores]
    if len(classes) != 2 or (not trivial[1] and not (trivial[0] and method == "logit")):
        model.refuse(f"the normalizationMethod {method} of these tables")
    active = int(not trivial[1])
    score = _sigmoid(tables[active], find) if method == "logit" else scores[0]
    if score.link != "sigmoid":
        model.refuse("a probability that is cut off at 0 and 1")
    link, score = Link("sigmoid", score.slope), replace(score, link="identity", slope=1.0)
    least = _least_winning(link)
    if owners[active] == classes[1]:
        return Classes(classes, (score,), link, LabelRule(math.nextafter(least, -math.inf)))
    return Classes(classes, (score.times(-1, model),), link, LabelRule(-least))


def _table(table: Element, find: Callable[[Element, str], Score]) -> Score:
    terms = []
    for term in table.children:
        if term.tag != "NumericPredictor" or term.number("exponent", 1) != 1:
            term.refuse("anything but a multiple of an earlier prediction")
        terms.append(find(term, term.get("name")).times(term.number("coefficient"), term))
    return total(terms, table).plus(table.number("intercept"), table)


def _sigmoid(table: Element, find: Callable[[Element, str], Score]) -> Score:
    """A lone coefficient becomes the link's slope, where the libraries have it."""
    score = _table(table, find).then("sigmoid", table)
    if len(table.children) == 1 and not table.number("intercept"):
        term = table.children[0]
        if 0 < (slope := term.number("coefficient")) < math.inf:
            return replace(find(term, term.get("name")), link="sigmoid", slope=slope)
    return score


def _least_winning(link: Link) -> float:
    """The least score whose probability rounds to a half or more. The class of the first table wins that tie."""
    low, high = -1 / link.slope, 0.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if link(np.array([[middle]]))[0, 0] >= 0.5 else (middle, high)
    return high
