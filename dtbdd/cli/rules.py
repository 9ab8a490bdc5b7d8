"""`dtbdd rules`."""

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer, warn
from dtbdd.errors import UndecidedError
from dtbdd.text import counted


@click.command("rules", cls=Command, examples=["dtbdd rules examples/rule.dt"], headings={"Rules": "--minimise"})
@click.argument("model")
@click.option("--minimise", "--minimize", is_flag=True, help="Shorten a Boolean tree's rules with Espresso.")
@click.option("-o", "--output", metavar="FILE", help="Write the rules to a file.")
@options.timeout_option
@options.common
def command(model: str, minimise: bool, output: str | None, timeout: float) -> None:
    """Write a tree as rules, one per leaf, with merged ranges.

    If minimising runs out of time, the rules come as they are, with a warning.
    """
    from dtbdd.research.propositions import rules

    options.check_output(output)
    tree = read(model)
    with files.naming(model):
        try:
            found = rules(tree, minimise=minimise, timeout=timeout)
        except UndecidedError as error:
            warn(str(error))
            found, minimise = rules(tree), False
    text = "\n".join(map(str, found))
    if output is not None:
        files.write(output, text + "\n")
        text = f"wrote {counted(len(found), 'rule')} to {output}"
    answer({"minimised": minimise, "rules": [vars(rule) for rule in found], "output": output}, text)
