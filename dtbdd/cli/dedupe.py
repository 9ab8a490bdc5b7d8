"""`dtbdd dedupe`"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from dtbdd.cli.options import input_files, json_option, reading_options, scope_options
from dtbdd.cli.output import show, show_json
from dtbdd.text import counted

if TYPE_CHECKING:
    from dtbdd.tools.dedupe import Classes

_SHOWN = 10


@click.command("dedupe")
@click.argument("sources", nargs=-1, required=True, metavar="TREES...")
@click.option("-o", "--output", metavar="PATH", help="Write each class's smallest tree to a .jsonl file or a folder.")
@click.option("--on", type=click.Choice(["all", "label", "score"]), default="all", help="What must be the same.")
@scope_options
@reading_options
@json_option
def command(
    sources: tuple[str, ...], output: str | None, on: str, domain: Any, read: Callable[[Any], Any], as_json: bool
) -> int:
    """Group trees by the function that they compute.

    TREES are model files, folders of them, JSON Lines (gzipped too), and TreeFARMS or GOSDT JSON.
    Trees are numbered from 0 in the order given.
    """
    from dtbdd.tools.dedupe import Classes, check_destination

    if output is not None:
        check_destination(output, [*sources, *input_files()])
    found = Classes(sources, on, domain, read)
    if output is not None:
        found.save(output)
    if as_json:
        show_json({**found.to_dict(), "output": output})
    else:
        show("\n".join(_summary(found) + ([] if output is None else [f"wrote the smallest of each class to {output}"])))
    return 0


def _summary(found: "Classes") -> list[str]:
    compared = " and ".join(f"{part}s" for part in found.on)
    lines = [f"{counted(found.trees, 'tree')}, {found.distinct:,} distinct (by {compared})"]
    repeated = [(members, best) for members, best in zip(found, found.smallest, strict=True) if len(members) > 1]
    repeated.sort(key=lambda entry: -len(entry[0]))
    for members, best in repeated[:_SHOWN]:
        numbers = ", ".join(map(str, members[:6])) + ", ..." * (len(members) > 6)
        size = counted(found.sizes[best], "split")
        lines.append(f"  {len(members):,} alike ({numbers}); smallest, with {size}: {found.name(best)}")
    if len(repeated) > _SHOWN:
        lines.append(f"  and {len(repeated) - _SHOWN:,} more classes with several members; --json lists all")
    return [*lines, *(f"scope: {line}" for line in found.scope)]
