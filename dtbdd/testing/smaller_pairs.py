"""Smaller pairs to try in place of one that a checker fails on.

Hypothesis shrinks the choices that made a pair, and so keeps it in its family. Here the trees themselves shrink.
"""

from collections.abc import Iterator
from itertools import product

from dtbdd.testing.families import Members, Setting, Sketches
from dtbdd.testing.sketches import Branch, Sketch, parts, with_part


def size(pair: Sketches) -> tuple[int, int, int, float]:
    """The splits, then the members, the features and the leaves' values."""
    nodes = [part for side in pair for member in side for _, part in parts(member)]
    names = [node.condition.name for node in nodes if isinstance(node, Branch)]
    leaves = sum(abs(node) for node in nodes if not isinstance(node, Branch))
    return len(names), sum(map(len, pair)), len(set(names)), leaves


def smaller(setting: Setting, pair: Sketches) -> list[Sketches]:
    """Each pair that one cut makes of this one, the smallest first."""
    found = {(tuple(left), tuple(right)): (left, right) for left, right in _neighbours(setting, pair)}
    sized, own = sorted(((size(other), other) for other in found.values()), key=lambda item: item[0]), size(pair)
    return [other for measure, other in sized if measure < own]


def _neighbours(setting: Setting, pair: Sketches) -> Iterator[Sketches]:
    left, right = pair
    nodes = (part for member in (*left, *right) for _, part in parts(member))
    for condition in dict.fromkeys(node.condition for node in nodes if isinstance(node, Branch)):
        for field in 1, 2:
            yield [_fixed(m, condition, field) for m in left], [_fixed(m, condition, field) for m in right]
    yield from ((other, right) for other in _cuts(setting, left))
    yield from ((left, other) for other in _cuts(setting, right))
    yield from product(_fewer(left), _fewer(right))
    for (i, first), (j, second) in product(enumerate(left), enumerate(right)):  # The same cut on both sides.
        theirs = dict(parts(second))
        for path, part in parts(first):
            if path in theirs and (i == j or part == theirs[path]):
                for ours, other in zip(_stand_ins(setting, part), _stand_ins(setting, theirs[path]), strict=False):
                    yield _with(left, i, with_part(first, path, ours)), _with(right, j, with_part(second, path, other))


def _fixed(sketch: Sketch, condition: object, field: int) -> Sketch:
    if not isinstance(sketch, Branch):
        return sketch
    if sketch.condition == condition:
        return _fixed(sketch[field], condition, field)
    return Branch(sketch.condition, _fixed(sketch.yes, condition, field), _fixed(sketch.no, condition, field))


def _stand_ins(setting: Setting, part: Sketch) -> list[Sketch]:
    return [*setting.leaves[:3], *(part[1:] if isinstance(part, Branch) else ())]


def _with(members: Members, at: int, member: Sketch) -> Members:
    return [*members[:at], member, *members[at + 1 :]]


def _fewer(members: Members) -> list[Members]:
    return [members[:k] + members[k + 1 :] for k in range(len(members)) if len(members) > 1]


def _cuts(setting: Setting, members: Members) -> Iterator[Members]:
    yield from _fewer(members)
    for at, member in enumerate(members):
        for path, part in parts(member):
            for other in _stand_ins(setting, part):
                yield _with(members, at, with_part(member, path, other))
