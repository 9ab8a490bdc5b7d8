"""`dtbdd compare`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.options import runnable
from dtbdd.cli.output import EXIT_CODES
from dtbdd.cli.report_option import report_options
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display


@click.command()
@options.comparing
@options.cutoff_options
@click.option("--data", metavar="ROWS.csv", help="Put the rows of this file in scope as they stand.")
@click.option("--engine", default="auto", metavar="NAME", help="One engine in place of the automatic choice.")
@click.option("--replay", is_flag=True, help="Check the witness, or probe rows, on the models' own libraries.")
@certificate_option
@table_options
@report_options
@options.common
def command(
    a: str, b: str, data: str | None, read_csv: Any, report: Any, certifying: Certifying, **settings: Any
) -> int:
    """Prove two models equivalent, or show an input where they differ.

    Exits with 0 if equivalent, 1 if different, 2 on an error and 3 if unknown or without the certificate.
    """
    from dtbdd.comparison.compare import compare

    table = None if data is None else read_csv(data)
    with progress_display() as progress:
        result = certifying.run(compare, runnable(a, 0), runnable(b, 1), data=table, progress=progress, **settings)
    show_notes(table)
    report(result)
    unproved = "" if result.verdict == "equivalent" else f"the verdict is {result.verdict}"
    return certifying.answer(result.to_dict(), result, EXIT_CODES[result.verdict], unproved)
