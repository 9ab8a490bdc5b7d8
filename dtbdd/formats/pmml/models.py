"""Model elements: trees, the mining models that combine or chain them, and the names that each can see."""

import math
from collections import ChainMap
from dataclasses import replace

import numpy as np

from dtbdd import limits
from dtbdd.formats.front import Origin
from dtbdd.formats.pmml.derived import derived_field, expression_in
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import Field, treated
from dtbdd.formats.pmml.partial_sums import Classes, Member, Score, expression, regression, total
from dtbdd.formats.pmml.predicates import TAGS, Features
from dtbdd.formats.pmml.trees import Shape, Unfolder
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, spell
from ensembles.links import LabelRule

_METHODS = {
    "regression": "modelChain sum weightedSum x-weightedSum average weightedAverage",
    "classification": "modelChain average weightedAverage majorityVote weightedMajorityVote",
}


class Names:
    """The fields and earlier outputs that an element can refer to. A derived field is read when it is first used."""

    def __init__(self, outer: "Names | None" = None) -> None:
        self.entries: ChainMap[str, Field | Score | tuple[Element, Names]]
        self.entries = ChainMap() if outer is None else outer.entries.new_child()

    def declare(self, declarations: list[Element]) -> None:
        """Derived fields, and outputs that are not read unless something refers to them."""
        self.entries.update({one.get("name"): (one, self) for one in declarations if one.tag != "DefineFunction"})

    def _find(self, asker: Element, name: str) -> Field | Score:
        entry = self.entries.get(name) or asker.fail(
            f"refers to {spell(name[:60])}, which is no input or earlier field"
        )
        if isinstance(entry, tuple):
            declaration, owner = entry
            if declaration.tag != "DerivedField":
                declaration.refuse(
                    f"the feature {spell(declaration.get('feature', 'predictedValue')[:60])} as an input"
                )
            owner.entries[name] = entry = derived_field(declaration, owner.field)
        return entry

    def field(self, asker: Element, name: str) -> Field:
        found = self._find(asker, name)
        return found if isinstance(found, Field) else asker.refuse("an earlier prediction as its input")

    def score(self, asker: Element, name: str) -> Score:
        found = self._find(asker, name)
        return found if isinstance(found, Score) else asker.refuse(f"the field {spell(name[:60])} outside a tree")


