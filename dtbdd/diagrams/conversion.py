"""Circuits to and from pyeda's functions and dd's BDDs."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit, Netlist
from dtbdd.diagrams.managers import UsersManager
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import LimitError, UnsupportedError, UsageError, require
from dtbdd.trees.stackless import Call, finish

_INDEXED = re.compile(r"(.+)\[((?:0|[1-9][0-9]{0,8})(?:,(?:0|[1-9][0-9]{0,8}))*)\]")


def pyeda_variable(name: str) -> Any:
    """A name such as x[0] becomes that indexed variable."""
    eda, match = require("pyeda.boolalg.expr", "converting to pyeda", "dtbdd[eda]"), _INDEXED.fullmatch(name)
    indices = tuple(map(int, match[2].split(","))) if match else None
    # pyeda prints the innermost name last, and stores it first.
    return eda.exprvar(tuple(reversed((match[1] if match else name).split("."))), indices)


def to_pyeda(netlist: Netlist, wires: Sequence[int]) -> list[Any]:
    """An expression per wire. Each part is built beside its negation, so that only variables are negated."""
    eda = require("pyeda.boolalg.expr", "converting to pyeda", "dtbdd[eda]")
    pairs = netlist.fold(
        wires,
        (eda.expr(False), eda.expr(True)),
        [(variable, ~variable) for variable in map(pyeda_variable, netlist.names)],
        lambda a: (a[1], a[0]),
        lambda a, b: (eda.And(a[0], b[0]), eda.Or(a[1], b[1])),
        lambda a, b: (eda.Xor(a[0], b[0]), eda.Xor(a[1], b[0])),
    )
    return [expression for expression, _ in pairs]


def from_pyeda(function: Any) -> Proposition:
    """A pyeda expression, BDD or truth table as a model."""
    from pyeda.boolalg import bdd, expr, table

    if isinstance(function, table.TruthTable):
        if any(entry not in (table.PC_ZERO, table.PC_ONE) for entry in function.pcdata):
            raise UnsupportedError("a truth table with don't-care entries is not one function")
        function = table.truthtable2expr(function)
    if not isinstance(function, expr.Expression | bdd.BinaryDecisionDiagram):
        raise UnsupportedError(f"pyeda's {type(function).__name__} is not an expression, a BDD or a truth table")
    circuit = Circuit(map(str, function.inputs))
    inputs = {variable.uniqid: circuit.inputs[str(variable)] for variable in function.inputs}
    if isinstance(function, expr.Expression):
        return Proposition.of(circuit, finish(_expression(circuit, inputs, function, {})), "pyeda")
    wires = {bdd.BDDNODEZERO: FALSE, bdd.BDDNODEONE: TRUE}
    for node in function.dfs_postorder():
        if node not in wires:
            wires[node] = circuit.choice(inputs[node.root], wires[node.hi], wires[node.lo])
    return Proposition.of(circuit, wires[function.node], "pyeda")


def _expression(circuit: Circuit, inputs: dict[int, int], expression: Any, known: dict[int, int]) -> Call[int]:
    if expression.is_zero() or expression.is_one():
        return int(expression.is_one())
    if expression.ASTOP == "lit":
        return inputs[abs(expression.uniqid)] ^ (expression.uniqid < 0)
    key = expression.node.id()
    if key not in known:
        operands = []
        for operand in expression.xs:
            operands.append((yield _expression(circuit, inputs, operand, known)))
        known[key] = _operator(circuit, expression.ASTOP, operands)
    return known[key]


def _operator(circuit: Circuit, name: str, operands: list[int]) -> int:
    match name:
        case "not":
            return operands[0] ^ 1
        case "and" | "or" | "xor":
            return circuit.chain({"and": circuit.both, "or": circuit.either, "xor": circuit.differ}[name], operands)
        case "eq":
            return circuit.chain(circuit.both, [circuit.differ(operands[0], other) ^ 1 for other in operands])
        case "impl":
            return circuit.either(operands[0] ^ 1, operands[1])
        case "ite":
            return circuit.choice(*operands)
    raise UnsupportedError(f"pyeda's operator {name} is not supported")


def new_manager(reordering: bool) -> Any:
    """One of dd's, on CUDD where that imports."""
    try:
        from dd.cudd import BDD
    except ImportError:
        from dd.autoref import BDD
    manager = BDD()
    if not reordering:
        manager.configure(reordering=False)
    return manager


def to_bdd(
    netlist: Netlist, wires: Sequence[int], bdd: Any, order: Sequence[str], most_nodes: int, check: Callable[[], None]
) -> list[Any]:
    """A BDD per wire in `bdd`, which gets the variables that it lacks, in `order`."""
    if type(bdd).__name__ != "BDD" or not hasattr(bdd, "true"):
        raise UsageError(f"manager must be one of dd's BDD managers, not {type(bdd).__name__}")
    bdd.declare(*order)
    manager = UsersManager(bdd, most_nodes, check)
    try:
        functions = manager.build(netlist, wires, [bdd.var(name) for name in netlist.names])
    except RecursionError:
        raise LimitError("the model has too many variables for dd.autoref; use a dd.cudd manager") from None
    manager.count_nodes()
    return functions


def numbered_nodes(functions: Iterable[Any]) -> tuple[list[tuple[str, int, int]], list[int]]:
    """The nodes 2, 3, ... of dd's BDDs, children first, and the roots. Node 1 is true, and a minus negates."""
    nodes: list[tuple[str, int, int]] = []
    known: dict[int, int] = {}

    def number(edge: Any) -> Call[int]:
        plain = ~edge if edge.negated else edge  # A complemented edge shares its node's children.
        if plain.var is not None and int(plain) not in known:
            nodes.append((plain.var, (yield number(plain.high)), (yield number(plain.low))))
            known[int(plain)] = len(nodes) + 1
        return known.get(int(plain), 1) * (-1 if edge.negated else 1)

    roots = [finish(number(function)) for function in functions]
    return nodes, roots


def from_nodes(
    order: Iterable[str], nodes: Iterable[tuple[str, int, int] | bool], root: int, source: str
) -> Proposition:
    """The function of the nodes 1, 2, ..., each a constant, or a variable and the numbers of two earlier nodes."""
    circuit, wires = Circuit(order), [FALSE]

    def wire(edge: int) -> int:
        return wires[abs(edge)] ^ (edge < 0)

    for node in nodes:
        wires.append(
            int(node) if isinstance(node, bool) else circuit.choice(circuit.inputs[node[0]], *map(wire, node[1:]))
        )
    return Proposition.of(circuit, wire(root), source)


def from_bdd(function: Any) -> Proposition:
    """One of dd's BDDs as a model, in its manager's variable order."""
    if type(function).__name__ != "Function" or type(getattr(function, "bdd", None)).__name__ != "BDD":
        raise UnsupportedError(f"{type(function).__module__}.{type(function).__name__} is not a function in a BDD")
    nodes, (root,) = numbered_nodes([function])
    order = sorted({name for name, _, _ in nodes}, key=function.bdd.level_of_var)
    return from_nodes(order, [True, *nodes], root, "dd")
