"""`dtbdd check`."""

from typing import Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.help import Command
from dtbdd.cli.report_option import report_options
from dtbdd.cli.table_options import show_notes, table_options
from dtbdd.running.progress import progress_display

EXIT_CODES = {"holds": 0, "fails": 1, "unknown": 3}


def _directions(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    """From income=up, or from income=up,debt=down."""
    found: dict[str, str] = {}
    for text in given:
        pairs = [part.rpartition("=") for part in text.split(",")]
        for name, _, way in pairs if all(way in ("up", "down") for _, _, way in pairs) else [text.rpartition("=")]:
            if not name or way not in ("up", "down"):
                raise click.BadParameter(f"{text!r} is not NAME=up or NAME=down")
            if found.setdefault(name, way) != way:
                raise click.BadParameter(f"{name!r} is given both directions; --ignores says that it changes nothing")
    return found or None


def _range(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[float | None] | None:
    if not given:
        return None
    if len(given) > 1 or given[0].count(":") != 1:
        raise click.BadParameter("give one range LOW:HIGH, of which either end may be left out")
    return [click.FLOAT(end, option, context) if end else None for end in given[0].split(":")]


@click.command(
    "check",
    cls=Command,
    examples=["dtbdd check examples/rule.dt --ignores age", "dtbdd check examples/rule.dt"],
    headings={"Properties": "--ignores --monotone --within --stable", "Data": "--data --any-scale --near"},
)
@click.argument("model")
@click.option(
    "--ignores",
    multiple=True,
    metavar="NAME",
    help="Changing only this feature changes nothing. Repeat it for features that change together.",
)
@click.option(
    "--monotone",
    multiple=True,
    metavar="NAME=up|down",
    callback=_directions,
    help="Raising this feature never lowers (up) or never raises (down) the output. Repeatable.",
)
@click.option(
    "--within",
    multiple=True,
    metavar="LOW:HIGH",
    callback=_range,
    help="The output stays in this range. Either end may be left out.",
)
@click.option(
    "--stable",
    type=float,
    metavar="R",
    help="No row of --data gets another label when each number moves by up to the share R of its column's quantiles.",
)
@click.option(
    "--on",
    type=click.Choice(["all", "label", "score"]),
    default="all",
    help="Hold the labels to the property, the scores (raw scores or outputs), or by default both.",
)
@click.option(
    "--tol", type=float, help="The tolerance: how far a score may move the wrong way. By default, hardly at all."
)
@options.scope_options
@click.option(
    "--strict", is_flag=True, help="Allow no tie band: a label counts even where two classes are all but tied."
)
@options.timeout_option
@options.jobs_options
@click.option("--cutoff", type=float, metavar="P", help="Give the second class from this probability or output on.")
@click.option(
    "--margin",
    type=float,
    metavar="M",
    help="Count another label only where both inputs are at least this far from the cut-off.",
)
@click.option("--data", metavar="ROWS.csv", help="Rows for --stable and --near, and for witnesses to resemble.")
@click.option("--any-scale", is_flag=True, help="Let a property hold on rows that lie far from the thresholds.")
@click.option(
    "--near",
    type=float,
    metavar="R",
    help="Count only inputs near the rows: each number may move by the share R of its column's quantiles.",
)
@click.option(
    "--replay", is_flag=True, help="Also run the witnesses, or sample inputs, through the model's own library."
)
@certificate_option
@table_options
@report_options
@options.common
def command(model: str, data: str | None, read_csv: Any, report: Any, certifying: Certifying, **settings: Any) -> int:
    """Prove properties of one model, or show inputs where they fail.

    With no property, print the model's profile and check the monotone constraints that it declares.
    Exits with 0 if all hold, 1 if one fails, 2 on an error and 3 if unknown.
    """
    from dtbdd.properties.check import check

    if data is None and click.get_current_context().params["ignore"]:  # Or a slip of one letter would pass a gate.
        raise click.UsageError("--ignore leaves a column out of --data; the property is --ignores")
    table = None if data is None else read_csv(data)
    settings["ignores"] = settings["ignores"] or None
    with progress_display() as progress:
        checked = certifying.run(check, options.runnable(model), data=table, progress=progress, **settings)
    show_notes(table)
    report(checked)
    unproved = "" if checked.verdict == "holds" else f"the verdict is {checked.verdict}"
    return certifying.answer(checked.to_dict(), checked, EXIT_CODES[checked.verdict], unproved)
