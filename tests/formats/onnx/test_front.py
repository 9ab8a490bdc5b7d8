"""What comes before the trees, held to onnxruntime on and next to every pulled-back threshold."""

import math
import random as seeded

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import xgboost
from onnx import helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import to_onnx, update_registered_converter
from skl2onnx.common.shape_calculator import calculate_linear_regressor_output_shapes
from sklearn import preprocessing as p
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.real_library import replay
from tests.formats.damaging import loads_or_is_refused
from tests.formats.onnx.runtime import check

pytestmark = pytest.mark.filterwarnings("ignore")
f4, f8, i8, NAN, INF = np.float32, np.float64, np.int64, math.nan, math.inf
ML = ("Binarizer", "CategoryMapper", "Imputer", "LabelEncoder", "OneHotEncoder", "Scaler", "TreeEnsemble")
WORDS = ["a", "b", "c", "", "new", "_Unused", "_", "nan"]


def candidates(model, position, dtype):
    """Values of one input: those on and next to each of its thresholds, and the odd ones."""
    if dtype.kind in "Ob":
        return np.array(WORDS if dtype.kind == "O" else [False, True], dtype)
    splits = model.nodes.splits
    own = [splits[row] for row in np.flatnonzero(splits.feature == position)]
    edges = [end for split in own for interval in split.passing.intervals for end in interval]
    edges = np.array([*edges, *np.arange(-3, 5, 0.5), 2**24 + 1, 2.0**31, 2.0**63, -(2.0**63), 1e39, -1e39])
    if dtype.kind != "f":
        return (edges[np.abs(edges) < 2**31 - 2].astype(i8)[:, None] + [-1, 0, 1]).astype(dtype).ravel()
    edges = edges.astype(dtype)
    near = [np.nextafter(edges, dtype.type(end)) for end in (INF, -INF)]
    return np.concatenate([edges, *near, np.array([NAN, INF, -INF, -0.0], dtype)])


