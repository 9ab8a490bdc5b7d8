"""`dtbdd rules`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from dtbdd import files
from dtbdd.cli.options import json_option, reading_options, timeout_option
from dtbdd.cli.output import show, show_json, warn
from dtbdd.errors import UndecidedError
from dtbdd.text import counted


@click.command()
@click.argument("model")
@click.option("--minimise", "--minimize", is_flag=True, help="Shorten a Boolean tree's rules with Espresso.")
@click.option("-o", "--output", metavar="FILE", help="Write the rules to a file.")
@timeout_option
@reading_options
@json_option
def command(
    model: str, minimise: bool, output: str | None, timeout: float, read: Callable[[str], Any], as_json: bool
) -> int:
    """Write a tree as rules, one per leaf, with merged ranges.

    If minimising runs out of time, the rules come as they are, with a warning.
    """
    from dtbdd.tools.propositions import rules

    if output is not None:
        files.check_output(output, [model])
    tree = read(model)
    with files.naming(model):
        try:
            found = rules(tree, minimise=minimise, timeout=timeout)
        except UndecidedError as error:
            warn(str(error))
            found, minimise = rules(tree), False
    text = "\n".join(map(str, found))
    if output is not None:
        files.write(output, text + "\n", [model])
    if as_json:
        show_json({"minimised": minimise, "rules": [asdict(rule) for rule in found], "output": output})
    else:
        show(text if output is None else f"wrote {counted(len(found), 'rule')} to {output}")
    return 0
