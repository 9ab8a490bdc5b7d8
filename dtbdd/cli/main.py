"""The `dtbdd` command. It loads only the subcommand that is asked for, and turns every failure into one line."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

import click

from dtbdd.cli.output import EXIT_ERROR, EXIT_INTERRUPTED, show_json, warn
from dtbdd.cli.streams import own_streams
from dtbdd.errors import Error
from dtbdd.text import printable
from dtbdd.version import VERSION

# Each is the function `command` in the module of that name.
_GROUPS = {
    "Compare two models": ["compare", "diff", "verify"],
    "Ship a model": ["convert", "domain", "vectors"],
    "Understand one model": ["check", "info", "draw", "rules", "predict"],
    "Grow and shrink trees": ["learn", "simplify", "dedupe"],
    "Study equivalence": ["crosscheck", "prove", "encode"],
}
COMMANDS = [name for names in _GROUPS.values() for name in names]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return command_named(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), str(command_named(name).help).partition("\n")[0]) for name in names]
                )


def command_named(name: str) -> click.Command:
    return importlib.import_module(f"dtbdd.cli.{name}").command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="dtbdd")
def _program() -> None:
    """diff for decision trees and tree ensembles."""


class _Terminated(KeyboardInterrupt):
    """SIGTERM. It unwinds as Ctrl-C does, which removes temporary files and ends other processes."""


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the cleaning short.
    raise _Terminated


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code. A command's return value is that code."""
    try:
        # Not `_program.main`, which would exit with 1, our "different", on a closed pipe.
        try:
            with _program.make_context("dtbdd", list(arguments)) as context:
                code = _program.invoke(context)
        except click.exceptions.Exit as done:
            code = done.exit_code
        sys.stdout.flush()
        return int(code or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return EXIT_ERROR
    except _Terminated:
        raise
    except (KeyboardInterrupt, click.Abort):
        _complain(arguments, "interrupted", "interrupted")
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        pass  # The reader has seen enough, as `head` does.
    except click.ClickException as error:
        _complain(arguments, "usage", error.format_message())
    except Error as error:
        _complain(arguments, error.kind, str(error))
    except MemoryError:
        _complain(arguments, "limit", "out of memory")
    except OSError as error:
        _complain(arguments, "input", f"{error.filename or 'output'}: {(error.strerror or str(error)).lower()}")
    except (Exception, SystemExit) as error:
        if os.environ.get("DTBDD_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        cause = f"{type(error).__name__}: {error}"
        _complain(arguments, "internal", f"internal failure ({cause}); DTBDD_TRACEBACK=1 shows where")
    return EXIT_ERROR


def _complain(arguments: Sequence[str], kind: str, message: str) -> None:
    line = printable(" ".join(message.splitlines()))
    warn(line)
    with contextlib.suppress(OSError):
        if "--json" in arguments:
            show_json({"error": {"kind": kind, "message": line}})
        sys.stdout.flush()


def main() -> None:
    # Nothing here gains from BLAS threads, and starting them is a large part of importing NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps what is freed.
    gc.set_threshold(100_000)  # Importing and parsing make many objects and no garbage.
    own_streams()
    atexit.register(gc.freeze)  # Nor is there need to look for any at the end.
    signal.signal(signal.SIGTERM, _terminate)
    try:
        sys.exit(run(sys.argv[1:]))
    except _Terminated:  # All is cleaned up, so the caller can now see the signal that it sent.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
