"""Which members two votes have in common."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dtbdd.checkers.protocol import Votes


class Members(NamedTuple):
    """Each member as the nodes of the first tree that is identical to it. A repeated member is listed repeatedly."""

    shared: list[range]
    left: list[range]
    right: list[range]


def first_twins(question: Votes) -> list[range]:
    """For each member, the nodes of the first tree that is identical to it."""
    trees = question.trees
    content = np.where(trees.test < 0, ~question.label, trees.test)  # In preorder, this fixes the shape too.
    first: dict[bytes, range] = {}
    return [
        first.setdefault(content[start:stop].tobytes(), range(start, stop))
        for start, stop in pairwise([*trees.roots.tolist(), len(content)])
    ]


def sort_members(question: Votes) -> Members:
    """The members that both sides have, with the same weight, and those that only one side has."""
    spans = first_twins(question)
    voters = list(zip(spans, question.listed_weights or [1] * len(spans), strict=True))
    left, right = Counter(voters[: question.left_members]), Counter(voters[question.left_members :])
    return Members(*([nodes for nodes, _ in own.elements()] for own in (left & right, left - right, right - left)))
