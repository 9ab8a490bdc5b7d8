"""An input, and what the models give for it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dtbdd.checkers.result import Witness
from dtbdd.report.sections import Answer, Answers, Block, Input
from dtbdd.space.values import Value, spell, value_text
from dtbdd.trees.model import NO_PREDICTION, Model

_FEW_FEATURES, _MOST_FEATURES, _MOST_SCORES = 40, 5_000, 12
_TITLES = {"rejects": "Input", "label": "Label", "votes": "Votes", "scores": "Score", "output": "Output"}
_PARTS = {"label": "label", "scores": "score", "output": "score"}


def witness_blocks(
    witness: Witness,
    roles: Sequence[str] = ("left", "right"),
    models: Sequence[Model | None] = (None, None),
    plain: bool = False,
) -> list[Block]:
    """If `plain`, the lines for a terminal have the page's words and digits, with the probability first."""
    block = answers_block([witness.left, witness.right], roles, models)
    if plain:
        block = replace(block, answers=[own._replace(summary=_plain_summary(own)) for own in block.answers])
    return [input_block(witness.input), block]


def _plain_summary(answer: Answer) -> str:
    if _TITLES["rejects"] in answer.parts:
        return answer.summary
    parts = sorted(answer.parts.items(), key=lambda part: part[0] == "Raw score")
    return "; ".join(f"{title.lower()} {', '.join(lines)}" for title, lines in parts)


def input_block(values: Mapping[str, Value | None]) -> Input:
    """Only those that are shown are spelt, as there can be a million."""
    names = list(values)
    if len(names) > _FEW_FEATURES:
        names = [name for name in names if values[name] != 0]
    shown = names if len(names) <= _MOST_FEATURES else names[: _MOST_FEATURES // 2] + names[-_MOST_FEATURES // 2 :]
    spelt = [(spell(name), value_text(values[name])) for name in shown]
    return Input(spelt, zeros=len(values) - len(names), unlisted=len(names) - len(shown))


def answers_block(sides: Sequence[dict[str, Any]], roles: Sequence[str], models: Sequence[Model | None]) -> Answers:
    """`sides` are as a `Witness` has them."""
    titles, digits = _titles(sides, models), _digits(sides)
    answers = []
    for role, side, model in zip(roles, sides, models, strict=True):
        parts = {titles[key]: lines for key, lines in _parts(side, model, digits).items()}
        answers.append(Answer(role, output_text(side), parts, side.get("path", ())))
    differing = [key for key, part in _PARTS.items() if part in sides[0].get("differs", ())]
    return Answers(answers, frozenset(titles[key] for key in ("rejects", *differing)))


def output_text(side: dict[str, Any]) -> str:
    if "rejects" in side:
        return NO_PREDICTION if side["rejects"] == NO_PREDICTION else f"does not take {side['rejects']}"
    parts = [f"label {spell(side['label'])}"] if "label" in side else []
    for key in _score_keys(side):
        parts.append(("score " if key == "scores" else "after the link ") + " ".join(map(value_text, side[key])))
    if "keys" in side:
        parts.append("for the classes " + " ".join(map(spell, side["keys"])))
    if "votes" in side:
        parts.append("votes " + ", ".join(f"{count} for {spell(label)}" for label, count in side["votes"]))
    return "; ".join(parts)


def difference_text(witness: Witness) -> str:
    """A witness in one clause."""
    sides = []
    for side in witness.left, witness.right:
        if "rejects" in side:
            sides.append(output_text(side))
        elif "label" in witness.left["differs"]:
            sides.append(output_text({"label": side["label"]}))
        else:
            sides.append(output_text({"scores": side.get("output", [])[:4]}))
    names = list(witness.input)
    values = [f"{spell(name)} = {value_text(witness.input[name])}" for name in names[:8]]
    if len(names) > 8:
        values.append(f"... {len(names) - 8:,} more ...")
    return f"{', '.join(values)} gives {' against '.join(sides)}"


def _score_keys(side: dict[str, Any]) -> list[str]:
    """Those of "scores" and "output" that are worth showing."""
    return [key for key in ("scores", "output") if key in side and (key == "scores" or side[key] != side.get("scores"))]


def _titles(sides: Sequence[dict[str, Any]], models: Sequence[Model | None]) -> dict[str, str]:
    if not any("output" in _score_keys(side) for side in sides):
        return _TITLES
    are_shares = all(0 <= value <= 1 for side in sides for value in side.get("output", ()))
    are_classifiers = all(model and model.classes for model in models)
    return _TITLES | {"scores": "Raw score", "output": "Probability" if are_shares and are_classifiers else "Output"}


def _digits(sides: Sequence[dict[str, Any]]) -> int:
    """Seven, or all if it takes more to tell two scores apart."""
    pairs = zip(sides[0].get("scores", ()), sides[-1].get("scores", ()), strict=False)
    apart = [f"{ours:.7g}" != f"{theirs:.7g}" for ours, theirs in pairs if ours != theirs]
    return 17 if apart and not any(apart) else 7


def _parts(side: dict[str, Any], model: Model | None, digits: int) -> dict[str, list[str]]:
    if "rejects" in side:
        return {"rejects": [output_text(side)]}
    parts = {"label": [spell(side["label"])]} if "label" in side else {}
    if "votes" in side:
        parts["votes"] = [f"{count:,} for {spell(label)}" for label, count in side["votes"]]
    for key in _score_keys(side):
        parts[key] = [f"{value:.{digits}g}" for value in side[key]]
        if model and model.classes and len(model.classes) == len(side[key]):
            parts[key] = [f"{text} for {spell(c)}" for text, c in zip(parts[key], model.classes, strict=True)]
    return {key: lines if len(lines) <= _MOST_SCORES else [*lines[:_MOST_SCORES], "…"] for key, lines in parts.items()}
