"""The models inside a wrapper, as sums whose raw scores stand side by side."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.common_inputs import common_inputs
from dtbdd.trees.frame_columns import unlisted_columns
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import Nodes
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import Link


def as_sum(model: Model, wrapper: str) -> Additive:
    """The scores of `model`, without its labels."""
    if not model.outputs:
        raise UnsupportedError(f"{wrapper} around a vote that has no scores is not modelled")
    if isinstance(model, Additive):
        return replace(model, classes=None, rule=None, indexed=False, any_class=False)
    assert isinstance(model, Tree) and model.values is not None
    common: dict[str, Any] = {field.name: getattr(model, field.name) for field in fields(Model) if field.init}
    common["classes"] = None
    return Additive(**common, values=model.values, first_output=np.zeros(1, np.int32), base=np.zeros(model.outputs))


def side_by_side(members: Sequence[Additive], wrapper: str) -> Additive:
    """The raw scores of all `members`, without a link."""
    first = members[0]
    if len(members) == 1:
        return replace(first, link=Link())
    kinds = {(m.arithmetic.base_first, m.arithmetic.output32, m.values.shape[1]) for m in members}
    if len(kinds) > 1 or any(member.arithmetic.groups for member in members):
        raise UnsupportedError(f"{wrapper} around models of different kinds is not modelled")
    schema, nodes = common_inputs(members, wrapper)
    alike = len({(member.scale, member.divisor) for member in members}) == 1
    factors = [1.0 if alike else member.scale / member.divisor for member in members]
    starts = np.cumsum([0, *(len(member.base) for member in members)])
    float32, in_float64 = any(member.arithmetic.float32 for member in members), list[int]()
    for start, member in zip(starts.tolist(), members if float32 else (), strict=False):
        wide = member.arithmetic.in_float64 if member.arithmetic.float32 else range(len(member.base))
        in_float64 += [start + output for output in wide]
    addends = None
    if any(member.arithmetic.addends is not None for member in members):
        own = (m.values if m.arithmetic.addends is None else m.arithmetic.addends for m in members)
        addends = np.concatenate([values * factor for values, factor in zip(own, factors, strict=True)])
    return replace(
        first,
        schema=schema,
        nodes=Nodes.join(nodes),
        stages=tuple(stage for member in members for stage in member.stages),
        values=np.concatenate([member.values * factor for member, factor in zip(members, factors, strict=True)]),
        first_output=np.concatenate([member.first_output + starts[at] for at, member in enumerate(members)]),
        base=np.concatenate([member.base for member in members]),
        scale=first.scale if alike else 1.0,
        divisor=first.divisor if alike else 1.0,
        link=Link(),
        arithmetic=replace(first.arithmetic, float32=float32, addends=addends, in_float64=tuple(in_float64)),
        handed_on=frozenset[int]().union(*map(unlisted_columns, members)),
        stopped_early=any(member.stopped_early for member in members),
        notes=tuple(dict.fromkeys(note for member in members for note in member.notes)),
    )
