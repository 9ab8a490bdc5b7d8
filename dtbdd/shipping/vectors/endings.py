"""Other ways than the model's from the leaves to the outputs: a constant, a scale, a link, fewer trees, a vote."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dtbdd.shipping.vectors.answers import Answer
from dtbdd.shipping.vectors.port_outputs import Outputs
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from ensembles.additive import Additive
from ensembles.links import Link

_LINKS = "identity", "sigmoid", "softmax", "exp"
_FARTHEST_SCORE = 200.0  # Up to which a link is inverted by bisection.
_MOST_DIGITS = 9
_PER_NUMBER = 4  # A fit with one more number has to come so many times nearer.


class Ending(NamedTuple):
    """`raw` gives the raw scores of leaves of shape (trees, rows), and `outputs` makes the answers of those."""

    words: str
    raw: Callable[[Array], Array]
    outputs: Callable[[Array], Array]


class _Fit(NamedTuple):
    """An ending with `numbers` that were fitted. Its `words` have a gap for each, and its functions take them last."""

    words: str
    numbers: list[Array]
    raw: Callable[..., Array]
    outputs: Callable[..., Array]


class Endings:
    """Those worth trying on a port's answers, with their numbers fitted to the `rows`."""

    def __init__(self, outputs: Outputs, answer: Answer, rows: Array) -> None:
        self._outputs, self._answer, self._rows, self._kind = outputs, answer, rows, answer.kind

    def fitting(self, model: Outputs, leaves: Array) -> Iterator[Ending]:
        """For the `leaves` of the rows in `model`, which may have further rounds. Those without a number come first."""
        if model is self._outputs:
            yield from self._votes()
            yield from self._other_links()
            yield from self._slips()
        yield from self._fewer_trees(model, leaves)
        if model is self._outputs and self._kind != "label" and not model.picks:
            with np.errstate(all="ignore"):
                fitted = self._fitted(leaves)
            yield from fitted

    def _with_scores(self, words: str, change: Callable[[Array], Array]) -> Ending:
        return self._with_sums(words, lambda leaves: change(self._outputs.raw(leaves)))

    def _with_sums(self, words: str, raw: Callable[[Array], Array]) -> Ending:
        return Ending(words, raw, partial(self._outputs.output, self._kind))

    def _votes(self) -> Iterator[Ending]:
        outputs = self._outputs
        trees, width = len(outputs.first_output), outputs.values.shape[1]
        if outputs.model.classes is None or width < 2 or trees < 2 or outputs.is_linked:
            return

        def counted(divisor: int, leaves: Array) -> Array:
            votes = outputs.values[leaves].argmax(axis=2) + width * np.arange(leaves.shape[1])
            counts = np.bincount(votes.ravel(), minlength=width * leaves.shape[1]).reshape(-1, width)
            return counts / divisor

        words = "counts the trees' votes, where the model averages their probabilities"
        yield from (self._with_sums(words, partial(counted, divisor)) for divisor in (trees, 1))

    def _other_links(self) -> Iterator[Ending]:
        outputs, own = self._outputs, self._outputs.link
        if self._kind == "label" or own.width_after(len(outputs.base)) != len(outputs.base):
            return
        for link in (Link(name) for name in _LINKS if Link(name) != own):
            words = f"has the link {link}, where the model has {own if outputs.is_linked else 'none'}"
            yield Ending(words, outputs.raw, link)

    def _slips(self) -> Iterator[Ending]:
        base, factor = self._outputs.base, self._outputs.factor
        if base.any():
            yield self._with_scores("leaves out the base score", lambda raw: raw - base)
            yield self._with_scores("adds the base score twice", lambda raw: raw + base)
        if factor not in (0, 1):
            words = f"leaves out the factor {factor:.6g} of the trees' sum"
            yield self._with_scores(words, lambda raw: base + (raw - base) / factor)
        if len(self._outputs.model.classes or ()) == 2 and len(base) == 1:
            yield self._with_scores("swaps the two classes", np.negative)

    def _fewer_trees(self, model: Outputs, leaves: Array) -> Iterator[Ending]:
        """The first so many trees; or all but one."""
        trees = len(leaves)
        is_mean = isinstance(model.model, Additive) and model.model.divisor == trees
        per_round = max(1, len(model.base) // model.values.shape[1])
        counts = np.arange(per_round, trees, per_round)
        left_out = np.arange(trees if model is self._outputs and trees > 1 and len(model.base) * trees < 2**20 else 0)

        def scores(sums: Array, used: Array | int) -> Array:
            share = np.reshape(trees / np.asarray(used), (-1, 1)) if is_mean else 1
            return np.asarray(model.base + model.factor * sums * share)

        def gives(sums: Array, used: Array | int) -> Array:
            return model.output(self._kind, scores(sums, used))

        for column, row in enumerate(self._rows.tolist()):
            if not len(counts) + len(left_out):
                return
            own = leaves[:, column]
            by_round = np.zeros((-(-trees // per_round), len(model.base)))
            places = model.first_output[:, None] + np.arange(model.values.shape[1])
            np.add.at(by_round, (np.arange(trees)[:, None] // per_round, places), model.values[own])
            sums = by_round.cumsum(axis=0)
            counts = counts[self._answer.agrees(gives(sums[counts // per_round - 1], counts), np.array([row]))]
            without = np.tile(sums[-1], (len(left_out), 1))
            without[np.arange(len(left_out))[:, None], places[left_out]] -= model.values[own[left_out]]
            left_out = left_out[self._answer.agrees(gives(without, trees - 1), np.array([row]))]

        def with_only(kept: Array, leaves: Array) -> Array:
            return scores(model.entries.totals(leaves[kept]), len(kept))

        unit, own_count = "trees" if is_mean else "rounds", len(self._outputs.first_output) // per_round
        for count in counts.tolist():
            words = f"runs {count // per_round:,} {unit}, where the model runs {own_count:,}"
            yield self._with_sums(words, partial(with_only, np.arange(count)))
        for tree in left_out.tolist():
            yield self._with_sums(f"leaves out tree {tree}", partial(with_only, np.delete(np.arange(trees), tree)))

    @cached_property
    def _implied(self) -> Array | None:
        return implied_scores(self._outputs, self._answer, self._rows)

    def _fitted(self, leaves: Array) -> list[Ending]:
        """The nearest first, as a constant and a scale may both be within the tolerance of scores that vary little."""
        outputs = self._outputs
        ways = [outputs.raw]
        if isinstance(outputs.model, Additive) and outputs.float32:  # A fit must not take the rounding for a fault.
            ways.append(outputs.model.scores_at)
        fits = [fit for way in ways for own in (self._moved_scores, self._scaled_outputs) for fit in own(way, leaves)]
        fits.sort(key=lambda fit: self._distance(fit, fit.numbers, leaves) * _PER_NUMBER ** len(fit.numbers))
        return [self._with_fewest_digits(fit, leaves) for fit in fits]

    def _distance(self, fit: _Fit, numbers: list[Array], leaves: Array) -> float:
        """Of the farthest answer, which is never less than their last digit."""
        given = self._answer.given[self._rows]
        apart = np.abs(self._answer.layout(fit.outputs(fit.raw(leaves, *numbers), *numbers)) - given).max()
        last_digit = np.abs(given).max() * (2.0**-24 if self._answer.float32 else 2.0**-46)
        return float(max(apart, last_digit)) if np.isfinite(apart) else math.inf

    def _with_fewest_digits(self, fit: _Fit, leaves: Array) -> Ending:
        """The answers tell only so many digits of a number."""
        allowed = 1.5 * self._distance(fit, fit.numbers, leaves)
        shorter = ([_to_digits(own, digits) for own in fit.numbers] for digits in range(1, _MOST_DIGITS + 1))
        numbers = next((own for own in shorter if self._distance(fit, own, leaves) <= allowed), fit.numbers)
        words = fit.words.format(*map(_numbers, numbers))
        return Ending(words, lambda leaves: fit.raw(leaves, *numbers), lambda raw: fit.outputs(raw, *numbers))

    def _moved_scores(self, scores: Callable[[Array], Array], leaves: Array) -> Iterator[_Fit]:
        """A fit needs more distinct rows than it has numbers, or it would match any fault."""
        raw = scores(leaves)
        theirs, base, distinct = self._implied, self._outputs.base, len(np.unique(raw, axis=0))
        if theirs is None or distinct < 3:
            return

        def fit(words: str, change: Callable[..., Array], *numbers: Array) -> _Fit:
            def changed(leaves: Array, *own: Array) -> Array:
                return change(scores(leaves), *own)

            return _Fit(words, [*numbers], changed, lambda raw, *_: self._outputs.output(self._kind, raw))

        ours, trees = self._comparable(raw), self._comparable(raw - base)
        weight = self._weights(theirs)
        theirs = np.nan_to_num(theirs, posinf=0, neginf=0)
        yield fit("adds {} to the raw scores", np.add, _mean(theirs - ours, weight))
        yield fit("multiplies the raw scores by {}", np.multiply, _slope(ours, theirs, weight))
        rate = _slope(trees, theirs - (ours - trees), weight)
        yield fit("multiplies the leaves by {}", lambda raw, rate: base + (raw - base) * rate, rate)
        if distinct > 3:
            slope = _slope(ours - _mean(ours, weight), theirs - _mean(theirs, weight), weight)
            offset = _mean(theirs - slope * ours, weight)
            words = "multiplies the raw scores by {}, and adds {}"
            yield fit(words, lambda raw, slope, offset: raw * slope + offset, slope, offset)

    def _comparable(self, raw: Array) -> Array:
        """A softmax shows only how its scores differ."""
        is_softmax = self._kind == "value" and self._outputs.link.name == "softmax"
        return np.asarray(raw - raw.mean(axis=1, keepdims=True)) if is_softmax else raw

    def _weights(self, theirs: Array) -> Array:
        """An answer on the flat part of a link says little about its score."""
        linked = self._kind == "value" and self._outputs.is_linked and self._outputs.model.classes is not None
        return np.where(np.isfinite(theirs), np.exp(-2 * np.abs(theirs)) if linked else 1.0, 0.0)

    def _scaled_outputs(self, scores: Callable[[Array], Array], leaves: Array) -> Iterator[_Fit]:
        ours = self._answer.layout(self._outputs.output(self._kind, scores(leaves)))
        if self._kind != "value" or not self._outputs.is_linked or len(np.unique(ours, axis=0)) < 3:
            return

        def raw(leaves: Array, _: Array) -> Array:
            return scores(leaves)

        link, given = self._outputs.link, self._answer.given[self._rows]
        scale, shift = _slope(ours, given, np.ones(ours.shape)), np.array([np.mean(given - ours)])
        yield _Fit("multiplies the outputs by {}", [scale], raw, lambda raw, scale: link(raw) * scale)
        yield _Fit("adds {} to the outputs", [shift], raw, lambda raw, shift: link(raw) + shift)


def other_cutoff(values: Array, labels: Array, classes: tuple[Value, ...]) -> str | None:
    """In words, the cut-off on the model's `values` that gives a port's `labels`, as positions among two classes."""
    if len(classes) != 2 or values.shape[1] > 2 or set(labels.tolist()) != {0, 1}:
        return None
    low, high = float(values[labels == 0, -1].max()), float(values[labels == 1, -1].min())
    if not low < high or not math.isfinite(high - low):
        return None
    middles = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    cutoff = next(own for own in middles if low <= own <= high)
    relation = "at least" if cutoff > low else "above"
    rule = f"class {spell(classes[1])} where the output is {relation} {spell(cutoff)}"
    return f"has another cut-off: it gives {rule} (any from {low:.6g} to {high:.6g} fits these rows)"


def implied_scores(outputs: Outputs, answer: Answer, rows: Array) -> Array | None:
    """The raw scores from which the model's link would make these rows' answers, where those tell."""
    width, link = len(outputs.base), outputs.link
    given = answer.given[rows][:, -width:]
    if given.shape[1] == 1 and width == 2 and outputs.model.classes is not None:
        given = np.hstack([1 - given, given])
    if given.shape[1] != width or answer.kind == "label" or outputs.picks:
        return None
    if answer.kind == "score" or not outputs.is_linked:
        return given
    with np.errstate(all="ignore"):
        if link.name == "softmax":
            logs = np.log(given) / link.slope
            return np.asarray(logs - logs.mean(axis=1, keepdims=True))
        ends = np.full(given.shape, _FARTHEST_SCORE)
        found = least(lambda raw: link(raw)[:, -width:] >= given, -ends, ends)
    return np.where(np.abs(found) < _FARTHEST_SCORE - 1, found, np.nan)


def least(holds: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """By bisection, the least numbers between `low` and `high` at which something holds; else `high`."""
    for _ in range(60):
        middle = (low + high) / 2
        there = holds(middle)
        low, high = np.where(there, low, middle), np.where(there, middle, high)
    return high


def _mean(numbers: Array, weight: Array) -> Array:
    return np.asarray((numbers * weight).sum(axis=0) / weight.sum(axis=0))


def _slope(x: Array, y: Array, weight: Array) -> Array:
    return np.array([(x * y * weight).sum() / (x * x * weight).sum()])


def _to_digits(numbers: Array, digits: int) -> Array:
    return np.array([float(f"{number:.{digits}g}") for number in numbers.tolist()])


def _numbers(numbers: Array) -> str:
    texts = [f"{number:.{_MOST_DIGITS}g}" for number in numbers.tolist()]
    return texts[0] if len(set(texts)) == 1 else ", ".join(texts[:10]) + (", ..." if len(texts) > 10 else "")
