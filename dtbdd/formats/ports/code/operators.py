"""What each language's operators mean: in which type they compute, and what they do with NaN and None."""

from collections.abc import Callable

from dtbdd.formats.ports.code.numpy_rows import MayBe, Scalars
from dtbdd.formats.ports.code.python_sums import may_tie
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Column, Condition, both, branching, negate
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import (
    BOOLEAN,
    FLOAT32,
    FLOAT64,
    LONG_INTEGER,
    MIXED,
    NOTHING,
    SIGNED,
    TEXT,
    WRAPPING,
    NotModelledError,
    Type,
)
from dtbdd.formats.ports.symbols.values import FALSE, TRUE, Choice, Constant, Input, Undefined, Value, number_of

COMPARISONS = frozenset(["<", "<=", ">", ">=", "==", "!="])
_ON_NUMBERS = {"+": "add", "-": "subtract", "*": "multiply"}
ON_FLOATS = _ON_NUMBERS | {"/": "divide"}
_ON_INTEGERS = {"&": "and", "|": "or", "^": "xor", "<<": "shift left", ">>": "shift right"}


class Nonzero(Undefined):
    """What C's isnan and the like give for yes. No more is promised, and gcc's isinf can give -1."""


class Typed:
    """C and Java, whose operands meet in the wider of their types."""

    def __init__(self, algebra: Algebra, is_java: bool) -> None:
        self._algebra, self._is_java = algebra, is_java
        self.integer = WRAPPING[32] if is_java else SIGNED[32]

    def convert(self, value: Value, kind: Type) -> Value:
        algebra = self._algebra
        if value.type is kind or isinstance(value, Undefined):
            return value
        if kind is BOOLEAN:
            return algebra.flag(self.truth(value))
        if not kind.whole or value.type.whole:
            return algebra.convert(value, kind)
        if self._is_java and kind.bits >= 32 and value.is_raw:  # NaN becomes 0, and large numbers the largest.
            return algebra.choose(algebra.missing(value), Constant(0, kind), algebra.apply("truncate", kind, value))
        if isinstance(value, Input) and not self._is_java:
            above = algebra.compare(">", value, Constant(kind.low - 1, LONG_INTEGER))
            inside = both(above, algebra.compare("<", value, Constant(kind.high + 1, LONG_INTEGER)))
            undefined = Undefined(f"a cast to {kind.name} of what may be NaN or too large", algebra.line)
            return algebra.choose(inside, algebra.apply("truncate", kind, value), undefined)
        low, high = bounds(value)
        if value.may_be_missing or not kind.low <= low <= high <= kind.high:
            raise NotModelledError(f"a cast to {kind.name} of what may be NaN or too large")
        return algebra.apply("truncate", kind, value)

    def truth(self, value: Value) -> Condition:
        return self._algebra.nonzero(self._zero_or_not(value))

    def _zero_or_not(self, value: Value) -> Value:
        """For a use to which all numbers but 0 are alike."""
        if isinstance(value, Choice) and isinstance(value.yes, Nonzero):
            return self._algebra.choose(value.condition, TRUE, FALSE if number_of(value.no) == 0 else value.no)
        return TRUE if isinstance(value, Nonzero) else value

    def promoted(self, kind: Type) -> Type:
        return self.integer if kind.whole and kind.bits < 32 else kind

    def common(self, first: Type, second: Type) -> Type:
        if first is second:
            return self.promoted(first)
        if TEXT in (first, second):
            raise NotModelledError("an operator on text")
        for kind in FLOAT64, FLOAT32:
            if kind in (first, second):
                return kind
        return max(self.promoted(first), self.promoted(second), key=lambda kind: (kind.bits, kind.low == 0))

    def arms(self, yes: Value, no: Value) -> tuple[Value, Value]:
        """Of the conditional operator."""
        if yes.type is no.type:
            return yes, no
        kind = self.common(yes.type, no.type)
        return self.convert(yes, kind), self.convert(no, kind)

    def unary(self, operator: str, value: Value) -> Value:
        value = self.convert(value, self.promoted(value.type))
        if operator == "~":
            return self.binary("-", self.unary("-", value), Constant(1, self.integer))
        return value if operator == "+" else self._algebra.apply("negate", value.type, value)

    def binary(self, operator: str, left: Value, right: Value) -> Value:
        if self._is_java and left.type is right.type is BOOLEAN and operator in ("&", "|", "^"):
            return self._algebra.apply(_ON_INTEGERS[operator], BOOLEAN, left, right)
        is_shift = operator in ("<<", ">>")
        kind = self.promoted(left.type) if is_shift else self.common(left.type, right.type)
        names = _ON_NUMBERS | _ON_INTEGERS | {"/": "quotient", "%": "remainder"} if kind.whole else ON_FLOATS
        if operator not in names or not (right.type.whole or not is_shift):
            raise NotModelledError(f"the operator {operator} on {kind.name}")
        right = right if is_shift else self.convert(right, kind)
        return self._algebra.apply(names[operator], kind, self.convert(left, kind), right)

    def compare(self, operator: str, left: Value, right: Value) -> Condition:
        if left.type is TEXT or right.type is TEXT:
            return self._compare_text(operator, left, right)
        if operator in ("==", "!=") and 0 in (number_of(left), number_of(right)):
            left, right = self._zero_or_not(left), self._zero_or_not(right)
        if left.type is not right.type:
            kind = self.common(left.type, right.type)
            left, right = self.convert(left, kind), self.convert(right, kind)
        if operator == "!=":
            return negate(self._algebra.compare("==", left, right))
        return self._algebra.compare(operator, left, right)

    def _compare_text(self, operator: str, left: Value, right: Value) -> Condition:
        if NOTHING not in (left.type, right.type):
            raise NotModelledError(f"{operator} between strings, which compares their addresses,")
        is_null = self._algebra.missing(left if left.type is TEXT else right)
        return is_null if operator == "==" else negate(is_null)


