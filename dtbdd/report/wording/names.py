"""What to call two models: by their files, or else by their roles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from dtbdd.report.sections import Block, Item, Items, Report, Section, Text
from dtbdd.text import MODELS, quoted

ROLES = "first", "second"
# Users' names stand in quotes and commands in backticks. Both are matched only to be passed over.
_MENTION = re.compile(rf'"(?:[^"\\]|\\.)*"|`[^`]*`|\b(?:{"|".join(MODELS)})\b')


@dataclass(frozen=True)
class Names:
    """`files` has for each model as much of its path as tells it from the other, or nothing."""

    files: Sequence[str] = ("", "")
    roles: Sequence[str] = ROLES

    @classmethod
    def of(cls, paths: Sequence[str], roles: Sequence[str] = ROLES) -> "Names":
        first, second = (PurePath(path).parts for path in paths)
        for count in range(1, max(len(first), len(second)) + 1):
            if first[-count:] != second[-count:]:
                return cls([_file_text(parts[-count:]) for parts in (first, second)], roles)
        return cls(roles=roles)

    @property
    def short(self) -> list[str]:
        """To head a line or a column."""
        return [file or role for file, role in zip(self.files, self.roles, strict=True)]

    def in_text(self, text: str) -> str:
        """`text` with these names in place of `MODELS`."""
        names = [file or f"the {role} model" for file, role in zip(self.files, self.roles, strict=True)]
        by_mention = dict(zip(MODELS, names, strict=True))
        return _MENTION.sub(lambda found: by_mention.get(found[0], found[0]), text)

    def in_report(self, report: Report) -> Report:
        return replace(
            report,
            headline=self.in_text(report.headline),
            remarks=[self.in_text(line) for line in report.remarks],
            sections=[self.in_section(section) for section in report.sections],
        )

    def in_section(self, section: Section) -> Section:
        brief = section.brief and [self._in_block(block) for block in section.brief]
        return replace(section, blocks=[self._in_block(block) for block in section.blocks], brief=brief)

    def _in_block(self, block: Block) -> Block:
        match block:
            case Text():
                return replace(block, text=self.in_text(block.text))
            case Items():
                return replace(block, items=self._in_items(block.items), brief=self._in_items(block.brief))
        return block

    def _in_items(self, items: Sequence[Item]) -> list[Item]:
        return [own._replace(text=self.in_text(own.text), below=[*map(self.in_text, own.below)]) for own in items]


def _file_text(parts: Sequence[str]) -> str:
    path = str(PurePath(*parts)) if parts else ""
    return path if path.isprintable() else quoted(path)
