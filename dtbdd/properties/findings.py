"""What `check` hands back."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from dtbdd.checkers.result import Coverage, Level, strict
from dtbdd.errors import UndecidedError
from dtbdd.space.caveats import Caveat
from dtbdd.space.values import Value


class Status(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Example:
    """An input on which the model was evaluated. `near` is the row of the data that it was made from, from 0."""

    input: dict[str, Value]
    row: list[Value]
    label: Value | None
    scores: list[float] | None
    output: list[float] | None  # After the link.
    near: int | None = None
    frame: str | None = None  # As for a `Witness`.

    def to_dict(self) -> dict[str, Any]:
        return strict(vars(self))


@dataclass(frozen=True)
class Amount:
    """A number from `lower` to `upper`. One end is attained by `witnesses`, and the other is proved."""

    lower: float
    upper: float
    witnesses: tuple[Example, ...] = ()

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, to nine digits."""
        return self.upper - self.lower <= 1e-9 * min(abs(self.lower), abs(self.upper)) + 1e-14

    def to_dict(self) -> dict[str, Any]:
        ends = strict({"lower": self.lower, "upper": self.upper, "exact": self.exact})
        return ends | {"witnesses": [example.to_dict() for example in self.witnesses]}


@dataclass(frozen=True)
class Finding:
    """The verdict on one property. It is true if that holds and false if it fails; `bool` of an unknown one raises."""

    kind: str  # "ignores", "monotone", "within" or "stable".
    title: str  # The property in a few words.
    claim: str  # All that it says.
    verdict: Status
    features: tuple[str, ...] = ()
    witnesses: tuple[Example, ...] = ()
    largest: Amount | None = None  # The effect, violation or excess, or the number of rows.
    measure: str = ""  # What `largest` is of.
    reason: str = ""
    tol: float = 0.0
    rounding: float | None = 0.0  # What the library's own rounding can add to the bound; None if that is not known.
    caveats: tuple[Caveat, ...] = ()
    bound: float = 0.0  # How far the library's outputs may move, with the tolerance and all rounding.
    band: float | None = None  # The label may change where the best outputs are within this of each other.
    narrowing: str = ""  # What it leaves out, beside the scope.
    declared: bool = False  # The model itself declares it.
    absent: tuple[str, ...] = ()  # Those of the `features` that the model does not name.
    rows: tuple[int, ...] | None = None  # Those near which the label changes, from 0.
    undecided_rows: tuple[int, ...] | None = None

    def __bool__(self) -> bool:
        if self.verdict is Status.UNKNOWN:
            raise UndecidedError(f"{self.title} is unknown ({self.reason}), so it is neither true nor false")
        return self.verdict is Status.HOLDS

    def to_dict(self) -> dict[str, Any]:
        keys = "kind title claim features absent measure tol rounding bound band declared rows undecided_rows"
        return strict({key: getattr(self, key) for key in keys.split()}) | {
            "verdict": self.verdict.value,
            "reason": self.reason or None,
            "witnesses": [example.to_dict() for example in self.witnesses],
            "largest": self.largest and self.largest.to_dict(),
            "caveats": strict([caveat.to_dict() for caveat in self.caveats]),
        }


@dataclass(frozen=True)
class Span:
    """The least and the greatest value of one output."""

    name: str
    least: Amount
    greatest: Amount

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "least": self.least.to_dict(), "greatest": self.greatest.to_dict()}


@dataclass(frozen=True)
class Influence:
    """What one feature does. `effect` is the most that it can move the score; None for a model without scores."""

    name: str
    trend: str  # "unused", "rising", "falling", "neither" or "unknown".
    effect: Amount | None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"effect": self.effect and self.effect.to_dict()}


@dataclass(frozen=True)
class Branch:
    """A branch that no input in scope takes, with the conditions that lead to it. Trees count from 0."""

    tree: int
    path: tuple[str, ...]


@dataclass(frozen=True)
class Profile:
    """`ranges` are of the outputs after the link, and `score_ranges` of the scores, where those are other numbers."""

    ranges: tuple[Span, ...]
    score_ranges: tuple[Span, ...]
    features: tuple[Influence, ...]
    subject: str  # What the trends and the effects are of.
    unreachable: tuple[Branch, ...]  # The first few.
    unreachable_count: int
    rounding: float = 0.0  # The figures are of the exact sums, and the library's can be this far from them.
    timed_out: bool = False  # Then some trends are unknown, or some figures only bounded.

    def to_dict(self) -> dict[str, Any]:
        lists = {key: [own.to_dict() for own in getattr(self, key)] for key in ("ranges", "score_ranges", "features")}
        return vars(self) | lists | {"unreachable": strict([vars(branch) for branch in self.unreachable])}


@dataclass(frozen=True)
class Checked:
    """The verdicts. It is true if all hold and false if one fails; otherwise `bool` raises."""

    properties: tuple[Finding, ...]
    scope: Coverage
    seconds: float
    profile: Profile | None = None  # If no property was asked for.
    replay: list[dict[str, Any]] | None = None  # If asked for, the library's outputs beside ours.
    options: dict[str, Any] | None = None
    subject: Any = field(default=None, repr=False, compare=False)  # The model, and the cells that proofs are over.
    files: dict[str, Any] | None = field(default=None, repr=False, compare=False)  # Paths and hashes, for reports.
    level: Level = Level.READ
    obstacle: str = ""  # As in a `Result`.

    @property
    def _worst(self) -> Finding | None:
        """The first that fails, or else the first that is unknown."""
        ranked = (own for status in (Status.FAILS, Status.UNKNOWN) for own in self.properties if own.verdict is status)
        return next(ranked, None)

    @property
    def verdict(self) -> Status:
        return Status.HOLDS if self._worst is None else self._worst.verdict

    @property
    def claim(self) -> str:
        """The first line, without the verdict's own word."""
        from dtbdd.report.wording.properties import headline

        return headline(self)

    @property
    def reason(self) -> str:
        if self._worst is not None:
            return self._worst.reason
        return "the time ran out before the profile was complete" if self.profile and self.profile.timed_out else ""

    @property
    def witnesses(self) -> tuple[Example, ...]:
        """Those of the first failure."""
        return () if self._worst is None else self._worst.witnesses

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        return tuple(caveat for finding in self.properties for caveat in finding.caveats)

    @property
    def rows(self) -> tuple[int, ...] | None:
        """With `stable`, the rows near which the label changes, from 0."""
        return next((finding.rows for finding in self.properties if finding.rows is not None), None)

    def __bool__(self) -> bool:
        return self._worst is None or bool(self._worst)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"subject": None}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "verdict": self.verdict.value,
            "reason": self.reason or None,
            "claim": self.claim,
            "seconds": self.seconds,
            "options": strict(self.options),
            "properties": [finding.to_dict() for finding in self.properties],
            "witnesses": [example.to_dict() for example in self.witnesses],
            "rows": strict(self.rows),
            "profile": self.profile and self.profile.to_dict(),
            "scope": self.scope.to_dict(),
            "caveats": strict([caveat.to_dict() for caveat in self.caveats]),
            "replay": strict(self.replay),
            "level": self.level.value,
            "obstacle": self.obstacle or None,
        }

    def _repr_html_(self) -> str:
        from dtbdd.report.contents import report_on
        from dtbdd.report.page import as_html

        return as_html(report_on(self))

    def __str__(self) -> str:
        from dtbdd.report.as_text import as_text
        from dtbdd.report.wording.properties import check_report

        return as_text(check_report(self))
