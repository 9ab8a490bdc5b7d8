"""Every output of a graph counts: both scores of two classes, the keys of a map, and constants."""

import itertools

import numpy as np
import pytest

from dtbdd import load
from dtbdd.errors import UnsupportedError
from dtbdd.formats.real_library import replay
from tests.formats.onnx.runtime import STUMP, check, graph, node


def classifier(ids=(0,), weights=(0.25, 0.75), **changes):
    leaves = {
        "class_treeids": [0, 0] * len(ids),
        "class_nodeids": [1, 2] * len(ids),
        "class_ids": [at for at in ids for _ in range(2)],
        "class_weights": list(weights),
    }
    return node("TreeEnsembleClassifier", "x", "label y", **STUMP | leaves | {"classlabels_int64s": [0, 1]} | changes)


@pytest.mark.parametrize("outputs", ["label y", "y"])
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_a_first_score_is_dropped_only_if_it_follows_from_the_second(outputs, transform):
    leaves = [((at,), weights) for at in (0, 1) for weights in ((0.25, 0.75), (-1e-12, 1.0))]
    leaves += [
        ((0, 1), weights) for weights in ((0.75, 0.25, 0.25, 0.75), (-1.0, 2.0, 1.0, -2.0), (3.0, 1.0, 0.5, 2.0))
    ]
    read = 0
    for (ids, weights), base in itertools.product(leaves, ([], [0.125], [0.125, 0.5])):
        proto = graph([classifier(ids, weights, post_transform=transform, base_values=base)], outputs)
        try:
            model = check(proto, exact=False)
        except UnsupportedError:
            continue
        read += "theirs" in replay(proto, model, [[-1.0, 0.0], [1.0, 0.0]])[0]
    assert read >= 19


def test_one_negative_weight_makes_the_scores_opposite():
    assert not check(graph([classifier(weights=(0.0, 1.0))], "label y")).opposite
    assert check(graph([classifier(weights=(-1e-12, 1.0))], "label y")).opposite


@pytest.mark.parametrize(("outputs", "keys"), [("map", [1, 0]), ("map", [0, 1]), ("label map", [20, 10])])
def test_a_map_keeps_its_keys(outputs, keys):
    proto = graph([classifier(), node("ZipMap", "y", "map", classlabels_int64s=keys)], outputs)
    model = load(proto)
    assert model.keys == tuple(keys)
    assert replay(proto, model, [[1.0, 0.0]])[0]["theirs"]["values"] == [0.25, 0.75]


def test_a_list_of_classes_counts_as_keys():
    nodes = [classifier(), node("Identity", "classes", "listed")]
    assert load(graph(nodes, "y listed", classes=[1, 0])).keys == (1, 0)


@pytest.mark.parametrize(
    ("outputs", "extra", "cause"),
    [
        ("label y more", [0.5, 0.5], "neither a label nor a score"),
        ("label y more", [0, 1, 2], "not the list of classes"),
        ("label more", [1, 0], "not the list of classes"),
        ("map more", [1, 0], "not the list of classes"),
        ("map y", [0], "a further output"),
    ],
)
def test_no_output_is_ignored(outputs, extra, cause):
    nodes = [classifier(), node("ZipMap", "y", "map", classlabels_int64s=[0, 1]), node("Identity", "extra", "more")]
    with pytest.raises(UnsupportedError, match=cause):
        load(graph(nodes, outputs, extra=np.array(extra)))


def test_core_ml_is_refused_by_name():
    version, description, tree_ensemble_regressor = b"\x08\x01", b"\x12\x05\x0a\x03\x0a\x01x", b"\xf2\x12\x02\x0a\x00"
    with pytest.raises(UnsupportedError, match="Core ML"):
        load(version + description + tree_ensemble_regressor)
