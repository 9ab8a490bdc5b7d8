"""The link function at the end of a port, told by its structure."""

from collections.abc import Sequence
from typing import NamedTuple

from dtbdd.formats.ports.symbols.conditions import Not, Order
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import FLOAT32, NotModelledError
from dtbdd.formats.ports.symbols.values import Choice, Operation, Value, core, number_of, operands_of, same
from ensembles.links import Link

_NEGLIGIBLE = 100  # Past this, an exponent moves a share by less than 1e-43.
_LARGEST_EXPONENT = {True: 80, False: 700}  # By whether it is a float32.


class Linked(NamedTuple):
    scores: list[Value]
    link: Link = Link()
    float32: bool = False  # Something after the sums rounds to float32.


class LinkFinder:
    """With `exp_raises`, an exponent that can leave the range of a double is refused."""

    def __init__(self, exp_raises: bool) -> None:
        self._exp_raises, self._float32 = exp_raises, False

    def find(self, outputs: Sequence[Value]) -> Linked:
        if len(outputs) == 2 and self._is_complement(*outputs) and self._sigmoid(outputs[1]):
            outputs = outputs[1:]
        for name, inverse in ("sigmoid", self._sigmoid), ("exp", self._exp):
            self._float32 = False
            found = [inverse(output) for output in outputs]
            if all(found) and len({own[1] for own in found if own}) == 1:
                scores = [own[0] for own in found if own]
                return Linked(scores, Link(name, next(own[1] for own in found if own)), self._float32)
        self._float32 = False
        if len(outputs) > 1 and (scores := self._softmax(outputs)):
            return Linked(scores, Link("softmax"), self._float32)
        self._float32 = False
        return Linked([self._uncast(output) for output in outputs], Link(), self._float32)

    def without_complement(self, outputs: list[Value]) -> list[Value]:
        """Of `[1 - s, s]` in double or in decimals, the second alone, as a classifier of two classes has it."""
        self._float32 = False
        is_pair = len(outputs) == 2 and self._is_complement(*outputs)
        return outputs[1:] if is_pair and not self._float32 else outputs

    def _uncast(self, value: Value) -> Value:
        value = core(value)
        self._float32 = self._float32 or value.type is FLOAT32
        if (cast := operands_of(value, "cast")) and not value.type.whole:
            return self._uncast(cast[0])
        return value

    def _parts(self, value: Value, name: str) -> tuple[Value, ...]:
        value = self._uncast(value)
        return () if value.type.whole else operands_of(value, name)

    def _is_complement(self, first: Value, second: Value) -> bool:
        parts = self._parts(first, "subtract")
        return bool(parts) and number_of(parts[0]) == 1 and same(self._uncast(parts[1]), self._uncast(second))

    def _exp(self, value: Value) -> tuple[Value, float] | None:
        exponent = self._parts(value, "exp")
        if exponent and self._exp_raises:
            self._check_range(exponent[0], False)
        return (self._uncast(exponent[0]), 1.0) if exponent else None

    def _sigmoid(self, value: Value) -> tuple[Value, float] | None:
        """The raw score and the slope. A stable one has a formula for each sign."""
        value = self._uncast(value)
        if not isinstance(value, Choice):
            return self._one_sigmoid(value, guarded=False)
        condition = value.condition.inner if isinstance(value.condition, Not) else value.condition
        if not isinstance(condition, Order) or number_of(condition.right) != 0 or condition.relation == "==":
            return None
        negative, positive = value.yes, value.no
        if condition.relation.startswith(">") == (condition is value.condition):
            negative, positive = positive, negative
        low, high = self._one_sigmoid(negative, guarded=True), self._one_sigmoid(positive, guarded=False, safe=True)
        if low is None or high is None or low[1] != high[1] or not same(low[0], high[0]):
            return None
        tested, slope = self._scaled(condition.left)
        return high if slope > 0 and same(tested, high[0]) else None

    def _one_sigmoid(self, value: Value, guarded: bool, safe: bool = False) -> tuple[Value, float] | None:
        quotient = self._parts(value, "divide")
        total = self._parts(quotient[1], "add") if quotient else ()
        if not total or 1 not in map(number_of, total):
            return None
        power = self._uncast(total[1] if number_of(total[0]) == 1 else total[0])
        if not (exponent := operands_of(power, "exp")):
            return None
        score, slope = self._scaled(self._unclamped(exponent[0]))
        if number_of(quotient[0]) == 1:
            slope = -slope
            if self._exp_raises and not safe:
                self._check_range(exponent[0], False)
        elif not same(self._uncast(quotient[0]), power):
            return None
        elif not guarded:
            self._check_range(exponent[0], power.type is FLOAT32)
        if slope < 0:
            return Operation("negate", score.type, (score,), 0), -slope
        return score, slope

    def _scaled(self, value: Value) -> tuple[Value, float]:
        value = self._uncast(value)
        if negated := self._parts(value, "negate"):
            score, slope = self._scaled(self._unclamped(negated[0]))
            return score, -slope
        product = self._parts(value, "multiply")
        for factor, rest in (product, product[::-1]) if product else ():
            if number_of(factor):
                score, slope = self._scaled(rest)
                return score, slope * float(number_of(factor))
        return value, 1.0

    def _unclamped(self, value: Value) -> Value:
        for name, sign in ("min", 1), ("max", -1):
            pair = self._parts(value, name)
            for limit, rest in (pair, pair[::-1]) if pair else ():
                if sign * (number_of(limit) or 0) >= _NEGLIGIBLE:
                    return self._unclamped(rest)
        return value

    def _softmax(self, outputs: Sequence[Value]) -> list[Value]:
        quotients = [self._parts(output, "divide") for output in outputs]
        if not all(quotients) or not all(same(own[1], quotients[0][1]) for own in quotients):
            return []
        powers = [self._uncast(own[0]) for own in quotients]
        added = [term for term in self._flat(quotients[0][1], "add") if number_of(term) != 0]
        if len(added) != len(powers) or not all(map(same, added, powers)):
            return []
        if not all(operands_of(power, "exp") for power in powers):
            return []
        exponents = [operands_of(power, "exp")[0] for power in powers]
        shifted = [self._parts(self._unclamped(exponent), "subtract") for exponent in exponents]
        if all(shifted) and all(same(own[1], shifted[0][1]) for own in shifted):
            scores, top = [self._uncast(own[0]) for own in shifted], self._flat(shifted[0][1], "max", once=True)
            if len(top) == len(scores) and all(map(same, top, scores)):
                for exponent in exponents if self._exp_raises else ():
                    self._check_range(exponent, False, upper=False)
                return scores
        for exponent in exponents:
            self._check_range(exponent, self._float32)
        return [self._uncast(exponent) for exponent in exponents]

    def _flat(self, value: Value, name: str, once: bool = False) -> list[Value]:
        found = []
        while parts := self._parts(value, name):
            value = parts[0]
            found.append(self._uncast(parts[1]))
        found.append(self._uncast(value))
        if once and len(found) > 1 and found[-1] is found[-2]:
            found.pop()
        return found[::-1]

    def _check_range(self, exponent: Value, float32: bool, upper: bool = True) -> None:
        low, high = bounds(exponent)
        most = _LARGEST_EXPONENT[float32]
        if low < -most or (upper and high > most):
            line = getattr(core(exponent), "line", 0)
            raise NotModelledError(f"an exponent that may pass {most}, where exp can fail,", line)
