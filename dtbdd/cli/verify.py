"""`dtbdd verify`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import answer


@click.command()
@click.argument("proof")
@click.argument("a")
@click.argument("b")
@options.scope_options
@options.common
def command(proof: str, a: str, b: str, domain: Any) -> int:
    """Check that the file PROOF derives the tree B from A.

    Exits 0 only if it does, 1 with its first bad step, and 2 on an error.
    """
    from dtbdd.tools.proofs import provable, verify

    verification = verify(proof, provable(a, read(a)), provable(b, read(b)), domain=domain)
    answer(verification.to_dict(), f"{proof}: {verification}")
    return 0 if verification else 1
