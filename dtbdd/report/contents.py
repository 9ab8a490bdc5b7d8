"""From any result to its report."""

from collections.abc import Sequence
from typing import Any

from dtbdd.changes.diff_result import Diff
from dtbdd.checkers.result import Result
from dtbdd.errors import UsageError
from dtbdd.properties.findings import Checked
from dtbdd.report.sections import Report
from dtbdd.report.wording.changes import change_report
from dtbdd.report.wording.properties import check_report
from dtbdd.report.wording.verdicts import verdict_report


def report_on(found: Any, names: Sequence[str] = ("", "")) -> Report:
    if isinstance(found, Checked):
        return check_report(found, names if isinstance(names, str) else ", ".join(filter(None, names)))
    if not isinstance(found, Result | Diff):
        raise UsageError(f"a report takes what compare, diff or check returns, not {type(found).__name__}")
    if isinstance(names, str) or len(names) != 2:
        raise UsageError("names must be a pair, one for each model")
    return verdict_report(found, names) if isinstance(found, Result) else change_report(found, names)
