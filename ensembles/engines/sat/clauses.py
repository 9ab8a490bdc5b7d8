"""A formula in conjunctive normal form, built gate by gate. Signals are DIMACS literals."""

from collections.abc import Callable, Sequence

_PAIRWISE = 5
_DIRECT_MERGE = 256


class Clauses:
    """Hands each clause to `add`. Every gate is defined in both directions, so its signal may be negated."""

    true, false = 1, -1

    def __init__(self, add: Callable[[list[int]], object]) -> None:
        self.add = add
        self.variables = 1
        add([self.true])

    def variable(self) -> int:
        self.variables += 1
        return self.variables

    def negate(self, signal: int) -> int:
        return -signal

    def all(self, signals: Sequence[int]) -> int:
        open_signals = [signal for signal in signals if signal != self.true]
        if self.false in open_signals:
            return self.false
        if len(open_signals) <= 1:
            return open_signals[0] if open_signals else self.true
        gate = self.variable()
        for signal in open_signals:
            self.add([-gate, signal])
        self.add([gate, *(-signal for signal in open_signals)])
        return gate

    def any(self, signals: Sequence[int]) -> int:
        return -self.all([-signal for signal in signals])

    def one_of(self, count: int) -> list[int]:
        """New signals of which exactly one holds."""
        if count == 1:
            return [self.true]
        if count == 2:
            return [-(second := self.variable()), second]
        signals = [self.variable() for _ in range(count)]
        self.add(signals)
        earlier: list[int] = []
        for signal in signals:
            if len(earlier) == _PAIRWISE:
                earlier = [self.any(earlier)]
            for other in earlier:
                self.add([-other, -signal])
            earlier.append(signal)
        return signals

    def count(self, counter: Sequence[int], signals: Sequence[int]) -> list[int]:
        """Add `signals` to a counter, whose entry k holds where more than k do."""
        return self._merge(list(counter), self._sorted(signals))

    def _sorted(self, signals: Sequence[int]) -> list[int]:
        if len(signals) <= 1:
            return list(signals)
        half = len(signals) // 2
        return self._merge(self._sorted(signals[:half]), self._sorted(signals[half:]))

    def _merge(self, first: list[int], second: list[int]) -> list[int]:
        """The sum of two counters: a totalizer's node while that is small, else Batcher's odd-even merge."""
        if not first or not second:
            return first or second
        if len(first) * len(second) <= _DIRECT_MERGE or min(len(first), len(second)) <= 2:
            return self._merge_directly(first, second)
        evens, odds = self._merge(first[::2], second[::2]), self._merge(first[1::2], second[1::2])
        total = evens[:1]
        for k in range(len(evens)):
            total += self._merge(evens[k + 1 : k + 2], odds[k : k + 1])
        return total

    def _merge_directly(self, first: list[int], second: list[int]) -> list[int]:
        total = [self.variable() for _ in range(len(first) + len(second))]
        a, b, both = ([self.true, *counter, self.false] for counter in (first, second, total))  # At least k.
        for i in range(len(first) + 1):
            for j in range(len(second) + 1):
                self.add([-a[i], -b[j], both[i + j]])
                self.add([a[i + 1], b[j + 1], -both[i + j + 1]])
        return total
