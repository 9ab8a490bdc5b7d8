"""A result in words: the verdict, then the witness, the causes and the scope."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import Any, SupportsFloat

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Cause, Coverage, Result, Witness
from dtbdd.reasons import Reason
from dtbdd.space.values import Value, spell
from dtbdd.text import counted
from dtbdd.trees.model import NO_PREDICTION

_MOST_FEATURES = 40
_MOST_STEPS = 16
_WITH_OWN_ADVICE = Reason.ROUNDING, Reason.UNREAL


def value_text(value: Value | None) -> str:
    if value is None:
        return "None"
    return "NaN" if isinstance(value, float) and math.isnan(value) else spell(value)


def rounded_up(bound: float, digits: int = 3) -> str:
    """A bound that stays one when it is read."""
    if not math.isfinite(bound):
        return "inf"
    return f"{float(Context(prec=digits, rounding=ROUND_CEILING).create_decimal(repr(float(bound)))):.{digits}g}"


def headline(result: Result) -> str:
    """What the verdict means for this pair, without the verdict's own word."""
    if result.verdict is Verdict.UNKNOWN:
        return result.reason
    if result.verdict is Verdict.DIFFERENT:
        if result.witness is None:  # An outside checker need not give one.
            return "they differ on some input"
        return _difference(result.witness, result.scope)
    return f"{_agreement(result)} {everywhere(result.scope)}"


def everywhere(scope: Coverage) -> str:
    """The inputs that a claim is about, with every narrowing."""
    if not scope.narrowings:
        return "on every input"
    return f"on every input in scope ({'; '.join(scope.narrowings)})"


def _difference(witness: Witness, scope: Coverage) -> str:
    where = "this input" if witness.frame is None else f"this input in a frame of {witness.frame}"
    for word, side in ("left", witness.left), ("right", witness.right):
        if side.get("rejects") == NO_PREDICTION:
            return f"the {word} model gives no prediction for {where}"
        if "rejects" in side:
            return f"the {word} model does not take {where}, and the other one answers"
    if "label" not in witness.left.get("differs", ()):
        return f"the scores differ on {where}"
    text = f"the labels differ on {where}{scope.labels_note}"
    return f"{text}, at a tie between classes" if witness.tie else text


def _agreement(result: Result) -> str:
    scope, identical, close = result.scope, [], []
    if "score" in scope.compared:
        if result.bound:
            close.append(f"{scope.outputs_note} within {rounded_up(result.bound)}")
        else:
            identical.append(scope.outputs_note)
    labels = f"labels{scope.labels_note}"
    if scope.labels_by_position:
        labels += " (classes matched by position)"
    if result.band is not None:
        picks = labels if "label" in scope.compared else "picks"
        close.append(f"the same {picks} unless within {rounded_up(result.band)} of a tie")
        if "label" not in scope.compared:
            identical.clear()
    elif "label" in scope.compared:
        identical.insert(0, labels)
    parts = [f"identical {' and '.join(identical)}"] if identical else []
    return ", and ".join(parts + close) + ("," if close[1:] or (parts and close) else "")


def details(result: Result) -> list[str]:
    """What else was established, and what to try."""
    lines = [caveat.detail for caveat in result.caveats]
    if result.proved_gap:
        bound = f"{result.proved_gap:.3g} (tol {result.tol:.3g})"
        lines.append(f"Proved: the exact scores{result.scope.scores_note} differ by at most {bound}.")
    elif result.tol and result.proved_gap is None:
        lines.append(f"Scores count as equal within tol {result.tol:.3g}.")
    if result.rounding and result.verdict is not Verdict.DIFFERENT:
        lines.append(f"The libraries' own rounding can move the scores by up to {result.rounding:.3g}.")
    if result.verdict is Verdict.UNKNOWN and not result.caveats and result.stopped_by not in _WITH_OWN_ADVICE:
        advice = "Try a longer --timeout, another --engine or a narrower --domain."
        lines.append(f"No input that differs was found. {advice}")
    if result.equivalent_with:
        lines.append(f"They are proved equivalent with {' '.join(result.equivalent_with)}.")
        lines += result.way_to_green
    if result.remedy:
        lines.append(f"For an export that is proved to equal its model, run `{result.remedy}`.")
    return lines


def data_line(data: dict[str, Any]) -> str:
    """How many of the user's rows differ, and how many flip."""
    line = f"{len(data['disagree']):,} of {counted(data['rows'], 'row')} disagree{row_numbers(data['disagree'])}"
    if data["flipped"] is not None:
        line += f"; {len(data['flipped']):,} get another label"
    if data["one_sided"]:
        line += f"; only one model takes {len(data['one_sided']):,} more"
    return line


def score_keys(side: dict[str, Any]) -> list[str]:
    """Those of "scores" and "output" that are worth showing."""
    return [key for key in ("scores", "output") if key in side and (key == "scores" or side[key] != side.get("scores"))]


