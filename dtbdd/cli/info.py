"""`dtbdd info`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer

on_option = click.option(
    "--on", type=click.Choice(["label", "score"]), help="The output to represent. By default, labels if there are any."
)
max_nodes_option = click.option(
    "--max-nodes",
    type=int,
    default=1_000_000,
    show_default=True,
    metavar="N",
    help="Give up on a BDD that grows past this many nodes.",
)


@click.command("info", cls=Command, examples=["dtbdd info examples/rule.dt"], headings={"Sizes": "--on --top"})
@click.argument("model")
@on_option
@click.option("--top", "order", metavar="A,B,...", help="Also measure a BDD with these features on top.")
@click.option(
    "--timeout",
    type=float,
    default=3,
    show_default=True,
    metavar="SECONDS",
    help="Give up on each size after this long.",
)
@max_nodes_option
@options.scope_options
@options.common
def command(model: str, order: str | None, **settings: Any) -> None:
    """Show a model's measures, and its size as a tree beside its size as a BDD."""
    from dtbdd.research.info import info

    found = info(read(model), order=None if order is None else order.split(","), **settings)
    answer(found.to_dict(), found)
