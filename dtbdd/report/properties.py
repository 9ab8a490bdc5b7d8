"""The report on what `check` found: one HTML page without scripts, which loads nothing."""

from markupsafe import Markup

from dtbdd.properties.findings import Checked
from dtbdd.report.templates import render
from dtbdd.report.wording import properties as wording

_STYLES = {"holds": "equivalent", "fails": "different", "unknown": "unknown"}


def page(checked: Checked, name: str = "") -> str:
    """`name` says what to call the model."""
    report = Markup(fragment(checked, name))
    return str(render("page.html", report=report, verdict=wording.verdict_word(checked), names=(name, "")))


def fragment(checked: Checked, name: str = "") -> str:
    """The report for use inside another page."""
    model = checked.subject and checked.subject.model  # A result that was pickled has none.
    return str(render("properties.html", checked=checked, name=name, model=model, words=wording, styles=_STYLES))
