"""A plurality vote as a Boolean circuit, in any kind of gates: BDD operations or clauses."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, Protocol

Ballot = Mapping[int, Any]
"""For each label that a tree or a vote can give, where it does. Exactly one holds at each point."""

_REPEATS = 4


class Gates(Protocol):
    true: Any
    false: Any

    def negate(self, signal: Any, /) -> Any: ...
    def all(self, signals: Sequence[Any], /) -> Any: ...
    def any(self, signals: Sequence[Any], /) -> Any: ...
    def count(self, counter: Sequence[Any], signals: Sequence[Any], /) -> list[Any]:
        """Add `signals` to a counter, whose entry k holds where more than k do."""


def winners(gates: Gates, sides: Sequence[Sequence[Ballot]], shared: Sequence[Ballot] = ()) -> list[Ballot]:
    """The outcome of each side's vote, ties going to the lowest label. `shared` members vote on every side."""
    labels = sorted({label for members in (shared, *sides) for ballot in members for label in ballot})
    counted = labels[1:] if len(labels) == 2 else labels  # Of two counts, either tells the other.
    common = _tally(gates, dict.fromkeys(counted, ()), shared)
    outcomes: list[Ballot] = []
    for side in sides:
        voters = [*shared, *side]
        if len(voters) == 1:
            outcomes.append(voters[0])
        elif len(labels) == 2:
            counter, half = _tally(gates, common, side)[labels[1]], len(voters) // 2
            high = counter[half] if half < len(counter) else gates.false
            outcomes.append({labels[0]: gates.negate(high), labels[1]: high})
        else:
            outcomes.append(_plurality(gates, _tally(gates, common, side)))
    return outcomes


def _tally(gates: Gates, start: Mapping[int, Sequence[Any]], members: Sequence[Ballot]) -> dict[int, Sequence[Any]]:
    votes = defaultdict(list)
    for ballot in members:
        for label, signal in ballot.items():
            votes[label].append(signal)
    return {label: gates.count(counter, votes[label]) for label, counter in start.items()}


def _plurality(gates: Gates, counters: Mapping[int, Sequence[Any]]) -> Ballot:
    """The first label whose count reaches the largest. Going through the largest keeps this linear in the labels."""
    longest = max(map(len, counters.values()))
    largest = [gates.any([counter[k] for counter in counters.values() if k < len(counter)]) for k in range(longest)]
    outcome, still_open = {}, gates.true
    for label, counter in counters.items():
        reaches = [gates.any([gates.negate(most), own]) for most, own in zip(largest, counter, strict=False)]
        if len(counter) < longest:
            reaches.append(gates.negate(largest[len(counter)]))
        leads = gates.all(reaches)
        outcome[label] = gates.all([still_open, leads])
        still_open = gates.all([still_open, gates.negate(leads)])
    return outcome


def weighted_winners(
    gates: Gates, ballots: Sequence[Ballot], left_members: int, weights: Sequence[int] | None
) -> list[Ballot]:
    """The outcomes of the first `left_members` ballots' vote, and of the others', with a whole weight for each."""
    sides = slice(left_members), slice(left_members, None)
    if weights is None:
        return winners(gates, [ballots[side] for side in sides])
    return [winner(gates, ballots[side], weights[side]) for side in sides]


def winner(gates: Gates, members: Sequence[Ballot], weights: Sequence[int] | None) -> Ballot:
    """The outcome of one vote. Small weights repeat their members, and larger ones are added up in binary."""
    if weights is None:
        return winners(gates, [members])[0]
    if sum(weights) <= _REPEATS * len(members):
        return winners(gates, [[own for own, weight in zip(members, weights, strict=True) for _ in range(weight)]])[0]
    labels = sorted({label for ballot in members for label in ballot})
    voters = list(zip(members, weights, strict=True))
    totals = [
        _binary_total(gates, [(own[label], weight) for own, weight in voters if label in own]) for label in labels
    ]
    outcome, best = {labels[0]: gates.true}, totals[0]
    for label, total in zip(labels[1:], totals[1:], strict=True):
        digits, leads = list(zip_longest(total, best, fillvalue=gates.false)), gates.false
        for ours, theirs in digits:  # The highest digit in which they differ decides.
            leads = _two_of(gates, ours, gates.negate(theirs), leads)
        best = [_choice(gates, leads, ours, theirs) for ours, theirs in digits]
        outcome = {earlier: gates.all([where, gates.negate(leads)]) for earlier, where in outcome.items()}
        outcome[label] = leads
    return outcome


def _binary_total(gates: Gates, terms: Sequence[tuple[Any, int]]) -> list[Any]:
    """The digits, lowest first, of the total weight of those signals that hold."""
    digits: list[Any] = []
    carries: list[Any] = []
    for place in range(sum(weight for _, weight in terms).bit_length()):
        column = deque([*(signal for signal, weight in terms if weight >> place & 1), *carries])
        carries = []
        while len(column) > 1:
            a, b = column.popleft(), column.popleft()
            c = column.popleft() if column else gates.false
            odd = _choice(gates, a, gates.negate(b), b)
            column.append(_choice(gates, odd, gates.negate(c), c))
            carries.append(_two_of(gates, a, b, c))
        digits.append(column[0] if column else gates.false)
    return digits


def _two_of(gates: Gates, a: Any, b: Any, c: Any) -> Any:
    return gates.any([gates.all([a, b]), gates.all([c, gates.any([a, b])])])


def _choice(gates: Gates, test: Any, yes: Any, no: Any) -> Any:
    return gates.any([gates.all([test, yes]), gates.all([gates.negate(test), no])])
