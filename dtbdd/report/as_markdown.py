"""A report as a comment of one screen, in GitHub's Markdown. It has the main sections, each in brief."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dtbdd.report.contents import report_on
from dtbdd.report.markup import clip
from dtbdd.report.sections import Answers, Block, Input, Item, Items, Place, Report, Section, Table, Text
from dtbdd.text import counted, printable

_MOST_LINES = 45  # That are not empty.
_MOST_ITEMS, _MOST_ROWS, _MOST_FEATURES, _LONGEST_TEXT = 4, 8, 10, 700
_ALARMING = "exceeded", "fails", "undecided", "unknown"
# GitHub makes links, mentions and emoji of these even where they are escaped, but not in code.
_LINKS = r"[\w.+-]*@[\w./-]+", r"#\d+", r"\bGH-\d+", r"\w+://[\w./-]*", r"\bwww\.[\w./-]*", r"(?<!\w):[\w+-]+:"
_LINKED = re.compile(f"((?:{'|'.join(_LINKS)})+)", re.IGNORECASE)
# An underscore within a word, and a < before a space, mean nothing.
_SPECIAL = re.compile(r"[\\`*\[\]|~&$#]|<(?!=? )|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d*)(-(?!-\w)|[+=>]|(?<=\d)[.)](?= |$))")


def to_markdown(found: Any, names: Sequence[str] = ("", "")) -> str:
    """What `compare`, `diff` or `check` found, as a comment for a review. `names` says what to call the models.

    It returns about one screen of GitHub's Markdown. By default the models are called by their files.
    """
    return as_markdown(report_on(found, names))


def as_markdown(report: Report) -> str:
    parts = [f"### dtbdd: {report.verdict}", _paragraph(f"{report.headline[:1].upper()}{report.headline[1:]}.")]
    if models := [f"{role}: {_code(name)}" for role, name, _ in report.models if name]:
        parts.append(", ".join(models))
    parts += [*_blocks(report.evidence), *map(_paragraph, report.remarks[:_MOST_ITEMS])]
    main = [section for section in report.sections if section.place is Place.MAIN]
    left_out = []
    for section in sorted(main, key=lambda own: own.status not in _ALARMING):
        if not (body := list(_blocks(_brief(section)))):
            continue
        if sum(part.count("\n") + 1 for part in parts + body) >= _MOST_LINES:
            left_out.append(section)
            continue
        parts += (
            "#### " + _text(f"{section.title}: {section.status.upper()}" if section.status else section.title),
            *body,
        )
    if left_out:
        parts.append(_paragraph(f"Only the full report has: {'; '.join(own.title for own in left_out)}."))
    parts += (part for own in report.sections if own.place is Place.RECORD for part in _blocks(_brief(own)))
    return "\n\n".join(parts) + "\n"


def _brief(section: Section) -> Sequence[Block]:
    return section.blocks if section.brief is None else section.brief


def _blocks(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Text() if not block.is_note:
                yield _paragraph(block.text)
            case Items() if block.items:
                yield _items(block.brief or block.items, block.numbered)
            case Table() if block.rows:
                yield _table(block)
            case Input():
                yield _input(block)
            case Answers():
                yield _items([Item(f"{own.who.removesuffix(':')}: {own.summary}") for own in block.answers], False)


def _items(items: Sequence[Item], numbered: bool) -> str:
    lines = []
    for place, item in enumerate(items[:_MOST_ITEMS], 1):
        text = _code(item.text) if item.is_rule else _paragraph(item.text)
        below = f": {_text(' '.join(item.below))}" if item.below else ""
        lines.append(f"{f'{place}.' if numbered else '-'} {text}{below}")
    if len(items) > _MOST_ITEMS:
        lines.append(f"- and {len(items) - _MOST_ITEMS:,} more")
    return "\n".join(lines)


def _table(block: Table) -> str:
    width = len(block.rows[0])
    lines = [[*map(_text, block.head or [""] * width)], ["---"] + ["--:" if block.of_counts else "---"] * (width - 1)]
    for at, row in enumerate(block.rows[:_MOST_ROWS]):
        lines.append([f"**{_text(own)}**" if (at, k) in block.marked else _text(own) for k, own in enumerate(row)])
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    more = len(block.rows) - _MOST_ROWS
    return f"{table}\n\nThe full report has {counted(more, 'more row')}." if more > 0 else table


def _input(block: Input) -> str:
    values = [_code(clip(f"{name} = {value}", 120)) for name, value in block.values[:_MOST_FEATURES]]
    if more := len(block.values) - len(values) + block.unlisted + block.zeros:
        values.append(f"and {counted(more, 'more feature')}")
    return f"Input: {', '.join(values) or 'any'}"


def _one_line(text: str) -> str:
    return clip(printable(text).replace("\n", "\\n"), _LONGEST_TEXT)


def _text(text: str) -> str:
    pieces = _LINKED.split(_one_line(text))
    return "".join(f"`{own}`" if at % 2 else _SPECIAL.sub(r"\\\g<0>", own) for at, own in enumerate(pieces))


def _paragraph(text: str) -> str:
    return _BLOCK_START.sub(r"\1\\\2", _text(text).lstrip())


def _code(text: str) -> str:
    text = _one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
