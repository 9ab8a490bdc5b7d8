"""The functions and constants of the standard libraries that ports use."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

from dtbdd import limits
from dtbdd.formats.ports.code.inputs import Inputs, Length
from dtbdd.formats.ports.code.memory import Array, Memory, Record, Stream
from dtbdd.formats.ports.code.numpy_rows import MayBe
from dtbdd.formats.ports.code.operators import Dynamic, Nonzero, Typed
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Condition, both, either, negate
from dtbdd.formats.ports.symbols.scalars import FLOAT32, FLOAT64, LONG_INTEGER, SIGNED, NotModelledError, Type
from dtbdd.formats.ports.symbols.values import FALSE, NULL, TRUE, Constant, Input, Undefined, Value, number_of
from dtbdd.space.floats import MAX32


class Builtin(NamedTuple):
    """A name that the program does not define, with its module or class."""

    name: str


def _both_signs(names: str, negative: str, kind: Type) -> dict[str, Constant]:
    found = dict.fromkeys(names.split(), Constant(math.inf, kind))
    return found | dict.fromkeys(negative.split(), Constant(-math.inf, kind))


CONSTANTS: dict[str, Constant] = {
    **_both_signs("HUGE_VAL Double.POSITIVE_INFINITY math.inf numpy.inf", "Double.NEGATIVE_INFINITY", FLOAT64),
    **_both_signs("INFINITY HUGE_VALF Float.POSITIVE_INFINITY", "Float.NEGATIVE_INFINITY", FLOAT32),
    **dict.fromkeys(["Double.NaN", "math.nan", "numpy.nan"], Constant(math.nan, FLOAT64)),
    **dict.fromkeys(["NAN", "Float.NaN"], Constant(math.nan, FLOAT32)),
    **dict.fromkeys(["DBL_MAX", "Double.MAX_VALUE"], Constant(sys.float_info.max, FLOAT64)),
    **dict.fromkeys(["FLT_MAX", "Float.MAX_VALUE"], Constant(MAX32, FLOAT32)),
}
_ONE, _TWO, _THREE, _SOME = range(1, 2), range(2, 3), range(3, 4), range(1, 1000)  # Numbers of arguments.
_MATHS = {"exp": "exp", "fabs": "abs", "floor": "floor", "ceil": "ceil", "trunc": "truncate"}


def as_number(thing: Any) -> Value:
    if isinstance(thing, Undefined):
        raise thing.refusal()
    if not isinstance(thing, Value):
        what = thing.name if isinstance(thing, Builtin) else f"a use of {type(thing).__name__.lower()} as a number"
        raise NotModelledError(what)
    return thing


def as_count(thing: Any) -> int:
    number = number_of(as_number(thing))
    if not isinstance(number, int):
        raise NotModelledError("a count or a length that is no constant integer")
    limits.check(abs(number), limits.PORT_STEPS, "as a count")
    return number


def one_by_one(thing: Any) -> Iterator[Any]:
    """Each element as it is when its turn comes. The body of a loop may change the array."""
    if isinstance(thing, Undefined):
        raise thing.refusal()
    if isinstance(thing, Stream):
        if thing.is_spent:
            raise NotModelledError("a second pass over a zip or an enumerate, which is empty by then,")
        thing.is_spent = True
        return thing.items
    if not isinstance(thing, Array) or thing.fresh is not None:
        raise NotModelledError("a loop over what is not an array of known length")
    return (cell.value for cell in thing.cells)


def elements(thing: Any) -> list[Any]:
    return list(one_by_one(thing))


class Library:
    def __init__(self, language: str, algebra: Algebra, memory: Memory, operators: Typed | Dynamic, inputs: Inputs):
        self._algebra, self._memory, self._operators, self._inputs = algebra, memory, operators, inputs
        self._functions = {"C": self._of_c, "Java": self._of_java, "Python": self._of_python}[language]()

    def call(self, name: str, arguments: list[Any]) -> Any:
        if name not in self._functions:
            raise NotModelledError(f"the function {name}")
        function, counts = self._functions[name]
        if len(arguments) not in counts:
            raise NotModelledError(f"{name} with {len(arguments)} arguments")
        return function(*arguments)

    def _of_c(self) -> dict[str, tuple[Callable[..., Any], range]]:
        found: dict[str, Any] = {
            "isnan": (partial(self._c_test, "isnan", self._is_nan), _ONE),
            "isinf": (partial(self._c_test, "isinf", self._is_inf), _ONE),
            "isfinite": (partial(self._c_test, "isfinite", self._is_finite), _ONE),
            "__builtin_expect": (lambda value, _: value, _TWO),
            "abs": (self._c_abs, _ONE),
            "memcpy": (self._copy, _THREE),
            "memset": (self._clear, _THREE),
        }
        for suffix, kind in ("", FLOAT64), ("f", FLOAT32):
            found |= {name + suffix: (self._maths(own, kind), _ONE) for name, own in _MATHS.items()}
            found |= {f"f{name}{suffix}": (self._ignoring_nan(name, kind), _TWO) for name in ("max", "min")}
        return found

    def _of_java(self) -> dict[str, tuple[Callable[..., Any], range]]:
        found: dict[str, Any] = {
            f"Math.{name}": (self._maths(name, FLOAT64), _ONE) for name in ("exp", "floor", "ceil")
        }
        found |= {f"Math.{name}": (self._keeping_nan(name), _TWO) for name in ("max", "min")}
        found |= {"Math.abs": (self._abs, _ONE), "Double.isFinite": (self._is_finite, _ONE)}
        found["Double.isInfinite"] = self._is_inf, _ONE
        return found | dict.fromkeys(["Double.isNaN", "Float.isNaN"], (self._is_nan, _ONE))

    def _of_python(self) -> dict[str, tuple[Callable[..., Any], range]]:
        array, exp = self._memory.array, self._maths("exp", FLOAT64)
        return {
            "math.isnan": (self._is_nan, _ONE),
            "numpy.isnan": (self._giving(MayBe.NUMPY_TRUTH, self._is_nan), _ONE),
            **dict.fromkeys(["pandas.isna", "pandas.isnull"], (lambda value: self._is_absent(value, True), _ONE)),
            **dict.fromkeys(["pandas.notna", "pandas.notnull"], (lambda value: self._is_absent(value, False), _ONE)),
            "math.exp": (self._giving(MayBe.PLAIN, exp), _ONE),
            "numpy.exp": (self._giving(MayBe.NUMPY, self._numpy_exp), _ONE),
            **dict.fromkeys(["list", "tuple"], (lambda thing: array(elements(thing)), _ONE)),
            "math.isinf": (self._is_inf, _ONE),
            "math.isfinite": (self._is_finite, _ONE),
            "abs": (self._python_abs, _ONE),
            "float": (self._plain_float, _ONE),
            "int": (self._giving(MayBe.PLAIN, self._int), _ONE),
            "bool": (lambda value: self._algebra.flag(self._operators.truth(as_number(value))), _ONE),
            "len": (self.length, _ONE),
            "range": (self._range, range(1, 4)),
            "zip": (self._zip, _SOME),
            "enumerate": (self._enumerate, _ONE),
            "sum": (self._sum, _ONE),
            "max": (lambda *given: self._first_extreme("max", given), _SOME),
            "min": (lambda *given: self._first_extreme("min", given), _SOME),
            "hasattr": (self._has_attribute, _TWO),
        }

    def _whole(self, number: int) -> Value:
        return Constant(number, self._operators.integer)

    @property
    def _python(self) -> Dynamic:
        assert isinstance(self._operators, Dynamic)
        return self._operators

    def _giving(self, may_be: MayBe, function: Callable[[Any], Value]) -> Callable[[Any], Value]:
        """For a function whose result is Python's own, or NumPy's, whatever it is given."""
        return lambda thing: self._python.marked(function(thing), may_be)

    def _numpy_exp(self, thing: Any) -> Value:
        if MayBe.TRUTH in self._python.scalars.of(as_number(thing)):
            raise NotModelledError("numpy.exp of a truth value, which has half precision,")
        if self._python.has_float32(as_number(thing)):
            raise NotModelledError("numpy.exp of a float32")
        return self._maths("exp", FLOAT64)(thing)

    def _python_abs(self, thing: Any) -> Value:
        """NumPy's leaves a truth value as one."""
        may_be = self._python.scalars.of(as_number(thing))
        value = self._python.unary("+", as_number(thing))
        size = self._python.applied("abs", value.type, value)
        return self._python.marked(size, may_be if MayBe.NUMPY in may_be else MayBe.PLAIN)

    def _zip(self, *things: Any) -> Stream:
        rows = zip(*map(one_by_one, things), strict=False)
        return Stream(self._memory.array([*row]) for row in rows)

    def _enumerate(self, thing: Any) -> Stream:
        pairs = enumerate(one_by_one(thing))
        return Stream(self._memory.array([self._whole(at), item]) for at, item in pairs)

    def _c_test(self, name: str, test: Callable[[Any], Value], thing: Any) -> Value:
        use = f"the number that {name} gives for yes, which need not be 1 (write {name}(...) != 0),"
        return self._algebra.choose(
            self._algebra.nonzero(test(thing)), Nonzero(use, self._algebra.line), self._whole(0)
        )

    def _sum(self, thing: Any) -> Value:
        terms = [as_number(own) for own in elements(thing)]
        total = reduce(self._add, terms, self._whole(0))
        if isinstance(self._operators, Dynamic) and sum(not own.type.whole for own in terms) > 2:
            self._operators.sums[total] = terms
        return total

    def _add(self, total: Value, term: Any) -> Value:
        return self._operators.binary("+", total, as_number(term))

    def _maths(self, name: str, kind: Type) -> Callable[[Any], Value]:
        return lambda value: self._algebra.apply(name, kind, self._operators.convert(as_number(value), kind))

    def _abs(self, thing: Any) -> Value:
        value = self._operators.unary("+", as_number(thing))
        return self._algebra.apply("abs", value.type, value)

    def _c_abs(self, thing: Any) -> Value:
        if self._operators.unary("+", as_number(thing)).type is not SIGNED[32]:
            raise NotModelledError("abs of anything but an int")
        return self._abs(thing)

    def _is_nan(self, thing: Any) -> Value:
        value = self._operators.unary("+", as_number(thing))
        if isinstance(value, Input):
            value.column.use_as("numbers")
        return self._algebra.flag(self._algebra.missing(value))

    def _is_absent(self, thing: Any, wanted: bool) -> Value:
        self._python.is_none(as_number(thing))  # The function is thus written for None too.
        absent = self._algebra.missing(as_number(thing))
        return self._algebra.flag(absent if wanted else negate(absent))

    def _is_infinite(self, thing: Any) -> Condition:
        ends = (Constant(end, FLOAT64) for end in (math.inf, -math.inf))
        value = self._operators.unary("+", as_number(thing))
        return either(*(self._algebra.compare("==", value, end) for end in ends))

    def _is_inf(self, thing: Any) -> Value:
        return self._algebra.flag(self._is_infinite(thing))

    def _is_finite(self, thing: Any) -> Value:
        return self._algebra.flag(both(negate(self._is_infinite(thing)), negate(self._algebra.missing(thing))))

    def _ignoring_nan(self, name: str, kind: Type) -> Callable[[Any, Any], Value]:
        def extreme(*given: Any) -> Value:
            algebra = self._algebra
            first, second = (self._operators.convert(as_number(own), kind) for own in given)
            found = algebra.choose(algebra.missing(second), first, algebra.extreme(name, kind, first, second))
            return algebra.choose(algebra.missing(first), second, found)

        return extreme

    def _keeping_nan(self, name: str) -> Callable[[Any, Any], Value]:
        def extreme(*given: Any) -> Value:
            algebra, kind = self._algebra, self._operators.common(*(as_number(own).type for own in given))
            first, second = (self._operators.convert(own, kind) for own in given)
            found = algebra.choose(algebra.missing(second), second, algebra.extreme(name, kind, first, second))
            return algebra.choose(algebra.missing(first), first, found)

        return extreme

    def _first_extreme(self, name: str, given: tuple[Any, ...]) -> Value:
        values = [as_number(own) for own in (elements(given[0]) if len(given) == 1 else given)]
        if not values:
            raise NotModelledError(f"the {name} of nothing")
        best = values[0]
        for value in values[1:]:
            best = self._algebra.choose(
                self._operators.compare(">" if name == "max" else "<", value, best), value, best
            )
        return best

    def _float(self, thing: Any) -> Value:
        value = as_number(thing)
        if isinstance(value, Constant) and str(value.value).lower().lstrip("+-") in ("nan", "inf", "infinity"):
            return Constant(float(value.value), FLOAT64)
        if isinstance(value, Input):
            value.column.use_as("numbers")
        return self._algebra.convert(self._operators.unary("+", value), FLOAT64)

    def floats_of(self, row: Input) -> Array:
        """`[float(v) for v in row]`. Nothing tells the row's length, so each is converted when it is first read."""
        inputs = self._inputs
        so_far = [self._plain_float(cell.value) for cell in inputs.as_array(row).cells]
        inputs.are_floats = True
        floats = self._memory.array(so_far)
        floats.fresh = lambda at: self._plain_float(inputs.at(at))
        return floats

    def _plain_float(self, thing: Any) -> Value:
        return self._python.marked(self._float(thing), MayBe.PLAIN)

    def _int(self, thing: Any) -> Value:
        value = self._operators.unary("+", as_number(thing))
        if value.is_raw or value.may_be_missing:
            raise NotModelledError("int() of what may be NaN")
        return value if value.type.whole else self._algebra.apply("truncate", LONG_INTEGER, value)

    def length(self, thing: Any) -> Any:
        thing = self._inputs.as_array(thing) if isinstance(thing, Input) else thing
        if isinstance(thing, Stream):
            raise NotModelledError("the length of a zip or an enumerate")
        if (
            isinstance(thing, Array)
            and thing.fresh is not None
            and (thing is self._inputs.array or self._inputs.are_floats)
        ):
            return Length(self._inputs, self._algebra.line)
        return self._whole(len(thing.entries if isinstance(thing, Record) else elements(thing)))

    def _range(self, *given: Any) -> Array:
        ends = [*map(as_count, given)]
        if ends[2:] == [0]:
            raise NotModelledError("a range with the step 0")
        self._algebra.spend(len(range(*ends)))
        return self._memory.array([self._whole(number) for number in range(*ends)])

    def _has_attribute(self, thing: Any, name: Any) -> Value:
        if not (isinstance(thing, Record) and thing.is_class and isinstance(name, Constant)):
            raise NotModelledError("hasattr of anything but a class")
        return TRUE if name.value in thing.entries else FALSE

    def _filled(self, target: Any, size: Any) -> range:
        if not isinstance(target, Array) or target.type is None or as_count(size) % bytes_of(target.type):
            raise NotModelledError("memcpy or memset on anything but whole elements of an array")
        return range(as_count(size) // bytes_of(target.type))

    def _copy(self, target: Any, source: Any, size: Any) -> Value:
        places = self._filled(target, size)
        if not isinstance(source, Array) or source.type is not target.type:
            raise NotModelledError("memcpy between arrays of different types")
        for at in places:
            self._memory.write(self._memory.element(target, at), self._memory.element(source, at).value)
        return NULL

    def _clear(self, target: Any, byte: Any, size: Any) -> Value:
        if as_count(byte):
            raise NotModelledError("memset with a byte other than 0")
        for at in self._filled(target, size):
            self._memory.write(self._memory.element(target, at), self._operators.convert(FALSE, target.type))
        return NULL


def bytes_of(kind: Type) -> int:
    return {FLOAT32: 4, FLOAT64: 8}.get(kind) or max(kind.bits // 8, 1)
