"""Expressions of the small form, evaluated on symbols."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from dtbdd.formats.ports.code import form
from dtbdd.formats.ports.code.float32_rows import OnFloat32
from dtbdd.formats.ports.code.inputs import Calling, Entry, Inputs, Length, MissingMark
from dtbdd.formats.ports.code.library import CONSTANTS, Builtin, Library, as_count, as_number, elements, one_by_one
from dtbdd.formats.ports.code.memory import UNSET, Array, Cell, Memory, Record
from dtbdd.formats.ports.code.numpy_rows import MayBe, refuse_row_attribute
from dtbdd.formats.ports.code.operators import COMPARISONS, Dynamic, Nonzero, Typed
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Condition, Test, any_of, both, either, negate
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import NOTHING, TEXT, NotModelledError
from dtbdd.formats.ports.symbols.values import FALSE, NULL, TRUE, Choice, Constant, Input, Undefined, Value, new_site

_TESTS = COMPARISONS | {"is", "in"}
_MODULES = "math", "numpy", "pandas"
_TAKE_ALL_AT_ONCE = frozenset(map(Builtin, ["sum", "max", "min", "list", "tuple"]))


class Evaluator(ABC):
    """`scopes` are the current function's, innermost last. `raised` holds where the program has thrown."""

    def __init__(self, language: str, calling: Calling) -> None:
        self.calling = calling
        self.language, self.is_python = language, language == "Python"
        self.algebra, self.inputs = Algebra(), Inputs(in_float32=calling.in_float32)
        self.memory = Memory(self.algebra)
        self.operators: Typed | Dynamic = Typed(self.algebra, language == "Java")
        if self.is_python:
            operators = OnFloat32 if calling.in_float32 else Dynamic
            self.operators = operators(self.algebra, calling.none_in, self.raise_where)
        self.library = Library(language, self.algebra, self.memory, self.operators, self.inputs)
        self.globals: dict[str, Cell] = {}
        self.scopes: list[dict[str, Cell]] = [self.globals]
        self.raised = self.memory.cell(FALSE)
        self._by_kind: dict[type, Callable[[Any], Any]] = {
            form.Literal: lambda node: node.value,
            form.Name: self._name,
            form.Imported: lambda node: self._builtin(node.name),
            form.Global: lambda node: self._held(self.globals.get(node.name), node.name),
            form.Index: self._index,
            form.Member: self._member,
            form.Unary: self._unary,
            form.Binary: self._binary,
            form.Logical: self._logical,
            form.Conditional: self._conditional,
            form.Cast: self._cast,
            form.Address: self._address,
            form.Comma: self._comma,
            form.Call: self._call,
            form.Items: self._items,
            form.Pairs: self._pairs,
            form.Comprehension: self._comprehension,
            form.Unread: self.refuse,
        }

    @abstractmethod
    def call(self, function: form.Function, arguments: list[Any], keywords: dict[str, Any]) -> Any: ...

    @abstractmethod
    def run(self, statements: list[form.Statement]) -> Any: ...

    @abstractmethod
    def store(self, target: form.Expression, value: Any) -> None: ...

    def value(self, node: form.Expression) -> Any:
        return self._by_kind[type(node)](node)

    def number(self, node: form.Expression) -> Value:
        return as_number(self._by_kind[type(node)](node))

    def refuse(self, node: form.Unread) -> None:
        raise NotModelledError(node.what, node.line)

    def raise_where(self, condition: Condition) -> None:
        if isinstance(condition, Test) and both(self.memory.known(condition.column), condition) is False:
            return
        if condition is not False:
            self.memory.write(
                self.raised, self.algebra.flag(either(self.algebra.nonzero(self.raised.value), condition))
            )

    def find(self, name: str) -> Cell | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return None

    def _name(self, node: form.Name) -> Any:
        return self._held(self.find(node.name), node.name)

    def _held(self, cell: Cell | None, name: str) -> Any:
        if cell is None and self.is_python and (name in CONSTANTS or name in _MODULES):
            raise NotModelledError(f"the name {name}, which is neither imported nor defined,")
        if cell is None:
            return self._builtin(name)
        return self.memory.narrowed(cell.value) if type(cell.value) is Choice else cell.value

    def _cast(self, node: form.Cast) -> Value:
        value = self.operators.convert(self.number(node.operand), node.type)
        return self.memory.narrowed(value) if isinstance(value, Choice) else value

    def _address(self, node: form.Address) -> Array:
        return self.memory.from_element(self.value(node.element.base), as_count(self.value(node.element.position)))

    def _comma(self, node: form.Comma) -> Any:
        self.run(list(node.effects))
        return self.value(node.value)

    def _builtin(self, name: str) -> Any:
        return CONSTANTS.get(name) or Builtin(name)

    def holds(self, node: form.Expression) -> Condition:
        kind = type(node)
        if kind is form.Binary and node.operator in _TESTS:
            return self._test(node.operator, self.value(node.left), self.value(node.right))
        if kind is form.Unary and node.operator == "!":
            return negate(self.holds(node.operand))
        if kind is not form.Logical:
            return self._truth(self.value(node))
        first = self.holds(node.left)
        if isinstance(first, bool):
            return self.holds(node.right) if first == node.is_and else first
        needed = first if node.is_and else negate(first)
        second = self.memory.branch(needed, lambda: self.holds(node.right), lambda: False)[0]
        return both(first, second) if node.is_and else either(first, second)

    def _truth(self, thing: Any) -> Condition:
        if self.is_python and isinstance(thing, Array):
            return bool(elements(thing))
        value = _as_tested(thing)
        if value.type is TEXT:
            raise NotModelledError("text as a condition")
        return self.operators.truth(value)

    def _test(self, operator: str, left: Any, right: Any) -> Condition:
        if operator == "in" and isinstance(right, Record) and not right.is_class:
            return any_of(condition for condition, _ in self._matches(right, as_number(left)))
        if operator == "in":
            return any_of(self._test("==", left, item) for item in self._members(right))
        if isinstance(left, Length | MissingMark):
            return left.compare(operator, as_number(right))
        if operator != "is":
            return self.operators.compare(operator, _as_tested(left), _as_tested(right))
        if right is not NULL or not isinstance(self.operators, Dynamic):
            raise NotModelledError("`is` with anything but None")
        return isinstance(left, Value) and self.operators.is_none(left)

    def _members(self, thing: Any) -> list[Any]:
        items = elements(thing)
        if any(isinstance(item, Value) and item.may_be_missing and item is not NULL for item in items):
            raise NotModelledError("NaN in a list after `in`, which goes by identity,")
        return items

    def _unary(self, node: form.Unary) -> Value:
        if node.operator == "!":
            return self.algebra.flag(self.holds(node))
        operand = self.number(node.operand)
        if isinstance(self.operators, Dynamic) and node.operator != "~":
            self.operators.scalars.refuse_truth(operand, f"{node.operator} before a truth value")
        return self.operators.unary(node.operator, operand)

    def _binary(self, node: form.Binary) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        if node.operator not in _TESTS:
            return self.operate(node.operator, left, right)
        truth = self.algebra.flag(self._test(node.operator, left, right))
        are_numbers = all(isinstance(own, Value) and own.type not in (TEXT, NOTHING) for own in (left, right))
        if isinstance(self.operators, Dynamic) and node.operator in COMPARISONS and are_numbers:
            return self.operators.marked(truth, MayBe.TRUTH | self.operators.scalars.number_from(left, right))
        return truth

    def operate(self, operator: str, left: Any, right: Any) -> Any:
        if self.is_python and isinstance(left, Array) and operator == "*":
            self.algebra.spend(len(left.cells) * max(as_count(right), 0) // 4)
            return self.memory.array(elements(left) * as_count(right))
        if self.is_python and isinstance(left, Array) and operator == "+":
            return self.memory.array(elements(left) + elements(right))
        if operator in ("<<", ">>") and isinstance(right, Input) and right.type.whole:
            right = self.memory.spelt_out(right)  # A category's bit in a mask.
        return self.compute(operator, as_number(left), as_number(right))

    def compute(self, operator: str, left: Value, right: Value) -> Value:
        result = self.operators.binary(operator, left, right)
        can_raise = operator in ("/", "//", "%") and (self.is_python or result.type.whole)
        if can_raise and _may_be_zero(right):  # It raises even if the result is never used; but not in NumPy.
            self.memory.require_unreachable(self.algebra.compare("==", right, FALSE), "a division by zero")
        return result

    def _logical(self, node: form.Logical) -> Any:
        if not isinstance(self.operators, Dynamic):
            return self.algebra.flag(self.holds(node))
        left = self.value(node.left)
        condition = self._truth(left)
        if isinstance(left, Value) and left.type is TRUE.type and not left.may_be_missing:
            left = self.operators.marked(FALSE if node.is_and else TRUE, self.operators.scalars.of(left))
        arms = [lambda: self.value(node.right), lambda: left]
        return self._either_of(condition, *(arms if node.is_and else arms[::-1]))

    def _conditional(self, node: form.Conditional) -> Any:
        return self._either_of(self.holds(node.condition), lambda: self.value(node.yes), lambda: self.value(node.no))

    def _either_of(self, condition: Condition, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        if self.is_python and isinstance(condition, bool):
            return yes() if condition else no()
        # In C and Java even an arm that is never taken has a say in the type.
        first, second, site = self.memory.branch(condition, yes, no)
        if isinstance(first, Value) and isinstance(second, Value):
            first, second = self.operators.arms(first, second)
        return self.memory.join(condition, first, second, site)

    def _index(self, node: form.Index) -> Any:
        base, position = self.value(node.base), self.number(node.position)
        if isinstance(base, Record) and not base.is_class:
            return self._looked_up(base, position, None)
        if isinstance(base, Input) and isinstance(position, Constant) and position.type is TEXT:
            return self._field(base, position.value)
        return self.at_position(position, lambda at: self.element(base, at).value)

    def at_position(self, position: Value, then: Callable[[Any], Any]) -> Any:
        """`then` of each number that an index into an array can be."""
        if isinstance(self.operators, Dynamic):
            self.operators.scalars.refuse_truth(position, "a truth value as an index")
        return self.memory.select(position, then)

    def _field(self, row: Input, name: str, default: Value | None = None) -> Value:
        """Without a default, a field that is absent raises."""
        value = self.inputs.named(row, name)
        if default is not None and default is not NULL:
            self.inputs.defaulted.add(name)
        if name not in self.calling.absent:
            return value
        if default is None:
            self.raise_where(self.algebra.missing(value))
            return value
        return self.algebra.choose(self.algebra.missing(value), default, value)

    def element(self, base: Any, position: Any) -> Cell:
        if isinstance(base, Input) and self.is_python:
            base = self.inputs.as_array(base)
        if isinstance(base, Undefined):
            raise base.refusal()
        if not isinstance(base, Array) or not isinstance(position, int):
            raise NotModelledError("an index into what is not an array, or one that is no integer,")
        if position < 0 and self.is_python and base.fresh is None:
            position += len(base.cells)
        return self.memory.element(base, position)

    def _matches(self, record: Record, key: Value) -> list[tuple[Condition, Any]]:
        assert isinstance(self.operators, Dynamic)
        return [(self.operators.is_key(key, own), value) for own, value in record.entries.values()]

    def _looked_up(self, record: Record, key: Value, default: Any) -> Any:
        """Without a default, a key that is not there raises."""
        matches = self._matches(record, key)
        if default is None:
            self.raise_where(negate(any_of(condition for condition, _ in matches)))
        found = default
        for condition, value in reversed(matches):
            if found is None or condition is True:
                found = value
            elif condition is not False:
                found = self.memory.join(condition, value, found, new_site())
        return NULL if found is None else found

    def _member(self, node: form.Member) -> Any:
        base, name = self.value(node.base), node.name
        if isinstance(base, Entry) and name in ("fvalue", "missing"):
            return base.number if name == "fvalue" else MissingMark(self.algebra.missing(base.number))
        if isinstance(base, Builtin):
            return self._builtin(f"{base.name}.{name}")
        if isinstance(base, Record) and base.is_class and name in base.entries:
            return base.entries[name].value
        if isinstance(base, Array) and self.language == "Java" and name == "length":
            return self.library.length(base)
        if isinstance(base, Input) and self.is_python:
            refuse_row_attribute(name)
            return self._field(base, name)
        if isinstance(base, Undefined):
            raise base.refusal()
        raise NotModelledError(f"the member {name}")

    def _call(self, node: form.Call) -> Any:
        self.algebra.spend()
        if isinstance(node.callee, form.Member) and node.callee.name in ("append", "get", "equals", "index"):
            base = self.value(node.callee.base)
            if not isinstance(base, Builtin) and not getattr(base, "is_class", False) and not node.keywords:
                return self._method(base, node.callee.name, self._arguments(node, None))
        callee = self.value(node.callee)
        arguments = self._arguments(node, callee)
        if isinstance(callee, form.Function):
            return self.call(callee, arguments, {name: self.value(own) for name, own in node.keywords})
        if isinstance(callee, Builtin) and not node.keywords:
            return self.library.call(callee.name, arguments)
        if isinstance(callee, Undefined):
            raise callee.refusal()
        raise NotModelledError(f"this call of {getattr(node.callee, 'name', 'a value')}")

    def _arguments(self, node: form.Call, callee: Any) -> list[Any]:
        """A generator is read as a list, which it equals only if nothing can run between its elements."""
        has_generator = any(isinstance(own, form.Comprehension) and own.is_generator for own in node.arguments)
        if has_generator and not (isinstance(callee, Builtin) and callee in _TAKE_ALL_AT_ONCE):
            raise NotModelledError("a generator that is not used up at once (write a list, [...]),")
        return [self.value(own) for own in node.arguments]

    def _method(self, base: Any, name: str, arguments: list[Any]) -> Any:
        match self.language, name, arguments:
            case "Python", "append", [item] if isinstance(base, Array):
                if base.is_frozen or base.fresh or base.born != self.memory.arm:
                    raise NotModelledError("a list whose length depends on the inputs, or that outlives the call,")
                base.cells.append(self.memory.cell(item))
                return NULL
            case "Python", "get", [key, *default] if isinstance(base, Record):
                return self._looked_up(base, as_number(key), default[0] if default else NULL)
            case "Python", "get", [Constant(value=str(key)), *default] if isinstance(base, Input):
                return self._field(base, key, as_number(default[0]) if default else NULL)
            case "Python", "index", [item]:
                places = [
                    (as_number(own), Constant(at, self.operators.integer)) for at, own in enumerate(elements(base))
                ]
                return self._position(places, as_number(item))
            case "Java", "equals", [other] if as_number(base).type is TEXT and as_number(other).type in (TEXT, NOTHING):
                self.raise_where(self.algebra.missing(base))
                return self.algebra.flag(self.algebra.compare("==", base, other))
        raise NotModelledError(f"this call of {name}")

    def _position(self, places: list[tuple[Value, Constant]], item: Value) -> Value:
        found: Value = Undefined("an index() of what may not be in the list", self.algebra.line)
        for own, position in reversed(places):
            found = self.algebra.choose(self.operators.compare("==", own, item), position, found)
        return found

    def _items(self, node: form.Items) -> Array:
        values = [self.value(item) for item in node.items or ()]
        if node.size is not None:
            rest = as_count(self.value(node.size)) - len(values)
            if rest < 0 or (rest and node.type is None):
                raise NotModelledError("an array whose items do not fit its size")
            values += [UNSET if node.items is None else FALSE] * rest
        if node.type is not None:
            values = [own if own is UNSET else self.operators.convert(as_number(own), node.type) for own in values]
        return self.memory.array(values, node.type)

    def _pairs(self, node: form.Pairs) -> Record:
        record = Record()
        for key, value in node.pairs:
            constant = self.value(key)
            if not isinstance(constant, Constant) or constant.may_be_missing:
                raise NotModelledError("a key that is not a constant")
            record.entries[constant.value] = constant, self.value(value)
        return record

    def _comprehension(self, node: form.Comprehension) -> Array:
        iterable = self.value(node.iterable)
        if isinstance(iterable, Input) and self._is_float_of_each(node):
            return self.library.floats_of(iterable)
        items, results = one_by_one(iterable), []
        self.scopes.append({name: self.memory.cell(UNSET) for name in _names(node.target)})
        for item in items:
            self.algebra.spend()
            self.store(node.target, item)
            results.append(self.value(node.element))
        self.scopes.pop()
        return self.memory.array(results)

    def _is_float_of_each(self, node: form.Comprehension) -> bool:
        if not isinstance(node.target, form.Name) or node.target.name == "float" or self.find("float"):
            return False
        return node.element == form.Call(form.Name("float"), (node.target,), ())


def _may_be_zero(divisor: Value) -> bool:
    """Of a count, or a choice among constants. The sum of exponentials in a softmax is neither."""
    low, high = bounds(divisor) if divisor.type.whole or divisor.size else (1, 1)
    return bool(low <= 0 <= high)


def _as_tested(thing: Any) -> Value:
    return thing if isinstance(thing, Nonzero) else as_number(thing)


def _names(target: form.Expression) -> list[str]:
    if isinstance(target, form.Items):
        return [name for item in target.items or () for name in _names(item)]
    return [target.name] if isinstance(target, form.Name) else []
