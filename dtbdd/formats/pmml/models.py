"""Model elements: trees, the mining models that combine or chain them, and the names that each can see."""

import math
from collections import ChainMap
from dataclasses import replace

from dtbdd.formats.front import Origin
from dtbdd.formats.pmml import leaves, segments, targets
from dtbdd.formats.pmml.derived import derived_field, expression_in
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.input_fields import Field, Treatment, is_plain, treated
from dtbdd.formats.pmml.outputs import check_outputs, feature_of
from dtbdd.formats.pmml.partial_sums import Classes, Score, expression, in_float32, members_of, regression
from dtbdd.formats.pmml.predicates import TAGS, Features
from dtbdd.formats.pmml.trees import BLENDING, Unfolder
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import Value, spell
from ensembles.links import LabelRule, Link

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

    def check_free(self, output: Element) -> None:
        """JPMML raises if an output takes a name that is in use. Only nyoka's repeats of an output are let through."""
        name = output.get("name")
        entry = self.entries.get(name)
        if entry is not None and not (isinstance(entry, tuple) and _meaning(entry[0]) == _meaning(output)):
            output.refuse(f"the name {spell(name[:60])} of another field")

    def _find(self, asker: Element, name: str) -> Field | Score:
        entry = self.entries.get(name) or asker.fail(
            f"refers to {spell(name[:60])}, which is no input or earlier field"
        )
        if isinstance(entry, tuple):
            declaration, owner = entry
            if declaration.tag != "DerivedField":
                declaration.refuse(f"the feature {spell(feature_of(declaration)[:60])} as an input")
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

    def __init__(self, document: Element, classes: tuple[Value, ...], data_type: str) -> None:
        self.classes, self.data_type = classes, data_type
        self.features = Features()
        self.notes: dict[str, None] = {}
        self._unfolder = Unfolder(self.features)
        self._dictionary = document.within("TransformationDictionary")
        self._declared = {field.get("name"): field for field in document.within("DataDictionary")}
        self._treated: dict[tuple[Field, Treatment], Field] = {}  # Many trees treat a field alike.
        self._results: dict[str, Score] = {}  # The document's final outputs that no other is computed from.

    def prediction(self, model: Element, inputs: Names) -> Score | Classes:
        """What the document predicts. For a regressor that is the end of its chain of final outputs, if it has any."""
        found = self._read(model, inputs, nested=False, last=True, needs_shares=False)
        if isinstance(found, Classes):
            targets.check_classes(model, found.classes, self.data_type)
        ends = {score.identity: name for name, score in self._results.items()}
        if len(ends) > 1:
            model.refuse("several final outputs")
        if isinstance(found, Classes) or not ends:
            return found
        [(identity, name)] = ends.items()
        if identity != found.identity:
            self.notes[f"predicts its output field {spell(name)}, and not its target"] = None
        return self._results[name]

    def _read(self, model: Element, names: Names, nested: bool, last: bool, needs_shares: bool) -> Score | Classes:
        """The value of `model`'s target. Its outputs are added to `names`; the `last` model's are the document's."""
        if model.tag not in ("TreeModel", "MiningModel", "RegressionModel"):
            model.refuse()
        model.choice("isScorable", "true 1", "true")
        classifies = model.choice("functionName", "regression classification") == "classification"
        needs_shares = needs_shares or _needs_shares(model)
        inner = self._names_in(model, names, nested)
        if model.tag == "RegressionModel":
            found = regression(model, self.classes if classifies else None, self.data_type, inner.score)
        elif model.tag == "MiningModel":
            found = self._segments(model, inner, last, needs_shares)
        elif classifies and (cut := self._cut(model, inner)):
            found = cut
        else:
            found = self._tree(model, inner, classifies, needs_shares)
        if isinstance(found, Classes) != classifies:
            model.fail("has another functionName than its last segment")
        if not segments.is_chain(model):  # JPMML hands on the last segment's prediction as it is.
            found = self._typed(model, targets.with_targets(model, found))
        check_outputs(model, found, self._target_of(model), self.data_type)
        for output in model.within("Output"):
            inner.check_free(output)
        return self._with_outputs(model, found, names, last)

    def _names_in(self, model: Element, names: Names, nested: bool) -> Names:
        inner, treats_inputs = Names(names) if nested else names, not nested
        for mining in _treating(model, names) if nested else inputs_of(model):
            field = inner.field(mining, mining.get("name"))
            if (key := (field, Treatment.of(mining, field))) not in self._treated:
                self._treated[key] = treated(*key)
            inner.entries[mining.get("name")] = self._treated[key]
            treats_inputs = treats_inputs or field.declaration.tag == "DataField"
        if treats_inputs:  # The document's derived fields see the inputs as this model does.
            inner.declare([one for one in self._dictionary if one.get("name") not in inner.entries.maps[0]])
        inner.declare(model.within("LocalTransformations"))
        return inner

    def _tree(self, model: Element, names: Names, classifies: bool, needs_shares: bool) -> Score | Classes:
        shape = self._unfolder.shape(model, names.field)
        if (strategy := model.get("missingValueStrategy", "")) in BLENDING:
            self.notes[f"gives no prediction where {strategy} would mix several leaves, as JPMML raises there"] = None
        if not classifies:
            return leaves.regressor(shape, in_float32(model))
        needs_shares = needs_shares or strategy in BLENDING or bool(model.within("Targets"))
        return leaves.classifier(shape, self.classes, self.data_type, in_float32(model), needs_shares)

    def _cut(self, model: Element, names: Names) -> Classes | None:
        """A tree that only compares an earlier prediction with a number, as CatBoost ends a classifier."""
        inputs = [mining.get("name") for mining in inputs_of(model)]
        if len(inputs) != 1 or not isinstance(score := names.entries.get(inputs[0]), Score):
            return None
        stand_in = Field(Origin(0), "double", Element("DataField"))
        split, *rest = Unfolder(Features()).shape(model, lambda *_: stand_in, takes_missing=False)
        ends = [leaf for leaf in rest if isinstance(leaf, Element)]
        if not isinstance(split, Split) or split.op > Op.GE or len(rest) != 2 or len(ends) != 2:
            model.refuse("more than one cut on an earlier prediction")
        low, high = (leaves.label_of(leaf, "score", self.data_type) for leaf in ends)
        if split.op in (Op.GT, Op.GE):
            low, high = high, low
        cut = split.threshold if split.op in (Op.LE, Op.GT) else math.nextafter(split.threshold, -math.inf)
        return Classes((low, high), (score.linear(model),), rule=LabelRule(cut), labels_only=True)

    def _segments(self, model: Element, names: Names, last: bool, needs_shares: bool) -> Score | Classes:
        group, function = model.one("Segmentation"), model.get("functionName")
        method = group.choice("multipleModelMethod", _METHODS[function])
        listed, parts = group.all("Segment") or group.fail("has no Segment"), []
        chained, needs_shares = segments.is_chain(model), needs_shares or method.endswith("verage")
        kept = set[str]()
        for segment in listed:
            inside = [child for child in segment.children if child.tag not in TAGS]
            if len(inside) != 1 or self.features.predicate(segment, names.field) is not True:
                segment.refuse("a predicate other than True, a VariableWeight or no model")
            kept = _kept_after(inside[0], names, kept)
            ends = last and chained and segment is listed[-1]
            parts.append(self._read(inside[0], names if chained else Names(names), True, ends, needs_shares))
        if chained:
            used = {id(member.shape) for member in members_of(parts[-1])}
            if any(member.ending.any() and id(member.shape) not in used for one in parts for member in members_of(one)):
                group.refuse("an unused segment that can give no prediction")
            return parts[-1]
        if any(isinstance(part, Classes) != (function == "classification") for part in parts):
            group.refuse("segments of another functionName")
        return segments.combined(group, parts, in_float32(model), self.notes)

    def _target_of(self, model: Element) -> Element | None:
        named = [mining.get("name") for mining in model.one("MiningSchema").all("MiningField") if is_target(mining)]
        return self._declared.get(named[0]) if named else None

    def _typed(self, model: Element, found: Score | Classes) -> Score | Classes:
        target = self._target_of(model)
        return found if isinstance(found, Classes) or target is None else targets.in_type(model, found, target)

    def _with_outputs(self, model: Element, found: Score | Classes, names: Names, last: bool) -> Score | Classes:
        """Adds the outputs to `names`, and gives `found` as they show it."""
        outputs = model.within("Output")
        names.declare(outputs)
        for output in outputs:
            feature, name = feature_of(output), output.get("name")
            final = last and output.get("isFinalResult", "true") in ("true", "1")
            if isinstance(found, Classes):
                if final and feature == "probability" and found.link == Link():
                    cast = (score.cast(output.get("dataType", "")) for score in found.scores)
                    found = replace(found, scores=tuple(cast))
            elif feature in ("predictedValue", "transformedValue"):
                score = found if feature == "predictedValue" else self._transformed(output, names)
                names.entries[name] = score = score.cast(output.choice("dataType", "double float", "double"))
                if final:
                    self._results[name] = score
        return found

    def _transformed(self, output: Element, names: Names) -> Score:
        def take(asker: Element, name: str) -> Score:
            source = names.score(asker, name)
            self._results = {other: own for other, own in self._results.items() if own.identity != source.identity}
            return source

        is_final = output.get("isFinalResult", "true") in ("true", "1")
        return expression(expression_in(output), take if is_final else names.score)


