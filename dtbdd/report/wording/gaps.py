"""The largest gap, with the inputs that attain it."""

from collections.abc import Sequence

from dtbdd.comparison.gap import Gap
from dtbdd.report.sections import Block, texts
from dtbdd.report.wording.witnesses import witness_blocks
from dtbdd.trees.model import Model


def gap_blocks(
    gap: Gap,
    roles: Sequence[str] = ("left", "right"),
    models: Sequence[Model | None] = (None, None),
    plain: bool = False,
) -> list[Block]:
    blocks: list[Block] = []
    near = "" if gap.radius is None else f" within {gap.radius:g} of the quantiles around a row"
    for what, own in ("score", gap), ("output", gap.output):
        if own is None:
            continue
        blocks += texts(f"Largest {what} gap{near}: {gap_summary(own)}")
        if own.lower:
            blocks += witness_blocks(own.witness, roles, models, plain)
    if gap.rejection is not None:
        blocks += texts("That leaves out inputs that only one model takes, such as:")
        blocks += witness_blocks(gap.rejection, roles, models, plain)
    return blocks


def gap_summary(gap: Gap) -> str:
    text = f"{gap.lower:.7g} (proved)" if gap.exact else f"at least {gap.lower:.7g}, at most {gap.upper:.7g}"
    if gap.before_link:
        text += ", before the link"
    elif gap.after_link:
        text += ", after the link"
    if gap.row is not None:
        text += f", near row {gap.row + 1:,} (counted from 1)"
    if gap.rounding is None:
        text += "; the libraries' own rounding can add to it"
    elif gap.rounding:
        text += f"; the libraries' own rounding can add up to {gap.rounding:.3g}"
    else:
        text += "; the libraries' own rounding can add nothing"
    return f"{text}. It assumes {'; '.join(gap.assumes)}" if gap.assumes else text
