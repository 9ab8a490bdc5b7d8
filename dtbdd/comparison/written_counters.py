"""Where free counters leave a verdict open, write out those of the trees that differ."""

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.comparison.questions import Comparison
from dtbdd.formats.catboost.expansion import expanded
from ensembles.additive import Additive


def refined(comparison: Comparison) -> Comparison | None:
    """The same questions, with the counters written out in the trees that have no twin; None if that gains nothing."""
    models, marks = list(comparison.given), [_marks(comparison.pair, side) for side in (0, 1)]
    for side, model in enumerate(comparison.given):
        if not isinstance(model, Additive) or not model.schema.has_derived:
            continue
        nodes, twins = model.nodes, set(marks[1 - side])
        on_derived = np.append(nodes.splits.feature >= len(model.schema.features), [False, False])[nodes.split]
        lone = [
            tree for tree, mark in enumerate(marks[side]) if mark not in twins and on_derived[nodes.span(tree)].any()
        ]
        if lone:
            models[side] = expanded(model, lone)
            if models[side] is model:
                return None
    if all(model is given for model, given in zip(models, comparison.given, strict=True)):
        return None
    return comparison.of_models(models[0], models[1])


def _marks(pair: Pair, side: int) -> list[tuple[bytes, bytes]]:
    """For each tree of one model, its tests and its leaves."""
    model, marks = pair.models[side], []
    values = getattr(model, "values", None)
    for tree in range(len(model.nodes.roots)):
        tests = pair.trees.test[pair.trees.nodes_of([side * pair.left_members + tree])]
        marks.append((tests.tobytes(), b"" if values is None else values[model.nodes.span(tree)].tobytes()))
    return marks
