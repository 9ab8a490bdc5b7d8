"""Expressions over ONNX operators. The writer turns one into nodes, and the reader looks for one in a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtbdd.space.arrays import Array

ML = "ai.onnx.ml"
ANY_RANK = -1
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


def op(name: str, *inputs: Operand | float | list[int], **attributes: Any) -> Term:
    """A standard operator. Python's numbers become constants of float64 or int64."""
    operands = (np.array(each) if isinstance(each, int | float | list) else each for each in inputs)
    return Term(name, tuple(operands), attributes)


def ml(name: str, *inputs: Operand) -> Term:
    """An operator of the domain for machine learning."""
    return Term(name, inputs, {}, ML)


def cast(x: Operand, dtype: type) -> Term:
    return op("Cast", x, to=_TYPE_CODES[dtype])
