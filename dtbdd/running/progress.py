"""A line on the terminal that says what a long run is doing."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

QUIET_SECONDS = 2.0


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[str, float | None, float | None], None] | None]:
    """Gives a listener for engines, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    start, done, state = time.monotonic(), threading.Event(), ["reading"]

    def listen(engine: str, lower: float | None, upper: float | None) -> None:
        state[0] = engine if lower is None or upper is None else f"{engine}: gap between {lower:.6g} and {upper:.6g}"

    def display() -> None:
        if done.wait(QUIET_SECONDS):
            return
        from rich.console import Console

        with Console(stderr=True).status("") as status:
            while not done.wait(0.1):
                status.update(f"{state[0]}, {time.monotonic() - start:.0f} s")

    thread = threading.Thread(target=display, daemon=True)
    thread.start()
    try:
        yield listen
    finally:
        done.set()
        thread.join()
