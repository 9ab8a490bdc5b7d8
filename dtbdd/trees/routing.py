"""Cut models into cells, and what a multiway split without a default does to the scope."""

from collections.abc import Iterator, Sequence

import numpy as np

from dtbdd.deadline import checkpoint
from dtbdd.errors import ScopeError, UnsupportedError
from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.cutting import cut_scope
from dtbdd.space.domain import Domain
from dtbdd.space.matching import shortlist
from dtbdd.space.scope import Scope
from dtbdd.space.splits import Op, Splits
from dtbdd.space.values import spell
from dtbdd.text import MODELS
from dtbdd.trees import _cut
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import UNMODELLED, Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE


def cut(
    models: Sequence[Model], domain: Domain | None = None, derived: bool = False, silence: bool = False
) -> tuple[Cells, CellTrees]:
    """The cells of one or two models, and all their trees over those cells.

    A leaf with the test NO_ROUTE marks inputs that its model rejects although their values are in scope.
    Inputs in scope that get no prediction are an error, unless the caller takes care of such `silence`.
    With `derived`, derived numbers become free axes, so that not every point is an input. Without, they are refused.
    """
    cells, trees = _cut_routable(models, domain, derived)
    if (columns := _columns_before([model.unmodelled for model in models], models, cells, trees)) is not None:
        raise UnsupportedError(f"for some {_values_of(columns, cells)} {UNMODELLED}; {_remedy(columns, cells)}")
    for side in () if silence else range(len(models)):
        marks = [model.silent if at == side else None for at, model in enumerate(models)]
        if (columns := _columns_before(marks, models, cells, trees)) is not None:
            who = MODELS[side] if len(models) == 2 and models[0] is not models[1] else "the model"
            raise ScopeError(
                f"{who} gives no prediction for some {_values_of(columns, cells)}, which only compare takes as an "
                f"outcome; {_remedy(columns, cells)}"
            )
    return cells, trees


def has_silence(models: Sequence[Model], domain: Domain) -> bool:
    """Whether some input in scope gets no prediction from one of them."""
    cells, trees = _cut_routable(models, domain, derived=True)
    return _columns_before([model.silent for model in models], models, cells, trees) is not None


def silence_in(model: Model, domain: Domain) -> tuple[set[str], set[str]] | None:
    """The features whose tests lead to silent leaves, and all that are tested. None if the model always answers."""
    cells, trees = _cut_routable([model], domain, derived=True)
    if (blamed := _columns_before([model.silent], [model], cells, trees)) is None:
        return None
    tested = np.flatnonzero(np.isin(cells.column_axis, cells.grid.test_axis[trees.test[trees.test >= 0]]))
    return {cells.columns[at].name for at in blamed}, {cells.columns[at].name for at in tested.tolist()}


def _cut_routable(models: Sequence[Model], domain: Domain | None, derived: bool) -> tuple[Cells, CellTrees]:
    scope = Scope([model.schema for model in models], domain)
    if not derived and any(model.schema.has_derived for model in models):
        raise UnsupportedError("the model's counters (CTR) on combinations are too many to write out as trees")
    cells, trees = _cut_without(scope, models, {})
    if (trees.test == NO_ROUTE).any() and (dropped := unroutable_cells(models, cells, trees)):
        cells, trees = _cut_without(scope, models, dropped)
    return cells, trees


def _columns_before(
    marks: Sequence[Array | None], models: Sequence[Model], cells: Cells, trees: CellTrees
) -> list[int] | None:
    """The columns that are tested last on the way to marked leaves. None if no input in scope reaches one."""
    if all(own is None for own in marks):
        return None
    filled = [np.zeros(len(m.nodes), np.bool_) if own is None else own for m, own in zip(models, marks, strict=True)]
    marked = np.concatenate(filled)[trees.origin]
    if not marked.any():
        return None
    inner = np.flatnonzero(trees.test >= 0)
    parents = inner[marked[inner + 1] | marked[trees.right[inner]]]
    return np.flatnonzero(np.isin(cells.column_axis, cells.grid.test_axis[trees.test[parents]])).tolist()


def _values_of(columns: list[int], cells: Cells) -> str:
    return f"values of {shortlist([cells.columns[at].name for at in columns])}" if columns else "inputs"


def _remedy(columns: list[int], cells: Cells) -> str:
    missing = any(cells.columns[at].missing for at in columns)
    return "leave them out with --no-missing or --domain" if missing else "leave them out with --domain"


def _tests(model: Model) -> Splits:
    """The splits, and then the tests inside counters, so that a cell of each input decides every counter."""
    inner = [test for table in model.schema.combinations for test in table.tests]
    return Splits.join([model.nodes.splits, Splits.of(dict.fromkeys(inner))]) if inner else model.nodes.splits


