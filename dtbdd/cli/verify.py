"""`dtbdd verify`."""

from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli.options import json_option, reading_options
from dtbdd.cli.output import show, show_json


@click.command()
@click.argument("proof")
@click.argument("a")
@click.argument("b")
@reading_options
@json_option
def command(proof: str, a: str, b: str, read: Callable[[str], Any], as_json: bool) -> int:
    """Check that the file PROOF derives the tree B from A.

    Exits 0 only if it does, 1 with its first bad step, and 2 on an error.
    """
    from dtbdd.tools.proofs import provable, verify

    verification = verify(proof, provable(a, read(a)), provable(b, read(b)))
    if as_json:
        show_json(verification.to_dict())
    else:
        show(f"{proof}: {verification}")
    return 0 if verification else 1
