"""Graphs with the nodes that ML.NET and onnxmltools' converter for Spark write, held to onnxruntime."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.real_library import replay
from tests.formats.onnx.runtime import stump

FLOAT, INT64, STRING, BOOL, UINT32 = 1, 7, 8, 9, 12
ML = {"Binarizer", "FeatureVectorizer", "Imputer", "LabelEncoder", "OneHotEncoder"}
ROWS = [[size, city] for size in (-1.0, 0.0, 0.5, 2.0, np.nan) for city in ("oslo", "rome", "other")]


def op(name, inputs, output, **attributes):
    return helper.make_node(name, inputs.split(), [output], domain="ai.onnx.ml" if name in ML else "", **attributes)


def tree(output, column, low, high, at=0.5):
    changes = {"nodes_featureids": [column, 0, 0], "nodes_values": [at, 0.0, 0.0], "target_weights": [low, high]}
    return stump("Features", output, **changes)


def made(nodes, inputs, outputs, producer, **constants):
    inputs = [helper.make_tensor_value_info(name, kind, [None, width]) for name, kind, width in inputs]
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, [*map(helper.make_empty_tensor_value_info, outputs)], tensors)
    opsets = [helper.make_opsetid("", 12), helper.make_opsetid("ai.onnx.ml", 2)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=7, producer_name=producer)


def mlnet(back, shown, bag=False, producer="ML.NET", **constants):
    """Every column is an input and an output, the label among them."""
    front = [
        op("LabelEncoder", "city", "number", keys_strings=["oslo", "rome"], values_int64s=[1, 2], default_int64=0),
        op("Cast", "number", "key", to=UINT32),
        op("Cast", "key", "wide", to=INT64),
        op("OneHotEncoder", "wide", "hot", cats_int64s=[1, 2], zeros=1),
        op("ReduceSum", "hot", "flags", axes=[1], keepdims=0)
        if bag
        else op("Imputer", "hot", "flags", replaced_value_float=np.nan, imputed_value_floats=[0.0]),
        op("FeatureVectorizer", "size flags", "joined", inputdimensions=[1, 2]),
        op("Cast", "joined", "Features", to=FLOAT),
    ]
    names = ["size", "Label", "key", "Features", *shown]
    copies = [op("Identity", name, f"{name}.output") for name in names]
    inputs = [("size", FLOAT, 1), ("city", STRING, 1), ("Label", STRING, 1)]
    return made([*front, *back, *copies], inputs, [f"{name}.output" for name in names], producer, **constants)


def binary(slope=0.4, offset=0.0, cut_on="Score", threshold=0.0):
    back = [
        *(tree("one", 0, -0.7, 0.3), tree("two", 2, 0.1, 0.9), op("Add", "one two", "Score")),
        *(op("Mul", "Score slope", "scaled"), op("Add", "scaled offset", "moved"), op("Sigmoid", "moved", "Chance")),
        *(op("Binarizer", cut_on, "above", threshold=threshold), op("Cast", "above", "Predicted", to=BOOL)),
    ]
    return mlnet(back, ["Predicted", "Score", "Chance"], slope=np.float32([slope]), offset=np.float32([offset]))


def forest():
    back = [tree("total", 1, -0.7, 0.3), op("Div", "total count", "Score"), op("Binarizer", "Score", "Predicted")]
    return mlnet(back, ["Predicted", "Score"], count=np.float32(3))


def three_classes(**names):
    back = [
        *(
            tree("a", 0, 0.5, -0.2),
            tree("b", 1, 0.1, 0.9),
            tree("c", 2, 0.0, 0.7),
            op("Concat", "a b c", "raw", axis=1),
        ),
        *(
            op("Exp", "raw", "powers"),
            op("ReduceSum", "powers", "total", axes=[1]),
            op("Div", "powers total", "shares"),
        ),
        *(op("ArgMax", "shares", "best", axis=1), op("Add", "best one", "from_one"), op("Max", "shares", "Score")),
        *(op("Cast", "from_one", "class", to=UINT32), op("Cast", "class", "position", to=INT64)),
    ]
    if names:
        back.append(op("LabelEncoder", "position", "Predicted", keys_int64s=[1, 2, 3], **names))
    return mlnet(back, ["Predicted" if names else "class", "Score"], one=np.int64(1))


def regression(**options):
    return mlnet([tree("Score", 1, -0.7, 0.3)], ["Score"], **options)


@pytest.mark.parametrize(
    ("proto", "classes"),
    [
        (regression(), None),
        (regression(bag=True), None),
        (binary(), (False, True)),
        (binary(slope=-1.5, offset=0.25, threshold=0.3), (False, True)),
        (binary(offset=0.1, cut_on="Chance", threshold=0.5), (False, True)),
        (forest(), (0.0, 1.0)),
        (three_classes(), (1, 2, 3)),
        (three_classes(values_strings=["u", "v", "w"]), ("u", "v", "w")),
        (three_classes(values_floats=[0.5, 1.0, 4.0]), (0.5, 1.0, 4.0)),
    ],
    ids=itertools.count(),
)
def test_mlnet(proto, classes):
    model = dtbdd.load(proto)
    assert (model.feature_names, model.classes) == (("size", "city"), classes)
    answers = [result["theirs"] for result in replay(proto, model, ROWS)]  # It raises where they disagree.
    assert all(set(answer) == ({"label", "values"} if classes else {"values"}) for answer in answers)
    assert len({answer.get("label") for answer in answers}) == len(classes or [None])


@pytest.mark.parametrize("change", [{"slope": 0.5}, {"offset": 0.1}, {"threshold": 0.3}])
def test_a_changed_calibrator_or_cut_is_a_difference(change):
    assert dtbdd.compare(binary(), binary())
    assert dtbdd.compare(binary(), binary(**change), replay=True).verdict == "different"


def test_a_computed_column_is_passed_over_only_for_mlnet():
    with pytest.raises(UnsupportedError, match="neither a label nor a score"):
        dtbdd.load(regression(producer="other"))


def spark(weights=(1, 0.1, 0.1), factor=-2):
    nodes = [
        *(tree("a", 0, -0.7, 0.3), tree("b", 1, 9.0, -4.0), tree("c", 0, 0.2, 0.6, at=1.0)),
        *(op("Concat", "a b c", "trees", axis=1), op("MatMul", "trees weights", "sum"), op("Neg", "sum", "negated")),
        *(op("Concat", "negated sum", "raw", axis=1), op("Mul", "raw factor", "scaled"), op("Exp", "scaled", "power")),
        *(op("Add", "power one", "divisor"), op("Reciprocal", "divisor", "probability")),
        op("ArgMax", "raw", "prediction", axis=1, keepdims=0),
    ]
    constants = {"weights": np.float32(weights)[:, None], "factor": np.float32([factor]), "one": np.float32([1])}
    return made(nodes, [("Features", FLOAT, 2)], ["prediction", "probability"], "OnnxMLTools", **constants)


def test_sparks_boosted_trees():
    rows = np.float32([*itertools.product([0, 0.5, 0.7, 2, np.nan], repeat=2)])
    labels, probabilities = onnxruntime.InferenceSession(spark().SerializeToString()).run(None, {"Features": rows})
    model = dtbdd.load(spark())
    assert np.array_equal(model.predict(rows), labels) and len(set(labels)) == 2
    np.testing.assert_allclose(model.link(model.scores(rows))[:, -1], probabilities[:, 1], atol=1e-6)
    assert dtbdd.compare(spark(), spark())
    for other in spark(weights=(1, 0.1, 0.2)), spark(factor=-1):
        assert dtbdd.compare(spark(), other, replay=True).verdict == "different"
