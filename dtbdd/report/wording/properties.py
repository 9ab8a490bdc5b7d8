"""What `check` found, in words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import gt, lt
from typing import Any

from dtbdd.checkers.result import Coverage
from dtbdd.properties.findings import Amount, Checked, Example, Finding, Profile, Span, Status
from dtbdd.report.sections import Block, Items, Report, Section, Table, Text, texts
from dtbdd.report.wording.figures import ALL_DIGITS, at_least, at_most, digits_apart, largest_text, settled
from dtbdd.report.wording.verdicts import described, in_brief, only_run, row_numbers, scope_section
from dtbdd.report.wording.witnesses import answers_block, input_block
from dtbdd.space.values import spell, value_text
from dtbdd.text import counted, rounded_up

_SIZES = {"ignores": "effect on", "within": "excess of"}
_MOST_BRANCHES, _BRANCHES_ON_A_PAGE, _MOST_ROWS = 10, 100, 40


def check_report(checked: Checked, name: str = "") -> Report:
    model = checked.subject and checked.subject.model  # A result that was pickled has none.
    sections = [_finding_section(finding, checked.scope) for finding in checked.properties]
    if checked.profile:
        sections += _profile_sections(checked.profile)
    sections.append(Section("replay", "Replay", texts(_replay_text(checked.replay))))
    sections.append(scope_section(checked.scope))
    word = checked.verdict.value if checked.properties else "profile"
    models = [described("Model", name, model)]
    is_open = checked.profile is not None and checked.profile.timed_out and checked.verdict is Status.HOLDS
    footer, tone = f"{checked.seconds:.3f} s", "unknown" if is_open else ""
    return Report(word, headline(checked), sections, models=models, footer=footer, tone=tone)


def amount_text(amount: Amount) -> str:
    if amount.exact:
        return at_most(settled(amount.lower))
    if amount.upper == math.inf:
        return f"at least {at_least(amount.lower)}"
    return f"{at_least(amount.lower)} to {at_most(amount.upper)}"


def headline(checked: Checked) -> str:
    """What the verdict means, without the verdict's own word."""
    if checked.obstacle and checked.verdict is Status.HOLDS:
        return f"{_of_properties(checked)}, whatever the step that is not read gives ({in_brief(checked.obstacle)})"
    if checked.obstacle and any(own.verdict is Status.HOLDS for own in checked.properties):
        return f"{_of_properties(checked)}; only what holds is proved, as {in_brief(checked.obstacle)}"
    if checked.obstacle:
        return _of_properties(checked) + only_run(checked.obstacle, checked.verdict is Status.FAILS)
    if checked.profile and checked.profile.timed_out:
        late = "the time ran out before the profile was complete, so try a longer --timeout"
        return f"{_of_properties(checked)}; but {late}" if checked.properties else f"{late}; {_of_properties(checked)}"
    return _of_properties(checked)


def _of_properties(checked: Checked) -> str:
    count, words = len(checked.properties), ("property", "properties")
    words = ("declared constraint", "declared constraints") if checked.profile else words
    if not count:
        return "no property was asked for, and no monotone constraint is stored with the model"
    if checked.verdict is Status.HOLDS:
        proved = checked.properties[0].claim if count == 1 else f"{counted(count, *words)}, each proved"
        return f"{proved}{_tolerances(checked.properties) or ','} {_whole_scope(checked).everywhere}"
    worst = [own for own in checked.properties if own.verdict is checked.verdict]
    titles = "; ".join(own.title for own in worst)
    if checked.verdict is Status.UNKNOWN:
        return f"not decided for {len(worst):,} of {counted(count, *words)}: {titles} ({checked.reason})"
    failure = _failure(worst[0], checked.scope)
    if count == 1:
        return f"{failure} (against {titles})"
    return f"{failure} ({len(worst):,} of {counted(count, *words)} {'fails' if len(worst) == 1 else 'fail'}: {titles})"


def _whole_scope(checked: Checked) -> Coverage:
    further = [own.narrowing for own in checked.properties if own.narrowing]
    if absent := ", ".join(dict.fromkeys(spell(name) for own in checked.properties for name in own.absent)):
        further.append(f"the model has no feature {absent}")
    return replace(checked.scope, narrowings=(*dict.fromkeys(further), *checked.scope.narrowings))


