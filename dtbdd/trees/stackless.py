"""Recursion without the call stack, for algorithms that read best when written recursively."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")
Call = Generator[Any, Any, T]
"""A recursive function, written as a generator: `result = yield f(x)` stands for `result = f(x)`."""


def finish(call: Call[T], check: Callable[[], object] = lambda: None) -> T:
    """Run `call` to its result. `check` is called now and then, and may raise to stop it."""
    stack: list[Call[Any]] = [call]
    result: Any = None
    steps = 0
    while stack:
        steps += 1
        if not steps & 255:
            check()
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result
