"""`dtbdd crosscheck`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import loaded
from dtbdd.cli.output import EXIT_CODES, EXIT_DISAGREEMENT, answer
from dtbdd.running.progress import progress_display


@click.command(
    "crosscheck",
    cls=Command,
    examples=["dtbdd crosscheck examples/rule.dt examples/rule-edited.dt"],
    headings={"Your own checkers": "--with"},
)
@options.comparing
@click.option(
    "--with",
    "commands",
    multiple=True,
    metavar='"COMMAND {a} {b}"',
    help="Also ask this program, which exits with 0 for equivalent and 1 for different. Can be repeated.",
)
@options.common
def command(a: str, b: str, commands: tuple[str, ...], **settings: Any) -> int:
    """Compare two models with every engine that applies.

    Each engine and each program gets the whole timeout. Exits as compare does, or with 4 if any two disagree.
    """
    from dtbdd.comparison import outside_checkers
    from dtbdd.comparison.crosscheck import crosscheck

    checkers = {text: outside_checkers.Command.of(text, (a, b)) for text in commands}
    with progress_display() as progress:
        checked = crosscheck(loaded(a, 0), loaded(b, 1), checkers=checkers, progress=progress, **settings)
    answer(checked.to_dict(), checked)
    return EXIT_CODES[checked.verdict] if checked.agree else EXIT_DISAGREEMENT
