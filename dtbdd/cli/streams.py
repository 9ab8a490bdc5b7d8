"""Standard streams whose failure cannot pass for a verdict. Left alone, Python exits with 1 or 120 on it."""

import io
import os
import sys
from typing import Any


class _Outlet(io.FileIO):
    """A descriptor that drops everything after its first failure, so that the last flush succeeds."""

    def __init__(self, descriptor: int, *, vital: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._vital, self._failed = vital, False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self._failed else os.write(self.fileno(), data)
        except OSError:
            self._failed = True
            if self._vital:
                raise
            return len(data)


def own_streams() -> None:
    """Make standard output UTF-8, where a failure is an error, and standard error a place where it is none."""
    for descriptor, stream in enumerate([sys.__stdin__, sys.__stdout__, sys.__stderr__]):
        if stream is None:  # Closed. The next file to be opened would take its number, and get what is printed.
            # Standard output is opened for reading, so that writing to it still fails.
            os.open(os.devnull, os.O_WRONLY if descriptor == 2 else os.O_RDONLY)
            os.set_inheritable(descriptor, True)
    if sys.stdout is sys.__stdout__:  # A stream that a calling program has redirected is its own affair.
        sys.stdout = _text(_Outlet(1, vital=True), "utf-8", by_line=os.isatty(1))
    if sys.stderr is sys.__stderr__:
        sys.stderr = _text(_Outlet(2, vital=False), getattr(sys.stderr, "encoding", None), by_line=True)


def _text(outlet: _Outlet, encoding: str | None, *, by_line: bool) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=by_line)
