"""Hand-made ONNX graphs, and onnxruntime as the oracle for the reader."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from dtbdd import load
from ensembles.rounding import rounding_bound

onnxruntime.set_default_logger_severity(4)
FLOAT, INT64, DOUBLE = 1, 7, 11
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}


def node(op, inputs, outputs, **attributes):
    domain = "ai.onnx.ml" if op.startswith(("Tree", "ZipMap", "Scaler")) else ""
    given = {name: value for name, value in attributes.items() if not isinstance(value, list) or value}
    return helper.make_node(op, inputs.split(), outputs.split(), domain=domain, **given)


def stump(inputs="x", outputs="y", **changes):
    weights = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0], "target_weights": [0.3, -0.7]}
    return node("TreeEnsembleRegressor", inputs, outputs, **STUMP | weights | {"n_targets": 1} | changes)


def graph(nodes, outputs="y", element=FLOAT, shape=(None, 2), ml=3, **constants):
    made = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", ml)]
    return helper.make_model(made, opset_imports=opsets, ir_version=8)


def edge_rows(model, dtype, count=250):
    """Rows made of thresholds, set members, their float neighbours, NaN, zeros and infinities."""
    random, splits, columns = np.random.default_rng(0), model.nodes.splits, []
    members = [low for values in splits.sets for low, _ in values.intervals]
    for feature in range(len(model.schema.features)):
        edges = np.array([*splits.threshold[splits.feature == feature], *members, 0, 2.5, -1])
        if np.dtype(dtype).kind == "i":
            columns.append(random.choice(edges, count).astype(dtype) + random.integers(-1, 2, count))
            continue
        edges = edges.astype(dtype)
        near = [edges, edges, np.nextafter(edges, dtype(np.inf)), np.nextafter(edges, dtype(-np.inf))]
        odd = random.choice([np.nan, np.nan, np.nan, np.inf, -np.inf, -0.0], count)
        columns.append(np.where(random.random(count) < 0.2, odd, random.choice(np.concatenate(near), count)))
    return np.column_stack(columns).astype(dtype)


def run(proto, rows):
    """The labels (or None) and the scores (or None) that onnxruntime gives, row by row on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names, labels, scores = [entry.name for entry in session.get_inputs()], [], []
    for row in rows:
        outputs = session.run(None, dict(zip(names, np.split(row[None], len(names), axis=1), strict=True)))
        outputs = [np.array(list(out[0].values())) if isinstance(out, list) else out.ravel() for out in outputs]
        labels += [out[0] for out in outputs if out.dtype.kind != "f"]
        scores += [np.concatenate([np.empty(0), *(out for out in outputs if out.dtype.kind == "f")])]
    return labels or None, np.array(scores) if len(scores[0]) else None


def check(proto, exact=True):
    """Hold the reader to onnxruntime: the same labels, and the same scores, to the bit where no link follows."""
    model = load(proto)
    rows = edge_rows(model, helper.tensor_dtype_to_np_dtype(proto.graph.input[0].type.tensor_type.elem_type).type)
    labels, scores = run(proto, rows)
    assert (labels is None, scores is None) == (model.classes is None, model.labels_only)
    if labels is not None:
        assert model.predict(rows).tolist() == labels
    if scores is not None:
        ours = model.link(model.scores(rows))
        theirs = scores[:, -ours.shape[1] :]
        if theirs.shape != scores.shape:
            np.testing.assert_allclose(scores[:, :1], -theirs if model.opposite else 1 - theirs, rtol=1e-6, atol=1e-6)
        if model.link.name != "identity":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
        else:
            assert (np.abs(ours - theirs) <= (0 if exact else rounding_bound(model))).all()
    return model
