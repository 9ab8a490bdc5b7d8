"""A family is one trained model with its exports, edits, other shapes and retrained relatives."""

from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, tree

import dtbdd
from ensembles.majority import Majority
from tests.soak import edits, subjects
from tests.soak.data import pick, recoded, renamed

EDITS = 4


def make_family(random, table, folder):
    """Each trainer yields its model first, and then that model's relatives. One seed gives one set of settings."""
    trainers = [_sklearn, _sklearn, _xgboost, _lightgbm] + [_catboost] * _suits_catboost(table)
    train, seed = pick(random, *trainers), random.integers(2**31)
    family = list(train(np.random.default_rng(seed), table, folder))
    first = family[0]
    others = {"retrained": replace(table, target=np.r_[table.target[1::-1], table.target[2:]])}
    if table.kind == "frame":
        others |= {"recoded": recoded(table), "renamed": renamed(table, random)}
    for how, other in others.items():
        subject = next(train(np.random.default_rng(seed), other, folder))
        family.append(replace(subject, name=f"{subject.name} {how}"))
    family.append(next(pick(random, *trainers)(random, table, folder)))
    model = dtbdd.load(first.source)
    dtbdd.save(model, folder / "snapshot.json")
    family.append(replace(first, name=f"{first.name} snapshot", source=(folder / "snapshot.json").read_bytes()))
    if isinstance(model, dtbdd.Tree):
        family.append(replace(first, name=f"{first.name} simplified", source=dtbdd.simplify(model)))
    return family


def _suits_catboost(table):
    varies = len(np.unique(np.float32(table.target) if not table.classes else table.target)) > 1
    return varies and (table.kind == "none" or all(value == value for value in table.columns[2]))


def _exported(random, name, table, export):
    if table.kind == "frame":
        return
    try:
        proto = export()
        subject = subjects.of_onnx(f"{name} onnx", proto, table)
    except Exception:  # The exporters refuse many models, and write some that onnxruntime refuses.
        return
    yield subject
    for _ in range(2):
        how, edited = edits.edit_onnx(random, proto)
        yield subjects.of_onnx(f"{name} onnx {how}", edited, table)


def _input(table):
    return [("x", FloatTensorType([None, len(table.columns)]))]


def _sklearn(random, table, folder):
    kinds = ["DecisionTree", "RandomForest", "ExtraTrees", "HistGradientBoosting"]
    kinds += ["GradientBoosting"] * (not table.gappy) + ["Voting", "Bagging"] * (table.classes > 0)
    kinds += ["AdaBoost"] * (table.classes > 0 and not table.gappy)
    kind = pick(random, *kinds) if table.kind == "none" else "HistGradientBoosting"
    count, settings = int(random.integers(2, 5)), {"max_depth": int(random.integers(1, 4)), "random_state": 0}
    if kind == "Voting":
        members = [tree.DecisionTreeClassifier(max_depth=3, max_features=1, random_state=i) for i in range(count)]
        settings = {"estimators": [(str(i), member) for i, member in enumerate(members)], "flatten_transform": False}
        settings["voting"] = pick(random, "hard", "hard", "soft")
    elif kind in ("Bagging", "AdaBoost"):
        settings = {"estimator": tree.DecisionTreeClassifier(max_depth=3), "n_estimators": count, "random_state": 0}
    elif kind == "HistGradientBoosting":
        settings |= {"max_iter": count, "min_samples_leaf": 2, "learning_rate": 0.7}
        settings |= {"categorical_features": [2]} if table.kind == "codes" else {}
    elif kind != "DecisionTree":
        settings["n_estimators"] = 2 if kind == "ExtraTrees" else count
    name = kind + ("Classifier" if table.classes else "Regressor")
    model = getattr(tree if kind == "DecisionTree" else ensemble, name)(**settings).fit(table.rows, table.target)
    yield subjects.of_sklearn(name, model, table)
    for _ in range(EDITS):
        how, edited = edits.edit_sklearn(random, model)
        yield subjects.of_sklearn(f"{name} {how}", edited, table)
    if table.classes and kind in ("Voting", "RandomForest"):
        for how, members in ("vote", model.estimators_), ("doubled vote", model.estimators_[::-1] * 2):
            yield subjects.of_vote(f"{name} {how}", Majority(members), members, table)
    options = {"zipmap": False} if table.classes else None
    sample = np.zeros((1, len(table.columns)), np.float32)
    yield from _exported(random, name, table, lambda: skl2onnx.to_onnx(model, sample, options=options))


