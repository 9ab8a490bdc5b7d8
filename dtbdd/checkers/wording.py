"""A result in words: the verdict, then the witness, the causes and the scope."""

import math
from collections.abc import Sequence
from typing import Any, SupportsFloat

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Cause, Coverage, Result, Witness
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import NO_PREDICTION

_MOST_FEATURES = 40
_MOST_STEPS = 16


def value_text(value: Value) -> str:
    return "NaN" if isinstance(value, float) and math.isnan(value) else spell(value)


def headline(result: Result) -> str:
    """What the verdict means for this pair, without the verdict's own word."""
    if result.verdict is Verdict.UNKNOWN:
        return result.reason
    if result.verdict is Verdict.DIFFERENT:
        assert result.witness is not None
        for word, side in ("left", result.witness.left), ("right", result.witness.right):
            if side.get("rejects") == NO_PREDICTION:
                return f"the {word} model gives no prediction for this input"
            if "rejects" in side:
                return f"the {word} model does not take this input, whose categories the other one knows"
        if "label" not in result.witness.left.get("differs", ()):
            return "the scores differ on this input"
        return f"the labels differ on this input{result.scope.labels_note}"
    label = f"the same label{result.scope.labels_note}"
    label += " (classes matched by position)" * result.scope.labels_by_position
    scores = f"scores within {result.tol:.3g}" if result.tol else "the same scores"
    scores += result.scope.scores_note
    parts = " and ".join(label if part == "label" else scores for part in result.scope.compared)
    rounding = f", before the libraries' rounding of up to {result.rounding:.3g}" if result.rounding else ""
    named = "; ".join(caveat.summary for caveat in result.caveats)
    caveats = f". Caveat{'s' * (len(result.caveats) > 1)}: {named}" if named else ""
    return f"{parts} on every input in scope{rounding}{caveats}"


def details(result: Result) -> list[str]:
    """What else was established, and what to try."""
    lines = [c.detail + (f" With {c.remedy} there is no such caveat." if c.remedy else "") for c in result.caveats]
    if result.proved_gap is not None and (result.tol or result.proved_gap):
        bound = f"{result.proved_gap:.3g} (tol {result.tol:.3g})"
        lines.append(f"Proved: the exact scores{result.scope.scores_note} differ by at most {bound}.")
    elif result.tol:
        lines.append(f"Scores count as equal within tol {result.tol:.3g}.")
    if result.verdict is Verdict.UNKNOWN:
        if result.rounding:
            lines.append(f"Apart from that, the libraries' own rounding can move them by up to {result.rounding:.3g}.")
        if not result.caveats and "--" not in result.reason:
            advice = "Try a longer --timeout, another --engine or a narrower --domain."
            lines.append(f"No input that differs was found. {advice}")
    return lines + [result.remedy] * bool(result.remedy)


def score_keys(side: dict[str, Any]) -> list[str]:
    """Those of "scores" and "output" that are worth showing."""
    return [key for key in ("scores", "output") if key in side and (key == "scores" or side[key] != side.get("scores"))]


def output_text(side: dict[str, Any]) -> str:
    if "rejects" in side:
        return NO_PREDICTION if side["rejects"] == NO_PREDICTION else f"rejects or misreads {side['rejects']}"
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
    return ["", "Scope", *(f"  {line}" for line in scope.lines)]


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
    lines = verdict_lines(result) + cause_lines(result.causes) + replay_lines(result.replay) + scope_lines(result.scope)
    return "\n".join([*lines, "", f"Engine: {result.engine}, {result.seconds:.3f} s"])
