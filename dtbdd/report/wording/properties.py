"""What `check` found, in words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dtbdd.checkers.result import Coverage
from dtbdd.properties.findings import Amount, Checked, Example, Finding, Profile, Span, Status
from dtbdd.report.wording.verdicts import everywhere, output_text, rounded_up, row_numbers, scope_lines, value_text
from dtbdd.space.values import spell
from dtbdd.text import counted

_SIZES = {"ignores": "effect on", "monotone": "violation in", "within": "excess of"}
_MOST_FEATURES, _MOST_BRANCHES, _MOST_ROWS, _WIDTH = 40, 10, 40, 110


def amount_text(amount: Amount) -> str:
    if amount.exact:
        return f"{amount.lower:.7g}"
    return f"{amount.lower:.7g} to {amount.upper:.7g}"


def headline(checked: Checked) -> str:
    """What the verdict means, without the verdict's own word."""
    count, words = len(checked.properties), ("property", "properties")
    words = ("declared constraint", "declared constraints") if checked.profile else words
    if not count:
        return "no property was asked for, and no monotone constraint is stored with the model"
    if checked.verdict is Status.HOLDS:
        return f"{counted(count, *words)}{_tolerances(checked.properties)} {everywhere(_whole_scope(checked))}"
    titles = [own.title for own in checked.properties if own.verdict is checked.verdict]
    line = f"{len(titles):,} of {counted(count, *words)}: {'; '.join(titles)}"
    return f"{line} ({checked.reason})" if checked.verdict is Status.UNKNOWN else line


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


def verdict_word(checked: Checked) -> str:
    return checked.verdict.value if checked.properties else "profile"


def statement(finding: Finding) -> str:
    if finding.verdict is Status.UNKNOWN:
        return f"not decided, as {finding.reason}: {finding.claim}"
    if finding.verdict is Status.FAILS:
        return f"refuted: {finding.claim}"
    return f"proved: {finding.claim}{_tolerances([finding]).removesuffix(',')}"


def details(finding: Finding) -> list[str]:
    lines = [caveat.detail for caveat in finding.caveats]
    if finding.verdict is Status.FAILS and finding.reason:
        lines.append(finding.reason)
    if finding.witnesses and finding.witnesses[0].frame is not None:
        lines.append(f"That is in a frame of {finding.witnesses[0].frame}, in whose type the pipeline computes.")
    most = finding.largest
    if finding.rows:
        lines.append(
            f"The label changes near {counted(len(finding.rows), 'row')}{row_numbers(finding.rows, _MOST_ROWS)}."
        )
    if finding.undecided_rows:
        rows = finding.undecided_rows
        lines.append(f"Not decided for {counted(len(rows), 'row')}{row_numbers(rows)}.")
    if (
        finding.kind in _SIZES
        and most is not None
        and most.upper
        and (most.lower or finding.verdict is not Status.HOLDS)
    ):
        bounds = f"{most.lower:.7g} (proved)" if most.exact else f"at least {most.lower:.7g}, at most {most.upper:.7g}"
        lines.append(f"Largest {_SIZES[finding.kind]} {finding.measure}: {bounds}.")
    return lines


def outcome_text(example: Example) -> str:
    return output_text({key: own for key, own in vars(example).items() if own is not None})


def witness_parts(finding: Finding) -> tuple[list[str], list[tuple[str, str]]]:
    """The values that the witnesses share; and for each, its own values and what the model gives."""
    first, last = finding.witnesses[0].input, finding.witnesses[-1].input
    apart = [name for name in first if value_text(first[name]) != value_text(last[name])]

    def values(example: Example, names: Sequence[str]) -> list[str]:
        return [f"{spell(name)} = {value_text(example.input[name])}" for name in names]

    shared = values(finding.witnesses[0], [name for name in first if name not in apart])
    return shared, [(", ".join(values(own, apart)), outcome_text(own)) for own in finding.witnesses]


