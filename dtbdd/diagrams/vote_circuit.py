"""A plurality vote as a Boolean circuit, in any kind of gates: BDD operations or clauses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

Ballot = Mapping[int, Any]
"""For each label that a tree or a vote can give, where it does. Exactly one holds at each point."""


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
