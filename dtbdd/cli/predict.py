"""`dtbdd predict`: a model's output for each row of a table."""

from typing import Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer, show, wants_json
from dtbdd.cli.table_options import show_notes, table_options


@click.command(
    "predict",
    cls=Command,
    examples=["dtbdd predict examples/rule.dt examples/applicants.csv"],
    headings={"Data": "--categories", "Output": "--output --scores"},
)
@click.argument("model")
@click.argument("data", metavar="DATA.csv")
@click.option("-o", "--output", metavar="FILE", help="Write the CSV here, not to standard output.")
@click.option("--scores", "with_scores", is_flag=True, help="Also write the raw scores.")
@click.option(
    "--categories",
    type=click.Choice(["code", "value"]),
    help="Whether numbers in a column of categories are their codes or their values.",
)
@table_options
@options.common
def command(
    model: str, data: str, output: str | None, with_scores: bool, categories: str | None, read_csv: Any
) -> None:
    """Predict each row of a table: CSV, Parquet or Feather.

    Columns are matched by name, or by position if the model has no names. Numbers read back bit for bit.
    """
    from dtbdd.shipping.predictions import as_csv, predict_table

    options.check_output(output)
    loaded, table = read(model), read_csv(data)
    scored = with_scores or (wants_json() and loaded.outputs > 0)
    predictions, scores = predict_table(loaded, table, scored, categories)
    show_notes(table)
    if output is not None:
        files.write(output, as_csv(predictions, scores if with_scores else None))
    if wants_json():
        listed = None if scores is None else scores.tolist()
        answer({"rows": len(table), "predictions": predictions.tolist(), "scores": listed, "notes": table.notes}, "")
    elif output is None:
        show(as_csv(predictions, scores).removesuffix("\n"))
