"""`dtbdd diff --git`: the arguments that git gives an external diff driver."""

import re
from typing import NamedTuple

import click

from dtbdd.cli.help import Command
from dtbdd.errors import UsageError
from dtbdd.text import counted
from dtbdd.trees.model import Model

_HASH_AND_MODE = re.compile(r"\. \.|[0-9a-f]{7,64} [0-7]{6}")


class GitChange(NamedTuple):
    """One file as git sees it. `files` holds its old and new content, or None for a side that does not exist."""

    paths: tuple[str, str]
    files: tuple[str | None, str | None]

    @property
    def names(self) -> tuple[str, str]:
        return f"a/{self.paths[0]}", f"b/{self.paths[1]}"

    @property
    def status(self) -> str:
        if None in self.files:
            return "deleted" if self.files[0] else "added" if self.files[1] else "unmerged"
        return "modified" if self.paths[0] == self.paths[1] else "renamed"

    @property
    def heading(self) -> str:
        renamed = f"\nrenamed from {self.paths[0]} to {self.paths[1]}" if self.status == "renamed" else ""
        return f"dtbdd diff {' '.join(self.names)}{renamed}"

    def to_dict(self) -> dict[str, str]:
        return {"status": self.status, "old_path": self.paths[0], "new_path": self.paths[1]}

    def in_own_names(self, message: str) -> str:
        """`message` without the names of git's temporary files."""
        for file, name in zip(self.files, self.names, strict=True):
            message = re.sub(f"^{re.escape(file)}(?=: )", name.replace("\\", r"\\"), message) if file else message
        return message


class DriverCommand(Command):
    """With --git, git's arguments are taken off the end before any is mistaken for an option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--git" in args and not {"-h", "--help"} & set(args):
            args, change = _split(args)
            ctx.meta["git"] = change
            args = [*args, "--", *(file or "" for file in change.files)]
        return super().parse_args(ctx, args)


def _split(arguments: list[str]) -> tuple[list[str], GitChange]:
    """Git adds a path, then each side's file, hash and mode; and for a rename, the new path and its own words."""
    for count in 7, 8, 9:
        own = arguments[-count:]
        if len(arguments) > count and all(_HASH_AND_MODE.fullmatch(" ".join(own[at : at + 2])) for at in (2, 5)):
            old, new = (None if own[at + 2] == "." else own[at] for at in (1, 4))
            return arguments[:-count], GitChange((own[0], own[7] if count > 7 else own[0]), (old, new))
    if arguments[-1] == "--git":
        raise UsageError("--git takes the arguments that git gives an external diff driver: a path, and both files")
    return arguments[:-1], GitChange((arguments[-1], arguments[-1]), (None, None))  # An unmerged path comes alone.


def model_summary(model: Model) -> str:
    sizes = zip(
        (len(model.nodes.roots), model.size, len(model.feature_names)), ("tree", "split", "feature"), strict=True
    )
    kind = "a regressor" if model.classes is None else counted(len(model.classes), "class", "classes")
    return ", ".join(filter(None, [model.source, kind, *(counted(*size) for size in sizes)]))
