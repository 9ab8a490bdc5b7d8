"""What a pipeline makes of None among words.

One step leaves it and the next takes it as missing, and pandas makes NaN of it wherever it infers a column's type.
So the real steps are asked.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import Origin, run
from dtbdd.formats.front.column_steps import column_of
from dtbdd.formats.front.pulling import seen_by
from dtbdd.formats.sklearn.blocks import Block
from dtbdd.space.arrays import Array
from dtbdd.space.frame_types import columns_with
from dtbdd.space.stages import AS_NAN, AS_UNSEEN, FILLS_NONE, NONE_ACTS, RAISES, Stage
from dtbdd.space.values import Value, is_absent, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nones import none_codes, unseen_word

WithNone = Callable[[Sequence[int]], Array | None]
"""What the real steps make of a row with None in these columns. None if they raise."""


class Steps(NamedTuple):
    """`block` is what they give, and `origins` how the model `inner` then gets it."""

    block: Block
    origins: Sequence[Origin]
    inner: Model


def none_stages(model: Model, steps: Steps, with_none: WithNone) -> Iterator[Stage]:
    features = model.schema.features
    words = [at for at, own in enumerate(features) if any(isinstance(value, str) for value in own.categories or ())]
    filling, encoded = columns_with(model.stages, FILLS_NONE), columns_with(model.stages, "categories")
    asked = [at for at in words if at in filling or steps.block.probed]
    together = with_none(asked) if asked else None
    for at in words:
        if at in asked:
            ways = _ways(model, at, steps, with_none([at]) if together is None else together)
        elif at in encoded and not steps.inner.stages:
            ways = _as_unseen(model, at)
        else:
            continue
        yield Stage("Pipeline", at, ((NONE_ACTS, ways),))


def _as_unseen(model: Model, at: int) -> tuple[str, ...]:
    """For a column that scikit-learn's encoders get as it is."""
    feature, splits = model.schema.features[at], model.nodes.splits
    if feature.unseen is None:
        return (RAISES,)
    passes = splits.passes(np.flatnonzero(splits.feature == at), np.array([feature.unseen, math.nan]))
    return (AS_UNSEEN, AS_NAN) if feature.missing and (passes[:, 0] == passes[:, 1]).all() else (AS_UNSEEN,)


def _ways(model: Model, at: int, steps: Steps, real: Array | None) -> tuple[str, ...]:
    if real is None:
        return (RAISES,)
    feature, inner_codes = model.schema.features[at], none_codes(steps.inner)
    stand_ins: dict[str, Value] = {AS_NAN: math.nan} if feature.missing else {}
    if feature.unseen is not None:
        stand_ins[AS_UNSEEN] = unseen_word(feature)
    for place in (place for place, origin in enumerate(steps.origins) if origin.column == at):
        given = real[place]
        if given is None and place in inner_codes:  # A pipeline inside the last step gets it.
            if inner_codes[place] is None:
                return (RAISES,)
            given = unseen_word(steps.inner.schema.features[place])
        elif is_absent(given):
            given = math.nan
        if (answers := _answers(steps, place, given)) is None:
            return (RAISES,)
        for way, value in list(stand_ins.items()):
            (ours,), _ = run(steps.block.columns[place].origin.steps, column_of([value]))
            if not _is_same(ours, given) and _answers(steps, place, ours) != answers:
                del stand_ins[way]
    if not stand_ins:
        raise UnsupportedError(
            f"the pipeline's steps take None in {spell(feature.name)} neither as NaN nor as an unseen word, "
            "which is not modelled"
        )
    return tuple(stand_ins)


def _is_same(ours: Any, real: Any) -> bool:
    return bool(ours == real or (ours != ours and real != real))


def _answers(steps: Steps, place: int, given: Any) -> list[Any] | None:
    """What the last step's tests on one of its features make of a value. None if it is rejected."""
    feature, splits = steps.inner.schema.features[place], steps.inner.nodes.splits
    further = steps.origins[place].steps[len(steps.block.columns[place].origin.steps) :]
    seen, rejected = seen_by(further, feature, column_of([given]))
    if rejected[0]:
        return None
    if len(feature.identities):  # Counters read it too.
        return list(seen)
    return list(splits.passes(np.flatnonzero(splits.feature == place), seen)[:, 0])
