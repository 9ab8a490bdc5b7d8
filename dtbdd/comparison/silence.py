"""Inputs for which a model gives no prediction. That is an outcome like any other, so the models must agree on it."""

from dataclasses import replace

import numpy as np

from dtbdd.checkers.protocol import Verdict
from dtbdd.checkers.result import Result
from dtbdd.comparison.deciding import decide, different
from dtbdd.comparison.questions import Comparison
from dtbdd.comparison.witnesses import evaluate
from dtbdd.running.budget import Budget
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.engines.registry import engine_named
from ensembles.links import LabelRule


def with_silence(result: Result, comparison: Comparison, budget: Budget) -> Result:
    """`result`, for which a silent leaf counted as an ordinary one, after asking where each model is silent."""
    if result.verdict is Verdict.DIFFERENT or all(model.silent is None for model in comparison.given):
        return result
    left, right = map(_silent_trees, comparison.given)
    asked = Comparison(Reading((left, right), comparison.pair.cells.scope.domain), Options(on="label", strict=True))
    if not asked.pair.per_node(left.values, right.values).any():
        return result
    found = decide(asked, engine_named("auto"), budget, explain=False)
    if found.witness is not None and (witness := evaluate(comparison, found.witness.row)):
        return different(comparison, witness, found.engine, budget)
    if result.verdict is Verdict.EQUIVALENT and not (found.verdict is Verdict.EQUIVALENT and found.exact):
        reason = f"the models are not proved to give a prediction for the same inputs: {found.reason}"
        return replace(result, verdict=Verdict.UNKNOWN, exact=False, reason=reason)
    return result


def _silent_trees(model: Model) -> Additive:
    """A model that counts the trees that are silent, and whose label says if there is any."""
    marks = np.zeros(len(model.nodes)) if model.silent is None else model.silent
    return Additive(
        schema=model.schema,
        nodes=model.nodes,
        values=marks.astype(np.float64)[:, None],
        first_output=np.zeros(len(model.nodes.roots), dtype=np.int32),
        base=np.zeros(1),
        rule=LabelRule(0.5),
        classes=("a prediction", "no prediction"),
        labels_only=True,
    )
