"""`dtbdd vectors`."""

from typing import TYPE_CHECKING, Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.output import answer
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.errors import UsageError

if TYPE_CHECKING:
    from dtbdd.space.domain import Domain


@click.command(
    "vectors",
    cls=Command,
    examples=["dtbdd vectors examples/rule.dt -o rows.csv"],
    headings={"Writing rows": "--output --missing-as", "Checking a port": "--check --on --tol"},
)
@click.argument("model")
@click.option("-o", "--output", metavar="ROWS.csv", help="Write the rows and their expected outputs here.")
@click.option("--check", "data", metavar="ANSWERS.csv", help="Check what a port gave for those rows.")
@click.option(
    "--tol", type=float, help="The tolerance: how far the port's outputs may be off. By default, by rounding."
)
@click.option(
    "--on",
    type=click.Choice(["all", "label", "score"]),
    default="all",
    help="With label, check only the labels. With score, the port may give raw scores.",
)
@click.option("--missing-as", metavar="TEXT", help="The text for a missing value, such as NULL.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long. By default, never.")
@options.scope_options
@table_options
@options.common
def command(
    model: str,
    output: str | None,
    data: str | None,
    tol: float | None,
    on: str,
    missing_as: str | None,
    timeout: float | None,
    domain: "Domain",
    read_csv: Any,
) -> int:
    """Write rows that try every leaf and split, or check a port's answers to them.

    Give --check the same scope options as -o. It exits with 0 if all rows pass, which is a test and never a proof,
    and with 1 if some fail.
    """
    from dtbdd.running.budget import Budget
    from dtbdd.shipping.vectors.suite import vectors, within

    if output is None and data is None:
        raise UsageError("give -o ROWS.csv to write the rows, or --check ANSWERS.csv to check a port's answers")
    options.check_output(output)
    loaded, table = options.loaded(model), None if data is None else read_csv(data)
    budget = Budget(timeout)
    with files.naming(model):
        found = vectors(loaded, domain=domain, timeout=timeout)
    with within(budget):
        check = None if table is None else found.check(table, tol=tol, on=on, timeout=budget.remaining)
        show_notes(table)
        if output is not None:
            files.write(output, found.as_csv(missing=missing_as))
    if check is None:
        answer(found.to_dict() | {"output": output}, f"wrote {output}: {found}")
        return 0
    answer(check.to_dict(), check)
    return 0 if check else 1
