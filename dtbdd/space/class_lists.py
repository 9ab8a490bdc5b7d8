"""Which class of one model is which class of another."""

from collections.abc import Collection, Sequence

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, value_order

Classes = tuple[Value, ...]


def keep_their_meaning(lists: Collection[Classes]) -> bool:
    """Whether the lists are equally long, and no value stands at two positions. The word "1" counts as 1."""
    places: dict[Value, set[int]] = {}
    for classes in lists:
        for position, label in enumerate(classes):
            numeral = isinstance(label, str) and label.isascii() and label.isdigit() and len(label) < 10
            places.setdefault(int(label) if numeral else label, set()).add(position)
    return len(set(map(len, lists))) == 1 and all(len(positions) == 1 for positions in places.values())


def by_position(lists: Sequence[Classes], indexed: Sequence[bool]) -> bool:
    """Whether the models that store only class indices stand for the others' labels, which are not those indices."""
    real = {classes for classes, bare in zip(lists, indexed, strict=True) if not bare}
    return any(indexed) and len(real) == 1 and len(set(lists)) > 1 and keep_their_meaning(set(lists))


def is_a_guess(indices: Classes, labels: Classes) -> bool:
    """Whether `labels`, whose order says nothing, could stand for the `indices` in more than one way."""
    numerals = {*indices, *map(str, indices)}
    others = [label for label in labels if label not in numerals]
    free = len(indices) - (len(labels) - len(others))
    if any(isinstance(label, str) for label in others):
        return free > 1
    return free > 1 and by_position([indices, labels], [True, False])


def class_numbers(lists: Sequence[Classes], indexed: Sequence[bool]) -> list[Array]:
    """Each list in one common numbering, which keeps the order of a vote's classes."""
    if by_position(lists, indexed):
        return [np.arange(len(lists[0]))] * len(lists)
    distinct = set(lists)
    number = {label: rank for rank, label in enumerate(sorted(set().union(*distinct), key=value_order))}
    numbers = {classes: np.array([number[label] for label in classes], dtype=np.int64) for classes in distinct}
    return [numbers[classes] for classes in lists]
