"""`dtbdd compare`."""

from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.output import EXIT_CODES, show_found
from dtbdd.cli.report_option import html_option
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--data", metavar="ROWS.csv", help="Put the rows of this file in scope as they stand.")
@options.output_options
@options.scope_options
@options.strict_option
@click.option("--engine", default="auto", metavar="NAME", help="One engine in place of the automatic choice.")
@click.option("--replay", is_flag=True, help="Check the witness, or probe rows, on the models' own libraries.")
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
    read_csv: Callable[[str], Any],
    read: Callable[[str], Any],
    report: Callable[[Any], None],
    as_json: bool,
    replay: bool,
    **settings: Any,
) -> int:
    """Prove two models equivalent, or show an input where they differ.

    Exits with 0 if equivalent, 1 if different, 2 on an error and 3 if unknown.
    """
    from dtbdd.comparison.compare import compare, replayed

    table = None if data is None else read_csv(data)
    with progress_display() as progress:
        result = compare(read(a), read(b), data=table, progress=progress, **settings)
    if table is not None:
        show_notes(table)
    result = replayed(result, a, b) if replay else result
    report(result)
    show_found(result, as_json)
    return EXIT_CODES[result.verdict]
