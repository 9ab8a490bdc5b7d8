"""`dtbdd prove`."""

from typing import Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import EXIT_CODES, answer, show, wants_json
from dtbdd.errors import UndecidedError
from dtbdd.text import counted


@click.command("prove", cls=Command, examples=["dtbdd prove examples/rule.dt examples/rule-reshaped.dt"])
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", metavar="FILE", help="Save the proof, for `dtbdd verify`, instead of showing it.")
@options.scope_options
@options.timeout_option
@options.common
def command(a: str, b: str, output: str | None, domain: Any, timeout: float) -> int:
    """Derive the tree B from A with the four axioms.

    Exits 0 with a proof, 1 with an input where the trees differ, 2 on an error, and 3 if time runs out.
    """
    from dtbdd.logic.narration import narrate
    from dtbdd.report.as_text import as_text
    from dtbdd.report.wording.verdicts import verdict_report
    from dtbdd.research.proofs import NoProofError, provable, prove

    options.check_output(output)
    try:
        proof = prove(provable(a, read(a, 0)), provable(b, read(b, 1)), domain=domain, timeout=timeout)
    except NoProofError as error:
        answer(error.result.to_dict(), as_text(verdict_report(error.result, (a, b))))
        return EXIT_CODES["different"]
    except UndecidedError as error:
        answer({"verdict": "unknown", "witness": None, "reason": str(error)}, f"unknown: {error}")
        return EXIT_CODES["unknown"]
    if output is not None:
        files.write(output, proof.dumps())
    steps, records = len(proof.steps), list(proof.records()) if output is None and wants_json() else None
    text = f"equivalent: a proof of {counted(steps, 'step')}" + ("" if output is None else f" is in {output}")
    answer({"verdict": "equivalent", "witness": None, "steps": steps, "output": output, "proof": records}, text)
    for line in narrate(proof) if output is None and not wants_json() else ():
        show(line)
    return 0
