"""Expressions over ONNX operators. The writer turns one into nodes, and the reader looks for one in a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.formats.onnx.graph import Graph
from dtbdd.space.arrays import Array

ML = "ai.onnx.ml"
_TYPE_CODES: dict[Any, int] = {np.float32: 1, np.int32: 6, np.int64: 7, np.float64: 11}


@dataclass(frozen=True, eq=False)
class Hole:
    """Any tensor; or with `rank`, any constant with so many axes and of the type `dtype`, if that is given."""

    rank: int | None = None
    dtype: type | None = np.float64


@dataclass(frozen=True, eq=False)
class Term:
    op: str
    inputs: tuple["Operand", ...]
    attributes: Mapping[str, Any]
    domain: str = ""
    name: str = ""  # For its output, where people may look for it.


Operand = Term | Hole | Array | str
"""A string is an input of the graph."""
Found = dict[Hole | Term, str]


def op(name: str, *inputs: Operand | float | list[int], **attributes: Any) -> Term:
    """A standard operator. Python's numbers become constants of float64 or int64."""
    operands = (np.array(each) if isinstance(each, int | float | list) else each for each in inputs)
    return Term(name, tuple(operands), attributes)


def cast(x: Operand, dtype: type) -> Term:
    return op("Cast", x, to=_TYPE_CODES[dtype])


class Matcher:
    """Finds terms in a graph whose tensors have distinct names."""

    def __init__(self, graph: Graph) -> None:
        self.constants = graph.constants
        self.makers = {name: node for node in graph.nodes for name in node.outputs}

    def match(self, pattern: Operand, name: str) -> Found | None:
        """The tensor at each part of `pattern`, if the tensor `name` is computed in just that way."""
        found: Found = {}
        pending = [(pattern, name)]
        while pending:
            part, name = pending.pop()
            if isinstance(part, Term | Hole) and part in found:
                if found[part] != name:
                    return None
                continue
            if not self._fits(part, name):
                return None
            if isinstance(part, Term | Hole):
                found[part] = name
            if isinstance(part, Term):
                pending += zip(part.inputs, self.makers[name].inputs, strict=True)
        return found

    def _fits(self, part: Operand, name: str) -> bool:
        if isinstance(part, Term):
            node = self.makers.get(name)
            if node is None or (node.domain, node.op, len(node.inputs)) != (part.domain, part.op, len(part.inputs)):
                return False
            return {key: node.integer(key) for key in node.attribute_names} == part.attributes
        constant = self.constants.get(name)
        if isinstance(part, Hole):
            if part.rank is None or constant is None:
                return part.rank is None and constant is None
            return constant.ndim == part.rank and (part.dtype is None or constant.dtype == part.dtype)
        return constant is not None and constant.dtype == np.asarray(part).dtype and np.array_equal(constant, part)