def hold(proto, left_out=lambda name, value: False):
    """Both give the same bits, or both reject the row. Each candidate is tried among accepted values of the others."""
    model, options, random = dtbdd.load(proto), onnxruntime.SessionOptions(), np.random.default_rng(0)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    types = {i.name: helper.tensor_dtype_to_np_dtype(i.type.tensor_type.elem_type) for i in proto.graph.input}
    assert model.feature_names == tuple(types)
    pools = {name: np.unique(candidates(model, at, dtype)) for at, (name, dtype) in enumerate(types.items())}
    usual = {name: WORDS[:3] if dtype.kind == "O" else [0, 1, 2] for name, dtype in types.items()}
    accepted = []
    for name, pool in pools.items():
        for value in (value for value in pool if not left_out(name, value)):
            row = {other: np.array([random.choice(usual[other])]).astype(types[other]) for other in types}
            row[name] = np.array([value], types[name])
            try:
                theirs = session.run(None, {key: column[None] for key, column in row.items()})[0]
            except Exception:
                with pytest.raises(InputError):
                    model.scores(row)
            else:
                accepted.append(([column.item() for column in row.values()], theirs.ravel().tolist()))
    rows, scores = zip(*accepted, strict=True)
    assert model.scores(np.array(rows, dtype=object)).tolist() == list(scores)
    assert all("theirs" in result for result in replay(proto, model, rows[:: len(rows) // 3 + 1]))
    return model


def op(kind, inputs, outputs="t", **attributes):
    return helper.make_node(kind, inputs.split(), outputs.split(), domain="ai.onnx.ml" * (kind in ML), **attributes)


def tensor(*values, dtype=f8):
    return numpy_helper.from_array(np.array(values, dtype))


def revealing(inputs, nodes, width=1, ml=5, **constants):
    """A graph whose stumps each add another power of two, so that its score shows every test on the tensor `t`."""
    cuts = [(0, -1.3), (1, 0.0), (2, 0.5), (3, 1.0), (4, 1.0), (5, 2.0), (0, 2.7), (1, INF), (3, -INF), (2, 3e9)]
    modes, values, columns = zip(*((*cut, at) for at in range(width) for cut in cuts), strict=True)
    count = range(len(modes))
    trees = op(
        "TreeEnsemble",
        "wide",
        "y",
        n_targets=1,
        tree_roots=count,
        nodes_featureids=columns,
        nodes_modes=tensor(*modes, dtype=np.uint8),
        nodes_splits=tensor(*values),
        nodes_missing_value_tracks_true=[at % 3 == 0 for at in count],
        nodes_truenodeids=count,
        nodes_falsenodeids=[len(count)] * len(count),
        nodes_trueleafs=[1] * len(count),
        nodes_falseleafs=[1] * len(count),
        leaf_targetids=[0] * (len(count) + 1),
        leaf_weights=tensor(*(2.0**at for at in count), 0),
    )
    constants["table"] = [-1, width]
    graph = helper.make_graph(
        [*nodes, op("Reshape", "t table", "flat"), op("Cast", "flat", "wide", to=11), trees],
        "front",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None, 1])
            for name, dtype in inputs.items()
        ],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("ai.onnx.ml", ml)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def one(dtype, *nodes, **rest):
    return revealing({"v": dtype}, nodes, **rest)


GRAPHS = {
    **{
        f"{kind}-{order}-{dtype.__name__}": one(dtype, op(kind, order), c=dtype(-0.7))
        for kind in ("Add", "Sub", "Mul", "Div", "Less", "GreaterOrEqual", "Equal")
        for order, dtype in (("v c", f4), ("v c", f8), ("c v", f4))
        if (kind, order) != ("Div", "c v")
    },
    **{kind: one(f4, op(kind, "v")) for kind in ("Abs", "Ceil", "Floor", "IsNaN", "Neg")},
    **{f"scaler-{t.__name__}": one(t, op("Scaler", "v", offset=[0.1], scale=[0.3])) for t in (f4, f8, i8, np.int32)},
    **{f"cast-{t.__name__}-{to}": one(t, op("Cast", "v", to=to)) for t in (f8, i8, bool) for to in (1, 7, 9)},
    **{
        f"one-hot-{t.__name__}-{zeros}": one(
            t, op("OneHotEncoder", "v", cats_int64s=[2, 0, -1, 2], zeros=zeros), width=4
        )
        for t in (f4, i8)
        for zeros in (0, 1)
    },
    "int32": one(f8, op("Cast", "v", to=6)),
    "uint8": one(np.uint8, op("Cast", "v", to=1)),
    "narrowed": one(f8, op("Cast", "v", "n", to=1), op("Cast", "n", "w", to=11), op("Concat", "w v", axis=1), width=2),
    "times-zero": one(f4, op("Mul", "v c"), c=f4(0)),
    "clip": one(f4, op("Clip", "v low"), low=f4(0.5)),
    "fill-nan": one(f4, op("Imputer", "v", imputed_value_floats=[1.0], replaced_value_float=NAN)),
    "fill-zero": one(f4, op("Imputer", "v", imputed_value_floats=[2.0, 5.0])),
    "fill-int": one(i8, op("Imputer", "v", imputed_value_int64s=[3], replaced_value_int64=-1)),
    "fill-where": one(f8, op("IsNaN", "v", "gap"), op("Where", "gap c v"), c=2.0),
    "self-equal": one(f8, op("Equal", "v v", "there"), op("Not", "there")),
    "fold": one(f8, op("Less", "v c", "low"), op("Neg", "v", "n"), op("Where", "low n v"), c=0.3),
    "band": one(f4, op("Greater", "v a", "p"), op("LessOrEqual", "v b", "q"), op("And", "p q"), a=f4(0), b=f4(2)),
    "binarizer": one(f4, op("Binarizer", "v", threshold=0.3)),
    "unread-check": one(f4, op("Binarizer", "v", "unread"), op("Identity", "v")),
    "float-keys": one(f4, op("LabelEncoder", "v", keys_floats=[NAN, 0.0, 1.5, 1.5], values_int64s=[1, 2, 3, 0])),
    "double-values": one(
        object,
        op("LabelEncoder", "v", keys_strings=["a", "b"], values_tensor=tensor(2.7, NAN), default_tensor=tensor(1)),
    ),
    "words": one(object, op("LabelEncoder", "v", keys_strings=["a", "b", "a"], values_floats=[1.0, 2.0, 3.0])),
    "known-words": one(object, op("OneHotEncoder", "v", cats_strings=["b", "a"], zeros=0), width=2),
    "equal-word": one(object, op("Equal", "v c"), c=np.array("b", object)),
    "mapper": one(object, op("CategoryMapper", "v", cats_strings=["a", "b", "a"], cats_int64s=[1, 2, 3])),
    "there-and-back": one(
        i8,
        op("CategoryMapper", "v", "w", cats_strings=["a", "b"], cats_int64s=[1, 2]),
        op("LabelEncoder", "w", keys_strings=["b", "_Unused"], values_int64s=[1, 3]),
    ),
    "spelled": one(
        i8, op("Cast", "v", "w", to=8), op("OneHotEncoder", "w", cats_strings=["-1", "02", "1", "1.0"]), width=4
    ),
    "infrequent": one(
        object,
        op("OneHotEncoder", "v", "hot", cats_strings=["a", "b", "c"]),
        op("Split", "hot sizes", "common rare", axis=-1),
        op("ReduceSum", "rare last", "any"),
        op("Concat", "common any", axis=-1),
        width=2,
        sizes=[1, 2],
        last=[-1],
    ),
    "named-columns": revealing(
        {"age": f8, "city": object, "count": i8},
        [
            op("LabelEncoder", "city", "code", keys_strings=["a", "b"], values_int64s=[0, 1]),
            op("Cast", "code", "c", to=11),
            op("Cast", "count", "n", to=11),
            op("Concat", "n age c", axis=1),
        ],
        width=3,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_operators(name):
    hold(GRAPHS[name])


def table(dtype):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"u": random.normal(1, 3, 200), "v": random.normal(size=200), "f": np.arange(200) % 3})
    frame = frame.astype(dtype).assign(i=random.integers(0, 3, 200))
    frame["s"] = pd.Series(random.choice(WORDS[:4], 200, p=[0.05, 0.1, 0.5, 0.35]), dtype=object)
    return frame, (np.sin(frame.u) + frame.v + frame.f % 2 + frame.i + (frame.s == "c") - (frame.s == "a")).to_numpy()


for estimator, converter in (xgboost.XGBRegressor, convert_xgboost), (lightgbm.LGBMRegressor, convert_lightgbm):
    update_registered_converter(
        estimator, estimator.__name__, calculate_linear_regressor_output_shapes, converter, options={"split": None}
    )
TREES = {
    "sklearn": GradientBoostingRegressor(n_estimators=4, random_state=0),
    "xgboost": xgboost.XGBRegressor(n_estimators=3, max_depth=3, n_jobs=1),
    "lightgbm": lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
}
STEPS = {
    "standard": (p.StandardScaler(), "uv"),
    "min-max": (p.MinMaxScaler(clip=True), "uv"),
    "max-abs": (p.MaxAbsScaler(), "u"),
    "robust": (p.RobustScaler(), "uv"),
    "binarizer": (p.Binarizer(threshold=0.1), "uv"),
    "bins": (p.KBinsDiscretizer(4, encode="ordinal"), "uv"),
    "selected": (make_pipeline(p.FunctionTransformer(), SelectKBest(f_regression, k=2)), "uvf"),
    "hot-bins": (p.KBinsDiscretizer(4, encode="onehot-dense"), "uv"),
    "imputer": (make_pipeline(SimpleImputer(), p.StandardScaler()), "uv"),
    "filled-bins": (make_pipeline(SimpleImputer(), p.KBinsDiscretizer(4, encode="onehot-dense")), "uv"),
    "one-hot": (p.OneHotEncoder(drop="first", sparse_output=False), "si"),
    "one-hot-floats": (p.OneHotEncoder(handle_unknown="ignore", sparse_output=False), "f"),
    "ordinal": (p.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), "sif"),
    "target": (p.TargetEncoder(), "si"),
    "word-imputer": (
        make_pipeline(SimpleImputer(missing_values="", strategy="constant", fill_value="a"), p.OrdinalEncoder()),
        "s",
    ),
}


