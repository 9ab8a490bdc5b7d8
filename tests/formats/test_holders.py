"""Files and folders that hold a model: skops, MLflow and pickled containers; and those that are refused by name."""

import pickle
import zipfile

import catboost
import lightgbm
import numpy as np
import pytest
import skl2onnx
import skops.io
import xgboost
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd import limits
from dtbdd.errors import InputError, LimitError, UnsupportedError, UsageError
from tests.formats.edges import training_data

X, Y = training_data()
TREE = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, Y)


def replays(path, model):
    result = dtbdd.compare(path, model, domain=dtbdd.Domain(missing=False), trust_pickle=True, replay=True)
    return result and "theirs" in result.replay["left"][0]


def index(folder, flavour, **entries):
    lines = [f"    {key}: {value}" for key, value in entries.items()]
    (folder / "MLmodel").write_text("\n".join(["flavors:", f"  {flavour}:", *lines]))


def test_skops_needs_trust_and_is_held_to_the_limit(tmp_path, monkeypatch):
    skops.io.dump(TREE, path := tmp_path / "model", compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(UsageError, match="skops.*--trust-pickle"):
        dtbdd.load(path)
    assert replays(path, TREE)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(10**6))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    with pytest.raises(LimitError, match="unpacked"):
        dtbdd.load(path, trust_pickle=True)


@pytest.mark.parametrize("flavour", ["sklearn", "xgboost", "lightgbm", "catboost", "onnx"])
def test_each_flavour_of_mlflow(flavour, tmp_path):
    model, path = TREE, tmp_path / "inner"
    if flavour == "sklearn":
        path.write_bytes(pickle.dumps(TREE))
    elif flavour == "onnx":
        path.write_bytes(skl2onnx.to_onnx(TREE, X.astype(np.float32)).SerializeToString())
    elif flavour == "xgboost":
        path.write_bytes((model := xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 2)).save_raw())
    elif flavour == "lightgbm":
        (model := lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, Y), 2)).save_model(path)
    else:
        model = catboost.CatBoostRegressor(iterations=2, verbose=0, thread_count=1, allow_writing_files=False)
        model.fit(X, Y).save_model(str(path))
    index(tmp_path, flavour, **{"pickled_model" if flavour == "sklearn" else "data": "inner"})
    assert replays(tmp_path, dtbdd.load(path) if flavour == "onnx" else model)
    if flavour == "sklearn":
        with pytest.raises(UsageError, match="--trust-pickle"):
            dtbdd.load(tmp_path / "MLmodel")


def test_only_an_estimator_in_mlflow_stops_early(tmp_path):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 3)
    booster.best_iteration = 0
    booster.save_model(tmp_path / "model.json")
    for kind, trees in ("xgboost.core.Booster", 3), ("xgboost.sklearn.XGBRegressor", 1):
        index(tmp_path, "xgboost", data="model.json", model_class=kind)
        assert len(dtbdd.load(tmp_path).nodes.roots) == trees
    with pytest.raises(UsageError, match="replace an input"):
        dtbdd.save(tmp_path, tmp_path / "model.json")


@pytest.mark.parametrize("name", ["../outside", "link", "{outside}"])
def test_mlflow_stays_inside_its_folder(name, tmp_path):
    (tmp_path / "outside").write_text("p(yes, no)")
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "outside")
    index(folder, "onnx", data=name.format(outside=tmp_path / "outside"))
    with pytest.raises(InputError, match="leads out"):
        dtbdd.load(folder)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("flavors: {h2o: {data: x}}", "flavours h2o"),
        ("flavors: {onnx: {data: x}, python_function: {loader_module: own}}", "code of its own"),
        ("flavors: {onnx: {data: absent}}", "absent"),
        ("flavors: {onnx: {data: MLmodel}}", "itself"),
        ("flavors: [", "line 1"),
        ("[" * 1500, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_mlflow_index(text, named, tmp_path):
    (tmp_path / "MLmodel").write_text(text)
    with pytest.raises(dtbdd.Error, match=named):
        dtbdd.load(tmp_path)


@pytest.mark.parametrize("protocol", [0, 5])
@pytest.mark.parametrize("held", [{"model": TREE, "cut": 0.3}, (TREE, ["a"]), {"all": [TREE], "best": TREE}])
def test_a_container_stands_for_its_one_model(held, protocol, tmp_path):
    (path := tmp_path / "model").write_bytes(pickle.dumps(held, protocol))
    needed = None if "best" in held else ["--model-only"]
    assert dtbdd.compare(path, TREE, trust_pickle=True).equivalent_with == needed
    assert dtbdd.compare(dtbdd.load(path, True, model_only=True), TREE)
    assert dtbdd.compare(path, path, trust_pickle=True, replay=True)


@pytest.mark.parametrize(
    ("held", "named"),
    [({"a": 1}, "holds none"), ([TREE, DecisionTreeRegressor()], "2 models"), ((StandardScaler(), TREE), "Pipeline")],
)
def test_other_containers_are_refused(held, named, tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(held))
    with pytest.raises(UnsupportedError, match=named):
        dtbdd.load(tmp_path / "model", trust_pickle=True)


@pytest.mark.parametrize(
    ("member", "named"), [("model.ini", "H2O"), ("data_spec.pb", "YDF"), ("Data/com.apple.CoreML", "Core ML")]
)
def test_other_libraries_are_refused_by_name(member, named, tmp_path):
    (tmp_path / "folder" / member).mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr(member, "")
    for name in "folder", "archive":
        with pytest.raises(UnsupportedError, match=named):
            dtbdd.load(tmp_path / name)


def test_a_label_encoder_is_not_sent_to_a_pipeline_that_cannot_hold_it(tmp_path):
    saved = pickle.dumps({"model": DecisionTreeRegressor().fit([[0]], [0]), "labels": LabelEncoder()})
    (tmp_path / "saved.pkl").write_bytes(saved)
    with pytest.raises(dtbdd.Error, match=r"joined; save the model alone$"):
        dtbdd.load(tmp_path / "saved.pkl", trust_pickle=True)
