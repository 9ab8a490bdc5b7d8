"""`dtbdd dedupe`"""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import input_files, read
from dtbdd.cli.output import answer


@click.command(
    "dedupe", cls=Command, examples=["dtbdd dedupe examples/rule.dt examples/rule-reshaped.dt examples/rule-edited.dt"]
)
@click.argument("sources", nargs=-1, required=True, metavar="TREES...")
@click.option("-o", "--output", metavar="PATH", help="Write each group's smallest tree to a .jsonl file or a folder.")
@click.option(
    "--on",
    type=click.Choice(["all", "label", "score"]),
    default="all",
    help="What must be the same: the labels, the scores, or by default both.",
)
@options.scope_options
@options.common
def command(sources: tuple[str, ...], output: str | None, on: str, domain: Any) -> None:
    """Group trees by the function that they compute.

    TREES are model files, folders of them, JSON Lines (gzipped too), and TreeFARMS or GOSDT JSON.
    Trees are numbered from 0 in the order given.
    """
    from dtbdd.research.dedupe import Classes, check_destination, summary

    if output is not None:
        check_destination(output, [*sources, *input_files()])
    found = Classes(sources, on, domain, read)
    if output is not None:
        found.save(output)
    wrote = [f"wrote the smallest of each class to {output}"] if output is not None else []
    answer({**found.to_dict(), "output": output}, "\n".join(summary(found) + wrote))
