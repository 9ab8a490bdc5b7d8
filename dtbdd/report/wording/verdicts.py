"""The report on a verdict: the claim, then the witness, the causes and the scope."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Cause, Coverage, Level, Result, Witness
from dtbdd.reasons import Reason
from dtbdd.report.sections import Item, Items, Picture, Place, Report, Section, Text
from dtbdd.report.wording.names import ROLES, Names
from dtbdd.report.wording.witnesses import answers_block, witness_blocks
from dtbdd.study.provenance import path_of
from dtbdd.text import MODELS, counted, rounded_up
from dtbdd.trees.model import NO_PREDICTION, Model

SIDES = "left", "right"  # The keys of the JSON.
_WITH_OWN_ADVICE = Reason.ROUNDING, Reason.UNREAL


def verdict_report(result: Result, paths: Sequence[str] = ("", "")) -> Report:
    """The report lists the models that `paths` names."""
    names = names_of(result, paths)
    sections = [
        Section("data", "Data", [] if result.data is None else [Text(data_line(result.data))]),
        causes_section(result.causes, names),
        *picture_sections(result),
        Section("bounds", "Bounds over time", [bounds_picture(result)]),
        replay_section(result, names),
        scope_section(result.scope),
    ]
    report = Report(
        result.verdict.value,
        headline(result),
        sections,
        evidence=witness_blocks(result.witness, names.short, result.scope) if result.witness else (),
        remarks=details(result),
        models=[described(*own) for own in zip(("First", "Second"), paths, models_of(result), strict=True)],
        footer=f"Engine: {result.engine}, {result.seconds:.3f} s",
    )
    return names.in_report(report)


def names_of(result: Result, paths: Sequence[str] = ("", "")) -> Names:
    """A model that `paths` does not name is called by its file."""
    return Names.of([path or path_of(result.files, side) for path, side in zip(paths, SIDES, strict=True)])


def headline(result: Result, where: str = "this input") -> str:
    """What the verdict means for this pair, without the verdict's own word. `where` names the witness."""
    return bare_headline(result, where) + level_text(result)


def level_text(result: Result) -> str:
    """The end of the first line, for models that were not read whole."""
    if result.level is Level.READ:
        return ""
    if result.verdict is Verdict.EQUIVALENT:
        return f", behind steps that both share ({result.obstacle})"
    return only_run(result.obstacle, result.verdict is Verdict.DIFFERENT)


def only_run(obstacle: str, has_witness: bool) -> str:
    """A witness that was run stands, so the clause must not seem to take it back."""
    return f"; nothing is proved{' beyond that' if has_witness else ''}, as {in_brief(obstacle)}"


def in_brief(obstacle: str) -> str:
    """For the first line. The scope has it in full."""
    return obstacle.removesuffix(", which is not modelled")


def bare_headline(result: Result, where: str) -> str:
    if result.verdict is Verdict.UNKNOWN:
        return result.reason
    if result.verdict is Verdict.DIFFERENT:
        if result.witness is None:  # An outside checker need not give one.
            return "they differ on some input"
        return _difference(result.witness, result.scope, where)
    return f"{_agreement(result)} {result.scope.everywhere}"


def _difference(witness: Witness, scope: Coverage, where: str) -> str:
    if witness.frame is not None:
        where += f" in a frame of {witness.frame}"
    for model, side in zip(MODELS, (witness.left, witness.right), strict=True):
        if side.get("rejects") == NO_PREDICTION:
            return f"only one model answers for {where}: {model} gives no prediction"
        if "rejects" in side:
            return f"only one model answers for {where}: {model} does not take it"
    if "label" not in witness.left.get("differs", ()):
        in_outputs = witness.left.get("output") != witness.right.get("output")
        return f"the {scope.outputs_note if in_outputs else 'raw scores'} differ on {where}"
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
    lines, measured = [caveat.detail for caveat in result.caveats], result.scope.measured_note
    if result.proved_gap:
        bound = f"{rounded_up(result.proved_gap)} (tolerance {rounded_up(result.tol)})"
        lines.append(f"Proved: the exact {measured}{result.scope.offset_note} differ by at most {bound}.")
    elif result.tol and result.proved_gap is None:
        lines.append(f"The tolerance for the {measured} is {result.tol:.3g}.")
    if result.rounding and result.verdict is not Verdict.DIFFERENT:
        lines.append(f"The libraries' own rounding can move the {measured} by up to {rounded_up(result.rounding)}.")
    has_advice = result.caveats or result.stopped_by in _WITH_OWN_ADVICE or result.level is not Level.READ
    if result.verdict is Verdict.UNKNOWN and not has_advice:
        advice = "Try a longer --timeout, another --engine or a narrower --domain."
        lines.append(f"No input that differs was found. {advice}")
    if result.equivalent_with:
        lines.append(f"They are proved equivalent with {' '.join(result.equivalent_with)}.")
        lines += result.way_to_green
    if result.remedy:
        lines.append(f"For an export that is proved to equal its model, run: {result.remedy}")
    return lines


