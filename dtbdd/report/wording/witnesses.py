"""An input, and what the models give for it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from dtbdd.checkers.result import Coverage, Witness
from dtbdd.report.sections import Answer, Answers, Block, Input
from dtbdd.report.wording.figures import DIGITS, digits_apart, with_digits
from dtbdd.space.values import Value, spell, value_text
from dtbdd.trees.model import NO_PREDICTION

_FEW_FEATURES, _MOST_FEATURES = 40, 5_000
_MOST_ON_A_LINE, _MOST_ON_A_PAGE = 6, 12  # Of one model's outputs.
_PROBABILITY_DIGITS = 3
_PLURALS = {"probability": "probabilities", "output": "outputs", "raw score": "raw scores"}

Side = dict[str, Any]  # What one model gives, as a `Witness` has it.
Classes = Sequence[Value] | None  # Those whose probabilities a model's outputs are, if they are that.


def witness_blocks(witness: Witness, names: Sequence[str], scope: Coverage, raw: bool = False) -> list[Block]:
    """With `raw`, the raw scores are shown even where the outputs tell the models apart."""
    answers = answers_block([witness.left, witness.right], names, scope.probabilities_of, raw)
    return [input_block(witness.input), answers]


def input_block(values: Mapping[str, Value | None]) -> Input:
    """Only those that are shown are spelt, as there can be a million."""
    names = list(values)
    if len(names) > _FEW_FEATURES:
        names = [name for name in names if values[name] != 0]
    shown = names if len(names) <= _MOST_FEATURES else names[: _MOST_FEATURES // 2] + names[-_MOST_FEATURES // 2 :]
    spelt = [(spell(name), value_text(values[name])) for name in shown]
    return Input(spelt, zeros=len(values) - len(names), unlisted=len(names) - len(shown))


def answers_block(
    sides: Sequence[Side], names: Sequence[str], classes: Sequence[Classes], raw: bool = False, digits: int = 0
) -> Answers:
    """The numbers get the digits that tell the sides apart, and at least `digits`."""
    outputs, scores = _Numbers(sides, "output", classes, digits), _Numbers(sides, "scores", classes, digits)
    raw = raw or scores.digits_to_differ < outputs.digits_to_differ
    answers = []
    for at, (name, side) in enumerate(zip(names, sides, strict=True)):
        parts, clauses = _discrete_parts(side)
        if "output" in side:
            parts[outputs.title] = outputs.lines(at)
            clauses.append(outputs.clause(at))
        if "scores" in side and side["scores"] != side.get("output"):
            parts[scores.title] = scores.lines(at)
            if raw or "output" not in side:
                clauses.append(scores.clause(at))
        answers.append(Answer(name, ", ".join(clauses), parts, side.get("path", ())))
    titles = {"label": ["Label"], "score": [outputs.title, scores.title]}
    differing = [title for part in sides[0].get("differs", ()) for title in titles.get(part, ())]
    return Answers(answers, frozenset(["Input", *differing]))


def difference_text(witness: Witness) -> str:
    """A witness in one clause."""
    answers = answers_block([witness.left, witness.right], ["", ""], [None, None]).answers
    names = list(witness.input)
    values = [f"{spell(name)} = {value_text(witness.input[name])}" for name in names[:8]]
    if len(names) > 8:
        values.append(f"... {len(names) - 8:,} more ...")
    return f"{', '.join(values)} gives {' against '.join(own.summary for own in answers)}"


def _discrete_parts(side: Side) -> tuple[dict[str, list[str]], list[str]]:
    """All but the numbers: as parts for a page, and as clauses for a line."""
    if "rejects" in side:
        text = NO_PREDICTION if side["rejects"] == NO_PREDICTION else f"does not take {side['rejects']}"
        return {"Input": [text]}, [text]
    parts, clauses = {}, []
    if "label" in side:
        parts["Label"] = [spell(side["label"])]
        clauses.append(f"class {spell(side['label'])}")
    if "votes" in side:
        votes = [f"{count:,} for {spell(label)}" for label, count in side["votes"]]
        parts["Votes"] = votes[:_MOST_ON_A_PAGE] + (["…"] if votes[_MOST_ON_A_PAGE:] else [])
        clauses.append(f"votes {', '.join(votes)}")
    return parts, clauses


class _Numbers:
    """The outputs or the raw scores of all sides, which share their digits."""

    def __init__(self, sides: Sequence[Side], key: str, classes: Sequence[Classes], digits: int) -> None:
        self._values = [side.get(key, []) for side in sides]
        self._classes = [side.get("keys", own) for side, own in zip(sides, classes, strict=True)]
        self._nouns = [_noun(key, values, own) for values, own in zip(self._values, classes, strict=True)]
        nouns = {noun for noun, values in zip(self._nouns, self._values, strict=True) if values}
        self.title = (nouns.pop() if len(nouns) == 1 else _noun(key, [], None)).capitalize()
        least = max(digits, _PROBABILITY_DIGITS if self.title == "Probability" else DIGITS)
        pairs = _paired(self._values[0], self._values[-1])
        self._gaps = [abs(one - other) for one, other in pairs]
        apart = [digits_apart(one, other, least) for one, other in pairs if one != other]
        self._digits = min(apart, default=least)
        self.digits_to_differ = max(DIGITS, min(apart, default=math.inf))

    def lines(self, at: int) -> list[str]:
        """One for each number of side `at`."""
        places = self._places(at, _MOST_ON_A_PAGE)
        lines = [self._text(at, place) for place in places]
        if classes := self._classes_at(at, places):
            lines = [f"{line} for class {own}" for line, own in zip(lines, classes, strict=True)]
        return lines if len(places) == len(self._values[at]) else [*lines, "…"]

    def clause(self, at: int) -> str:
        values, noun, places = self._values[at], self._nouns[at], self._places(at, _MOST_ON_A_LINE)
        is_cut = len(places) < len(values)
        if noun == "probability" and len(values) == 2 and sum(values) == 1 and self._gaps_are_alike():
            places = [1]
        text = f"{noun if len(places) == 1 else _PLURALS[noun]} {' '.join(self._text(at, own) for own in places)}"
        if classes := self._classes_at(at, places):
            text += f" for {'class' if len(classes) == 1 else 'the classes'} {' '.join(classes)}"
        elif is_cut:
            text += f" at {' '.join(map(str, places))}, counted from 0"
        return f"{text} ({len(places)} of {len(values):,})" if is_cut else text

    def _gaps_are_alike(self) -> bool:
        """Whether the second of two probabilities shows a difference if the first does."""
        return len(self._gaps) != 2 or bool(self._gaps[1]) or not self._gaps[0]

    def _places(self, at: int, most: int) -> list[int]:
        """Of many numbers, those that differ most, and then the largest."""
        values = self._values[at]
        gaps = self._gaps if len(self._gaps) == len(values) else [0.0] * len(values)
        shared = self._values[0] if len(self._values[0]) == len(values) else values
        return sorted(sorted(range(len(values)), key=lambda place: (-gaps[place], -shared[place]))[:most])

    def _text(self, at: int, place: int) -> str:
        value, digits = self._values[at][place], self._digits
        if self._nouns[at] == "probability":
            digits = digits_apart(value, 1.0, digits)  # Only a certainty reads as one.
        return with_digits(value, digits)

    def _classes_at(self, at: int, places: Sequence[int]) -> list[str]:
        classes, count = self._classes[at] or [], len(self._values[at])
        if len(classes) == 2 and count == 1:
            return [spell(classes[1])]
        return [spell(classes[place]) for place in places] if len(classes) == count else []


def _noun(key: str, values: Sequence[float], classes: Classes) -> str:
    if key == "scores":
        return "raw score"
    return "probability" if classes and all(0 <= value <= 1 for value in values) else "output"


def _paired(first: Sequence[float], second: Sequence[float]) -> list[tuple[float, float]]:
    """One number for two classes is the second's."""
    if {len(first), len(second)} == {1, 2}:
        return [(first[-1], second[-1])]
    return list(zip(first, second, strict=False))
