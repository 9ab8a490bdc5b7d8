"""Who changes: the segments, and what was tested of the flips that they leave."""

from dtbdd.changes.data_report import DataReport
from dtbdd.changes.flip_facts import FlipFacts
from dtbdd.changes.segments import Segment
from dtbdd.report.sections import Item, Items, Section, texts
from dtbdd.report.wording.figures import number, percent, two_numbers
from dtbdd.space.values import spell
from dtbdd.text import counted

_PROVED = {
    "flips": "every input here gets another label",
    "higher": "the new raw score is higher for every input here",
    "lower": "the new raw score is lower for every input here",
    "never lower": "the new raw score is lower for no input here",
    "never higher": "the new raw score is higher for no input here",
}
_NO_RULE = "No rule of up to three conditions was found for them."
_PATTERNS = {
    "noise": "They are balanced, they all stay near the cut-off, and no group was found that moves, as with noise.",
    "few": "They are too few to search for a rule.",
    "shift": f"Nearly all go one way. {_NO_RULE}",
    "scattered": _NO_RULE,
    "unknown": "The time ran out before the search for segments ended.",
}


def segments_section(report: DataReport, flipped: int) -> Section:
    items = []
    for segment in report.segments:
        below = [_flips_text(segment, flipped), _moves_text(segment, report), _proof_text(segment)]
        items.append(Item(segment.rule, list(filter(None, below)), is_rule=True, share=segment.share))
    return Section("segments", "Segments", [Items(items, numbered=True), *texts(_remainder_text(report))])


def move_text(segment: Segment, report: DataReport) -> str:
    """A clause on what the segment's outputs do. Empty if they hardly move."""
    moves = segment.moves
    if moves is None or report.moves is None or not moves["median_size"]:
        return ""
    what = report.moves.of if moves["output"] is None else f"{report.moves.of} of {spell(moves['output'])}"
    if 2 * abs(moves["new"] - moves["old"]) < moves["median_size"]:
        return f"the {what} moves both ways, typically by {number(moves['median_size'])}"
    return "the mean {} goes from {} to {}".format(what, *two_numbers(moves["old"], moves["new"]))


def ways_text(facts: FlipFacts) -> str:
    """To follow a number of flips."""
    if facts.most == facts.rows:
        return f"{'all ' if facts.rows > 1 else ''}from {facts.direction}"
    text = f"{facts.most:,} from {facts.direction}"
    if others := facts.rows - facts.most - facts.back:
        return f"{text}, {facts.back:,} back and {others:,} between other classes"
    return f"{text} and {facts.back:,} back"


def far_text(facts: FlipFacts) -> str:
    return f"{facts.end_far:,} {'ends' if facts.end_far == 1 else 'end'} far from the cut-off" if facts.end_far else ""


def _flips_text(segment: Segment, flipped: int) -> str:
    if segment.flipped is None or segment.share is None or segment.held_out is None:
        return f"It holds {counted(segment.rows, 'row')}."
    if not segment.flipped:
        return f"None of its {counted(segment.rows, 'row')} flips."
    way = segment.direction
    if not way.endswith(" ways") or len(segment.changes) == 1:
        way = f"from {way}" if segment.changes[0]["rows"] == segment.flipped else f"mostly from {way}"
    return (
        f"{segment.flipped:,} of its {segment.rows:,} rows flip ({percent(segment.share)}), {way}. "
        f"That is {percent(segment.flipped / flipped)} of all flips. "
        f"Of its rows that were kept back to test the rule, {percent(segment.held_out)} flip."
    )


def _moves_text(segment: Segment, report: DataReport) -> str:
    if not (text := move_text(segment, report)):
        return ""
    spreads = segment.moves and segment.moves["spreads"]
    if spreads:
        times = f"{spreads:.1f}" if spreads < 10 else "over 10"
        text += f". The typical move is {times} times the spread of the other rows' moves"
    return f"{text[0].upper()}{text[1:]}."


def _proof_text(segment: Segment) -> str:
    return f"Proved: {', and '.join(_PROVED[claim] for claim in segment.proved)}." if segment.proved else ""


def _remainder_text(report: DataReport) -> str:
    facts = report.flips
    if report.pattern is None:
        return ""
    if facts is None:
        return _PATTERNS[report.pattern]
    sentences = [f"{counted(facts.rows, 'other flip' if report.segments else 'flip')}: {ways_text(facts)}."]
    if facts.end_far or facts.start_far:
        far = "one class is over three times as likely as the other"
        if facts.near is not None:
            far = "outside {} to {}".format(*two_numbers(*facts.near))
        counts = f"for {facts.end_far:,} of those, and the old one for {facts.start_far:,}"
        sentences.append(f"The new model is far from the cut-off ({far}) {counts}.")
    return " ".join([*sentences, _PATTERNS[report.pattern]])
