"""`dtbdd learn`: grow a tree from a CSV file, compare the ways to do so, or audit a tree's splits."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from dtbdd import files
from dtbdd.cli.options import json_option, reading_options, timeout_option
from dtbdd.cli.output import show, show_json, warn
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.errors import UsageError
from dtbdd.text import counted

if TYPE_CHECKING:
    from dtbdd.learn.recipe import Recipe
    from dtbdd.learn.training_data import TrainingData
    from dtbdd.tables import Table
    from dtbdd.trees.model import Model

_CRITERIA = """What makes a split best: information_gain, gini (the default), gain_ratio, gain_ratio_two_stage,
normalized_impurity, twoing, angular, ks or consensus."""


@click.command("learn")
@click.argument("path", metavar="DATA.csv")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", metavar="MODEL", help="Write the tree here (.dt or .json), not to standard output.")
@click.option("--criterion", metavar="NAME", help=_CRITERIA)
@click.option("--bottom-up", is_flag=True, help="Follow a hierarchy of clusters, not a criterion.")
@click.option("--clusters-per-class", default=2, show_default=True, help="For bottom-up; 0 starts from single rows.")
@click.option("--compare-criteria", is_flag=True, help="Grow a tree by every strategy, and say which are equivalent.")
@click.option("--holdout", default=0.25, show_default=True, help="The share of rows on which that measures errors.")
@click.option("--audit", metavar="MODEL", help="Grow nothing: list the criteria under which each split is best.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="[default: told from the target]")
@click.option("--nominal", multiple=True, metavar="COLUMN", help="This column's numbers are categories. Repeatable.")
@click.option("--nominal-splits", type=click.Choice(["multiway", "two-way"]), default="multiway", show_default=True)
@click.option("--weight", metavar="COLUMN", help="The column that holds each row's weight.")
@click.option("--max-depth", type=int, help="The most tests on a path.")
@click.option("--min-samples-leaf", default=1, help="The fewest rows in a branch.")
@click.option("--max-impurity", default=0.0, help="Stop at this Gini impurity, or variance.")
@click.option("--min-gain", default=0.0, help="The least score for which a node is split.")
@click.option("--validation-fraction", type=float, help="Hold out this share of the rows, and prune on it.")
@click.option("--attribute-cost", type=(str, float), multiple=True, metavar="COLUMN COST", help="Divides its scores.")
@click.option("--error-cost", type=(str, str, float), multiple=True, metavar="TRUE PREDICTED COST", help="Else 1.")
@click.option("--seed", "random_state", type=click.IntRange(0), default=0, help="Chooses the rows that are held out.")
@click.option("--no-missing", is_flag=True, help="Write .dt even though it cannot say where missing values go.")
@table_options
@reading_options
@timeout_option
@json_option
def command(
    path: str,
    target: str,
    output: str | None,
    compare_criteria: bool,
    holdout: float,
    audit: str | None,
    task: str | None,
    nominal: tuple[str, ...],
    weight: str | None,
    no_missing: bool,
    read_csv: Callable[[str], "Table"],
    read: Callable[[str], "Model"],
    timeout: float,
    as_json: bool,
    **options: Any,
) -> int:
    """Grow a decision tree from a CSV file.

    Columns of words are nominal. Empty cells, ? and NA are missing values.
    """
    from dtbdd.formats.save import output_format
    from dtbdd.learn.sources import from_table

    ways = {"--criterion": options["criterion"], "--bottom-up": options["bottom_up"]}
    for clash in ways, {"-o": output}:
        given = [
            name for name, on in (clash | {"--compare-criteria": compare_criteria, "--audit": audit}).items() if on
        ]
        if len(given) > 1:
            raise UsageError(f"{given[0]} and {given[1]} do not go together")
    if output is not None:
        output_format(output)
        files.check_output(output, [path])
    table = read_csv(path)
    report: Any
    if audit is not None:
        from dtbdd.tools.audit import audit_table

        report = audit_table(read(audit), table, target, weight, list(nominal), options["min_samples_leaf"])
        show_notes(table)
    else:
        regression = None if task is None else task == "regression"
        data = from_table(table, target, weight=weight, nominal=nominal, regression=regression)
        recipe = _recipe(data, table, target, **options)
        show_notes(table)
        if not compare_criteria:
            return _grow(data, recipe, table, output, no_missing, as_json)
        from dtbdd.tools.criteria_study import try_strategies

        report = try_strategies(data, recipe, holdout, timeout)
    if as_json:
        show_json(report.to_dict() | {"notes": table.notes})
    else:
        show(str(report))
    return 0


def _recipe(
    data: "TrainingData",
    table: "Table",
    target: str,
    criterion: str | None,
    clusters_per_class: int,
    attribute_cost: tuple[tuple[str, float], ...],
    error_cost: tuple[tuple[str, str, float], ...],
    **options: Any,
) -> "Recipe":
    from dtbdd.learn.recipe import Recipe

    if data.classes is None and (criterion or error_cost or options["bottom_up"]):
        raise UsageError(
            "--criterion, --bottom-up and --error-cost need classes, and this target is a quantity; see --task"
        )
    at = table.position(target)
    label = dict(zip(table.columns[at], table.values(at), strict=True)) if error_cost else {}
    return Recipe(
        criterion=(criterion or "gini").replace("-", "_"),
        clusters_per_class=clusters_per_class or None,
        attribute_costs={table.names[table.position(name)]: cost for name, cost in attribute_cost},
        cost_matrix={(label.get(true, true), label.get(said, said)): cost for true, said, cost in error_cost} or None,
        **options,
    )


def _grow(
    data: "TrainingData", recipe: "Recipe", table: "Table", output: str | None, no_missing: bool, as_json: bool
) -> int:
    import numpy as np

    from dtbdd.formats.save import save
    from dtbdd.learn.growth import induce
    from dtbdd.tools.criteria_study import error_on
    from dtbdd.trees.measures import measure

    tree = induce(data, recipe).tree()
    # Where NaN goes is worth keeping only if the data taught it.
    learnt_nan = not no_missing and bool(np.isnan(data.matrix[:, np.unique(tree.nodes.splits.feature)]).any())
    if output is not None:
        save(tree, output, on="label", missing=learnt_nan)
    measures, error = measure(tree), error_on(tree, data)
    if as_json:
        counts = {"rows": len(data), "size": tree.size, **asdict(measures), "training_error": error}
        show_json(counts | {"output": output, "tree": str(tree), "notes": table.notes})
    elif output is None:
        show(str(tree))
        if learnt_nan:
            warn("this text does not say where missing values go; -o MODEL.json keeps that")
    else:
        fit = f"RMS error {error:.4g}" if data.classes is None else f"error {error:.1%}"
        shape = f"{counted(tree.size, 'split')}, {counted(measures.leaves, 'leaf', 'leaves')}"
        show(f"{output}: {shape}, depth {measures.depth:,}; {fit} on its data")
    return 0
