"""Which rules about flipped rows hold on rows that they were not grown on, and are more than noise.

The rule is the one with the best F1 on the flipped rows. At least a quarter of its held-out rows must flip,
significantly more than by chance and 2.5 times as many. Chance is the flip rate of the other rows. Unless the rule's
rows move much further than those, it is at least what their moves would do to rows so near the boundary, and the rule's
flips must be 1% of the data. A rule that reaches well beyond a group found by its moves must pass on those further rows
alone.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dtbdd.changes.rule_aims import Flips
from dtbdd.changes.rule_search import Columns, Rule, RuleSearch, rounded, rows_of
from dtbdd.running.budget import Budget
from dtbdd.space.arrays import Array

MOST_SEGMENTS, FEWEST_FLIPS = 4, 5
FOLDS, MOST_WEAK = 3, 2  # A search ends at so many candidates that fail.
_SAMPLE = 8_000, 3_000  # Rules grow on at most so many rows that stay, and so many that flip.
_BANDS = 5
# On rows that it was not grown on, a rule needs this share of flips, this multiple of the share that chance gives,
# and odds of e to this power against that chance.
_LEAST_SHARE, _LEAST_LIFT, _LEAST_EVIDENCE = 0.25, 2.5, 7.0
_LEAST_COVER = 0.05  # Of all flips.
_MOSTLY = 0.75
SPECK = 0.01  # Of all rows.


class Boundary(NamedTuple):
    """Per row, how far the old model is from giving another label, and how the new one moves that.

    With two classes both have a sign. With more, `position` is the old label's lead.
    """

    position: Array
    move: Array


class Found(NamedTuple):
    rule: Rule
    unseen: Array  # The rows that it took in when it was grown without them.
    spreads: float | None = None  # If it was found by its moves: their size, in spreads of the other rows' moves.


def rules_for(
    columns: Columns,
    flipped: Array,
    boundary: Boundary | None,
    budget: Budget,
    known: Array | None = None,
    is_better_outline: Callable[[Array], bool] = lambda rows: False,
) -> Iterator[Found]:
    """Best first. Each is for the rows that those before it leave.

    `known` marks the rows of groups that were found already. A candidate whose flips are mostly theirs must be a
    better outline. One that reaches well beyond them must stand out there, or any wide rule around a group would pass.
    """
    count, random = len(flipped), np.random.default_rng(0)
    pool = np.ones(count, dtype=np.bool_)
    least = max(FEWEST_FLIPS, _LEAST_COVER * np.count_nonzero(flipped))
    if np.count_nonzero(flipped & pool) < least:
        return
    kinds = [random.permutation(np.flatnonzero(flipped == kind)) for kind in (False, True)]
    fold = np.empty(count, dtype=np.int8)
    fold[np.concatenate(kinds)] = np.arange(count) % FOLDS
    sample = np.concatenate([own[:most] for own, most in zip(kinds, _SAMPLE, strict=True)])
    stay, flip = (max(1.0, len(own) / most) for own, most in zip(kinds, _SAMPLE, strict=True))
    search, weight = RuleSearch(columns, sample, flipped[sample]), np.where(flipped[sample], flip, stay)

    def best(among: Array) -> Rule:
        return search.best(Flips(flipped[sample], among[sample], weight), budget)

    def adds_to(groups: Array, rows: Array) -> bool:
        has_their_flips = 2 * np.count_nonzero(flipped & rows & groups) > np.count_nonzero(flipped & rows)
        if has_their_flips and not is_better_outline(rows):
            return False
        if has_their_flips and np.count_nonzero(rows & groups) >= _MOSTLY * np.count_nonzero(rows):
            return True
        return _stands_out(rows & ~groups, pool & ~groups, flipped, boundary)

    def held_out(among: Array, rows: Array) -> Array | None:
        if np.count_nonzero(flipped & rows) < least or not _stands_out(rows, pool, flipped, boundary):
            return None
        unseen = np.zeros(count, dtype=np.bool_)
        for held in (fold == number for number in range(FOLDS)):
            if other := best(among & ~held):
                unseen |= among & held & rows_of(other, columns, count)
        return unseen if _stands_out(unseen, pool & (unseen | ~rows), flipped, boundary) else None

    untried, weak = pool.copy(), 0
    while weak < MOST_WEAK and np.count_nonzero(flipped & untried) >= least:
        rule = rounded(best(untried), columns, Flips(flipped, untried, np.broadcast_to(1.0, count)))
        rows = pool & rows_of(rule, columns, count)
        if not rule or not (rows & untried).any():
            return
        if known is not None and (known & flipped & rows).any() and not adds_to(known, rows):
            rows = known
            pool &= ~known
        elif (unseen := held_out(untried, rows)) is None:
            weak += 1
        else:
            yield Found(rule, unseen)
            pool &= ~rows
        untried &= ~rows


def _stands_out(rows: Array, pool: Array, flipped: Array, boundary: Boundary | None) -> bool:
    """Whether more of `rows` flip than the rest of the pool, or their nearness to the boundary, leads one to expect."""
    count, others = np.count_nonzero(rows), pool & ~rows
    if not count or not others.any():
        return False
    share, chance = float(flipped[rows].mean()), (np.count_nonzero(flipped & others) + 1) / (others.sum() + 2)
    if boundary is not None and not _moves_further(rows & flipped, others, boundary):
        # Rows that are alike share their leaves, so a few of them flip together, which a count takes for evidence.
        if np.mean(rows & flipped) < SPECK:
            return False
        chance = max(chance, _share_by_noise(rows, others, boundary))
    if share < max(_LEAST_SHARE, _LEAST_LIFT * chance):
        return False
    return int(count) * divergence(share, chance) >= _LEAST_EVIDENCE


def _moves_further(flips: Array, others: Array, boundary: Boundary) -> bool:
    """Whether these rows typically move twice as far as all but a few of the `others` that are near the boundary."""
    distance = np.abs(boundary.position[others])
    near = boundary.move[others][distance <= np.median(distance)]
    shift = np.median(near)  # What all rows share, as when the cut-off moves.
    usual = np.quantile(np.abs(near - shift), 0.99)
    return bool(flips.any() and np.median(np.abs(boundary.move[flips] - shift)) > 2 * usual)


def divergence(share: float, chance: float) -> float:
    """Chernoff: n tosses stray from `chance` as far as `share` with a probability under e^(-n times this)."""
    return sum(own * math.log(own / due) for own, due in ((share, chance), (1 - share, 1 - chance)) if own)


def _share_by_noise(rows: Array, others: Array, boundary: Boundary) -> float:
    """The share of `rows` that would flip if they moved as those `others` do that are as near to the boundary.

    Noise has no direction, so the moves are also taken in reverse, and the way that flips fewer counts. A shift of all
    outputs then explains no flip away, whether it goes with the rows or against them.
    """
    distance = np.abs(boundary.position)
    nearest = np.flatnonzero(others)[np.argsort(distance[others], kind="stable")]
    # Bands double in size, as most rows are far from the boundary.
    bands = np.split(nearest, [cut for k in range(_BANDS - 1, 0, -1) if (cut := len(nearest) >> k) >= 30])
    band_of = np.searchsorted([distance[band[-1]] for band in bands[:-1]], distance[rows])
    expected = np.zeros(2)
    for number, band in enumerate(bands):
        moves, positions = np.sort(boundary.move[band]), boundary.position[rows][band_of == number]
        for way, own in enumerate((positions, -positions)):
            below, above = np.searchsorted(moves, own), len(moves) - np.searchsorted(moves, own, side="right")
            expected[way] += np.where(own < 0, below, above).sum() / len(moves)
    return float(expected.min() / np.count_nonzero(rows))
