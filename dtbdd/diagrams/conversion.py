"""Boolean trees to and from pyeda's functions and dd's BDDs."""

import re
from typing import Any

from dtbdd.diagrams.circuit import FALSE, TRUE, Circuit
from dtbdd.errors import LimitError, UnsupportedError, UsageError, require
from dtbdd.trees.boolean import boolean_tree, fold_truth, preorder
from dtbdd.trees.model import Model
from dtbdd.trees.stackless import Call, finish
from dtbdd.trees.tree import Tree

_INDEXED = re.compile(r"(.+)\[((?:0|[1-9][0-9]{0,8})(?:,(?:0|[1-9][0-9]{0,8}))*)\]")


def to_pyeda(model: Model) -> Any:
    """The tree as a pyeda expression. An attribute such as x[0] becomes that indexed variable."""
    eda = require("pyeda.boolalg.expr", "converting to pyeda", "dtbdd[eda]")

    def branch(name: str, yes: Any, no: Any) -> Any:
        match = _INDEXED.fullmatch(name)
        indices = tuple(map(int, match[2].split(","))) if match else None
        # pyeda prints the innermost name last, and stores it first.
        variable = eda.exprvar(tuple(reversed((match[1] if match else name).split("."))), indices)
        return eda.Or(eda.And(variable, yes), eda.And(~variable, no))

    return fold_truth(model, "a pyeda expression", eda.expr, branch)


def from_pyeda(function: Any) -> Tree:
    """The tree of a pyeda expression, BDD or truth table."""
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
        return circuit.tree(finish(_expression(circuit, inputs, function, {})), "pyeda")
    wires = {bdd.BDDNODEZERO: FALSE, bdd.BDDNODEONE: TRUE}
    for node in function.dfs_postorder():
        if node not in wires:
            wires[node] = circuit.choice(inputs[node.root], wires[node.hi], wires[node.lo])
    return circuit.tree(wires[function.node], "pyeda")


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


def to_bdd(model: Model, manager: Any = None) -> Any:
    """The tree as a BDD in `manager`, which gets the attributes that it lacks, or in a new manager."""
    tree = boolean_tree(model, "a BDD")
    if manager is None:
        try:
            from dd.cudd import BDD
        except ImportError:
            from dd.autoref import BDD
        manager = BDD()
    elif type(manager).__name__ != "BDD":
        raise UsageError(f"manager must be one of dd's BDD managers, not {type(manager).__name__}")
    manager.declare(*dict.fromkeys(node for node in preorder(tree, "a BDD") if isinstance(node, str)))
    try:
        return fold_truth(
            tree,
            "a BDD",
            lambda value: manager.true if value else manager.false,
            lambda name, yes, no: manager.ite(manager.var(name), yes, no),
        )
    except RecursionError:
        raise LimitError("the tree has too many attributes for dd.autoref; use a dd.cudd manager") from None


def from_bdd(function: Any) -> Tree:
    """The tree of one of dd's BDDs, in its manager's variable order."""
    if type(function).__name__ != "Function" or type(getattr(function, "bdd", None)).__name__ != "BDD":
        raise UnsupportedError(f"{type(function).__module__}.{type(function).__name__} is not a function in a BDD")
    # A complemented edge shares its node's children, so the walk is over plain nodes only.
    nodes: dict[int, tuple[str, int, int]] = {}
    known = {int(function.bdd.true): TRUE}

    def number(edge: Any) -> Call[int]:
        plain = ~edge if edge.negated else edge
        if int(plain) not in known:
            yes, no = (yield number(plain.high)), (yield number(plain.low))
            known[int(plain)] = 2 * len(known)
            nodes[known[int(plain)]] = plain.var, yes, no
        return known[int(plain)] ^ edge.negated

    root = finish(number(function))
    circuit = Circuit(sorted({name for name, _, _ in nodes.values()}, key=function.bdd.level_of_var))
    wires = {FALSE: FALSE, TRUE: TRUE}
    for node, (name, yes, no) in nodes.items():
        wires[node] = circuit.choice(circuit.inputs[name], wires[yes], wires[no])
        wires[node ^ 1] = wires[node] ^ 1
    return circuit.tree(wires[root], "dd")