def _xgboost(random, table, folder):
    settings = {"max_depth": int(random.integers(1, 4)), "nthread": 1, "min_child_weight": 0, "eta": 0.7}
    settings |= pick(random, {}, {}, {"booster": "dart", "rate_drop": 0.5}, {"num_parallel_tree": 2, "subsample": 0.7})
    settings |= {"max_cat_to_onehot": pick(random, 1, 8), "verbosity": 0}
    if table.classes:
        many = {"objective": "multi:softprob", "num_class": table.classes}
        settings |= many if table.classes > 2 or random.random() < 0.2 else {"objective": "binary:logistic"}
    types = ["q", "q", "c"] if table.kind == "codes" else None
    rows = xgboost.DMatrix(table.rows, table.target, feature_types=types, enable_categorical=True, nthread=1)
    booster = xgboost.train(settings, rows, int(random.integers(1, 4)))
    yield subjects.of_xgboost("xgboost", booster, table)
    data = bytes(booster.save_raw("json"))
    yield subjects.of_xgboost("xgboost json", booster, table, data)
    for _ in range(EDITS):
        how, edited = edits.edit_xgboost(random, data)
        yield subjects.of_xgboost(f"xgboost {how}", xgboost.Booster(model_file=bytearray(edited)), table, edited)
    yield from _exported(random, "xgboost", table, lambda: onnxmltools.convert_xgboost(booster, "m", _input(table)))


def _lightgbm(random, table, folder):
    settings = dict.fromkeys(("min_data", "min_data_in_bin", "min_data_per_group", "num_threads", "cat_smooth"), 1)
    settings |= {"num_leaves": int(random.integers(2, 7)), "verbose": -1, "learning_rate": 0.7}
    forest = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}
    settings |= pick(random, {}, {}, {"zero_as_missing": True}, {"use_missing": False}, {"boosting": "dart"}, forest)
    if table.classes:
        many = {"objective": pick(random, "multiclass", "multiclassova"), "num_class": table.classes}
        settings |= many if table.classes > 2 or random.random() < 0.2 else {"objective": "binary"}
    rows = lightgbm.Dataset(table.rows, table.target, categorical_feature=[2] if table.kind == "codes" else "auto")
    booster = lightgbm.train(settings, rows, int(random.integers(1, 4)))
    yield subjects.of_lightgbm("lightgbm", booster, table)
    text = booster.model_to_string()
    for _ in range(EDITS):
        how, edited = edits.edit_lightgbm(random, text)
        yield subjects.of_lightgbm(f"lightgbm {how}", lightgbm.Booster(model_str=edited), table, edited.encode())
    yield subjects.of_lightgbm("lightgbm shuffled", lightgbm.Booster(model_str=text).shuffle_models(), table)
    convert = onnxmltools.convert_lightgbm
    yield from _exported(random, "lightgbm", table, lambda: convert(booster, "m", _input(table), zipmap=False))


def _catboost(random, table, folder):
    settings = {"iterations": int(random.integers(1, 4)), "depth": int(random.integers(1, 4)), "learning_rate": 0.7}
    settings |= {"nan_mode": pick(random, "Min", "Max"), "one_hot_max_size": 10, "thread_count": 1, "verbose": 0}
    settings |= {"grow_policy": pick(random, "SymmetricTree", "SymmetricTree", "Depthwise")}
    settings |= {"loss_function": {0: "RMSE", 2: "Logloss"}.get(table.classes, "MultiClass")}
    rows = catboost.Pool(
        subjects.catboost_rows(table, table.columns), table.target, cat_features=[2] * (table.kind != "none")
    )
    model, path = catboost.CatBoost(settings | {"allow_writing_files": False}).fit(rows), folder / "catboost"
    model.save_model(str(path), format="json", pool=rows)
    data = path.read_bytes()
    yield subjects.of_catboost("catboost json", model, table, data)
    yield subjects.of_catboost("catboost", model, table)
    for _ in range(EDITS):
        how, edited = edits.edit_catboost(random, data)
        path.write_bytes(edited)
        yield subjects.of_catboost(f"catboost {how}", catboost.CatBoost().load_model(str(path), "json"), table, edited)

    def export():
        model.save_model(str(path), format="onnx")
        return onnx.load_model_from_string(path.read_bytes())

    yield from _exported(random, "catboost", table, export)
