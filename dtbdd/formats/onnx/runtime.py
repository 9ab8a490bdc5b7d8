"""Run a model in onnxruntime."""

from typing import Any

import numpy as np

from dtbdd.formats.onnx import serialized
from dtbdd.formats.onnx.graph import Input, decode
from dtbdd.formats.onnx.predictions import label_outputs, predicting_part
from dtbdd.formats.runtime import Row, Run
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model

MODULE = PACKAGE = "onnxruntime"


def start(library: Any, source: Source, model: Model) -> Run:
    data = serialized(source)
    options = library.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session, whole = library.InferenceSession(data, options, ["CPUExecutionProvider"]), decode(data)
    graph = predicting_part(whole)
    inputs, labels = graph.inputs, label_outputs(graph) if model.classes else []
    unread = {entry.name: _blank(entry) for entry in whole.inputs if entry not in inputs}

    def run(row: Row) -> dict[str, Any]:
        feed, first = {}, 0
        for name, dtype, shape in inputs:
            width = len(row.values) if len(inputs) == 1 else 1 if len(shape) == 1 else shape[-1] or 1
            values = row.values[first : first + width]
            block = np.array([*map(str, values)] if dtype.kind == "O" else values, dtype=dtype)
            # A graph that was exported for a fixed number of rows gets that many copies.
            feed[name] = block if len(shape) == 1 else np.tile(block, ((shape[0] or 1) if shape else 1, 1))
            first += width
        outputs = dict(zip(graph.outputs, session.run(graph.outputs, feed | unread), strict=True))
        return _answer(outputs, labels, model, max(len(block) for block in feed.values()), graph.is_ours)

    return run


def _blank(entry: Input) -> Array:
    """A row for an input that no prediction depends on."""
    return np.full([size or 1 for size in entry.shape], "" if entry.dtype == object else 0, entry.dtype)


def _answer(outputs: dict[str, Any], labels: list[str], model: Model, rows: int, ours: bool) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    values: list[float] = []
    for name, output in outputs.items():
        if name in labels:
            answer["label"] = np.ravel(output)[0]
        elif isinstance(output, list) and isinstance(output[0], dict):
            values += [output[0][key] for key in model.keys or output[0]]
        elif np.asarray(output).dtype.kind == "f" and not (model.classes and np.ndim(output) == 1 and ours):
            values += np.ravel(output[0] if len(output) == rows else output).tolist()
        elif np.size(output) in (1, rows):  # Any other is the list of classes.
            answer.setdefault("label", np.ravel(output)[0])
    return answer | ({"values": values} if values else {})
