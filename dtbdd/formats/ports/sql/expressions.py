"""SQL's expressions as values, and its three-valued conditions as where they are true or false."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import Any

from sqlglot import exp

from dtbdd.formats.ports.sql.dialects import NUMERAL, cast_type, common_type, literal
from dtbdd.formats.ports.sql.queries import Query, Relation, key_of, line_of
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Column, Condition, any_of, both, either, negate
from dtbdd.formats.ports.symbols.ranges import bounds
from dtbdd.formats.ports.symbols.scalars import (
    BOOLEAN,
    DECIMAL,
    FLOAT32,
    FLOAT64,
    MIXED,
    NOTHING,
    SIGNED,
    TEXT,
    NotModelledError,
    Type,
)
from dtbdd.formats.ports.symbols.values import FALSE, NULL, TRUE, Choice, Constant, Input, Value, new_site, number_of
from dtbdd.space.values import ValueSet, spell

_RELATIONS = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "==", exp.NEQ: "!="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_ARITHMETIC = {exp.Add: "add", exp.Sub: "subtract", exp.Mul: "multiply", exp.Div: "divide", exp.Mod: "remainder"}
_PREDICATES = {*_RELATIONS, exp.Is, exp.In, exp.Between, exp.NullSafeEQ, exp.NullSafeNEQ, exp.IsNan}
_CONDITIONS = {*_PREDICATES, exp.And, exp.Or, exp.Not}
_EXTREMES = {exp.Greatest: "max", exp.Least: "min", exp.Max: "max", exp.Min: "min"}
_FUNCTIONS = {exp.Exp: "exp", exp.Abs: "abs", exp.Floor: "floor", exp.Ceil: "ceil"}
_INFINITIES = {"infinity": math.inf, "inf": math.inf, "-infinity": -math.inf, "-inf": -math.inf}


class Expressions:
    """`numbers` is the type of the table's columns of numbers."""

    def __init__(self, query: Query, dialect: str, numbers: Type) -> None:
        self.algebra, self._query, self._dialect, self._numbers = Algebra(), query, dialect, numbers
        self.inputs: dict[str, Input] = {}
        self.in_arithmetic: set[str] = set()  # The inputs on which the type of their column may decide a result.
        self.comparisons: list[Condition] = []  # Those of inputs, in the order of their evaluation.
        self._known: dict[tuple[Any, ...], Any] = {}
        self._literals: dict[str, Constant] = {}
        self._converted: dict[tuple[Constant, Type], Value] = {}

    def output(self, key: str) -> Value:
        place, node = self._query.result.find(key) or (self._query.result, None)
        self.algebra.line = line_of(node) or 1
        return self.value(node, place)

    def _resolved(self, node: Any, place: Relation) -> tuple[Relation, Any]:
        """Where a column is defined, and its expression or its `Input`."""
        name = node.this
        if not isinstance(name, exp.Identifier) or place.source is None:
            raise NotModelledError("a star inside an expression")
        self.algebra.line = name.meta.get("line", self.algebra.line)
        key, table = key_of(name, self._dialect), node.args.get("table")
        if table is not None and table.name.lower() != place.source_name.lower():
            raise NotModelledError(f"a column of {spell(table.name)}, which is not the table of this SELECT,")
        found = place.source.find(key)
        if found is None:
            raise NotModelledError(f"the column {spell(name.name)}, which the subquery does not give,")
        if found[1] is not None:
            return found
        if table is None and key in place.defined and (place, key) not in self._known:
            _refuse_lateral(place.defined[key], key, self._dialect)
            self._known[place, key] = True
        if key not in self.inputs:
            if key in self._query.starred:
                raise NotModelledError(f"a name that is both an input and a column beside a star, {spell(key)},")
            self.inputs[key] = self._input(name.name)
        return found[0], self.inputs[key]

    def _input(self, name: str) -> Input:
        return Input(Column(name, self._numbers), self._numbers)

    def value(self, node: Any, place: Relation) -> Value:
        kind = type(node)
        if kind is exp.Literal:
            return self._literal(node)
        if kind is exp.Column:
            place, node = self._resolved(node, place)
            if isinstance(node, Input):
                return node
            if (key := (id(node),)) not in self._known:
                self._known[key] = self.value(node, place)
            return self._known[key]
        if kind is exp.Paren:
            return self.value(node.this, place)
        if kind is exp.Case or kind is exp.If:
            return self._case(node, place)
        if kind is exp.Neg:
            operand = self._number(self.value(node.this, place))
            return self.algebra.apply("negate", operand.type, operand)
        if kind in _ARITHMETIC:
            return self._arithmetic(node, place)
        if kind is exp.Cast:
            return self._cast(node, place)
        if kind is exp.Null:
            return NULL
        if kind is exp.Boolean:
            return TRUE if node.this else FALSE
        if kind in _CONDITIONS:
            true, false = self.holds(node, place, True), self.holds(node, place, False)
            return self.algebra.choose(true, TRUE, FALSE if _never_null(true, false) else self._null_unless(false))
        return self._function(node, place)

    def _null_unless(self, false: Condition) -> Value:
        return self.algebra.choose(false, FALSE, Constant(None, BOOLEAN))

    def _literal(self, node: Any) -> Constant:
        text = node.this
        if node.args["is_string"]:
            return Constant(text, TEXT)
        if text not in self._literals:
            self._literals[text] = literal(text, self._dialect)
        return self._literals[text]

    def _number(self, value: Value) -> Value:
        if value.type is BOOLEAN and self._dialect != "sqlite":
            raise NotModelledError("arithmetic on a truth value")
        return self.algebra.convert(value, SIGNED[64]) if value.type is BOOLEAN else value

    def _as(self, value: Value, kind: Type) -> Value:
        if value.type is kind or kind in (MIXED, TEXT, NOTHING):
            return value
        if not isinstance(value, Constant):
            return self.algebra.convert(value, kind)
        if (value, kind) not in self._converted:
            self._converted[value, kind] = self.algebra.convert(value, kind)
        return self._converted[value, kind]

    def _alike(self, values: Sequence[Value], operator: bool) -> tuple[Type, list[Value]]:
        kinds = {value.type for value in values}
        if len(kinds) == 1:
            return values[0].type, list(values)
        if TEXT in kinds or BOOLEAN in kinds:
            values = [self._input_as(value, TEXT if TEXT in kinds else BOOLEAN) for value in values]
            kinds = {value.type for value in values}
        kind = common_type(kinds, self._dialect, operator)
        return kind, [self._as(value, kind) for value in values]

    def _input_as(self, value: Value, kind: Type) -> Value:
        """A bare input is text, or a truth value, where it meets one."""
        if isinstance(value, Choice) and value.is_raw:
            return self.algebra.on_arms(value, lambda arm: self._input_as(arm, kind))
        if not isinstance(value, Input) or value.steps or (kind is BOOLEAN and self._dialect != "postgres"):
            return value
        value.column.use_as("words" if kind is TEXT else "numbers")
        value.column.is_flag = kind is BOOLEAN
        return Input(value.column, kind)

    def _case(self, node: Any, place: Relation) -> Value:
        subject, arms = (node.args.get("this"), node.args["ifs"]) if type(node) is exp.Case else (None, [node])
        otherwise = node.args.get("default" if type(node) is exp.Case else "false")
        tests, results = [], []
        if subject is not None:
            subject = self.value(subject, place)
        for arm in arms:
            if subject is None:
                condition = self.holds(arm.this, place, True)
            else:
                candidate = self.value(arm.this, place)
                self.algebra.line = arm.this.meta.get("line", self.algebra.line)
                condition = self._related("==", subject, candidate)
            tests.append((condition, self.algebra.line, new_site()))
            results.append(self.value(arm.args["true"], place))
        results.append(NULL if otherwise is None else self.value(otherwise, place))
        results = self._alike(results, operator=False)[1]
        chosen = results.pop()
        for condition, line, site in reversed(tests):
            self.algebra.line = line
            chosen = self.algebra.choose(condition, results.pop(), chosen, site)
        return chosen

    def _arithmetic(self, node: Any, place: Relation) -> Value:
        name = _ARITHMETIC[type(node)]
        operands = [self._number(self.value(own, place)) for own in (node.this, node.expression)]
        if not any(isinstance(own, Constant) and own.type is FLOAT64 for own in operands):
            self.in_arithmetic.update(_inputs_in(operands))
        kind, operands = self._alike(operands, operator=True)
        if name == "remainder" and not kind.whole:
            raise NotModelledError("the remainder of a number that is no integer")
        if name == "divide" and self._dialect == "duckdb":
            kind = FLOAT32 if kind is FLOAT32 else FLOAT64
            operands = [self._as(operand, kind) for operand in operands]
        elif name == "divide" and (kind.whole or kind is MIXED):
            name = "quotient" if kind.whole else "quotient if whole"
        return self.algebra.apply(name, kind, *operands)

    def _cast(self, node: Any, place: Relation) -> Value:
        target, value = node.args["to"], self.value(node.this, place)
        if target.expressions and target.this.name != "DECIMAL":  # The parser gives a bare NUMERIC its default size.
            raise NotModelledError("a cast to a type with a length or a precision")
        kind = cast_type(target.this.name, self._dialect)
        if isinstance(value, Constant) and value.type is TEXT and kind in (FLOAT32, FLOAT64):
            return self._parsed(value.value, kind)
        if kind is TEXT:
            return self.algebra.convert(self._input_as(value, TEXT), TEXT)
        return self._as_integer(value, kind) if kind.whole else self._as(value, kind)

    def _as_integer(self, value: Value, kind: Type) -> Value:
        rounding = "round half away" if value.type is DECIMAL else "round half even"
        rounding = "truncate" if self._dialect == "sqlite" else rounding
        if value.is_raw and not value.type.whole:
            self._reject_overflow(value, kind)
        elif not kind.low <= bounds(value)[0] <= bounds(value)[1] <= kind.high:
            raise NotModelledError(f"a cast that can overflow {kind.name}")
        return self.algebra.convert(value, kind) if value.type.whole else self.algebra.apply(rounding, kind, value)

    def _reject_overflow(self, value: Value, kind: Type) -> None:
        """SQLite gives the nearest integer that it has, and the others raise."""
        if isinstance(value, Choice):
            self._reject_overflow(value.yes, kind)
            self._reject_overflow(value.no, kind)
        elif isinstance(value, Input) and self._dialect != "sqlite":
            low, high = Constant(kind.low - 0.5, FLOAT64), Constant(kind.high + 0.5, FLOAT64)
            outside = either(self.algebra.compare("<", value, low), self.algebra.compare(">=", value, high))
            value.column.rejects |= getattr(outside, "values", ValueSet())

    def _parsed(self, text: str, kind: Type) -> Value:
        if text.lower() in _INFINITIES and self._dialect != "sqlite":
            return Constant(_INFINITIES[text.lower()], kind)
        if not NUMERAL.fullmatch(text) or len(text) > 400:
            raise NotModelledError(f"a cast of the text {spell(text[:40])} to a number")
        return self.algebra.convert(Constant(Fraction(text), DECIMAL), kind)

    def _function(self, node: Any, place: Relation) -> Value:
        kind, algebra = type(node), self.algebra
        if kind is exp.Anonymous and node.name.lower() == "list_extract" and self._dialect == "duckdb":
            return self._from_list(node.expressions, place)
        if kind not in (exp.Coalesce, exp.Nullif, *_EXTREMES, *_FUNCTIONS) or _has_options(node):
            name = node.name if isinstance(node, exp.Anonymous) else node.key
            algebra.line = next((own.meta["line"] for own in node.dfs() if "line" in own.meta), algebra.line)
            raise NotModelledError(f"{'the aggregate ' if isinstance(node, exp.AggFunc) else ''}{spell(name.upper())}")
        operands = [self.value(own, place) for own in (node.this, *node.expressions)]
        if kind is exp.Nullif and self._only_drops_nan(node, place):
            return operands[0]
        if kind is exp.Nullif:
            equal = self._related("==", operands[0], other := self.value(node.expression, place))
            if self._dialect == "postgres" and operands[0].type is not FLOAT32:
                operands = self._alike([operands[0], other], operator=True)[1]
            return algebra.choose(equal, Constant(None, operands[0].type), operands[0])
        if kind in _FUNCTIONS:
            return self._of_one_number(_FUNCTIONS[kind], self._number(operands[0]))
        if kind is exp.Coalesce:
            return self._coalesced(operands)
        common, operands = self._alike(operands, operator=False)
        if kind in (exp.Max, exp.Min) and (len(operands) == 1 or self._dialect != "sqlite"):
            raise NotModelledError(f"the aggregate {node.key.upper()}")
        return reduce(lambda first, second: self._extreme(_EXTREMES[kind], common, first, second), operands)

    def _from_list(self, operands: list[Any], place: Relation) -> Value:
        """A literal list of doubles, at a position that tests have chosen. DuckDB counts from 1."""
        if len(operands) != 2 or type(operands[0]) is not exp.Array:
            raise NotModelledError("LIST_EXTRACT of anything but a literal list")
        listed = [self.value(own, place) for own in operands[0].expressions]
        if not all(isinstance(own, Constant) and own.type is FLOAT64 for own in listed):
            raise NotModelledError("a list of anything but doubles")

        @cache
        def at(position: Value) -> Value:
            self.algebra.spend()
            if isinstance(position, Choice):
                yes, no = at(position.yes), at(position.no)
                return yes if yes is no else Choice(position.condition, yes, no, position.line, position.site)
            number = number_of(position)
            if position.type is BOOLEAN or not isinstance(number, int) or not 1 <= number <= len(listed):
                raise NotModelledError("a position that is computed, or lies outside its list,")
            return listed[number - 1]

        return at(self.value(operands[1], place))

    def _only_drops_nan(self, node: Any, place: Relation) -> bool:
        """Whether it is `NULLIF(CAST(input AS DOUBLE), 'NaN')`. An input's one missing value stands for both."""
        if type(node.this) is not exp.Cast or not node.expression.is_string or node.expression.this != "NaN":
            return False
        given = self.value(node.this.this, place)
        return isinstance(given, Input) and not given.steps and self.value(node.this, place).type is FLOAT64

    def _coalesced(self, operands: list[Value]) -> Value:
        """A generator repeats the same few at every test."""
        if (key := tuple(operands)) not in self._known:
            *firsts, found = self._alike(operands, operator=False)[1]
            for first in reversed(firsts):
                found = self.algebra.choose(self.algebra.missing(first), found, first)
            self._known[key] = found
        return self._known[key]

    def _of_one_number(self, name: str, operand: Value) -> Value:
        kind = operand.type
        widens = self._dialect == "postgres" and (kind.whole or kind is FLOAT32)
        if name == "exp" or (name != "abs" and (widens or (self._dialect == "duckdb" and kind.whole))):
            kind = FLOAT64
        elif name != "abs" and kind is MIXED:
            raise NotModelledError(f"{name.upper()} of what may be an integer or a double")
        return self.algebra.apply(name, kind, self._as(operand, kind))

    def _extreme(self, name: str, kind: Type, first: Value, second: Value) -> Value:
        algebra = self.algebra
        if kind is TEXT:
            raise NotModelledError("a comparison of text by its order")
        found = algebra.extreme(name, kind, first, second)
        if self._dialect == "sqlite":
            return algebra.choose(either(algebra.missing(first), algebra.missing(second)), NULL, found)
        return algebra.choose(algebra.missing(first), second, algebra.choose(algebra.missing(second), first, found))

    def holds(self, node: Any, place: Relation, wanted: bool) -> Condition:
        """Where a condition is true, or where it is false. Elsewhere it is NULL."""
        kind = type(node)
        if kind in _PREDICATES:
            _refuse_chain(node)
            wanted = wanted != bool(node.args.get("negate"))
        if kind in _RELATIONS:
            relation = _RELATIONS[kind] if wanted else _OPPOSITE[_RELATIONS[kind]]
            return self._related(relation, self.value(node.this, place), self.value(node.expression, place))
        if kind is exp.Paren or kind is exp.Not:
            return self.holds(node.this, place, wanted == (kind is exp.Paren))
        if kind is exp.And or kind is exp.Or:
            join = both if (kind is exp.And) == wanted else either
            return join(self.holds(node.this, place, wanted), self.holds(node.expression, place, wanted))
        if kind in (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ):
            found = self._is(node, place)
            return found if wanted == (kind is not exp.NullSafeNEQ) else negate(found)
        if kind is exp.In or kind is exp.Between:
            return self._among(node, place, wanted)
        if kind is exp.IsNan:
            return False if wanted else negate(self.algebra.missing(self.value(node.this, place)))
        if kind is exp.Column:
            inner, defined = self._resolved(node, place)
            if not isinstance(defined, Input):
                if (key := (id(defined), wanted)) not in self._known:
                    self._known[key] = self.holds(defined, inner, wanted)
                return self._known[key]
        value = self._input_as(self.value(node, place), BOOLEAN)
        return self._compared("!=" if wanted else "==", value, FALSE)

    def _related(self, relation: str, left: Value, right: Value) -> Condition:
        exact = self._dialect == "sqlite" and TEXT not in (left.type, right.type)
        if left.type is not right.type and not exact:
            left, right = self._alike((left, right), operator=True)[1]
        return self._compared(relation, left, right)

    def _compared(self, relation: str, left: Value, right: Value) -> Condition:
        found = self.algebra.unequal(left, right) if relation == "!=" else self.algebra.compare(relation, left, right)
        if left.is_raw or right.is_raw:
            self.comparisons.append(found)
        return found

    def _is(self, node: Any, place: Relation) -> Condition:
        if isinstance(node.expression, exp.Boolean) and isinstance(node, exp.Is):
            return self.holds(node.this, place, node.expression.this)
        left = self.value(node.this, place)
        if isinstance(node.expression, exp.Null):
            return self.algebra.missing(left)
        right = self.value(node.expression, place)
        return either(both(self.algebra.missing(left), self.algebra.missing(right)), self._related("==", left, right))

    def _among(self, node: Any, place: Relation, wanted: bool) -> Condition:
        is_list = isinstance(node, exp.In)
        if any(node.args.get(name) for name in ("query", "unnest", "field", "symmetric")):
            raise NotModelledError("IN over a subquery, or BETWEEN SYMMETRIC,")
        listed = node.expressions if is_list else [node.args["low"], node.args["high"]]
        values = [self.value(own, place) for own in (node.this, *listed)]
        if self._dialect == "postgres" and is_list and len(listed) > 1:
            if any(own.find(exp.Column) for own in listed):
                raise NotModelledError("a column in the list of an IN")
            values = self._alike(values, operator=False)[1]
        elif self._dialect == "duckdb":
            values = self._alike(values, operator=False)[1]
        relations = ["=="] * len(listed) if is_list else [">=", "<="]
        parts = [
            self._related(relation if wanted else _OPPOSITE[relation], values[0], other)
            for relation, other in zip(relations, values[1:], strict=True)
        ]
        return any_of(parts) if is_list == wanted else negate(any_of(map(negate, parts)))