def _cut_without(scope: Scope, models: Sequence[Model], without: dict[int, set[int]]) -> tuple[Cells, CellTrees]:
    tables = [_tests(model) for model in models]
    cells, test_of, yes_is_left = cut_scope(scope, tables, without)
    box, parts, row, before, made = Box(cells.grid), [], 0, 0, 0
    for nodes, table in zip((model.nodes for model in models), tables, strict=True):
        checkpoint(len(nodes))
        rows = slice(row, row + len(table))
        test, right, roots, origin = _cut.clean(
            box, nodes.split, nodes.no, nodes.roots, test_of[rows], yes_is_left[rows].view(np.uint8)
        )
        if before:
            np.add(right, made, out=right, where=right >= 0)
            roots += made
            origin += before
        parts.append((test, right, roots, origin))
        row, before, made = rows.stop, before + len(nodes), made + len(test)
    return cells, CellTrees(cells.grid, *(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def unroutable_cells(models: Sequence[Model], cells: Cells, trees: CellTrees) -> dict[int, set[int]]:
    """The cells, by axis, that can leave the scope without hiding any input that all models accept.

    Those are cells that some tree never routes, and cells that no test on their axis routes: an accepted input with
    such a value meets no test on that axis, so any other value gives the same outputs.
    """
    starts = np.cumsum([0, *(len(model.nodes) for model in models)])
    cases = [_cases(model, number, cells) for number, model in enumerate(models)]
    blamed = np.concatenate([blame for blame, _, _ in cases])[trees.origin]
    dropped = {}
    for axis in np.unique(blamed[trees.test == NO_ROUTE]).tolist():
        every = (1 << int(cells.grid.sizes[axis])) - 1
        listed = [listing.get(axis, 0) for _, listing, _ in cases]
        closed = all(axis not in open_axes for _, _, open_axes in cases)
        lost = every & ~(listed[0] | listed[-1]) if closed else 0
        for root in trees.roots.tolist():
            checkpoint(len(trees.test))
            owner, routed = np.searchsorted(starts, trees.origin[root], side="right") - 1, 0
            for leaf, live in _leaves(trees, root, axis):
                if trees.test[leaf] != NO_ROUTE:
                    routed |= live
                elif blamed[leaf] == axis and len(models) == 2 and (stuck := live & listed[1 - owner]):
                    others = (trees.origin[trees.roots] >= starts[1]) != owner
                    if _other_goes_on(trees, leaf, axis, stuck, others):
                        _refuse(cells, axis, stuck.bit_length() - 1, owner)
            lost |= every & ~routed
        if lost:
            dropped[axis] = {cell for cell in range(every.bit_length()) if lost >> cell & 1}
    return dropped


def _cases(model: Model, number: int, cells: Cells) -> tuple[Array, dict[int, int], set[int]]:
    """Per node, the axis that a dead end is on; per axis, the cells that cases list; the axes with other tests."""
    nodes, column = model.nodes, cells.columns_of(number)[model.nodes.splits.feature]
    inner = np.flatnonzero(nodes.split >= 0)
    axis, otherwise = cells.column_axis[column[nodes.split[inner]]], nodes.no[inner]
    blame = np.full(len(nodes), -1)
    blame[otherwise] = axis
    closed = (nodes.split[otherwise] == NO_ROUTE) | nodes.continues[otherwise]
    listed: dict[int, int] = {}
    for row in np.flatnonzero(nodes.splits.op >= Op.CASE).tolist():
        passes = nodes.splits[row].passing.holds(cells.codes[number, column[row]])
        on = int(cells.column_axis[column[row]])
        listed[on] = listed.get(on, 0) | int.from_bytes(np.packbits(passes, bitorder="little").tobytes(), "little")
    return blame, listed, set(axis[~closed].tolist())


def _leaves(trees: CellTrees, root: int, axis: int) -> Iterator[tuple[int, int]]:
    """Each leaf of a tree, with the cells of `axis` that reach it."""
    pending = [(root, (1 << int(trees.grid.sizes[axis])) - 1)]
    while pending:
        node, live = pending.pop()
        test = trees.test[node]
        if test < 0:
            yield node, live
        elif trees.grid.test_axis[test] == axis:
            left = trees.grid.left_cells(test)
            pending += (node + 1, live & left), (trees.right[node], live & ~left)
        else:
            pending += (node + 1, live), (trees.right[node], live)


def _other_goes_on(trees: CellTrees, leaf: int, axis: int, stuck: int, others: Array) -> bool:
    """False if one of the `others` trees has no branch either, wherever the cells `stuck` end at `leaf`."""
    box = Box(trees.grid)
    trees.narrow_to(box, leaf)
    box.keep(axis, stuck)
    inside, _ = trees.within(box)
    return bool(np.logical_or.reduceat(inside.test == LEAF, inside.roots)[others].all())


def _refuse(cells: Cells, axis: int, cell: int, model: int) -> None:
    column, point = int(np.flatnonzero(cells.column_axis == axis)[0]), cells.plain_point.copy()
    point[axis] = cell
    name, value = spell(cells.columns[column].name), spell(cells.row(point)[column])
    raise ScopeError(
        f"{MODELS[model]} has a split on {name} with no branch for {value}, which the other lists;"
        " add that branch or a default (*:), or leave the value out with --domain"
    )
