"""How another graph makes its scores, even if the whole of it is not read as a model."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from dtbdd.errors import Error, require
from dtbdd.formats.onnx.reader import read
from dtbdd.formats.source import Source
from dtbdd.trees.model import Model

_LINKS = {"Sigmoid", "Softmax", "Softplus", "Exp", "Log", "Pow"}


def scoring_model(stock: Any, output: str) -> Model | None:
    """A model with the `output` of the ModelProto `stock`. What stands before the trees may be left out of it."""
    for part in _parts(stock, output):
        with suppress(Error):
            return read(Source.of(part.SerializeToString()))
    return None


def last_links(stock: Any, output: str) -> set[str]:
    """The operators, such as Sigmoid, that are the last link on a way from the trees to `output`."""
    nodes = _behind(stock.graph, [output], lambda node: _is_trees(node) or _is_link(node))
    return {node.op_type for node in nodes if _is_link(node)}


def _parts(stock: Any, output: str) -> Iterator[Any]:
    yield stock
    yield _from_trees_on(stock, [entry.name for entry in stock.graph.output])
    yield _from_trees_on(stock, [output])  # A faulty label need not follow from the scores.


def _from_trees_on(stock: Any, outputs: Sequence[str]) -> Any:
    """The graph whose inputs are what the trees behind these `outputs` read."""
    onnx = require("onnx", "writing ONNX", "dtbdd[onnx]")
    nodes, part = _behind(stock.graph, outputs, _is_trees), copy.deepcopy(stock)
    for field in "node", "input", "output", "value_info":
        part.graph.ClearField(field)
    part.graph.node.extend(nodes)
    part.graph.output.extend(entry for entry in stock.graph.output if entry.name in outputs)
    trees = [node for node in nodes if _is_trees(node)]
    columns = (at for node in trees for own in node.attribute if own.name == "nodes_featureids" for at in own.ints)
    shape = [None, max(columns, default=0) + 1]
    for name in dict.fromkeys(name for node in trees for name in node.input):
        part.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    return part


def _behind(graph: Any, outputs: Sequence[str], is_last: Callable[[Any], bool]) -> list[Any]:
    """In the graph's order, the nodes that make `outputs`, going back no further than one that `is_last`."""
    makers = {name: at for at, node in enumerate(graph.node) for name in node.output}
    pending, seen = list(outputs), set[int]()
    while pending:
        if (at := makers.get(pending.pop())) is not None and at not in seen:
            seen.add(at)
            if not is_last(graph.node[at]):
                pending += graph.node[at].input
    return [graph.node[at] for at in sorted(seen)]


def _is_trees(node: Any) -> bool:
    return bool(node.op_type.startswith("TreeEnsemble"))


def _is_link(node: Any) -> bool:
    """TreeEnsemble numbers its links, and the older operators name them."""
    transforms = (own for own in node.attribute if own.name == "post_transform")
    return node.op_type in _LINKS or any(own.i or own.s not in (b"", b"NONE") for own in transforms)
