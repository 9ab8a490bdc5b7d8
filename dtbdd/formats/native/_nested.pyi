from collections.abc import Callable
from typing import Any

def flatten(
    root: Any,
    out: list[int],
    labels: dict[Any, int],
    tests: dict[Any, int],
    new_label: Callable[[Any], int],
    new_test: Callable[[Any], int],
    most: int,
) -> list[Any]: ...
