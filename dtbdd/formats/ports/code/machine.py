"""Statements of the small form, evaluated on symbols: loops are unrolled, and calls are inlined."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dtbdd import limits
from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.expressions import Evaluator
from dtbdd.formats.ports.code.inputs import Calling
from dtbdd.formats.ports.code.library import as_number, elements, one_by_one
from dtbdd.formats.ports.code.memory import UNSET, Array, Cell, Record
from dtbdd.formats.ports.code.numpy_rows import needs_missing, stays_whole
from dtbdd.formats.ports.code.operators import Dynamic
from dtbdd.formats.ports.symbols.conditions import Condition, branching, either
from dtbdd.formats.ports.symbols.scalars import NotModelledError
from dtbdd.formats.ports.symbols.values import NULL, Input, Undefined, Value


class Exit(NamedTuple):
    """Where statements leave early, and by which way. `value` is what they return; None if they only raise."""

    returns: Condition = False
    value: Any = None
    breaks: Condition = False
    continues: Condition = False


GOES_ON = Exit()


class Machine(Evaluator):
    def __init__(self, language: str, calling: Calling | None = None) -> None:
        super().__init__(language, calling or Calling())
        self.overloaded: list[form.Function] = []  # All functions whose name is defined twice.
        self._calls: list[form.Function] = []
        self._statements: dict[type, Callable[[Any], Exit | None]] = {
            form.Declare: self._declare,
            form.Assign: self._assign,
            form.Evaluate: self._evaluate,
            form.If: self._if,
            form.Scoped: self._scoped,
            form.Loop: lambda node: self._loop(node.body, self._while(node)),
            form.ForEach: lambda node: self._loop(node.body, self._each(node)),
            form.Return: self._return,
            form.Jump: self._jump,
            form.Class: self._class,
            form.Function: self._define,
            form.Unread: self.refuse,
        }

    def load(self, program: form.Program) -> None:
        """Evaluate what stands outside the functions. None of it may change afterwards."""
        for statement in program.statements:
            try:
                self.run([statement])
            except NotModelledError as error:
                if not isinstance(statement, form.Declare):
                    raise
                self.globals[statement.name] = self.memory.cell(Undefined(str(error), error.line or statement.line))
        for cell in self.globals.values():
            self.memory.freeze(cell)

    def run(self, statements: list[form.Statement], start: int = 0) -> Exit:
        algebra = self.algebra
        for at in range(start, len(statements)):
            statement = statements[at]
            algebra.line = statement.line
            algebra.spend()
            left = self._statements[type(statement)](statement)
            if left is not None and left is not GOES_ON:
                if at + 1 == len(statements):
                    return left
                return self._after(left, lambda: self.run(statements, at + 1))  # noqa: B023
        return GOES_ON

    def _after(self, left: Exit, rest: Callable[[], Exit]) -> Exit:
        """Run the `rest` on the inputs that have not `left`."""
        ways = [way for way in (left.returns, left.breaks, left.continues) if way is not False]
        if not ways:
            return rest()
        gone = either(either(left.returns, left.breaks), left.continues)
        if gone is True:
            return left
        if len(ways) == 1:
            left = Exit(left.returns is gone, left.value, left.breaks is gone, left.continues is gone)
        return self._branch(gone, lambda: left, rest)

    def _branch(self, condition: Condition, yes: Callable[[], Exit], no: Callable[[], Exit]) -> Exit:
        first, second, site = self.memory.branch(condition, yes, no)
        if first is second:
            return first
        if first.value is None or second.value is None:
            value = second.value if first.value is None else first.value
        else:
            value = self.memory.join(condition, first.value, second.value, site)
        return Exit(
            branching(condition, first.returns, second.returns),
            value,
            branching(condition, first.breaks, second.breaks),
            branching(condition, first.continues, second.continues),
        )

    def _if(self, node: form.If) -> Exit:
        condition = self.holds(node.condition)
        if isinstance(condition, bool):
            return self.run(node.yes if condition else node.no)
        self.algebra.line = node.line
        return self._branch(condition, lambda: self.run(node.yes), lambda: self.run(node.no))

    def _scoped(self, node: form.Scoped) -> Exit:
        self.scopes.append({})
        left = self.run(node.body)
        self.scopes.pop()
        return left._replace(breaks=False) if node.takes_break else left

    def _while(self, node: form.Loop) -> Iterator[bool]:
        while True:
            self.algebra.line = node.line
            condition = self.holds(node.condition)
            if not isinstance(condition, bool):
                raise NotModelledError("a loop whose end depends on the inputs")
            if not condition:
                return
            yield True
            self.run(node.step)

    def _each(self, node: form.ForEach) -> Iterator[bool]:
        for item in one_by_one(self.value(node.iterable)):
            self.store(node.target, item)
            yield True

    def _loop(self, body: list[form.Statement], turns: Iterator[bool]) -> Exit:
        for _ in turns:
            self.algebra.spend()
            left = self.run(body)
            if left.returns is not False or left.breaks is not False:
                return self._after(left._replace(continues=False), lambda: self._loop(body, turns))._replace(
                    breaks=False
                )
        return GOES_ON

    def _return(self, node: form.Return) -> Exit:
        if not self._calls:
            raise NotModelledError("a return outside a function")
        if node.value is None:
            return Exit(True, NULL)
        return Exit(True, self._fitted(self.value(node.value), self._calls[-1].returns))

    def _jump(self, node: form.Jump) -> Exit:
        if node.kind != "raise":
            return Exit(breaks=node.kind == "break", continues=node.kind == "continue")
        if not self._calls:
            raise NotModelledError("a program that raises when it is loaded")
        self.raise_where(True)
        return Exit(True)

    def _evaluate(self, node: form.Evaluate) -> None:
        self.value(node.value)

    def _fitted(self, value: Any, declared: form.Declared | None) -> Any:
        """As a variable of this type holds it."""
        if declared is None or isinstance(value, Undefined):
            return value
        if declared.type is None:
            raise NotModelledError(f"the type {declared.other or 'void'}")
        if not declared.depth:
            return self.operators.convert(as_number(value), declared.type)
        if not isinstance(value, Array) or (declared.depth == 1 and value.type is not declared.type):
            raise NotModelledError("a pointer to anything but an array of its own type")
        return value

    def _declare(self, node: form.Declare) -> None:
        scope = self.scopes[-1]
        if scope is self.globals and node.name in scope:
            raise NotModelledError(f"the name {node.name}, which is declared twice,")
        cell = scope[node.name] = self.memory.cell(UNSET, node.declared)
        if node.value is not None:
            cell.value = self._fitted(self.value(node.value), node.declared)

    def _assign(self, node: form.Assign) -> None:
        if not node.operator:
            self.store(node.target, self.value(node.value))
        elif isinstance(node.target, form.Index):
            base, position = self.value(node.target.base), self.number(node.target.position)
            change = self.value(node.value)

            def update(at: Any) -> None:
                self._write_element(base, at, self._updated(self.element(base, at), node.operator, change))

            self.at_position(position, update)
        else:
            cell = self._variable(node.target)
            self._write(cell, self._updated(cell, node.operator, self.value(node.value)))

    def _updated(self, cell: Cell, operator: str, change: Any) -> Value:
        return self.compute(operator, as_number(cell.value), as_number(change))

    def _write_element(self, base: Any, position: Any, value: Any) -> None:
        cell = self.element(base, position)
        if isinstance(self.operators, Dynamic) and isinstance(base, Input):
            # The caller's row may be one of NumPy, which casts what it is given to its own type.
            fills_in = needs_missing(self.memory.known(self.inputs.elements[position].column))
            if not stays_whole(as_number(value)) and not fills_in:
                raise NotModelledError(
                    "a write of a fraction to the caller's row, which a row of integers cuts off (use a variable),"
                )
            value = self.operators.in_row(value)
        self._write(cell, value)

    def _write(self, cell: Cell, value: Any) -> None:
        self.memory.write(cell, self._fitted(value, cell.declared))

    def _variable(self, target: form.Expression) -> Cell:
        if isinstance(target, form.Name):
            if self.is_python and not self._calls and target.name not in self.scopes[-1]:
                self.scopes[-1][target.name] = self.memory.cell(UNSET)
            if (cell := self.find(target.name)) is not None:
                return cell
        raise NotModelledError("an assignment to anything but a variable or an element")

    def store(self, target: form.Expression, value: Any) -> None:
        if isinstance(target, form.Index):
            base = self.value(target.base)
            self.at_position(self.number(target.position), lambda at: self._write_element(base, at, value))
        elif isinstance(target, form.Items):
            self._unpack(target.items or (), value)
        else:
            self._write(self._variable(target), value)

    def _unpack(self, targets: tuple[form.Expression, ...], value: Any) -> None:
        if isinstance(value, Input) or (isinstance(value, Array) and value.fresh is not None):
            self.inputs.width = len(targets)
            items = [self.element(value, at).value for at in range(len(targets))]
        else:
            items = elements(value)
        if len(items) != len(targets):
            raise NotModelledError(f"unpacking {len(items)} values into {len(targets)} names")
        for target, item in zip(targets, items, strict=True):
            self.store(target, item)

    def _class(self, node: form.Class) -> None:
        self.scopes.append({})
        self.run(node.body)
        self.store(form.Name(node.name), Record(self.scopes.pop(), is_class=True))

    def _define(self, function: form.Function) -> None:
        if self.is_python:
            function.defaults = {own.name: self.value(own.default) for own in function.parameters if own.default}
            for default in function.defaults.values():
                self.memory.freeze(default)
            self.store(form.Name(function.name), function)
        elif function.name in self.globals:
            earlier = self.globals[function.name].value
            self.overloaded += [earlier, function] if isinstance(earlier, form.Function) else [function]
            self.globals[function.name].value = Undefined(f"{function.name}, which is defined twice,", function.line)
        else:
            self.globals[function.name] = self.memory.cell(function)

    def call(self, function: form.Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        limits.check(len(self._calls), limits.NESTING, "calls within each other")
        names = [parameter.name for parameter in function.parameters]
        given = function.defaults | dict(zip(names, arguments, strict=False)) | keywords
        if len(arguments) > len(names) or given.keys() != set(names) or keywords.keys() & names[: len(arguments)]:
            raise NotModelledError(f"a call of {function.name} with other arguments than it takes")
        scope = {name: self.memory.cell(UNSET) for name in function.locals}
        for name, declared, _ in function.parameters:
            scope[name] = self.memory.cell(self._fitted(given[name], declared), declared)
        outer, line = self.scopes, self.algebra.line
        self.scopes = [self.globals, scope]
        self._calls.append(function)
        left = self.run(function.body)
        is_void = function.returns is None or (function.returns.type is None and not function.returns.other)
        at_end = NULL if is_void else Undefined(f"an end of {function.name} without a return", function.line)
        result = self._after(left._replace(breaks=False, continues=False), lambda: Exit(True, at_end)).value
        self._calls.pop()
        self.scopes, self.algebra.line = outer, line
        return Undefined(f"{function.name}, which always raises,", function.line) if result is None else result
