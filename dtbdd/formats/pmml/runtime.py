"""Run a model in pypmml, which needs Java."""

from typing import Any

from dtbdd.formats.pmml.reader import ORDERED_CLASSES
from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.space.features import Feature, Kind
from dtbdd.space.values import Value
from dtbdd.trees.model import NO_PREDICTION, Model

MODULE = PACKAGE = "pypmml"


def start(library: Any, source: Source, model: Model) -> Run:
    evaluator = library.Model.fromBytes(source.data.lstrip())
    outputs = [(field.name, field.feature, field.value) for field in evaluator.outputFields]
    wanted = ["predictedValue", "transformedValue"]
    predictions = [name for kind in wanted for name, feature, _ in outputs if feature == kind]
    classes = {_text(label): label for label in model.classes or ()}
    chances = {_text(value): name for name, feature, value in outputs if feature == "probability" and value is not None}

    def run(row: Row) -> dict[str, Any]:
        given = zip(model.schema.features, row.values, strict=True)
        found = evaluator.predict({feature.name: _typed(feature, value) for feature, value in given if value == value})
        values = [found[chances[label]] for label in classes] if classes.keys() <= chances.keys() else []
        predicted = [found[name] for name in predictions[:1]]
        # Beside probabilities that are NaN, pypmml makes up a label.
        if any(value is None or value != value for value in predicted + values * bool(model.outputs)):
            return {"rejects": NO_PREDICTION}
        if model.classes is None:
            return {"values": predicted}
        tied = len(values) > ORDERED_CLASSES and values.count(max(values)) > 1
        answer = {"label": classes.get(_text(predicted[0]), predicted[0])} if predicted and not tied else {}
        return answer | ({"values": values} if values else {})

    return run


def _typed(feature: Feature, value: Value) -> Value:
    if feature.kind is Kind.BOOLEAN:
        return bool(value)
    return value if isinstance(value, str) else int(value) if feature.whole else float(value)


def _text(label: Any) -> str:
    """pypmml spells a class as the output's own data type has it."""
    return str(label).lower() if isinstance(label, bool) else str(label).removesuffix(".0")