def is_input(mining: Element) -> bool:
    return mining.get("usageType", "active") == "active"


def inputs_of(model: Element) -> list[Element]:
    return list(filter(is_input, model.one("MiningSchema").all("MiningField")))


def is_target(mining: Element) -> bool:
    return mining.get("usageType", "") in ("target", "predicted")


def _meaning(field: Element) -> tuple[str, str, str | None]:
    return field.tag, feature_of(field), field.attributes.get("value")


def _treating(model: Element, names: Names) -> list[Element]:
    """The MiningFields by which a segment's model treats its parent's values once more."""
    found = []
    for mining in inputs_of(model):
        entry = names.entries.get(mining.get("name"))
        declaration = entry[0] if isinstance(entry, tuple) else getattr(entry, "declaration", None)
        if declaration is None or declaration.tag == "OutputField":
            if {"missingValueReplacement", "lowValue", "highValue"} & mining.attributes.keys():
                mining.refuse("a treatment of a prediction")
        elif not is_plain(mining, declaration):
            found.append(mining)
    return found


def _kept_after(model: Element, names: Names, kept: set[str]) -> set[str]:
    """The fields whose values JPMML may carry over to the next segment, given those `kept` before this one.

    It clears them only after a model with work of its own, so that model can miss its own treatments.
    """
    if model.tag == "MiningModel" or not model.all("MiningSchema"):
        return kept
    treating = _treating(model, names)
    for mining in treating:
        if mining.get("name") in kept:
            mining.refuse("a treatment that JPMML skips whenever the segment before has read the field")
    if treating or model.within("LocalTransformations") or model.within("Output"):
        return set()
    return kept | {mining.get("name") for mining in inputs_of(model)}


def _needs_shares(model: Element) -> bool:
    """JPMML works out a tree's probabilities only if some output asks for more than the label."""
    own = (output for output in model.within("Output") if "segmentId" not in output.attributes)
    return any(not feature_of(output).startswith("predicted") for output in own)