def data_line(data: dict[str, Any]) -> str:
    """How many of the user's rows differ, and how many flip."""
    line = f"{len(data['disagree']):,} of {counted(data['rows'], 'row')} disagree{row_numbers(data['disagree'])}"
    if data["flipped"] is not None:
        line += f"; {len(data['flipped']):,} get another label"
    if data["one_sided"]:
        line += f"; only one model takes {len(data['one_sided']):,} more"
    return line


def row_numbers(rows: Sequence[int], most: int = 12) -> str:
    if not rows:
        return ""
    shown = [str(row + 1) for row in rows[:most]]
    if len(rows) > most:
        shown.append("...")
    return f" (counted from 1: {', '.join(shown)})"


def models_of(result: Result) -> Sequence[Model | None]:
    """A result that was pickled has none, and a formula need not have become a tree."""
    if result.comparison is None or result.comparison.on_diagrams:
        return None, None
    return tuple(result.comparison.plain.models)


def described(role: str, name: str, model: Model | None) -> tuple[str, str, str]:
    if model is None:
        return role, name, ""
    facts = model.source, counted(len(model.nodes.roots), "tree"), counted(model.size, "split")
    return role, name, ", ".join(filter(None, facts))


def causes_section(causes: Sequence[Cause], names: Names, place: Place = Place.MAIN) -> Section:
    items = []
    for cause in causes:
        text = f"{cause.summary} ({cause.remedy} sets this aside)" if cause.remedy else cause.summary
        items.append(Item(text, [cause.example] if cause.example else []))
    return Section("causes", "Causes ({} to {})".format(*names.short), [Items(items)], place)


def picture_sections(result: Result, place: Place = Place.MAIN, roles: Sequence[str] = ROLES) -> list[Section]:
    @cache
    def drawn() -> tuple[str, str]:
        from dtbdd.report.witness_pictures import WitnessPictures

        return WitnessPictures(result, roles).drawn

    return [
        Section("paths", "Paths to the witness", [Picture(lambda: drawn()[0])], place),
        Section("map", "Map through the witness", [Picture(lambda: drawn()[1])], place),
    ]


def bounds_picture(result: Result) -> Picture:
    def draw() -> str:
        from dtbdd.report.bounds import bounds_html

        return bounds_html(result.study.history) if result.study else ""

    return Picture(draw)


def replay_section(result: Result, names: Names, place: Place = Place.MAIN) -> Section:
    items = []
    for key, rows in (result.replay or {}).items():
        at = SIDES.index(key)
        name = names.short[at]
        if not rows or "skipped" in rows[0]:
            items.append(Item(f"{name}: skipped: {rows[0]['skipped'] if rows else 'no sample input is accepted'}"))
            continue
        sides = [
            {"output" if part == "values" else part: value for part, value in rows[0][who].items()}
            for who in ("theirs", "ours")
        ]
        answers = answers_block(sides, ["library", "dtbdd"], [result.scope.probabilities_of[at]] * 2).answers
        on = "this input" if len(rows) == 1 else f"{len(rows)} sample inputs, of which the first gives"
        below = [f"{own.who:<8} {own.summary}" for own in answers]
        items.append(Item(f"{name}: {rows[0]['library']} agrees on {on}", below))
    return Section("replay", "Replay", [Items(items)], place, brief=[Items.of([own.text for own in items])])


def scope_section(scope: Coverage, place: Place = Place.MAIN) -> Section:
    return Section("scope", "Scope", [Items.of(scope.lines, scope.brief)], place, brief=[])