def exported(step, columns, dtype=f4, trees="sklearn", frame=None):
    usual, target = table(dtype)
    frame = (usual if frame is None else frame)[list(columns)]
    pipeline = make_pipeline(make_column_transformer((clone(step), list(columns))), clone(TREES[trees]))
    return pipeline.fit(frame, target), to_onnx(pipeline, frame[:1], target_opset={"": 19, "ai.onnx.ml": 3})


def moves_other_bins(step):
    return lambda name, value: "bins" in step and name == "u" and not np.isfinite(f4(value))


@pytest.mark.parametrize("name", STEPS)
def test_exported_steps(name):
    hold(exported(*STEPS[name], trees=list(TREES)[list(STEPS).index(name) % 3])[1], moves_other_bins(name))


@pytest.mark.parametrize("name", list(STEPS)[:7])
def test_exported_steps_on_doubles(name):
    proto = exported(*STEPS[name], dtype=f8)[1]
    proto.graph.output[0].type.tensor_type.elem_type = 1  # skl2onnx says double, which onnxruntime does not load.
    hold(proto, moves_other_bins(name))


def test_nan_in_the_first_binned_column_is_left_out_as_it_moves_the_other_bins():
    proto = exported(*STEPS["bins"])[1]
    model, session = dtbdd.load(proto), onnxruntime.InferenceSession(proto.SerializeToString())
    high, low = (session.run(None, {"u": f4([[NAN]]), "v": f4([[v]])})[0] for v in (9, -9))
    assert high == low and "left out" in model.notes[0]
    assert [(f.missing, f.infinite) for f in model.schema.features] == [(False, False), (True, True)]


