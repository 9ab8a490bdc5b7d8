"""Operations on values. The caller has given the operands the types that its language would."""

import math
from collections.abc import Callable
from typing import Any

from dtbdd import limits
from dtbdd.formats.ports.symbols.conditions import (
    MISSING,
    Column,
    Condition,
    Not,
    Order,
    Test,
    both,
    branching,
    either,
    has_order,
    negate,
)
from dtbdd.formats.ports.symbols.pulling import compare_input
from dtbdd.formats.ports.symbols.ranges import bounds, result_bounds
from dtbdd.formats.ports.symbols.scalars import (
    BOOLEAN,
    FLOAT32,
    FLOAT64,
    MIRRORED,
    MIXED,
    NOTHING,
    TEXT,
    NotModelledError,
    Type,
    fold,
    related,
)
from dtbdd.formats.ports.symbols.tabulating import Tabulator
from dtbdd.formats.ports.symbols.values import (
    FALSE,
    TRUE,
    Choice,
    Constant,
    Input,
    Operation,
    Undefined,
    Value,
    core,
    length,
    memo_of,
    new_site,
    number_of,
    operands_of,
    same,
)
from dtbdd.space.values import ValueSet, spell

_ROUNDINGS = {"floor", "ceil", "truncate", "round half even", "round half away"}
_STEPS = {"add", "subtract", "multiply", "divide", "quotient", "quotient if whole", "floor quotient", "negate", "cast"}
_EXACT_UP_TO = {FLOAT32: 2**24, FLOAT64: 2**53}


