"""Weights and prices that lower the bound on a region: gradient steps on a smoothed Lagrangian dual."""

from typing import NamedTuple

import numpy as np

from dtbdd.certificates.case_arrays import Region, Table, runs
from dtbdd.space.arrays import Array

_STEPS = 40
_HEAT, _COOLING = 0.03, 0.3  # The smoothing starts at this share of a group's range, and ends so much lower.
_MOMENTUM = 0.85


class Dual(NamedTuple):
    bound: float
    weights: Array  # Per inequality.
    prices: Array
    shares: Array  # Per open leaf, how much of its group the relaxation puts there.


def lowered(table: Table, region: Region, weights: Array, prices: Array, enough: float) -> Dual:
    """The best that a few steps from these weights and prices find. It stops once the bound is below `enough`."""
    value, leaves = table.value[:, region.leaves], len(region.leaves)
    undecided = (table.in_literals(region.live) > 0).reshape(-1, 2).all(axis=1).repeat(2)
    pays = table.pays[region.leaves]
    payer, place = np.nonzero((pays > 0) & undecided[table.price_literal[pays]])
    used, paid = np.unique(pays[payer, place], return_inverse=True)
    literal, own = table.price_literal[used], prices[used]
    # The groups and the axes are blocks of one array, each of which takes its largest entry.
    starts = np.concatenate([runs(table.group[region.leaves])[0], leaves + table.first_cell[:-1]])
    lengths, shut = np.diff(starts, append=leaves + len(region.live)), np.where(region.live, 0.0, -np.inf)
    groups = starts[starts < leaves]
    spans = np.maximum.reduceat(value, groups, axis=1) - np.minimum.reduceat(value, groups, axis=1)
    sizes = spans.sum(axis=1) + 1e-3 * spans.sum(axis=1).max() + 1e-300
    mixed = weights @ value
    spread = np.maximum.reduceat(mixed, groups) - np.minimum.reduceat(mixed, groups)
    scale = float((spread**2).sum() / (spread.sum() + 1e-300)) + 1e-300
    best, entries = Dual(np.inf, weights, own, np.ones(leaves)), np.empty(leaves + len(shut))
    pace, power = np.zeros(len(used)), np.zeros(len(used))
    for step in range(_STEPS):
        heat = scale * _HEAT * _COOLING ** (step / _STEPS)
        entries[:leaves] = mixed - np.bincount(payer, own[paid], leaves)
        entries[leaves:] = table.in_cells(np.bincount(literal, own, len(undecided))) + shut
        tops = np.maximum.reduceat(entries, starts)
        bound = float(tops.sum() + weights @ region.settled)
        shares = np.exp(np.maximum((entries - tops.repeat(lengths)) / heat, -60))
        shares /= np.add.reduceat(shares, starts).repeat(lengths)
        if bound < best.bound:
            best = Dual(bound, weights, own, shares[:leaves])
            if bound < enough:
                break
        slope = np.bincount(paid, shares[payer], len(used)) - table.in_literals(shares[leaves:])[literal]
        pace = _MOMENTUM * pace + (1 - _MOMENTUM) * slope  # These three lines are Adam.
        power = 0.9 * power + 0.1 * slope**2
        own = np.maximum(own + heat * pace / (np.sqrt(power / (1 - 0.9 ** (step + 1))) + 0.01), 0)
        if len(weights) > 1:
            moves = (value @ shares[:leaves] + region.settled) / sizes
            moves -= moves @ (mix := weights * sizes / (weights @ sizes))
            mix = (mix + 1e-3) * np.exp(-moves / (np.abs(moves).max() + 1e-12) * 0.5 * 0.05 ** (step / _STEPS))
            weights = mix / sizes * (weights @ sizes) / mix.sum()
            mixed = weights @ value
    prices = np.zeros(len(prices))
    prices[used] = best.prices
    return best._replace(prices=prices)


def levelling(table: Table, weights: Array) -> Array | None:
    """If each group is a sum of stumps, the prices that move all of it to the axes. Steps find them only roughly."""
    prices, value = np.zeros(len(table.price_group)), weights @ table.value
    largest = np.abs(value).max()
    for start, length in zip(*runs(table.group), strict=True):
        pays, own = table.pays[start : start + length], value[start : start + length]
        if np.ptp(own) <= 1e-5 * largest:  # It cancels but for rounding.
            continue
        used = np.unique(pays[pays > 0])
        paying = np.column_stack([*((pays == price).any(axis=1) for price in used), np.ones(length)])
        fit = np.linalg.lstsq(paying, own, rcond=None)[0]
        if np.abs(paying @ fit - own).max() > 1e-4 * largest:
            return None
        prices[used] = fit[:-1]
    return prices