def test_an_export_loses_the_indicators_of_an_imputer():
    frame = table(f4)[0]
    frame.loc[frame.i == 2, "u"] = NAN
    with pytest.raises(InputError, match="tests column 1, but its input has 1"):
        dtbdd.load(exported(SimpleImputer(add_indicator=True), "u", frame=frame)[1])


def test_an_exported_binarizer_of_doubles_puts_its_threshold_on_the_other_side():
    pipeline, proto = exported(*STEPS["binarizer"], dtype=f8)
    result = dtbdd.compare(pipeline, proto)
    assert result.verdict == "different" and 0.1 in result.witness.input.values()


def test_nan_is_no_key_before_version_4():
    frame = table(f4)[0]
    frame.loc[frame.f == 1, "f"] = NAN
    model = hold(exported(p.OrdinalEncoder(encoded_missing_value=7), "f", frame=frame)[1])
    assert model.scores({"f": NAN}) == model.scores({"f": 99})


def test_an_imputer_of_doubles_is_refused_as_onnxruntime_refuses_it():
    proto = exported(SimpleImputer(), "u", f8)[1]
    with pytest.raises(Exception, match="Imputer|type"):
        onnxruntime.InferenceSession(proto.SerializeToString())
    with pytest.raises(InputError, match="Imputer.*onnxruntime cannot load"):
        dtbdd.load(proto)


def test_xgboost_with_several_targets():
    rows = np.random.default_rng(0).normal(size=(100, 3)).astype(f4)
    booster = clone(TREES["xgboost"]).fit(rows, rows[:, :2] + [0, 5])
    proto = onnxmltools.convert_xgboost(booster, initial_types=[("x", FloatTensorType([None, 3]))])
    check(proto)
    assert not dtbdd.load(proto).scores(rows)[:, 1].any()  # The export gives every tree to the first target.
    assert dtbdd.compare(booster, proto, replay=True).verdict == "different"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([op("Add", "u v", name="total")], "Add node total: it mixes columns"),
        ([op("Less", "u c", "low"), op("Where", "low v c")], "Where node: it mixes columns"),
        ([op("Concat", "u v", "both", axis=1), op("ArgMax", "both", axis=1)], "ArgMax node: it mixes columns"),
        ([op("Mul", "u u")], "Mul node: this computation"),
        ([op("Div", "c u")], "Div node: .* by a column"),
        ([op("Log", "u")], "Log node"),
    ],
)
def test_refusals_name_the_node(nodes, cause):
    with pytest.raises(UnsupportedError, match=cause):
        dtbdd.load(revealing({"u": f4, "v": f4}, nodes, c=f4(1)))


def test_a_lone_input_names_its_column_unless_it_is_called_as_a_table_is():
    named, plain, other = (revealing({name: f4}, [op("Identity", name)]) for name in ("age", "X", "years"))
    assert [dtbdd.load(proto).feature_names for proto in (named, plain)] == [("age",), ("x0",)]
    assert dtbdd.compare(named, plain) and dtbdd.compare(named, other).equivalent_with == ["--match", "position"]


def damaged(proto, random):
    """A copy with another operator, wire, type or constant, or else with some other bytes."""
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    graph, donor = copy.graph, random.choice(random.choice(list(GRAPHS.values())).graph.node)
    node, way = random.choice(graph.node), random.randrange(6)
    if way == 0:
        node.op_type, node.domain = donor.op_type, donor.domain
        node.ClearField("attribute")
        node.attribute.extend(donor.attribute)
    elif way == 1:
        wire = random.choice([name for other in graph.node for name in other.input])
        node.input[random.randrange(len(node.input))] = wire
    elif way == 2:
        random.choice(graph.input).type.tensor_type.elem_type = random.choice([1, 2, 6, 7, 8, 9, 11])
    elif way == 3 and graph.initializer:
        constant = random.choice(graph.initializer)
        value = np.full(random.choice([(), 0, 1, 2, (2, 1), (1, 1, 2)]), random.choice([0, -1, 2, NAN, INF, 2.0**62]))
        constant.CopyFrom(numpy_helper.from_array(value.astype(random.choice([f4, f8, i8])), constant.name))
    elif way == 4 and node.attribute:
        del node.attribute[random.randrange(len(node.attribute))]
    data = bytearray(copy.SerializeToString())
    if way == 5:
        data[random.randrange(len(data))] = random.randrange(256)
    return bytes(data)


def test_damaged_graphs_load_or_get_one_line():
    random, graphs = seeded.Random(0), list(GRAPHS.values())
    loaded = [loads_or_is_refused(dtbdd.load, damaged(random.choice(graphs), random)) for _ in range(200)]
    assert any(loaded) and not all(loaded)
