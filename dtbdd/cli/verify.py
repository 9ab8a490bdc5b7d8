"""`dtbdd verify`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.options import read
from dtbdd.cli.output import answer


@click.command()
@click.argument("proof", metavar="FILE")
@click.argument("a")
@click.argument("b")
@options.scope_options
@options.common
def command(proof: str, a: str, b: str, domain: Any) -> int:
    """Check a certificate for A and B and print its claim, or a proof that derives the tree B from A.

    Exits 0 only if it holds, 1 if it does not, and 2 on an error.
    """
    from dtbdd.tools.proofs import verified

    verification = verified(proof, a, b, domain, read)
    answer(verification.to_dict(), f"{proof}: {verification}")
    return 0 if verification else 1
