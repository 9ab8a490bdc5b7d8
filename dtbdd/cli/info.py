"""`dtbdd info`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import answer

on_option = click.option(
    "--on", type=click.Choice(["label", "score"]), help="The output to represent. By default, labels if there are any."
)
max_nodes_option = click.option(
    "--max-nodes", type=int, default=1_000_000, show_default=True, metavar="N", help="The budget of a BDD."
)


@click.command("info")
@click.argument("model")
@on_option
@click.option("--top", "order", metavar="A,B,...", help="One more BDD, with these features on top.")
@click.option("--timeout", type=float, default=3, show_default=True, metavar="SECONDS", help="For each size.")
@max_nodes_option
@options.scope_options
@options.common
def command(model: str, order: str | None, **settings: Any) -> None:
    """Show a model's measures, and its size as a tree beside its size as a BDD."""
    from dtbdd.research.info import info

    found = info(read(model), order=None if order is None else order.split(","), **settings)
    answer(found.to_dict(), found)
