"""The options of commands that read a table."""

import functools
from typing import TYPE_CHECKING, Any

import click

from dtbdd.cli.options import Command
from dtbdd.cli.output import warn

if TYPE_CHECKING:
    from dtbdd.tables import Table

_READING = "encoding", "delimiter", "decimal", "header", "skip_empty_rows"


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, str]]:
    """From no=0, or from no=0,yes=1. A comma that follows no = belongs to its word."""
    pairs: dict[str, str] = {}
    for text in given:
        parts = text.split(",")
        for part in parts if all("=" in part for part in parts) else [text]:
            value, _, label = map(str.strip, part.rpartition("="))
            if not value or not label:
                raise click.BadParameter(f"{part!r} is not VALUE=CLASS")
            if pairs.setdefault(value, label) != label:
                raise click.BadParameter(f"{value!r} is given two classes")
    return list(pairs.items())


target_classes_option = click.option(
    "--target-classes",
    metavar="no=0,yes=1",
    multiple=True,
    callback=_pairs,
    help="The models' class for each value of --target.",
)


def table_options(command: Command) -> Command:
    """Add the options that say how to read a table. The command gets `read_csv`, from a path to a `Table`."""

    @click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column of the table out. Repeatable.")
    @click.option("--encoding", metavar="NAME", help="The table's encoding if it is not Unicode, such as cp1252.")
    @click.option("--delimiter", metavar="CHARACTER", help="What separates the table's fields.  [default: detected]")
    @click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark.  [default: detected]")
    @click.option(
        "--header/--no-header", default=None, help="Whether the table names its columns.  [default: detected]"
    )
    @click.option("--skip-empty-rows", is_flag=True, help="Rows whose fields are all empty are spacers, not data.")
    @functools.wraps(command)
    def with_reader(ignore: tuple[str, ...], **arguments: Any) -> Any:
        dialect = {name: arguments.pop(name) for name in _READING}
        classes = arguments.pop("target_classes", None)
        if classes and arguments["target"] is None:
            raise click.UsageError("--target-classes needs --target")

        def read_csv(path: str) -> "Table":
            from dataclasses import replace

            from dtbdd.tables import read_table

            table = read_table(path, **dialect)
            return replace(table.without(ignore), classes=tuple(classes or ()), whole=table if ignore else None)

        return command(read_csv=read_csv, **arguments)

    return with_reader


def show_notes(table: "Table | None") -> None:
    """Tell the user what the reader skipped or assumed."""
    for line in dict.fromkeys(f"{table.path}: {note}" for note in table.notes) if table is not None else ():
        warn(line)
