"""From a point to an input on which both models were evaluated."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dtbdd.checkers.result import Cause, Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.diagrams.proposition import Stumps
from dtbdd.diagrams.rule_list import RuleStumps
from dtbdd.space.arrays import Array
from dtbdd.space.conditions import flag, missing
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value, spell
from dtbdd.study.plain_points import OnPoints, plain_point
from dtbdd.text import MODELS
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.printing import condition
from ensembles.majority import Majority

if TYPE_CHECKING:
    from dtbdd.study.user_rows import UserRows


def plain_witness(
    comparison: Comparison, point: Array, measure: OnPoints, data: "UserRows | None", share: float = 0.5
) -> Witness | None:
    """Both models on a plain input that keeps a `share` of what `measure` is at `point`, like a row of `data`."""
    cells = comparison.pair.cells
    if data is not None and len(data.columns) != len(cells.scope.columns):  # A function's optional arguments count too.
        data = None
    target, like = (data and data.nearest(cells, point)) or (cells.plain_point, None)
    point = plain_point(cells, point, target, measure, share, nodes=len(comparison.pair.trees.test))
    row = cells.row(point, like)
    return evaluate(comparison, data.named(cells, row) if data else row, point)


def witness_at(comparison: Comparison, point: Array, near: list[Value] | None = None) -> Witness | None:
    """Both models evaluated on an input at `point`, which has the values of the row `near` where they fit."""
    return evaluate(comparison, comparison.pair.cells.row(point, near), point)


def evaluate(comparison: Comparison, row: list[Value], point: Array | None = None) -> Witness | None:
    """Both models evaluated on `row`, without any cells. None if one of them cannot route it. It keeps its `point`."""
    cells, models = comparison.pair.cells, comparison.pair.models
    encoded = [cells.encode_row(row, side) for side in (0, 1)]
    leaves = [model.nodes.descend(rows) for model, rows in zip(models, encoded, strict=True)]
    if any((model.nodes.split[at] == NO_ROUTE).any() for model, at in zip(models, leaves, strict=True)):
        return None
    differs = [part for part in comparison.questions if comparison.severity_at(part, leaves)[0]]
    silent = [bool(model.silent_at(at)[0]) for model, at in zip(comparison.given, leaves, strict=True)]
    if any(silent):
        models = comparison.given
        differs = [] if all(silent) else list(comparison.questions)
    left, right = (outputs_of(models[side], leaves[side], encoded[side][0]) | {"differs": differs} for side in (0, 1))
    tie = "label" in differs and not any(silent) and _is_tie(comparison, leaves, (left, right))
    return replace(witness_of(comparison, row, left, right), tie=tie, point=point)


def witness_of(comparison: Comparison, row: list[Value], left: dict[str, Any], right: dict[str, Any]) -> Witness:
    reading = comparison.reading
    named = reading.as_given(dict(zip(comparison.pair.cells.scope.names, row, strict=True)))
    if reading.none_in is not None:
        row = list(named.values())
    return Witness(named, row, left, right, "the data's types" if reading.is_mixed else reading.frame)


def _is_tie(comparison: Comparison, leaves: list[Array], sides: tuple[dict[str, Any], dict[str, Any]]) -> bool:
    if "label" in comparison.sums:
        question = comparison.sums["label"]
        # Most flips are far from any tie, which is quicker to see than how wide the band is.
        return _nearly_alike(sides) and bool(question.in_band(leaves)[0])
    counts = ([count for _, count in side["votes"]] if "votes" in side else side.get("scores", ()) for side in sides)
    return all(len(own) > 1 and sorted(own)[-1] == sorted(own)[-2] for own in counts)


def _nearly_alike(sides: tuple[dict[str, Any], dict[str, Any]]) -> bool:
    left, right = (side.get("output", [0.0])[-1] for side in sides)
    return "output" not in sides[0] or "output" not in sides[1] or math.isclose(left, right, rel_tol=0.01, abs_tol=0.01)


def unshared_causes(comparison: Comparison) -> tuple[Cause, ...]:
    scope = comparison.pair.cells.scope
    if not (count := len(scope.unshared)):
        return ()
    first = scope.unshared[0]
    values = [other.value for other in scope.unshared if other[::2] == first[::2]]
    summary = f"{count:,} {'category' if count == 1 else 'categories'} that only one model takes"
    lacks = f"{MODELS[first.rejecting]} lacks {shortlist(values)}"
    example = f"{spell(scope.columns[first.column].name)}: {lacks}"
    return (Cause("unshared-category", count, summary, example),)


def outputs_of(model: Model, leaves: Array, encoded: Array) -> dict[str, Any]:
    found = model.outputs_at(leaves, "output")
    if "rejects" in found:
        if model.port is not None and model.silent is not None:
            leaf = next(leaf for leaf in leaves[:, 0].tolist() if model.silent[leaf])
            found["path"] = _path(model, leaf, encoded)
        return found
    if model.keys not in (None, model.classes):
        found["keys"] = list(model.keys or ())
    if isinstance(model, Majority) and model.classes is not None:
        found["votes"] = [[model.classes[label], votes] for label, votes in model.totals_at(leaves[:, 0]).items()]
        found["paths"] = [_path(model, leaf, encoded) for leaf in leaves[:, 0].tolist()]
    elif isinstance(model, Stumps):
        found["path"] = [flag(spell(name), holds) for name, holds in model.whole.path(encoded)]
    elif isinstance(model, RuleStumps):
        found["path"] = [model.rule_at(leaves)]
    elif len(leaves) == 1:
        found["path"] = _path(model, int(leaves[0, 0]), encoded)
    elif model.port is not None:
        found["lines"] = model.port.lines[leaves[:, 0]].tolist()
    return found


def _path(model: Model, leaf: int, encoded: Array) -> list[str]:
    nodes, steps = model.nodes, []
    for node, holds in nodes.path(leaf):
        split = nodes.splits[nodes.split[node]]
        feature = model.schema.tested[split.feature]
        if math.isnan(encoded[split.feature]):
            steps.append(missing(spell(feature.name)) + ("" if feature.categories is None else " or unseen"))
        elif holds or not nodes.continues[nodes.no[node]]:
            steps.append(condition(feature, split, holds))
        else:
            continue
        steps[-1] += model.place_of(node)
    return steps
