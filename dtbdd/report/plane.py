"""Both models on a plane through a witness: all features held, but for the two that matter most.

Those are the two along which the difference is most narrowly confined. An axis has NaN and up to 48 bands nearest the
witness, and each band is evaluated on both models.
"""

import math
from dataclasses import dataclass

import numpy as np

from dtbdd.checkers.result import Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.floats import round32
from dtbdd.trees.cell_trees import CellTrees
from ensembles.sums.scores import ScoreQuestion

_MOST_BANDS = 48
_MOST_CANDIDATES = 32
_NUMBERS_PER_BATCH = 2**21


@dataclass(frozen=True)
class Bands:
    """Runs of an axis's cells, each from `first` to `last`, within which no tree changes its leaf on the plane."""

    axis: int
    first: list[int]
    last: list[int]
    at: int  # The witness's band.
    total: int  # Before those far from the witness were dropped.


@dataclass(frozen=True, eq=False)
class Plane:
    """Each array has a row per band of `down`, or one row, and a column per band of `across`."""

    across: Bands
    down: Bands | None
    by_label: bool
    output: int  # Which of the compared scores is shown, if not `by_label`.
    after_link: bool
    values: list[Array]  # For each model, class numbers or outputs.
    differs: dict[str, Array]  # For each compared part.
    rejected: Array


def locate(cells: Cells, witness: Witness) -> Array:
    """The point that holds a witness."""
    fits = np.ones(len(cells.low), dtype=np.bool_)
    for column in np.flatnonzero(cells.grid.sizes[cells.column_axis[: len(witness.row)]] > 1).tolist():
        axis, value = cells.column_axis[column], witness.row[column]
        span = slice(cells.start[axis], cells.start[axis + 1])
        if column in cells.listed:
            if value not in cells.listed[column] and (found := cells.namesakes(column, [value])):
                value = cells.listed[column][found[value]]
            elif value == value and value not in cells.listed[column]:
                value = cells.columns[column].unseen  # type: ignore[assignment]
            fits[span] &= [own == value or (own != own and value != value) for own in cells.listed[column]]
        elif math.isnan(number := float(value)):
            fits[span] &= np.isnan(cells.low[span])
        else:
            if cells.lattice.float32[column]:  # A row of the data can lie between two such cells.
                number = float(round32(number))
            fits[span] &= (cells.low[span] <= number) & (number <= cells.high[span])
    places = np.flatnonzero(fits)
    return cells.settled((places[np.searchsorted(places, cells.start[:-1])] - cells.start[:-1]).astype(np.int32)[None])[
        0
    ]


def plane_through(
    comparison: Comparison, witness: Witness, point: Array, favoured: list[int], budget: Budget | None = None
) -> Plane | None:
    """None if the models test nothing. `favoured` axes are tried first, and win ties."""
    budget = budget or Budget()
    trees, by_label = comparison.pair.trees, "label" in witness.left["differs"]
    tested = np.bincount(trees.grid.test_axis[_tests_met(trees, point, [])], minlength=trees.grid.axes)
    anywhere = np.bincount(trees.grid.test_axis, minlength=trees.grid.axes)
    ranked = [axis for axis in np.lexsort((-anywhere, -tested))[:_MOST_CANDIDATES].tolist() if anywhere[axis]]
    candidates = list(dict.fromkeys(favoured + ranked))[:_MOST_CANDIDATES]
    if not candidates:
        return None
    output = 0
    if not by_label:
        left, right = (_scores(comparison, at, side) for side, at in enumerate(_leaves(comparison, point[None])))
        output = int(np.abs(left - right).argmax())

    def weight(axis: int) -> tuple[float, float]:
        """How much of the axis's line is free of the difference, and how much the models vary along it."""
        line = _evaluate(comparison, point, [axis], by_label, output, budget)
        agreeing = 1 - float(line.differs["label" if by_label else "score"].mean())
        return agreeing, float(np.ptp(line.values[0] - line.values[1]) + 1e-6 * np.ptp(line.values[0]))

    return _evaluate(comparison, point, sorted(candidates, key=weight, reverse=True)[:2], by_label, output, budget)


