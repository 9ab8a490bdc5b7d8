"""Run a model in JPMML-Evaluator, which needs Java."""

import functools
import os
from pathlib import Path
from typing import Any

from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.space.features import Feature, Kind
from dtbdd.space.values import Value
from dtbdd.trees.model import NO_PREDICTION, Model

MODULE, PACKAGE = "jpmml_evaluator", "jpmml-evaluator"


def start(library: Any, source: Source, model: Model) -> Run:
    evaluator = library.make_evaluator(source.data.lstrip(), backend=_java(library), lax=True)
    java = evaluator.javaEvaluator  # The wrapper's own lists fail on an output without an optype.
    outputs = [(field.getName(), field.getField()) for field in java.getOutputFields()]
    kinds = {name: field.getResultFeature().value() for name, field in outputs}
    classes = {_text(label): label for label in model.classes or ()}
    chances = {_text(field.getValue()): name for name, field in outputs if kinds[name] == "probability"}
    wanted = ["predictedValue"] if classes else ["predictedValue", "transformedValue"]
    # As the reader takes it: the last of a regressor's outputs, and else the target. One without a name is under None.
    predictions = [None, *(field.getName() for field in java.getTargetFields())]
    predictions += [name for kind in wanted for name in kinds if kinds[name] == kind]

    def run(row: Row) -> dict[str, Any]:
        given = zip(model.schema.features, row.values, strict=True)
        try:
            found = evaluator.evaluate({feature.name: _typed(feature, value) for feature, value in given})
        except library.JavaError as error:
            if error.className.endswith("DuplicateFieldValueException"):  # It is raised for every row.
                raise
            return {"rejects": NO_PREDICTION}
        predicted = next((found[name] for name in reversed(predictions) if name in found), None)
        if predicted is None:
            return {"rejects": NO_PREDICTION}
        if model.classes is None:
            return {"values": [predicted]}
        answer = {"label": classes.get(_text(predicted), predicted)}
        values = [found.get(chances.get(label, "")) for label in classes]
        # Where a chain's own outputs name classes that are no words, JPMML finds none of them, and gives zeros.
        return answer | {"values": values} if any(values) and None not in values else answer

    return run


@functools.cache
def _java(library: Any) -> Any:
    """Java in a process of its own, which ends with ours. Inside ours it would take over Ctrl-C."""
    from jpmml_evaluator.py4j import Py4JBackend
    from py4j.java_gateway import JavaGateway

    jars = os.pathsep.join(map(str, sorted(Path(library.__file__).parent.rglob("*.jar"))))
    return Py4JBackend(JavaGateway.launch_gateway(classpath=jars, die_on_exit=True, enable_auth=True))


def _typed(feature: Feature, value: Value) -> Value | None:
    if value != value:
        return None
    if feature.kind is Kind.BOOLEAN:
        return bool(value)
    return value if isinstance(value, str) else float(value)


def _text(label: Any) -> str:
    """A class, whichever data type an output gives it."""
    return str(label).lower() if isinstance(label, bool) else str(label).removesuffix(".0")
