"""`dtbdd compare`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.help import Command
from dtbdd.cli.options import runnable
from dtbdd.cli.output import EXIT_CODES
from dtbdd.cli.report_option import report_options
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display


@click.command(
    "compare",
    cls=Command,
    examples=[
        "dtbdd compare examples/rule.dt examples/rule-edited.dt",
        "dtbdd compare examples/rule.dt examples/rule-reshaped.dt --certificate rule.cert",
    ],
)
@options.comparing
@options.cutoff_options
@click.option("--data", metavar="ROWS.csv", help="Also compare on the rows of this table: CSV, Parquet or Feather.")
@click.option(
    "--engine",
    default="auto",
    metavar="NAME",
    help="Use this engine alone. `dtbdd crosscheck` lists them. By default, dtbdd chooses.",
)
@click.option(
    "--replay", is_flag=True, help="Also run the witness, or sample inputs, through the models' own libraries."
)
@certificate_option
@table_options
@report_options
@options.common
def command(
    a: str, b: str, data: str | None, read_csv: Any, report: Any, certifying: Certifying, **settings: Any
) -> int:
    """Prove two models equivalent, or show an input where they differ.

    A and B are model files, in any two formats. An input where they differ is called a witness.

    Exits with 0 if equivalent, 1 if different, 2 on an error, and 3 if unknown or if a certificate was asked for and
    could not be made.
    """
    from dtbdd.comparison.compare import compare

    table = None if data is None else read_csv(data)
    with progress_display() as progress:
        result = certifying.run(compare, runnable(a, 0), runnable(b, 1), data=table, progress=progress, **settings)
    show_notes(table)
    report(result)
    unproved = "" if result.verdict == "equivalent" else f"the verdict is {result.verdict}"
    return certifying.answer(result.to_dict(), result, EXIT_CODES[result.verdict], unproved)
