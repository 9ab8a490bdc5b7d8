"""Variables and arrays. A branch on the inputs runs both its arms, and joins what they write."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dtbdd import limits
from dtbdd.formats.ports.code.form import Declared
from dtbdd.formats.ports.symbols.algebra import Algebra
from dtbdd.formats.ports.symbols.conditions import Both, Column, Condition, Test, both, either, negate
from dtbdd.formats.ports.symbols.scalars import NotModelledError, Type
from dtbdd.formats.ports.symbols.values import NULL, Choice, Constant, Input, Undefined, Value, new_site

T = TypeVar("T")
_SHIFTS = ("<", 0), (">", 63)
UNSET = Undefined("a variable that is not set for some inputs")


class Cell:
    """`born` numbers the arm in which it was made. Outside that arm it did not exist, so nothing is joined."""

    __slots__ = "born", "declared", "is_frozen", "value"

    def __init__(self, value: Any, declared: Declared | None, born: int) -> None:
        self.value, self.declared, self.born, self.is_frozen = value, declared, born, False


@dataclass(eq=False)
class Array:
    cells: list[Cell]
    type: Type | None = None
    born: int = 0
    is_frozen: bool = False
    fresh: Callable[[int], Any] | None = None  # An array of the caller's has as many elements as are used.


@dataclass(eq=False)
class Stream:
    """A zip or an enumerate. It reads each element of its lists only when that is asked for."""

    items: Iterator[Any]
    is_spent: bool = False  # Something has gone through it, or an earlier call may have.


@dataclass(eq=False)
class Record:
    """A class that holds data, with a cell per name; or a dict, with each key and value under the plain key."""

    entries: dict[Any, Any] = field(default_factory=dict)
    is_class: bool = False


class Memory:
    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._journal: dict[Cell, Any] = {}  # What the cells held that the current arm has written.
        self.arm = self._arms = 0
        self._path: list[tuple[Condition, bool]] = []

    def known(self, column: Column) -> Condition:
        """What the branches around the current arm say of one input."""
        found: Condition = True
        pending = [condition if holds else negate(condition) for condition, holds in self._path]
        while pending:
            self._algebra.spend()
            part = pending.pop()
            if isinstance(part, Both):
                pending += part.first, part.second
            elif isinstance(part, Test) and part.column is column:
                found = both(found, part)
        return found

    def require_unreachable(self, condition: Condition, what: str) -> None:
        """Refuse `what` if the branches around the current arm let `condition` hold."""
        if condition is False:
            return
        reached = self._algebra.choose(condition, Undefined(what, self._algebra.line), NULL)
        for around, holds in reversed(self._path):
            reached = self._algebra.choose(around if holds else negate(around), reached, NULL)
        self._algebra.tabulator.tree(reached)

    def narrowed(self, value: Choice) -> Value:
        """Without a last arm that is undefined, if the current branches rule it out."""
        if not isinstance(value.no, Undefined) or not isinstance(value.condition, Test):
            return value
        return value.yes if both(self.known(value.condition.column), negate(value.condition)) is False else value

    def spelt_out(self, value: Input) -> Value:
        """An integer input as a choice among constants, if the current branches leave it only a few."""
        algebra, known = self._algebra, self.known(value.column)
        outside = either(*(algebra.compare(side, value, Constant(end, value.type)) for side, end in _SHIFTS))
        if both(known, either(outside, algebra.missing(value))) is not False:
            return value
        found: Value = Constant(0, value.type)
        for number in range(1, _SHIFTS[1][1] + 1):
            constant = Constant(number, value.type)
            if both(known, is_it := algebra.compare("==", value, constant)) is not False:
                found = algebra.choose(is_it, constant, found)
        return found

    def cell(self, value: Any, declared: Declared | None = None) -> Cell:
        return Cell(value, declared, self.arm)

    def array(self, values: list[Any], kind: Type | None = None) -> Array:
        self._algebra.spend(len(values) // 4)
        declared = None if kind is None else Declared(kind)
        return Array([Cell(value, declared, self.arm) for value in values], kind, self.arm)

    def element(self, array: Array, position: int) -> Cell:
        if array.fresh is not None and position >= len(array.cells):
            limits.check(position, limits.OUTPUTS, "as a position in an array")
            declared = None if array.type is None else Declared(array.type)
            array.cells += [Cell(array.fresh(at), declared, 0) for at in range(len(array.cells), position + 1)]
        if not 0 <= position < len(array.cells):
            raise NotModelledError(f"position {position} in an array of {len(array.cells)}")
        return array.cells[position]

    def from_element(self, array: Any, position: int) -> Array:
        if not position and isinstance(array, Array):
            return array
        if not isinstance(array, Array) or array.fresh is not None or not 0 < position <= len(array.cells):
            raise NotModelledError("a pointer into the middle of the caller's array, or out of an array,")
        return Array(array.cells[position:], array.type, array.born, array.is_frozen)

    def write(self, cell: Cell, value: Any) -> None:
        if cell.is_frozen:
            raise NotModelledError("a write to what outlives the call, or to an array that has several names,")
        self._rewrite(cell, value)

    def freeze(self, thing: Any) -> None:
        if isinstance(thing, Cell) and not thing.is_frozen:
            thing.is_frozen = True
            self.freeze(thing.value)
        elif isinstance(thing, Array) and not thing.is_frozen:
            thing.is_frozen = True
            for cell in thing.cells:
                self.freeze(cell)
        elif isinstance(thing, Stream):
            thing.is_spent = True
        elif isinstance(thing, Record):
            for entry in thing.entries.values():
                self.freeze(entry if thing.is_class else entry[1])

    def branch(
        self, condition: Condition, yes: Callable[[], T], no: Callable[[], T], site: int | None = None
    ) -> tuple[T, T, int]:
        """What each arm gives, and the branch's site."""
        site, line = new_site() if site is None else site, self._algebra.line
        self._path.append((condition, True))
        first, in_yes = self._apart(yes)
        self._path[-1] = condition, False
        second, in_no = self._apart(no)
        self._path.pop()
        self._algebra.line = line
        changed = in_yes if in_yes.keys() >= in_no.keys() else in_yes | in_no
        arrays = []
        for cell in changed:
            arms = in_yes.get(cell, cell.value), in_no.get(cell, cell.value)
            if isinstance(arms[0], Array):
                arrays.append((cell, arms))  # Their elements have to be joined first.
            else:
                self._rewrite(cell, self.join(condition, arms[0], arms[1], site))
        for cell, arms in arrays:
            self._rewrite(cell, self.join(condition, arms[0], arms[1], site))
        return first, second, site

    def _rewrite(self, cell: Cell, value: Any) -> None:
        if cell.born < self.arm and cell not in self._journal:
            self._journal[cell] = cell.value
        cell.value = value

    def _apart(self, arm: Callable[[], T]) -> tuple[T, dict[Cell, Any]]:
        """Run an arm and undo it. Gives what it wrote."""
        outer = self._journal, self.arm
        self._arms += 1
        self._journal, self.arm = {}, self._arms
        result, journal = arm(), self._journal
        self._journal, self.arm = outer
        for cell, before in journal.items():
            journal[cell], cell.value = cell.value, before
        return result, journal

    def join(self, condition: Condition, yes: Any, no: Any, site: int) -> Any:
        if yes is no or condition is True:
            return yes
        if condition is False:
            return no
        if isinstance(yes, Value) and isinstance(no, Value):
            return self._algebra.choose(condition, yes, no, site)
        if not (isinstance(yes, Array) and isinstance(no, Array)) or yes.fresh or no.fresh:
            return Undefined("a choice between things that are not both numbers, or both arrays,", self._algebra.line)
        if len(yes.cells) != len(no.cells) or yes.type is not no.type:
            return Undefined("a choice between arrays of different lengths", self._algebra.line)
        # The result stands for either array, so a write to one of the three could not be followed.
        pairs = zip(yes.cells, no.cells, strict=True)
        joined = self.array(
            [self.join(condition, first.value, second.value, site) for first, second in pairs], yes.type
        )
        for array in yes, no, joined:
            self.freeze(array)
        return joined

    def select(self, position: Value, then: Callable[[Any], Any]) -> Any:
        """`then` of each number that `position` can be, as a branch on the inputs."""
        if isinstance(position, Constant):
            return then(position.value)
        tree = self._algebra.tabulator.tree(position)
        if not isinstance(tree, Choice):
            return self.select(tree, then)
        self._algebra.spend()
        self._algebra.line = tree.line
        yes, no, site = self.branch(
            tree.condition, lambda: self.select(tree.yes, then), lambda: self.select(tree.no, then), tree.site
        )
        return self.join(tree.condition, yes, no, site)
