"""What `compare` hands back."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from dtbdd.checkers.protocol import Verdict
from dtbdd.errors import UndecidedError
from dtbdd.reasons import Reason
from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.values import Value


def strict(item: Any) -> Any:
    """`item` as strict JSON holds it: NaN is null, and an infinity the string "Infinity" or "-Infinity"."""
    if isinstance(item, dict):
        return dict(item) if _finite(item.values()) else {key: strict(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return list(item) if _finite(item) else [strict(value) for value in item]
    if isinstance(item, float) and item - item != 0:
        return None if item != item else "Infinity" if item > 0 else "-Infinity"
    return item


def _finite(values: Collection[Any]) -> bool:
    """A quick way past a witness of a million floats, or as many numbers of rows."""
    kinds = set(map(type, values))
    return kinds == {int} or (kinds == {float} and math.isfinite(sum(values)))


class Level(StrEnum):
    """How much of the models dtbdd knows."""

    READ = "read"
    SHARED = "shared"  # All but steps that both have alike, or that a property does not depend on.
    RUN = "run"  # Only what they answer.


@dataclass(frozen=True)
class Witness:
    """An input, and what each model does with it.

    `row` has the first model's columns, then those that only the second has. `left` and `right` hold the `label`,
    the raw `scores` and the `output` after the link, where the model has them, and a single tree's `path`. A
    model that does not take the input has `rejects` instead.
    """

    input: dict[str, Value]
    row: list[Value]
    left: dict[str, Any]
    right: dict[str, Any]
    frame: str | None = None  # The type of frame that it must stand in, if that is not float64 or the user's choice.
    tie: bool = False  # The labels differ where both models are at a tie.
    point: Array | None = field(default=None, repr=False, compare=False)  # In the cells that it was found in.

    def to_dict(self) -> dict[str, Any]:
        return strict({key: value for key, value in vars(self).items() if key != "point"})


@dataclass(frozen=True)
class Coverage:
    """The scope of a result: which outputs were compared, on which inputs."""

    compared: tuple[str, ...]  # "label", "score" or both.
    dtype: str
    missing: bool  # Some feature can be NaN.
    matched: str
    lines: tuple[str, ...]  # All of it in words.
    labels_by_position: bool = False  # One model's class indices stand for the other's labels.
    measured_note: str = "outputs"  # What the tolerance is on: those, or the raw scores.
    offset_note: str = ""  # Words to follow that, if the link removes some differences.
    labels_note: str = ""  # Likewise, if the user gave a cut-off.
    narrowings: tuple[str, ...] = ()  # All that the first line says is left out.
    outputs_note: str = "outputs"  # What to call the scores after the link.
    brief: tuple[str, ...] = ()  # `lines` cut down for a terminal, if they are long.
    probabilities_of: tuple[tuple[Value, ...] | None, ...] = (None, None)  # Per model, the classes, if it gives those.

    @property
    def everywhere(self) -> str:
        """The inputs that a claim is about, with every narrowing."""
        if not self.narrowings:
            return "on every input"
        return f"on every input in scope ({'; '.join(self.narrowings)})"

    def __str__(self) -> str:
        return "\n".join(self.brief or self.lines)

    def to_dict(self) -> dict[str, Any]:
        keys = "compared dtype missing matched lines labels_by_position narrowings"
        return strict({key: getattr(self, key) for key in keys.split()})


@dataclass(frozen=True)
class Cause:
    """One kind of difference between trees that align."""

    kind: str
    count: int
    summary: str
    example: str = ""
    remedy: str = ""  # The option that sets it aside, if there is one.


@dataclass(frozen=True)
class Result:
    """What `compare` found. It is true if equivalent and false if different; `bool` of an unknown one raises.

    `verdict` is a `Verdict`, and `claim` says it in a sentence. `scope` has the inputs and outputs that it is about.
    If equivalent, no outputs are further apart than `bound`, and labels can differ only within `band` of a tie.
    If different, `witness` has the `input`, and as `left` and `right` what the first and the second model give;
    `causes` say what sets the models apart, and `equivalent_with` has the options, if any, under which they are
    proved equivalent. If unknown, `reason` says why. `str` gives the command's text, and `to_dict()` its JSON.
    """

    verdict: Verdict
    witness: Witness | None
    scope: Coverage
    engine: str
    seconds: float
    exact: bool = True  # False if unknown, or if labels are proved only outside the tie band.
    reason: str = ""
    tol: float = 0.0  # The largest of the outputs' tolerances.
    proved_gap: float | None = None  # No scores are further apart than this.
    rounding: float | None = None  # How much the libraries' own rounding can add to that.
    causes: tuple[Cause, ...] = ()
    replay: dict[str, list[dict[str, Any]]] | None = None  # If asked for, each library's outputs beside ours.
    caveats: tuple[Caveat, ...] = ()  # The tie band of an "equivalent", or what keeps an "unknown" from being one.
    comparison: Any = field(default=None, repr=False, compare=False)  # For reports: the models and their cells.
    remedy: str = ""  # The command for an exact export, if one of the models is a stock export and the proof failed.
    bound: float | None = None  # No outputs are further apart than this, after the link and with all rounding.
    band: float | None = None  # Labels may differ where the best outputs are within this of each other.
    equivalent_with: list[str] | None = None  # The fewest further options under which a proof was found.
    way_to_green: tuple[str, ...] = ()  # What each of those assumes.
    data: dict[str, Any] | None = None  # The number of `rows`, and which of them `disagree` and are `flipped`.
    options: dict[str, Any] | None = None
    study: Any = field(default=None, repr=False, compare=False)  # For reports and certificates.
    stopped_by: Reason | None = field(default=None, repr=False)  # What `reason` starts with, if it is typed.
    proofs: "tuple[Result, ...]" = field(default=(), repr=False, compare=False)  # Of an "equivalent", one per reading.
    files: dict[str, Any] | None = field(default=None, repr=False, compare=False)  # Paths and hashes, for reports.
    level: Level = Level.READ
    obstacle: str = ""  # Why the models were not read whole.

    @property
    def claim(self) -> str:
        """The first line, without the verdict's own word."""
        from dtbdd.report.wording.verdicts import headline, names_of

        return names_of(self).in_text(headline(self))

    @property
    def points(self) -> list[Array]:
        """That of the witness in the cells of `comparison`, if it has one."""
        return [] if self.witness is None or self.witness.point is None else [self.witness.point]

    def __bool__(self) -> bool:
        if self.verdict is Verdict.UNKNOWN:
            raise UndecidedError(f"the verdict is unknown ({self.reason}), so it is neither true nor false")
        return self.verdict is Verdict.EQUIVALENT

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"comparison": None, "study": None, "proofs": ()}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        keys = "exact tol engine seconds proved_gap rounding claim bound band equivalent_with data options"
        plain = {name: getattr(self, name) for name in keys.split()}
        return {
            "verdict": self.verdict.value,
            **strict(plain),
            "reason": self.reason or None,
            "scope": self.scope.to_dict(),
            "witness": None if self.witness is None else self.witness.to_dict(),
            "causes": [asdict(cause) for cause in self.causes],
            "remedy": self.remedy or None,
            "level": self.level.value,
            "obstacle": self.obstacle or None,
            "caveats": strict([caveat.to_dict() for caveat in self.caveats]),
            "replay": strict(self.replay),
        }

    def _repr_html_(self) -> str:
        from dtbdd.report.contents import report_on
        from dtbdd.report.page import as_html

        return as_html(report_on(self))

    def __str__(self) -> str:
        from dtbdd.report.as_text import as_text
        from dtbdd.report.wording.verdicts import verdict_report

        return as_text(verdict_report(self))
