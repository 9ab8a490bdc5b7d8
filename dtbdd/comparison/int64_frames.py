"""Frames of int64, on which a pipeline may compute otherwise, or raise."""

from collections.abc import Iterator
from dataclasses import replace

from dtbdd.comparison.questions import Comparison
from dtbdd.errors import ScopeError
from dtbdd.space.caveats import Caveat
from dtbdd.space.cells import columns_of
from dtbdd.space.domain import Range
from dtbdd.space.frame_types import IN_INT64, RAISES_ON_INT64, peer_groups
from dtbdd.space.matching import shortlist


def on_int64_frames(comparison: Comparison) -> Comparison | None:
    """The same questions for such frames. None if no model has another reading there, or no row in scope is whole."""
    scope = comparison.pair.cells.scope
    whole = frozenset[int]().union(*_groups(comparison, 0, IN_INT64), *_groups(comparison, 1, IN_INT64))
    if not whole or scope.domain.dtype is not None:
        return None
    ranges = dict(scope.ranges)
    for at in whole.difference(*scope.groups.values()):  # A one-hot group is whole already.
        values = scope.columns[at].values
        if values is not None:
            values = tuple(value for value in values if Range(integer=True).admits(value))
        ranges[at] = replace(ranges.get(at, Range()), integer=True, missing=False, infinite=False, values=values)
    domain = replace(scope.domain, dtype="float64", features={scope.names[at]: own for at, own in ranges.items()})
    left, right = (model.on_frames("int64") for model in comparison.given)
    try:
        return comparison.of_models(left, right, domain)
    except ScopeError:
        return None


def int64_caveats(comparison: Comparison) -> Iterator[Caveat]:
    """Where one model raises on a frame of int64 and the other answers. A graph or a document has no way to raise."""
    scope = comparison.pair.cells.scope
    for side, other in (0, 1), (1, 0):
        if scope.domain.dtype is not None or comparison.given[other].source.startswith(("ONNX", "PMML")):
            continue
        theirs = _groups(comparison, other, RAISES_ON_INT64)
        for group in sorted(_groups(comparison, side, RAISES_ON_INT64), key=sorted):
            if not any(smaller <= group for smaller in theirs):
                names = shortlist([scope.names[at] for at in sorted(group)], 4)
                detail = f"With {names} as int64, only the {('left', 'right')[side]} model's imputer raises."
                yield Caveat("frames", detail, "--dtype float64")
                return


def _groups(comparison: Comparison, side: int, fact: str) -> set[frozenset[int]]:
    """The peers of one model's steps that have this fact, as columns of the scope."""
    places = columns_of(comparison.pair.cells.scope, side)
    groups = peer_groups(comparison.given[side].on_frames("int64").stages, len(places), fact)
    return {frozenset(places[sorted(group)].tolist()) for group in groups}
