"""`dtbdd crosscheck`."""

from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.output import EXIT_CODES, EXIT_DISAGREEMENT, show_found
from dtbdd.running.progress import progress_display


@click.command()
@click.argument("a")
@click.argument("b")
@options.output_options
@options.scope_options
@options.strict_option
@options.timeout_option
@options.jobs_options
@options.reading_options
@options.json_option
def command(a: str, b: str, read: Callable[[str], Any], as_json: bool, **settings: Any) -> int:
    """Compare two models with every engine that applies.

    Each engine gets the whole timeout. Exits as compare does, or with 4 if the engines disagree.
    """
    from dtbdd.comparison.crosscheck import crosscheck

    with progress_display() as progress:
        checked = crosscheck(read(a), read(b), progress=progress, **settings)
    show_found(checked, as_json)
    return EXIT_CODES[checked.verdict] if checked.agree else EXIT_DISAGREEMENT