class Models:
    """Reads the models of one document, whose target has `data_type` and lists `classes`."""

    def __init__(self, classes: tuple[Value, ...], data_type: str) -> None:
        self.classes, self.data_type = classes, data_type
        self.features = Features()
        self.unfolder = Unfolder(self.features)
        self.alarms: list[Origin] = []  # Each is 1 for the inputs that a mining schema gives no prediction for.

    def read(self, model: Element, names: Names, nested: bool = True, last: bool = True) -> Score | Classes:
        """The prediction of `model`. Its outputs are added to `names`; the `last` model's are the document's."""
        if model.tag not in ("TreeModel", "MiningModel", "RegressionModel"):
            model.refuse()
        model.choice("isScorable", "true 1", "true")
        classifies = model.choice("functionName", "regression classification") == "classification"
        inner, alarms = Names(names) if nested else names, len(self.alarms)
        for mining in model.one("MiningSchema").all("MiningField"):
            if is_input(mining) and isinstance(field := inner.entries.get(mining.get("name")), Field):
                inner.entries[mining.get("name")], alarm = treated(field, mining, nested)
                self.alarms += [alarm] if alarm else []
            elif {"missingValueReplacement", "lowValue", "highValue"} & mining.attributes.keys() and is_input(mining):
                mining.refuse("a treatment of a derived field or a prediction")
        inner.declare(model.within("LocalTransformations"))
        if model.tag == "RegressionModel":
            found = regression(model, self.classes if classifies else None, self.data_type, inner.score)
        elif model.tag == "MiningModel":
            found = self._segments(model, inner, classifies, last)
        elif classifies and (cut := self._cut(model, inner)):
            found = cut
        else:
            found = self._tree(self.unfolder.shape(model, inner.field), classifies)
        if isinstance(found, Classes) != classifies:
            model.fail("has another functionName than its last segment")
        found = _with_targets(model, found, len(self.alarms) > alarms)
        return _with_outputs(model, found, names, last)

    def _tree(self, shape: Shape, classifies: bool) -> Score | Classes:
        leaves = [node for node in dict.fromkeys(shape) if isinstance(node, Element)]
        if not classifies:
            scores = {leaf: [leaf.number("score")] for leaf in leaves if "score" in leaf.attributes}
            return Score((Member(shape, *_spread(shape, scores, 1)),))
        shares = {leaf: self._shares(leaf) for leaf in leaves}
        labels = {leaf: self._label(leaf, "score") for leaf in leaves if "score" in leaf.attributes}
        for leaf in leaves:
            if shares[leaf] and leaf not in labels:
                leaf.refuse("probabilities and no score")
        seen = dict.fromkeys([*(label for own in shares.values() for label in own), *labels.values()])
        classes = self.classes or tuple(seen)
        places = {label: place for place, label in enumerate(classes)}
        for leaf in labels:
            if not places.keys() >= {labels[leaf], *shares[leaf]}:
                leaf.fail("has a class that the target does not list")
        limits.check(len(shape) * len(classes), limits.LEAF_VALUES, "leaf values")
        rows = {leaf: [shares[leaf].get(label, 0.0) for label in classes] for leaf in labels}
        label = _spread(shape, {leaf: [places[value]] for leaf, value in labels.items()}, 1)[0][:, 0].astype(np.intp)
        member = Member(shape, *_spread(shape, rows, len(classes)), label)
        return Classes(classes, (Score((member,)),), labels_only=not all(shares[leaf] for leaf in labels))

    def _label(self, element: Element, name: str) -> Value:
        label = element.as_value(element.get(name), self.data_type)
        return (
            label if isinstance(label, str) or math.isfinite(label) else element.fail("has a class that is not finite")
        )

    def _shares(self, leaf: Element) -> dict[Value, float]:
        """A leaf's probabilities: as they are stated, or else from its counts."""
        parts = leaf.all("ScoreDistribution")
        stated = all("probability" in part.attributes for part in parts)
        numbers = [part.number("probability" if stated else "recordCount") for part in parts]
        whole = 1.0 if stated else sum(numbers) or leaf.fail("has counts that add up to 0")
        return {self._label(part, "value"): number / whole for part, number in zip(parts, numbers, strict=True)}

    def _cut(self, model: Element, names: Names) -> Classes | None:
        """A tree that only compares an earlier prediction with a number, as CatBoost ends a classifier."""
        inputs = [mining.get("name") for mining in model.one("MiningSchema").all("MiningField") if is_input(mining)]
        if len(inputs) != 1 or not isinstance(score := names.entries.get(inputs[0]), Score):
            return None
        stand_in = Field(Origin(0), "double", Element("DataField"))
        shape = Unfolder(Features()).shape(model, lambda *_: stand_in)
        split, *leaves = shape
        if not isinstance(split, Split) or split.op > Op.LT or len(leaves) != 2 or None in leaves:
            model.refuse("more than one cut on an earlier prediction")
        low, high = (self._label(leaf, "score") for leaf in leaves if isinstance(leaf, Element))
        cut = split.threshold if split.op is Op.LE else math.nextafter(split.threshold, -math.inf)
        return Classes((low, high), (score.linear(model),), rule=LabelRule(cut), labels_only=True)

    def _segments(self, model: Element, names: Names, classifies: bool, last: bool) -> Score | Classes:
        group = model.one("Segmentation")
        method = group.choice("multipleModelMethod", _METHODS[model.get("functionName")])
        segments, parts = group.all("Segment") or group.fail("has no Segment"), []
        chained, alarms = method == "modelChain", len(self.alarms)
        for segment in segments:
            inside = [child for child in segment.children if child.tag not in TAGS]
            if len(inside) != 1 or self.features.predicate(segment, names.field) is not True:
                segment.refuse("a predicate other than True, a VariableWeight or no model")
            ends = last and chained and segment is segments[-1]
            parts.append(self.read(inside[0], names if chained else Names(names), last=ends))
        if chained:
            used = {id(member.shape) for member in _members(parts[-1])}
            if any(member.silent.any() and id(member.shape) not in used for part in parts for member in _members(part)):
                group.refuse("an unused segment that can give no prediction")
            return parts[-1]
        if any(isinstance(part, Classes) != classifies for part in parts):
            group.refuse("segments of another functionName")
        on_silence = group.get("missingPredictionTreatment", group.get("x-missingPredictionTreatment", "continue"))
        abstains = on_silence == "continue" and method.endswith("Vote")
        alarmed = len(self.alarms) > alarms
        if on_silence not in ("continue", "returnMissing") and (alarmed or any(map(_can_be_silent, parts))):
            group.refuse(f"the missingPredictionTreatment {spell(on_silence[:60])}")
        if abstains and alarmed:
            group.refuse("members that have their own invalid values")
        weights = [segment.number("weight", 1.0) if "eighted" in method else 1.0 for segment in segments]
        scores = [part if isinstance(part, Score) else _rows(part, method, abstains, group) for part in parts]
        if len({part.classes for part in parts if isinstance(part, Classes)}) > 1:
            group.refuse("trees whose classes differ, and a target that lists none,")
        whole = total([score.times(weight, group) for score, weight in zip(scores, weights, strict=True)], group)
        divisor = len(parts) if method.endswith("Vote") else sum(weights) if method.endswith("verage") else 1
        if divisor != 1:
            divisor = divisor or group.fail("has weights that add up to 0")
            whole = replace(whole.linear(group), base=whole.base / divisor, divisor=whole.divisor * divisor)
        return Classes(parts[0].classes, (whole,), rule=LabelRule()) if isinstance(parts[0], Classes) else whole


