"""`dtbdd draw`."""

from pathlib import PurePath
from typing import Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.info import max_nodes_option, on_option
from dtbdd.cli.options import read
from dtbdd.cli.output import answer
from dtbdd.errors import UsageError

_FORMATS = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".txt": "text"}


@click.command(
    "draw",
    cls=Command,
    examples=["dtbdd draw examples/rule.dt", "dtbdd draw examples/rule.dt -o rule.svg"],
    headings={"The picture": "--format --depth --tree --bdd --order --top --on"},
)
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="FILE.svg, FILE.dot or FILE.txt. By default, the terminal.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["svg", "dot", "text"]),
    help="The format. By default, the file's ending gives it.",
)
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Fold below this depth. By default, what fits.")
@click.option("--tree", type=click.IntRange(min=0), metavar="N", help="Only this tree of an ensemble, counted from 0.")
@click.option("--bdd", is_flag=True, help="Draw the model's BDD. As SVG, this needs Graphviz.")
@click.option(
    "--order",
    type=click.Choice(["met", "frequency", "sifted"]),
    default="met",
    show_default=True,
    help="The order of a BDD's variables.",
)
@click.option("--top", metavar="A,B,...", help="In place of --order, put these features on top of the BDD.")
@on_option
@max_nodes_option
@options.timeout_option
@options.scope_options
@options.common
def command(model: str, output: str | None, form: str | None, top: str | None, **settings: Any) -> None:
    """Draw a model's trees or its BDD: as SVG, as DOT or in the terminal."""
    from dtbdd.report.draw import draw

    options.check_output(output)
    form = form or ("text" if output is None else _FORMATS.get(PurePath(output).suffix.lower()))
    if form is None:
        raise UsageError(f"{output}: end the name in .svg, .dot or .txt, or give --format")
    if top is not None:
        settings["order"] = top.split(",")
    picture = draw(read(model), form, **settings)
    if output is not None:
        files.write(output, picture + "\n")
    shown = picture if output is None else None
    answer({"output": output, "format": form, "picture": shown}, shown or f"wrote {output}")
