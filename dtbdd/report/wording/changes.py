"""The report on a `diff`, in the order that a reviewer needs."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context

from dtbdd.changes.diff_result import Diff, fraction_text
from dtbdd.changes.gate import Gate
from dtbdd.changes.regions import Region
from dtbdd.checkers.protocol import Verdict
from dtbdd.comparison.gap import Gap
from dtbdd.report.sections import Block, Item, Items, Place, Report, Section, Text, texts
from dtbdd.report.wording import rows as on_rows
from dtbdd.report.wording import verdicts
from dtbdd.report.wording.gaps import gap_blocks
from dtbdd.report.wording.probability import probability_section
from dtbdd.report.wording.rows import flips_text, number, percent
from dtbdd.report.wording.verdicts import headline, row_numbers
from dtbdd.report.wording.witnesses import witness_blocks
from dtbdd.text import counted

_ROLES = "old", "new"
_RULE_WIDTH = 2_000
_PATTERNS = {"noise": "; that looks like noise along the decision boundary", "shift": ", nearly all in one direction"}


def change_report(found: Diff, names: Sequence[str] = ("", "")) -> Report:
    result, changes, flipped = found.result, found.changes, found.flipped_rows or ()
    sections = [] if found.gate is None else [_gate_section(found.gate)]
    if found.skipped_rows:
        note = f"A model rejects {counted(len(found.skipped_rows), 'row')}, which the figures leave out."
        sections.append(Section("left-out", "Left out", texts(note)))
    if changes is not None:
        sections.append(on_rows.decisions_section(changes.labels, flipped, result.scope.labels_note))
        sections.append(on_rows.target_section(changes.target))
        sections.append(on_rows.segments_section(changes, len(flipped)))
        sections.append(on_rows.outputs_section(changes))
    sections.append(probability_section(found.probability))
    if found.gap is not None:
        sections.append(_worst_case_section(found, found.gap))
    sections += _detail_sections(found)
    sections.append(_record_section(found))
    models = zip(("Old", "New"), names, verdicts.models_of(result), strict=True)
    return Report(
        result.verdict.value,
        answer(found),
        sections,
        remarks=() if result.verdict is Verdict.DIFFERENT else verdicts.details(result),
        models=[verdicts.described(*own) for own in models],
    )


def _gate_section(gate: Gate) -> Section:
    lines = (f"--{own.name.replace('_', '-')} {own.limit:g} is {own.status}: {own.reason}" for own in gate.checks)
    return Section("gate", "Gate", texts(*lines), status=gate.status)


def _worst_case_section(found: Diff, gap: Gap) -> Section:
    blocks, worst = texts(_worst_case(found, gap)), gap.in_outputs
    if worst.lower and found.verdict is not Verdict.EQUIVALENT:
        blocks += witness_blocks(worst.witness, _ROLES, verdicts.models_of(found.result))
    return Section("gap", "The worst case", blocks)


def _detail_sections(found: Diff) -> list[Section]:
    """Each is open if nothing above it says more."""
    result, models = found.result, verdicts.models_of(found.result)

    def place(is_open: bool) -> Place:
        return Place.OPEN_DETAIL if is_open else Place.DETAIL

    witness: list[Block] = []
    if result.witness is not None:
        sentence = headline(result)
        witness = texts(f"{sentence[0].upper()}{sentence[1:]}:")
        witness += witness_blocks(result.witness, _ROLES, models) + texts(*verdicts.details(result))
    gaps = [] if found.gap is None else [*gap_blocks(found.gap, _ROLES, models), verdicts.bounds_picture(result)]
    return [
        Section("witness", "An input on which they differ", witness, place(not found.changes and not found.gap)),
        verdicts.causes_section(result.causes, "old to new", place(not found.flipped_rows)),
        Section("rows", "Data", [Items.of(data_lines(found))], Place.DETAIL),
        Section("extent", "Main regions of disagreement", _extent_blocks(found), place(not found.changes)),
        Section("bounds", "The largest gaps in full", gaps, Place.DETAIL),
        *verdicts.picture_sections(result, Place.DETAIL),
        verdicts.replay_section(result.replay, Place.DETAIL),
        verdicts.scope_section(result.scope, Place.DETAIL),
    ]


def _extent_blocks(found: Diff) -> list[Block]:
    blocks: list[Block] = []
    if found.share is not None:
        share = f"{100 * float(found.share):.4g}%"
        blocks += texts(f"They disagree in {share} of the cells ({fraction_text(found.share, 40)}).")
    elif found.verdict is not Verdict.EQUIVALENT:
        blocks += texts(f"There is no share of all cells: {found.no_share}.")
    blocks.append(Items([Item(_rule_text(region), [region.summary], is_rule=True) for region in found.regions]))
    if found.share or found.regions:
        blocks.append(Text("The two models' tests cut the inputs into cells, and every cell counts once.", True))
    return blocks


def _rule_text(region: Region) -> str:
    if len(region.rule) <= _RULE_WIDTH:
        return region.rule
    return f"{region.rule[:_RULE_WIDTH]}... (--json has the whole rule)"


def _record_section(found: Diff) -> Section:
    result, provenance, items = found.result, found.provenance or {}, []
    for role, key in ("Old", "left"), ("New", "right"), ("Data", "data"):
        file = provenance.get(key)
        if file and (file["path"] or file["sha256"]):
            digest = file["sha256"] or "unknown, as it is no plain file"
            items.append(Item(f"{role}: {file['path'] or ''}", [f"SHA-256 {digest}"]))
    if provenance:
        items.append(Item(f"Options: {verdicts.options_text(provenance['options'])}"))
    items.append(Item(f"Made by dtbdd {provenance.get('version', '')}, engine {result.engine}, {result.seconds:.3f} s"))
    return Section("record", "Record", [Items(items)], Place.RECORD)


def data_lines(found: Diff) -> list[str]:
    """How many rows disagree, and which are left out."""
    if found.rows is None:
        return []
    lines = [f"{len(found.rows):,} of {found.rows_checked:,} rows disagree{row_numbers(found.rows)}"]
    if found.flipped_rows is not None and found.flipped_rows != found.rows:
        lines.append(f"{len(found.flipped_rows):,} get another label, and the others only other scores")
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
    result, changes, flipped = found.result, found.changes, len(found.flipped_rows or ())
    if result.verdict is not Verdict.DIFFERENT or not changes or not (changes.labels or changes.moves):
        return headline(result, "at least one input")
    rows = (found.rows_checked or 0) - len(found.skipped_rows)
    if not found.rows:
        return f"the models agree on all {counted(rows, 'row')} of the data, but differ on other inputs"
    if changes.labels and flipped:
        text = flips_text(changes.labels, flipped, result.scope.labels_note)
        if not found.segments:
            return text + _PATTERNS.get(changes.pattern or "", "")
        first = found.segments[0]
        share = "all" if first.flipped == flipped else percent(first.flipped / flipped)
        return f"{text}, {share} of them where {first.rule}"
    which = f"{len(found.rows):,} of {counted(rows, 'row')}" if len(found.rows) < rows else "every row"
    moved = f"the models disagree on {which}"
    if (moves := changes.moves) and moves.largest_size:
        typical = f"typically by {number(moves.median_size)} and " if 2 * len(found.rows) > rows else ""
        moved = f"the {moves.of} moves for {which}, {typical}at most by {number(moves.largest_size)}"
    return f"{flips_text(changes.labels, 0, result.scope.labels_note)}, but {moved}" if changes.labels else moved


def _worst_case(found: Diff, gap: Gap) -> str:
    worst = gap.output or gap
    moves = found.changes and found.changes.moves
    what = "raw score" if worst.before_link else moves.of if moves else "output"
    where = "Over all inputs in scope, however unlikely,"
    if worst.radius is not None and worst.row is not None:
        where = f"Near the rows, with each number moving by up to {100 * worst.radius:g}% of its column's quantiles,"
    size = f"by at most {_rounded_up(worst.upper)}, which is proved"
    assumed = f" That assumes {'; '.join(gap.assumes)}." if gap.assumes else ""
    if not worst.upper:
        return f"{where} the {what} is proved to stay the same, before the libraries' rounding.{assumed}"
    if found.verdict is Verdict.EQUIVALENT:
        return f"{where} the {what} moves {size}. The libraries' own rounding comes on top.{assumed}"
    if not worst.exact:
        size = f"by as much as {number(worst.lower)}, and provably by no more than {_rounded_up(worst.upper)}"
    near = "" if worst.row is None else f", near row {worst.row + 1:,},"
    which = "the worst" if worst.exact else "the worst that was found"
    shown = f" This input{near} is {which}:" if worst.lower else ""
    return f"{where} the {what} moves {size}.{assumed}{shown}"


def _rounded_up(bound: float) -> str:
    if 1000 <= bound < 1e15:
        return number(math.ceil(bound))
    return number(float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(bound))))
