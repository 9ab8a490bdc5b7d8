"""The options of commands that read a CSV file."""

import functools
from typing import TYPE_CHECKING, Any

import click

from dtbdd.cli.options import Command
from dtbdd.cli.output import warn

if TYPE_CHECKING:
    from dtbdd.tables import Table


def table_options(command: Command) -> Command:
    """Add the options that say how to read a CSV file. The command gets `read_csv`, from a path to a `Table`."""

    @click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column of the table out. Repeatable.")
    @click.option("--encoding", metavar="NAME", help="The table's encoding if it is not Unicode, such as cp1252.")
    @click.option("--delimiter", metavar="CHARACTER", help="What separates its fields.  [default: detected]")
    @click.option("--decimal", type=click.Choice([".", ","]), help="Its decimal mark.  [default: detected]")
    @click.option("--header/--no-header", default=None, help="Whether it names its columns.  [default: detected]")
    @functools.wraps(command)
    def with_reader(ignore: tuple[str, ...], **arguments: Any) -> Any:
        dialect = {name: arguments.pop(name) for name in ("encoding", "delimiter", "decimal", "header")}

        def read_csv(path: str) -> "Table":
            from dtbdd.tables import read_table

            return read_table(path, **dialect).without(ignore)

        return command(read_csv=read_csv, **arguments)

    return with_reader


def show_notes(table: "Table | None") -> None:
    """Tell the user what the reader skipped or assumed."""
    for line in dict.fromkeys(f"{table.path}: {note}" for note in table.notes) if table is not None else ():
        warn(line)
