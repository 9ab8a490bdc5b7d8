"""From the point that a search found, to one that shows the same and looks like data."""

from collections.abc import Callable

import numpy as np

from dtbdd.deadline import overdue
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells

OnPoints = Callable[[Array], Array]

_MOST_ODD_AXES, _CELLS_TRIED = 80, 64
_MOST_ROUNDS, _BLOCKS_AT_ONCE, _MOST_ENTRIES = 24, 64, 2**22


def plain_point(
    cells: Cells,
    point: Array,
    target: Array,
    measure: OnPoints,
    share: float = 0.5,
    settle: OnPoints | None = None,
    nodes: int = 0,
) -> Array:
    """A point without needless NaN or slivers, and like `target` on as many axes as will do.

    `measure` is positive at `point`. It stays so, and keeps the `share` of that unless only NaN or a sliver gave it.
    Points may have further axes than `cells`; `settle` then makes inputs of them. With many `nodes`, the timeout holds.
    """
    settle = settle or cells.settled
    movable = np.flatnonzero(point != target)
    movable = movable[~np.isin(movable, list(cells.derived.axes))]
    enough = share * float(measure(point[None])[0])
    own = movable[movable < cells.grid.axes]
    for axis in own[cells.odd[cells.start[own] + point[own]]][:_MOST_ODD_AXES].tolist():
        trials = settle(_in_usual_cells(cells, point, axis, int(target[axis])))
        if not len(trials) or overdue(nodes):
            continue
        found = measure(trials)
        if found.max() > 0:
            point, enough = trials[found.argmax()], min(enough, share * float(found.max()))

    def keeps(trials: Array) -> Array:
        found = measure(trials)
        return np.asarray((found > 0) & (found >= enough))

    return _towards(point, target, movable[point[movable] != target[movable]], keeps, settle, nodes)


def _in_usual_cells(cells: Cells, point: Array, axis: int, wanted: int) -> Array:
    """`point` in some cells of one axis that are not odd, first those nearest to `wanted` and to its own."""
    usual = np.flatnonzero(~cells.odd[cells.start[axis] : cells.start[axis + 1]])
    beside = usual[np.argsort(np.abs(usual - point[axis]), kind="stable")[:2]]
    usual = np.union1d(usual[:: 1 + len(usual) // _CELLS_TRIED], beside)
    trials = np.repeat(point[None], len(usual), axis=0)
    trials[:, axis] = usual[np.argsort(np.abs(usual - wanted), kind="stable")]
    return trials


def _towards(point: Array, target: Array, axes: Array, keeps: OnPoints, settle: OnPoints, nodes: int) -> Array:
    """Blocks of axes take the target's cells together. One that cannot is halved, and each round is two batches."""
    blocks = [axes] if len(axes) else []
    at_once = int(np.clip(_MOST_ENTRIES // max(len(point), 1), 1, _BLOCKS_AT_ONCE))
    for _ in range(_MOST_ROUNDS):
        if not blocks or overdue(nodes):
            break
        tried, blocks = blocks[:at_once], blocks[at_once:]
        alone = keeps(settle(_with_blocks(point, target, tried, together=False)))
        able = [block for block, is_able in zip(tried, alone, strict=True) if is_able]
        for block, is_able in zip(tried, alone, strict=True):
            if not is_able and len(block) > 1:
                blocks += np.array_split(block, 2)
        if able:
            trials = settle(_with_blocks(point, target, able, together=True))
            last = int(np.flatnonzero(keeps(trials)).max(initial=0))
            point, blocks = trials[last], able[last + 1 :] + blocks
    return point


def _with_blocks(point: Array, target: Array, blocks: list[Array], together: bool) -> Array:
    """A trial per block, which has the target's cells on that block, and if `together` on the earlier ones too."""
    trials = np.repeat(point[None], len(blocks), axis=0)
    for row, block in enumerate(blocks):
        trials[row : None if together else row + 1, block] = target[block]
    return trials