def near_text(finding: Finding) -> str:
    near = finding.witnesses[0].near
    return "" if near is None else f"near row {near + 1:,} of the data, counted from 1"


def _witness_lines(finding: Finding) -> list[str]:
    shared, each = witness_parts(finding)
    rest = len(shared) - _MOST_FEATURES
    shared = shared[:_MOST_FEATURES] + [f"and {rest:,} more, which --json lists"] * (rest > 0)
    lines = ["input"] if shared else []
    for value in shared:
        if len(lines[-1]) + len(value) > _WIDTH and lines[-1].endswith(","):
            lines.append(" " * 5)
        lines[-1] += f" {value},"
    lines = [*lines[:-1], *(line.removesuffix(",") for line in lines[-1:])]
    lines += [f"      {near}" for near in [near_text(finding)] if near]
    return lines + [f"with  {values}: {outcome}" if values else f"gives {outcome}" for values, outcome in each]


def span_text(span: Span) -> str:
    if span.least.exact and span.greatest.exact:
        return f"{span.least.upper:.7g} to {span.greatest.lower:.7g} (proved)"
    outer = f"{span.least.lower:.7g} to {span.greatest.upper:.7g}"
    return f"reaches {span.least.upper:.7g} to {span.greatest.lower:.7g}, and is proved to stay within {outer}"


def ranked_features(profile: Profile) -> list[tuple[str, str, str]]:
    """Each feature's name, trend and effect, the largest effect first."""
    ranked = sorted(profile.features, key=lambda own: (own.trend == "unused", -own.effect.lower if own.effect else 0))
    return [(spell(own.name), own.trend, amount_text(own.effect) if own.effect else "") for own in ranked]


def rounding_note(profile: Profile) -> str:
    note = f"These are of the exact sums. The library's rounding can move a sum by up to {profile.rounding:.3g}."
    return note * bool(profile.rounding)


def branches_text(profile: Profile) -> str:
    return f"{counted(profile.unreachable_count, 'branch', 'branches')} that no input in scope reaches"


def _profile_lines(profile: Profile) -> list[str]:
    lines = ["", "Range"] * bool(profile.ranges)
    lines += [f"  {span.name}: {span_text(span)}" for span in (*profile.ranges, *profile.score_ranges)]
    lines += [f"  {note}" for note in [rounding_note(profile)] if note]
    rows = ranked_features(profile)
    most = ", and the most that each can move it" * any(own.effect for own in profile.features)
    lines += ["", f"Features: their trend in {profile.subject}{most}"]
    width = min(max((len(name) for name, _, _ in rows), default=0), 40)
    lines += [f"  {name:<{width}}  {trend:<7}  {effect}".rstrip() for name, trend, effect in rows]
    lines += ["", branches_text(profile)]
    lines += [f"  tree {own.tree}: {', '.join(own.path)}" for own in profile.unreachable[:_MOST_BRANCHES]]
    return lines + ["  ... --json lists more"] * (profile.unreachable_count > _MOST_BRANCHES)


def replay_text(rows: list[dict[str, Any]]) -> str:
    if "skipped" in rows[0]:
        return f"skipped: {rows[0]['skipped']}"
    return f"{rows[0]['library']} agrees on {counted(len(rows), 'input')}"


def checked_text(checked: Checked) -> str:
    lines = [f"{verdict_word(checked).upper()}: {headline(checked)}"]
    for finding in checked.properties:
        lines += ["", f"{finding.title}{', as declared' * finding.declared}: {finding.verdict}"]
        own = [statement(finding)[:1].upper() + statement(finding)[1:] + "."]
        own += _witness_lines(finding) if finding.witnesses else []
        lines += [f"  {line}" for line in own + details(finding)]
    lines += _profile_lines(checked.profile) if checked.profile else []
    lines += ["", "Replay", f"  {replay_text(checked.replay)}"] if checked.replay else []
    return "\n".join([*lines, *scope_lines(checked.scope), "", f"{checked.seconds:.3f} s"])
