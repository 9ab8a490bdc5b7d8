"""`dtbdd encode`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer


@click.command("encode", cls=Command, examples=["dtbdd encode examples/rule.dt examples/rule-edited.dt -o differ.cnf"])
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", required=True, metavar="FILE", help="FILE.cnf for DIMACS, FILE.smt2 for SMT-LIB.")
@options.output_options
@options.scope_options
@options.common
def command(a: str, b: str, output: str, **settings: Any) -> None:
    """Write a formula that is satisfiable exactly if two models differ.

    DIMACS holds trees and votes. SMT-LIB also holds sums, which it adds exactly, without the libraries' rounding.
    """
    from dtbdd.research.encoding.encode import encode, output_format

    written = output_format(output)[0]
    options.check_output(output)
    notes = encode(read(a, 0), read(b, 1), output, **settings)
    text = "\n  ".join(
        [f"wrote {output} ({written}; satisfiable exactly if the models differ)", *map(options.with_names, notes)]
    )
    answer({"output": output, "format": written, "notes": notes}, text)
