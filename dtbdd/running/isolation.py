"""Work that cannot be interrupted runs in a worker process, which can be killed.

A worker that answers is kept for the next job. Workers are plain interpreters, not `multiprocessing` children: those
would run the caller's main script again, and cannot start inside a pool.

The deadline, Ctrl-C and SIGTERM kill the worker, and leave no temporary file. It also ends with its parent. Its cap on
memory, and its immediate end after `kill -9`, rely on Linux; elsewhere an orphan ends two seconds after its deadline.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from dtbdd import limits
from dtbdd.running.budget import Budget, OutOfBudget

T = TypeVar("T")

_POLL_SECONDS = 0.02
_MOST_IDLE = 2
_START = "import sys; sys.path[:] = sys.argv[3:]; from dtbdd.running.worker import serve; serve(*sys.argv[1:3])"


class WorkerError(OutOfBudget):
    """A worker ended without an answer, or could not start. Like any spent budget, that is an unknown verdict."""


class _Worker:
    def __init__(self) -> None:
        self.memory = limits.ENGINE_BYTES
        # Nothing is ever written to the lifeline. The worker dies when it closes, however this process ends.
        watched, lifeline = os.pipe()
        self.lifeline = open(lifeline, "wb", buffering=0)  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(watched), str(self.memory), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if os.environ.get("DTBDD_TRACEBACK") else subprocess.DEVNULL,
                pass_fds=[watched] if os.name == "posix" else [],
                start_new_session=True,  # Ctrl-C is ours to handle.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            )
        except OSError as error:
            self.lifeline.close()
            raise WorkerError(f"no worker process could start: {error.strerror}") from error
        finally:
            os.close(watched)
        _alive.add(self)

    def ask(self, request: bytes) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(request)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def end(self) -> None:
        _alive.discard(self)
        self.process.kill()
        self.process.wait()
        for stream in self.lifeline, self.process.stdin, self.process.stdout:
            with contextlib.suppress(OSError):
                assert stream
                stream.close()


_alive: set[_Worker] = set()
_idle: list[_Worker] = []


def _hire() -> _Worker:
    while True:
        try:
            worker = _idle.pop()  # Atomic, so threads never share a worker.
        except IndexError:
            return _Worker()
        if worker.process.poll() is None and worker.memory == limits.ENGINE_BYTES:
            return worker
        worker.end()


@atexit.register
def dismiss_workers() -> None:
    """End every worker of this process."""
    _idle.clear()
    for worker in list(_alive):
        worker.end()


def _disown_workers() -> None:
    for worker in _alive:
        worker.lifeline.close()
    _alive.clear()
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)


class Job(Generic[T]):
    """`function(*arguments)`, running in a worker. Use it in a `with` block: leaving that ends unfinished work."""

    def __init__(self, budget: Budget, function: Callable[..., T], *arguments: Any) -> None:
        budget.check()
        self._budget = budget
        self._reply: tuple[T, BaseException | None, bool] | None = None
        self._finished = threading.Event()
        request = pickle.dumps((budget.remaining, function, arguments), pickle.HIGHEST_PROTOCOL)
        self._worker = _hire()
        threading.Thread(target=self._exchange, args=[request], daemon=True).start()

    def _exchange(self, request: bytes) -> None:
        try:
            with contextlib.suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):  # The worker is gone.
                self._reply = self._worker.ask(request)
        finally:
            self._finished.set()

    @property
    def finished(self) -> bool:
        """Whether `result` would not wait."""
        return self._finished.is_set()

    def result(self) -> T:
        """Wait for the value. Raises `OutOfBudget`, or what the function raised."""
        while not self._finished.wait(_POLL_SECONDS):
            self._budget.check()
        if self._reply is None:
            self._budget.check()
            raise WorkerError(f"the worker process died ({self._cause_of_death()}; {self._cap})")
        value, error, _ = self._reply
        if isinstance(error, MemoryError | RecursionError):
            raise WorkerError(f"the worker process ran out of memory ({self._cap})")
        if error is not None:
            raise error
        return value

    @property
    def _cap(self) -> str:
        return f"it may use {self._worker.memory / 2**20:,.0f} MB"

    def _cause_of_death(self) -> str:
        self._worker.end()
        code = self._worker.process.returncode
        return f"exit code {code}" if code >= 0 else str(signal.strsignal(-code)).lower()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._reply is not None and self._reply[2] and len(_idle) < _MOST_IDLE:
            _idle.append(self._worker)
        else:
            self._worker.end()


def isolated(budget: Budget, function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)` from a worker with a memory cap. The function and its arguments must pickle."""
    with Job(budget, function, *arguments) as job:
        return job.result()
