"""From an engine's point, whose counters are free unknowns, to a point that a real input gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dtbdd.comparison.questions import Comparison
from dtbdd.formats.catboost.expansion import expanded
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells, columns_of
from dtbdd.space.counters import Combination
from dtbdd.space.regions import Live
from ensembles.additive import Additive
from ensembles.engines.probe import sample

UNREAL = (
    "the models differ for some values of their counters (CTR), but no categories were found that give those values;"
    " try --data"
)

_SAMPLES = 1_024
_WALKERS = 256
_ROUNDS = 200
_ATTEMPTS = 3
_BATCH = 512

Measure = Callable[[Array], Array]


class _Counter(NamedTuple):
    model: int
    table: Combination
    line: int  # Of the table's values.
    axes: Array  # Of the features that the table reads.


def real_point(cells: Cells, measure: Measure, point: Array, budget: Budget) -> Array:
    """Of the real points that a search from `point` meets, the one with the largest `measure`."""
    generator, counters = np.random.default_rng(0), _counters(cells)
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


def refined(comparison: Comparison) -> Comparison | None:
    """The same questions, with the counters written out in the trees that have no twin; None if that gains nothing."""
    pair, models = comparison.pair, list(comparison.given)
    trees, marks = pair.trees, list[list[tuple[bytes, bytes]]]()
    for side, model in enumerate(pair.models):
        spans = (trees.nodes_of([side * pair.left_members + tree]) for tree in range(len(model.nodes.roots)))
        values = getattr(model, "values", None)
        leaves = (
            b"" if values is None else values[model.nodes.span(t)].tobytes() for t in range(len(model.nodes.roots))
        )
        marks.append([(trees.test[span].tobytes(), own) for span, own in zip(spans, leaves, strict=True)])
    for side, model in enumerate(comparison.given):
        if isinstance(model, Additive) and model.schema.combinations:
            nodes, twins = model.nodes, set(marks[1 - side])
            counted = np.append(nodes.splits.feature >= len(model.schema.features), [False, False])[nodes.split]
            lone = [t for t, mark in enumerate(marks[side]) if mark not in twins and counted[nodes.span(t)].any()]
            if lone and (written := expanded(model, lone)) is model:
                return None
            models[side] = written if lone else model
    if all(model is given for model, given in zip(models, comparison.given, strict=True)):
        return None
    return comparison.of_models(models[0], models[1])


def pinned(cells: Cells, live: Live, point: Array) -> Live:
    """A region around a real `point` without conditions on counters: the inputs that they read are held instead."""
    counters = _counters(cells)
    held = {axis for at in live if at in counters for axis in counters[at].axes.tolist()}
    inputs = {axis: alive for axis, alive in live.items() if axis not in counters}
    return inputs | {axis: 1 << int(point[axis]) for axis in sorted(held) if cells.grid.sizes[axis] > 1}


def _counters(cells: Cells) -> dict[int, _Counter]:
    """By axis."""
    found = {}
    for model, schema in enumerate(cells.scope.plain.schemas):
        axes = cells.column_axis[columns_of(cells.scope, model)]
        lines = [(table, line) for table in schema.combinations for line in range(len(table.values))]
        for axis, (table, line) in zip(axes[len(schema.features) :].tolist(), lines, strict=True):
            found[axis] = _Counter(model, table, line, axes[list(table.reads)])
    return found


def _best(cells: Cells, measure: Measure, points: Array) -> Array:
    real = cells.settled(points)
    return real[measure(real).argmax()]


def _familiar_points(cells: Cells, counters: dict[int, _Counter], generator: np.random.Generator) -> Array:
    """Random points that hold rows of the tables, above all of those that only one model has."""
    points = sample(cells, _SAMPLES, generator, missing=0.02)
    owners = {int(cells.column_axis[at]): column.positions for at, column in enumerate(cells.scope.columns)}
    for axes in list(counters), [axis for axis in counters if None in owners[axis]]:
        if not axes:
            continue
        chosen = generator.permutation(axes)[:32].tolist()
        for axis, some in zip(chosen, np.array_split(generator.permutation(_SAMPLES), len(chosen)), strict=True):
            if count := len(counters[axis].table.rows):
                rows = np.resize(generator.permutation(count), len(some))
                points[some] = _holding(cells, counters[axis], points[some], rows, generator)
    return points


def _holding(cells: Cells, counter: _Counter, points: Array, rows: Array, generator: np.random.Generator) -> Array:
    """`points`, each changed to have its one of the table's `rows`, as far as the scope allows."""
    table, points = counter.table, points.copy()
    for place, axis in enumerate(counter.axes.tolist()):
        seen, wanted = cells.seen_on(counter.model, table.reads[place]), table.rows[rows, place]
        if place >= len(table.columns):
            seen = table.tests[place - len(table.columns)].passing.holds(seen).astype(np.float64)
        order = np.argsort(seen)
        start, stop = (np.searchsorted(seen[order], wanted, side=side) for side in ("left", "right"))
        moved = (seen[points[:, axis]] != wanted) & (start < stop)
        points[moved, axis] = order[generator.integers(start[moved], stop[moved])]
    return points


def _allowed(cells: Cells, measure: Measure, point: Array, enough: float) -> dict[int, Array]:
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
    counters: dict[int, _Counter],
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
            count += ~allowed[axis][cells.holding(axis, table.look_up(encoded)[:, line])]
        return count

    left = faults(points)
    for _ in range(_ROUNDS if wanted else 0):
        if budget.expired or np.count_nonzero(left == 0) > _WALKERS // 8:
            break
        counter = wanted[axis := int(generator.choice(list(wanted)))]
        rows = np.flatnonzero(allowed[axis][cells.holding(axis, counter.table.values[counter.line, :-1])])
        if len(rows) and generator.random() < 0.6:
            moved = _holding(cells, counter, points, generator.choice(rows, _WALKERS), generator)
        else:
            moved, axes = points.copy(), generator.choice(counter.axes, _WALKERS)
            moved[np.arange(_WALKERS), axes] = generator.integers(cells.grid.sizes[axes])
        now = faults(moved)
        taken = (now <= left) | ((left > 0) & (now == left + 1) & (generator.random(_WALKERS) < 0.05))
        points[taken], left[taken] = moved[taken], now[taken]
    return points
