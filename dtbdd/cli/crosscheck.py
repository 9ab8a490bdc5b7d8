"""`dtbdd crosscheck`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import EXIT_CODES, EXIT_DISAGREEMENT, answer
from dtbdd.running.progress import progress_display


@click.command()
@options.comparing
@options.common
def command(a: str, b: str, **settings: Any) -> int:
    """Compare two models with every engine that applies.

    Each engine gets the whole timeout. Exits as compare does, or with 4 if the engines disagree.
    """
    from dtbdd.comparison.crosscheck import crosscheck

    with progress_display() as progress:
        checked = crosscheck(read(a), read(b), progress=progress, **settings)
    answer(checked.to_dict(), checked)
    return EXIT_CODES[checked.verdict] if checked.agree else EXIT_DISAGREEMENT
