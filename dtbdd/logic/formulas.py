"""Propositional formulas: their syntax, and the way to and from trees."""

import json
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from dtbdd.diagrams.circuit import Circuit
from dtbdd.diagrams.conversion import from_bdd, from_pyeda
from dtbdd.diagrams.proposition import Proposition
from dtbdd.errors import ParseError
from dtbdd.text import quoted
from dtbdd.trees.boolean import fold_truth
from dtbdd.trees.model import Model


class _Operator(IntEnum):
    """From the loosest to the tightest."""

    IFF = 1
    IMPLIES = 2
    OR = 3
    XOR = 4
    AND = 5
    NOT = 6


_SPELLINGS = {
    _Operator.IFF: ("<=>", "<->", "↔"),
    _Operator.IMPLIES: ("=>", "->", "→"),
    _Operator.OR: ("|", "||", "or", "∨"),
    _Operator.XOR: ("^", "xor", "⊕"),
    _Operator.AND: ("&", "&&", "and", "∧"),
    _Operator.NOT: ("~", "!", "not", "¬"),
}
_OPERATORS = {spelling: operator for operator, spellings in _SPELLINGS.items() for spelling in spellings}
_CONSTANTS = {"true": True, "false": False, "1": True, "0": False}
_NAME = re.compile(r"[^\W\d](?:[\w.]|-(?=\w))*+(?:\[[0-9]+(?:,[0-9]+)*\])?")
_TOKEN = re.compile(rf'(?:\s+|#[^\n]*)*+({_NAME.pattern}|\w+|"(?:[^"\\\n]|\\.)*+"|<[=-]>|[=-]>|&&|\|\||.|\Z)')

_Item = str | bool | _Operator


@dataclass(frozen=True, repr=False)
class Formula:
    """A propositional formula, accepted wherever a model is. `str(formula)` parses back."""

    _postfix: tuple[_Item, ...]

    @property
    def size(self) -> int:
        """The number of connectives."""
        return sum(isinstance(item, _Operator) for item in self._postfix)

    def __str__(self) -> str:
        done: list[tuple[Any, int]] = []  # Nested pieces of text, and how tightly they bind.
        for item in self._postfix:
            if not isinstance(item, _Operator):
                done.append((_spell(item), _Operator.NOT))
                continue
            # Brackets go round every inner connective but NOT, so that nobody needs the order of precedence.
            operands = [done.pop() for _ in range(1 if item is _Operator.NOT else 2)]
            right, *left = (text if binding is _Operator.NOT else ("(", text, ")") for text, binding in operands)
            symbol = _SPELLINGS[item][0]
            done.append(((*left, f" {symbol} " if left else symbol, right), item))
        return "".join(_flatten(done[0][0]))

    def __repr__(self) -> str:
        return f"<Formula: {self.size:,} connectives>"


def _flatten(nested: Any) -> list[Any]:
    flat, pending = [], [nested]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += reversed(item)
        else:
            flat.append(item)
    return flat


def _spell(atom: str | bool) -> str:
    if isinstance(atom, bool):
        return str(atom).lower()
    if _NAME.fullmatch(atom) and atom.lower() not in _OPERATORS and atom.lower() not in _CONSTANTS:
        return atom
    return quoted(atom)


def parse_formula(text: str) -> Formula:
    """Read a formula by operator precedence, on a stack of its own."""
    text = text.removeprefix("\ufeff")
    postfix: list[_Item] = []
    waiting: list[_Operator | None] = []  # None is an open bracket.
    brackets, wants_operand = 0, True

    def release(above: int) -> None:
        while waiting and (top := waiting[-1]) and top > above:
            postfix.append(top)
            waiting.pop()

    for match in _TOKEN.finditer(text):
        token = match[1]
        operator = _OPERATORS.get(token.lower())
        if wants_operand:
            if token == "(" or operator is _Operator.NOT:
                waiting.append(operator)
                brackets += token == "("
            else:
                postfix.append(_atom(match))
                wants_operand = False
        elif operator and operator is not _Operator.NOT:
            release(operator if operator is _Operator.IMPLIES else operator - 1)
            waiting.append(operator)
            wants_operand = True
        elif token == ")" and brackets:
            release(0)
            waiting.pop()
            brackets -= 1
        elif token or brackets:
            raise _unexpected(match, "an operator or " + ("')'" if brackets else "the end of the text"))
    release(0)
    return Formula(tuple(postfix))


def _atom(match: re.Match[str]) -> str | bool:
    token = match[1]
    if token.lower() in _CONSTANTS:
        return _CONSTANTS[token.lower()]
    if _NAME.fullmatch(token) and token.lower() not in _OPERATORS:
        return token
    if len(token) < 2 or token[0] != '"':
        raise _unexpected(match, "an attribute, true, false, '~' or '('")
    try:
        return json.loads(token, strict=False)
    except ValueError:
        raise ParseError.at(match.string, match.start(1), "bad escape in quotes; write a backslash as \\\\") from None


def _unexpected(match: re.Match[str], wanted: str) -> ParseError:
    found = repr(match[1][:40]) if match[1] else "the end of the text"
    cause = "this quote is never closed" if match[1] == '"' else f"expected {wanted}, found {found}"
    return ParseError.at(match.string, match.start(1), cause)


def formula_of(model: Model) -> Formula:
    """p(A, B) as (p & A) | (~p & B), unsimplified: 4n connectives for a tree of size n."""

    def branch(name: str, yes: Any, no: Any) -> Any:
        return name, yes, _Operator.AND, name, _Operator.NOT, no, _Operator.AND, _Operator.OR

    return Formula(tuple(_flatten(fold_truth(model, "a formula", bool, branch))))


def is_proposition(source: Any) -> bool:
    """Whether `source` is a `Formula`, or one of pyeda's or dd's objects."""
    return isinstance(source, Formula) or type(source).__module__.partition(".")[0] in ("pyeda", "dd")


def tree_of(proposition: Any) -> Proposition:
    """The model for anything that `is_proposition`."""
    if not isinstance(proposition, Formula):
        return (from_pyeda if type(proposition).__module__.startswith("pyeda") else from_bdd)(proposition)
    circuit = Circuit(item for item in proposition._postfix if isinstance(item, str))  # noqa: SLF001
    gates = {_Operator.AND: circuit.both, _Operator.OR: circuit.either, _Operator.XOR: circuit.differ}
    # A run such as a & b & c stays a list of wires until something else needs its value.
    done: list[tuple[_Operator, list[int]]] = []

    def pop() -> int:
        operator, wires = done.pop()
        return circuit.chain(gates[operator], wires)

    for item in proposition._postfix:  # noqa: SLF001
        if not isinstance(item, _Operator):
            wire = circuit.inputs[item] if isinstance(item, str) else int(item)
        elif item is _Operator.NOT:
            wire = pop() ^ 1
        elif item in gates:
            right = pop()
            if done[-1][0] is not item:
                done.append((item, [pop()]))
            done[-1][1].append(right)
            continue
        else:
            right, left = pop(), pop()
            wire = circuit.either(left ^ 1, right) if item is _Operator.IMPLIES else circuit.differ(left, right) ^ 1
        done.append((_Operator.AND, [wire]))
    return Proposition.of(circuit, pop(), "formula")
