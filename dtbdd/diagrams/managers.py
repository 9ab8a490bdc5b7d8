"""One small face for three BDD packages: CUDD and the pure-Python back end of dd, and pyeda.

Their operations cannot be interrupted and recurse once per variable, so use them inside a worker process.
"""

import importlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from dtbdd.diagrams.circuit import Netlist
from dtbdd.errors import LimitError, require

Function = Any
"""A Boolean function in some package's own type."""

_OPERATIONS_PER_COUNT = 128
_BYTES_PER_NODE = 256
_BASE_BYTES = 2**24
_BYTES_PER_VARIABLE = 2**12


class TooLargeError(LimitError):
    """A diagram has outgrown its node budget."""

    def __init__(self, most_nodes: int) -> None:
        super().__init__(f"the BDD needs more than {most_nodes:,} nodes")


class Manager:
    """Functions of numbered variables, 0 on top. Operations raise `TooLargeError` soon after passing `most_nodes`."""

    true: Function
    false: Function
    variables: list[Function]
    check: Callable[[], None] = staticmethod(lambda: None)  # Called between operations, and may raise.

    def ite(self, condition: Function, then: Function, otherwise: Function) -> Function:
        raise NotImplementedError

    def satisfy(self, function: Function) -> set[int] | None:
        """The variables that are true in some solution, or None if there is none."""
        raise NotImplementedError

    def negate(self, function: Function) -> Function:
        return self.ite(function, self.false, self.true)

    def all(self, functions: Sequence[Function]) -> Function:
        result = self.true
        for function in functions:
            result = self.ite(function, result, self.false)
        return result

    def any(self, functions: Sequence[Function]) -> Function:
        result = self.false
        for function in functions:
            result = self.ite(function, self.true, result)
        return result

    def build(self, netlist: Netlist, wires: Sequence[int], inputs: Sequence[Function]) -> list[Function]:
        """The functions on a circuit's `wires`."""
        ite, negate, false = self.ite, self.negate, self.false
        return netlist.fold(
            wires, false, inputs, negate, lambda a, b: ite(a, b, false), lambda a, b: ite(a, negate(b), b)
        )

    def count(self, counter: Sequence[Function], functions: Sequence[Function]) -> list[Function]:
        """Add `functions` to a counter, whose entry k holds where more than k do."""
        for function in functions:
            steps = zip([self.true, *counter], [*counter, self.false], strict=True)
            counter = [self.ite(function, one_fewer, as_many) for one_fewer, as_many in steps]
        return list(counter)


class DdManager(Manager):
    """`bdd` is dd's own manager, in which variable k is called vk. It runs on CUDD if that is wanted and imports."""

    def __init__(self, variables: int, most_nodes: int, cudd: bool = True, sift: bool = False) -> None:
        self._most_nodes, self._operations = most_nodes, 0
        try:
            package = importlib.import_module("dd.cudd") if cudd else None
        except ImportError:
            package = None
        self._interval = 1 if package is None else _OPERATIONS_PER_COUNT  # CUDD scans its table to count.
        if package is None:
            self.bdd = require("dd.autoref", "the bdd engine", "dd").BDD()
        else:
            self.bdd = package.BDD(memory_estimate=2**28, initial_cache_size=2**12)
            # Nodes are counted between operations only. This stops one that explodes on its own.
            self.bdd.configure(max_memory=_BASE_BYTES + _BYTES_PER_NODE * most_nodes + _BYTES_PER_VARIABLE * variables)
        self.bdd.configure(reordering=sift)
        self._levels = {f"v{level}": level for level in range(variables)}
        self.bdd.declare(*self._levels)
        self.true, self.false = self.bdd.true, self.bdd.false
        self.variables = [self.bdd.var(name) for name in self._levels]

    def ite(self, condition: Function, then: Function, otherwise: Function) -> Function:
        self._operations += 1
        self.check()
        if self._operations % self._interval == 0 and len(self.bdd) > self._most_nodes:
            raise TooLargeError(self._most_nodes)
        try:
            return self.bdd.ite(condition, then, otherwise)
        except ValueError as error:
            if "NULL" not in str(error):  # How dd reports that CUDD is out of memory.
                raise
            raise TooLargeError(self._most_nodes) from None

    def satisfy(self, function: Function) -> set[int] | None:
        if function == self.false:
            return None
        return {self._levels[name] for name, value in self.bdd.pick(function).items() if value}


class UsersManager(DdManager):
    """One of dd's managers that outlives the call, in this process. Nodes that it has already are not charged."""

    def __init__(self, bdd: Any, most_nodes: int, check: Callable[[], None]) -> None:
        self.bdd, self.true, self.false, self.check = bdd, bdd.true, bdd.false, check
        self._most_nodes, self._before, self._next_count = most_nodes, len(bdd), 0.0

    def ite(self, condition: Function, then: Function, otherwise: Function) -> Function:
        self.check()
        result = self.bdd.ite(condition, then, otherwise)
        if (start := time.perf_counter()) >= self._next_count:
            self.count_nodes()
            self._next_count = start + 10 * (time.perf_counter() - start)  # Counting takes a tenth of the time.
        return result

    def count_nodes(self) -> None:
        if len(self.bdd) - self._before > self._most_nodes and hasattr(self.bdd, "collect_garbage"):
            self.bdd.collect_garbage()
        if len(self.bdd) - self._before > self._most_nodes:
            raise TooLargeError(self._most_nodes)


class PyedaManager(Manager):
    """pyeda has one global table, ordered by when each variable was first named. Its budget is per function."""

    def __init__(self, variables: int, most_nodes: int) -> None:
        self._package = require("pyeda.boolalg.bdd", "the pyeda engine", "dtbdd[eda]")
        self._most_nodes = most_nodes
        self.true, self.false = self._package.BDDONE, self._package.BDDZERO
        self.variables = [self._package.bddvar("dtbdd", level) for level in range(variables)]

    def ite(self, condition: Function, then: Function, otherwise: Function) -> Function:
        result = self._package.ite(condition, then, otherwise)
        if sum(1 for _ in result.dfs_preorder()) > self._most_nodes:
            raise TooLargeError(self._most_nodes)
        return result

    def satisfy(self, function: Function) -> set[int] | None:
        solution = function.satisfy_one()
        return None if solution is None else {variable.indices[0] for variable, value in solution.items() if value}


ManagerFactory = Callable[[int, int], Manager]
"""Makes a manager from the number of variables and the node budget."""
