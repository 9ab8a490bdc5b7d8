"""Find expressions in a graph, from a tensor back to what it is computed from."""

from typing import Any

import numpy as np

from dtbdd.formats.onnx.expressions import ANY_RANK, Hole, Operand, Term
from dtbdd.formats.onnx.graph import Graph, Node
from dtbdd.space.arrays import Array

Found = dict[Hole | Term, str]
"""The tensor at each part of a pattern."""

_DEFAULTS = {"keepdims": 1}  # Other attributes that patterns name default to 0.


class MismatchError(Exception):
    """The graph is not of the form that was looked for."""


def need(holds: Any) -> None:
    if not holds:
        raise MismatchError


class Matcher:
    """Raises MismatchError for a graph in which two tensors have one name.

    Our own graphs must match to the letter. Exporters vary, so with `loose` an Identity node is passed over, only
    the attributes that a pattern names count, and a number may have any type and be a list or a table of one entry.
    """

    def __init__(self, graph: Graph, loose: bool = False) -> None:
        self.graph, self._loose = graph, loose
        self.makers = {name: node for node in graph.nodes for name in node.outputs if name}
        names = [name for node in graph.nodes for name in node.outputs if name]
        names += [*graph.constants, *(entry.name for entry in graph.inputs)]
        need(len(set(names)) == len(names))

    def source(self, name: str) -> str:
        """The tensor that `name` stands for."""
        if not self._loose:
            return name
        for _ in self.graph.nodes:  # The nodes may form a cycle.
            node = self.makers.get(name)
            if node is None or (node.key, len(node.inputs)) != (("", "Identity"), 1):
                break
            name = node.inputs[0]
        return name

    def op(self, name: str) -> str:
        """The operator that makes a tensor, or "" for an input or a constant."""
        node = self.makers.get(self.source(name))
        return "" if node is None else node.op

    def node(self, name: str) -> Node:
        need(self.op(name))
        return self.makers[self.source(name)]

    def constant(self, name: str) -> Array:
        need(self.source(name) in self.graph.constants)
        return self.graph.constants[self.source(name)]

    def number(self, name: str) -> float:
        need(_is_number(self.constant(name)))
        return float(self.constant(name).item())

    def inputs(self, name: str, op: str, **attributes: int) -> list[str]:
        """The inputs of the standard operator that makes a tensor, for one that takes any number of them."""
        node = self.node(name)
        need(node.key == ("", op) and node.inputs and self._has(node, attributes))
        return [self.source(given) for given in node.inputs]

    def need(self, pattern: Operand, name: str) -> Found:
        found = self.match(pattern, name)
        if found is None:
            raise MismatchError
        return found

    def match(self, pattern: Operand, name: str) -> Found | None:
        """The tensor at each part of `pattern`, if the tensor `name` is computed in just that way."""
        found: Found = {}
        pending = [(pattern, name)]
        while pending:
            part, name = pending.pop()
            name = self.source(name)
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
            if node is None or node.key != (part.domain, part.op) or len(node.inputs) != len(part.inputs):
                return False
            return self._has(node, dict(part.attributes))
        constant = self.graph.constants.get(name)
        if isinstance(part, Hole) and part.rank is None:
            return constant is None
        if constant is None:
            return False
        return self._fills(part, constant) if isinstance(part, Hole) else self._equals(np.asarray(part), constant)

    def _has(self, node: Node, attributes: dict[str, Any]) -> bool:
        names = attributes if self._loose else node.attribute_names
        return {name: node.integer(name, _DEFAULTS.get(name, 0)) for name in names} == attributes

    def _fills(self, hole: Hole, constant: Array) -> bool:
        if self._loose and hole.rank == 0:
            return _is_number(constant)
        return hole.rank in (ANY_RANK, constant.ndim) and (hole.dtype is None or constant.dtype == hole.dtype)

    def _equals(self, wanted: Array, constant: Array) -> bool:
        if not self._loose:
            return constant.dtype == wanted.dtype and np.array_equal(constant, wanted)
        if wanted.ndim == 0:
            return _is_number(constant) and bool(constant.item() == wanted.item())
        return bool(constant.tolist() == wanted.tolist())


def _is_number(constant: Array) -> bool:
    if constant.size != 1 or constant.ndim > 2 or constant.dtype.kind not in "fi":
        return False
    return bool(np.isfinite(constant).all())
