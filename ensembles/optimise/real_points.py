"""From a point whose derived axes were free, to one that a real input gives."""

import numpy as np

from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.derived import Derivation
from ensembles.optimise.objective import OnPoints

_SAMPLES = 1_024
_WALKERS = 256
_ROUNDS = 200
_ATTEMPTS = 3
_BATCH = 512


def real_point(cells: Cells, measure: OnPoints, point: Array, budget: Budget) -> Array:
    """Of the real points that a search from `point` meets, the one with the largest `measure`."""
    generator, counters = np.random.default_rng(0), cells.derived.axes
    best = _best(cells, measure, np.vstack([point, _familiar_points(cells, counters, generator)]))
    for _ in range(_ATTEMPTS):
        enough = float(measure(point[None])[0]) / 2
        if budget.expired or measure(best[None])[0] >= enough:
            break
        walked = _walk(cells, counters, _allowed(cells, measure, point, enough), point, generator, budget)
        best = _best(cells, measure, np.vstack([best, walked]))
        # The difference may show elsewhere too, so the next attempt starts from a point that is partly real.
        mixed = np.where(generator.random(walked.shape) < generator.random((len(walked), 1)), walked, point)
        point = np.vstack([point, mixed[measure(mixed) >= enough]])[-1]
    return best


def _best(cells: Cells, measure: OnPoints, points: Array) -> Array:
    real = cells.settled(points)
    return real[measure(real).argmax()]


def _familiar_points(cells: Cells, counters: dict[int, Derivation], generator: np.random.Generator) -> Array:
    """Random points that hold rows of the tables, above all of those that only one model has."""
    points = cells.sample(_SAMPLES, generator, missing=0.02)
    owners = {int(cells.column_axis[at]): column.positions for at, column in enumerate(cells.columns)}
    for axes in list(counters), [axis for axis in counters if None in owners[axis]]:
        if not axes:
            continue
        chosen = generator.permutation(axes)[:32].tolist()
        for axis, some in zip(chosen, np.array_split(generator.permutation(_SAMPLES), len(chosen)), strict=True):
            if count := len(counters[axis].table.rows):
                rows = np.resize(generator.permutation(count), len(some))
                points[some] = _holding(cells, counters[axis], points[some], rows, generator)
    return points


def _holding(cells: Cells, counter: Derivation, points: Array, rows: Array, generator: np.random.Generator) -> Array:
    """`points`, each changed to have its one of the table's `rows`, as far as the scope allows."""
    table, points = counter.table, points.copy()
    for place, axis in enumerate(counter.reads.tolist()):
        seen, wanted = cells.seen_on(counter.model, table.reads[place]), table.rows[rows, place]
        if place >= len(table.columns):
            seen = table.tests[place - len(table.columns)].passing.holds(seen).astype(np.float64)
        order = np.argsort(seen)
        start, stop = (np.searchsorted(seen[order], wanted, side=side) for side in ("left", "right"))
        moved = (seen[points[:, axis]] != wanted) & (start < stop)
        points[moved, axis] = order[generator.integers(start[moved], stop[moved])]
    return points


def _allowed(cells: Cells, measure: OnPoints, point: Array, enough: float) -> dict[int, Array]:
    """For each axis that matters at `point`, the cells that it alone can move to and keep `enough`."""
    axis = np.repeat(np.arange(cells.grid.axes), cells.grid.sizes)
    cell, keeps = np.arange(len(axis)) - cells.start[axis], []
    for start in range(0, len(axis), _BATCH):
        some = slice(start, start + _BATCH)
        moved = np.repeat(point[None], len(axis[some]), axis=0)
        moved[np.arange(len(moved)), axis[some]] = cell[some]
        keeps.append(measure(moved) >= enough)
    return {at: kept for at, kept in enumerate(np.split(np.concatenate(keeps), cells.start[1:-1])) if not kept.all()}


def _walk(
    cells: Cells,
    counters: dict[int, Derivation],
    allowed: dict[int, Array],
    point: Array,
    generator: np.random.Generator,
    budget: Budget,
) -> Array:
    """Points that move, by a table's row or by one input at a time, to where the most axes have allowed cells."""
    wanted = {axis: counters[axis] for axis in list(allowed) if axis in counters}
    wanted = dict(sorted(wanted.items(), key=lambda item: allowed[item[0]].mean())[:24])
    points = np.repeat(point[None], _WALKERS, axis=0)

    def faults(points: Array) -> Array:
        count = np.zeros(len(points))
        for axis in allowed.keys() - counters.keys():
            count += ~allowed[axis][points[:, axis]]
        for axis, (model, table, line, axes) in wanted.items():
            encoded = np.zeros((len(points), max(table.reads) + 1))
            for feature, own in zip(table.reads, axes, strict=True):
                encoded[:, feature] = cells.seen_on(model, feature)[points[:, own]]
            count += ~allowed[axis][cells.derived.holding(axis, table.look_up(encoded)[:, line])]
        return count

    left = faults(points)
    for _ in range(_ROUNDS if wanted else 0):
        if budget.expired or np.count_nonzero(left == 0) > _WALKERS // 8:
            break
        counter = wanted[axis := int(generator.choice(list(wanted)))]
        rows = np.flatnonzero(allowed[axis][cells.derived.holding(axis, counter.table.values[counter.line, :-1])])
        if len(rows) and generator.random() < 0.6:
            moved = _holding(cells, counter, points, generator.choice(rows, _WALKERS), generator)
        else:
            moved, axes = points.copy(), generator.choice(counter.reads, _WALKERS)
            moved[np.arange(_WALKERS), axes] = generator.integers(cells.grid.sizes[axes])
        now = faults(moved)
        taken = (now <= left) | ((left > 0) & (now == left + 1) & (generator.random(_WALKERS) < 0.05))
        points[taken], left[taken] = moved[taken], now[taken]
    return points
