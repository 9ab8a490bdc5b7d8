"""Other people's checkers: a function or a command, asked about one pair until a deadline."""

import contextlib
import os
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.diagrams.proposition import has_large_tree
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.running.budget import Budget

_EXIT_ANSWERS = {0: True, 1: False, 3: None}
_POLL_SECONDS = 0.1
_LONGEST_TIMER = 1e8
_LONGEST_POLL = 1e6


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
            words = shlex.split(text.replace("\\", "\\\\") if os.sep == "\\" else text)  # Not escapes, but folders.
        except ValueError as error:
            raise UsageError(f"the command {text!r} cannot be read: {str(error).lower()}") from error
        if not words:
            raise UsageError('the command is empty; write one such as "./mine {a} {b}"')
        return cls(tuple(words), files)

    @property
    def exists(self) -> bool:
        return shutil.which(self.words[0]) is not None


@dataclass(frozen=True)
class Forked:
    """A function to call in a copy of this process, which can be killed."""

    function: Callable[[Any, Any], Any]


Checker = Callable[[Any, Any], Any] | Command | Forked


def as_checker(given: Any, files: tuple[Any, Any] = (None, None), isolate: bool = False) -> Checker:
    if isinstance(given, str):
        return Command.of(given, files)
    if not (callable(given) or isinstance(given, Command)):
        raise UsageError(f"a checker is a function of two models or a command line, not {type(given).__name__}")
    if not (isolate and callable(given)):
        return given
    if not hasattr(os, "fork"):
        raise UsageError("isolate needs a system that can fork; give the checker as a command line")
    return Forked(given)


def ask(checker: Checker, models: Sequence[Any], budget: Budget) -> Answer:
    """Whatever the checker does, an `Answer`. Only Ctrl-C gets through."""
    if budget.timed_out:
        return TIMED_OUT
    try:
        if isinstance(checker, Command):
            return _run(checker, models, budget)
        if isinstance(checker, Forked):
            return _fork(checker.function, models, budget)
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
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGALRM"):
        return _call_aside(function, budget)
    running, late = True, False

    def interrupt(*_: object) -> None:
        nonlocal late
        if running:
            late = True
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
        if late:  # Whatever the function made of the interruption is no answer.
            raise _Deadline


def _call_aside(function: Callable[[], Any], budget: Budget) -> Any:
    """Only a signal to the main thread can interrupt, so a late call is left behind."""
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


def _fork(function: Callable[[Any, Any], Any], models: Sequence[Any], budget: Budget) -> Answer:
    from multiprocessing.connection import Pipe

    ours, theirs = Pipe(duplex=False)
    with ours, theirs:
        _flush()
        if not (child := os.fork()):
            _answer_and_exit(function, models, theirs.send)
        try:
            theirs.close()
            with contextlib.suppress(OSError):  # Both do this, as either may come first.
                os.setpgid(child, child)
            with contextlib.suppress(EOFError):
                answered = ours.poll(None if budget.remaining > _LONGEST_POLL else max(budget.remaining, 0))
                return Answer(*ours.recv()) if answered else TIMED_OUT
        finally:
            _kill_group(child)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return Answer(None, _ending(code), ChildProcessError(_ending(code)))


def _answer_and_exit(function: Callable[..., Any], models: Sequence[Any], send: Callable[[Any], None]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        answer = ask(function, models, Budget())
        try:
            pickle.loads(pickle.dumps(answer.error))
        except Exception:
            answer = answer._replace(error=ChildProcessError(answer.reason))
        _flush()
        send(tuple(answer))
    finally:
        os._exit(0)


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _ending(code: int) -> str:
    return f"it exited with {code}" if code >= 0 else f"it was ended by signal {-code}"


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
            code = process.wait(None if budget.remaining > _LONGEST_POLL else budget.remaining)
        except subprocess.TimeoutExpired:
            return TIMED_OUT
        finally:
            _kill_group(process.pid)
            process.kill()
            process.wait()
        complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 200))
        last_line = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    reason = f"{_ending(code)}: {last_line}" if last_line else _ending(code)
    if code not in _EXIT_ANSWERS:
        return Answer(None, reason, ChildProcessError(reason))
    # Many languages also exit with 1 when they crash, which only the last words give away.
    return Answer(_EXIT_ANSWERS[code], reason if code == 3 or (code and last_line) else "")


def _file_of(model: Any, given: Any, stem: str) -> str:
    """The model's own file, or a new one: DDDMP for a large BDD, the notation if it can say it, else a snapshot."""
    from dtbdd.shipping.save import save

    if isinstance(given, str | os.PathLike) and os.path.isfile(given):
        return os.path.abspath(given)  # A name that starts with a dash would read as an option.
    if has_large_tree(model):
        save(model, f"{stem}.dddmp")
        return f"{stem}.dddmp"
    with contextlib.suppress(UnsupportedError):
        save(model, f"{stem}.dt")
        return f"{stem}.dt"
    save(model, f"{stem}.json")
    return f"{stem}.json"
