"""What a verdict assumes although the user did not ask for it."""

from dataclasses import dataclass
from typing import Any

from dtbdd.space.values import Value

_SUMMARIES = {
    "ties": "labels not proved near ties",
    "float32": "float32 inputs only",
    "frames": "float64 frames only",
    "none": "missing values as NaN only",
    "codes": "categories by their codes",
    "position": "columns by position, though their names differ",
    "order": "columns by name, though their order differs",
    "classes": "scores by position, though their classes differ",
    "rounding": "rounding can exceed the tolerance",
    "raw": "each class's raw score, not its probability",
    "data": "some rows of the data not compared",
}


@dataclass(frozen=True)
class Caveat:
    """A narrowing that may hide a difference. `remedy` is the option that states it, and so removes the caveat."""

    kind: str
    detail: str
    remedy: str = ""
    example: dict[str, Value] | None = None  # An input that it leaves out, on which the models differ.

    @property
    def summary(self) -> str:
        """The words in which the verdict's first line names it."""
        return _SUMMARIES[self.kind]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "summary": self.summary} | vars(self)
