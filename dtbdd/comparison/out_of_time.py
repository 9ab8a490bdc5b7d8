"""What is known where the timeout has stopped a step that is no engine's."""

from dataclasses import replace

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Coverage, Result
from dtbdd.comparison.deciding import plain_result
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.user_rows import RowsLeft
from dtbdd.comparison.verdict import from_data
from dtbdd.running.budget import Budget, OutOfBudget


def out_of_time(stop: OutOfBudget, comparison: Comparison | None, budget: Budget) -> Result:
    """Unknown, unless a row of the data had disagreed by then. Without `comparison`, the step was setting that up."""
    if comparison is None:
        scope = Coverage((), "", False, "", ("none, as the time ran out before it was worked out",))
        reason = "the time ran out while the models were cut into cells"
        return Result(Verdict.UNKNOWN, None, scope, "none", budget.elapsed, exact=False, reason=reason)
    found = from_data(comparison, stop.data, stop.severities, budget) if isinstance(stop, RowsLeft) else None
    if found is not None:
        return replace(found, scope=replace(found.scope, lines=(*found.scope.lines, str(stop))))
    return replace(plain_result(comparison, Verdict.UNKNOWN, "none", budget), exact=False, reason=str(stop))
