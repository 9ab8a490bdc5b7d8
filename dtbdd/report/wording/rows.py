"""What a change of model does to a user's rows, in sections."""

from collections.abc import Sequence
from typing import Any

from dtbdd.changes.data_report import DataReport, Labels, Moves
from dtbdd.changes.fixed_and_broken import Accuracy
from dtbdd.changes.movers import Mover
from dtbdd.changes.segments import Segment
from dtbdd.report.sections import Item, Items, Picture, Section, Table, Text, texts
from dtbdd.report.wording.verdicts import row_numbers
from dtbdd.space.values import spell, value_text
from dtbdd.text import counted

MOST_CLASSES = 8
_PROVED = {
    "flips": "every input here gets another label",
    "higher": "the new score is higher for every input here",
    "lower": "the new score is lower for every input here",
    "never lower": "the new score is lower for no input here",
    "never higher": "the new score is higher for no input here",
}
_PATTERNS = {
    "noise": "{} look like noise along the decision boundary: they lie close to it, and no rule sets them apart.",
    "few": "{} are too few to tell from noise.",
    "shift": "{} nearly all go one way, as after a shift of the outputs, and no rule sets them apart.",
    "scattered": "{} are scattered: no rule of three conditions sets them apart. "
    "They may be noise, or a change that needs more conditions.",
    "unknown": "{} were not searched for segments to the end: the time ran out.",
}


def percent(share: float) -> str:
    """Never 0% or 100% unless it is that."""
    digits = next((n for n in range(share < 0.1, 9) if 0.5 < share * 10 ** (n + 2) < 10 ** (n + 2) - 0.5), 0)
    return f"{share:.{digits}%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def two_numbers(old: float, new: float) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    if number(old) != number(new) or old == new:
        return number(old), number(new)
    digits = next(n for n in range(4, 18) if f"{old:.{n}g}" != f"{new:.{n}g}")
    return f"{old:.{digits}g}", f"{new:.{digits}g}"


def flips_text(labels: Labels, flipped: int, note: str) -> str:
    rows = sum(map(sum, labels.counts))
    if not flipped:
        return f"None of the {counted(rows, 'row')} gets another decision{note}"
    verb = "gets" if flipped == 1 else "get"
    return f"{flipped:,} of {counted(rows, 'row')} ({percent(flipped / rows)}) {verb} another decision{note}"


def margin_text(labels: Labels) -> str:
    return f"{labels.within_margin:,} more change their label within the margin; the table counts them."


def label_changes(labels: Labels) -> list[str]:
    """For a table that is too large to show, its largest entries off the diagonal."""
    entries = [(n, i, j) for i, line in enumerate(labels.counts) for j, n in enumerate(line) if n and i != j]
    entries.sort(key=lambda entry: -entry[0])
    lines = [f"{labels.names[i]} to {labels.names[j]}: {counted(n, 'row')}" for n, i, j in entries[:12]]
    if len(entries) > 12:
        lines.append(f"{counted(len(entries) - 12, 'rarer change')}, which --json lists")
    return lines


def moves_lines(moves: Moves, rows: int) -> list[str]:
    if not moves.up + moves.down:
        rounding = f", to within {number(moves.largest_size)}" if moves.largest_size else ""
        return [f"The {moves.of} is the same on every row{rounding}."]
    ways = f"rises for {counted(moves.up, 'row')} and falls for {moves.down:,}"
    if staying := rows - moves.up - moves.down:
        ways = f"rises for {counted(moves.up, 'row')}, falls for {moves.down:,}, and stays for {staying:,}"
    median = f"move by at most {number(moves.median_size)}" if moves.median_size else "do not move"
    return [
        f"The {moves.of} {ways}; the mean change is {'+' if moves.mean > 0 else ''}{number(moves.mean)}.",
        f"Half of the rows {median}, 95% by at most {number(moves.size_95)}, "
        f"and all by at most {number(moves.largest_size)}.",
    ]


