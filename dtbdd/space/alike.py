"""Long lists of features or columns, most of which differ only in their names and places.

A model of sparse data can declare a million features and test twenty. Work on such a list goes once through each kind.
The functions here take plain sequences too, where each item is a kind of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from dtbdd.space.arrays import Array

T = TypeVar("T")

MANY = 2_000
"""Shorter lists stay plain ones."""


class Alike(Sequence[T]):
    """Item n is `make(n)`, made when it is asked for. Items with equal `keys` are of one kind."""

    def __init__(self, keys: Array, make: Callable[[int], T]) -> None:
        runs = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))  # Far fewer to sort.
        _, firsts, which = np.unique(keys[runs], return_index=True, return_inverse=True)
        self.firsts: list[int] = runs[np.sort(firsts)].tolist()
        ranks = np.argsort(np.argsort(firsts)).astype(np.int32)
        self.which: Array = np.repeat(ranks[which], np.diff(runs, append=len(keys)))
        self._make, self._made = make, dict[int, T]()

    def __len__(self) -> int:
        return len(self.which)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[T]: ...
    def __getitem__(self, at: Any) -> Any:
        if at.__class__ is slice:
            return tuple(map(self.__getitem__, range(len(self))[at]))
        if at not in self._made:
            self._made[at] = self._make(range(len(self))[at])
        return self._made[at]

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequence) and tuple(self) == tuple(other))

    def __hash__(self) -> int:
        return hash(tuple(self))


def firsts(items: Sequence[T]) -> Iterator[tuple[int, T]]:
    """The first item of each kind, with its position."""
    return ((at, items[at]) for at in items.firsts) if isinstance(items, Alike) else enumerate(items)


def kinds(items: Sequence[T]) -> Sequence[T]:
    """The first item of each kind."""
    return [items[at] for at in items.firsts] if isinstance(items, Alike) else items


def kind_numbers(items: Sequence[Any]) -> Array:
    """For each item, where its kind stands in `kinds`."""
    return items.which if isinstance(items, Alike) else np.arange(len(items), dtype=np.int32)


def each(items: Sequence[T], fact: Callable[[T], Any], dtype: DTypeLike = np.bool_) -> Array:
    """For each item, a `fact` that depends on its kind alone."""
    return np.array([*map(fact, kinds(items))], dtype=dtype)[kind_numbers(items)]


def apart(keys: Array, positions: Any) -> Array:
    """`keys`, none of which is negative, with one of its own at each of `positions`."""
    keys, positions = keys.astype(np.int64), np.asarray(positions, dtype=np.int64)
    keys[positions] = -1 - positions
    return keys
