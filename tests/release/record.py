"""Writes `stored/`. It was run once, with release 0.1.0 (commit 0d2a684) first on PYTHONPATH:

    PYTHONPATH=RELEASE python tests/release/record.py

What it wrote stands for users' files and programs, so it is never recorded again to make a test pass.
"""

import contextlib
import json
import pickle
import pkgutil
import re
import tempfile
import tomllib

import catboost
import lightgbm
import numpy as np
import onnxmltools
import pandas as pd
import surface
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, tree
from surface import STORED

import dtbdd

MODEL_MEMBERS = "predict", "scores", "size", "feature_names", "classes", "trees"  # The rest is internal.
DOMAIN = """missing = false
infinite = true
dtype = "float64"
match = "name"

[features.age]
min = 18
max = 120
integer = true
missing = false

[features.colour]
values = ["red", "green"]

[one_hot]
region = ["north", "south"]
"""

random = np.random.default_rng(0)
X = random.normal(size=(200, 3)).round(2)
y = X[:, 0] + X[:, 1] * X[:, 2]
two, three = (y > 0).astype(int), np.digitize(y, [-0.5, 0.5])
frame = pd.DataFrame({"size": X[:, 0], "colour": np.array(["red", "green", "blue"])[np.digitize(X[:, 1], [-0.5, 0.5])]})
by_colour = ((frame["colour"] == "green") ^ (X[:, 0] > 1)).astype(int)
ROWS = [*X[:11].tolist(), [0.5, float("nan"), -1.0]]
NAMED = [*frame[:11].to_dict("records"), {"size": 0.0, "colour": "unseen"}]


def models():
    """By name, a model and rows for it."""
    small = {"n_estimators": 3, "max_depth": 2, "random_state": 0}
    quiet = {"verbose": 0, "allow_writing_files": False}
    booster = lightgbm.LGBMRegressor(**small, verbose=-1).fit(X, y)
    categorical = frame.astype({"colour": "category"})
    fitted = {
        "sklearn-tree": tree.DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, three),
        "sklearn-forest": ensemble.RandomForestClassifier(**small).fit(X, three),
        "sklearn-boosting": ensemble.HistGradientBoostingClassifier(max_iter=3, max_depth=2).fit(X, two),
        "xgboost": xgboost.XGBRegressor(**small).fit(X, y),
        "xgboost-classes": xgboost.XGBClassifier(**small).fit(X, three),
        "lightgbm": booster,
        "onnx": onnxmltools.convert_lightgbm(booster, initial_types=[("input", FloatTensorType([None, 3]))]),
        "catboost": catboost.CatBoostRegressor(**small, **quiet).fit(X, y),
    }
    named = {
        "lightgbm-categories": lightgbm.LGBMClassifier(**small, verbose=-1, min_data_per_group=5).fit(
            categorical, by_colour
        ),
        "catboost-hashed": catboost.CatBoostClassifier(**small, **quiet, one_hot_max_size=9).fit(
            frame, by_colour, cat_features=["colour"]
        ),
    }
    points = [{"p": p, "q": q, "r": r} for p in (0, 1) for q in (0, 1) for r in (0, 1)]
    return {
        "tree": (dtbdd.parse("[size <= 0.25]([colour in {red, blue}](low, mid), high)"), NAMED),
        "multiway": (dtbdd.learn.TopDownClassifier(max_depth=2).fit(frame, by_colour).tree_, NAMED[:-1]),
        "vote": (dtbdd.parse("majority(p(true, false), q(r(true, false), false), r(false, true))"), points),
        **{name: (dtbdd.load(model), ROWS) for name, model in fitted.items()},
        **{name: (dtbdd.load(model), NAMED) for name, model in named.items()},
    }


def store(name, item):
    (STORED / f"{name}.pickle").write_bytes(pickle.dumps(item, protocol=4))


def store_files():
    expected = {"models": {}, "estimators": {}}
    for name, (model, rows) in models().items():
        dtbdd.save(model, STORED / f"{name}.json")
        store(name, model)
        expected["models"][name] = {"rows": rows, "gives": surface.behaviour(model, rows)}
        # Use fills cached properties, which pickles then hold.
        dtbdd.compare(model, model), dtbdd.draw(model, "text"), hash(model), getattr(model, "trees", None)
        store(f"{name}-used", model)
    for name in surface.ESTIMATORS:
        estimator = getattr(dtbdd.learn, name)(max_depth=3).fit(X, y if "Regressor" in name else three)
        expected["estimators"][name] = {"rows": ROWS, "gives": surface.behaviour(estimator, ROWS)}
        store(name, estimator)
    store("criterion", dtbdd.learn.TopDownClassifier(dtbdd.learn.criteria.twoing, max_depth=3).fit(X, three))

    t, u = (dtbdd.parse(surface.INPUTS[name]) for name in ("t.dt", "u.dt"))
    dtbdd.prove(t, u).save(STORED / "swap.proof")
    dtbdd.save(dtbdd.load(STORED / "vote.json"), STORED / "vote.dt")
    (STORED / "domain.toml").write_text(DOMAIN)
    store("domain", dtbdd.Domain(**tomllib.loads(DOMAIN)))
    result = dtbdd.compare(STORED / "lightgbm.json", STORED / "onnx.json", domain=dtbdd.Domain(match="position"))
    store("result", result)
    return expected | {"result": result.to_dict()}


def main():
    STORED.mkdir()
    found = store_files()
    found["exports"] = {name: surface.parameters(pkgutil.resolve_name(name)) for name in surface.exports()}
    found["members"] = {name: surface.members(item) for name, item in surface.returned().items()}
    for name, members in found["members"].items():
        if name in ("Tree", "Majority", "Additive"):
            kept = [member for member in members if member in MODEL_MEMBERS or member in surface.OPERATORS]
        elif name in surface.ESTIMATORS:  # These come and go with scikit-learn's version.
            kept = [member for member in members if not re.search("request|routing|html", member)]
        else:
            kept = filter(str.isupper, members) if name == "Verdict" else members
        found["members"][name] = {member: members[member] for member in kept}
    found["criteria"], found["extras"] = list(dtbdd.learn.CRITERIA), list(surface.PROJECT["optional-dependencies"])
    found["options"] = surface.options()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        surface.prepare(folder)
        found["outcomes"] = {line: surface.outcome(line) for line in surface.COMMAND_LINES}
    parts = []
    for key, part in found.items():  # One line per entry.
        entries = [f"  {json.dumps(k)}: {json.dumps(part[k])}" for k in part] if isinstance(part, dict) else []
        parts.append(f'"{key}": ' + ("{\n" + ",\n".join(entries) + "\n}" if entries else json.dumps(part)))
    (STORED / "expected.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
