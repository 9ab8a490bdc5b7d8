"""The reader against onnxruntime, on hand-made graphs that reach what no exporter writes."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from dtbdd import load
from dtbdd.errors import Error, InputError, UnsupportedError
from tests.formats.onnx.runtime import DOUBLE, FLOAT, STUMP, check, graph, node, stump

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
THRESHOLDS = [0.0, 1.0, 2.0, 3.0, 0.1, 32.0, 33.0, 64.0, 65.0, -1.0, np.inf, np.nan]


def random_nodes(random, trees):
    """Rows of (tree, mode, feature, threshold, missing, yes, no), rich in chains of equality tests."""
    rows, roots = [], []

    def grow(tree, depth, chain=None):
        at = len(rows)
        rows.append((tree, "LEAF", 0, 0.0, 0, 0, 0))
        if chain or (depth and random.random() < 0.8) or at in roots:
            mode = "BRANCH_EQ" if chain or random.random() < 0.4 else random.choice(MODES)
            feature = chain[0] if chain else int(random.integers(2))
            yes = chain[1] if chain and chain[1] else grow(tree, depth - 1)
            shared = chain[1] if chain else yes * int(random.integers(2))
            longer = mode == "BRANCH_EQ" and random.random() < 0.6
            no = grow(tree, depth, (feature, shared)) if longer else grow(tree, depth - 1)
            rows[at] = (tree, mode, feature, random.choice(THRESHOLDS), int(random.random() < 0.3), yes, no)
        return at

    for tree in range(trees):
        roots.append(len(rows))
        grow(tree, int(random.integers(1, 4)))
    return rows, roots


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([FLOAT, DOUBLE]), st.integers(1, 3), st.sampled_from(["SUM", "AVERAGE"]))
def test_random_regressors(seed, element, targets, aggregate):
    random = np.random.default_rng(seed)
    rows, roots = random_nodes(random, 3)
    tree, mode, feature, threshold, missing, yes, no = map(list, zip(*rows, strict=True))
    ids = np.concatenate([random.permutation(tree.count(t)) for t in range(len(roots))])
    leaves = np.repeat([at for at in range(len(rows)) if mode[at] == "LEAF"], targets)
    trees = 7 - 2 * np.array(tree)
    ensemble = stump(
        nodes_treeids=trees.tolist(),
        nodes_nodeids=ids.tolist(),
        nodes_modes=mode,
        nodes_featureids=feature,
        nodes_values=threshold,
        nodes_missing_value_tracks_true=missing,
        nodes_truenodeids=ids[yes].tolist(),
        nodes_falsenodeids=ids[no].tolist(),
        target_treeids=trees[leaves].tolist(),
        target_nodeids=ids[leaves].tolist(),
        target_ids=list(range(targets)) * (len(leaves) // targets),
        target_weights=random.choice([0.1, -0.7, 0.3], len(leaves)).tolist(),
        n_targets=targets,
        base_values=random.normal(size=targets).tolist(),
        aggregate_function=aggregate,
        post_transform=random.choice(["NONE", "NONE", "LOGISTIC", "SOFTMAX"]),
    )
    check(graph([ensemble], element=element))


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([np.float32, np.float64]), st.integers(1, 3))
def test_random_tree_ensembles_of_operator_set_5(seed, dtype, targets):
    random = np.random.default_rng(seed)
    count, leaves = int(random.integers(2, 9)), 4
    children = np.full(2 * count, -1)
    for child in range(2, count):
        children[random.choice(np.flatnonzero(children[: 2 * child] < 0))] = child
    is_leaf = children < 0
    children[is_leaf] = random.integers(leaves, size=is_leaf.sum())
    modes = random.choice([0, 1, 2, 3, 4, 4, 5, 6, 6], count).astype(np.uint8)
    sets = [
        [*random.choice([0, 1, 2, 3, 5, 7, 32, 65, -1], random.integers(1, 4), replace=False), np.nan]
        for m in modes
        if m == 6
    ]
    ensemble = node(
        *("TreeEnsemble", "x", "y"),
        tree_roots=[0, 1],
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=random.integers(2, size=count).tolist(),
        nodes_splits=numpy_helper.from_array(random.choice(THRESHOLDS[:-1], count).astype(dtype)),
        nodes_missing_value_tracks_true=random.integers(2, size=count).tolist(),
        nodes_truenodeids=children[::2].tolist(),
        nodes_falsenodeids=children[1::2].tolist(),
        nodes_trueleafs=(is_leaf[::2] * 1).tolist(),
        nodes_falseleafs=(is_leaf[1::2] * 1).tolist(),
        membership_values=numpy_helper.from_array(np.concatenate(sets).astype(dtype)) if sets else [],
        leaf_targetids=random.integers(targets, size=leaves).tolist(),
        leaf_weights=numpy_helper.from_array(random.choice([0.1, -0.7, 0.3], leaves).astype(dtype)),
        n_targets=targets,
        aggregate_function=int(random.integers(2)),
        post_transform=int(random.choice([0, 0, 1, 2])),
    )
    check(graph([ensemble], element=FLOAT if dtype is np.float32 else DOUBLE, ml=5))


def classifier(ids, weights, **attributes):
    leaves = {"class_nodeids": [1] * len(ids) + [2] * len(ids), "class_treeids": [0] * len(weights)}
    return node(
        "TreeEnsembleClassifier",
        "x",
        "label y",
        class_ids=ids * 2,
        class_weights=weights,
        **STUMP | leaves | attributes,
    )


@pytest.mark.parametrize("element", [FLOAT, DOUBLE])
@pytest.mark.parametrize("labels", [{"classlabels_int64s": [6, 5]}, {"classlabels_strings": ["a", "b"]}], ids=len)
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("base", [[], [0.05], [0.05, 0.25]], ids=len)
@pytest.mark.parametrize(
    ("ids", "weights"),
    [([0], [0.47, 0.7]), ([0], [-0.2, 0.3]), ([1], [0.47, 0.7]), ([1], [-0.2, 0.3]), ([0, 1], [0.8, 0.2, -0.4, -0.3])],
)
def test_two_classes(ids, weights, base, transform, labels, element):
    nodes = [classifier(ids, weights, base_values=base, post_transform=transform, **labels)]
    check(graph(nodes, "label", element))
    check(graph(nodes, "y", element), exact=False)
    if ids == [0] and len(base) == 2:
        with pytest.raises(UnsupportedError, match="does not follow from its scores"):
            load(graph(nodes, "label y", element))
    else:
        check(graph(nodes, "label y", element), exact=not base)


def test_classes_without_weights():
    three = {"classlabels_int64s": [4, 5, 6]}
    check(graph([classifier([1, 2], [0.1, 0.2, 0.4, 0.0], **three)], "label y"))
    check(graph([classifier([1], [-0.1, 0.2], base_values=[0.0, 0.0, 0.0], **three)], "label y"))
    check(graph([classifier([0], [-0.1, 0.2], classlabels_int64s=[4])], "label y"))
    with pytest.raises(UnsupportedError, match="no weight"):
        load(graph([classifier([1], [-0.1, 0.2], **three)], "label y"))


def test_odd_weights_and_ids():
    check(graph([stump(n_targets=2, base_values=[0.5, 0.25])]))
    extra = {"target_treeids": [0] * 4, "target_nodeids": [1, 0, 1, 2], "target_ids": [0] * 4}
    check(graph([stump(target_weights=[1.0, 2.0, 4.0, 8.0], **extra)]))
    far = {"nodes_nodeids": [900, 1, 2], "nodes_truenodeids": [1, 0, 0]}
    check(graph([stump(**far)], shape=(None, None)))


def test_double_thresholds_and_casts():
    values = numpy_helper.from_array(np.array([0.1, 0, 0]))
    precise = stump(nodes_values=[], nodes_values_as_tensor=values)
    assert not check(graph([precise], element=DOUBLE)).schema.features[0].float32
    with pytest.raises(InputError, match="cannot load"):
        load(graph([precise]))
    cast = graph([node("Cast", "x", "c", to=FLOAT), stump("c", nodes_values=[0.1, 0.0, 0.0])], element=DOUBLE)
    assert check(cast).schema.features[0].float32


@pytest.mark.parametrize(
    "steps",
    [
        [("Add", "a b", "y")],
        [("Sub", "a b", "y")],
        [("Mean", "a b a", "y")],
        [("Sub", "k a", "y")],
        [("Sub", "a k", "s"), ("Div", "s k", "t"), ("Neg", "t", "y")],
        [("Mul", "k a", "s"), ("Sigmoid", "s", "y")],
        [("Exp", "a", "s"), ("Div", "s k", "y")],
        [("Softplus", "a", "y")],
        [("Concat", "a b", "s"), ("Softmax", "s", "y")],
        [("Sigmoid", "a", "p"), ("Sub", "one p", "q"), ("Concat", "q p", "y")],
    ],
    ids=lambda steps: "-".join(step[0] for step in steps),
)
def test_arithmetic_round_the_trees(steps):
    members = [stump("x", "a", base_values=[100.1]), stump("x", "b", base_values=[-99.3], nodes_featureids=[1, 0, 0])]
    if any(op in ("Exp", "Softplus", "Sigmoid") for op, _, _ in steps):
        members[0] = stump("x", "a", base_values=[0.4])
    nodes = [node(*step, **({"axis": 1} if step[0] == "Concat" else {})) for step in steps]
    check(graph(nodes + members, k=np.float32(1.7), one=np.float32(1)), exact=False)


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ([stump(nodes_truenodeids=[0, 0, 0])], InputError, "cycle"),
        ([stump(nodes_truenodeids=[9, 0, 0])], InputError, "tree 0: node 9"),
        ([stump(nodes_nodeids=[0, 1, 1])], InputError, "same id"),
        ([stump(nodes_featureids=[2, 0, 0])], InputError, "column 2"),
        ([stump(nodes_values=[1.0])], InputError, "unequal lengths"),
        ([stump(target_weights=[np.inf, 0.0])], InputError, "not finite"),
        ([stump(target_ids=[0, 1])], InputError, "output that does not exist"),
        ([stump("nothing")], InputError, "never made"),
        ([stump("y")], InputError, "cycle"),
        ([stump(nodes_modes=["BRANCH_ODD", "LEAF", "LEAF"])], UnsupportedError, "BRANCH_ODD"),
        ([stump(post_transform="PROBIT")], UnsupportedError, "PROBIT"),
        ([stump(aggregate_function="MAX")], UnsupportedError, "MAX"),
        ([stump("x", "a"), node("Relu", "a", "y")], UnsupportedError, "Relu"),
        ([stump("x", "a"), node("Mul", "a a", "y")], UnsupportedError, "Mul"),
        ([node("Sin", "x", "a"), stump("a")], UnsupportedError, "Sin"),
        ([node("Identity", "x", "y")], UnsupportedError, "no tree ensemble"),
    ],
)
def test_bad_graphs(nodes, error, message):
    with pytest.raises(error, match=message):
        load(graph(nodes))


def test_damage_is_an_error_and_never_a_crash():
    steps = [node("Mul", "y k", "z"), node("ArgMax", "z", "best", axis=1), node("Reshape", "best flat", "top")]
    member = classifier([0], [0.2, 0.7], classlabels_int64s=[0, 1])
    data = graph([member, *steps], "top z", k=np.float32([1, 2]), flat=[-1]).SerializeToString()
    load(data)
    for at in range(len(data)):
        for damaged in data[:at], *(data[:at] + bytes([byte]) + data[at + 1 :] for byte in (0, data[at] ^ 2, 255)):
            try:
                load(damaged)
            except Error as error:
                assert "\n" not in str(error)


def test_reading_needs_neither_onnx_nor_protobuf(tmp_path):
    (tmp_path / "model").write_bytes(graph([stump()]).SerializeToString())
    script = "import sys, dtbdd; dtbdd.load(sys.argv[1]); assert not {'onnx', 'google.protobuf'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
