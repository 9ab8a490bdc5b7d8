"""What a model element gives: sums of trees, on their way through outputs, targets and a last regression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dtbdd import limits
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.trees import Shape
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from dtbdd.space.values import Value, spell
from ensembles.links import LabelRule, Link

_PAST_EXP = "1 + exp"  # Halfway through a sigmoid that is spelled out.


class Ending(IntEnum):
    ANSWER = 0  # Also of a split.
    NULL = 1  # The tree gives no prediction, and leaves it to the model around it what follows.
    FAILURE = 2  # The whole document gives none.
    UNMODELLED = 3  # The model around the tree goes on without it.


class Member(NamedTuple):
    shape: Shape
    values: Array  # A row per node.
    ending: Array  # Per node.
    label: Array | None = None
    ranks: Array | None = None  # Per node and class, the place at which the leaf names the class, or -1.
    tie_breaks: Array | None = None  # What is added to `values` so that a tie goes to the right class.

    def passed_over(self) -> "Member":
        """As part of a model that answers where this tree does not."""
        return self._replace(ending=np.where(self.ending == Ending.NULL, Ending.UNMODELLED, self.ending))


@dataclass(frozen=True)
class Score:
    """The link of `base + scale * (sum of the members) / divisor`."""

    members: tuple[Member, ...] = ()
    base: float = 0.0
    scale: float = 1.0
    divisor: float = 1.0
    link: str = "identity"
    slope: float = 1.0
    float32: bool = False  # It is computed in float32.
    rounded: bool = False  # It is computed in float64, and then cast.

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two that differ by casts at most."""
        return *(id(member.shape) for member in self.members), self.base, self.scale, self.divisor, self.link

    def cast(self, data_type: str) -> "Score":
        if data_type != "float" or self.float32:
            return self
        if len(self.members) == 1 and (self.base, self.scale, self.divisor, self.link) == (0, 1, 1, "identity"):
            return replace(self, members=(self.members[0]._replace(values=round32(self.members[0].values)),))
        return replace(self, rounded=True)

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

    def rescaled(self, values: Array) -> Array:
        """The outputs of a lone tree with these leaves."""
        values = values.astype(np.float32) if self.float32 else values
        values = values * self.scale / self.divisor + self.base
        return round32(values) if self.float32 or self.rounded else values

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


def scores_of(found: Score | Classes) -> tuple[Score, ...]:
    return (found,) if isinstance(found, Score) else found.scores


def members_of(found: Score | Classes) -> list[Member]:
    return [member for score in scores_of(found) for member in score.members]


def passed_over(score: Score) -> Score:
    return replace(score, members=tuple(member.passed_over() for member in score.members))


def in_float32(model: Element) -> bool:
    return model.choice("x-mathContext", "float double", "double") == "float"


def coefficient(element: Element, name: str, default: float | None, float32: bool) -> float:
    number = element.number(name, default)
    return float(round32(number)) if float32 else number


def total(parts: Sequence[Score], where: Element) -> Score:
    if len(parts) == 1:
        return parts[0]
    limits.check(sum(len(member.shape) for part in parts for member in part.members), limits.PMML_STEPS, "nodes")
    parts = [part.linear(where) for part in parts]
    factors = {(part.scale, part.divisor) for part in parts if part.members}
    scale, divisor = factors.pop() if len(factors) == 1 else (1.0, 1.0)
    members = (member for part in parts for member in (part.unscaled() if factors else part).members)
    float32, rounded = any(part.float32 for part in parts), any(part.rounded for part in parts)
    return Score(tuple(members), sum(part.base for part in parts), scale, divisor, float32=float32, rounded=rounded)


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
    if name == "/" and _is_constant(right) and right.base and not _is_constant(left):  # Integers divide otherwise.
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
    float32 = in_float32(model)
    if classes is None:
        method = model.choice("normalizationMethod", "none exp logit softmax", "none")
        table = model.one("RegressionTable")
        if method in ("logit", "softmax"):
            return _sigmoid(table, find, float32)
        score = _table(table, find, float32)
        return score if method == "none" else score.then("exp", model)
    method = model.choice("normalizationMethod", "none logit softmax simplemax", "none")
    tables = model.all("RegressionTable")
    owners = tuple(table.as_value(table.get("targetCategory"), data_type) for table in tables)
    classes = classes or owners
    if len(owners) != len(classes) or set(owners) != set(classes) or len(classes) < 2:
        model.fail("needs one table for each of its classes")
    scores = [_table(table, find, float32) for table in tables]
    second_is_rest = len(classes) == 2 and _is_constant(scores[1]) and scores[1].base == 0
    if method == "simplemax" or (method == "softmax" and not second_is_rest):
        if {score.link for score in scores} != {"identity" if method == "softmax" else "exp"}:
            model.refuse(f"{method} of these inputs")
        raw = tuple(replace(score, link="identity") for score in scores)
        return Classes(owners, raw, Link("softmax"), LabelRule(after_link=True))  # The first table wins a tie.
    if not second_is_rest:
        model.refuse(f"the normalizationMethod {method} of these tables")
    score = scores[0] if method == "none" else _sigmoid(tables[0], find, float32)
    if score.link != "sigmoid":
        model.refuse("a probability that is cut off at 0 and 1")
    link, score = Link("sigmoid", score.slope), replace(score, link="identity", slope=1.0)
    least = _least_winning(link, float32)
    if owners[0] == classes[1]:
        return Classes(classes, (score,), link, LabelRule(math.nextafter(least, -math.inf)))
    return Classes(classes, (score.times(-1, model),), link, LabelRule(-least))


def _table(table: Element, find: Callable[[Element, str], Score], float32: bool) -> Score:
    terms = []
    for term in table.children:
        if term.tag != "NumericPredictor" or term.number("exponent", 1) != 1:
            term.refuse("anything but a multiple of an earlier prediction")
        terms.append(find(term, term.get("name")).times(coefficient(term, "coefficient", None, float32), term))
    score = total(terms, table).plus(coefficient(table, "intercept", None, float32), table)
    return replace(score, float32=score.float32 or float32)


def _sigmoid(table: Element, find: Callable[[Element, str], Score], float32: bool) -> Score:
    """A lone coefficient becomes the link's slope, where the libraries have it."""
    score = _table(table, find, float32).then("sigmoid", table)
    if len(table.children) == 1 and not table.number("intercept"):
        term = table.children[0]
        if 0 < (slope := coefficient(term, "coefficient", None, float32)) < math.inf:
            return replace(find(term, term.get("name")), link="sigmoid", slope=slope, float32=score.float32)
    return score


def _least_winning(link: Link, float32: bool) -> float:
    """The least score whose probability rounds to a half or more. The class of the first table wins that tie."""
    low, high, dtype = -1 / link.slope, 0.0, np.float32 if float32 else np.float64
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if link(np.array([[middle]], dtype))[0, 0] >= 0.5 else (middle, high)
    return high