def _tolerances(findings: Sequence[Finding]) -> str:
    text = ""
    if bound := max(own.bound for own in findings):
        text += f", within {rounded_up(bound)} in the outputs"
    if band := max(own.band or 0 for own in findings):
        text += f", for labels unless within {rounded_up(band)} of a tie"
    return f"{text}," if text else ""


def statement(finding: Finding, scope: Coverage) -> str:
    if finding.verdict is Status.UNKNOWN:
        return f"not decided, as {finding.reason}. Asked for: {finding.claim}"
    if finding.verdict is Status.FAILS:
        return f"{_failure(finding, scope)}. Asked for: {finding.claim}"
    return f"proved: {finding.claim}{_tolerances([finding]).removesuffix(',')}"


def _failure(finding: Finding, scope: Coverage) -> str:
    """What the witnesses show."""
    if finding.kind == "within":
        return f"the {_output_word(scope)} leaves the range on the input below"
    if len(finding.witnesses) != 2 or finding.kind == "stable":
        return "the label changes near a row" if finding.kind == "stable" else "the property does not hold"
    first, second = finding.witnesses
    apart = _differing(first, second)
    old, new = first.output or first.scores or [], second.output or second.scores or []
    if finding.kind == "monotone" and len(old) > 2 and any(map(lt, old, new)) and any(map(gt, old, new)):
        what = f"some {scope.outputs_note} rise and others fall"
    elif first.label != second.label:
        what = f"the label goes from {value_text(first.label)} to {value_text(second.label)}"
    elif len(old) == 1 and old != new:
        what = f"the {_output_word(scope)} {'rises' if new > old else 'falls'}"
    else:
        what = f"the {scope.outputs_note if old != new else 'raw scores'} change"
    if len(apart) != 1:
        return f"{what} between the two inputs below"
    values = [value_text(own.input[apart[0]]) for own in (first, second)]
    return f"{what} when {spell(apart[0])} goes from {values[0]} to {values[1]}"


def _output_word(scope: Coverage) -> str:
    return "probability" if scope.probabilities_of[0] else "output"


def _differing(first: Example, second: Example) -> list[str]:
    return [name for name, value in first.input.items() if value_text(value) != value_text(second.input[name])]


def details(finding: Finding) -> list[str]:
    lines = [caveat.detail for caveat in finding.caveats]
    if finding.verdict is Status.FAILS and finding.reason:
        lines.append(finding.reason)
    if finding.witnesses and finding.witnesses[0].frame is not None:
        lines.append(f"That is in a frame of {finding.witnesses[0].frame}, in whose type the model computes.")
    most = finding.largest
    if finding.rows:
        lines.append(
            f"The label changes near {counted(len(finding.rows), 'row')}{row_numbers(finding.rows, _MOST_ROWS)}."
        )
    if finding.undecided_rows:
        rows = finding.undecided_rows
        lines.append(f"Not decided for {counted(len(rows), 'row')}{row_numbers(rows)}.")
    if most is None or finding.kind == "stable":  # Its size is the count of rows above.
        return lines
    if most.upper and (most.lower or finding.verdict is not Status.HOLDS):
        bounds = largest_text(most.lower, most.upper, most.exact)
        lines.append(f"Largest {_SIZES.get(finding.kind, 'violation in')} {finding.measure}: {bounds}.")
    return lines


def _finding_section(finding: Finding, scope: Coverage) -> Section:
    sentence = statement(finding, scope)
    blocks = texts(f"{sentence[0].upper()}{sentence[1:]}.")
    if finding.witnesses:
        blocks += _witness_blocks(finding, scope)
    title = f"{finding.title}, as declared" if finding.declared else finding.title
    return Section("property", title, blocks + texts(*details(finding)), status=finding.verdict.value)


