"""What an expression of a port stands for. Values never change, and share their parts."""

import itertools
import math
from typing import Any

from dtbdd.formats.ports.symbols.conditions import Both, Column, Condition, Not, Order, Test
from dtbdd.formats.ports.symbols.scalars import BOOLEAN, MIXED, NOTHING, TEXT, NotModelledError, Type

SEVERAL = object()
_sites = itertools.count()


class Value:
    __slots__ = ("type",)

    type: Type
    size = 0  # Its nodes, if it is a tree of tests with constant leaves.
    is_raw = False  # It can be an input's own number, and not just one of finitely many.
    may_be_missing = False  # Some constant in it is NULL or NaN.
    column: object = SEVERAL  # The only input that it depends on, or None.


class Constant(Value):
    __slots__ = "may_be_missing", "value"
    size, column = 1, None

    def __init__(self, value: Any, kind: Type) -> None:
        self.value, self.type = value, kind
        self.may_be_missing = value is None or value != value


class Undefined(Value):
    """It is refused if any input can reach it."""

    __slots__ = "line", "what"

    def __init__(self, what: str, line: int = 0) -> None:
        self.what, self.line, self.type = what, line, NOTHING

    def refusal(self) -> NotModelledError:
        return NotModelledError(self.what, self.line)


Step = tuple[str, Type, tuple[Any, ...]]
"""A monotone operation, the type of its result, and its constant if it has one."""


class Input(Value):
    __slots__ = "column", "steps"
    is_raw = True

    column: Column

    def __init__(self, column: Column, kind: Type, steps: tuple[Step, ...] = ()) -> None:
        self.column, self.type, self.steps = column, kind, steps


class Choice(Value):
    """`site` numbers the branch that made it: those of one `if` share it."""

    __slots__ = "column", "condition", "is_raw", "line", "may_be_missing", "memo", "no", "site", "size", "yes"

    def __init__(self, condition: Condition, yes: Value, no: Value, line: int, site: int) -> None:
        self.condition, self.yes, self.no, self.line, self.site = condition, yes, no, line, site
        self.type = yes.type if yes.type is no.type else _common_type(yes.type, no.type)
        self.is_raw = yes.is_raw or no.is_raw
        self.may_be_missing = yes.may_be_missing or no.may_be_missing
        self.memo: dict[Any, Any] | None = None
        self.size, self.column = 0, SEVERAL
        if type(condition) is Test:
            if yes.size and no.size:
                self.size = yes.size + no.size + 1
            alone = None, condition.column
            if yes.column in alone and no.column in alone:
                self.column = condition.column


class Operation(Value):
    """One of `scalars.OPERATIONS`, on values of which none is raw."""

    __slots__ = "column", "length", "line", "may_be_missing", "memo", "name", "operands"

    def __init__(self, name: str, kind: Type, operands: tuple[Value, ...], line: int) -> None:
        self.name, self.type, self.operands, self.line = name, kind, operands, line
        first, last = operands[0], operands[-1]
        self.may_be_missing = first.may_be_missing or last.may_be_missing
        columns = {first.column, last.column} - {None}
        self.column = columns.pop() if len(columns) == 1 else SEVERAL
        self.memo: dict[Any, Any] | None = None
        self.length: int = length(first) + 1 if name == "add" else 0


TRUE, FALSE, NULL = Constant(1, BOOLEAN), Constant(0, BOOLEAN), Constant(None, NOTHING)


def new_site() -> int:
    return next(_sites)


def _common_type(first: Type, second: Type) -> Type:
    """Where a language lets the arms of a choice differ in type."""
    if NOTHING in (first, second):
        return second if first is NOTHING else first
    if TEXT in (first, second):
        return TEXT
    if first.whole and second.whole:
        return first if first.bits >= second.bits else second
    return MIXED


def core(value: Value) -> Value:
    """Without the casts that change nothing."""
    while type(value) is Operation and value.name == "same":
        value = value.operands[0]
    return value


def operands_of(value: Value, name: str) -> tuple[Value, ...]:
    """Empty unless `value` is that operation."""
    value = core(value)
    return value.operands if isinstance(value, Operation) and value.name == name else ()


def number_of(value: Value) -> Any:
    """None unless `value` is a finite constant."""
    if isinstance(value, Constant) and not value.may_be_missing and not isinstance(value.value, str):
        return value.value if math.isfinite(value.value) else None
    return None


def length(value: Value) -> int:
    """The number of additions in a running total."""
    value = core(value)
    return value.length if type(value) is Operation else 0


def memo_of(value: Choice | Operation) -> dict[Any, Any]:
    if value.memo is None:
        value.memo = {}
    return value.memo


def same(first: Value, second: Value) -> bool:
    """Whether two values are built alike."""
    pending: list[tuple[Any, Any]] = [(first, second)]
    seen = set()
    while pending:
        ours, theirs = (core(part) for part in pending.pop())
        if ours is theirs or (id(ours), id(theirs)) in seen:
            continue
        seen.add((id(ours), id(theirs)))
        (label, parts), (other_label, other_parts) = _taken_apart(ours), _taken_apart(theirs)
        if type(ours) is not type(theirs) or label != other_label:
            return False
        pending += zip(parts, other_parts, strict=True)
    return True


def _taken_apart(part: Any) -> tuple[Any, tuple[Any, ...]]:
    match part:
        case Constant():
            return part.value, ()
        case Input():
            return (part.column, part.steps), ()
        case Choice():
            return None, (part.yes, part.no, part.condition)
        case Operation():
            return (part.name, part.type), part.operands
        case Both():
            return None, (part.first, part.second)
        case Not():
            return None, (part.inner,)
        case Order():
            return part.relation, (part.left, part.right)
    return id(part), ()
