"""The worker's side of `isolation`: read a job from standard input, write its reply, repeat."""

import contextlib
import fcntl
import os
import pickle
import resource
import select
import signal
import sys
import threading
import traceback
from typing import BinaryIO

# The BDD packages recurse once per variable.
_STACK_BYTES = 2**27
_RECURSION_LIMIT = 200_000
_GRACE_SECONDS = 2.0
_LONGEST_TIMER = 1e8
_MOST_IDLE_BYTES = 2**28


def serve(lifeline: str, memory: str) -> None:
    _die_with_parent(int(lifeline))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_DATA, int(memory) + _STACK_BYTES)
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=_answer_all, args=[sys.stdin.buffer, replies])
    thread.start()
    thread.join()
    os._exit(1)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel end this process when the pipe closes. No thread could: the solvers hold the GIL."""
    fatal = signal.SIGIO, signal.SIGALRM
    for number in fatal:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline, select.POLLIN)
    if watch.poll(0):
        os._exit(1)


def _lower(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or most < soft:
        with contextlib.suppress(ValueError, OSError):  # macOS refuses some limits.
            resource.setrlimit(kind, (most, hard))


def _answer_all(requests: BinaryIO, replies: BinaryIO) -> None:
    while requests.peek(1):  # type: ignore[attr-defined]
        value, failure = None, None
        try:
            seconds, function, arguments = pickle.load(requests)
            # For a parent that is suspended, and for systems where SIGIO is not fatal.
            signal.setitimer(signal.ITIMER_REAL, min(max(seconds, 0) + _GRACE_SECONDS, _LONGEST_TIMER))
            value = function(*arguments)
        except Exception as error:
            if not isinstance(error, MemoryError | RecursionError):
                error.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__, -8)))
            failure = error.with_traceback(None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        arguments = None
        reusable = failure is None and _peak_bytes() < _MOST_IDLE_BYTES
        replies.write(pickle.dumps((value, failure, reusable), pickle.HIGHEST_PROTOCOL))
        replies.flush()


def _peak_bytes() -> int:
    with contextlib.suppress(OSError), open("/proc/self/status") as status:
        # On Linux, getrusage would report the parent's peak, which survives exec.
        for line in status:
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
