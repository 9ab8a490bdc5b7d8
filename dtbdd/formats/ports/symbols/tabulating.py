"""Any value that is not raw as one tree, by following each path with what is known on it."""

from collections.abc import Callable
from typing import Any

from dtbdd import limits
from dtbdd.formats.ports.symbols.conditions import Both, Column, Condition, Not, Order, Test, both, negate
from dtbdd.formats.ports.symbols.scalars import NotModelledError, fold, related
from dtbdd.formats.ports.symbols.values import Choice, Constant, Operation, Undefined, Value
from dtbdd.space.values import spell

Then = Callable[[Constant], Any]


class TooManyPathsError(NotModelledError):
    pass


class Tabulator:
    """All its work together takes at most `steps`."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self._known: dict[Column, Test] = {}

    def tree(self, value: Value) -> Value:
        return value if value.size else self.spread(value, lambda leaf: leaf)

    def spread(self, value: Value, then: Then, join: Callable[..., Any] | None = None) -> Any:
        """`then` of each constant that `value` can be, joined along the tests that lead there."""
        self._join, self._known = join or _joined, {}
        self._floor = max(self.steps - limits.PORT_EXPANSION_STEPS, 0)
        return self._walk(value, then)

    def known(self, column: Column) -> Test | None:
        """Inside `then`: all that the path says of an input."""
        return self._known.get(column)

    def _walk(self, value: Value, then: Then) -> Any:
        self._step()
        while isinstance(value, Choice):
            status = self._status(value.condition)
            if status is None:
                return self._fork(value, then)
            value = value.yes if status else value.no
        if isinstance(value, Constant):
            return then(value)
        if isinstance(value, Operation):
            return self._operate(value, (), then)
        if isinstance(value, Undefined):
            raise value.refusal()
        assert isinstance(value.column, Column)
        raise NotModelledError(f"a result that follows {spell(value.column.name)} itself, and not tests on it,")

    def _fork(self, value: Choice, then: Then) -> Any:
        return self._decide(
            value.condition, value, lambda: self._walk(value.yes, then), lambda: self._walk(value.no, then)
        )

    def _operate(self, value: Operation, done: tuple[Any, ...], then: Then) -> Any:
        if len(done) < len(value.operands):
            return self._walk(value.operands[len(done)], lambda leaf: self._operate(value, (*done, leaf.value), then))
        try:
            result = fold(value.name, value.type, *done)
        except NotModelledError as error:
            raise NotModelledError(str(error), value.line) from None
        return then(Constant(result, value.type))

    def _decide(self, condition: Condition, origin: Choice, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        status = self._status(condition)
        if status is not None:
            return yes() if status else no()
        if isinstance(condition, Not):
            return self._decide(condition.inner, origin, no, yes)
        if isinstance(condition, Both):
            second = condition.second
            return self._decide(condition.first, origin, lambda: self._decide(second, origin, yes, no), no)
        if isinstance(condition, Order):
            return self._order(condition, yes, no)
        assert isinstance(condition, Test)
        column, arms = condition.column, []
        before = self._known.get(column)
        for test, arm in (condition, yes), (negate(condition), no):
            narrowed = test if before is None else both(before, test)
            assert isinstance(narrowed, Test)
            self._known[column] = narrowed
            arms.append(arm())
        if before is None:
            del self._known[column]
        else:
            self._known[column] = before
        return self._join(condition, arms[0], arms[1], origin.line, origin.site)

    def _order(self, order: Order, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        def with_left(left: Constant) -> Any:
            return self._walk(
                order.right, lambda right: yes() if related(order.relation, left.value, right.value) else no()
            )

        return self._walk(order.left, with_left)

    def _status(self, condition: Condition) -> bool | None:
        """None if the path leaves it open, or if that takes more than a look."""
        self._step()
        if isinstance(condition, Test):
            known = self._known.get(condition.column)
            if known is None:
                return None
            common = both(known, condition)
            if common is False:
                return False
            return True if common is known else None
        if isinstance(condition, Both):
            first = self._status(condition.first)
            if first is False:
                return False
            second = self._status(condition.second)
            return second if first or second is False else None
        if isinstance(condition, Not):
            inner = self._status(condition.inner)
            return None if inner is None else not inner
        return condition if isinstance(condition, bool) else None

    def _step(self) -> None:
        self.steps -= 1
        if self.steps < self._floor:
            raise TooManyPathsError("a result that is no sum of trees, and has too many paths to be one tree,")


def _joined(test: Test, yes: Value, no: Value, line: int, site: int) -> Value:
    if isinstance(yes, Constant) and isinstance(no, Constant) and yes.value == no.value and yes.type is no.type:
        return yes
    return Choice(test, yes, no, line, site)
