"""The parts of an ONNX file that decide what it computes: inputs, constants, nodes and outputs."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.onnx.message import Message
from dtbdd.formats.unread import CORE_ML
from dtbdd.space.arrays import Array
from dtbdd.space.values import spell

PRODUCER = "dtbdd"
FEATURE_NAMES = "feature_names"  # The key of the metadata in which our graphs name their columns, as JSON.
_DTYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 8: "O", 9: "?", 11: "f8", 12: "u4", 13: "u8"}
_NO_ATTRIBUTE = Message(b"", 0, 0)
_CORE_ML_FIELDS = 200  # A Core ML file starts as ONNX does, but keeps its model in a field from this number up.


def element_type(code: int) -> np.dtype:
    if code not in _DTYPES:
        name = {10: "float16", 16: "bfloat16"}.get(code, f"number {code}")
        raise UnsupportedError(f"the ONNX element type {name} is not modelled; export with float or double")
    return np.dtype(_DTYPES[code])


def _tensor(message: Message) -> Array:
    if message.integer(14):
        raise UnsupportedError("tensors in external files are not read; save the model as one file")
    dtype, shape = element_type(message.integer(2)), message.integers(1).tolist()
    if dtype.kind == "O":
        values = np.array(message.texts(6), dtype=object)
    elif 9 in message:
        raw = message.blobs(9)[-1]
        values = np.frombuffer(raw, dtype.newbyteorder("<"), len(raw) // dtype.itemsize)
    elif dtype.kind == "f":
        values = message.floats(4 if dtype.itemsize == 4 else 10, dtype.itemsize)
    elif dtype in (np.uint32, np.uint64):
        values = message.integers(11)
    else:
        values = message.integers(7 if dtype.itemsize == 8 else 5)
    if len(shape) > 8 or not all(0 <= size < 2**31 for size in shape) or math.prod(shape) != len(values):
        raise InputError(f"the tensor {spell(message.text(8))} does not hold as many values as its shape says")
    return values.astype(dtype).reshape(shape if len(values) else 0)


class Node:
    """One operator. An absent attribute reads as its default, or as an empty list."""

    def __init__(self, message: Message, versions: dict[str, int]) -> None:
        self.inputs, self.outputs = message.texts(1), message.texts(2)
        self.name, self.op, self.domain = message.text(3), message.text(4), message.text(7)
        self.version = versions.get(self.domain, 1)  # Of its domain's operator set.
        attributes = message.messages(5)
        self._attributes = {attribute.text(1): attribute for attribute in attributes}
        if len(self._attributes) < len(attributes):
            raise InputError(f"{self}: an attribute is given twice")

    @property
    def key(self) -> tuple[str, str]:
        """Its domain and operator. The standard domain has two names."""
        return "" if self.domain == "ai.onnx" else self.domain, self.op

    def __str__(self) -> str:
        return f"the {spell(self.op)} node" + (f" {spell(self.name)}" if self.name else "")

    def __contains__(self, name: str) -> bool:
        return name in self._attributes

    @property
    def attribute_names(self) -> list[str]:
        return list(self._attributes)

    def _get(self, name: str) -> Message:
        return self._attributes.get(name, _NO_ATTRIBUTE)

    def integer(self, name: str, default: int = 0) -> int:
        return self._get(name).integer(3) if name in self else default

    def number(self, name: str) -> float:
        return float(self._get(name).floats(2)[-1:].sum())

    def text(self, name: str, default: str) -> str:
        return self._get(name).text(4, default)

    def integers(self, name: str) -> Array:
        return self._get(name).integers(8)

    def floats(self, name: str) -> Array:
        return self._get(name).floats(7)

    def texts(self, name: str) -> list[str]:
        return self._get(name).texts(9)

    def codes(self, name: str, words: tuple[str, ...]) -> Array:
        return self._get(name).codes(9, words)

    def tensor(self, name: str) -> Array:
        return _tensor(self._get(name).message(5)) if name in self else np.empty(0)


class Input(NamedTuple):
    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where the file leaves a size open.


@dataclass(frozen=True)
class Graph:
    inputs: list[Input]
    constants: dict[str, Array]
    nodes: list[Node]
    outputs: list[str]
    producer: str
    metadata: dict[str, str]

    @property
    def is_ours(self) -> bool:
        return self.producer == PRODUCER

    def up_to(self, names: list[str]) -> "Graph":
        """The part that computes these tensors, with them as its outputs."""
        makers = {name: node for node in self.nodes for name in node.outputs if name}
        needed, waiting = set[Node](), list(names)
        while waiting:
            if (node := makers.get(waiting.pop())) and node not in needed:
                needed.add(node)
                waiting += node.inputs
        return replace(self, nodes=[node for node in self.nodes if node in needed], outputs=names)


def _input(message: Message) -> Input:
    name, kind = message.text(1), message.message(2)
    if 1 not in kind:
        raise UnsupportedError(f"the input {spell(name)} is not a tensor; export the model with tensors as inputs")
    tensor = kind.message(1)
    sizes = [size.integer(1) for size in tensor.message(2).messages(1)]
    return Input(name, element_type(tensor.integer(1)), tuple(size if size > 0 else None for size in sizes))


def decode(data: bytes) -> Graph:
    model = Message(bytes(data), 0, len(data))
    if 7 not in model and 2 in model and model.last_field >= _CORE_ML_FIELDS:
        raise UnsupportedError(CORE_ML)
    if 7 not in model or 8 not in model:
        raise InputError("the ONNX data has no graph or no operator set; it may be cut off")
    if 25 in model:
        raise UnsupportedError("functions defined in the ONNX file are not modelled; inline them with onnx.inliner")
    graph = model.message(7)
    if 15 in graph:
        raise UnsupportedError("sparse ONNX constants are not modelled; store them as dense tensors")
    tensors = graph.messages(5)
    constants = {tensor.text(8): _tensor(tensor) for tensor in tensors}
    if len(constants) < len(tensors):
        raise InputError("two constants of the graph have the same name")
    versions = {entry.text(1): entry.integer(2) for entry in model.messages(8)}
    return Graph(
        inputs=[_input(entry) for entry in graph.messages(11) if entry.text(1) not in constants],
        constants=constants,
        nodes=[Node(node, versions) for node in graph.messages(1)],
        outputs=[entry.text(1) for entry in graph.messages(12)],
        producer=model.text(2),
        metadata={entry.text(1): entry.text(2) for entry in model.messages(14)} if model.text(2) == PRODUCER else {},
    )
