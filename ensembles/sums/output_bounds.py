"""From bounds on exact sums to bounds on what the libraries hand back, in the outputs' own units."""

import math

from dtbdd.trees.model import Model
from ensembles.additive import Additive
from ensembles.links import LabelRule
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked import LinkedLabels, LinkedScores
from ensembles.sums.scores import ScoreQuestion


def output_bound(question: ScoreQuestion, gap: float) -> float:
    """How far the libraries' outputs can be apart, if the numbers that `question` compares are within `gap`."""
    if question.computes_alike:
        return _by_other_code(question)
    if isinstance(question, LinkedScores):
        return gap + (math.inf if question.known_rounding is None else question.known_rounding)
    if question.after_link:
        return gap + sum(side.output_rounding for side in question.sides)
    apart = gap + float(question.rounding.max())
    if not question.before_link:
        return apart
    stretched = (
        side.stretched(apart / float(scale)) for side, scale in zip(question.sides, question.scales, strict=True)
    )
    return max(stretched) + sum(side.link_error for side in question.sides)


def output_rounding(question: ScoreQuestion) -> float:
    """How much the libraries' rounding can add to a gap between the exact outputs."""
    if isinstance(question, LinkedScores) and not question.computes_alike:
        return question.folds.rounding
    return output_bound(question, 0.0)


def band_in_outputs(question: LabelQuestion | LinkedLabels) -> float:
    """By how much a library's best output can lead the next one, or pass its cut-off, inside the tie band."""
    if isinstance(question, LinkedLabels):
        return question.band + question.folds.rounding
    margin = question.band + max(question.slack)
    return max(
        own.in_outputs(margin / float(scale)) for own, scale in zip(question.margins, question.scales, strict=True)
    )


def _by_other_code(question: ScoreQuestion) -> float:
    """The raw scores agree bit for bit, but each library has an exp of its own, and each exporter its own formula."""
    left, right = (_whose_link(side.original) for side in question.sides)
    has_port = any(side.original.port is not None for side in question.sides)
    return 0.0 if left == right and not has_port else sum(side.link_error for side in question.sides)


def _whose_link(model: Model) -> tuple[object, ...]:
    """Under multi:softmax, XGBoost itself picks the class from the raw scores, and leaves the link to SciPy."""
    picks_first = isinstance(model, Additive) and model.link.name == "softmax" and model.rule == LabelRule()
    return model.library, model.stock_export, picks_first and model.library == "XGBoost"
