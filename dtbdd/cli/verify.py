"""`dtbdd verify`."""

import re
from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import loaded
from dtbdd.cli.output import answer


@click.command(
    "verify",
    cls=Command,
    examples=[
        "dtbdd compare examples/rule.dt examples/rule-reshaped.dt --certificate rule.cert",
        "dtbdd verify rule.cert examples/rule.dt examples/rule-reshaped.dt",
    ],
    headings={"The claim": "--any-claim --on --tol --cutoff"},
)
@click.argument("proof", metavar="FILE")
@click.argument("a")
@click.argument("b")
@options.output_options
@options.cutoff_option
@options.scope_options
@click.option(
    "--any-claim",
    is_flag=True,
    help="Accept whatever claim the certificate proves, such as one from diff or check. Read the claim that is"
    " printed.",
)
@options.common
def command(proof: str, a: str, b: str, **settings: Any) -> int:
    """Check a certificate for A and B and print its claim, or a proof that derives the tree B from A.

    Exits with 0 only if it proves what compare would claim with the same options, with 1 if it does not, and with 2 on
    an error.
    """
    from dtbdd.research.proofs import verify

    verification = verify(proof, loaded(a, 0), loaded(b, 1), **settings)
    text = f"{proof}: {verification}"
    if re.search(r"\b(left|right) model\b", str(verification)):  # The checker stands alone, and knows no files.
        text += f"\nHere left is {a}, and right is {b}."
    answer(verification.to_dict(), text)
    return 0 if verification else 1
