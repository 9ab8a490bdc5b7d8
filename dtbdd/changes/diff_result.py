"""What `diff` hands back."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from dtbdd import hooks
from dtbdd.changes.data_report import DataReport
from dtbdd.changes.gate import Gate
from dtbdd.changes.regions import Region
from dtbdd.changes.segments import Segment
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result, strict
from dtbdd.comparison.gap import Gap
from dtbdd.report.wording import verdicts as wording
from dtbdd.report.wording.changes import report_lines
from dtbdd.text import counted

_RULE_WIDTH = 2_000


@dataclass(frozen=True)
class Diff:
    """The verdict with its causes, and the extent of the difference. A part that does not apply is None."""

    result: Result
    gap: Gap | None
    regions: tuple[Region, ...]
    share: Fraction | None  # Of the cells, for trees and votes, if it was counted in time.
    rows: tuple[int, ...] | None = None  # The data's rows that disagree, counted from 0.
    flipped_rows: tuple[int, ...] | None = None  # Those of them that get another label.
    rows_checked: int | None = None
    skipped_rows: tuple[int, ...] = ()  # Those that a model rejects.
    changes: DataReport | None = None
    gate: Gate | None = None
    provenance: dict[str, Any] | None = field(default=None, compare=False)
    empty_lines: tuple[int, ...] = ()  # Those of a CSV file whose fields are all empty.

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Rules that say which of the data's rows get another label, best first."""
        return self.changes.segments if self.changes else ()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the keys of `compare`, and more."""
        share = self.share
        data = {"rows": self.rows_checked, "disagree": list(self.rows or ()), "flipped": list(self.flipped_rows or ())}
        data |= {"one_sided": self.result.data["one_sided"]} if self.result.data else {}
        data |= {"skipped": list(self.skipped_rows)} if self.skipped_rows else {}
        data |= {"empty_lines": list(self.empty_lines)} if self.empty_lines else {}
        return self.result.to_dict() | {
            "gap": None if self.gap is None else self.gap.to_dict(),
            "regions": [region.to_dict() for region in self.regions],
            "share": None if share is None else {"value": float(share), "exact": _fraction_text(share)},
            "data": None if self.rows is None else data,
            "changes": strict(self.changes and self.changes.to_dict()),
            "segments": strict([segment.to_dict() for segment in self.segments]),
            "gate": None if self.gate is None else strict(self.gate.to_dict()),
            "provenance": strict(self.provenance),
        }

    def _repr_html_(self) -> str:
        return hooks.call("page", self)

    def __str__(self) -> str:
        result = self.result
        lines = wording.verdict_lines(result)
        if self.gate is not None:
            lines += ["", f"Gate: {self.gate.status.upper()}", *(f"  {line}" for line in gate_lines(self.gate))]
        if counts := data_lines(self):
            lines += ["", f"Data: {counts[0]}", *(f"  {line}" for line in counts[1:])]
        if self.changes:
            lines += report_lines(self.changes, self.flipped_rows or (), result.scope.labels_note)
        lines += ["", *self.gap.lines()] if self.gap else []
        if self.share is not None:
            lines += ["", f"{wording.share_text(self.share)} ({_fraction_text(self.share, 40)})."]
        lines += ["", "Main regions of disagreement"] if self.regions else []
        for region in self.regions:
            rule = region.rule[:_RULE_WIDTH] + "... (--json has the whole rule)" * (len(region.rule) > _RULE_WIDTH)
            lines += [f"  {rule}", f"    {region.summary}"]
        lines += wording.cause_lines(result.causes) + wording.replay_lines(result.replay)
        return "\n".join(lines + wording.scope_lines(result.scope))


def gate_lines(gate: Gate) -> list[str]:
    return [
        f"--{check.name.replace('_', '-')} {check.limit:g} is {check.status}: {check.reason}" for check in gate.checks
    ]


def data_lines(found: Diff) -> list[str]:
    """How many rows disagree, and which are left out."""
    if found.rows is None:
        return []
    lines = [f"{len(found.rows):,} of {found.rows_checked:,} rows disagree{wording.row_numbers(found.rows)}"]
    if found.flipped_rows is not None and found.flipped_rows != found.rows:
        lines.append(f"{len(found.flipped_rows):,} get another label, and the others only other scores")
    if skipped := found.skipped_rows:
        lines.append(f"{len(skipped):,} are rejected by a model, and left out{wording.row_numbers(skipped)}")
    if empty := found.empty_lines:
        lines.append(f"The table has {counted(len(empty), 'line')} with only empty fields, from line {empty[0]:,}")
    if found.changes and (outside := found.changes.outside):
        why = "lie outside your domain, and count here but not for the verdict"
        lines.append(f"{len(outside):,} {why}{wording.row_numbers(outside)}")
    if found.rows and found.verdict is Verdict.EQUIVALENT:
        lines.append("Those that disagree lie outside the scope below, so the verdict does not cover them.")
    return lines


def _fraction_text(share: Fraction, most: int = 4000) -> str:
    """Python refuses to write integers of more than 4,300 digits."""
    return f"{share.numerator}/{share.denominator}" if share.denominator < 10**most else "a fraction too long to write"
