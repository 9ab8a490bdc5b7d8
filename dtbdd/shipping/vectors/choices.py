"""The few values that rows are made of, as the cells of a grid, and which of them each split has to see."""

from dataclasses import replace

import numpy as np

from dtbdd import limits
from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.features import Kind
from dtbdd.space.grid import Grid
from dtbdd.space.rows import encode_column
from dtbdd.space.splits import Op
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.routing import cut

_FAR = 1e30  # A range that ends past this does so only because a number overflows.
_MOST_CODES_IN_A_CELL = 256
_CODES_PAST_THE_LAST = 4  # A model does not store the categories that all its splits leave to the default.


class Choices:
    """`values[column]` has a value for each cell of the column's axis: both ends and the middle of each of the
    model's own cells, each category, and NaN. `seen[column]` is what the model's tests see of them.

    The grid's tests are the model's splits, row for row, even those that the scope decides.
    """

    def __init__(self, model: Model, domain: Domain) -> None:
        if model.schema.has_derived:
            raise UnsupportedError("no vectors for counters (CTR) on combinations that are too many to write out")
        # In float64, the two values at a split are also next to each other for a port that leaves out a cast.
        self.cells, _ = cut([model], replace(domain, dtype=domain.dtype or "float64"))
        self.model, self.columns, self.axis = model, self.cells.columns, self.cells.column_axis
        self.values, self.seen, plain = list[Array](), list[Array](), {}
        for index, (column, feature) in enumerate(zip(self.columns, model.schema.features, strict=True)):
            values, plain[self.axis[index]] = self._values(index)
            self.values.append(values)
            self.seen.append(encode_column(feature, values, column.by_code))
        flags = [plain[axis] for axis in sorted(plain)]
        self.plain = np.concatenate([np.empty(0, dtype=np.bool_), *flags]).view(np.uint8)
        self._cut(np.array([*map(len, flags)], dtype=np.int64))

    def _values(self, index: int) -> tuple[Array, Array]:
        """A column's values, and which of them are neither at a threshold nor missing."""
        cells, axis, column = self.cells, self.axis[index], self.columns[index]
        if index in cells.listed:
            values = np.array(cells.listed[index], dtype=object)
            return values if column.by_value else values.astype(np.float64), values == values
        missing = int(cells.nan_cell[axis] >= 0)
        low, high = (ends[cells.start[axis] : cells.start[axis + 1] - missing] for ends in (cells.low, cells.high))
        open_below, open_above = (low <= -_FAR) & (low == low.min()), (high >= _FAR) & (high == high.max())
        with np.errstate(over="ignore", invalid="ignore"):
            below, above = high - np.maximum(np.abs(high), 1), low + np.maximum(np.abs(low), 1)
            far = [(open_below | open_above) & (low < -1) & (high > 1), open_below, open_above]
            middles = np.nan_to_num(np.select(far, [0.0, below, above], low / 2 + high / 2))
        middles = np.clip(cells.lattice.floor(np.full(len(low), index), middles), low, high)
        ends = [low[~open_below | np.isinf(low)], high[~open_above | np.isinf(high)]]
        if column.kind is Kind.NOMINAL:
            stops = np.where(open_above, np.minimum(low + _CODES_PAST_THE_LAST, high), high)
            few = ~open_below & (stops - _MOST_CODES_IN_A_CELL < low)
            ends += [np.arange(start, stop) for start, stop in zip(np.ceil(low[few]), stops[few], strict=True)]
        values = np.append(np.unique(np.concatenate([middles, *ends])) + 0.0, [np.nan] if missing else [])
        return values, np.isin(values, middles) if column.kind is Kind.NUMERIC else values >= 0

    def _cut(self, sizes: Array) -> None:
        splits = self.model.nodes.splits
        loose = np.where(self.cells.grid.ordered > 0, self.cells.grid.loose, sizes)
        ordered, axis = sizes - loose, self.axis[splits.feature]
        self.yes_is_left = (splits.op <= Op.LT) | (ordered[axis] == 0)
        cuts, masks, words = np.zeros(len(splits), dtype=np.int64), [np.array([0, 1], dtype=np.uint64)], 2
        starts = ((splits.missing == self.yes_is_left) & (loose[axis] > 0)).astype(np.int64)
        tried = [np.empty((2, 0), dtype=np.int64)]
        order = np.argsort(splits.feature, kind="stable")
        for index, rows in enumerate(np.split(order, np.searchsorted(splits.feature[order], range(1, len(self.seen))))):
            if len(rows) and (count := ordered[self.axis[index]]):
                bounds = splits.bounds[rows]
                cuts[rows] = np.searchsorted(self.seen[index][:count], bounds, side="right") * (bounds == bounds)
                tried += [np.stack([rows, cuts[rows] - 1])[:, cuts[rows] > 0]]
                tried += [np.stack([rows, cuts[rows]])[:, cuts[rows] < count]]
                tried += [np.stack([rows, np.full(len(rows), count)])] * int(loose[self.axis[index]])
                continue
            for row in rows.tolist():
                yes = splits[row].passing.holds(self.seen[index])
                masks.append(np.packbits(np.append(yes, [False] * (-len(yes) % 64)) > 0, bitorder="little").view("<u8"))
                starts[row], words = words, words + len(masks[-1])
                tried.append(np.stack(np.broadcast_arrays(row, self._telling(index, yes))))
        self.grid = Grid(ordered, loose, axis, cuts, starts, np.concatenate(masks))
        pairs = np.hstack(tried)  # Each split's cells come in their order.
        self._rows, self._tried = pairs[:, np.argsort(pairs[0], kind="stable")]

    def _telling(self, index: int, yes: Array) -> Array:
        """For a test of a set: each category; but of numbers only those where its answer changes, and NaN."""
        column, seen = self.columns[index], self.seen[index]
        if column.by_value or column.kind is not Kind.NUMERIC or (index in self.cells.listed and column.values is None):
            return np.arange(len(yes))
        order = np.argsort(seen, kind="stable")[: np.count_nonzero(seen == seen)]
        changes = np.flatnonzero(yes[order[1:]] != yes[order[:-1]])
        return np.unique(np.concatenate([order[changes], order[changes + 1], np.flatnonzero(seen != seen)]))

    def targets(self, per_leaf: int) -> tuple[Array, Array]:
        """Each target's node and cell. At a leaf, the cell counts the ways in which it could be wrong."""
        split, is_leaf = self.model.nodes.split, self.model.nodes.split == LEAF
        first = np.searchsorted(self._rows, np.arange(len(self.model.nodes.splits) + 2))
        counts = np.where(split >= 0, np.diff(first)[np.maximum(split, 0)], is_leaf * per_leaf)
        limits.check(int(counts.sum()), limits.NODES, "values to try at splits")
        node = np.repeat(np.arange(len(split)), counts)
        cell = np.arange(len(node)) - np.repeat(np.cumsum(counts) - counts, counts)
        inner = np.flatnonzero(~is_leaf[node])
        cell[inner] = self._tried[first[split[node[inner]]] + cell[inner]]
        return node, cell.astype(np.int32)

    def columns_at(self, points: Array) -> list[Array]:
        return [values[points[:, axis]] for values, axis in zip(self.values, self.axis, strict=True)]

    def encode(self, points: Array) -> Array:
        seen = (own[points[:, axis]] for own, axis in zip(self.seen, self.axis, strict=True))
        return np.column_stack([np.empty((len(points), 0)), *seen])
