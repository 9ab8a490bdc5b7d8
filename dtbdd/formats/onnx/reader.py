"""Make one model of a graph's outputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.onnx import backs, own, predictions, serialized
from dtbdd.formats.onnx.graph import Graph, decode
from dtbdd.formats.onnx.layout import joined
from dtbdd.formats.onnx.sums import Part, Sum
from dtbdd.formats.onnx.tensors import DOUBLE, SOME_OF_SOFTMAX, Complement, Label, Scores, Tensor, unmodelled
from dtbdd.formats.onnx.tracing import Trace
from dtbdd.formats.source import Source
from dtbdd.space.values import Value, as_value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link

_LAST_DIGIT = "picks its label after the link, so where two classes are a float or so apart, the runtime's exp decides"


def _sorted_out(outputs: list[Tensor]) -> tuple[Label | None, Scores | None]:
    """The label, and all scores side by side."""
    labels = [output for output in outputs if isinstance(output, Label)]
    scores, lists, paired = [], [], False
    for output in outputs:
        match output:
            case Label():
                continue
            case Scores() if output.dtype.kind == "f":
                scores.append(output)
            case Complement(paired=True):
                scores.append(output.of)
                paired = True
            case np.ndarray() if output.ndim == 1 and output.dtype.kind != "f":  # Some exports list their classes.
                lists.append(tuple(map(as_value, output)))
            case _:
                raise unmodelled("an output that is neither a label nor a score")
    if len(labels) > 1 or not (labels or scores):
        raise UnsupportedError(f"the graph has {len(labels)} label outputs; export one model with one target")
    label = labels[0] if labels else None
    together = _together(scores, paired)
    for listed in lists:
        together = _keyed(together, listed, label, paired)
    if paired and not label and not (together and together.keys):
        raise unmodelled("an output of the columns 1 - p and p / 100, without a label or keys,")
    return label, together


def _together(scores: list[Scores], paired: bool) -> Scores | None:
    if not scores:
        return None
    if len(scores) > 1 and (paired or any(part.keys for part in scores)):
        raise unmodelled("a further output of scores beside those of the classes")
    together = joined(scores)
    if together.link == SOME_OF_SOFTMAX:
        raise unmodelled("an output that holds only some columns of a softmax")
    return together


def _keyed(scores: Scores | None, listed: tuple[Value, ...], label: Label | None, paired: bool) -> Scores | None:
    """An output that lists the classes says whose the columns are, as a ZipMap does."""
    if scores and scores.keys is None:
        columns = scores.sum.width + 1 if paired else scores.sum.width
        if len(listed) == columns:
            return replace(scores, keys=listed)
    known = scores.keys if scores else None
    if not known and label:
        known = tuple(map(as_value, label.classes))
    if listed != known:
        raise unmodelled("a constant output that is not the list of classes")
    return scores


def _check_agreement(label: Label, scores: Scores) -> None:
    """An `Additive` has one sum behind both its label and its scores."""
    second = scores.picked_from and scores.picked_from[0].sum is label.sum and scores.picked_from[1] == (1,)
    if label.sum is not scores.sum and not (second and label.sum.width == 2 and label.cut is not None):
        raise UnsupportedError(
            "in onnxruntime this graph's label does not follow from its scores (as with two base values for one "
            "column of weights), which is not modelled; keep one of the two outputs"
        )
    if label.link not in ("identity", scores.link):
        raise unmodelled("a label that is picked after another link than that of the scores")


def _key_notes(keys: tuple[Value, ...] | None, classes: tuple[Value, ...]) -> list[str]:
    if keys is None or keys == classes:
        return []
    if set(keys) == set(classes):
        raise UnsupportedError("a ZipMap that lists the classes in another order than the label does is not modelled")
    ours, theirs = (", ".join(map(spell, values)) for values in (classes, keys))
    return [f"onnxruntime gives the labels {ours}, though the scores are keyed {theirs}"]


def _is_complement(total: Sum) -> bool:
    """The first of two columns is 1 minus the second, but for the rounding of that difference."""
    if total.is_table:
        leaves = total.dense()[0][total.parts[0].nodes.split == LEAF]
        return bool((leaves[:, 0] == 1 - leaves[:, 1].astype(np.float32 if total.float32 else np.float64)).all())
    return total.base[0] == 1 - total.base[1] and replace(total, base=np.zeros(2)).columns_match(-1)


def _two_classes(label: Label, scores: Scores | None, link: Link) -> tuple[Sum, Link]:
    """Drop the first of two scores if the label does not read it, and it is not shown or follows from the second."""
    total, mirrored = label.sum, label.sum.columns_match(-1)
    if link.name == "softmax" and mirrored:
        link = Link("sigmoid", 2.0)
    follows = scores is None or scores.sum.width == 1 or (mirrored and link.name in ("sigmoid", "identity"))
    follows = follows or (link.name == "identity" and _is_complement(total))
    # With the classes in falling order, the first score is the one that another model's second is compared with.
    orders = [label.classes.tolist(), *([list(scores.keys)] if scores and scores.keys else [])]
    rising = all(order == sorted(order) for order in orders)
    dropped = follows and rising and label.cut is not None and link.name != "softmax"
    return total.columns([1]) if dropped else total, link


def read(source: Source) -> Model:
    with np.errstate(all="ignore"):  # What overflows is refused by name afterwards.
        return _assemble(decode(serialized(source)))


def _assemble(graph: Graph) -> Model:
    if (ours := own.find(graph)) is not None:
        return _as_own(graph, ours)
    graph = predictions.predicting_part(graph)
    if (back := backs.find(graph)) is not None:
        return _as_model(graph, *back)
    graph, own_link = predictions.spelled_link(graph) or (graph, None)
    trace = Trace(graph)
    label, scores = _sorted_out(trace.outputs)
    shown = scores or label
    assert shown is not None
    link = Link(shown.link) if own_link is None else _checked(own_link, label, scores)
    fields = {"link": link, "keys": scores.keys if scores else None, "labels_only": scores is None}
    if label is None:
        return _as_model(graph, trace, shown.sum, fields)
    total, labelling = _labelling(label, scores, link, trace.notes)
    return _as_model(graph, trace, total, fields | labelling)


def _checked(link: Link, label: Label | None, raw: Scores | None) -> Link:
    """The link that a graph spells out after the scores `raw`, which must be all that it shows beside a label."""
    if label is None or raw is None or raw.sum is not label.sum or raw.link != "identity" or not raw.sum.float32:
        raise unmodelled("a sigmoid that is spelled out after other scores than those of the label")
    return link


def _labelling(label: Label, scores: Scores | None, link: Link, notes: list[str]) -> tuple[Sum, dict[str, Any]]:
    """A classifier's sum and further fields. What its scope has to say is added to `notes`."""
    total, classes = label.sum, tuple(map(as_value, label.classes))
    on_rounded = label.by_argmax and total.output32 and link.name == "identity"
    rule = LabelRule(label.cut, after_link=on_rounded or label.link != "identity")
    if scores:
        if scores.keys and len(scores.keys) != len(classes):
            raise unmodelled("a map that holds the scores of only some classes")
        _check_agreement(label, scores)
        notes += _key_notes(scores.keys, classes)
    if total.width == 2:
        total, link = _two_classes(label, scores, link)
    opposite = False
    if scores and total.width == 1 and link.name == "identity":
        opposite = label.sum.columns_match(-1) if scores.sum.width == 2 else label.cut == 0
    return total, {"link": link, "classes": classes, "opposite": opposite, "rule": rule}


