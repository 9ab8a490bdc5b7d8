"""`dtbdd diff`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import answer
from dtbdd.cli.report_option import html_option
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display


@click.command()
@options.comparing
@options.cutoff_options
@click.option("--data", metavar="ROWS.csv", help="Also list the rows of this file on which the models disagree.")
@click.option("--within-data", is_flag=True, help="Search only within the ranges and categories of --data.")
@click.option("--near", "radius", type=float, metavar="R", help="Find the gap within R of the quantiles around a row.")
@table_options
@html_option
@options.common
def command(a: str, b: str, data: str | None, read_csv: Any, report: Any, **settings: Any) -> None:
    """Show how far apart two models are, where, and why.

    Exits with 0 whatever the verdict, and with 2 on an error.
    """
    from dtbdd.comparison.diff import diff

    table = None if data is None else read_csv(data)
    with progress_display() as progress:
        found = diff(read(a), read(b), table, progress=progress, **settings)
    show_notes(table)
    report(found)
    answer(found.to_dict(), found)
