"""The small language to which C, Java and Python are lowered. Statements know their line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from dtbdd.formats.ports.symbols.scalars import Type
from dtbdd.formats.ports.symbols.values import Constant

Expression = Any
Statement = Any


class Declared(NamedTuple):
    """`type` is None for void, and for a type that is not modelled, whose name is `other`."""

    type: Type | None
    depth: int = 0  # Of pointers or arrays.
    is_const: bool = False
    other: str = ""
    is_entry: bool = False  # TL2cgen's union of a number and a mark for missing.


class Unread(NamedTuple):
    """An expression or a statement that is refused if it is ever evaluated."""

    what: str
    line: int


class Literal(NamedTuple):
    value: Constant


class Name(NamedTuple):
    name: str


class Global(NamedTuple):
    """A name that no local variable hides."""

    name: str


class Imported(NamedTuple):
    name: str


class Index(NamedTuple):
    base: Expression
    position: Expression


class Member(NamedTuple):
    base: Expression
    name: str


class Unary(NamedTuple):
    operator: str
    operand: Expression


class Binary(NamedTuple):
    operator: str
    left: Expression
    right: Expression


class Logical(NamedTuple):
    is_and: bool
    left: Expression
    right: Expression


class Conditional(NamedTuple):
    condition: Expression
    yes: Expression
    no: Expression


class Cast(NamedTuple):
    type: Type
    operand: Expression


class Call(NamedTuple):
    callee: Expression
    arguments: tuple[Expression, ...]
    keywords: tuple[tuple[str, Expression], ...] = ()


class Items(NamedTuple):
    """An array. With `size`, zeros fill it up, or else it stays unset if there are no `items`."""

    items: tuple[Expression, ...] | None
    type: Type | None = None
    size: Expression | None = None


class Pairs(NamedTuple):
    pairs: tuple[tuple[Expression, Expression], ...]


class Comprehension(NamedTuple):
    element: Expression
    target: Expression
    iterable: Expression
    is_generator: bool = False


class Address(NamedTuple):
    """That of an element, as an array that starts there."""

    element: Index


class Comma(NamedTuple):
    effects: tuple[Statement, ...]
    value: Expression


class Declare(NamedTuple):
    name: str
    declared: Declared | None
    value: Expression | None
    line: int


class Assign(NamedTuple):
    target: Expression
    operator: str  # Empty for a plain one.
    value: Expression
    line: int


class Evaluate(NamedTuple):
    value: Expression
    line: int


class If(NamedTuple):
    condition: Expression
    yes: list[Statement]
    no: list[Statement]
    line: int


class Scoped(NamedTuple):
    body: list[Statement]
    line: int
    takes_break: bool = False  # As a switch does.


class Loop(NamedTuple):
    condition: Expression
    body: list[Statement]
    step: list[Statement]
    line: int


class ForEach(NamedTuple):
    target: Expression
    iterable: Expression
    body: list[Statement]
    line: int


class Return(NamedTuple):
    value: Expression | None
    line: int


class Jump(NamedTuple):
    kind: str  # "break", "continue" or "raise".
    line: int


class Class(NamedTuple):
    """A Python class that only holds data."""

    name: str
    body: list[Statement]
    line: int


class Parameter(NamedTuple):
    name: str
    declared: Declared | None = None
    default: Expression | None = None


@dataclass(eq=False)
class Function:
    """As a statement, it binds its name. Its body is lowered when it is first called."""

    name: str
    parameters: list[Parameter]
    returns: Declared | None
    lower: Callable[[], list[Statement]]
    line: int
    is_private: bool = False
    mentions: Callable[[str], bool] = lambda name: False
    locals: frozenset[str] = frozenset()  # In Python, the names that it assigns.
    defaults: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def body(self) -> list[Statement]:
        return self.lower()


class Program(NamedTuple):
    language: str
    statements: list[Statement]  # Those outside any function.
    notes: tuple[str, ...] = ()
