"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, errors included.")
timeout_option = click.option(
    "--timeout", type=float, default=60, show_default=True, metavar="SECONDS", help="Give up after this long."
)


def reading_options(command: Command) -> Command:
    """Add the options that say how to read models. The command gets `read`, a function from a path to a model."""

    @click.option("--trust-pickle", is_flag=True, help="Open pickle and joblib files, which can run any code.")
    @click.option("--all-rounds", is_flag=True, help="Keep a boosted model's rounds past its best iteration.")
    @functools.wraps(command)
    def with_reader(trust_pickle: bool, all_rounds: bool, **arguments: Any) -> Any:
        from dtbdd.app.load import load

        return command(read=functools.partial(load, trust_pickle=trust_pickle, all_rounds=all_rounds), **arguments)

    return with_reader
