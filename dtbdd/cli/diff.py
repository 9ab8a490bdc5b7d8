"""`dtbdd diff`."""

from typing import TYPE_CHECKING, Any

import click

from dtbdd.cli import options
from dtbdd.cli.certificate_option import Certifying, certificate_option
from dtbdd.cli.git_driver import DriverCommand, GitChange, model_summary
from dtbdd.cli.options import read, runnable
from dtbdd.cli.output import answer, wants_json
from dtbdd.cli.report_option import report_options
from dtbdd.cli.table_options import show_notes, table_options, target_classes_option
from dtbdd.errors import Error
from dtbdd.running.progress import progress_display

if TYPE_CHECKING:
    from dtbdd.changes.diff_result import Diff
    from dtbdd.tables import Table

_GATE_CODES = {"passed": 0, "exceeded": 1, "undecided": 3}
_GIT_SECONDS = 5
_TABLE_OPTIONS = "ignore", "encoding", "delimiter", "decimal", "header", "skip_empty_rows", "target_classes"


@click.command(
    "diff",
    cls=DriverCommand,
    examples=[
        "dtbdd diff examples/rule.dt examples/rule-edited.dt",
        "dtbdd diff examples/rule.dt examples/rule-edited.dt --data examples/applicants.csv --max-flips 0.1",
    ],
    headings={
        "Data": "--data --target --target-classes --by --within-data --any-scale --near --probability",
        "Gate": "--max-gap --max-flips",
        "Models": "--git",
    },
)
@options.comparing
@options.cutoff_options
@click.option(
    "--data", metavar="ROWS.csv", help="Report what changes for the rows of this table: CSV, Parquet or Feather."
)
@click.option(
    "--target", metavar="COLUMN", help="The column of --data with the true answers, to tell which model does better."
)
@target_classes_option
@click.option("--by", multiple=True, metavar="COLUMN", help="Give figures by group, or band: age:25,40,60. Repeatable.")
@click.option("--within-data", is_flag=True, help="Search only within the ranges and categories of --data.")
@click.option("--any-scale", is_flag=True, help="Let a gate pass on rows that lie far from a model's thresholds.")
@click.option(
    "--near",
    "radius",
    type=float,
    metavar="R",
    help="Find the gap only near the rows: each number may move by the share R of its column's quantiles, such as"
    " 0.05.",
)
@click.option(
    "--max-gap",
    type=float,
    metavar="X",
    help="Fail if the outputs, such as probabilities, can differ by more than X on any input in scope.",
)
@click.option(
    "--max-flips",
    type=float,
    metavar="SHARE",
    help="Fail if more than this share of the rows, or of a group of --by, gets another label. 0.01 is 1%.",
)
@click.option(
    "--probability", is_flag=True, help="Also give the chance of another label, taking the columns as independent."
)
@click.option(
    "--replay", is_flag=True, help="Also run the witnesses, or sample inputs, through the models' own libraries."
)
@click.option("--git", is_flag=True, help="In place of A and B, take the arguments of git's external diff driver.")
@certificate_option
@table_options
@report_options
@options.common
def command(a: str, b: str, data: str | None, git: bool, read_csv: Any, report: Any, **settings: Any) -> int:
    """Report what changes from the old model A to the new model B.

    Exits with 0 whatever the verdict, and with 2 on an error. With --max-gap or --max-flips, it exits with 1 if
    a limit is exceeded and with 3 if that is undecided. It also exits with 3 if a certificate was asked for and
    could not be made.
    """
    table, certifying = None if data is None else read_csv(data), settings["certifying"]
    if git and certifying.path is not None:
        raise click.UsageError("--git compares many files, so it takes no --certificate")
    if click.get_current_context().get_parameter_source("timeout") is click.core.ParameterSource.DEFAULT:
        from dtbdd.study.options import DefaultTimeout

        settings["timeout"] = DefaultTimeout(_GIT_SECONDS if git else settings["timeout"])
    if git:
        return _for_git(click.get_current_context().meta["git"], table, report, settings)
    report(found := _compared(a, b, table, settings))
    unproved = "" if found.gap or found.verdict == "equivalent" else f"the verdict is {found.verdict}, without a gap"
    document = found.to_dict() if wants_json() else {}  # With many classes it takes longer than the text.
    return int(certifying.answer(document, found, _exit_code(found), unproved))


def _compared(a: str, b: str, table: "Table | None", settings: dict[str, Any]) -> "Diff":
    from dtbdd.changes.diff import diff
    from dtbdd.study.options import plain_option

    settings = dict(settings)
    certifying: Certifying = settings.pop("certifying")
    with progress_display() as progress:
        found = certifying.run(diff, runnable(a, 0), runnable(b, 1), table, progress=progress, **settings)
    show_notes(table)
    assert found.provenance is not None
    given = click.get_current_context().params
    found.provenance["options"] |= {name: plain_option(given[name]) for name in _TABLE_OPTIONS}
    return found


def _exit_code(found: "Diff") -> int:
    return 0 if found.gate is None else _GATE_CODES[found.gate.status]


def _for_git(change: GitChange, table: "Table | None", report: Any, settings: dict[str, Any]) -> int:
    """Git stops at a driver that fails, so a file that cannot be compared is only reported, unless there is a gate."""
    (old, new), about = change.files, {"git": change.to_dict()}
    try:
        if old is None or new is None:
            summary = model_summary(read(old or new, 0 if old else 1)) if old or new else "resolve the conflict first"
            answer(
                about | {"model": summary if old or new else None}, f"{change.heading}\n{change.status}: {summary}\n"
            )
            return 0
        found = _compared(old, new, table, settings)
    except Error as error:
        error.args = (message := options.with_names(change.in_own_names(str(error))),)
        if settings["max_gap"] is not None or settings["max_flips"] is not None:
            raise
        failure = {"error": {"kind": error.kind, "message": message}}
        answer(about | failure, f"{change.heading}\n{change.status}, but not compared: {message}\n")
        return 0
    assert found.provenance is not None
    for side, name in zip(("left", "right"), change.names, strict=True):
        found.provenance[side]["path"] = name
    report(found, change.names)
    answer(found.to_dict() | about, f"{change.heading}\n{found}\n")
    return _exit_code(found)
