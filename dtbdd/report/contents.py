"""From any result to its report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dtbdd.changes.diff_result import Diff
from dtbdd.checkers.result import Result
from dtbdd.errors import UsageError
from dtbdd.properties.findings import Checked
from dtbdd.report.sections import Report
from dtbdd.report.wording.changes import change_report
from dtbdd.report.wording.properties import check_report
from dtbdd.report.wording.records import record_section
from dtbdd.report.wording.verdicts import verdict_report
from dtbdd.study.provenance import path_of
from dtbdd.version import VERSION


def report_on(found: Any, names: Sequence[str] = ("", "")) -> Report:
    """With its record. A model without a name is called by its file."""
    if isinstance(found, Checked):
        name = names if isinstance(names, str) else ", ".join(filter(None, names))
        report, roles = check_report(found, name or path_of(found.files, "left")), {"left": "Model"}
    elif not isinstance(found, Result | Diff):
        raise UsageError(f"a report takes what compare, diff or check returns, not {type(found).__name__}")
    elif isinstance(names, str) or len(names) != 2:
        raise UsageError("names must be a pair, one for each model")
    elif isinstance(found, Result):
        names = [name or path_of(found.files, side) for name, side in zip(names, ("left", "right"), strict=True)]
        report, roles = verdict_report(found, names), {"left": "First", "right": "Second"}
    else:
        report, roles = change_report(found, names), {"left": "Old", "right": "New"}
    return replace(report, sections=[*report.sections, record_section(roles, _provenance(found))])


def _provenance(found: Result | Diff | Checked) -> dict[str, Any]:
    if isinstance(found, Diff):
        return found.provenance or {}
    return {"version": VERSION, **(found.files or {}), "options": found.options}
