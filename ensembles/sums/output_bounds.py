"""From bounds on exact sums to bounds on what the libraries hand back, in the outputs' own units."""

import math

import numpy as np

from ensembles.links import Link
from ensembles.steps import spread
from ensembles.sums.labels import LabelQuestion
from ensembles.sums.linked import Folds, LinkedLabels, LinkedScores
from ensembles.sums.outputs import link_of
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import Side

_SQUASHING = "sigmoid", "softmax"


def output_bound(question: ScoreQuestion, gap: float) -> float:
    """How far the libraries' outputs can be apart, if the numbers that `question` compares are within `gap`."""
    if question.twins:
        return _by_other_code(question)
    if isinstance(question, LinkedScores):
        return gap + (math.inf if question.known_rounding is None else question.known_rounding)
    if question.after_link:
        return gap + Folds(question.sides).rounding
    apart = gap + float(question.rounding.max())
    if not question.before_link:
        return apart
    return _through_link(question, apart) + sum(link_error(side) for side in question.sides)


def output_rounding(question: ScoreQuestion) -> float:
    """How much the libraries' rounding can add to a gap between the exact outputs."""
    if isinstance(question, LinkedScores) and not question.twins:
        return question.folds.rounding
    return output_bound(question, 0.0)


def band_in_outputs(question: LabelQuestion | LinkedLabels) -> float:
    """By how much a library's best output can lead the next one, or pass its cut-off, inside the tie band."""
    if isinstance(question, LinkedLabels):
        return question.band + question.folds.rounding
    margin, leads = question.band + max(question.slack), []
    for side, scale in zip(question.sides, question.scales, strict=True):
        lead = margin / float(scale)
        if link_of(side.model) not in ("identity", "step", "argmax"):
            lead = 2 * (stretched(side, lead) + link_error(side))
        leads.append(lead)
    return max(leads)


def stretched(side: Side, apart: float) -> float:
    """How far a model's link can take two of its scores that are `apart`."""
    link = side.model.link
    name = link.name if link.folds else link_of(side.model)
    if name == "softmax":  # A share p moves by at most p (1 - p) times twice the largest move.
        return apart * link.slope / 2
    if name == "sigmoid":
        return apart * link.slope / 4
    width = len(side.model.base)
    folds = link.as_folds(width)
    rows = side.raw_range[:1] - apart, side.raw_range[1:] + apart, np.full((1, width), apart)
    parts = zip(folds, *(np.hsplit(row, len(folds)) for row in rows), strict=True)
    return float(np.mean([spread(steps, steps, *own) for steps, *own in parts], axis=0).max())


def link_error(side: Side) -> float:
    """How far a library's own code for the link can be from the exact function, on the same raw scores."""
    model = side.model
    if model.link == Link():
        return 0.0
    width = len(model.base)
    folds = model.link.as_folds(width, model.arithmetic.gives_float32)
    if model.link.name in _SQUASHING:  # Their errors hardly depend on the range, so a rough one will do.
        high = (side.reach() + np.abs(model.base))[None]
        low = -high
    else:
        low, high = side.raw_range[:, None]
    parts = zip(folds, np.hsplit(low, len(folds)), np.hsplit(high, len(folds)), strict=True)
    errors = [spread(steps, steps, low, high, np.zeros_like(low), True) for steps, low, high in parts]
    return float(np.mean(errors, axis=0).max())


def _through_link(question: ScoreQuestion, apart: float) -> float:
    return max(
        stretched(side, apart / float(scale)) for side, scale in zip(question.sides, question.scales, strict=True)
    )


def _by_other_code(question: ScoreQuestion) -> float:
    """The raw scores agree bit for bit, but each library has an exp of its own."""
    left, right = (side.original.library for side in question.sides)
    return 0.0 if left == right else sum(link_error(side) for side in question.sides)
