"""A report for the terminal."""

from collections.abc import Iterable, Iterator, Sequence

from dtbdd.report.sections import Answers, Block, Input, Items, Place, Report, Section, Table, Text
from dtbdd.text import printable

_WIDTH, _MOST_FEATURES, _MOST_STEPS, _WIDEST_COLUMN = 108, 200, 16, 40


def as_text(report: Report) -> str:
    lines = [f"{report.verdict.upper()}: {report.headline}"]
    models = [f"{role.lower()}: {printable(name)}" for role, name, _ in report.models if name]
    lines += _indented([*models, *block_lines(report.evidence), *report.remarks])
    lines += section_lines(report.sections)
    if report.footer:
        lines += "", report.footer
    return "\n".join(lines)


def section_lines(sections: Iterable[Section]) -> list[str]:
    """Each section after an empty line."""
    lines: list[str] = []
    for section in sections:
        body = block_lines(section.blocks)
        if body and section.place is not Place.RECORD:
            title = f"{section.title}: {section.status.upper()}" if section.status else section.title
            lines += "", title, *_indented(body)
    return lines


def block_lines(blocks: Iterable[Block]) -> list[str]:
    lines: list[str] = []
    for block in blocks:
        match block:
            case Text():
                lines.append(block.text)
            case Items():
                lines += _items(block)
            case Table():
                lines += _table(block)
            case Input():
                lines += _input(block)
            case Answers():
                lines += _answers(block)
    return lines


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _items(block: Items) -> Iterator[str]:
    for place, item in enumerate(block.brief or block.items, 1):
        number = f"{place}. " if block.numbered else ""
        yield number + item.text
        indent = " " * max(len(number), 2)
        yield from (indent + line for line in item.below)


def _table(block: Table) -> Iterator[str]:
    rows = [block.head, *block.rows] if block.head else block.rows
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    align = str.rjust if block.of_counts else str.ljust
    for first, *rest in rows:
        yield "   ".join([first.ljust(widths[0]), *map(align, rest, widths[1:])]).rstrip()


def _input(block: Input) -> list[str]:
    values = _shortened([f"{name} = {value}" for name, value in block.values], _MOST_FEATURES, block.unlisted)
    is_cut = len(block.values) > _MOST_FEATURES or block.unlisted
    if block.zeros:
        values.append("all others 0")
    lines = ["input "]
    for value in values or ["any"]:
        if len(lines[-1]) + len(value) > _WIDTH and lines[-1].endswith(","):
            lines.append(" " * 6)
        lines[-1] += f" {value},"
    lines[-1] = lines[-1].removesuffix(",")
    if is_cut:
        lines.append("       --json has all of its values")
    return lines


def _answers(block: Answers) -> Iterator[str]:
    width = min(max(5, *(len(answer.who) for answer in block.answers)), _WIDEST_COLUMN)
    for answer in block.answers:
        yield f"{answer.who:<{width}}  {answer.summary}"
        if answer.path:
            yield " " * width + "  path: " + ", ".join(_shortened(answer.path, _MOST_STEPS))


def _shortened(items: Sequence[str], most: int, unlisted: int = 0) -> list[str]:
    """Without the middle, if they are more than `most`."""
    if len(items) <= most and not unlisted:
        return list(items)
    return [*items[: most // 2], f"... {len(items) + unlisted - most:,} more ...", *items[-(most // 2) :]]