def _witness_blocks(finding: Finding, scope: Coverage) -> list[Block]:
    """The values that the witnesses share; and for each, its own values and what the model gives."""
    witnesses = finding.witnesses
    first, apart = witnesses[0].input, _differing(witnesses[0], witnesses[-1])
    shared = {name: value for name, value in first.items() if name not in apart}
    blocks: list[Block] = [input_block(shared)] if shared else []
    if witnesses[0].near is not None:
        blocks.append(Text(f"near row {witnesses[0].near + 1:,} of the data, counted from 1", is_note=True))
    roles, sides = [], []
    for example in witnesses:
        values = ", ".join(f"{spell(name)} = {value_text(example.input[name])}" for name in apart)
        roles.append(f"with {values}:" if values else "gives")
        sides.append({key: own for key, own in vars(example).items() if own is not None})
    classes = [scope.probabilities_of[0]] * len(sides)
    raw = "raw score" in finding.measure and len(witnesses[0].scores or ()) > 1  # Their outputs may move otherwise.
    return [*blocks, answers_block(sides, roles, classes, raw, _digits_of_excess(finding))]


def _digits_of_excess(finding: Finding) -> int:
    """So many that an output outside a range does not read as the range's end."""
    if finding.kind != "within":
        return 0
    if finding.largest is None or not finding.largest.lower:
        return ALL_DIGITS
    excess, outputs = finding.largest.lower, finding.witnesses[0].output or ()
    return max((digits_apart(own, own + way * excess / 2) for own in outputs for way in (-1, 1)), default=0)


def span_text(span: Span) -> str:
    """What is proved is rounded outwards, and what is reached inwards."""
    least, greatest = span.least, span.greatest
    digits = digits_apart(least.upper, greatest.lower)
    if least.exact and greatest.exact:
        return f"{at_least(settled(least.upper), digits)} to {at_most(settled(greatest.lower), digits)} (proved)"
    reached = f"{at_most(least.upper, digits)} to {at_least(greatest.lower, digits)}"
    outer = f"{at_least(least.lower, digits)} to {at_most(greatest.upper, digits)}"
    return f"reaches {reached}, and is proved to stay within {outer}"


def ranked_features(profile: Profile) -> list[tuple[str, str, str]]:
    """Each feature's name, trend and effect, the largest effect first."""
    ranked = sorted(profile.features, key=lambda own: (own.trend == "unused", -own.effect.lower if own.effect else 0))
    return [(spell(own.name), own.trend, amount_text(own.effect) if own.effect else "") for own in ranked]


def _profile_sections(profile: Profile) -> list[Section]:
    spans: list[Block] = [
        Items.of([f"{span.name}: {span_text(span)}" for span in profile.ranges + profile.score_ranges])
    ]
    if profile.rounding:
        note = (
            f"These are of exact sums, which the library's rounding can move by up to {rounded_up(profile.rounding)}."
        )
        spans.append(Text(note, is_note=True))
    title = f"Features: their trend in {profile.subject}"
    if any(own.effect for own in profile.features):
        title += ", and the most that each can move it"
    count = f"{counted(profile.unreachable_count, 'branch', 'branches')} that no input in scope reaches"
    branches = Items.of(_branch_lines(profile, _BRANCHES_ON_A_PAGE), _branch_lines(profile, _MOST_BRANCHES))
    features: list[Block] = [Table((), ranked_features(profile))]
    if not all(own.effect is None or own.effect.exact for own in profile.features):
        features.insert(0, Text("Where an effect is only bounded, the order goes by the least that it is."))
    return [
        Section("range", "Range", spans),
        Section("features", title, features),
        Section("branches", "Branches", [Text(count), branches], brief=[Text(count)]),
    ]


def _branch_lines(profile: Profile, most: int) -> list[str]:
    lines = [f"tree {own.tree}: {', '.join(own.path)}" for own in profile.unreachable[:most]]
    if profile.unreachable_count > most:
        lines.append("... --json lists more")
    return lines


def _replay_text(rows: list[dict[str, Any]] | None) -> str:
    if not rows:
        return ""
    if "skipped" in rows[0]:
        return f"skipped: {rows[0]['skipped']}"
    return f"{rows[0]['library']} agrees on {counted(len(rows), 'input')}"
