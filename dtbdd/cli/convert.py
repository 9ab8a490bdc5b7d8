"""`dtbdd convert`"""

from dataclasses import replace
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.options import read
from dtbdd.text import counted

_FILES = "FILE.onnx, FILE.json (a snapshot), FILE.dt or FILE.dddmp."


@click.command("convert")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE", help=_FILES)
@click.option("--on", type=click.Choice(["all", "label"]), default="all", help="With label, scores may be dropped.")
@click.option("--no-missing", is_flag=True, help="Let the file drop where NaN goes.")
@click.option("--dtype", type=click.Choice(["float32", "float64"]), help="An ONNX graph's inputs. By default, float64.")
@click.option("--domain", "domain_file", metavar="FILE.toml", help="Prove an ONNX graph only on these inputs.")
@click.option("--categories", type=click.Choice(["code", "value"]), help="How an ONNX graph gets categories.")
@click.option("--like", metavar="STOCK.onnx", help="Keep this graph's input and output names, types and shapes.")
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
    timeout: float,
    certifying: Certifying,
) -> int:
    """Write a model as ONNX, as a JSON snapshot, in the .dt notation, or as BDDs in DDDMP.

    An ONNX graph is read back and compared with the model, and is written only if the two are proved equivalent.
    A snapshot holds any model without loss, and opens without the library that trained it.
    """
    from dtbdd.diagrams.proposition import Proposition
    from dtbdd.shipping.save import export_domain, output_format, save
    from dtbdd.space.domain import Domain, read_domain

    written = output_format(output).name
    options.check_output(output)
    stated = None if domain_file is None else read_domain(domain_file)
    stated = stated if categories is None else replace(stated or Domain(), categories=categories)
    domain = export_domain(output, dtype, stated, not no_missing, certifying.path, like)
    loaded, facts, lines = read(model), dict[str, Any](), list[str]()
    if domain is None:
        save(loaded, output, on=on, missing=not no_missing)
    else:
        from dtbdd.shipping.export import export

        made = certifying.run(export, loaded, output, model, on, domain, timeout, like=like)
        facts, lines = made.to_dict(), made.lines()
    trees, size = (
        (1, None) if isinstance(loaded, Proposition) and written == "DDDMP" else (len(loaded.nodes.roots), loaded.size)
    )
    counts = "one function" if size is None else f"{counted(trees, 'tree')}, {counted(size, 'split')}"
    notes = [f"note: {note}" for note in loaded.notes if domain is None]  # A proof's scope has them.
    text = "\n".join([f"wrote {output} ({written}; {counts})", *lines, *notes])
    document = {"output": output, "format": written, "trees": trees, "size": size, "notes": loaded.notes}
    return certifying.answer(document | facts, text, 0)
