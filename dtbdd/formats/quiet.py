"""Python keeps its warning filters and its streams for the whole process, so threads take turns to change them."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

_TURN = threading.RLock()


@contextlib.contextmanager
def catching_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """None is shown, and by default none is kept."""
    with _TURN, warnings.catch_warnings(record=True, action="ignore") as caught:
        yield caught