def _tests_met(trees: CellTrees, point: Array, free: list[int]) -> Array:
    """The distinct tests that inputs meet if they are at `point` on all axes but the `free` ones."""
    grid, met, level = trees.grid, [trees.test[:0]], trees.roots
    while len(level := level[trees.test[level] >= 0]):
        met.append(test := trees.test[level])
        axis = grid.test_axis[test]
        left, bit = point[axis] < grid.test_cut[test], point[axis] - grid.ordered[axis]
        loose = bit >= 0
        words = grid.masks[grid.test_mask[test[loose]] + bit[loose] // 64]
        left[loose] = words >> (bit[loose] % 64).astype(np.uint64) & np.uint64(1)
        both = np.isin(axis, free)
        level = np.concatenate([level[left | both] + 1, trees.right[level[~left | both]]])
    return np.unique(np.concatenate(met))


def _bands(cells: Cells, axis: int, tests: Array, cell: int) -> Bands:
    grid, edges = cells.grid, 0
    size, nan = int(grid.sizes[axis]), int(cells.nan_cell[axis])
    tests = tests[grid.test_axis[tests] == axis]
    if int(np.argmax(cells.column_axis == axis)) in cells.listed or size <= 2:
        first = list(range(size))
    elif grid.ordered[axis]:
        first = sorted({0, *grid.test_cut[tests].tolist(), *range(grid.ordered[axis], size)} - {size})
    else:
        for test in tests.tolist():
            edges |= (left := grid.left_cells(test)) ^ left << 1
        first = [c for c in range(size) if c in (0, nan) or edges >> c & 1]
    last, at = [c - 1 for c in [*first[1:], size]], int(np.searchsorted(first, cell, side="right")) - 1
    start = max(0, min(at - _MOST_BANDS // 2, len(first) - _MOST_BANDS))
    kept = sorted({*range(start, min(start + _MOST_BANDS, len(first))), *([len(first) - 1] if nan >= 0 else [])})
    return Bands(axis, [first[k] for k in kept], [last[k] for k in kept], kept.index(at), len(first))


def _evaluate(
    comparison: Comparison, point: Array, axes: list[int], by_label: bool, output: int, budget: Budget
) -> Plane:
    pair = comparison.pair
    tests = _tests_met(pair.trees, point, axes)
    bands = [_bands(pair.cells, axis, tests, int(point[axis])) for axis in axes]
    places = np.stack(np.meshgrid(*(own.first for own in bands)), axis=-1).reshape(-1, len(axes))
    widest = max(len(point), len(pair.trees.roots), *(model.outputs for model in pair.models))
    batch, found = max(1, _NUMBERS_PER_BATCH // widest), []
    for start in range(0, len(places), batch):
        budget.check()
        points = np.repeat(point[None], len(places[start : start + batch]), axis=0)
        points[:, axes] = places[start : start + batch]
        leaves = _leaves(comparison, points)
        values = [
            pair.class_numbers[side][model.labels_at(at)] if by_label else _scores(comparison, at, side)[:, output]
            for side, (model, at) in enumerate(zip(pair.models, leaves, strict=True))
        ]
        rejected = pair.models[0].nodes.stuck_at(leaves[0]) | pair.models[1].nodes.stuck_at(leaves[1])
        differs = [(question.severity(points) > 0) & ~rejected for question in comparison.questions.values()]
        found.append([*values, rejected, *differs])
    left, right, rejected, *differs = (
        np.concatenate(a).reshape(-1, len(bands[0].first)) for a in zip(*found, strict=True)
    )
    parts = dict(zip(comparison.questions, differs, strict=True))
    down = bands[1] if len(bands) > 1 else None
    return Plane(bands[0], down, by_label, output, _after_link(comparison), [left, right], parts, rejected)


def _leaves(comparison: Comparison, points: Array) -> list[Array]:
    """Each model's own."""
    pair = comparison.pair
    left, right = np.split(pair.trees.origin[pair.trees.leaves(points)], [pair.left_members])
    return [left, right - len(pair.models[0].nodes)]


def _after_link(comparison: Comparison) -> bool:
    return comparison.scores is not None and comparison.scores.after_link


def _scores(comparison: Comparison, leaves: Array, side: int) -> Array:
    """The scores as they are compared: class beside class, and before the link if both models have the same."""
    question = comparison.scores or ScoreQuestion(comparison.plain, None)
    return question.compared(side, leaves, runtime=True).clip(-1e300, 1e300)
