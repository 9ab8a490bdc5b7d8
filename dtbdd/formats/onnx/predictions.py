"""Which outputs of a graph are its predictions, and the sigmoids that ML.NET and Spark spell out before them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtbdd.formats.onnx.expressions import Hole, ml, op
from dtbdd.formats.onnx.graph import Graph
from dtbdd.formats.onnx.matching import Matcher, MismatchError
from ensembles.links import Link
from ensembles.steps import Step

_RAW, _FACTOR, _OFFSET = Hole(), Hole(0), Hole(0)
_PLATT = op("Sigmoid", op("Add", op("Mul", _RAW, _FACTOR), _OFFSET))  # ML.NET's Probability, from its Score.
_LOGISTIC = op("Reciprocal", op("Add", op("Exp", op("Mul", _RAW, _FACTOR)), 1))  # Spark's boosted trees.
_CUT = ml("Binarizer", _RAW)
_PICKING_LABELS = "ArgMax", "Binarizer"
_RENAMING_LABELS = "Add", "Cast", "LabelEncoder", "Reshape", "Squeeze"


class Spelled(NamedTuple):
    """A graph that shows raw scores in place of its probabilities, and the link between the two."""

    graph: Graph
    link: Link


def predicting_part(graph: Graph) -> Graph:
    """`graph` without the outputs that tell nothing more, and without the nodes and inputs that only those need.

    ML.NET hands back each column of its table, and gives a raw score beside the probability that is made of it.
    """
    try:
        matcher = Matcher(graph, loose=True)
    except MismatchError:  # Tracing says what is wrong with it.
        return graph
    calibrated = {found[_RAW] for name in graph.outputs if (found := matcher.match(_PLATT, name))}
    idle = [name for name in graph.outputs if _is_column(matcher, name) or matcher.source(name) in calibrated]
    kept = [name for name in graph.outputs if name not in idle]
    if not idle or not kept:
        return graph
    part = graph.up_to(kept)
    only_shown = _read_by(graph.up_to(idle)) - _read_by(part)
    return replace(part, inputs=[entry for entry in graph.inputs if entry.name not in only_shown])


def _is_column(matcher: Matcher, name: str) -> bool:
    """Whether an output is an input again, or in a graph of ML.NET a column that was made for the trees."""
    graph = matcher.graph
    if graph.producer == "ML.NET":
        return not any(node.op.startswith("TreeEnsemble") for node in graph.up_to([name]).nodes)
    return any(entry.name == matcher.source(name) for entry in graph.inputs)


def _read_by(graph: Graph) -> set[str]:
    return {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}


def spelled_link(graph: Graph) -> Spelled | None:
    """For a graph whose label comes from raw scores, and whose probabilities are a sigmoid of a multiple of those."""
    try:
        matcher = Matcher(graph, loose=True)
    except MismatchError:
        return None
    cuts = (matcher.match(_CUT, _label_behind(matcher, name)) for name in graph.outputs)
    cut_scores = {found[_RAW] for found in cuts if found}
    for name in graph.outputs:
        if found := matcher.match(_LOGISTIC, name):
            link = _sigmoid(-matcher.number(found[_FACTOR]), 0.0)
        elif (found := matcher.match(_PLATT, name)) and found[_RAW] in cut_scores:
            link = _sigmoid(matcher.number(found[_FACTOR]), matcher.number(found[_OFFSET]))
        else:
            continue
        if matcher.constant(found[_FACTOR]).dtype == np.float32:
            return Spelled(graph.up_to([found[_RAW] if other == name else other for other in graph.outputs]), link)
    return None


def _sigmoid(factor: float, offset: float) -> Link:
    if factor > 0 and not offset:
        return Link("sigmoid", factor)
    steps = Step.of("multiply", [factor], True), Step.of("add", [offset], True), Step("sigmoid", (), True)
    return Link("Platt scaling", folds=(steps,))


def label_outputs(graph: Graph) -> list[str]:
    """The outputs that a node picks among classes. Their type does not tell, as labels may be floats."""
    matcher = Matcher(graph, loose=True)
    return [name for name in graph.outputs if matcher.op(_label_behind(matcher, name)) in _PICKING_LABELS]


def _label_behind(matcher: Matcher, name: str) -> str:
    for _ in matcher.graph.nodes:  # The nodes may form a cycle.
        if matcher.op(name) not in _RENAMING_LABELS or not matcher.node(name).inputs:
            break
        name = matcher.node(name).inputs[0]
    return name
