"""`dtbdd convert`"""

from dataclasses import replace
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.text import counted

_FILES = "Its ending gives the format: FILE.onnx, FILE.sql, FILE.c, FILE.json (a snapshot), FILE.dt or FILE.dddmp."


@click.command(
    "convert",
    cls=Command,
    examples=["dtbdd convert examples/rule.dt -o rule.json", "dtbdd convert examples/rule.dt -o rule.onnx"],
    headings={"The file to write": "--output --on --like --table --keep"},
)
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help=_FILES)
@click.option(
    "--on",
    type=click.Choice(["all", "label", "score"]),
    default="all",
    help="With label, the file may give labels alone. With score, SQL, C and --like give raw scores.",
)
@click.option("--no-missing", is_flag=True, help="Let the file drop where NaN goes.")
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float64"]),
    help="The type of the numbers that ONNX or SQL takes. By default, float64.",
)
@click.option("--domain", "domain_file", metavar="FILE.toml", help="Prove ONNX, SQL or C only on these inputs.")
@click.option(
    "--categories",
    type=click.Choice(["code", "value"]),
    help="Have ONNX, SQL or C take categories as integer codes, or as their values.",
)
@click.option("--like", metavar="STOCK.onnx", help="Keep this graph's input and output names, types and shapes.")
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column that the SQL hands on, as a key. Repeatable.")
@certificate_option
@options.timeout_option
@options.common
def command(
    model: str,
    output: str,
    on: str,
    no_missing: bool,
    dtype: str | None,
    domain_file: str | None,
    categories: str | None,
    like: str | None,
    table: str | None,
    keep: tuple[str, ...],
    timeout: float,
    certifying: Certifying,
) -> int:
    """Write a model as ONNX, SQL or C, as a JSON snapshot, in the .dt notation, or as BDDs in DDDMP.

    ONNX, SQL and C are read back and compared with the model, and are written only if the two are proved equivalent.
    A snapshot holds any model without loss, and opens without the library that trained it.
    """
    from dtbdd.diagrams.proposition import Proposition
    from dtbdd.report.wording.names import Names
    from dtbdd.shipping.save import check_port_options, export_domain, is_port, output_format, save, save_port
    from dtbdd.space.domain import Domain, read_domain

    written = output_format(output).name
    check_port_options(output, on, table, keep, like)
    options.check_output(output)
    stated = None if domain_file is None else read_domain(domain_file)
    stated = stated if categories is None else replace(stated or Domain(), categories=categories)
    domain = export_domain(output, dtype, stated, not no_missing, certifying.path, like)
    loaded, facts, lines = read(model), dict[str, Any](), list[str]()
    if domain is None:
        save(loaded, output, on=on, missing=not no_missing)
    elif is_port(output):
        dialect = click.get_current_context().meta["--dialect"]
        port = save_port(loaded, output, model, on, domain, timeout, dialect, table, keep)
        facts, lines = port.to_dict(), port.lines()
    else:
        from dtbdd.shipping.export import export

        made = certifying.run(export, loaded, output, model, on, domain, timeout, like=like)
        facts, lines = made.to_dict(), made.lines()
    trees, size = (
        (1, None) if isinstance(loaded, Proposition) and written == "DDDMP" else (len(loaded.nodes.roots), loaded.size)
    )
    counts = "one function" if size is None else f"{counted(trees, 'tree')}, {counted(size, 'split')}"
    lines = list(map(Names.of([model, output]).in_text, lines))
    notes = [f"note: {note}" for note in loaded.notes if domain is None]  # A proof's scope has them.
    text = "\n".join([f"wrote {output} ({written}; {counts})", *lines, *notes])
    document = {"output": output, "format": written, "trees": trees, "size": size, "notes": loaded.notes}
    return certifying.answer(document | facts, text, 0)
