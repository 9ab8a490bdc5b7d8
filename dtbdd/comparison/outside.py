"""Other people's checkers: a function or a command, asked about one pair until a deadline."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.formats.save import save
from dtbdd.running.budget import Budget

_EXIT_ANSWERS = {0: True, 1: False, 3: None}
_POLL_SECONDS = 0.1
_LONGEST_TIMER = 1e8


class Answer(NamedTuple):
    """What a checker said: True for equivalent, False for different. Without a word from it, `reason` says why."""

    said: bool | None
    reason: str = ""
    error: BaseException | None = None


TIMED_OUT = Answer(None, "the time ran out")


@dataclass(frozen=True)
class Command:
    """A program and its arguments. `files` has the file of each model that came from one."""

    words: tuple[str, ...]
    files: tuple[Any, Any] = (None, None)

    @classmethod
    def of(cls, text: str, files: tuple[Any, Any] = (None, None)) -> "Command":
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"the command {text!r} cannot be read: {str(error).lower()}") from error
        if not words:
            raise UsageError('the command is empty; write one such as "./mine {a} {b}"')
        return cls(tuple(words), files)

    @property
    def exists(self) -> bool:
        return shutil.which(self.words[0]) is not None


Checker = Callable[[Any, Any], Any] | Command


def as_checker(given: Any, files: tuple[Any, Any] = (None, None)) -> Checker:
    if isinstance(given, str):
        return Command.of(given, files)
    if not (callable(given) or isinstance(given, Command)):
        raise UsageError(f"a checker is a function of two models or a command line, not {type(given).__name__}")
    return given


def ask(checker: Checker, models: Sequence[Any], budget: Budget) -> Answer:
    """Whatever the checker does, an `Answer`. Only Ctrl-C gets through."""
    if budget.timed_out:
        return TIMED_OUT
    try:
        if isinstance(checker, Command):
            return _run(checker, models, budget)
        return _read(_call(lambda: checker(*models), budget))
    except _Deadline:
        return TIMED_OUT
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Answer(None, " ".join(f"it raised {type(error).__name__}: {error}".split()), error)


def _read(said: Any) -> Answer:
    if isinstance(said, Result):
        said = None if said.verdict is Verdict.UNKNOWN else bool(said)
    if said is None:
        return Answer(None, "it gave no answer")
    if not isinstance(said, bool | np.bool_):
        raise TypeError(f"a checker returns True, False or None, not {type(said).__name__}")
    return Answer(bool(said))


class _Deadline(BaseException):
    """No `Exception`, so that a checker's own handlers let it pass."""


def _call(function: Callable[[], Any], budget: Budget) -> Any:
    """Call it in this process, so that closures, caches and debuggers work, and interrupt it at the deadline."""
    if budget.remaining > _LONGEST_TIMER:
        return function()
    if threading.current_thread() is not threading.main_thread():
        return _call_aside(function, budget)
    running = True

    def interrupt(*_: object) -> None:
        if running:
            raise _Deadline

    start, handler = time.monotonic(), signal.signal(signal.SIGALRM, interrupt)
    delay, interval = signal.getitimer(signal.ITIMER_REAL)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(budget.remaining, 1e-3), _POLL_SECONDS)
        return function()
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if delay:  # The caller had a timer of its own.
            signal.setitimer(signal.ITIMER_REAL, max(delay - (time.monotonic() - start), 1e-3), interval)


def _call_aside(function: Callable[[], Any], budget: Budget) -> Any:
    """Only the main thread can be interrupted, so a late call is left behind."""
    values, errors = [], []

    def work() -> None:
        try:
            values.append(function())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(budget.remaining)
    if not values:
        raise errors[0] if errors else _Deadline
    return values[0]


def _run(command: Command, models: Sequence[Any], budget: Budget) -> Answer:
    with tempfile.TemporaryDirectory(prefix="dtbdd-") as folder, tempfile.TemporaryFile() as complaints:
        paths = {
            name: _file_of(model, file, os.path.join(folder, name))
            for name, model, file in zip("ab", models, command.files, strict=True)
        }
        words = [re.sub(r"\{([ab])\}", lambda found: paths[found[1]], word) for word in command.words]
        try:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=complaints, start_new_session=True
            )
        except OSError as error:
            return Answer(None, f"it could not start: {(error.strerror or str(error)).lower()}", error)
        try:
            code = process.wait(None if budget.remaining > _LONGEST_TIMER else budget.remaining)
        except subprocess.TimeoutExpired:
            return TIMED_OUT
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 200))
        last_line = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    ending = f"it exited with {code}" if code >= 0 else f"it was ended by signal {-code}"
    reason = f"{ending}: {last_line}" if last_line else ending
    if code not in _EXIT_ANSWERS:
        return Answer(None, reason, ChildProcessError(reason))
    # Many languages also exit with 1 when they crash, which only the last words give away.
    return Answer(_EXIT_ANSWERS[code], reason if code == 3 or (code and last_line) else "")


def _file_of(model: Any, given: Any, stem: str) -> str:
    """The model's own file, or a new one: in the notation if that can say the model, else a snapshot."""
    if isinstance(given, str | os.PathLike) and os.path.isfile(given):
        return os.path.abspath(given)  # A name that starts with a dash would read as an option.
    with contextlib.suppress(UnsupportedError):
        save(model, f"{stem}.dt")
        return f"{stem}.dt"
    save(model, f"{stem}.json")
    return f"{stem}.json"
