"""Sums, averages and votes of segments."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtbdd.formats.pmml.elements import Element
from dtbdd.formats.pmml.partial_sums import Classes, Ending, Member, Score, coefficient, members_of, passed_over, total
from dtbdd.space.arrays import Array
from ensembles.links import LabelRule

_LARGEST_TIE_BREAK = 2.0**-30  # As a share of all votes, which is far below any tolerance.


def is_chain(model: Element) -> bool:
    return any(group.get("multipleModelMethod") == "modelChain" for group in model.all("Segmentation"))


def combined(
    group: Element, parts: Sequence[Score | Classes], float32: bool, notes: dict[str, None]
) -> Score | Classes:
    """The prediction of the Segmentation `group`, whose segments give `parts`."""
    method = group.get("multipleModelMethod")
    votes = method.endswith("Vote")
    weights = [1.0] * len(parts)
    if "eighted" in method:
        weights = [coefficient(segment, "weight", 1.0, float32) for segment in group.all("Segment")]
    if len({part.classes for part in parts if isinstance(part, Classes)}) > 1:
        group.refuse("trees whose classes differ, and a target that lists none,")
    scores = [part if isinstance(part, Score) else _rows(part, votes, group) for part in parts]
    terms = [_weighted(score, weight, float32, group) for score, weight in zip(scores, weights, strict=True)]
    whole = total(terms, group)
    if float32 and votes:  # Counts are exact in either type, and only float64 has room to break their ties.
        whole = replace(whole, rounded=True)
    elif float32:
        whole = replace(whole, float32=True)
    on_null = group.get("missingPredictionTreatment", group.get("x-missingPredictionTreatment", "continue"))
    if on_null != "returnMissing" and (on_null != "continue" or votes):
        whole = passed_over(whole)
    divisor = 1.0
    if votes or method.endswith("verage"):
        divisor = float(np.cumsum(weights, dtype=np.float32 if float32 else np.float64)[-1])
    if divisor != 1:
        divisor = divisor or group.fail("has weights that add up to 0")
        whole = replace(whole.linear(group), base=whole.base / divisor, divisor=whole.divisor * divisor)
    if isinstance(parts[0], Score):
        return whole
    return Classes(parts[0].classes, (_with_tie_breaks(whole, weights, votes, group, notes),), rule=LabelRule())


def _weighted(score: Score, weight: float, float32: bool, group: Element) -> Score:
    data_type = "float" if float32 else "double"
    score = score.cast(data_type)
    return score if weight == 1 else score.times(weight, group).unscaled().cast(data_type)


def _rows(part: Classes, votes: bool, group: Element) -> Score:
    """What one classifier adds to its group: its probabilities, or its vote."""
    [member, *others] = members_of(part) or group.refuse("a member without trees")
    if others or part.rule is not None or member.label is None:
        group.refuse("members that are no single trees")
    if not votes:
        return group.refuse("an average of trees without probabilities") if part.labels_only else part.scores[0]
    answers = np.array([isinstance(node, Element) for node in member.shape]) & (member.ending == Ending.ANSWER)
    chosen = (member.label[:, None] == np.arange(len(part.classes))) & answers[:, None]
    return Score((Member(member.shape, chosen.astype(np.float64), member.ending, ranks=np.where(chosen, 0, -1)),))


def _with_tie_breaks(score: Score, weights: list[float], votes: bool, group: Element, notes: dict[str, None]) -> Score:
    """JPMML gives a tie to the class that a tree names first, by its vote or in its list of probabilities.

    Each naming adds twice as much as the next, so the first outweighs all later ones. All are too small to matter
    anywhere but in a tie, and so only the first few fit.
    """
    ranks = [member.ranks for member in score.members if member.ranks is not None]
    deciding = ranks[: _trees_that_decide(ranks, votes and len(set(weights)) == 1)]
    if not deciding:
        return score
    if score.float32:
        group.refuse("float32 sums of probabilities that are not listed in the order of the classes")
    size = sum(map(abs, weights))
    least = 4 * math.ulp(size)
    if not votes or not all(weight.is_integer() for weight in weights):
        least *= len(weights)  # It has to outweigh the rounding of the sums.
    places = min(sum(int(own.max()) + 1 for own in deciding), int(math.log2(_LARGEST_TIE_BREAK * size / least)))
    members = list(score.members)
    for at, own in enumerate(deciding):
        if places <= own.max():
            notes[f"gives a tie to the first class where none of the first {at} trees names a tied class"] = None
            break
        members[at] = members[at]._replace(tie_breaks=np.where(own >= 0, least * 2.0 ** (places - 1 - own), 0.0))
        places -= int(own.max()) + 1
    return replace(score, members=tuple(members))


def _trees_that_decide(ranks: list[Array], equal_votes: bool) -> int:
    """How many of the first trees it can take until one of two tied classes is named. 0 if the first class wins."""
    trees, classes = len(ranks), ranks[0].shape[1]
    if equal_votes:
        if classes == 2 and trees % 2:
            return 0
        return max(0, trees - 2 * math.ceil(trees / classes) + 1)
    for at, own in enumerate(ranks):
        leaves = own[(own >= 0).any(axis=1)]
        if at == 0 and len(leaves) and (leaves == np.arange(classes)).all():
            return 0
        if len(leaves) and ((leaves >= 0).sum(axis=1) >= classes - 1).all():
            return at + 1
    return trees
