"""What surrounds the reading of a port: room to recurse, and the line of a refusal."""

import contextlib
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from dtbdd.errors import LimitError, UnsupportedError
from dtbdd.formats.ports.symbols.scalars import NotModelledError

T = TypeVar("T")
_FRAMES, _STACK_BYTES = 100_000, 2**28
_one_at_a_time = threading.Lock()  # The settings below are the whole process's.


@contextlib.contextmanager
def at_line(current: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except NotModelledError as error:
        line = error.line or current()
        place = f"line {line}: " if line else ""
        raise UnsupportedError(f"{place}{error} is not modelled") from None


def with_deep_stack(work: Callable[[], T]) -> T:
    """Parsers recurse on a sum's length and a tree's depth. The collector would only walk their nodes in vain."""
    result: Future[T] = Future()

    def run() -> None:
        with _one_at_a_time:
            frames, collecting = sys.getrecursionlimit(), gc.isenabled()
            sys.setrecursionlimit(_FRAMES)
            gc.disable()
            try:
                result.set_result(work())
            except RecursionError:
                result.set_exception(LimitError("the program is nested too deeply, or its sums are too long"))
            except BaseException as error:
                result.set_exception(error)
            finally:
                sys.setrecursionlimit(frames)
                if collecting:
                    gc.enable()

    before = threading.stack_size(_STACK_BYTES)
    try:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
    finally:
        threading.stack_size(before)
    thread.join()
    return result.result()