def target_lines(target: Accuracy) -> list[str]:
    against = "the target" if target.column is None else spell(target.column)
    if target.measure == "accuracy":
        words, change = ("fixed", "broken"), f"accuracy goes from {target.old:.2%} to {target.new:.2%}"
    else:
        words = "come closer to it", "move away from it"
        change = "the mean absolute error goes from {} to {}".format(*two_numbers(target.old, target.new))
    lines = [f"Against {against}, on {counted(target.rows, 'row')}, {change}. {target.note}".strip()]
    listed = zip((target.fixed, target.broken), words, strict=True)
    return lines + [f"{counted(len(rows), 'row')} {word}{row_numbers(rows, 8)}" for rows, word in listed]


def segment_text(segment: Segment, flipped: int) -> str:
    first = segment.changes[0]
    way = segment.direction if segment.direction.endswith(" ways") and len(segment.changes) > 1 else ""
    way = way or ("" if first["rows"] == segment.flipped else "mostly ") + f"from {segment.direction}"
    return (
        f"{segment.flipped:,} of its {segment.rows:,} rows flip ({percent(segment.share)}), {way}. "
        f"That is {percent(segment.flipped / flipped)} of all flips. "
        f"Of held-out rows, {percent(segment.held_out)} flip."
    )


def proof_text(segment: Segment) -> str:
    return f"Proved: {', and '.join(_PROVED[claim] for claim in segment.proved)}." if segment.proved else ""


def pattern_text(report: DataReport) -> str:
    if report.pattern is None:
        return ""
    return _PATTERNS[report.pattern].format("The other flips" if report.segments else "The flips")


def mover_text(mover: Mover) -> str:
    output = "" if mover.output is None else f" for {spell(mover.output)}"
    return "{} to {}".format(*two_numbers(mover.old, mover.new)) + output


def feature_text(feature: dict[str, Any]) -> str:
    value = feature["value"]
    shown = f"{value:.6g}" if isinstance(value, float) and value == value else value_text(value)
    return f"{spell(feature['name'])} = {shown} ({feature['share']:.0%})"


def features_text(mover: Mover) -> str:
    if mover.features is None:
        return "the time ran out"
    return ", ".join(map(feature_text, mover.features)) or "no feature stands out"


def decisions_section(labels: Labels | None, flipped: Sequence[int], note: str) -> Section:
    if labels is None:
        return Section("decisions", "Decisions", [])
    blocks = texts(flips_text(labels, len(flipped), note) + row_numbers(flipped))
    blocks.append(_decision_table(labels) if len(labels.classes) <= MOST_CLASSES else Items.of(label_changes(labels)))
    if labels.within_margin:
        blocks.append(Text(margin_text(labels), is_note=True))
    return Section("decisions", "Decisions", blocks)


def _decision_table(labels: Labels) -> Table:
    rows, marked = [], set()
    for old, (name, counts) in enumerate(zip(labels.names, labels.counts, strict=True)):
        rows.append([f"old {name}", *(f"{count:,}" for count in counts)])
        marked |= {(old, new + 1) for new, count in enumerate(counts) if count and new != old}
    return Table(["", *(f"new {name}" for name in labels.names)], rows, frozenset(marked), of_counts=True)


def target_section(target: Accuracy | None) -> Section:
    if target is None:
        return Section("target", "Target", [])
    first, *rest = target_lines(target)
    return Section("target", "Target", [Text(first), Items.of(rest)])


def segments_section(report: DataReport, flipped: int) -> Section:
    items = []
    for segment in report.segments:
        below = [segment_text(segment, flipped), proof_text(segment)]
        items.append(Item(segment.rule, list(filter(None, below)), is_rule=True, share=segment.share))
    return Section("segments", "Segments", [Items(items, numbered=True), *texts(pattern_text(report))])


def outputs_section(report: DataReport) -> Section:
    moves, points = report.moves, report.points
    if moves is None or points is None:
        return Section("outputs", "Outputs", [])

    def scatter() -> str:
        from dtbdd.report.scatter import scatter_html

        return scatter_html(points, moves.of)

    blocks = texts(*moves_lines(moves, len(points.flipped)))
    if not report.labels and moves.of == "prediction":
        blocks.append(Text("With --cutoff, this report also says whose prediction crosses a value.", is_note=True))
    blocks.append(Picture(scatter))
    if report.movers:
        blocks.append(Text("The rows that move most (counted from 1), with each feature's share:"))
        blocks.append(Items.of([f"row {m.row + 1:,}: {mover_text(m)}; {features_text(m)}" for m in report.movers]))
    return Section("outputs", "Outputs", blocks)