def _as_own(graph: Graph, ours: own.Own) -> Model:
    trace, total, fields, is_tree = ours
    if is_tree:
        return trace.inputs.before(Tree(nodes=total.parts[0].nodes, **_common(graph, trace), **fields))
    if fields["rule"] and fields["rule"].after_link and fields["link"] != Link():
        trace.notes.append(_LAST_DIGIT)
    return _as_model(graph, trace, total, fields)


def _common(graph: Graph, trace: Trace) -> dict[str, Any]:
    return {
        "schema": trace.inputs.schema,
        "source": f"ONNX from {spell(graph.producer)}" if graph.producer else "ONNX",
        "notes": tuple(trace.notes),
        "stock_export": not graph.is_ours,
        "float64_only": graph.is_ours and any(entry.dtype == DOUBLE for entry in graph.inputs),
    }


def _as_model(graph: Graph, trace: Trace, total: Sum, fields: dict[str, Any]) -> Additive:
    votes = graph.is_ours and fields["labels_only"] and total.least(np.ones(total.width)) == len(total.parts[0].first)
    width = total.width if votes else max(part.values.shape[1] for part in total.parts)  # As a vote is recognised.
    parts = [part.widened(width, total.width) for part in total.parts]
    counts = [len(part.first) for part in parts]
    arithmetic = Arithmetic(
        float32=total.float32, output32=total.output32 and not total.float32, in_float64=total.in_float64
    )
    if max(counts) > 1:
        arithmetic = replace(arithmetic, groups=tuple(np.cumsum(counts[:-1], dtype=int).tolist()))
    trees = Part.join(parts)
    model = Additive(
        nodes=trees.nodes,
        values=trees.values,
        first_output=trees.first,
        base=total.base,
        scale=total.scale,
        divisor=total.divisor,
        arithmetic=arithmetic,
        **_common(graph, trace),
        **fields,
    )
    return trace.inputs.before(model)
