"""Rows that a model was plainly not made for, such as raw ones where it expects scaled ones.

A feature's rows are out of place if they crowd into one cell and are far larger or smaller than its thresholds.
Later dates and subgroups crowd too, but stay near, and in few features: so the fewer, the farther they must be.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dtbdd.space.arrays import Array
from dtbdd.space.caveats import Caveat
from dtbdd.space.features import Kind
from dtbdd.space.matching import shortlist
from dtbdd.space.splits import Op
from dtbdd.trees.model import Model

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows

_FEWEST_ROWS, _MOST_CELLS, _MOST_ROWS = 10, 2**22, 2_000
_CROWD, _NEARLY_ALL = 2 / 3, 0.9
_FAR, _FAR_USE = 15, 1 / 10  # The factor and the share of the splits at which one feature is enough.
_OFF, _OFF_USE = 3, 1 / 3  # The same for two features or more.
_MANY_THRESHOLDS = 10  # Fewer need not span the training rows.
_SMALLEST, _LARGEST = 1e-30, 1e30  # Thresholds outside them only tell zero, NaN or an infinity from the rest.


class _Fit(NamedTuple):
    """How the rows lie against the thresholds of one feature."""

    name: str
    use: float  # Its share of the model's splits.
    thresholds: int
    beyond: float  # The share of the rows that lie beyond all thresholds, on the fuller side.
    outside: float  # The same on both sides.
    factor: float  # How many times too large or too small the rows are.


def about_fit(models: tuple[Model, ...], rows: "UserRows") -> Iterator[Caveat]:
    """Within one cell a model is constant, so what it does there says nothing of the rows that it will get."""
    counted = np.flatnonzero(~rows.excluded & ~rows.skipped)
    for side, model in enumerate(models):
        most = min(_MOST_ROWS, max(2 * _FEWEST_ROWS, _MOST_CELLS // max(len(model.schema.features), 1)))
        sample = counted[:: 1 + len(counted) // (most + 1)]
        if len(sample) < _FEWEST_ROWS or not model.library:  # A rule that was written down had no training rows.
            continue
        if unfit := _unfit(list(_fits(model, rows.encoded(side, sample)))):
            names = [fit.name for fit in sorted(unfit, key=lambda fit: -fit.use)]
            detail = (
                f"The rows are on another scale than a model's thresholds in {shortlist(names)}; if it expects"
                " preprocessed rows, give its preprocessor with --front, and if they are right, say --any-scale."
            )
            yield Caveat("unfit", detail, "--front")
            return


def _unfit(fits: list[_Fit]) -> list[_Fit]:
    """The features that show another scale, if they are enough."""
    off = [fit for fit in fits if fit.factor >= _OFF]
    if len(off) >= 2 and _use(off) >= _OFF_USE and _have_many_thresholds(off):
        return off
    # Training rows lie on both sides of every threshold, so where all are to one side, one threshold tells.
    far = [fit for fit in off if fit.factor >= _FAR and (fit.beyond == 1 or _have_many_thresholds([fit]))]
    if _use(far) >= _FAR_USE:
        return far
    beyond = [fit for fit in fits if _lies_beyond(fit)]
    return beyond if len(beyond) >= 2 and 2 * len(beyond) > len(fits) else []


def _lies_beyond(fit: _Fit) -> bool:
    if _have_many_thresholds([fit]):  # They span the column, so rows on both sides of them count.
        return fit.outside >= _NEARLY_ALL
    return fit.beyond == 1 or (fit.beyond >= _NEARLY_ALL and fit.thresholds > 2)


def _use(fits: Iterable[_Fit]) -> float:
    return sum(fit.use for fit in fits)


def _have_many_thresholds(fits: Iterable[_Fit]) -> bool:
    return sum(fit.thresholds for fit in fits) >= _MANY_THRESHOLDS


def _fits(model: Model, seen: Array) -> Iterator[_Fit]:
    nodes = model.nodes
    tested = nodes.splits.feature[nodes.split[nodes.split >= 0]]
    uses = np.bincount(tested) / max(len(tested), 1)
    for at, thresholds in _thresholds(model):
        if (fit := _fit(model.schema.features[at].name, float(uses[at]), seen[:, at], thresholds)) is not None:
            yield fit


def _thresholds(model: Model) -> Iterator[tuple[int, Array]]:
    """For each feature of numbers that is tested, its distinct thresholds in order."""
    splits, features = model.nodes.splits, model.schema.features
    compared = (splits.op < Op.TRUE) & (np.abs(splits.threshold) < _LARGEST) & (splits.feature < len(features))
    order = np.argsort(splits.feature[compared], kind="stable")
    tested, starts = np.unique(splits.feature[compared][order], return_index=True)
    for at, own in zip(tested.tolist(), np.split(splits.threshold[compared][order], starts[1:]), strict=False):
        if features[at].kind is Kind.NUMERIC and features[at].categories is None:
            yield at, np.unique(own)


def _fit(name: str, use: float, values: Array, thresholds: Array) -> _Fit | None:
    """None for a column that cannot tell: in a flag or a rare count, most rows lie to one side by nature."""
    values = values[np.isfinite(values)]
    counts = np.unique(values, return_counts=True)[1]
    if len(values) < _FEWEST_ROWS or len(counts) <= 2 or np.abs(thresholds).max() < _SMALLEST:
        return None
    cells = np.bincount(np.searchsorted(thresholds, values), minlength=len(thresholds) + 1) / len(values)
    beyond = max(cells[0], cells[-1])
    if beyond < 1 and 2 * counts.max() > len(values):
        return None
    factor = max(_too_large(values, thresholds, cells), _too_small(values, thresholds, cells))
    outside = np.mean((values < thresholds[0]) | (values > thresholds[-1]))
    return _Fit(name, use, len(thresholds), float(beyond), float(outside), factor)


def _too_large(values: Array, thresholds: Array, cells: Array) -> float:
    """`cells` has the share of the rows in each."""
    fewer, more = sorted((cells[0], cells[-1]))
    # Thresholds that all mark one sharp cut have rows on both sides and few between, whatever the scale.
    if more < _CROWD or fewer > 2 * cells[1:-1].sum():
        return 0.0
    # Later dates start near the last threshold and may run far. Rows that lack a logarithm show it in their tail.
    size = np.quantile(np.abs(values), 0.1 if more == 1 else 0.75, method="nearest")
    return float(size) / float(np.abs(thresholds).max())


def _too_small(values: Array, thresholds: Array, cells: Array) -> float:
    if cells.max() < _CROWD:
        return 0.0
    return float(np.median(np.abs(thresholds))) / float(np.abs(values).max())
