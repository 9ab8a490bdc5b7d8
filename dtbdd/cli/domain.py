"""`dtbdd domain`."""

from typing import Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.output import answer
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.text import counted


@click.command("domain", cls=Command, examples=["dtbdd domain examples/applicants.csv --ignore repaid -o domain.toml"])
@click.argument("data", metavar="DATA.csv")
@click.option("-o", "--output", metavar="FILE.toml", help="Write the domain here, not to standard output.")
@table_options
@options.json_option
def command(data: str, output: str | None, read_csv: Any) -> None:
    """Draft a domain that admits every row of a table.

    It has each column's range, decimals or categories, whether values are missing, and the one-hot groups.
    Read it before you rely on it: a verdict within it says nothing of inputs unlike these rows.
    """
    from dtbdd.space.domain import Domain, domain_settings, domain_text

    options.check_output(output)
    table = read_csv(data).without_spacers()
    domain = Domain.from_data(table)
    show_notes(table)
    text = f"# A draft from {counted(len(table), 'row')}. Widen it to all inputs that can occur.\n{domain_text(domain)}"
    if output is not None:
        files.write(output, text + "\n")
        text = f"wrote a draft for {counted(len(domain.columns), 'column')} to {output}"
    answer({"domain": domain_settings(domain), "rows": len(table), "output": output, "notes": table.notes}, text)
