"""`dtbdd convert`"""

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import answer
from dtbdd.text import counted


@click.command("convert")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help="FILE.json (a snapshot), FILE.dt or FILE.dddmp.")
@click.option("--on", type=click.Choice(["all", "label"]), default="all", help="With label, scores may be dropped.")
@click.option("--no-missing", is_flag=True, help="Let the file drop where NaN goes.")
@options.common
def command(model: str, output: str, on: str, no_missing: bool) -> None:
    """Write a model as a JSON snapshot, in the .dt notation, or as BDDs in DDDMP.

    A snapshot holds any model without loss, and opens without the library that trained it.
    """
    from dtbdd.diagrams.proposition import Proposition
    from dtbdd.formats.save import output_format, save

    written = output_format(output).name
    options.check_output(output)
    save(loaded := read(model), output, on=on, missing=not no_missing)
    trees, size = (
        (1, None) if isinstance(loaded, Proposition) and written == "DDDMP" else (len(loaded.nodes.roots), loaded.size)
    )
    counts = "one function" if size is None else f"{counted(trees, 'tree')}, {counted(size, 'split')}"
    text = "\n".join([f"wrote {output} ({written}; {counts})", *(f"note: {note}" for note in loaded.notes)])
    answer({"output": output, "format": written, "trees": trees, "size": size, "notes": loaded.notes}, text)
