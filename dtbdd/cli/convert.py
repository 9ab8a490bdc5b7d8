"""`dtbdd convert`"""

from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli.options import json_option, reading_options
from dtbdd.cli.output import show, show_json
from dtbdd.text import counted


@click.command("convert")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help="FILE.json for a snapshot, FILE.dt for notation.")
@click.option("--on", type=click.Choice(["all", "label"]), default="all", help="With label, .dt may drop the scores.")
@click.option("--no-missing", is_flag=True, help="Let .dt drop where NaN goes.")
@reading_options
@json_option
def command(model: str, output: str, on: str, no_missing: bool, read: Callable[[str], Any], as_json: bool) -> int:
    """Write a model as a JSON snapshot or in the .dt notation.

    A snapshot holds any model without loss, and opens without the library that trained it.
    """
    from dtbdd import files
    from dtbdd.formats.save import output_format, save

    written = output_format(output).name
    files.check_output(output, [model])
    loaded = read(model)
    save(loaded, output, on=on, missing=not no_missing)
    trees = len(loaded.nodes.roots)
    if as_json:
        show_json({"output": output, "format": written, "trees": trees, "size": loaded.size, "notes": loaded.notes})
    else:
        counts = f"{counted(trees, 'tree')}, {counted(loaded.size, 'split')}"
        show("\n".join([f"wrote {output} ({written}; {counts})", *(f"note: {note}" for note in loaded.notes)]))
    return 0
