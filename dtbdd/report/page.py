"""A report as one HTML page without scripts, which loads nothing."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from dtbdd.report.contents import report_on
from dtbdd.report.sections import Report
from dtbdd.report.templates import render


def to_html(found: Any, names: Sequence[str] = ("", "")) -> str:
    """What `compare`, `diff` or `check` found, as a page of its own. `names` says what to call the models.

    It returns the HTML as text, which has no scripts and loads nothing. By default the models are called by their
    files.
    """
    report = report_on(found, names)
    called = [name for _, name, _ in report.models if name]
    return str(render("page.html", report=Markup(as_html(report)), verdict=report.verdict, names=called))


def as_html(report: Report) -> str:
    """For use inside another page. Its styles reach nothing outside it."""
    return str(render("report.html", report=report))
