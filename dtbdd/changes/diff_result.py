"""What `diff` hands back."""

from dataclasses import asdict, dataclass, field
from fractions import Fraction
from typing import Any

from dtbdd.changes.data_report import DataReport
from dtbdd.changes.gate import Gate
from dtbdd.changes.groups import Group
from dtbdd.changes.probability import Probability
from dtbdd.changes.regions import Region
from dtbdd.changes.segments import Segment
from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result, strict
from dtbdd.comparison.gap import Gap


@dataclass(frozen=True)
class Diff:
    """The verdict with its causes, and the extent of the difference. A part that does not apply is None."""

    result: Result
    gap: Gap | None
    regions: tuple[Region, ...]
    share: Fraction | None  # Of the cells. Without it, `no_share` says why.
    rows: tuple[int, ...] | None = None  # The data's rows that disagree, counted from 0.
    flipped_rows: tuple[int, ...] | None = None  # Those of them that get another label.
    rows_checked: int | None = None
    skipped_rows: tuple[int, ...] = ()  # Those that a model rejects.
    changes: DataReport | None = None
    gate: Gate | None = None
    provenance: dict[str, Any] | None = field(default=None, compare=False)
    empty_lines: tuple[int, ...] = ()  # Those of a CSV file whose fields are all empty.
    probability: Probability | None = None
    no_share: str = "the time ran out; raise --timeout"
    unfit: str = ""  # Why the figures on the rows may say nothing of the models, where no gate says so.

    def __bool__(self) -> bool:
        """The gate if there is one, and else the verdict. It raises if that is undecided."""
        return bool(self.result if self.gate is None else self.gate)

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Rules that say which of the data's rows move far or get another label, best first."""
        return self.changes.segments if self.changes else ()

    @property
    def groups(self) -> tuple[Group, ...]:
        """The figures for each group of `by`."""
        return self.changes.groups if self.changes else ()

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
            "share": None if share is None else {"value": float(share), "exact": fraction_text(share)},
            "no_share": self.no_share if share is None else None,
            "probability": None if self.probability is None else self.probability.to_dict(),
            "data": None if self.rows is None else data,
            "changes": strict(self.changes and self.changes.to_dict()),
            "segments": strict([segment.to_dict() for segment in self.segments]),
            "groups": strict([*map(asdict, self.groups)]),
            "gate": None if self.gate is None else strict(self.gate.to_dict()),
            "provenance": strict(self.provenance),
        }

    def _repr_html_(self) -> str:
        from dtbdd.report.contents import report_on
        from dtbdd.report.page import as_html

        return as_html(report_on(self))

    def __str__(self) -> str:
        from dtbdd.report.as_text import as_text
        from dtbdd.report.wording.changes import change_report

        return as_text(change_report(self))


def fraction_text(share: Fraction, most: int = 4000) -> str:
    """Python refuses to write integers of more than 4,300 digits."""
    return f"{share.numerator}/{share.denominator}" if share.denominator < 10**most else "a fraction too long to write"
