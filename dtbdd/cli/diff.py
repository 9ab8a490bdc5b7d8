"""`dtbdd diff`."""

from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.output import show_found
from dtbdd.cli.report_option import html_option
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--data", metavar="ROWS.csv", help="Also list the rows of this file on which the models disagree.")
@click.option("--within-data", is_flag=True, help="Search only within the ranges and categories of --data.")
@options.output_options
@options.scope_options
@options.strict_option
@options.timeout_option
@options.jobs_options
@table_options
@options.reading_options
@html_option
@options.json_option
def command(
    a: str,
    b: str,
    data: str | None,
    read: Callable[[str], Any],
    read_csv: Callable[[str], Any],
    report: Callable[[Any], None],
    as_json: bool,
    **settings: Any,
) -> int:
    """Show how far apart two models are, where, and why.

    Exits with 0 whatever the verdict, and with 2 on an error.
    """
    from dtbdd.comparison.diff import diff

    table = None if data is None else read_csv(data)
    with progress_display() as progress:
        found = diff(read(a), read(b), table, progress=progress, **settings)
    if table is not None:
        show_notes(table)
    report(found)
    show_found(found, as_json)
    return 0
