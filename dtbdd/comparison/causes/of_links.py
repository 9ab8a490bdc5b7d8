"""Causes in what follows the trees: a wrapper's link, and the label rule."""

from collections.abc import Iterator

import numpy as np

from dtbdd.checkers.result import Cause
from dtbdd.space.values import spell
from dtbdd.text import MODELS
from ensembles.additive import Additive
from ensembles.links import Link
from ensembles.steps import Step

_ROLES = {"multiply": "factor", "divide": "divisor", "add": "offset"}


def link_causes(left: Link, right: Link) -> Iterator[Cause]:
    """For links of which at least one is a wrapper's."""
    name = spell((left if left.folds else right).name)
    shapes = [[[(step.name, len(step.numbers)) for step in steps] for steps in link.folds] for link in (left, right)]
    if shapes[0] != shapes[1]:
        alone = f"only in {MODELS[0 if left.folds else 1]}" if not all(shapes) else "the steps differ"
        curves = {step.name for link in (left, right) for steps in link.folds for step in steps}
        if {"interpolate", "nearest"} <= curves:
            alone = "one model interpolates the isotonic curve, and the other takes its nearest point"
        elif left.name == right.name and _starts_with_link(left) != _starts_with_link(right):
            alone = "one model starts from the probabilities, and the other from the raw scores"
        yield Cause("link", 1, f"{name}: {alone}", f"{left} became {right}")
        return
    changes = [
        ((f"fold {fold}, " if len(left.folds) > 1 else "") + change, step.name)
        for fold, pair in enumerate(zip(left.folds, right.folds, strict=True))
        for step, other in zip(*pair, strict=True)
        if (change := _change(step, other))
    ]
    if changes:
        what = "a fitted constant differs" if len(changes) == 1 else f"{len(changes):,} fitted constants differ"
        what = what if changes[0][1] in _ROLES else "the isotonic curve differs"
        yield Cause("link", len(changes), f"{name}: {what}", changes[0][0])


def _starts_with_link(link: Link) -> bool:
    return any(step.name in ("sigmoid", "softmax") for step in link.folds[0][:1])


def _change(step: Step, other: Step) -> str:
    """The first number that differs by more than a copy in float32 does."""
    for column, (ours, theirs) in enumerate(zip(step.numbers, other.numbers, strict=True)):
        place = f"score {column}: " if len(step.numbers) > 1 else ""
        if len(ours) != len(theirs):
            return f"{place}{len(ours) // 2} points became {len(theirs) // 2}"
        if len(moved := np.flatnonzero(~np.isclose(ours, theirs, rtol=2.0**-23, atol=0))):
            return f"{place}the {_ROLES.get(step.name, 'value')} {ours[moved[0]]:.8g} became {theirs[moved[0]]:.8g}"
    return ""


def rule_causes(left: Additive, right: Additive) -> Iterator[Cause]:
    """Cuts that differ, and a cut-off against the larger of two probabilities."""
    rules = [model.rule for model in (left, right) if model.rule is not None]
    wrappers = [name for model in (left, right) if "ThresholdClassifier" in (name := model.source.rpartition(" ")[2])]
    if len(rules) < 2 or rules[0] == rules[1]:
        return
    if rules[0].cut is not None and rules[1].cut is not None:
        if abs(rules[0].cut - rules[1].cut) <= 1e-6 and rules[0].below == rules[1].below:
            return
    elif not wrappers:
        return
    places = [
        "with the larger score"
        if rule.cut is None
        else f"{'up to' if rule.below else 'above'} {round(rule.cut, 300) + 0:.6g}"
        for rule in rules
    ]
    if all(place.startswith("above") for place in places):
        places[1] = places[1].removeprefix("above ")
    example = f"the second class wins {places[0]} in {MODELS[0]}, {places[1]} in {MODELS[1]}"
    summary = f"{spell(wrappers[0])}: the cut-off differs" if wrappers else "different label rule"
    yield Cause("label-rule", 1, summary, example, "--on score")
