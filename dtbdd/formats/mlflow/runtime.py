"""Run the model in a folder on its own library, with the columns and the call that `pyfunc` would give it.

`pyfunc` itself is not loaded, as it imports whatever code the folder names.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtbdd.formats.mlflow.columns import placed_inputs
from dtbdd.formats.mlflow.serving import Serving
from dtbdd.formats.mlflow.signature import DTYPES, Input
from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.space.floats import round32
from dtbdd.space.values import Value
from dtbdd.trees.model import Model


def start_served(source: Source, model: Model, bare: Model, start: Callable[[Model], Run]) -> Run:
    """`bare` is the reading without the folder, and `start` runs a reading on the library."""
    serving = source.serving
    assert serving is not None
    inputs = placed_inputs(bare, serving) if serving.signature.inputs else []
    if inputs and source.last_steps:  # A pipeline's steps compute in each column's type.
        return lambda row: _of_pipeline(source.thing, model, _table(serving, inputs, model, row.values))
    width = len(bare.schema.features)
    narrow = {at for at, column in enumerate(inputs) if column.type == "float"}
    run_bare = start(bare if serving.margins or len(inputs) > width else model)

    def run(row: Row) -> dict[str, Any]:
        values = [float(round32(float(value))) if at in narrow else value for at, value in enumerate(row.values)]
        answer = run_bare(Row(values[:width], row.encoded[:, :width], row.by_value))
        if getattr(model, "link", None) != getattr(bare, "link", None):
            answer["values"] = answer["scores"]
        return answer

    return run


def _of_pipeline(pipeline: Any, model: Model, table: Any) -> dict[str, Any]:
    answer = {"values" if model.classes is None else "label": pipeline.predict(table.copy())}
    if hasattr(pipeline, "predict_proba"):
        answer["values"] = pipeline.predict_proba(table)
    return answer


def _table(serving: Serving, inputs: list[Input], model: Model, values: list[Value]) -> Any:
    import pandas

    columns = {}
    for name, column, value in zip(model.feature_names, inputs, values, strict=True):
        dtype = DTYPES.get(column.type, "object")
        if value != value and column.type in ("long", "integer", "boolean"):
            dtype = "object" if column.type == "boolean" else "float64"
        columns[name] = pandas.Series(np.array([value], dtype=object).astype(dtype), dtype=dtype)
    frame = pandas.DataFrame(columns)
    if serving.signature.as_arrays:
        return frame.to_numpy()
    return frame[serving.signature.names or list(columns)]