class Algebra:
    """`line` is where the port is being read. The steps of the `tabulator` bound all work on one reading."""

    def __init__(self) -> None:
        self.line = 0
        self.tabulator = Tabulator(limits.PORT_STEPS)

    def spend(self, steps: int = 1) -> None:
        self.tabulator.steps -= steps
        if self.tabulator.steps < 0:
            raise NotModelledError(f"a program that unrolls to more than {limits.PORT_STEPS:,} steps")

    def choose(self, condition: Condition, yes: Value, no: Value, site: int | None = None) -> Value:
        """Where both arms add to one total, the choice is between what they add. That makes a sum of trees."""
        if condition is True or yes is no:
            return yes
        if condition is False:
            return no
        site = new_site() if site is None else site
        if type(condition) is not Test and (extreme := self._extreme(condition, yes, no)) is not None:
            return extreme
        may_add = type(yes) is Operation or type(no) is Operation
        if may_add and not has_order(condition) and (total := self._common_total(condition, yes, no, site)):
            return total
        return Choice(condition, yes, no, self.line, site)

    def _extreme(self, condition: Condition, yes: Value, no: Value) -> Value | None:
        if isinstance(condition, Not):
            condition, yes, no = condition.inner, no, yes
        if not isinstance(condition, Order) or condition.relation == "==" or yes.type is not no.type:
            return None
        if yes.may_be_missing or no.may_be_missing:
            return None
        larger, smaller = condition.left, condition.right
        if condition.relation.startswith("<"):
            larger, smaller = smaller, larger
        for name, first, second in ("max", yes, no), ("min", no, yes):
            if same(first, larger) and same(second, smaller):
                return Operation(name, yes.type, (yes, no), self.line)
        return None

    def _common_total(self, condition: Condition, yes: Value, no: Value, site: int) -> Value | None:
        totals, added, kinds = [core(yes), core(no)], (list[Value](), list[Value]()), set()
        while totals[0] is not totals[1]:
            longer = int(length(totals[1]) > length(totals[0]))
            total = totals[longer]
            if not isinstance(total, Operation) or total.name != "add":
                return None
            self.spend()
            kinds.add(total.type)
            added[longer].insert(0, total.operands[1])
            totals[longer] = core(total.operands[0])
        if len(kinds) != 1 or yes.type is not no.type:
            return None
        kind, result = kinds.pop(), totals[0]
        if kind is FLOAT32 and result.type is not FLOAT32 and len(added[0]) != len(added[1]):
            return None
        zero = Constant(fold("same", kind, 0), kind)
        for at in range(max(map(len, added))):
            first, second = (own[at] if at < len(own) else zero for own in added)
            result = Operation("add", kind, (result, self.choose(condition, first, second, site)), self.line)
        return result if kind is yes.type else Operation("same", yes.type, (result,), self.line)

    def flag(self, condition: Condition) -> Value:
        return self.choose(condition, TRUE, FALSE)

    def on_arms(self, value: Choice, change: Callable[[Value], Value]) -> Value:
        self.spend()
        return Choice(value.condition, change(value.yes), change(value.no), value.line, value.site)

    def convert(self, value: Value, kind: Type) -> Value:
        """A cast that rounds to the nearest float, or wraps an integer. It never goes from a float to an integer."""
        if value.type is kind or isinstance(value, Undefined):
            return value
        if TEXT in (value.type, kind) and value.type is not NOTHING:
            raise NotModelledError("a cast between text and a number")
        if isinstance(value, Constant):
            return Constant(fold("cast", kind, value.value), kind)
        if isinstance(value, Choice) and (value.is_raw or 0 < value.size < limits.PORT_STEPS):
            return self.on_arms(value, lambda arm: self.convert(arm, kind))
        if _holds_all_of(kind, value):
            if isinstance(value, Input):
                value.column.use_as("numbers")
                return Input(value.column, kind, self._steps_as(value, kind))
            return Operation("same", kind, (core(value),), self.line)
        added = operands_of(value, "add")
        if kind is FLOAT32 and added and core(value).type is FLOAT64 and core(added[0]).type is FLOAT32:
            return Operation("add", FLOAT32, (core(added[0]), added[1]), self.line)  # As in `float += double`.
        return self.apply("cast", kind, value)

    def _steps_as(self, value: Input, kind: Type) -> tuple[Any, ...]:
        """Later steps fold by the Python type of a number, so an integer has to become a float."""
        return (*value.steps, ("same", kind, ())) if value.type.whole and not kind.whole else value.steps

    def apply(self, name: str, kind: Type, *operands: Value) -> Value:
        first, last = operands[0], operands[-1]
        if first.type is TEXT or last.type is TEXT:
            raise NotModelledError("arithmetic on text")
        if type(first) is Constant and type(last) is Constant:
            constants = (first.value,) if len(operands) == 1 else (first.value, last.value)
            return Constant(fold(name, kind, *constants), kind)
        if first.is_raw or last.is_raw:
            return self._on_raw(name, kind, operands)
        if kind.whole and not kind.wraps and name != "cast" and not _fits(name, kind, operands):
            # Only the paths can tell whether it really overflows.
            return self.tabulator.tree(Operation(name, kind, operands, self.line))
        if name == "subtract" and type(last) is Constant and not kind.whole:
            return Operation("add", kind, (first, self.apply("negate", kind, last)), self.line)
        if name == "xor" and number_of(last) == 0:
            return self.convert(first, kind)
        return Operation(name, kind, operands, self.line)

    def _on_raw(self, name: str, kind: Type, operands: tuple[Value, ...]) -> Value:
        for at, operand in enumerate(operands):
            if isinstance(operand, Undefined):
                return operand
            if isinstance(operand, Operation):
                operand = self.tabulator.tree(operand)
                return self.apply(name, kind, *operands[:at], operand, *operands[at + 1 :])
            if isinstance(operand, Choice):
                before, after = operands[:at], operands[at + 1 :]
                return self.on_arms(operand, lambda arm: self.apply(name, kind, *before, arm, *after))  # noqa: B023
        first, *rest = operands
        if isinstance(first, Constant) and name == "subtract" and not kind.whole:
            return self.apply("add", kind, self.apply("negate", kind, rest[0]), first)
        if isinstance(first, Constant) and name in ("add", "multiply"):
            first, rest = rest[0], [first]
        if any(isinstance(operand, Constant) and operand.may_be_missing for operand in operands):
            return next(operand for operand in operands if operand.may_be_missing)
        if name == "abs":
            negative = self.compare("<", first, Constant(0, kind))
            return self.choose(negative, self.apply("negate", kind, first), first)
        return self._stepped(name, kind, first, rest)

    def _stepped(self, name: str, kind: Type, value: Value, rest: list[Value]) -> Value:
        constants = tuple(number_of(operand) for operand in rest)
        collapses = 0 in constants and name not in ("add", "subtract")
        if not isinstance(value, Input) or None in constants or collapses or name not in _STEPS | _ROUNDINGS:
            columns = (own.column.name for own in (value, *rest) if isinstance(own, Input))
            raise NotModelledError(f"the operation '{name}' on {' and '.join(map(spell, columns))}")
        if kind.whole and name not in _ROUNDINGS and not _fits(name, kind, (value, *rest)):
            raise NotModelledError(f"arithmetic on {spell(value.column.name)} that can overflow {kind.name}")
        limits.check(len(value.steps), limits.PORT_INPUT_STEPS, "operations on one input")
        value.column.use_as("numbers")
        return Input(value.column, kind, (*value.steps, (name, kind, constants)))

    def compare(self, relation: str, left: Value, right: Value) -> Condition:
        """It never holds of NULL or NaN."""
        if type(right) is Constant:
            if type(left) is Input:
                return compare_input(relation, left, right.value)
            if type(left) is Constant:
                return related(relation, left.value, right.value)
        elif type(left) is Constant:
            return self.compare(MIRRORED[relation], right, left)
        for value in left, right:
            if isinstance(value, Undefined):
                raise value.refusal()
        if left.is_raw or right.is_raw:
            return self._compare_raw(relation, left, right)
        alone = isinstance(left.column, Column) and (left.size or left.type.whole)
        if isinstance(right, Constant) and isinstance(left, Choice | Operation) and alone:
            return self._compare_pieces(relation, left, right.value)
        if isinstance(right, Constant) and isinstance(left, Choice) and _is_label(left):
            return self.where(left, relation, right)
        return Order(relation, left, right)

    def _compare_raw(self, relation: str, left: Value, right: Value) -> Condition:
        if left is right or (isinstance(left, Input) and same(left, right)):
            return negate(self.missing(left)) if relation.endswith("=") else False
        if isinstance(left, Input) and isinstance(right, Input):
            raise NotModelledError(f"a comparison of {spell(left.column.name)} with {spell(right.column.name)}")
        if isinstance(left, Input):
            relation, left, right = MIRRORED[relation], right, left
        if isinstance(left, Operation):
            return self.compare(relation, self.tabulator.tree(left), right)
        assert isinstance(left, Choice)
        return self.where(left, relation, right)

    def where(self, value: Choice, relation: str, other: Value) -> Condition:
        """A comparison, arm by arm."""
        memo, key = memo_of(value), (relation, other.value if isinstance(other, Constant) else other)
        if key not in memo:
            self.spend()
            yes, no = self.compare(relation, value.yes, other), self.compare(relation, value.no, other)
            memo[key] = branching(value.condition, yes, no)
        return memo[key]

    def _compare_pieces(self, relation: str, value: Choice | Operation, constant: Any) -> Condition:
        """For a value that depends on one input, as the number of a bin does."""
        memo, column = memo_of(value), value.column
        assert isinstance(column, Column)
        if "pieces" not in memo:
            memo["pieces"] = self.tabulator.spread(
                value, lambda leaf: [(leaf.value, self.tabulator.known(column))], lambda _, yes, no, *place: yes + no
            )
        if (key := ("pieces", relation, constant)) not in memo:
            self.spend(len(memo["pieces"]) // 8)
            passing = [test for leaf, test in memo["pieces"] if related(relation, leaf, constant)]
            if None in passing:
                return True
            intervals = [interval for test in passing for interval in test.values.intervals]
            memo[key] = column.among(ValueSet.of(intervals, any(test.values.nan for test in passing)))
        return memo[key]

    def missing(self, value: Value) -> Condition:
        """Where it is NULL or NaN."""
        if isinstance(value, Input):
            return False if value.column.declared.whole else value.column.among(MISSING)
        if isinstance(value, Undefined):
            raise value.refusal()
        if not isinstance(value, Choice | Operation):
            return value.may_be_missing
        if not value.is_raw and not value.may_be_missing:
            return False
        memo = memo_of(value)
        if "missing" not in memo:
            if isinstance(value, Choice):
                memo["missing"] = branching(value.condition, self.missing(value.yes), self.missing(value.no))
            else:
                memo["missing"] = either(self.missing(value.operands[0]), self.missing(value.operands[-1]))
        return memo["missing"]

    def unequal(self, left: Value, right: Value) -> Condition:
        """As in SQL: neither is missing."""
        known = negate(either(self.missing(left), self.missing(right)))
        return both(known, negate(self.compare("==", left, right)))

    def nonzero(self, value: Value) -> Condition:
        if type(value) is Choice and value.yes is TRUE and value.no is FALSE:
            return value.condition
        return negate(self.compare("==", value, FALSE))

    def extreme(self, name: str, kind: Type, first: Value, second: Value) -> Value:
        """The "max" or "min" of two values, where neither is missing."""
        if first.is_raw or second.is_raw:
            return self.choose(self.compare(">" if name == "max" else "<", second, first), second, first)
        return self.apply(name, kind, first, second)


def _is_label(value: Choice) -> bool:
    """A whole number is one where scores have picked it, as the index of the largest."""
    return value.type in (TEXT, BOOLEAN) or (value.type.whole and has_order(value.condition))


def _fits(name: str, kind: Type, operands: tuple[Value, ...]) -> bool:
    low, high = result_bounds(name, [bounds(operand) for operand in operands])
    return bool(kind.low <= low and high <= kind.high)


def _holds_all_of(kind: Type, value: Value) -> bool:
    if value.type is NOTHING or (kind is FLOAT64 and value.type is FLOAT32):
        return True
    if kind is FLOAT32 and core(value).type is FLOAT32:
        return True
    if not value.type.whole and not (value.type is MIXED and kind is FLOAT64 and not value.is_raw):
        return False
    most = _EXACT_UP_TO.get(kind, math.inf)
    low, high = (kind.low, kind.high) if kind.whole else (-most, most)
    own = bounds(value)
    return bool(low <= own[0] and own[1] <= high)
