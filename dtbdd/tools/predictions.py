"""A model's output for each row of a table."""

import csv
import io

from dtbdd.space.arrays import Array
from dtbdd.tables import Table, rows_for
from dtbdd.trees.model import Model


def predict_table(model: Model, table: Table, with_scores: bool) -> tuple[Array, Array | None]:
    rows = rows_for(table, model.schema)
    with table.naming_lines():
        return model.predict(rows), model.scores(rows) if with_scores else None


def as_csv(predictions: Array, scores: Array | None) -> str:
    columns, text = dict[str, list[object]](), io.StringIO()
    for stem, array in ("prediction", predictions), ("score", scores):
        own = [] if array is None else array.reshape(len(array), -1).T.tolist()
        columns |= {stem if len(own) == 1 else f"{stem}_{at}": column for at, column in enumerate(own)}
    rows = zip(*columns.values(), strict=True)
    cells = ((str(cell).lower() if isinstance(cell, bool) else cell for cell in row) for row in rows)
    csv.writer(text, lineterminator="\n").writerows([columns, *cells])
    return text.getvalue()
