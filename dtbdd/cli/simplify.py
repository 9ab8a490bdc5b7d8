"""`dtbdd simplify`"""

import pickle
from collections.abc import Callable
from typing import Any

import click

from dtbdd.cli.options import input_files, json_option, reading_options, scope_options, timeout_option
from dtbdd.cli.output import show, show_json, warn
from dtbdd.errors import UnsupportedError

_PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle")


@click.command("simplify")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", help="FILE.dt, FILE.json, or FILE.joblib for a scikit-learn tree.")
@click.option("--exact", is_flag=True, help="Search for the smallest tree.")
@click.option("--on", type=click.Choice(["all", "label", "score"]), default="all", help="With label, drop the scores.")
@scope_options
@timeout_option
@reading_options
@json_option
def command(
    model: str,
    output: str | None,
    exact: bool,
    on: str,
    domain: Any,
    timeout: float,
    read: Callable[[Any], Any],
    as_json: bool,
) -> int:
    """Make one smaller tree that gives the same outputs as a tree or a vote.

    The result is checked equivalent. Without -o it is printed in the .dt notation.
    """
    from dtbdd import files
    from dtbdd.formats.native.dt_writer import to_notation
    from dtbdd.formats.save import output_format, save
    from dtbdd.tools.simplify import estimator_of, simplified, to_estimator
    from dtbdd.trees.nodes import LEAF

    estimator, missing = None, domain.missing
    if output is not None:
        files.check_output(output, input_files())
        if output.lower().endswith(_PICKLE_SUFFIXES):
            estimator = estimator_of(model, click.get_current_context().params["trust_pickle"])
        else:
            output_format(output)
    original = read(model if estimator is None else estimator)
    with files.naming(model):
        tree, shortfall = simplified(original, exact, on, domain, timeout)
    text = None
    if output is None:
        try:
            text = to_notation(tree, missing=missing).removesuffix("\n")
        except UnsupportedError as error:
            warn(f"the tree is not printed: {error}")
    elif estimator is None:
        save(tree, output, missing=missing)
    else:
        files.write(output, pickle.dumps(to_estimator(estimator, tree)), input_files())
    leaves, smallest = int((tree.nodes.split == LEAF).sum()), exact and shortfall is None
    if shortfall:
        warn(f"warning: {shortfall}")
    if as_json:
        sizes = {"original_size": original.size, "size": tree.size, "leaves": leaves, "smallest": smallest}
        show_json({**sizes, "warning": shortfall, "tree": text, "output": output})
        return 0
    summary = f"splits: {original.size:,} -> {tree.size:,}, leaves: {leaves:,}; checked equivalent"
    summary += " within the given domain" * (domain != type(domain)()) + ", proved smallest" * smallest
    if text is None:
        show(summary if output is None else f"wrote {output} ({summary})")
    else:
        show(text)
        warn(summary)  # Standard output stays a .dt file.
    return 0
