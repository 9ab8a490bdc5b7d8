"""Python's operators on a row of NumPy's float32. From NumPy 2 on, a number of Python's own is rounded to meet one."""

from collections.abc import Callable
from functools import partial

from dtbdd.formats.ports.code.numpy_rows import MayBe
from dtbdd.formats.ports.code.operators import ON_FLOATS, Dynamic
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Condition, branching
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, FLOAT32, FLOAT64, MIRRORED, MIXED, TEXT, NotModelledError, Type
from dtbdd.formats.ports.symbols.values import Choice, Constant, Value

_EXACT_INTEGERS = 2**24


class OnFloat32(Dynamic):
    """A value of the type `FLOAT32` is NumPy's. A choice that is so on only some inputs is taken arm by arm."""

    def __init__(self, algebra: Algebra, none_in: frozenset[str], raise_where: Callable[[Condition], None]) -> None:
        super().__init__(algebra, none_in, raise_where)
        self._mixed: dict[Value, bool] = {}

    def has_float32(self, value: Value) -> bool:
        if value.type is not MIXED or not isinstance(value, Choice):
            return value.type is FLOAT32
        if value not in self._mixed:
            self._mixed[value] = self.has_float32(value.yes) or self.has_float32(value.no)
        return self._mixed[value]

    def _is_partly_float32(self, value: Value) -> bool:
        return value.type is MIXED and self.has_float32(value)

    def _rounded(self, other: Value) -> Value:
        """As it meets a float32. NumPy's own doubles and integers would widen that instead."""
        if other.type is FLOAT32:
            return other
        if other.type is not BOOLEAN and (self.has_float32(other) or MayBe.NUMPY in self.scalars.of(other)):
            raise NotModelledError("a float32 that meets what may be a wider number of NumPy's")
        return self._algebra.convert(other, FLOAT32)

    def applied(self, name: str, kind: Type, value: Value) -> Value:
        if isinstance(value, Choice) and self._is_partly_float32(value):
            return self._algebra.on_arms(value, lambda arm: self.applied(name, arm.type, self.unary("+", arm)))
        return super().applied(name, kind, value)

    def _computed(self, operator: str, left: Value, right: Value) -> Value:
        if isinstance(left, Choice) and self._is_partly_float32(left) and not self.has_float32(right):
            return self._algebra.on_arms(left, lambda arm: self._computed(operator, arm, right))
        if isinstance(right, Choice) and self._is_partly_float32(right) and not self.has_float32(left):
            return self._algebra.on_arms(right, partial(self._computed, operator, left))
        if operator not in ON_FLOATS or not (self.has_float32(left) or self.has_float32(right)):
            return super()._computed(operator, left, right)
        return self._algebra.apply(ON_FLOATS[operator], FLOAT32, self._rounded(left), self._rounded(right))

    def _related(self, relation: str, left: Value, right: Value) -> Condition:
        if self.has_float32(right) and not self.has_float32(left):
            return self._related(MIRRORED[relation], right, left)
        if not self.has_float32(left) or left is right or _needs_no_rounding(right):
            return super()._related(relation, left, right)
        if isinstance(left, Choice) and self._is_partly_float32(left) and not self.has_float32(right):
            self._algebra.spend()
            yes, no = self._related(relation, left.yes, right), self._related(relation, left.no, right)
            return branching(left.condition, yes, no)
        return super()._related(relation, self._rounded(left), self._rounded(right))

    def is_key(self, value: Value, key: Constant) -> Condition:
        """A dict or a set goes by the hash, which is that of the exact number."""
        if key.type is TEXT:
            return super().is_key(value, key)
        return super().is_key(self._widened(value), Constant(key.value, FLOAT64) if key.type is FLOAT32 else key)

    def _widened(self, value: Value) -> Value:
        return self._algebra.convert(value, FLOAT64) if self.has_float32(value) else value

    def in_row(self, value: Value) -> Value:
        return super().in_row(value if value.type is TEXT else self._algebra.convert(value, FLOAT32))


def _needs_no_rounding(value: Value) -> bool:
    return value.type is TEXT or (value.type.whole and max(map(abs, bounds(value))) <= _EXACT_INTEGERS)
