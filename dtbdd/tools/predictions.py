"""A model's output for each row of a table."""

import csv
import io

import numpy as np

from dtbdd.errors import UsageError
from dtbdd.space.arrays import Array
from dtbdd.tables import Table, encoded_batches
from dtbdd.trees.model import NO_SCORES, Model

_CELLS_PER_BATCH = 2**15


def predict_table(model: Model, table: Table, with_scores: bool) -> tuple[Array, Array | None]:
    if with_scores and not model.outputs:
        raise UsageError(NO_SCORES)
    model, predictions, scores = model.for_rows, [], []
    with table.naming_lines():
        for leaves in model.leaves_of(encoded_batches(table, model.schema), model.nodes):
            predictions.append(model.prediction_at(leaves))
            scores += [model.scores_at(leaves)] if with_scores else []
    return model.predictions(np.concatenate(predictions)), np.concatenate(scores) if with_scores else None


def as_csv(predictions: Array, scores: Array | None) -> str:
    columns = dict[str, Array]()
    for stem, array in ("prediction", predictions), ("score", scores):
        own = [] if array is None else list(array.reshape(len(array), -1).T)
        columns |= {stem if len(own) == 1 else f"{stem}_{at}": column for at, column in enumerate(own)}
    batch, parts = max(1, _CELLS_PER_BATCH // len(columns)), [",".join(columns)]
    for start in range(0, len(predictions), batch):
        cells = (_cells(column[start : start + batch]) for column in columns.values())
        parts.append("\n".join(map(",".join, zip(*cells, strict=True))))
    return "\n".join([*parts, ""])


def _cells(column: Array) -> list[str]:
    values = column.tolist()
    if column.dtype.kind == "f":
        return list(map(repr, values))
    return list(map({label: _cell(label) for label in set(values)}.__getitem__, values))


def _cell(label: object) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow([str(label).lower() if isinstance(label, bool) else label])
    return text.getvalue()[:-1]
