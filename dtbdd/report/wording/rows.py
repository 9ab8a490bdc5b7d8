"""What a change of model does to a user's rows, in sections."""

from collections.abc import Sequence
from typing import Any

from dtbdd.changes.data_report import DataReport, Labels, Moves
from dtbdd.changes.movers import Mover
from dtbdd.report.sections import Items, Picture, Section, Table, Text, texts
from dtbdd.report.wording.figures import number, percent, two_numbers
from dtbdd.report.wording.verdicts import row_numbers
from dtbdd.space.values import spell, value_text
from dtbdd.text import counted

MOST_CLASSES = 8


def flips_text(labels: Labels, flipped: int, note: str) -> str:
    rows = sum(map(sum, labels.counts))
    if not flipped:
        return f"None of the {counted(rows, 'row')} gets another label{note}"
    verb = "gets" if flipped == 1 else "get"
    return f"{flipped:,} of {counted(rows, 'row')} ({percent(flipped / rows)}) {verb} another label{note}"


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
        return Section("decisions", "Labels", [])
    blocks = texts(flips_text(labels, len(flipped), note) + row_numbers(flipped))
    blocks.append(_decision_table(labels) if len(labels.classes) <= MOST_CLASSES else Items.of(label_changes(labels)))
    if labels.within_margin:
        blocks.append(Text(margin_text(labels), is_note=True))
    return Section("decisions", "Labels", blocks, brief=blocks[1:] if flipped else [])


def _decision_table(labels: Labels) -> Table:
    rows, marked = [], set()
    for old, (name, counts) in enumerate(zip(labels.names, labels.counts, strict=True)):
        rows.append([f"old {name}", *(f"{count:,}" for count in counts)])
        marked |= {(old, new + 1) for new, count in enumerate(counts) if count and new != old}
    return Table(["", *(f"new {name}" for name in labels.names)], rows, frozenset(marked), of_counts=True)


def outputs_section(report: DataReport) -> Section:
    moves, points = report.moves, report.points
    if moves is None or points is None:
        return Section("outputs", "Outputs", [])

    def scatter() -> str:
        from dtbdd.report.scatter import scatter_html

        return scatter_html(points, moves.of)

    lines = moves_lines(moves, len(points.flipped))
    blocks = texts(*lines)
    if not report.labels and moves.of == "output":
        blocks.append(Text("With --cutoff, this report also says whose output crosses a value.", is_note=True))
    blocks.append(Picture(scatter))
    if report.movers:
        blocks.append(Text("The rows that move most (counted from 1), with each feature's share:"))
        blocks.append(Items.of([f"row {m.row + 1:,}: {mover_text(m)}; {features_text(m)}" for m in report.movers]))
    return Section("outputs", "Outputs", blocks, brief=texts(" ".join(lines)))
