"""What was tested of the flips that no segment holds.

A probability is *far* from the cut-off if its odds are over three times or under a third of the cut-off's, so outside
0.25 to 0.75 at 0.5. Another output is far beyond a quarter of the old outputs' standard deviation.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtbdd.changes.groupings import Grouping
from dtbdd.changes.held_out import FEWEST_FLIPS, divergence
from dtbdd.changes.outcomes import Outcomes
from dtbdd.space.arrays import Array

ONE_WAY, _SHIFT_EVIDENCE = 0.85, 12.0
_NEAR_ODDS = 3.0  # A probability is near the cut-off if its odds are within this factor of that one's.
_NEAR_SPREADS = 0.25  # Any other output, if within so many standard deviations of the old outputs.
_EVEN_SHARE, _EVEN_SPREADS, _EVEN_SPREADS_IN_GROUPS = 0.55, 2.0, 3.0
_MOVE_BY_CHANCE = 4.0  # The mean of n rows' moves is given so many typical moves over the root of n to spare.


@dataclass(frozen=True)
class FlipFacts:
    """Of so many `rows`, `most` go in the commonest `direction` and `back` in the reverse.

    The counts of those that start or end far from the cut-off are None if the outputs do not show one. `near` has the
    outputs between which the new model is near it, if there are two classes.
    """

    rows: int
    direction: str
    most: int
    back: int
    balanced: bool
    start_far: int | None
    end_far: int | None
    near: tuple[float, float] | None


def flip_facts(outcomes: Outcomes, rows: Array) -> FlipFacts:
    """For the flipped rows at these positions."""
    ways = ways_of(outcomes, rows)
    ((old, new), most), *_ = ways.most_common()
    direction = f"{outcomes.class_names[old]} to {outcomes.class_names[new]}"
    start_far, end_far = (_far(outcomes, rows, side) for side in (0, 1))
    near = None if outcomes.levels is None else _near(outcomes, outcomes.levels[1])
    return FlipFacts(len(rows), direction, most, ways[new, old], _are_even(ways), start_far, end_far, near)


def pattern(facts: FlipFacts, some_group_moves: bool) -> str:
    """One of "few", "shift", "noise" and "scattered"."""
    if facts.rows < FEWEST_FLIPS:
        return "few"
    share = facts.most / facts.rows
    if share >= ONE_WAY and facts.rows * divergence(share, 0.5) >= _SHIFT_EVIDENCE:
        return "shift"
    if facts.balanced and facts.start_far == facts.end_far == 0 and not some_group_moves:
        return "noise"
    return "scattered"


def has_uneven_group(outcomes: Outcomes, groupings: Sequence[Grouping]) -> bool:
    """One group's losses can be another's gains."""
    assert outcomes.flipped is not None
    members = (rows for grouping in groupings for rows in grouping.members(outcomes.flipped))
    return not all(_are_even(ways_of(outcomes, rows), _EVEN_SPREADS_IN_GROUPS) for rows in members)


def has_moved_group(outcomes: Outcomes, groupings: Sequence[Grouping]) -> bool:
    """Whether a named group's scores move by more than a row's typically do. It may be too small for a segment."""
    if outcomes.outputs is None or not groupings:
        return False
    (moves,) = np.diff(outcomes.raw_scores(), axis=0)
    moves -= np.median(moves, axis=0)
    typical, places = np.abs(moves).mean(axis=0), np.cumsum(outcomes.counted) - 1
    for grouping in groupings:
        for rows in grouping.members(outcomes.counted):
            if len(rows) < FEWEST_FLIPS:
                continue
            least = typical * (1 + _MOVE_BY_CHANCE / math.sqrt(len(rows)))
            if (np.abs(moves[places[rows]].mean(axis=0)) > least).any():
                return True
    return False


def ways_of(outcomes: Outcomes, rows: Array) -> Counter[tuple[int, int]]:
    """How many of the rows go from each class to each other one."""
    assert outcomes.labels is not None
    old, new = outcomes.labels[:, rows].tolist()
    return Counter(zip(old, new, strict=True))


def _are_even(ways: Counter[tuple[int, int]], spreads: float = _EVEN_SPREADS) -> bool:
    """Whether about as many go each way between any two classes as a coin would send."""
    for (old, new), there in ways.items():
        both = there + ways[new, old]
        if there > _EVEN_SHARE * both and 2 * there - both > spreads * math.sqrt(both):
            return False
    return True


def _near(outcomes: Outcomes, level: float) -> tuple[float, float]:
    if outcomes.are_probabilities:
        low, high = (level * factor / (level * factor + 1 - level) for factor in (1 / _NEAR_ODDS, _NEAR_ODDS))
        return low, high
    reach = _NEAR_SPREADS * float(outcomes.values[0, outcomes.counted].std())
    return level - reach, level + reach


def _far(outcomes: Outcomes, rows: Array, side: int) -> int | None:
    if outcomes.levels is not None:
        (low, high), values = _near(outcomes, outcomes.levels[side]), outcomes.values[side, rows]
        return int(np.count_nonzero((values < low) | (values > high)))
    if outcomes.by_class is None or outcomes.labels is None or not outcomes.are_probabilities:
        return None
    own, other = (outcomes.by_class[side, rows, outcomes.labels[which, rows]] for which in (side, 1 - side))
    return int(np.count_nonzero(own > _NEAR_ODDS * other))
