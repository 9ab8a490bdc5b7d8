"""MLflow folders with random signatures, and what `pyfunc` answers on them."""

import math
import os

import catboost
import lightgbm
import numpy as np
import pandas as pd
import skl2onnx
import xgboost
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

DTYPES = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32", "boolean": "bool"}
_rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"a": _rng.normal(size=200).round(1), "b": _rng.integers(-3, 4, 200), "c": _rng.random(200)})
FRAME = FRAME.astype(float)
CITY = FRAME.assign(city=_rng.choice(["ayr", "hull", "york"], 200))
Y = FRAME.a + FRAME.b / 2 + 2 * (FRAME.c > 0.5) + 2 * (CITY.city == "hull")
HIGH = (Y > 1.5).astype(int)
THIRDS = np.digitize(Y, [0.5, 2.5])
_CAT = {"iterations": 3, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
_LGB = {"verbose": -1, "num_threads": 1, "num_leaves": 6}
_XGB = {"max_depth": 3, "nthread": 1}


def _tree():
    return DecisionTreeRegressor(max_depth=5, random_state=0)


def _columns():
    steps = [("n", StandardScaler(), ["a", "b"]), ("w", OneHotEncoder(handle_unknown="ignore"), ["city"])]
    return make_pipeline(ColumnTransformer(steps), RandomForestClassifier(3, max_depth=4, random_state=0))


def _stopped():
    model = xgboost.XGBClassifier(n_estimators=4, **_XGB).fit(FRAME, THIRDS)
    model.get_booster().best_iteration = 2
    return model


# Each model's flavour, and how it is made.
MODELS = {
    "forest": ("sklearn", lambda: RandomForestClassifier(3, max_depth=4, random_state=0).fit(FRAME, HIGH)),
    "nameless": ("sklearn", lambda: _tree().fit(FRAME.to_numpy(), Y)),
    "histogram": ("sklearn", lambda: HistGradientBoostingClassifier(max_iter=3, max_depth=3).fit(FRAME, HIGH)),
    "scaler": ("sklearn", lambda: make_pipeline(StandardScaler(), _tree()).fit(FRAME, Y)),
    "imputer": (
        "sklearn",
        lambda: make_pipeline(SimpleImputer(missing_values=-1, strategy="most_frequent"), _tree()).fit(FRAME, Y),
    ),
    "columns": ("sklearn", lambda: _columns().fit(CITY, HIGH)),
    "lgbm-as-sklearn": ("sklearn", lambda: lightgbm.LGBMRegressor(n_estimators=3, **_LGB).fit(FRAME, Y)),
    "xgb-as-sklearn": ("sklearn", _stopped),
    "scaler-lgbm": (
        "sklearn",
        lambda: make_pipeline(StandardScaler(), lightgbm.LGBMRegressor(n_estimators=3, **_LGB)).fit(FRAME, Y),
    ),
    "lightgbm": ("lightgbm", lambda: lightgbm.train(_LGB, lightgbm.Dataset(FRAME, Y), 3)),
    "lgbm-classifier": ("lightgbm", lambda: lightgbm.LGBMClassifier(n_estimators=3, **_LGB).fit(FRAME, HIGH)),
    "booster": (
        "xgboost",
        lambda: xgboost.train(_XGB | {"objective": "binary:logistic"}, xgboost.DMatrix(FRAME, HIGH), 4),
    ),
    "xgb-classifier": ("xgboost", _stopped),
    "xgb-nameless": (
        "xgboost",
        lambda: xgboost.XGBRegressor(n_estimators=4, objective="count:poisson", **_XGB).fit(FRAME.to_numpy(), Y.abs()),
    ),
    "cat-words": ("catboost", lambda: catboost.CatBoostClassifier(**_CAT).fit(CITY, HIGH, cat_features=["city"])),
    "cat-poisson": (
        "catboost",
        lambda: catboost.CatBoostRegressor(loss_function="Poisson", **_CAT).fit(FRAME.to_numpy(), Y.abs()),
    ),
    "cat-bare": ("catboost", lambda: catboost.CatBoost(_CAT | {"loss_function": "Logloss"}).fit(FRAME, HIGH)),
    "onnx": ("onnx", lambda: skl2onnx.to_onnx(_tree().fit(FRAME.to_numpy(), Y), FRAME.to_numpy(np.float32))),
}


def save(name, folder, model=None):
    flavour, make = MODELS[name]
    options = {"serialization_format": "cloudpickle"} if flavour in ("sklearn", "lightgbm") else {}
    options |= {"save_as_external_data": False} if flavour == "onnx" else {}
    options |= {"format": "json"} if flavour == "catboost" else {}  # A .cbm file takes a process to read.
    getattr(mlflow, flavour).save_model(model or make(), str(folder), pip_requirements=[], **options)
    return folder


def serve(folder, inputs=None, params=None, predict_fn=None):
    """Write another signature into a saved folder. `inputs` are specs, or a mapping from names to types."""
    if isinstance(inputs, dict):
        inputs = [ColSpec(kind, name) for name, kind in inputs.items()]
    index = mlflow.models.Model.load(str(folder))
    index.signature = inputs and ModelSignature(Schema(inputs), params=params and ParamSchema(params))
    if predict_fn:
        index.flavors["python_function"]["predict_fn"] = predict_fn
    index.save(str(folder / "MLmodel"))
    return folder


def random_inputs(random, name):
    names = list(CITY if name in ("columns", "cat-words") else FRAME)
    usual = random.choice(["double", "double", "float", "long"])
    kinds = {own: random.choice([usual] * 6 + list(DTYPES)) for own in [*names, "extra"]} | {"city": "string"}
    form = random.choice(["named"] * 6 + ["unnamed", "tensor"])
    if form == "tensor" and "city" not in names:
        return [TensorSpec(np.dtype(DTYPES[usual]), (-1, len(names)))]
    if form == "unnamed":
        return [ColSpec(kinds[own]) for own in names]
    if random.random() < 0.15:
        names.append("extra")
    if random.random() < 0.15:
        names.remove("c")
    if random.random() < 0.4:
        random.shuffle(names)
    return [ColSpec(kinds[own], own, required=random.random() < 0.85) for own in names]


def random_params(random):
    choices = [
        ParamSpec("output_margin", "boolean", random.random() < 0.7),
        ParamSpec("iteration_range", "long", [0, random.randrange(5)], (-1,)),
        ParamSpec("raw_score", "boolean", True),
        ParamSpec("num_iteration", "long", 1),
    ]
    return random.sample(choices, random.randrange(3)) or None


def as_declared(inputs, row):
    """A row, which maps names to values, as a frame of the declared types where those can hold its values."""
    if isinstance(inputs[0], TensorSpec):
        dtypes = dict.fromkeys(row, inputs[0].type.name)
    else:
        names = [spec.name or name for spec, name in zip(inputs, [*row, *[None] * len(inputs)], strict=False)]
        dtypes = {name: DTYPES.get(spec.type.name, "object") for name, spec in zip(names, inputs, strict=True)}
    columns = {}
    for name, value in row.items():
        dtype = dtypes.get(name, "object")
        if value != value and not dtype.startswith("float"):
            dtype, value = ("float64", value) if dtype.startswith("int") else ("object", None)
        columns[name] = pd.Series(np.array([value], dtype=object).astype(dtype), dtype=dtype)
    return pd.DataFrame(columns)


def pyfunc_answer(served, frame):
    """A row of outputs, or None if it raises."""
    try:
        answer = served.predict(frame)
    except Exception:
        return None
    return np.ravel(list(answer.values()) if isinstance(answer, dict) else answer)


def with_gaps(row):
    return [row | {name: math.nan} for name in row]