def output_text(side: dict[str, Any]) -> str:
    if "rejects" in side:
        return NO_PREDICTION if side["rejects"] == NO_PREDICTION else f"does not take {side['rejects']}"
    parts = [f"label {spell(side['label'])}"] if "label" in side else []
    for key in score_keys(side):
        parts.append(("score " if key == "scores" else "after the link ") + " ".join(map(value_text, side[key])))
    if "keys" in side:
        parts.append("for the classes " + " ".join(map(spell, side["keys"])))
    if "votes" in side:
        parts.append("votes " + ", ".join(f"{count} for {spell(label)}" for label, count in side["votes"]))
    return "; ".join(parts)


def _shortened(items: Sequence[str], most: int) -> list[str]:
    half = most // 2
    return list(items) if len(items) <= most else [*items[:half], f"... {len(items) - most:,} more ...", *items[-half:]]


def difference_text(witness: Witness) -> str:
    """A witness in one clause."""
    sides = (output_text(side).partition(";")[0] for side in (witness.left, witness.right))
    if "label" not in witness.left["differs"]:
        sides = (output_text({"scores": side.get("output", [])[:4]}) for side in (witness.left, witness.right))
    return f"{', '.join(_assignments(witness, list(witness.input), 8))} gives {' against '.join(sides)}"


def _assignments(witness: Witness, names: list[str], most: int) -> list[str]:
    """Only those that are shown are spelt, as there can be a million."""
    shown = names if len(names) <= most else names[: most // 2] + names[-(most // 2) :]
    texts = [f"{spell(name)} = {value_text(witness.input[name])}" for name in shown]
    texts[most // 2 : most // 2] = [f"... {len(names) - most:,} more ..."] * (len(names) > most)
    return texts


def witness_lines(witness: Witness) -> list[str]:
    many = len(witness.input) > _MOST_FEATURES
    names = [name for name, value in witness.input.items() if value != 0 or not many]
    values = _assignments(witness, names, _MOST_FEATURES) + ["all others 0"] * (len(names) < len(witness.input))
    lines, line = list[str](), "  input "
    for value in values or ["any"]:
        if len(line) + len(value) > 110 and line.endswith(","):
            lines, line = [*lines, line], " " * 8
        line += f" {value},"
    lines.append(line.removesuffix(","))
    for word, side in ("left ", witness.left), ("right", witness.right):
        lines.append(f"  {word}  {output_text(side)}")
        if side.get("path"):
            lines.append("         path: " + ", ".join(_shortened(side["path"], _MOST_STEPS)))
    return lines


def remedy_text(cause: Cause) -> str:
    return f" ({cause.remedy} sets this aside)" if cause.remedy else ""


def cause_lines(causes: Sequence[Cause]) -> list[str]:
    lines = ["", "Causes (left to right)"] if causes else []
    for cause in causes:
        lines.append(f"  {cause.summary}{remedy_text(cause)}")
        lines += [f"    {cause.example}"] if cause.example else []
    return lines


def share_text(share: SupportsFloat) -> str:
    return f"They disagree in {100 * float(share):.4g}% of the cells"


def region_text(part: str, gap: float | None, share: float) -> str:
    return f"{part}s differ" + (f" by more than {gap:.3g}" if gap else "") + f"; {100 * share:.3g}% of the cells"


def row_numbers(rows: Sequence[int], most: int = 12, more: str = "...") -> str:
    shown = ", ".join([str(row + 1) for row in rows[:most]] + [more] * (len(rows) > most))
    return f" (counted from 1: {shown})" if rows else ""


def scope_lines(scope: Coverage) -> list[str]:
    return ["", "Scope", *(f"  {line}" for line in scope.brief or scope.lines)]


def verdict_lines(result: Result) -> list[str]:
    lines = [f"{result.verdict.value.upper()}: {headline(result)}"]
    return lines + (witness_lines(result.witness) if result.witness else []) + [f"  {line}" for line in details(result)]


def replay_lines(replay: dict[str, list[dict[str, Any]]] | None) -> list[str]:
    lines = ["", "Replay"] if replay else []
    for side, rows in (replay or {}).items():
        if not rows or "skipped" in rows[0]:
            lines.append(f"  {side:<6} skipped: {rows[0]['skipped'] if rows else 'no probe row is accepted'}")
            continue
        on = "this input" if len(rows) == 1 else f"{len(rows)} probe rows, of which the first gives"
        lines.append(f"  {side:<6} {rows[0]['library']} agrees on {on}")
        for who in "theirs", "ours":
            outputs = {"output" if key == "values" else key: value for key, value in rows[0][who].items()}
            lines.append(f"         {who:<7}{output_text(outputs)}")
    return lines


def result_text(result: Result) -> str:
    lines = verdict_lines(result)
    if result.data is not None:
        lines += ["", f"Data: {data_line(result.data)}"]
    lines += cause_lines(result.causes) + replay_lines(result.replay) + scope_lines(result.scope)
    return "\n".join([*lines, "", f"Engine: {result.engine}, {result.seconds:.3f} s"])
