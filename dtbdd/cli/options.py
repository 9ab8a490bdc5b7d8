"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, errors included.")
strict_option = click.option("--strict", is_flag=True, help='Make an "equivalent" that has a caveat unknown.')
timeout_option = click.option(
    "--timeout", type=float, default=60, show_default=True, metavar="SECONDS", help="Give up after this long."
)


def input_files() -> list[str]:
    """The files that the running command reads."""
    given = click.get_current_context().params
    return [given[name] for name in ("a", "b", "model", "data", "domain_file") if given.get(name)]


def reading_options(command: Command) -> Command:
    """Add the options that say how to read models. The command gets `read`, a function from a path to a model."""

    @click.option("--trust-pickle", is_flag=True, help="Open pickle and joblib files, which can run any code.")
    @click.option("--all-rounds", is_flag=True, help="Keep a boosted model's rounds past its best iteration.")
    @functools.wraps(command)
    def with_reader(trust_pickle: bool, all_rounds: bool, **arguments: Any) -> Any:
        from dtbdd.formats.load import load

        return command(read=functools.partial(load, trust_pickle=trust_pickle, all_rounds=all_rounds), **arguments)

    return with_reader


def scope_options(command: Command) -> Command:
    """Add the options that say which inputs count. The command gets them as `domain`."""

    @click.option("--domain", "domain_file", metavar="FILE.toml", help="Ranges, value lists and one-hot groups.")
    @click.option("--no-missing", is_flag=True, help="Leave NaN out of the scope.")
    @click.option("--dtype", type=click.Choice(["float32", "float64"]), help="The numbers in scope.")
    @click.option("--match", type=click.Choice(["name", "position"]), help="How to pair the models' features.")
    @click.option("--categories", type=click.Choice(["code", "value"]), help="How both models get their categories.")
    @functools.wraps(command)
    def with_domain(domain_file: str | None, no_missing: bool, **arguments: Any) -> Any:
        from dataclasses import replace

        from dtbdd.space.domain import Domain, read_domain

        domain = Domain() if domain_file is None else read_domain(domain_file)
        given = {name: arguments.pop(name) or getattr(domain, name) for name in ("dtype", "match", "categories")}
        return command(domain=replace(domain, missing=domain.missing and not no_missing, **given), **arguments)

    return with_domain


def output_options(command: Command) -> Command:
    """Add `on` and `tol`."""
    on = click.option("--on", type=click.Choice(["all", "label", "score"]), default="all", help="What to compare.")
    tol = click.option("--tol", type=float, help="How far scores may differ. By default, by storing in float32.")
    return on(tol(command))


def jobs_options(command: Command) -> Command:
    """Add the options that say where long searches run. The command gets them as `jobs`."""

    @click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Cores for a long search. By default, all.")
    @click.option("--cluster", metavar="ADDRESS", help="Run long searches on this Dask scheduler.")
    @functools.wraps(command)
    def with_jobs(jobs: int | None, cluster: str | None, **arguments: Any) -> Any:
        if cluster is None:
            return command(jobs=jobs, **arguments)
        from dtbdd.running.cluster import cluster_executor

        with cluster_executor(cluster) as executor:
            return command(jobs=executor, **arguments)

    return with_jobs