def _inputs_in(values: Sequence[Value]) -> Iterator[str]:
    """The names of the inputs that these values can be, before any arithmetic."""
    pending, seen = [own for own in values if own.is_raw], set()
    while pending:
        value = pending.pop()
        if isinstance(value, Input) and all(step[0] not in _ARITHMETIC.values() for step in value.steps):
            yield value.column.name
        elif isinstance(value, Choice) and value.is_raw and id(value) not in seen:
            seen.add(id(value))
            pending += value.yes, value.no


def _never_null(true: Condition, false: Condition) -> bool:
    return negate(true) is false


def _refuse_lateral(definition: Any, key: str, dialect: str) -> None:
    """DuckDB takes a name for an alias of the same SELECT if the table lacks it, which the text does not tell."""
    uses = (column.this for column in definition.find_all(exp.Column) if not column.is_star)
    if dialect == "duckdb" and all(key_of(name, dialect) != key for name in uses):
        raise NotModelledError(f"the name {spell(key)}, which may be an input or an alias of the same SELECT,")


def _has_options(node: Any) -> bool:
    return any(node.args.get(name) for name in ("decimals", "to"))


def _refuse_chain(node: Any) -> None:
    """The engines and the parser do not agree on which of two comparisons binds first."""
    if type(node.this) in _PREDICATES or type(node.this) is exp.Not or type(node.expression) in _CONDITIONS:
        raise NotModelledError("a comparison of a comparison, without parentheses,", line_of(node))
