"""Which output fields a model may have. JPMML works out each of them for every row, and raises if it cannot."""

from collections.abc import Mapping

from dtbdd.errors import UnsupportedError
from dtbdd.formats.pmml.derived import expression_in, inline_table
from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.partial_sums import Classes, Score
from dtbdd.formats.pmml.segments import is_chain
from dtbdd.formats.pmml.targets import check_class, class_text
from dtbdd.space.class_names import ClassNames
from dtbdd.space.values import Value, spell

_SHARES = "probability", "confidence"


def feature_of(output: Element) -> str:
    return output.get("feature", "predictedValue")


def check_outputs(model: Element, found: Score | Classes, target: Element | None, data_type: str) -> None:
    """`model` predicts `found`, for the DataField `target` if it names one. Its classes are of `data_type`."""
    shown: dict[str, Element] = {}  # By the name of each output, the one whose value it has.
    for output in model.within("Output"):
        name = output.get("name")
        if name in shown:
            output.refuse(f"the name {spell(name[:60])} of another output")
        source = output
        if isinstance(found, Classes) and feature_of(output) == "transformedValue":
            source = _copied(output, shown, found, data_type)
        shown[name] = source
        _check_target(output, feature_of(source), target)
        if "segmentId" in output.attributes:
            _check_of_segment(output, model)
        else:
            _check_feature(output, feature_of(source), model, found, target)
    if isinstance(found, Classes):
        sources = zip(model.within("Output"), shown.values(), strict=True)
        shares = {output: source for output, source in sources if feature_of(source) in _SHARES}
        _check_shares(shares, found.classes, data_type)


def named_shares(model: Element, data_type: str) -> dict[str, Value | None]:
    """By the name of each output that is a probability, its class. None stands for the winner."""
    found: dict[str, Value | None] = {}
    for output in model.within("Output"):
        if feature_of(output) == "probability":
            has_class = "value" in output.attributes
            found[output.get("name")] = output.as_value(output.get("value"), data_type) if has_class else None
        for copy in output.all("FieldRef"):
            if copy.get("field") in found:
                found[output.get("name")] = found[copy.get("field")]
    return found


def _check_target(output: Element, feature: str, target: Element | None) -> None:
    name = None if target is None else target.get("name")
    output.choice("rank", "1", "1")
    if output.attributes.get("targetField", name) != name:
        output.refuse("a targetField that is not its model's target")
    if output.get("name") == name and feature not in ("predictedValue", "transformedValue"):
        output.refuse("the name of the target")  # It takes the prediction's place among the results.


def _check_feature(
    output: Element, feature: str, model: Element, found: Score | Classes, target: Element | None
) -> None:
    classes = found.classes if isinstance(found, Classes) else None
    has_shares = isinstance(found, Classes) and not found.labels_only
    if feature == "predictedValue":
        _check_holds(output, classes or ())
    elif feature == "transformedValue" and classes is None:
        pass  # It is read as a step of the prediction.
    elif feature == "predictedDisplayValue" and target is not None and not is_chain(model):
        _check_display(output, model, target, classes)
    elif has_shares and (feature == "probability" or (feature == "confidence" and model.tag != "MiningModel")):
        output.choice("dataType", "double float string", "double")
    elif feature == "entityId" and model.tag == "TreeModel":
        _check_ids(output, model)
    elif feature == "warning":
        output.choice("dataType", "string", "string")
    elif feature == "probability":
        output.refuse("a probability of a model that gives none")
    else:
        output.refuse(f"the feature {spell(feature[:60])} on this {model.tag}")


def _check_holds(output: Element, values: tuple[Value, ...]) -> None:
    """JPMML raises on a row whose value does not fit the output's type."""
    for value in values if "dataType" in output.attributes else ():
        check_class(output, class_text(value), output.data_type())


def _check_display(output: Element, model: Element, target: Element, classes: tuple[Value, ...] | None) -> None:
    listed = [*target.all("Value"), *(value for one in model.within("Targets") for value in one.children)]
    for value in listed:
        if value.attributes.get("displayValue") not in (None, value.attributes.get("value")):
            output.refuse("a displayValue that is not the class itself")
    if classes is None:
        output.choice("dataType", "double float string", "double")
    _check_holds(output, classes or ())


def _check_ids(output: Element, tree: Element) -> None:
    """A node without an id gets its number."""
    ids, pending = set[str](), [tree.one("Node")]
    while pending:
        node = pending.pop()
        ids.add(node.get("id", "2"))
        pending += node.all("Node")
    _check_holds(output, tuple(sorted(ids)))


def _check_of_segment(output: Element, model: Element) -> None:
    """Only the leaf that one tree reaches, which no one takes for the prediction."""
    listed = enumerate(model.within("Segmentation"), 1)
    segments = [segment for at, segment in listed if segment.get("id", str(at)) == output.get("segmentId")]
    if feature_of(output) != "entityId" or len(segments) != 1 or not segments[0].all("TreeModel"):
        output.refuse("a segmentId")
    _check_ids(output, segments[0].one("TreeModel"))


def _copied(output: Element, shown: Mapping[str, Element], found: Classes, data_type: str) -> Element:
    """The earlier output that a classifier's transformedValue repeats."""
    copy = expression_in(output)
    if copy.tag not in ("FieldRef", "MapValues") or {"mapMissingTo", "defaultValue"} & copy.attributes.keys():
        output.refuse("the feature transformedValue of a classifier")
    pointer = copy if copy.tag == "FieldRef" else copy.one("FieldColumnPair")
    source = shown.get(pointer.get("field")) or output.refuse("a value that is no earlier output's")
    if "segmentId" in source.attributes:
        output.refuse("a segment's output as its input")
    if copy.tag == "MapValues":
        is_label = source.get("name") == pointer.get("field") and feature_of(source) == "predictedValue"
        if not is_label or source.data_type(data_type) != data_type:
            copy.refuse("an input other than the predicted class")
        _check_keeps_classes(copy, found.classes, data_type, output.data_type())
    return source


def _check_keeps_classes(mapping: Element, classes: tuple[Value, ...], given: str, wanted: str) -> None:
    """Spark maps each class to its index. Unless the two are equal, that is a second label, and we compare only one."""
    listed = inline_table(mapping, given, mapping.data_type(wanted))
    for label in classes:
        if listed.get(label) != label:
            raise UnsupportedError(
                f"line {mapping.line}: MapValues that gives the class {spell(label)} another value is not modelled; "
                "remove its OutputField to compare the classes"
            )


def _check_shares(shares: Mapping[Element, Element], classes: tuple[Value, ...], data_type: str) -> None:
    """Outputs are read by name, so a name must not promise another class. `shares` has the source of each."""
    class_names, names = ClassNames(classes), [output.get("name") for output in shares]
    spelt = class_names.of_several(names) if len(names) > 1 else map(class_names.of_one, names)
    for (output, source), named in zip(shares.items(), spelt, strict=True):
        place = None  # Without a value it is the winner's.
        if "value" in source.attributes:
            label = source.as_value(source.get("value"), data_type)
            if label not in classes:
                source.refuse(f"the value {spell(source.get('value')[:60])}, which is no class,")
            place = classes.index(label)
        if named not in (None, place):
            output.refuse(f"the name {spell(output.get('name')[:60])}, which spells another class than its value,")