def is_input(mining: Element) -> bool:
    return mining.get("usageType", "active") == "active"


def _spread(shape: Shape, rows: dict[Element, list[float]], width: int) -> tuple[Array, Array]:
    """A row per node, and which nodes are leaves without one."""
    blank = [0.0] * width
    values = [rows.get(node, blank) if isinstance(node, Element) else blank for node in shape]
    silent = [not isinstance(node, Split) and node not in rows for node in shape]
    return np.array(values, dtype=np.float64).reshape(len(shape), width), np.array(silent)


def _members(found: Score | Classes) -> list[Member]:
    return [member for score in ([found] if isinstance(found, Score) else found.scores) for member in score.members]


def _can_be_silent(found: Score | Classes) -> bool:
    return any(member.silent.any() for member in _members(found))


def _rows(part: Classes, method: str, abstains: bool, group: Element) -> Score:
    """What one classifier adds to its group: its probabilities, or its vote."""
    [member, *others] = _members(part) or group.refuse("a member without trees")
    if others or part.rule is not None or member.label is None:
        group.refuse("members that are no single trees")
    if not method.endswith("Vote"):
        return group.refuse("an average of trees without probabilities") if part.labels_only else part.scores[0]
    votes = (member.label[:, None] == np.arange(len(part.classes))) & ~member.silent[:, None]
    return Score((Member(member.shape, votes.astype(np.float64), member.silent & (not abstains)),))


def _with_targets(model: Element, found: Score | Classes, alarmed: bool) -> Score | Classes:
    targets = model.within("Targets")
    if len(targets) > 1:
        targets[1].refuse("several targets")
    for target in targets:
        stands_in = any({"defaultValue", "priorProbability"} & value.attributes.keys() for value in target.children)
        if stands_in and isinstance(found, Score) and (alarmed or _can_be_silent(found)):
            target.refuse("a stand-in for a missing prediction")
        if isinstance(found, Score):
            for name in sorted({"min", "max", "castInteger"} & target.attributes.keys()):
                target.refuse(f"a {name}")
            found = found.times(target.number("rescaleFactor", 1.0), target)
            found = found.plus(target.number("rescaleConstant", 0.0), target)
    return found


def _with_outputs(model: Element, found: Score | Classes, names: Names, last: bool) -> Score | Classes:
    """Adds the outputs to `names`. A regressor whose only final output is a transformed one predicts that."""
    outputs, results = model.within("Output"), list[Score]()
    names.declare(outputs)
    for output in outputs:
        feature, name = output.get("feature", "predictedValue"), output.get("name")
        final = last and output.get("isFinalResult", "true") in ("true", "1")
        if "segmentId" in output.attributes:
            if final:
                output.refuse("a segmentId")
        elif isinstance(found, Classes) or feature not in ("predictedValue", "transformedValue"):
            if final and feature in ("transformedValue", "decision") and not _renames(output, outputs):
                output.refuse(f"the feature {feature} as a result")
        else:
            output.choice("dataType", "double float", "double")
            score = found if feature == "predictedValue" else expression(expression_in(output), names.score)
            names.entries[name] = score
            results += [score] if final and not any(score is result for result in results) else []
    if len(results) > 1:
        model.refuse("several final outputs")
    return results[0] if results else found


def _renames(output: Element, outputs: list[Element]) -> bool:
    source = expression_in(output)
    return source.tag == "FieldRef" and source.attributes in [{"field": other.get("name")} for other in outputs]