class Dynamic:
    """Python. In the columns named by `none_in`, a missing value is None, and elsewhere it is NaN."""

    integer = LONG_INTEGER

    def __init__(self, algebra: Algebra, none_in: frozenset[str], raise_where: Callable[[Condition], None]) -> None:
        self._algebra, self._none_in, self._raise_where = algebra, none_in, raise_where
        self.asked_which: set[Column] = set()  # Those for which it matters.
        self.expect_none: set[Column] = set()  # Those that the program itself tests for None.
        self.sums: dict[Value, list[Value]] = {}  # What `sum` has made of three floats or more.
        self.scalars = Scalars()

    def marked(self, value: Value, may_be: MayBe) -> Value:
        marked = self.scalars.marked(value, may_be)
        if value in self.sums:
            self.sums[marked] = self.sums[value]
        return marked

    def truth(self, value: Value) -> Condition:
        """`x or 0` and `if not x` are how a function is written for None."""
        if value.may_be_missing or value.is_raw:
            return both(negate(self.is_none(value)), self._algebra.nonzero(value))
        return self._algebra.nonzero(value)

    def convert(self, value: Value, kind: Type) -> Value:
        if kind is MIXED or kind is value.type:
            return value
        return self.marked(self._algebra.convert(value, kind), self.scalars.number_from(value))

    def common(self, first: Type, second: Type) -> Type:
        if first.whole and second.whole:
            return LONG_INTEGER
        return FLOAT64 if FLOAT64 in (first, second) else MIXED

    def arms(self, yes: Value, no: Value) -> tuple[Value, Value]:
        return yes, no

    def unary(self, operator: str, value: Value) -> Value:
        self._refuse_none(value)
        if operator == "~":
            raise NotModelledError("the operator ~")
        kind = LONG_INTEGER if value.type.whole else value.type
        may_be = self.scalars.number_from(value)
        result = self.convert(value, kind) if operator == "+" else self.applied("negate", kind, value)
        return self.marked(result, may_be)

    def applied(self, name: str, kind: Type, value: Value) -> Value:
        """An operation that keeps a number's type."""
        return self._algebra.apply(name, kind, value)

    def has_float32(self, value: Value) -> bool:
        return False

    def in_row(self, value: Value) -> Value:
        """As the caller's row holds it, which may be one of NumPy."""
        return self.marked(value, MayBe.NUMPY)

    def binary(self, operator: str, left: Value, right: Value) -> Value:
        self._refuse_none(left, right)
        may_be = self.scalars.result_of(operator, left, right)
        result = self.marked(self._computed(operator, left, right), may_be)
        if left.type.whole and right.type.whole:
            self.scalars.refuse_long_integers(left, right, result)
        return result

    def _computed(self, operator: str, left: Value, right: Value) -> Value:
        if left.type is right.type is BOOLEAN and operator in ("&", "|"):
            first, second = self._algebra.nonzero(left), self._algebra.nonzero(right)
            return self._algebra.flag(branching(first, *((second, False) if operator == "&" else (True, second))))
        kind = FLOAT64 if operator == "/" else self.common(left.type, right.type)
        names = ON_FLOATS | _ON_INTEGERS | {"//": "floor quotient", "%": "modulo"} if kind.whole else ON_FLOATS
        if operator not in names:
            raise NotModelledError(f"the operator {operator} on {kind.name}")
        if operator == "/" and FLOAT64 not in (left.type, right.type) and not (left.is_raw or right.is_raw):
            return self._algebra.apply("divide", kind, left, right)
        return self._algebra.apply(names[operator], kind, self.convert(left, kind), self.convert(right, kind))

    def compare(self, operator: str, left: Value, right: Value) -> Condition:
        if operator == "!=":
            return negate(self.compare("==", left, right))
        if operator != "==" or (left.may_be_missing and right.may_be_missing):
            self._refuse_none(left, right)
        self.scalars.refuse_long_integers(left, right)
        for value, other in (left, right), (right, left):
            if isinstance(other, Constant) and other.value is None:
                return self.is_none(value)
            if value in self.sums and may_tie(self.sums[value], other):
                raise NotModelledError("a tie with a sum() of decimals, which Python rounds otherwise from 3.12 on,")
        if left is right and operator == "==" and self._is_none(left, self.asked_which) is not False:
            return True
        return self._related(operator, left, right)

    def _related(self, relation: str, left: Value, right: Value) -> Condition:
        return self._algebra.compare(relation, left, right)

    def is_key(self, value: Value, key: Constant) -> Condition:
        return self.compare("==", value, key)

    def is_none(self, value: Value) -> Condition:
        return self._is_none(value, self.expect_none)

    def _is_none(self, value: Value, asked: set[Column]) -> Condition:
        if isinstance(value, Input):
            if value.steps or self.scalars.of(value) is MayBe.PLAIN:  # What made it has raised on None.
                return False
            asked.add(value.column)
            return value.column.name in self._none_in and self._algebra.missing(value)
        if isinstance(value, Choice) and (value.may_be_missing or value.is_raw):
            self._algebra.spend()
            return branching(value.condition, self._is_none(value.yes, asked), self._is_none(value.no, asked))
        if isinstance(value, Undefined):
            raise value.refusal()
        return isinstance(value, Constant) and value.value is None

    def _refuse_none(self, *values: Value) -> None:
        """An input that is None raises. A None of the program's own is refused."""
        for value in values:
            if value.may_be_missing or (value.is_raw and self._none_in):
                is_none = self._is_none(value, self.asked_which)
                if is_none is not False and not (value.is_raw and self._none_in):
                    raise NotModelledError("an operator on what may be None")
                self._raise_where(is_none)
