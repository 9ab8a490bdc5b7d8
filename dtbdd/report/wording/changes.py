"""The report on a `diff`, in the order that a reviewer needs."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context

from dtbdd.changes.data_report import DataReport
from dtbdd.changes.diff_result import Diff, fraction_text
from dtbdd.changes.gate import Check, Gate
from dtbdd.changes.regions import Region
from dtbdd.checkers.protocol import Verdict
from dtbdd.comparison.gap import Gap
from dtbdd.report.sections import Block, Item, Items, Place, Report, Section, Text, texts
from dtbdd.report.wording import rows as on_rows
from dtbdd.report.wording import verdicts
from dtbdd.report.wording.figures import number, percent
from dtbdd.report.wording.gaps import gap_blocks
from dtbdd.report.wording.groups import groups_section, target_section
from dtbdd.report.wording.names import Names
from dtbdd.report.wording.probability import probability_section
from dtbdd.report.wording.rows import flips_text
from dtbdd.report.wording.segments import far_text, move_text, segments_section, ways_text
from dtbdd.report.wording.verdicts import row_numbers
from dtbdd.report.wording.witnesses import witness_blocks
from dtbdd.space.values import spell
from dtbdd.study.provenance import path_of
from dtbdd.text import counted

_ROLES = "old", "new"
_RULE_WIDTH = 2_000


def change_report(found: Diff, paths: Sequence[str] = ("", "")) -> Report:
    result, changes, flipped = found.result, found.changes, found.flipped_rows or ()
    paths = [path or path_of(found.provenance, side) for path, side in zip(paths, verdicts.SIDES, strict=True)]
    names = Names.of(paths, _ROLES)
    sections = [] if found.gate is None else [_gate_section(found.gate)]
    if found.skipped_rows:
        sections.append(Section("left-out", "Left out", texts(_left_out_text(found))))
    if changes is not None:
        sections.append(on_rows.decisions_section(changes.labels, flipped, result.scope.labels_note))
        sections.append(segments_section(changes, len(flipped)))
        sections.append(groups_section(changes))
        sections.append(target_section(changes.target, changes.groups))
        sections.append(on_rows.outputs_section(changes))
    sections.append(probability_section(found.probability))
    if found.gap is not None:
        sections.append(_worst_case_section(found, found.gap, _heads(names)))
    sections += _detail_sections(found, names)
    models = zip(("Old", "New"), paths, verdicts.models_of(result), strict=True)
    details = () if result.verdict is Verdict.DIFFERENT else verdicts.details(result)
    report = Report(
        result.verdict.value,
        answer(found),
        sections,
        remarks=[*filter(None, [found.unfit]), *details],
        models=[verdicts.described(*own) for own in models],
        footer=f"Engine: {result.engine}, {result.seconds:.3f} s",
        tone=_tone(found),
    )
    return names.in_report(report)


def _heads(names: Names) -> list[str]:
    """The tables speak of old and new, so a witness has those words too."""
    return [f"{role} ({file})" if file else role for role, file in zip(names.roles, names.files, strict=True)]


def _tone(found: Diff) -> str:
    """No banner is green above a gate that did not pass, or above rows that change."""
    if found.verdict is not Verdict.EQUIVALENT:
        return ""
    if found.gate is not None and found.gate.status != "passed":
        return found.gate.status
    return "unknown" if found.rows or _unanswered(found) else ""


def _left_out_text(found: Diff) -> str:
    text = f"A model rejects {counted(len(found.skipped_rows), 'row')}{row_numbers(found.skipped_rows, 8)}"
    return f"{text}, which the figures leave out."


def _gate_section(gate: Gate) -> Section:
    def line(check: Check) -> str:
        where = "" if check.column is None else f" by {spell(check.column)}"
        status = "met" if check.status == "passed" else check.status  # A limit that "is passed" reads as exceeded.
        return f"--{check.name.replace('_', '-')} {check.limit:g}{where} is {status}: {check.reason}"

    return Section("gate", "Gate", texts(*map(line, gate.checks)), status=gate.status)


def _worst_case_section(found: Diff, gap: Gap, heads: Sequence[str]) -> Section:
    sentence, worst = _worst_case(found, gap), gap.in_outputs
    blocks = texts(sentence)
    if worst.lower and found.verdict is not Verdict.EQUIVALENT:
        near = "" if worst.row is None else f", near row {worst.row + 1:,},"
        blocks = texts(f"{sentence} This input{near} is the worst{'' if worst.exact else ' that was found'}:")
        blocks += witness_blocks(worst.witness, heads, gap.scope, raw=worst.before_link)
    return Section("gap", "The worst case", blocks, brief=texts(sentence) if found.changes else None)


def _detail_sections(found: Diff, names: Names) -> list[Section]:
    """Each is open if nothing above it says more."""
    result, heads = found.result, _heads(names)

    def place(is_open: bool) -> Place:
        return Place.OPEN_DETAIL if is_open else Place.DETAIL

    witness: list[Block] = []
    if result.witness is not None:
        sentence = verdicts.bare_headline(result, "this input")
        witness = texts(f"{sentence[0].upper()}{sentence[1:]}:")
        witness += witness_blocks(result.witness, heads, result.scope) + texts(*verdicts.details(result))
    gaps = [] if found.gap is None else [*gap_blocks(found.gap, heads), verdicts.bounds_picture(result)]
    causes = verdicts.causes_section(result.causes, Names(roles=_ROLES), place(not found.flipped_rows))
    return [
        Section("witness", "An input on which they differ", witness, place(not found.changes and not found.gap)),
        causes,
        Section("rows", "Data", [Items.of(data_lines(found))], Place.DETAIL),
        Section("extent", "Main regions of disagreement", _extent_blocks(found), place(not found.changes)),
        Section("bounds", "The largest gaps in full", gaps, Place.DETAIL),
        *verdicts.picture_sections(result, Place.DETAIL, _ROLES),
        verdicts.replay_section(result, names, Place.DETAIL),
        verdicts.scope_section(result.scope, Place.DETAIL),
    ]


def _extent_blocks(found: Diff) -> list[Block]:
    blocks: list[Block] = []
    if found.share is not None:
        share = f"{100 * float(found.share):.4g}%"
        blocks += texts(f"They disagree in {share} of the cells ({fraction_text(found.share, 40)}).")
    elif found.verdict is not Verdict.EQUIVALENT:
        blocks += texts(f"There is no total share of cells that differ: {found.no_share}.")
    regions = [region for region in found.regions if region.rows is None or region.rows > 1]
    blocks.append(Items([Item(_rule_text(region), [region.summary], is_rule=True) for region in regions]))
    if found.share or regions:
        blocks.append(Text("The two models' tests cut the inputs into cells, and every cell counts once.", True))
    return blocks


def _rule_text(region: Region) -> str:
    if len(region.rule) <= _RULE_WIDTH:
        return region.rule
    return f"{region.rule[:_RULE_WIDTH]}... (--json has the whole rule)"


def data_lines(found: Diff) -> list[str]:
    """How many rows disagree, and which are left out."""
    if found.rows is None:
        return []
    lines = [f"{len(found.rows):,} of {found.rows_checked:,} rows disagree{row_numbers(found.rows)}"]
    if found.flipped_rows is not None and found.flipped_rows != found.rows:
        lines.append(f"{len(found.flipped_rows):,} get another label, and the others only other outputs")
    if skipped := found.skipped_rows:
        lines.append(f"{len(skipped):,} are rejected by a model, and left out{row_numbers(skipped)}")
    if empty := found.empty_lines:
        lines.append(f"The table has {counted(len(empty), 'line')} with only empty fields, from line {empty[0]:,}")
    if found.changes and (outside := found.changes.outside):
        why = "lie outside your domain, and count here but not for the verdict"
        lines.append(f"{len(outside):,} {why}{row_numbers(outside)}")
    if found.rows and found.verdict is Verdict.EQUIVALENT:
        lines.append("Those that disagree lie outside the scope below, so the verdict does not cover them.")
    return lines


def answer(found: Diff) -> str:
    return _what_changes(found) + verdicts.level_text(found.result)


def _what_changes(found: Diff) -> str:
    result, changes, unanswered = found.result, found.changes, _unanswered(found)
    if result.verdict is not Verdict.DIFFERENT:
        text = verdicts.bare_headline(result, "at least one input") + _outside_the_scope(found)
        return f"{text}; but {unanswered}" if unanswered else text
    if not changes or not (changes.labels or changes.moves):
        return unanswered or verdicts.bare_headline(result, "at least one input")
    rows = (found.rows_checked or 0) - len(found.skipped_rows)
    if found.rows:
        text = _what_rows_get(found, changes, rows)
        return f"{unanswered}; of those that both take, {text[0].lower()}{text[1:]}" if unanswered else text
    agree = "give the same label to" if "score" not in result.scope.compared else "agree on"
    if changes.labels and changes.labels.within_margin:
        agree = "agree, but for labels within the margin, on"
    if unanswered:
        return f"{unanswered}; they {agree} the {counted(rows, 'row')} that both take"
    which = f"all {counted(rows, 'row')} of the data"
    if found.skipped_rows:
        which = f"the {rows:,} of the data's {found.rows_checked:,} rows that both take"
    return f"the models {agree} {which}, but differ on other inputs{_who_moves(changes)}"


def _unanswered(found: Diff) -> str:
    """A clause on the rows that only one model takes, if there are any."""
    by_old, by_new = found.changes.unanswered if found.changes else (0, 0)
    if not by_old + by_new:
        return ""
    (role, other), count = (_ROLES[::-1], by_new) if by_new else (_ROLES, by_old)
    text = f"the {role} model rejects {count:,} of the data's {counted(found.rows_checked or 0, 'row')}"
    text += f", which the {other} one answers"
    return f"{text}, and answers {by_old:,} that the old one rejects" if by_old and by_new else text


def _what_rows_get(found: Diff, changes: DataReport, rows: int) -> str:
    """Of so many `rows` that both models take, if some disagree."""
    assert found.rows is not None
    result, flipped = found.result, len(found.flipped_rows or ())
    if changes.labels and flipped:
        return flips_text(changes.labels, flipped, result.scope.labels_note) + _who_flips(changes, flipped)
    which = f"{len(found.rows):,} of {counted(rows, 'row')}" if len(found.rows) < rows else "every row"
    moved = f"the models disagree on {which}"
    if (moves := changes.moves) and moves.largest_size:
        typical = f"typically by {number(moves.median_size)} and " if 2 * len(found.rows) > rows else ""
        moved = f"the {moves.of} moves for {which}, {typical}at most by {number(moves.largest_size)}"
    moved += _who_moves(changes)
    return f"{flips_text(changes.labels, 0, result.scope.labels_note)}, but {moved}" if changes.labels else moved


def _outside_the_scope(found: Diff) -> str:
    if found.verdict is Verdict.DIFFERENT or not found.rows:
        return ""
    count, what = len(found.flipped_rows or found.rows), "another label" if found.flipped_rows else "other outputs"
    return f", but outside the scope {counted(count, 'row')} of the data {'gets' if count == 1 else 'get'} {what}"


def _who_flips(changes: DataReport, flipped: int) -> str:
    if changes.segments and (first := changes.segments[0]).flipped:
        text = f", {'all' if first.flipped == flipped else percent(first.flipped / flipped)} of them where {first.rule}"
        return f"{text}; there {move}" if (move := move_text(first, changes)) else text
    if changes.flips is None:
        return ""
    far = far_text(changes.flips)
    return f", {ways_text(changes.flips)}{f'; {far}' if far else ''}{_who_moves(changes)}"


def _who_moves(changes: DataReport) -> str:
    if changes.segments and (move := move_text(changes.segments[0], changes)):
        return f"; where {changes.segments[0].rule}, {move}"
    return ""


def _worst_case(found: Diff, gap: Gap) -> str:
    worst = gap.output or gap
    moves = found.changes and found.changes.moves
    what = "raw score" if worst.before_link else moves.of if moves else "output"
    where = "Over all inputs in scope, however unlikely,"
    if worst.radius is not None and worst.row is not None:
        where = f"Near the rows, with each number moving by up to {100 * worst.radius:g}% of its column's quantiles,"
    upper = _rounded_up(min(worst.upper, 1.0) if what.startswith("probability") else worst.upper)
    if what == "output" and gap.scope.outputs_note == "probabilities":
        what = "probability"
    assumed = f" That assumes {'; '.join(gap.assumes)}." if gap.assumes else ""
    if not worst.upper:
        return f"{where} the {what} is proved to stay the same, before the libraries' rounding.{assumed}"
    if found.verdict is Verdict.EQUIVALENT:
        size = f"by at most {upper}, which is proved"
        return f"{where} the {what} moves {size}. The libraries' own rounding comes on top.{assumed}"
    if worst.exact:
        size = f"by as much as {upper}, and provably by no more"
    else:
        size = f"by as much as {number(worst.lower)}, and provably by no more than {upper}"
    return f"{where} the {what} moves {size}.{assumed}"


def _rounded_up(bound: float) -> str:
    if 1000 <= bound < 1e15:
        return number(math.ceil(bound))
    return number(float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(bound))))
