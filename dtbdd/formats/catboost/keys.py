"""From the 64-bit keys of CatBoost's counter tables back to the categories that were folded into them.

A key is linear in its parts, modulo 2^64, and a category's hash has only 32 bits. So given candidates for all parts
but one category, a key tells which candidate fits and what that category is. CatBoost grows each combination from
a smaller one, whose rows are those candidates.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.space.arrays import Array

_MULTIPLIER = 0x4906BA494954CB65
_MOST_CANDIDATES = 2**22
_HALF = 2**31


class Keys(NamedTuple):
    """The distinct `keys` of the categories of `columns`, followed by the outcomes of as many tests as `bits`."""

    columns: tuple[int, ...]
    bits: int
    keys: Array


class Rows(NamedTuple):
    """Per row, the signed hashes and the bits, and the position of the key that they give."""

    parts: Array
    key: Array


def unfold(tables: Sequence[Keys], named: Array) -> list[Rows]:
    """The rows of each table. `named` has the hashes of the categories that the file names, in whatever column."""
    seen: dict[tuple[int, ...], Array] = {(): np.empty((1, 0), np.int64)}
    found: dict[int, Rows] = {}
    pending = sorted(range(len(tables)), key=lambda at: (len(tables[at].columns), tables[at].bits))
    guessing = False
    while pending:
        for at in pending:
            table = tables[at]
            tries = (_solved(table, free, others, seen) for free, others in _candidates(table, seen, named, guessing))
            if (rows := next((rows for rows in tries if rows is not None), None)) is not None:
                found[at] = rows
                _remember(table.columns, rows.parts[:, : len(table.columns)], seen)
        stuck, pending = found.keys().isdisjoint(pending), [at for at in pending if at not in found]
        if stuck and guessing:
            raise UnsupportedError(
                "the keys of a CatBoost counter (CTR) cannot be traced back to categories; "
                "save the model as JSON with pool=, which keeps their names"
            )
        guessing = stuck
    return [found[at] for at in range(len(tables))]


def _remember(columns: tuple[int, ...], hashes: Array, seen: dict[tuple[int, ...], Array]) -> None:
    if len(hashes) > len(seen.get(columns, ())) and len(columns) > 1:
        seen[columns] = hashes[np.unique(_folded(hashes, _weights(len(columns))), return_index=True)[1]]
    for place, column in enumerate(columns):
        seen[column,] = np.union1d(seen.get((column,), hashes[:0, 0]), hashes[:, place])[:, None]


def _candidates(
    table: Keys, seen: dict[tuple[int, ...], Array], named: Array, guessing: bool
) -> Iterator[tuple[int, Array]]:
    """The place of a column that is left free, and rows of hashes for the others. The likeliest come first."""
    rests = [table.columns[:free] + table.columns[free + 1 :] for free in range(len(table.columns))]
    most = _MOST_CANDIDATES >> table.bits
    yield from ((free, seen[rest]) for free, rest in enumerate(rests) if rest in seen and len(seen[rest]) <= most)
    for free, rest in enumerate(rests):
        lists = [seen.get((column,), named[:0]).ravel() for column in rest]
        lists = [np.union1d(own, named) for own in lists] if guessing else lists
        if rest and 0 < math.prod(map(len, lists)) <= most:
            yield free, np.column_stack([grid.ravel() for grid in np.meshgrid(*lists)])
    if guessing and len(table.columns) == 2 and len(table.keys) <= most >> 8:
        yield 1, _first_of_two(table)[:, None]


def _first_of_two(table: Keys) -> Array:
    """The hashes that the first of two unknown categories can have."""
    weights = _weights(2 + table.bits, per=1)
    rests = (table.keys * _inverse(2 + table.bits, 1))[:, None] - _folded(_outcomes(table.bits), weights[2:])
    # The pairs that fold to 0 form a lattice. Gauss's reduction gives a short basis, to step through the square with.
    short, long = (1, -int(weights[0])), (0, 2**64)
    while True:
        short, long = sorted((short, long), key=lambda v: v[0] ** 2 + v[1] ** 2)
        if not (times := round((short[0] * long[0] + short[1] * long[1]) / (short[0] ** 2 + short[1] ** 2))):
            break
        long = long[0] - times * short[0], long[1] - times * short[1]
    area, firsts = short[0] * long[1] - short[1] * long[0], set()
    reach = [sum(map(abs, other)) * _HALF // abs(area) + 1 for other in (long, short)]
    for rest in rests.ravel().tolist():
        near = rest * long[0] // area, -rest * short[0] // area
        for i in range(near[0] - reach[0], near[0] + reach[0] + 1):
            for j in range(near[1] - reach[1], near[1] + reach[1] + 1):
                pair = i * short[0] + j * long[0], rest + i * short[1] + j * long[1]
                if all(-_HALF <= part < _HALF for part in pair):
                    firsts.add(pair[0])
    return np.array(sorted(firsts), np.int64)


def _solved(table: Keys, free: int, others: Array, seen: dict[tuple[int, ...], Array]) -> Rows | None:
    """The rows, if `others` explain every key."""
    width, outcomes = len(table.columns) + table.bits, _outcomes(table.bits)
    weights = np.delete(_weights(width, per=free), free)
    sums = _folded(others, weights[: others.shape[1]])[:, None] + _folded(outcomes, weights[others.shape[1] :])
    order = np.argsort(sums.ravel())
    sums, targets = sums.ravel()[order], table.keys * _inverse(width, free)
    # What a sum leaves of a target must be a signed 32-bit number. That window may wrap around 0.
    low, high = targets - np.uint64(_HALF - 1), targets + np.uint64(_HALF)
    start = np.searchsorted(sums, low)
    counts = np.searchsorted(sums, high, side="right") - start
    counts[high < low] += len(sums)
    if not counts.all() or counts.sum() > 16 * len(counts):
        return None
    key = np.repeat(np.arange(len(counts)), counts)
    at = (np.arange(len(key)) + np.repeat(start - np.cumsum(counts) + counts, counts)) % max(len(sums), 1)
    hashes = (targets[key] - sums[at]).view(np.int64)
    # Of several rows with one key, those with a new category are mere collisions.
    familiar = np.isin(hashes, seen.get((table.columns[free],), hashes[:0]))
    kept = familiar | (np.bincount(key, familiar) == 0)[key]
    other, outcome = np.divmod(order[at], len(outcomes))
    return Rows(np.hstack([np.insert(others[other], free, hashes, axis=1), outcomes[outcome]])[kept], key[kept])


def _weights(width: int, per: int | None = None) -> Array:
    """What each part is multiplied by in a key; with `per`, relative to that part."""
    top = width + 1 if per is None else per
    return np.array([pow(_MULTIPLIER, top - place, 2**64) for place in range(width)], np.uint64)


def _inverse(width: int, place: int) -> np.uint64:
    return np.uint64(pow(_MULTIPLIER, place - width - 1, 2**64))


def _folded(parts: Array, weights: Array) -> Array:
    return np.asarray((parts.astype(np.uint64) * weights).sum(axis=1, dtype=np.uint64))


def _outcomes(bits: int) -> Array:
    return np.arange(2**bits)[:, None] >> np.arange(bits) & 1
