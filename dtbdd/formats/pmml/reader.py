"""A PMML document as a tree or a sum of trees over its raw input fields."""

import math
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from dtbdd.errors import LimitError
from dtbdd.formats.front import NUMBERS, pull_back
from dtbdd.formats.pmml import elements
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import declared_range, raw_feature, raw_field, unread
from dtbdd.formats.pmml.models import Models, Names, is_input, is_target
from dtbdd.formats.pmml.outputs import named_shares
from dtbdd.formats.pmml.partial_sums import Classes, Ending, Member, Score, finished, scores_of
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.features import Feature, Lookup, Naming, Schema
from dtbdd.space.splits import Split
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic

_NO_MODELS = "Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary"


def read(source: Source) -> Model:
    document = elements.parse(source.data)
    try:
        with np.errstate(all="ignore"):  # The model refuses leaves that are not finite.
            return _read(document)
    except RecursionError:
        raise LimitError("the PMML is nested too deeply, or its derived fields refer to each other") from None


def _read(document: Element) -> Model:
    found = [child for child in document.children if child.tag not in _NO_MODELS]
    if len(found) != 1:
        document.refuse(f"{len(found)} models")
    model, names, columns = found[0], Names(), list[Feature]()
    if model.tag not in ("TreeModel", "MiningModel"):
        model.refuse()
    declared = {field.get("name"): field for field in document.one("DataDictionary").all("DataField")}
    targets, ranges = [], {}
    for mining in model.one("MiningSchema").all("MiningField"):
        name = mining.get("name")
        declaration = declared.get(name) or mining.fail(f"names {spell(name[:60])}, which is not in the DataDictionary")
        if is_input(mining):
            names.entries[name] = field = raw_field(len(columns), declaration)
            columns.append(raw_feature(field, mining))
            if (valid := declared_range(field)) is not None:
                ranges[name] = valid
        elif is_target(mining):
            targets.append(declaration)
    if len(targets) > 1:
        model.refuse("several targets")
    models = Models(document, *_classes(model, targets))
    inner = _assembled(models.prediction(model, names), len(models.features.origins), model)
    bounds = Domain(features=ranges) if ranges and inner.silent is not None else None
    inner = replace(inner, source=f"PMML {model.tag}", notes=tuple(models.notes), declared=bounds)
    inner = replace(inner, named_scores=tuple(named_shares(model, models.data_type).items()))
    read = {origin.column for origin in models.features.origins}
    features = tuple(column if at in read else unread(column) for at, column in enumerate(columns))
    return pull_back(inner, Schema(features, Naming.NAMES, lookup=Lookup.NAME), models.features.origins)


def _classes(model: Element, targets: list[Element]) -> tuple[tuple[Value, ...], str]:
    """The classes that are declared, and their data type."""
    if not targets or model.get("functionName") != "classification":
        return (), "string"
    target = raw_field(0, targets[0])
    if targets[0].get("optype", "") == "ordinal" and model.tag == "MiningModel":
        targets[0].refuse("an ordinal target")
    values = [value for one in model.within("Targets") for value in one.children if "value" in value.attributes]
    listed = target.values("valid") or [value.as_value(value.get("value"), target.data_type) for value in values]
    if not all(isinstance(label, str) or math.isfinite(label) for label in listed):
        targets[0].fail("has a class that is not finite")
    return tuple(listed), target.data_type


def _assembled(found: Score | Classes, width: int, element: Element) -> Model:
    """The model over the `width` tested fields."""
    scores = list(scores_of(found))
    if len({(score.scale, score.divisor) for score in scores}) > 1:
        scores = [score.unscaled() for score in scores]
    # Round by round, as the libraries have their trees.
    rounds = zip_longest(*(score.members for score in scores))
    placed = [(output, member) for members in rounds for output, member in enumerate(members) if member is not None]
    if not placed:
        element.refuse("no tree")
    members = [member for _, member in placed]
    ending, values = np.concatenate([m.ending for m in members]), np.concatenate([m.values for m in members])
    fields: dict[str, Any] = {
        "schema": Schema.of_library(None, [NUMBERS] * width),
        "nodes": Nodes.of(node if isinstance(node, Split) else LEAF for member in members for node in member.shape),
        "silent": ending != Ending.ANSWER if ending.any() else None,
        "unmodelled": ending == Ending.UNMODELLED if Ending.UNMODELLED in ending else None,
    }
    first = scores[0]
    if isinstance(found, Score):
        if len(members) == 1 and first.link == "identity":
            return Tree(values=first.rescaled(values), **fields)
        fields["link"] = finished(first, element)
    elif found.rule is None:
        return Tree(
            classes=found.classes, label=members[0].label, values=None if found.labels_only else values, **fields
        )
    else:
        fields |= {"classes": found.classes, "link": found.link, "rule": found.rule, "labels_only": found.labels_only}
    float32, rounded = any(score.float32 for score in scores), any(score.rounded for score in scores)
    return Additive(
        values=values,
        first_output=np.array([output for output, _ in placed]),
        base=np.repeat([score.base for score in scores], values.shape[1]),
        scale=first.scale,
        divisor=first.divisor,
        arithmetic=Arithmetic(float32=float32, output32=rounded and not float32, addends=_addends(members)),
        **fields,
    )


def _addends(members: list[Member]) -> Array | None:
    if all(member.tie_breaks is None for member in members):
        return None
    return np.concatenate([m.values if m.tie_breaks is None else m.values + m.tie_breaks for m in members])
