"""The types of a port's values, and its arithmetic on constants."""

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any


class NotModelledError(Exception):
    """Whoever knows the line turns this into an `UnsupportedError`."""

    def __init__(self, what: str, line: int = 0) -> None:
        super().__init__(what)
        self.line = line


@dataclass(frozen=True, eq=False)
class Type:
    name: str
    whole: bool = False
    low: int = 0
    high: int = 0
    wraps: bool = False  # Arithmetic past the range is defined, and goes round.

    @property
    def bits(self) -> int:
        return (self.high - self.low).bit_length()


def _integer(bits: int, signed: bool, wraps: bool) -> Type:
    low = -(2 ** (bits - 1)) if signed else 0
    return Type(f"{'a signed' if signed else 'an unsigned'} {bits}-bit integer", True, low, low + 2**bits - 1, wraps)


SIGNED = {bits: _integer(bits, True, False) for bits in (8, 16, 32, 64)}
UNSIGNED = {bits: _integer(bits, False, True) for bits in (8, 16, 32, 64)}
WRAPPING = {bits: _integer(bits, True, True) for bits in (8, 16, 32, 64)}  # Java's.
LONG_INTEGER = _integer(256, True, False)  # Python's, as far as it is modelled.
BOOLEAN = Type("a truth value", True, 0, 1)
FLOAT32, FLOAT64 = Type("a float"), Type("a double")
DECIMAL = Type("a decimal")  # Exact, and held as a `Fraction`.
MIXED = Type("a number")  # An integer on some inputs and a double on others, in Python and SQLite.
TEXT, NOTHING = Type("text"), Type("a missing value")

RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_FLOAT32 = struct.Struct("f")


def to_float32(number: Any) -> float:
    """Rounded once, also from an integer or a fraction that no double holds."""
    wide = float(number)
    if not isinstance(number, float) and wide != number and not int(math.frexp(wide)[0] * 2**53) & 1:
        wide = math.nextafter(wide, math.inf if number > wide else -math.inf)  # An odd last bit breaks false ties.
    try:
        return float(_FLOAT32.unpack(_FLOAT32.pack(wide))[0])
    except OverflowError:
        return math.copysign(math.inf, wide)


def is_missing(constant: Any) -> bool:
    return constant is None or constant != constant


def related(relation: str, left: Any, right: Any) -> bool:
    """False if either is NULL or NaN."""
    if left is None or right is None:
        return False
    if isinstance(left, str) != isinstance(right, str) or (isinstance(left, str) and relation != "=="):
        raise NotModelledError("a comparison of text with a number, or by its order,")
    return RELATIONS[relation](left, right)


def _quotient(left: int, right: int) -> int:
    size = abs(left) // abs(right)
    return size if (left < 0) == (right < 0) else -size


def _quotient_if_whole(left: Any, right: Any) -> Any:
    return _quotient(left, right) if isinstance(left, int) and isinstance(right, int) else left / right


def _exp(number: float) -> float:
    return math.exp(number) if number < 709.78 or number != number else math.inf


def _to_whole(rounding: Callable[[Any], int]) -> Callable[[Any], Any]:
    return lambda number: rounding(number) if math.isfinite(number) else number


def _half_away(number: Any) -> int:
    size = math.floor(abs(Fraction(number)) + Fraction(1, 2))
    return size if number >= 0 else -size


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "quotient": _quotient,
    "quotient if whole": _quotient_if_whole,
    "remainder": lambda left, right: left - right * _quotient(left, right),
    "floor quotient": operator.floordiv,
    "modulo": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shift left": operator.lshift,
    "shift right": operator.rshift,
    "max": max,
    "min": min,
    "negate": operator.neg,
    "abs": abs,
    "exp": _exp,
    "floor": _to_whole(math.floor),
    "ceil": _to_whole(math.ceil),
    "truncate": _to_whole(math.trunc),
    "round half even": _to_whole(round),
    "round half away": _to_whole(_half_away),
    "cast": lambda number: number,
    "same": lambda number: number,  # A cast that changes no value.
}


def fold(name: str, kind: Type, *operands: Any) -> Any:
    """An operation on constants, with its result in the type `kind`. NULL goes through."""
    if None in operands:
        return None
    if name.startswith("shift") and not 0 <= operands[1] < kind.bits:
        raise NotModelledError(f"a shift by {operands[1]} bits")
    try:
        result = OPERATIONS[name](*operands)
        if kind is FLOAT64:
            return float(result)
        if kind is FLOAT32:
            return to_float32(result)
    except ZeroDivisionError:
        raise NotModelledError("a division by zero") from None
    except OverflowError:
        raise NotModelledError("a number past the range of a double") from None
    if kind is DECIMAL:
        return _short_decimal(Fraction(result)) if name in ("divide", "multiply") else Fraction(result)
    return _in_range(result, kind, name == "cast") if kind.whole else result


def _short_decimal(number: Fraction) -> Fraction:
    if (number * 10**16).denominator != 1 or abs(number) >= 10**20:
        raise NotModelledError("a product or quotient of decimals that the engine may round")
    return number


def _in_range(number: Any, kind: Type, is_cast: bool) -> int:
    if kind.low <= number <= kind.high:
        return int(number)
    if isinstance(number, int) and kind is not LONG_INTEGER and (kind.wraps or is_cast):
        return (number - kind.low) % (kind.high - kind.low + 1) + kind.low
    raise NotModelledError(f"the overflow of {kind.name}")
