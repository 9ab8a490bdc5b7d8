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
from dtbdd.formats.pmml.input_fields import Field, raw_field
from dtbdd.formats.pmml.models import Models, Names, is_input
from dtbdd.formats.pmml.partial_sums import Classes, Member, Score, finished
from dtbdd.formats.source import Source
from dtbdd.space.features import Feature, Lookup, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive

_NO_MODELS = "Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary"
ORDERED_CLASSES = 4  # pypmml keeps more in a hash table, whose order then breaks ties.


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
    targets = []
    for mining in model.one("MiningSchema").all("MiningField"):
        name = mining.get("name")
        declaration = declared.get(name) or mining.fail(f"names {spell(name[:60])}, which is not in the DataDictionary")
        if is_input(mining):
            feature, names.entries[name] = raw_field(len(columns), declaration)
            columns.append(feature)
        elif mining.get("usageType") in ("target", "predicted"):
            targets.append(declaration)
    if len(targets) > 1:
        model.refuse("several targets")
    names.declare(document.within("TransformationDictionary"))
    models = Models(*_classes(model, targets))
    inner = _assembled(models.read(model, names, nested=False), models, model)
    notes = list(models.unfolder.notes)
    if any(declared[column.name].data_type() == "float" for column in columns):
        notes.append("tests its float fields in float64, as pypmml does; JPMML rounds them and their thresholds")
    if isinstance(inner, Additive) and len(inner.classes or ()) > ORDERED_CLASSES:
        notes.append("gives a tie to the first class, as the standard does; pypmml may pick another")
    inner = replace(inner, source=f"PMML {model.tag}", notes=tuple(notes))
    return pull_back(inner, Schema(tuple(columns), Naming.NAMES, lookup=Lookup.NAME), models.features.origins)


def _classes(model: Element, targets: list[Element]) -> tuple[tuple[Value, ...], str]:
    """The classes that are declared, and their data type."""
    if not targets or model.get("functionName") != "classification":
        return (), "string"
    target: Field = raw_field(0, targets[0])[1]
    if targets[0].get("optype", "") == "ordinal" and model.tag == "MiningModel":
        targets[0].refuse("an ordinal target")
    values = [value for one in model.within("Targets") for value in one.children if "value" in value.attributes]
    listed = [value.as_value(value.get("value"), target.data_type) for value in values] or target.values("valid")
    if not all(isinstance(label, str) or math.isfinite(label) for label in listed):
        targets[0].fail("has a class that is not finite")
    return tuple(listed), target.data_type


def _assembled(found: Score | Classes, models: Models, element: Element) -> Model:
    """The model over the tested fields."""
    scores = [found] if isinstance(found, Score) else list(found.scores)
    if len({(score.scale, score.divisor) for score in scores}) > 1:
        scores = [score.unscaled() for score in scores]
    # Round by round, as the libraries have their trees.
    rounds = zip_longest(*(score.members for score in scores))
    placed = [(output, member) for members in rounds for output, member in enumerate(members) if member is not None]
    if not placed:
        element.refuse("no tree")
    members = [_guarded(placed[0][1], models), *(member for _, member in placed[1:])]
    silent, values = np.concatenate([m.silent for m in members]), np.concatenate([m.values for m in members])
    fields: dict[str, Any] = {
        "schema": Schema.of_library(None, [NUMBERS] * len(models.features.origins)),
        "nodes": Nodes.of(node if isinstance(node, Split) else LEAF for member in members for node in member.shape),
        "silent": silent if silent.any() else None,
    }
    first = scores[0]
    if isinstance(found, Score):
        if len(members) == 1 and first.link == "identity":
            return Tree(values=values * first.scale / first.divisor + first.base, **fields)
        fields["link"] = finished(first, element)
    elif found.rule is None:
        return Tree(
            classes=found.classes, label=members[0].label, values=None if found.labels_only else values, **fields
        )
    else:
        fields |= {"classes": found.classes, "link": found.link, "rule": found.rule, "labels_only": found.labels_only}
    return Additive(
        values=values,
        first_output=np.array([output for output, _ in placed]),
        base=np.repeat([score.base for score in scores], values.shape[1]),
        scale=first.scale,
        divisor=first.divisor,
        **fields,
    )


def _guarded(member: Member, models: Models) -> Member:
    """`member` below tests that lead invalid inputs to no prediction."""
    guards = [node for alarm in models.alarms for node in (Split(Op.GT, models.features.add(alarm), 0.5), None)]
    return Member(
        [*guards, *member.shape],
        np.pad(member.values, ((len(guards), 0), (0, 0))),
        np.concatenate([np.array([guard is None for guard in guards], dtype=np.bool_), member.silent]),
        None if member.label is None else np.pad(member.label, (len(guards), 0)),
    )
