"""Writes `stored_with_pipelines/`. It was run once, with the release of commit 309ed52 first on PYTHONPATH:

    PYTHONPATH=RELEASE python tests/release/record_pipelines.py

As with `record.py`, what it wrote is never recorded again to make a test pass.
"""

import contextlib
import json
import pickle
import pkgutil
import tempfile
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pipelines_surface
import surface
from pipelines_surface import STORED
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dtbdd
from dtbdd.formats.catboost import expansion

INTERNAL = {"subject", "proof", "points", "count", "index"}  # No page names these.
PMML = Path(__file__).parents[1] / "formats/pmml/samples/nyoka-forest.pmml"

random = np.random.default_rng(0)
numbers = pd.DataFrame({"age": random.integers(18, 80, 120) * 1.0, "income": random.lognormal(3, 1, 120).round(2)})
frame = numbers.assign(town=random.choice(["Ayr", "Ely", "Hull"], 120), plan=random.choice(["a", "b", "c"], 120))
amount = frame.income + frame.age / 4 + 20 * ((frame.town == "Ely") ^ (frame.plan == "a"))
repaid = (amount > amount.median()).astype(int)


def models():
    """By name, a model and rows for it."""
    small = {"n_estimators": 3, "max_depth": 2, "random_state": 0}
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    front = make_column_transformer((scaled, ["age", "income"]), (OneHotEncoder(handle_unknown="ignore"), ["town"]))
    pipeline = make_pipeline(front, GradientBoostingClassifier(**small)).fit(frame.drop(columns="plan"), repaid)
    target = TransformedTargetRegressor(GradientBoostingRegressor(**small), func=np.log, inverse_func=np.exp)
    counters = catboost.CatBoostRegressor(n_estimators=4, depth=3, verbose=0, allow_writing_files=False)
    fitted = {
        "pipeline": pipeline,
        "monotone": lightgbm.LGBMClassifier(**small, monotone_constraints=[0, 1], verbose=-1).fit(numbers, repaid),
        "calibrated": CalibratedClassifierCV(lightgbm.LGBMClassifier(**small, verbose=-1), cv=2).fit(numbers, repaid),
        "target": target.fit(numbers, amount),
        "counters": counters.fit(frame, amount, cat_features=["town", "plan"]),
    }
    expansion.MOST_STEPS = 0  # As in a large model, the counters stay tables.
    loaded = {name: dtbdd.load(model) for name, model in fitted.items()}
    found = {name: (model, frame[list(model.feature_names)][:12].to_dict("records")) for name, model in loaded.items()}
    forest = dtbdd.load(PMML)
    return found | {"pmml": (forest, random.normal(size=(12, len(forest.feature_names))).round(2).tolist())}


def store_files():
    expected = {}
    for name, (model, rows) in models().items():
        dtbdd.save(model, STORED / f"{name}.json")
        dtbdd.compare(model, model)  # Use fills cached properties, which pickles then hold.
        (STORED / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected[name] = {"rows": rows, "gives": surface.behaviour(model, rows)}
    numbers.assign(repaid=repaid).to_csv(STORED / "rows.csv", index=False)
    dtbdd.save(STORED / "pipeline.json", STORED / "graph.onnx", certificate=STORED / "graph.cert")
    dtbdd.save(STORED / "graph.onnx", STORED / "graph.json")
    dtbdd.check(STORED / "monotone.json", monotone={"income": "up"}, certificate=STORED / "monotone.cert")
    model = dtbdd.load(STORED / "monotone.json")
    scores = model.scores(dtbdd.vectors(model).X)
    np.savetxt(STORED / "answers.csv", 1 / (1 + np.exp(-scores)))
    np.savetxt(STORED / "wrong-answers.csv", 1 / (1 + np.exp(-scores - (scores > 0))))
    with contextlib.chdir(STORED):
        surface.run("domain rows.csv -o domain.toml")
    return expected


def main():
    STORED.mkdir()
    found = {"models": store_files(), "options": surface.options(), "members": {}}
    found["exports"] = {name: surface.parameters(pkgutil.resolve_name(name)) for name in surface.exports()}
    for name, item in pipelines_surface.returned().items():
        found["members"][name] = {key: own for key, own in surface.members(item).items() if key not in INTERNAL}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pipelines_surface.prepare(folder)
        found["outcomes"] = {line: surface.outcome(line) for line in pipelines_surface.COMMAND_LINES}
    (STORED / "expected.json").write_text(json.dumps(found, indent=0) + "\n")


if __name__ == "__main__":
    main()
