"""A value as a sum of trees, in the order in which the port adds them."""

from dataclasses import dataclass, field, replace

from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import has_order
from dtbdd.formats.ports.symbols.ranges import bounds as bounds_of
from dtbdd.formats.ports.symbols.ranges import result_bounds
from dtbdd.formats.ports.symbols.scalars import DECIMAL, FLOAT32, FLOAT64, Type
from dtbdd.formats.ports.symbols.values import Choice, Constant, Operation, Value, core, memo_of, number_of, operands_of


@dataclass
class Sum:
    """`(the terms, added part by part) * scale / divisor + base`; or with `base_first`, the base and then the terms."""

    parts: list[list[Value]] = field(default_factory=lambda: [[]])
    float32: bool = False
    decimal: bool = False
    scale: float = 1.0
    divisor: float = 1.0
    base: float = 0.0
    base_first: bool = False
    is_rough: bool = False  # The port rounds otherwise than this says, though no more.

    @property
    def terms(self) -> list[Value]:
        return [term for part in self.parts for term in part]

    def with_base_as_term(self) -> "Sum":
        if not self.base_first:
            return self
        first = [Constant(self.base, FLOAT32), *self.parts[0]]
        return replace(self, parts=[first, *self.parts[1:]], base=0.0, base_first=False)


def as_sum(value: Value, algebra: Algebra) -> Sum:
    """Whatever is not taken apart here becomes one term, and so one tree."""
    value = core(value)
    if (constant := number_of(value)) is not None:
        return Sum(base=float(constant), float32=value.type is FLOAT32, decimal=value.type is DECIMAL)
    found = Sum(float32=value.type is FLOAT32)
    if (parted := _with_constant(value, "add", found.float32)) is not None:
        value, found.base = parted
    if (parted := _with_constant(value, "divide", found.float32)) is not None and parted[1]:
        value, found.divisor = parted
    if (parted := _with_constant(value, "multiply", found.float32)) is not None:
        value, found.scale = parted
    elif (negated := operands_of(value, "negate")) and not value.type.whole:
        value, found.scale = core(negated[0]), -1.0
    if (cast := operands_of(value, "cast")) and value.type is FLOAT64:
        value = core(cast[0])
    found.decimal = value.type is DECIMAL
    if value.type is FLOAT32 and not found.float32 and operands_of(value, "add"):
        found.float32 = found.is_rough = True
    found.parts = _parts(value, found, algebra)
    start = number_of(found.parts[0][0])
    if start == 0 and found.base and len(found.parts[0]) > 1:  # Adding to zero changes nothing.
        del found.parts[0][0]
    elif start is not None and (found.scale, found.divisor) == (1, 1) and len(found.terms) > 1:
        if found.base:  # The last constant is then a term like the others.
            _append(found.parts, Constant(found.base, value.type))
        found.base, found.base_first = float(start), True
        del found.parts[0][0]
    return found


def _with_constant(value: Value, name: str, float32: bool) -> tuple[Value, float] | None:
    if not _is_plain(value, name, float32):
        return None
    first, second = operands_of(value, name)
    if number_of(second) is not None:
        return core(first), float(number_of(second))
    if name != "divide" and number_of(first) is not None:
        return core(second), float(number_of(first))
    return None


def _is_plain(value: Value, name: str, float32: bool) -> bool:
    """Whether it is this operation, in the sum's precision, and with no integer that wraps or outgrows a float."""
    operands = operands_of(value, name)
    if not operands:
        return False
    kind = core(value).type
    if not kind.whole:
        return (kind is FLOAT32) == float32
    low, high = result_bounds(name, [bounds_of(operand) for operand in operands])
    most = 2**24 if float32 else 2**53
    return bool(max(kind.low, -most) <= low and high <= min(kind.high, most))


def _append(parts: list[list[Value]], term: Value) -> None:
    if len(parts) == 1:
        parts[0].append(term)
    else:
        parts.append([term])


def _parts(value: Value, total: Sum, algebra: Algebra) -> list[list[Value]]:
    added, float32 = [], total.float32
    while True:
        algebra.spend()
        if _is_plain(value, "add", float32):
            value, term = operands_of(value, "add")
        elif _is_plain(value, "subtract", float32):
            kind: Type = core(value).type
            value, term = operands_of(value, "subtract")
            term = Operation("negate", DECIMAL if kind.whole else kind, (term,), algebra.line)
        else:
            break
        added.append(term)
    parts = _guarded(core(value), total, algebra)
    for term in reversed(added):
        own = _parts(term, total, algebra)
        if len(own) == len(own[0]) == 1:
            _append(parts, own[0][0])
        elif len(parts) == len(parts[0]) == 1 and (len(own) > 1 or number_of(parts[0][0]) is not None):
            parts, first = own, parts[0][0]
            _append(parts, first)
        else:
            parts += own
            total.is_rough = total.is_rough or len(own) > 1
    return parts


def _holds_sums(value: Value) -> bool:
    if not isinstance(value, Choice) or value.size:
        return isinstance(value, Operation)
    memo = memo_of(value)
    if "sums" not in memo:
        memo["sums"] = _holds_sums(value.yes) or _holds_sums(value.no)
    return bool(memo["sums"])


def _guarded(value: Value, total: Sum, algebra: Algebra) -> list[list[Value]]:
    """A choice between sums is a sum of choices, as adding zero changes nothing."""
    if not isinstance(value, Choice) or value.size or has_order(value.condition):
        return [[value]]
    if not _holds_sums(value):
        return [[value]]
    yes, no = _parts(value.yes, total, algebra), _parts(value.no, total, algebra)
    first, second = ([term for part in parts for term in part] for parts in (yes, no))
    if len(first) == len(second) == 1:
        return [[value]]
    total.is_rough = total.is_rough or len(yes) > 1 or len(no) > 1
    algebra.spend(len(first) + len(second))
    zero = Constant(0, value.type)
    arms = [(term, zero) for term in first] + [(zero, term) for term in second]
    return [[Choice(value.condition, yes, no, value.line, value.site) for yes, no in arms]]
