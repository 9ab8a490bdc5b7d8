"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from dtbdd import files
from dtbdd.errors import ScopeError

if TYPE_CHECKING:
    from dtbdd.formats.source import PortOptions
    from dtbdd.study.loaded import Loaded, Unread
    from dtbdd.trees.model import Model

Command = Callable[..., Any]

timeout_option = click.option(
    "--timeout",
    type=float,
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Give up after this long; inf sets no limit.",
)


def input_files() -> list[str]:
    """The files that the running command reads."""
    given = click.get_current_context().params
    paths = [given[name] for name in ("a", "b", "model", "path", "data", "domain_file", "like") if given.get(name)]
    return [*paths, *click.get_current_context().meta.get("--front", ())]


def _setting(flag: str, help: str, **kind: Any) -> Command:
    """A flag that shared code looks up in the context, so that no command need pass it on."""

    def keep(context: click.Context, option: click.Parameter, value: Any) -> None:
        context.meta[flag] = value

    return click.option(flag, help=help, expose_value=False, callback=keep, **(kind or {"is_flag": True}))


json_option = _setting("--json", "Print one JSON object, errors included.")


def with_names(text: str) -> str:
    """A text about the running command's two models, with their files' names."""
    from dtbdd.report.wording.names import Names

    context = click.get_current_context()
    paths = context.meta["git"].names if "git" in context.meta else (context.params["a"], context.params["b"])
    return Names.of(paths).in_text(text)


def _naming_models(command: Command) -> Command:
    @functools.wraps(command)
    def naming(**arguments: Any) -> Any:
        try:
            return command(**arguments)
        except ScopeError as error:
            if "b" in arguments:
                error.args = (with_names(str(error)),)
            raise

    return naming


def common(command: Command) -> Command:
    """Add the options of `read` and of `output.answer`."""
    command = json_option(_naming_models(command))
    classes = "The labels of a model that stores only class indices, in the order of those."
    command = _setting("--classes", classes, metavar="no,yes")(command)
    floats = "How a .py model gets float32 numbers: as Python's floats, or as NumPy's. By default, each way."
    command = _setting("--floats", floats, type=click.Choice(["python", "numpy"]))(command)
    command = _setting("--entry", "The function that is the model, in C, Java or Python.", metavar="NAME")(command)
    command = _setting("--column", "The column of a query that is the model's output.", metavar="NAME")(command)
    dialects = click.Choice(["duckdb", "sqlite", "postgres"])
    command = _setting("--dialect", "The database that runs a .sql model. By default, each of them.", type=dialects)(
        command
    )
    command = _setting("--mean", "Take a pickled list of models as their mean.")(command)
    front = "A saved preprocessor to put before the models. Give it twice for one each."
    command = _setting("--front", front, metavar="FILE", multiple=True)(command)
    command = _setting("--all-rounds", "Keep a boosted model's rounds past its best iteration.")(command)
    command = _setting("--model-only", "State that nothing else in a saved dict or list changes the model's outputs.")(
        command
    )
    return _setting("--trust-pickle", "Open pickle and joblib files, which can run any code.")(command)


def read(source: Any, side: int | None = None) -> "Model":
    return loaded(source, side).model


def loaded(source: Any, side: int | None = None) -> "Loaded":
    """Of two models, `side` says which this is."""
    from dtbdd.study.loaded import Loaded

    return Loaded.of(source, *_reading(side))


def runnable(source: Any, side: int | None = None) -> "Loaded | Unread":
    """As `loaded`, for a command that can do with a model that is only run."""
    from dtbdd.study.loaded import loaded_or_unread

    return loaded_or_unread(source, *_reading(side))


def _reading(side: int | None) -> tuple[bool, bool, bool, str | None, bool, "PortOptions"]:
    from dtbdd.formats.source import PortOptions

    flags = click.get_current_context().meta
    fronts = flags["--front"] or (None,)
    if len(fronts) > (1 if side is None else 2):
        raise click.UsageError(
            "give --front once" + ("" if side is None else " for both models, or twice for one each")
        )
    front = fronts[-1] if side else fronts[0]
    of_port = PortOptions(
        flags["--dialect"], flags["--column"], flags["--entry"], flags["--classes"], flags["--floats"]
    )
    return flags["--trust-pickle"], flags["--all-rounds"], flags["--model-only"], front, flags["--mean"], of_port


