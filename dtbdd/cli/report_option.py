"""`--html`, for the commands that can write a report."""

import functools
from typing import Any

import click

from dtbdd import files
from dtbdd.cli.options import Command, input_files


def html_option(command: Command) -> Command:
    """Add `--html`. The command gets `report`, to call with what it found."""

    @click.option("--html", metavar="FILE", help="Also write a report: one HTML page that needs nothing else.")
    @functools.wraps(command)
    def with_report(html: str | None, **arguments: Any) -> Any:
        if html is None:
            return command(report=lambda found, names=None: None, **arguments)
        from dtbdd.report.page import to_html

        files.check_output(html, inputs := input_files())

        def report(found: Any, names: tuple[str, str] = (arguments["a"], arguments["b"])) -> None:
            files.write(html, to_html(found, names), inputs)

        return command(report=report, **arguments)

    return with_report
