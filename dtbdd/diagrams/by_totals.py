"""Two sums of trees as BDDs: one for each thing that a sum's trees can add up to.

There may be 200,000 of those. Both models are evaluated wherever two of them meet.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dtbdd.diagrams.compiling import Compiler
from dtbdd.diagrams.managers import Function, ManagerFactory, TooLargeError
from dtbdd.diagrams.orders import by_reach
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.nested import Plain, PlainSpace

_MOST_PARTS = 200_000


class Codes(NamedTuple):
    """Each node's `kind`, and per tree what each of its kinds adds to a model's key.

    Points with equal keys must get the same outputs from that model.
    """

    kind: Array
    adds: Sequence[dict[int, int]]
    left_members: int


def telling_points(trees: CellTrees, codes: Codes, factory: ManagerFactory, most_nodes: int) -> Array | str:
    """A point for each pair of keys that occurs, or why there are too many."""
    space = PlainSpace(trees.grid)
    plain, split = space.unfold(trees, codes.kind), codes.left_members
    try:
        compiler = Compiler(space, by_reach(space, plain), factory, most_nodes)
        left = _parts(compiler, plain[:split], codes.adds[:split])
        right = _parts(compiler, plain[split:], codes.adds[split:])
        points: list[Array] = []
        for point in _meetings(compiler, space, trees, codes, left, right):
            points.append(point)
            _check_count(len(points))
    except (TooLargeError, _TooManyError) as error:
        return str(error)
    return np.array(points)


class _TooManyError(Exception):
    pass


def _check_count(parts: int) -> None:
    if parts > _MOST_PARTS:
        raise _TooManyError(f"the trees add up in more than {_MOST_PARTS:,} ways, each of which needs a BDD")


def _parts(compiler: Compiler, trees: Sequence[Plain], adds: Sequence[dict[int, int]]) -> dict[int, Function]:
    """Where a model has each key."""
    manager, parts = compiler.manager, {0: compiler.manager.true}
    for tree, own in zip(trees, adds, strict=True):
        ballot, finer = compiler.tree(tree), dict[int, Function]()
        for key, where in parts.items():
            for kind, there in ballot.items():
                both = manager.ite(where, there, manager.false)
                if both != manager.false:
                    new = key + own[kind]
                    finer[new] = manager.ite(both, manager.true, finer[new]) if new in finer else both
            _check_count(len(finer))
        parts = finer
    return parts


def _meetings(
    compiler: Compiler,
    space: PlainSpace,
    trees: CellTrees,
    codes: Codes,
    left: dict[int, Function],
    right: dict[int, Function],
) -> Iterator[Array]:
    """Take a point of a left part, take away the right part that holds it, and go on until nothing is left."""
    manager, split = compiler.manager, codes.left_members
    for rest in left.values():
        while (region := compiler.solve(rest, {})) is not None:
            point = space.point(region)
            kinds = codes.kind[trees.leaves(point[None])[split:, 0]].tolist()
            key = sum(own[kind] for own, kind in zip(codes.adds[split:], kinds, strict=True))
            rest = manager.ite(right[key], manager.false, rest)
            yield point
