"""`dtbdd predict`: a model's output for each row of a CSV file."""

import csv
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from dtbdd import files
from dtbdd.cli.options import json_option, reading_options
from dtbdd.cli.output import show, show_json
from dtbdd.cli.table_options import show_notes, table_options

if TYPE_CHECKING:
    from dtbdd.tables import Table
    from dtbdd.trees.model import Model


@click.command("predict")
@click.argument("model_path", metavar="MODEL")
@click.argument("data", metavar="DATA.csv")
@click.option("-o", "--output", metavar="FILE", help="Write the CSV here, not to standard output.")
@click.option("--scores", "with_scores", is_flag=True, help="Add the raw scores, before any link function.")
@table_options
@reading_options
@json_option
def command(
    model_path: str,
    data: str,
    output: str | None,
    with_scores: bool,
    as_json: bool,
    read: Callable[[str], "Model"],
    read_csv: Callable[[str], "Table"],
) -> int:
    """Predict each row of a CSV file.

    Columns are matched by name, or by position if the model has no names. Numbers read back bit for bit.
    """
    from dtbdd.tables import rows_for

    if output is not None:
        files.check_output(output, [model_path, data])
    model, table = read(model_path), read_csv(data)
    rows = rows_for(table, model.schema)
    with table.naming_lines():
        predictions = model.predict(rows)
    scores = model.scores(rows) if with_scores or (as_json and model.outputs) else None
    show_notes(table)
    if output is not None or not as_json:
        text = _as_csv(_named("prediction", predictions) | (_named("score", scores) if with_scores else {}))
        if output is None:
            show(text.removesuffix("\n"))
        else:
            files.write(output, text, [model_path, data])
    if as_json:
        listed = None if scores is None else scores.tolist()
        show_json({"rows": len(table), "predictions": predictions.tolist(), "scores": listed, "notes": table.notes})
    return 0


def _named(stem: str, array: Any) -> dict[str, list[Any]]:
    columns = array.reshape(len(array), -1).T.tolist()
    return {stem if len(columns) == 1 else f"{stem}_{at}": column for at, column in enumerate(columns)}


def _as_csv(columns: dict[str, list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(str(cell).lower() if isinstance(cell, bool) else cell for cell in row)
    return text.getvalue()
