"""From a point to an input on which both models were evaluated."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.checkers.protocol import Question
from dtbdd.checkers.result import Cause, Witness
from dtbdd.comparison.questions import Comparison
from dtbdd.deadline import overdue
from dtbdd.diagrams.proposition import Stumps
from dtbdd.space.arrays import Array
from dtbdd.space.cells import Cells
from dtbdd.space.conditions import flag, missing
from dtbdd.space.matching import shortlist
from dtbdd.space.values import Value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.printing import condition
from ensembles.majority import Majority

_MOST_POLISHING_STEPS = 80


def polish(comparison: Comparison, question: Question, point: Array, target: Array) -> Array:
    """A plainer point that differs about as much: no needless NaN or sliver, and like `target` if that will do."""
    cells, severity = comparison.pair.cells, question.severity
    if cells.has_unknowns:
        return _polish_inputs(cells, severity, point, target)
    enough = float(severity(point[None])[0]) / 2
    for axis in np.flatnonzero(cells.odd[cells.start[:-1] + point])[:_MOST_POLISHING_STEPS].tolist():
        if overdue(len(question.trees.test)):
            return point
        others = np.flatnonzero(~cells.odd[cells.start[axis] : cells.start[axis + 1]])
        others = others[:: 1 + len(others) // 32]
        trials = np.repeat(point[None], len(others), axis=0)
        trials[:, axis] = others
        found = severity(trials)
        if found.any():
            point, enough = trials[found.argmax()], min(enough, float(found.max()) / 2)
    blocks = [np.flatnonzero(point != target)]
    for step, block in enumerate(blocks):
        if step == _MOST_POLISHING_STEPS or not len(block) or overdue(len(question.trees.test)):
            break
        trial = point.copy()
        trial[block] = target[block]
        if severity(trial[None])[0] >= enough > 0:
            point = trial
        elif len(block) > 1:
            blocks += np.array_split(block, 2)
    return point


def _polish_inputs(cells: Cells, severity: Callable[[Array], Array], point: Array, target: Array) -> Array:
    """For a real point with counters. Looking those up is slow, so each round tries all inputs in one batch."""
    enough, axes = float(severity(point[None])[0]) / 2, cells.column_axis[: len(cells.scope.plain.columns)]
    while len(axes := axes[point[axes] != target[axes]][:_MOST_POLISHING_STEPS]):
        trials = np.repeat(point[None], len(axes), axis=0)
        trials[np.arange(len(axes)), axes] = target[axes]
        axes = axes[severity(cells.settled(trials)) >= enough]
        trials = np.repeat(point[None], len(axes), axis=0)
        trials[:, axes] = np.where(np.tri(len(axes), dtype=np.bool_), target[axes], point[axes])
        trials = cells.settled(trials)
        point = np.vstack([point, trials[severity(trials) >= enough]])[-1]
    return point


def witness_at(comparison: Comparison, point: Array, near: list[Value] | None = None) -> Witness | None:
    """Both models evaluated on an input at `point`, which has the values of the row `near` where they fit."""
    return evaluate(comparison, comparison.pair.cells.row(point, near))


def evaluate(comparison: Comparison, row: list[Value]) -> Witness | None:
    """Both models evaluated on `row`, without any cells. None if one of them cannot route it."""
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
    return replace(witness_of(comparison, row, left, right), tie=tie)


def witness_of(comparison: Comparison, row: list[Value], left: dict[str, Any], right: dict[str, Any]) -> Witness:
    reading = comparison.reading
    named = dict(zip(comparison.pair.cells.scope.plain.names, row, strict=True))
    if reading.none_in is not None:
        named = reading.as_given(named)
        row = list(named.values())
    return Witness(named, row, left, right, reading.frame)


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
    lacks = f"the {('left', 'right')[first.rejecting]} model lacks {shortlist(values)}"
    example = f"{spell(scope.columns[first.column].name)}: {lacks}"
    return (Cause("unshared-category", count, summary, example),)


def outputs_of(model: Model, leaves: Array, encoded: Array) -> dict[str, Any]:
    found = model.outputs_at(leaves, "output")
    if "rejects" in found:
        return found
    if model.keys not in (None, model.classes):
        found["keys"] = list(model.keys or ())
    if isinstance(model, Majority) and model.classes is not None:
        counts = Counter(model.label[leaves[:, 0]].tolist())
        found["votes"] = [[model.classes[label], counts[label]] for label in sorted(counts)]
        found["paths"] = [_path(model, leaf, encoded) for leaf in leaves[:, 0].tolist()]
    elif isinstance(model, Stumps):
        found["path"] = [flag(spell(name), holds) for name, holds in model.whole.path(encoded)]
    elif len(leaves) == 1:
        found["path"] = _path(model, int(leaves[0, 0]), encoded)
    return found


def _path(model: Model, leaf: int, encoded: Array) -> list[str]:
    nodes, steps = model.nodes, []
    for node, holds in nodes.path(leaf):
        split = nodes.splits[nodes.split[node]]
        feature = model.schema.tested[split.feature]
        if math.isnan(encoded[split.feature]):
            steps.append(missing(spell(feature.name)) + " or unseen" * (feature.categories is not None))
        elif holds or not nodes.continues[nodes.no[node]]:
            steps.append(condition(feature, split, holds))
    return steps
