"""What a result has to say, apart from any format. Each renderer lays these few kinds of block out in its own way.

All strings are plain text, which the renderer escapes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple


@dataclass(frozen=True)
class Text:
    text: str
    is_note: bool = False  # It explains the block before it.


class Item(NamedTuple):
    text: str
    below: Sequence[str] = ()
    is_rule: bool = False  # It is made of users' names and values.
    share: float | None = None  # Pages draw it as a bar.


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]
    numbered: bool = False
    brief: Sequence[Item] = ()  # In their place where there is little room.

    @classmethod
    def of(cls, lines: Sequence[str], brief: Sequence[str] = ()) -> "Items":
        return cls([Item(line) for line in lines], brief=[Item(line) for line in brief])


@dataclass(frozen=True)
class Table:
    """The first cell of a row names it. `marked` has the row and the column of each cell that shows a difference."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: frozenset[tuple[int, int]] = frozenset()
    of_counts: bool = False


@dataclass(frozen=True)
class Input:
    """Features and their values, both spelt. Of very many, only some are listed."""

    values: Sequence[tuple[str, str]]
    zeros: int = 0  # Further features that are 0.
    unlisted: int = 0  # Further ones that only the JSON has.


class Answer(NamedTuple):
    """What one model gives for an input. `parts` has the lines of each kind of output, and `summary` all in one."""

    who: str
    summary: str
    parts: dict[str, list[str]]
    path: Sequence[str] = ()


@dataclass(frozen=True)
class Answers:
    answers: Sequence[Answer]
    differing: frozenset[str] = frozenset()  # Keys of their `parts`.


@dataclass(frozen=True)
class Picture:
    """HTML that is made only if it is shown. Formats without pictures leave it out."""

    draw: Callable[[], str]


Block = Text | Items | Table | Input | Answers | Picture


class Place(Enum):
    MAIN = auto()
    DETAIL = auto()  # Folded away, where a format can fold.
    OPEN_DETAIL = auto()
    RECORD = auto()  # For a report that is kept.


@dataclass(frozen=True)
class Section:
    """`status` is the outcome of a gate or a property. A section without content is not shown.

    `brief` stands for the blocks in a comment.
    """

    key: str
    title: str
    blocks: Sequence[Block]
    place: Place = Place.MAIN
    status: str = ""
    brief: Sequence[Block] | None = None


@dataclass(frozen=True)
class Report:
    """`verdict` and `headline` are the first line, `evidence` shows it, and `remarks` say what else is known."""

    verdict: str
    headline: str
    sections: Sequence[Section]
    evidence: Sequence[Block] = ()
    remarks: Sequence[str] = ()
    models: Sequence[tuple[str, str, str]] = ()  # For each its role, its name and what it is.
    footer: str = ""
    tone: str = ""  # The verdict or the status whose colour the first line takes, if not its own.


def texts(*lines: str) -> list[Block]:
    """A paragraph for each line that is not empty."""
    return [Text(line) for line in lines if line]
