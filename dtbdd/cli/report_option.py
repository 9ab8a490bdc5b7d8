"""`--html` and `--markdown`, for the commands that can write a report."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import click

from dtbdd import files
from dtbdd.cli.options import Command, check_output, input_files


def report_options(command: Command) -> Command:
    """Add both. The command gets `report`, to call with what it found."""

    @click.option("--html", metavar="FILE", help="Also write a report: one HTML page that needs nothing else.")
    @click.option("--markdown", metavar="FILE", help="Also write a summary of one screen, for a pull request.")
    @functools.wraps(command)
    def with_report(html: str | None, markdown: str | None, **arguments: Any) -> Any:
        check_output(html)
        check_output(markdown)
        if html is not None and markdown is not None and os.path.realpath(html) == os.path.realpath(markdown):
            raise click.UsageError("--html and --markdown name the same file")
        models = [arguments[name] for name in ("a", "b", "model") if name in arguments]

        def report(found: Any, names: Sequence[str] = models) -> None:
            if html is not None:
                from dtbdd.report.page import to_html

                files.write(html, to_html(found, names), input_files())
            if markdown is not None:
                from dtbdd.report.as_markdown import to_markdown

                files.write(markdown, to_markdown(found, names), input_files())

        return command(report=report, **arguments)

    return with_report
