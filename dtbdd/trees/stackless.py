"""Recursion without the call stack, for algorithms that read best when written recursively."""

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")
Call = Generator[Any, Any, T]
"""A recursive function, written as a generator: `result = yield f(x)` stands for `result = f(x)`."""


def finish(call: Call[T]) -> T:
    """Run `call` to its result."""
    stack: list[Call[Any]] = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result
