"""`dtbdd prove`."""

from collections.abc import Callable
from typing import Any

import click

from dtbdd import files
from dtbdd.cli.options import json_option, reading_options, timeout_option
from dtbdd.cli.output import EXIT_CODES, show, show_found, show_json
from dtbdd.errors import UndecidedError
from dtbdd.text import counted


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", metavar="FILE", help="Save the proof, for `dtbdd verify`, instead of showing it.")
@timeout_option
@reading_options
@json_option
def command(a: str, b: str, output: str | None, timeout: float, read: Callable[[str], Any], as_json: bool) -> int:
    """Derive the Boolean tree B from A with the four axioms.

    Exits 0 with a proof, 1 with an input where the trees differ, 2 on an error, and 3 if time runs out.
    """
    from dtbdd.logic.narration import narrate
    from dtbdd.tools.proofs import NoProofError, provable, prove

    if output is not None:
        files.check_output(output, (a, b))
    try:
        proof = prove(provable(a, read(a)), provable(b, read(b)), timeout=timeout)
    except NoProofError as error:
        show_found(error.result, as_json)
        return EXIT_CODES["different"]
    except UndecidedError as error:
        if as_json:
            show_json({"verdict": "unknown", "witness": None, "reason": str(error)})
        else:
            show(f"unknown: {error}")
        return EXIT_CODES["unknown"]
    if output is not None:
        files.write(output, proof.dumps(), (a, b))
    steps = len(proof.steps)
    if as_json:
        records = list(proof.records()) if output is None else None
        show_json({"verdict": "equivalent", "witness": None, "steps": steps, "output": output, "proof": records})
        return 0
    show(f"equivalent: a proof of {counted(steps, 'step')}" + ("" if output is None else f" is in {output}"))
    if output is None:
        for line in narrate(proof):
            show(line)
    return 0
