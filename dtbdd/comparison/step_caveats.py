"""Tables on which two pipelines may part although they agree on all that a proof covers."""

from collections.abc import Iterator
from typing import TypeVar

from dtbdd.comparison.questions import Comparison
from dtbdd.space.caveats import Caveat
from dtbdd.space.cells import columns_of
from dtbdd.space.frame_types import peers_of
from dtbdd.space.matching import shortlist
from dtbdd.space.stages import FILLS_NONE, Fact
from dtbdd.trees.model import Model

_T = TypeVar("_T")


def mixed_frames_caveats(comparison: Comparison) -> Iterator[Caveat]:
    """Steps that take other columns together compute in other types, once only some columns are float32."""
    sides = []
    for model, places in _placed(comparison):
        found = peers_of(model.on_frames("float32").stages, len(places))
        moved = {peers: frozenset(places[at] for at in peers) for peers in set().union(*found.values())}
        sides.append({places[column]: {moved[peers] for peers in groups} for column, groups in found.items()})
    if names := _unlike(comparison, *sides):
        detail = (
            f"The pipelines' steps take {shortlist(names, 4)} together with other columns, so on frames that mix "
            "float32 with other types they can round differently."
        )
        yield Caveat("frames", detail, "--dtype float64")


def none_caveats(comparison: Comparison) -> Iterator[Caveat]:
    """Among words, scikit-learn tells None from NaN, which dtbdd does not."""
    sides, columns = list[dict[int, Fact]](), comparison.pair.cells.scope.columns
    for model, places in _placed(comparison):
        facts = ((places[stage.column], dict(stage.facts)) for stage in model.stages)
        sides.append(
            {column: own[FILLS_NONE] for column, own in facts if FILLS_NONE in own and columns[column].missing}
        )
    if names := _unlike(comparison, *sides):
        yield Caveat("none", f"In {shortlist(names, 4)}, only one model's imputer fills in None.", "--no-missing")


def _placed(comparison: Comparison) -> Iterator[tuple[Model, list[int]]]:
    """Each model, and where its features stand in the scope."""
    for side, model in enumerate(comparison.given):
        yield model, columns_of(comparison.pair.cells.scope, side).tolist()


def _unlike(comparison: Comparison, left: dict[int, _T], right: dict[int, _T]) -> list[str]:
    columns = comparison.pair.cells.scope.columns
    return [columns[at].name for at in sorted(left.keys() & right.keys()) if left[at] != right[at]]
