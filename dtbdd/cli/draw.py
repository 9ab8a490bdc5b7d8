"""`dtbdd draw`."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.info import max_nodes_option, on_option
from dtbdd.cli.options import input_files
from dtbdd.cli.output import show, show_json
from dtbdd.errors import UsageError

_FORMATS = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".txt": "text"}


@click.command("draw")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="FILE.svg, FILE.dot or FILE.txt. By default, the terminal.")
@click.option("--format", "form", type=click.Choice(["svg", "dot", "text"]), help="In place of the file's ending.")
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Fold below this depth. By default, what fits.")
@click.option("--tree", type=click.IntRange(min=0), metavar="N", help="Only this tree of an ensemble, counted from 0.")
@click.option("--bdd", is_flag=True, help="Draw the model's BDD. As SVG, this needs Graphviz.")
@click.option(
    "--order", type=click.Choice(["met", "frequency", "sifted"]), default="met", show_default=True, help="Of a BDD."
)
@on_option
@max_nodes_option
@options.timeout_option
@options.scope_options
@options.reading_options
@options.json_option
def command(
    model: str, output: str | None, form: str | None, read: Callable[[str], Any], as_json: bool, **settings: Any
) -> int:
    """Draw a model's trees or its BDD: as SVG, as DOT or in the terminal."""
    from dtbdd import files
    from dtbdd.report.draw import draw

    if output is not None:
        files.check_output(output, input_files())
    form = form or ("text" if output is None else _FORMATS.get(PurePath(output).suffix.lower()))
    if form is None:
        raise UsageError(f"{output}: end the name in .svg, .dot or .txt, or give --format")
    picture = draw(read(model), form, **settings)
    if output is not None:
        files.write(output, picture + "\n", input_files())
    if as_json:
        show_json({"output": output, "format": form, "picture": picture if output is None else None})
    else:
        show(picture if output is None else f"wrote {output}")
    return 0
