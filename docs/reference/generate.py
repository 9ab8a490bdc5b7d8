"""Write commands.md and python.md from the help texts and the docstrings. `make reference` runs this.

Nothing here asks click or Python to format anything, so the pages are the same under all their versions.
"""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import dtbdd
import dtbdd.testing
import ensembles
from dtbdd.cli.help import Command
from dtbdd.cli.main import COMMANDS, command_named

NOTICE = "<!-- Written by `make reference`. Edit the code, not this page. -->"
# Users get the other classes from functions, and never call them.
CONSTRUCTED = dtbdd.Domain, ensembles.Majority


def commands_page() -> str:
    commands = {name: command_named(name) for name in COMMANDS}
    shared = shared_options(list(commands.values()))
    blocks = [NOTICE, "# Commands", ", ".join(f"[{name}](#{name})" for name in commands)]
    for name, command in commands.items():
        blocks += command_section(name, command, shared)
    blocks.append("## Shared options")
    for heading, options in shared.items():
        blocks += [f"### {heading}", "\n".join(map(option_line, options))]
    return "\n\n".join(blocks) + "\n"


def options_of(command: Command) -> Iterator[tuple[str, click.Option]]:
    """Each option with its heading, in the order of `--help`."""
    for heading, options in command.option_groups(click.Context(command, help_option_names=[])).items():
        for option in options:
            yield heading, option


def shared_options(commands: list[Command]) -> dict[str, list[click.Option]]:
    """By heading, the options that several commands have in the same words. Of a flag's wordings, the commonest."""
    everywhere = [pair for command in commands for pair in options_of(command)]
    uses = Counter(option_line(option) for _, option in everywhere)
    shared: dict[str, list[click.Option]] = {}
    listed = set()
    for heading, option in everywhere:
        most = max(uses[option_line(other)] for _, other in everywhere if other.opts == option.opts)
        if most > 1 and uses[option_line(option)] == most and flag(option) not in listed:
            listed.add(flag(option))
            shared.setdefault(heading, []).append(option)
    return shared


def command_section(name: str, command: Command, shared: dict[str, list[click.Option]]) -> list[str]:
    arguments = [own.metavar or own.name.upper() for own in command.params if isinstance(own, click.Argument)]
    own_lines = [option_line(option) for _, option in options_of(command)]
    mentions = []
    for heading, options in shared.items():
        taken = [option for option in options if option_line(option) in own_lines]
        for option in taken:
            own_lines.remove(option_line(option))
        link = f"(#{heading.lower().replace(' ', '-')})"
        if taken == options:
            mentions.append(f"all of [{heading}]{link}")
        else:
            mentions += [f"[`{flag(option)}`]{link}" for option in taken]
    return [
        f"## {name}",
        f"`dtbdd {' '.join([name, *arguments])}`",
        inspect.cleandoc(command.help),
        "\n".join(["```sh", *command.examples, "```"]),
        "\n".join([*own_lines, f"- Shared: {', '.join(mentions)}."]),
    ]


def flag(option: click.Option) -> str:
    return max(option.opts, key=len)


def option_line(option: click.Option) -> str:
    usage = ", ".join(option.opts + option.secondary_opts)
    if not option.is_flag:
        usage += f" {placeholder(option)}"
    words = option.help.split()
    if option.required:
        words.append("Required.")
    if option.show_default:
        words.append(f"Default: {option.default}.")
    return f"- `{usage}`: {' '.join(words)}"


def placeholder(option: click.Option) -> str:
    if option.metavar:
        return option.metavar
    if isinstance(option.type, click.Choice):
        return "|".join(option.type.choices)
    return "N" if isinstance(option.type, click.types.IntParamType) else "X"


def python_page() -> str:
    introduction = (
        "[What all functions share](../reference.md#in-python) is in the index. "
        "The estimators of `dtbdd.learn` are under [learning](../learning.md)."
    )
    blocks = [NOTICE, "# Python", introduction]
    for module in dtbdd, ensembles, dtbdd.testing:
        blocks.append(f"## {module.__name__}")
        for name in sorted(module.__all__, key=str.lower):
            member = getattr(module, name)
            blocks.append(f"### {name}")
            if not inspect.isclass(member) or member in CONSTRUCTED:
                blocks.append(f"`{module.__name__}.{name}({', '.join(parameters(member))})`")
            blocks.append(inspect.cleandoc(member.__doc__))
    return "\n\n".join(blocks) + "\n"


def parameters(member: Any) -> Iterator[str]:
    """The parts of a signature, without annotations."""
    fields = dataclasses.fields(member) if dataclasses.is_dataclass(member) else ()
    factories = {own.name: own.default_factory for own in fields if own.default_factory is not dataclasses.MISSING}
    by_keyword = False
    for name, parameter in inspect.signature(member).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not by_keyword:
            by_keyword = True
            yield "*"
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"**{name}"
        elif parameter.default is parameter.empty:
            yield name
        elif name in factories:
            yield f"{name}={factories[name]()!r}"
        else:
            yield f"{name}={parameter.default!r}"


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        Path(__file__).with_name(file_name).write_text(page(), encoding="utf-8", newline="\n")
