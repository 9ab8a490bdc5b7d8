"""`dtbdd simplify`"""

import pickle
from typing import Any

import click

from dtbdd import files
from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer, wants_json, warn
from dtbdd.errors import UnsupportedError

_PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle")


@click.command(
    "simplify",
    cls=Command,
    examples=["dtbdd simplify examples/rule-reshaped.dt --exact"],
    headings={"Effort": "--exact"},
)
@click.argument("model")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the tree to FILE.dt, FILE.json, or FILE.joblib for a scikit-learn tree.",
)
@click.option("--exact", is_flag=True, help="Search for the smallest tree.")
@click.option(
    "--on",
    type=click.Choice(["all", "label", "score"]),
    default="all",
    help="With label, keep only the labels, which lets more leaves merge.",
)
@options.scope_options
@options.timeout_option
@options.common
def command(model: str, output: str | None, exact: bool, on: str, domain: Any, timeout: float) -> None:
    """Make one smaller tree that gives the same outputs as a tree or a vote.

    The result is checked equivalent. Without -o it is printed in the .dt notation.
    """
    from dtbdd.formats.native.dt_writer import to_notation
    from dtbdd.research.simplify import as_one_tree, estimator_of, to_estimator
    from dtbdd.shipping.save import output_format, save
    from dtbdd.trees.measures import measure

    options.check_output(output)
    estimator, text = None, None
    if output is not None and output.lower().endswith(_PICKLE_SUFFIXES):
        estimator = estimator_of(model, click.get_current_context().meta["--trust-pickle"])
    elif output is not None:
        output_format(output)
    original = read(model if estimator is None else estimator)
    with files.naming(model):
        tree, shortfall = as_one_tree(original, exact, on, domain, timeout)
    if output is None:
        try:
            text = to_notation(tree, missing=domain.missing).removesuffix("\n")
        except UnsupportedError as error:
            warn(f"the tree is not printed: {error}")
    elif estimator is None:
        save(tree, output, missing=domain.missing)
    else:
        files.write(output, pickle.dumps(to_estimator(estimator, tree)))
    leaves, smallest = measure(tree).leaves, exact and shortfall is None
    if shortfall:
        warn(f"warning: {shortfall}")
    sizes = {"original_size": original.size, "size": tree.size, "leaves": leaves, "smallest": smallest}
    summary = f"splits: {original.size:,} -> {tree.size:,}, leaves: {leaves:,}; checked equivalent"
    if domain != type(domain)():
        summary += " within the given domain"
    if smallest:
        summary += ", proved smallest"
    shown = text or (summary if output is None else f"wrote {output} ({summary})")
    answer({**sizes, "warning": shortfall, "tree": text, "output": output}, shown)
    if text and not wants_json():
        warn(summary)  # Standard output stays a .dt file.
