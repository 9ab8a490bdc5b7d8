"""`dtbdd learn`: grow a tree from a CSV file, compare the ways to do so, or audit a tree's splits."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.help import Command
from dtbdd.cli.options import read
from dtbdd.cli.output import answer, wants_json, warn
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.errors import UsageError

_CRITERIA = """What makes a split best: information_gain, gini (the default), gain_ratio, gain_ratio_two_stage,
normalized_impurity, twoing, angular, ks or consensus."""


@click.command(
    "learn",
    cls=Command,
    examples=[
        "dtbdd learn examples/applicants.csv --target repaid --max-depth 2",
        "dtbdd learn examples/applicants.csv --target repaid --compare-criteria",
    ],
    headings={
        "Data": "--target --task --nominal --weight",
        "Growing": "--criterion --nominal-splits --bottom-up --clusters-per-class --attribute-cost --error-cost",
        "Stopping and pruning": "--max-depth --min-samples-leaf --max-impurity --min-gain --validation-fraction --seed",
        "Studies": "--compare-criteria --holdout --audit",
        "Output": "--output --no-missing",
    },
)
@click.argument("path", metavar="DATA.csv")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", metavar="MODEL", help="Write the tree here (.dt or .json), not to standard output.")
@click.option("--criterion", metavar="NAME", help=_CRITERIA)
@click.option("--bottom-up", is_flag=True, help="Follow a hierarchy of clusters, not a criterion.")
@click.option(
    "--clusters-per-class",
    default=2,
    show_default=True,
    help="The clusters that --bottom-up starts from; 0 starts from single rows.",
)
@click.option("--compare-criteria", is_flag=True, help="Grow a tree by every strategy, and say which are equivalent.")
@click.option(
    "--holdout", default=0.25, show_default=True, help="The share of rows on which --compare-criteria measures errors."
)
@click.option("--audit", metavar="MODEL", help="Grow nothing: list the criteria under which each split is best.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="What the tree predicts. By default, the target's values tell.",
)
@click.option("--nominal", multiple=True, metavar="COLUMN", help="This column's numbers are categories. Repeatable.")
@click.option(
    "--nominal-splits",
    type=click.Choice(["multiway", "two-way"]),
    default="multiway",
    show_default=True,
    help="Give each category a branch, or split them into two sets.",
)
@click.option("--weight", metavar="COLUMN", help="The column that holds each row's weight.")
@click.option("--max-depth", type=int, help="The most tests on a path.")
@click.option("--min-samples-leaf", default=1, help="The fewest rows in a branch.")
@click.option("--max-impurity", default=0.0, help="Stop at this Gini impurity, or variance.")
@click.option("--min-gain", default=0.0, help="The least merit for which a node is split.")
@click.option("--validation-fraction", type=float, help="Hold out this share of the rows, and prune on it.")
@click.option(
    "--attribute-cost",
    type=(str, float),
    multiple=True,
    metavar="COLUMN COST",
    help="Divide the merit of splits on this column by COST. Repeatable.",
)
@click.option(
    "--error-cost",
    type=(str, str, float),
    multiple=True,
    metavar="TRUE PREDICTED COST",
    help="The cost of predicting one class for another. By default, 1. Repeatable.",
)
@click.option("--seed", "random_state", type=click.IntRange(0), default=0, help="Chooses the rows that are held out.")
@click.option("--no-missing", is_flag=True, help="Write .dt even though it cannot say where missing values go.")
@table_options
@options.timeout_option
@options.common
def command(path: str, target: str, output: str | None, read_csv: Any, **given: Any) -> None:
    """Grow a decision tree from a table: CSV, Parquet or Feather.

    Columns of words are nominal. Empty cells, ? and NA are missing values.
    """
    from dtbdd.learn.sources import from_table
    from dtbdd.research.audit import audit_table
    from dtbdd.research.criteria_study import try_strategies
    from dtbdd.research.learning import grow, recipe_for
    from dtbdd.shipping.save import output_format

    audit, comparing = given.pop("audit"), given.pop("compare_criteria")
    for clash in {"--criterion": given["criterion"], "--bottom-up": given["bottom_up"]}, {"-o": output}:
        asked = [name for name, on in (clash | {"--compare-criteria": comparing, "--audit": audit}).items() if on]
        if len(asked) > 1:
            raise UsageError(f"{asked[0]} and {asked[1]} do not go together")
    if output is not None:
        output_format(output)
    options.check_output(output)
    table, weight, nominal, task = read_csv(path), given.pop("weight"), list(given.pop("nominal")), given.pop("task")
    holdout, timeout, no_missing = given.pop("holdout"), given.pop("timeout"), given.pop("no_missing")
    if audit is not None:
        report: Any = audit_table(read(audit), table, target, weight, nominal, given["min_samples_leaf"])
        show_notes(table)
    else:
        data = from_table(table, target, weight=weight, nominal=nominal, regression=task and task == "regression")
        recipe = recipe_for(data, table, **given)
        show_notes(table)
        report = try_strategies(data, recipe, holdout, timeout) if comparing else grow(data, recipe, output, no_missing)
    answer(report.to_dict() | {"notes": table.notes}, report)
    if audit is None and not comparing and report.loses_nan and not wants_json():
        warn("this text does not say where missing values go; -o MODEL.json keeps that")
