"""The largest gap, with the inputs that attain it."""

from collections.abc import Sequence

from dtbdd.comparison.gap import Gap
from dtbdd.report.sections import Block, texts
from dtbdd.report.wording.figures import largest_text
from dtbdd.report.wording.witnesses import witness_blocks
from dtbdd.text import rounded_up


def gap_blocks(gap: Gap, names: Sequence[str]) -> list[Block]:
    blocks: list[Block] = []
    near = "" if gap.radius is None else f" within {gap.radius:g} of the quantiles around a row"
    for own in filter(None, (gap, gap.output)):
        blocks += texts(f"Largest gap{near}: {gap_summary(own)}")
        if own.lower:
            blocks += witness_blocks(own.witness, names, gap.scope, raw=own.before_link)
    if gap.rejection is not None:
        blocks += texts("That leaves out inputs that only one model takes, such as:")
        blocks += witness_blocks(gap.rejection, names, gap.scope)
    return blocks


def gap_summary(gap: Gap) -> str:
    what = "raw scores" if gap.before_link else gap.scope.outputs_note
    text = f"{largest_text(gap.lower, gap.upper, gap.exact)} in the {what}"
    if gap.row is not None:
        text += f", near row {gap.row + 1:,} (counted from 1)"
    if gap.rounding is None:
        text += "; the libraries' own rounding can add to it"
    elif gap.rounding:
        text += f"; the libraries' own rounding can add up to {rounded_up(gap.rounding)}"
    else:
        text += "; the libraries' own rounding can add nothing"
    return f"{text}. It assumes {'; '.join(gap.assumes)}" if gap.assumes else text
