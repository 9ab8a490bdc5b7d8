"""What the page of a `diff` says beyond the text: the answer and the worst case, each in a sentence."""

import math
from decimal import ROUND_CEILING, Context
from typing import Any

from dtbdd.changes.diff_result import Diff, data_lines, gate_lines
from dtbdd.checkers.protocol import Verdict
from dtbdd.comparison.gap import Gap
from dtbdd.report.scatter import scatter_html
from dtbdd.report.wording import changes as said
from dtbdd.report.wording import verdicts as wording
from dtbdd.text import counted

_PATTERNS = {"noise": "; that looks like noise along the decision boundary", "shift": ", nearly all in one direction"}


def change_parts(found: Diff) -> dict[str, Any]:
    """The values that change.html needs."""
    changes = found.changes
    return {
        "answer": answer(found),
        "worst_case": found.gap and _worst_case(found, found.gap),
        "scatter": changes and changes.points and changes.moves and scatter_html(changes.points, changes.moves.of),
        "said": said,
        "gate_lines": gate_lines,
        "data_lines": data_lines,
    }


def answer(found: Diff) -> str:
    result, changes, flipped = found.result, found.changes, len(found.flipped_rows or ())
    if result.verdict is not Verdict.DIFFERENT or not changes or not (changes.labels or changes.moves):
        return wording.headline(result).replace("this input", "at least one input")
    rows = (found.rows_checked or 0) - len(found.skipped_rows)
    if not found.rows:
        return f"the models agree on all {counted(rows, 'row')} of the data, but differ on other inputs"
    if changes.labels and flipped:
        text = said.flips_text(changes.labels, flipped, result.scope.labels_note)
        if not found.segments:
            return text + _PATTERNS.get(changes.pattern or "", "")
        first = found.segments[0]
        return f"{text}, {said.percent(first.flipped / flipped).replace('100%', 'all')} of them where {first.rule}"
    which = f"{len(found.rows):,} of {counted(rows, 'row')}" if len(found.rows) < rows else "every row"
    moved = f"the models disagree on {which}"
    if (moves := changes.moves) and moves.largest_size:
        typical = f"typically by {said.number(moves.median_size)} and " * (2 * len(found.rows) > rows)
        moved = f"the {moves.of} moves for {which}, {typical}at most by {said.number(moves.largest_size)}"
    return f"{said.flips_text(changes.labels, 0, result.scope.labels_note)}, but {moved}" if changes.labels else moved


def _worst_case(found: Diff, gap: Gap) -> str:
    worst = gap.output or gap
    moves = found.changes and found.changes.moves
    what = "raw score" if worst.before_link else moves.of if moves else "output"
    where = "Over all inputs in scope, however unlikely,"
    if worst.radius is not None and worst.row is not None:
        where = f"Near the rows, with each number moving by up to {100 * worst.radius:g}% of its column's quantiles,"
    size = f"by at most {_rounded_up(worst.upper)}, which is proved"
    assumed = f" That assumes {'; '.join(gap.assumes)}." * bool(gap.assumes)
    if not worst.upper:
        return f"{where} the {what} is proved to stay the same, before the libraries' rounding.{assumed}"
    if found.verdict is Verdict.EQUIVALENT:
        return f"{where} the {what} moves {size}. The libraries' own rounding comes on top.{assumed}"
    if not worst.exact:
        size = f"by as much as {said.number(worst.lower)}, and provably by no more than {_rounded_up(worst.upper)}"
    near = "" if worst.row is None else f", near row {worst.row + 1:,},"
    shown = f" This input{near} is the worst{' that was found' * (not worst.exact)}:" * bool(worst.lower)
    return f"{where} the {what} moves {size}.{assumed}{shown}"


def _rounded_up(bound: float) -> str:
    if 1000 <= bound < 1e15:
        return said.number(math.ceil(bound))
    return said.number(float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(bound))))
