"""The tie band of a proof, and the reasons of an unknown verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dtbdd.space.values import Value

_SUMMARIES = {
    "ties": "the labels at near ties",
    "float32": "float64 inputs",
    "frames": "frames of other types than float64",
    "batches": "that the type in which steps compute on float32 frames does not depend on the batch",
    "none": "None among words",
    "dialect": "the query in other engines than DuckDB",
    "call": "other ways to call the function",
    "rejects": "values on which one model raises",
    "codes": "that both models get the same code for a category",
    "position": "that columns go by position",
    "order": "that each model gets its own order of columns",
    "columns": "that each model gets only its own columns",
    "words": "that pandas' reading of cells such as NA or 01 is meant; a Parquet file leaves no doubt",
    "signatures": "that the rows are cast to each signature's own types",
    "classes": "that scores in the same place stand for the same class",
    "outputs": "that an output's name stands for the same class in both models",
    "labels": "which label each class index stands for",
    "integers": "that whole numbers stand in DOUBLE columns",
    "reals": "that the data's float32 numbers stand in DOUBLE columns",
    "quoted": "that a query gets text just in the columns that it compares with text",
    "numpy": "that it does not matter whether Python gets its own floats or NumPy's float32",
    "entries": "that nothing saved beside a model changes its answers",
    "rounding": "that rounding stays within the tolerance",
    "unfit": "that a model was made for these rows, though they are on another scale than its thresholds",
    "untested": "that enough rows could be tested",
}


@dataclass(frozen=True)
class Caveat:
    """Something that is not proved. `remedy` is the option that states it, or leaves it out."""

    kind: str
    detail: str
    remedy: str = ""
    example: dict[str, Value] | None = None  # An input that it leaves out, on which the models differ.

    @property
    def summary(self) -> str:
        """What is not proved, in a few words."""
        return _SUMMARIES[self.kind]

    @property
    def with_remedy(self) -> str:
        return f"{self.summary} (see {self.remedy})" if self.remedy else self.summary

    @property
    def assumed(self) -> str:
        """The same as something that a bound assumes, with the option that states it."""
        said = self.summary if self.summary.startswith(("that ", "which ")) else f"no {self.summary}"
        return f"{said} (see {self.remedy})" if self.remedy else said

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "summary": self.summary} | vars(self)


def unproved(caveats: Iterable[Caveat]) -> str:
    """The reason of an unknown verdict, with the options that would settle it."""
    return "not proved: " + "; ".join(dict.fromkeys(caveat.with_remedy for caveat in caveats))