def scope_options(command: Command) -> Command:
    """Add the options that say which inputs count. The command gets them as `domain`."""

    @click.option(
        "--domain",
        "domain_file",
        metavar="FILE.toml",
        help="Count only the inputs that this file admits: ranges, lists of values and one-hot groups. `dtbdd domain`"
        " drafts one.",
    )
    @click.option("--no-missing", is_flag=True, help="Leave missing values (NaN and None) out of the scope.")
    @click.option("--no-infinite", is_flag=True, help="Leave infinities out of the scope.")
    @click.option(
        "--dtype",
        type=click.Choice(["float32", "float64"]),
        help="Count only inputs of this type. Give float32 if numbers are cast to it before the models get them.",
    )
    @click.option(
        "--match",
        type=click.Choice(["name", "position"]),
        help="Pair the models' features by name or by position. By default, by name if both have names.",
    )
    @click.option(
        "--categories",
        type=click.Choice(["code", "value"]),
        help="State that the models get categories as integer codes, or as their values.",
    )
    @functools.wraps(command)
    def with_domain(domain_file: str | None, no_missing: bool, no_infinite: bool, **arguments: Any) -> Any:
        from dataclasses import replace

        from dtbdd.space.domain import Domain, read_domain

        domain = Domain() if domain_file is None else read_domain(domain_file)
        given = {name: arguments.pop(name) or getattr(domain, name) for name in ("dtype", "match", "categories")}
        given |= {"missing": domain.missing and not no_missing, "infinite": False if no_infinite else domain.infinite}
        return command(domain=replace(domain, **given), **arguments)

    return with_domain


def jobs_options(command: Command) -> Command:
    """Add the options that say where long searches run. The command gets them as `jobs`."""

    @click.option(
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="The number of cores for a long search. By default, all.",
    )
    @click.option("--cluster", metavar="ADDRESS", help="Run long searches on this Dask scheduler.")
    @functools.wraps(command)
    def with_jobs(jobs: int | None, cluster: str | None, **arguments: Any) -> Any:
        if cluster is None:
            return command(jobs=jobs, **arguments)
        from dtbdd.running.cluster import cluster_executor

        with cluster_executor(cluster) as executor:
            return command(jobs=executor, **arguments)

    return with_jobs


def output_options(command: Command) -> Command:
    """Add `on` and `tol`."""
    on = click.option(
        "--on",
        type=click.Choice(["all", "label", "score"]),
        default="all",
        help="Compare the labels, the scores (raw scores or outputs), or by default all that both models give.",
    )
    tol = click.option(
        "--tol",
        type=float,
        help="The tolerance: how far raw scores may differ, or outputs if the models have no link in common. By"
        " default, what storing the leaves in float32 can change.",
    )
    return on(tol(command))


def comparing(command: Command) -> Command:
    """Add all that the commands which compare two models share."""
    strict = click.option(
        "--strict", is_flag=True, help="Allow no tie band: labels must agree even where two classes are all but tied."
    )
    for add in (
        jobs_options,
        timeout_option,
        strict,
        scope_options,
        output_options,
        click.argument("b"),
        click.argument("a"),
    ):
        command = add(command)
    return command


def check_output(output: str | None) -> None:
    """Before any work, refuse an output that could not be written."""
    if output is not None:
        files.check_output(output, input_files())


def _numbers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[float] | None:
    return [click.FLOAT(word, option, context) for text in given for word in text.split(",")] or None


cutoff_option = click.option(
    "--cutoff",
    metavar="P",
    multiple=True,
    callback=_numbers,
    help="Give the second class from this probability or output on. P,Q gives each model its own.",
)


def cutoff_options(command: Command) -> Command:
    """Add `cutoff` and `margin`."""
    margin = click.option(
        "--margin",
        type=float,
        metavar="M",
        help="Count another label only where both models are at least this far from the cut-off.",
    )
    return cutoff_option(margin(command))
