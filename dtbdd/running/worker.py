"""The worker's side of `isolation`: read a job from standard input, write its reply, repeat."""

import contextlib
import faulthandler
import os
import pickle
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
_LONGEST_TIMER = 1e6
_MOST_IDLE_BYTES = 2**28


def serve(lifeline: str, memory: str) -> None:
    # Where the system lacks these, as Windows does, only the deadline ends a worker that has lost its parent.
    with contextlib.suppress(ImportError, AttributeError):
        _die_with_parent(int(lifeline))
    with contextlib.suppress(ImportError):
        _cap_memory(int(memory) + _STACK_BYTES)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the replies.
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=_answer_all, args=[sys.stdin.buffer, replies])
    thread.start()
    thread.join()
    os._exit(1)


def _die_with_parent(lifeline: int) -> None:
    """Have the kernel end this process when the pipe closes. No thread could: the solvers hold the GIL."""
    import fcntl

    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline, select.POLLIN)
    if watch.poll(0):
        os._exit(1)


def _cap_memory(most_bytes: int) -> None:
    import resource

    for kind, most in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, most_bytes):
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or most < soft:
            with contextlib.suppress(ValueError, OSError):  # macOS refuses some limits.
                resource.setrlimit(kind, (most, hard))


def _answer_all(requests: BinaryIO, replies: BinaryIO) -> None:
    threading.stack_size(0)  # The watchdog needs no large stack, which would count against the cap.
    while requests.peek(1):  # type: ignore[attr-defined]
        value, failure = None, None
        try:
            seconds, function, arguments = pickle.load(requests)
            # For a parent that is suspended or gone. This watchdog needs neither a signal nor the GIL.
            faulthandler.dump_traceback_later(min(max(seconds, 0) + _GRACE_SECONDS, _LONGEST_TIMER), exit=True)
            value = function(*arguments)
        except Exception as error:
            if not isinstance(error, MemoryError | RecursionError):
                error.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__, -8)))
            failure = error.with_traceback(None)
        faulthandler.cancel_dump_traceback_later()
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
    with contextlib.suppress(ImportError):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 0
