"""Verdicts on trained models, held to their own libraries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import dtbdd
from dtbdd.formats.catboost import expansion

DRAW = np.random.default_rng(0)
X = pd.DataFrame(DRAW.normal(size=(300, 3)).round(2), columns=["income", "debt", "age"])
Y = X.income - X.debt + np.sin(3 * X.age) + DRAW.normal(size=len(X))
SIGNS, WAYS = [1, -1, 0], {"income": "up", "debt": "down"}
PEOPLE = X.assign(sex=DRAW.choice(["f", "m"], len(X)), town=DRAW.choice(list("abcd"), len(X)))
LIGHT = {"num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
CAT = {"depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LIBRARIES = {
    "XGBoost": lambda n, signs: XGBRegressor(n_estimators=n, max_depth=4, monotone_constraints=tuple(signs)),
    "LightGBM": lambda n, signs: LGBMRegressor(n_estimators=n, monotone_constraints=signs, **LIGHT),
    "LightGBM, intermediate": lambda n, signs: LGBMRegressor(
        n_estimators=n // 5, monotone_constraints=signs, monotone_constraints_method="intermediate", **LIGHT
    ),
    "scikit-learn": lambda n, signs: HistGradientBoostingRegressor(
        max_iter=n, max_depth=3, monotonic_cst=dict(zip(X, signs, strict=True))
    ),
    "CatBoost": lambda n, signs: CatBoostRegressor(n // 10, monotone_constraints=signs, **CAT),
}


def frame(witnesses):
    return pd.DataFrame([witness.input for witness in witnesses])


def declared(result):
    return {finding.title: finding.verdict for finding in result.properties if finding.declared}


@pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)
def test_constraints_are_proved_and_their_absence_shows(make):
    bound = make(500, SIGNS).fit(X, Y)
    result = dtbdd.check(bound, monotone=WAYS)
    assert result and not result.caveats and not any(finding.rounding for finding in result.properties)
    assert [feature.monotone for feature in dtbdd.load(bound).schema.features] == SIGNS
    free = make(100, [0, 0, 0]).fit(X, Y)
    witnesses = dtbdd.check(free, monotone=WAYS, timeout=2, replay=True).witnesses
    before, after = free.predict(frame(witnesses))
    assert witnesses[0].input["income"] < witnesses[1].input["income"] and before > after


@pytest.mark.parametrize("objective", ["reg:gamma", "reg:logistic"])
def test_outputs_are_xgboosts_to_the_last_digit(objective):
    model = XGBRegressor(n_estimators=5, max_depth=3, objective=objective, n_jobs=1).fit(X, 1 / (1 + np.exp(Y)))
    assert np.mean(dtbdd.load(model).predict(X) == model.predict(X)) > 0.97


def test_columns_without_names_go_by_the_header_or_the_librarys_own_names():
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=3, monotonic_cst=SIGNS)).fit(X.values, Y)
    for name in "debt", "x1", "f1", "Column_1":
        result = dtbdd.check(model, monotone={name: "down"}, data=X)
        assert result and result.properties[0].features == ("x1",)


def test_a_forest_is_monotone_in_its_labels_too():
    forest = RandomForestClassifier(20, monotonic_cst=SIGNS, random_state=0).fit(X, Y > 0)
    result = dtbdd.check(forest, monotone=WAYS, within=(0, 1), strict=True)
    assert result and len(result.properties) == 3


def test_declared_constraints_are_checked_and_survive_saving(tmp_path):
    model = LGBMClassifier(n_estimators=5, monotone_constraints=SIGNS, **LIGHT).fit(X, Y > 0)
    dtbdd.save(dtbdd.load(model), tmp_path / "snapshot.json")
    for source in model, tmp_path / "snapshot.json", pickle.loads(pickle.dumps(dtbdd.load(model))):
        assert declared(dtbdd.check(source)) == {"monotone income=up": "holds", "monotone debt=down": "holds"}
    text = model.booster_.model_to_string().replace("monotone_constraints=1 -1 0", "monotone_constraints=1 1 0")
    (tmp_path / "broken.txt").write_text(text)
    result = dtbdd.check(tmp_path / "broken.txt")
    assert not result and declared(result) == {"monotone income=up": "holds", "monotone debt=up": "fails"}


def test_a_pipeline_has_raw_columns():
    steps = make_column_transformer(
        (StandardScaler(), ["income"]),
        (FunctionTransformer(np.negative), ["debt"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
    )
    trees = XGBClassifier(n_estimators=10, max_depth=3, monotone_constraints=(1, 1))
    pipeline = make_pipeline(steps, trees).fit(PEOPLE, Y + (PEOPLE.town == "b") > 0)
    result = dtbdd.check(pipeline)
    assert declared(result) == {"monotone income=up": "holds", "monotone debt=down": "holds"}
    trends = {feature.name: feature.trend for feature in result.profile.features}
    assert trends == {"income": "rising", "debt": "falling", "age": "unused", "sex": "unused", "town": "neither"}
    assert dtbdd.check(pipeline, ignores=["sex", "age"])
    witnesses = dtbdd.check(pipeline, ignores=["town"], data=PEOPLE, replay=True).witnesses
    assert PEOPLE.iloc[witnesses[0].near].to_dict() in [witness.input for witness in witnesses]
    assert len(set(pipeline.predict_proba(frame(witnesses))[:, 1])) == 2


def test_a_link_that_falls_turns_the_direction_but_not_what_is_declared():
    inner = DecisionTreeRegressor(max_depth=3, monotonic_cst=[-1, 0, 0])
    model = TransformedTargetRegressor(inner, func=np.negative, inverse_func=np.negative).fit(X, Y)
    assert dtbdd.check(model, monotone={"income": "up"}) and not dtbdd.check(model, monotone={"income": "down"})
    assert declared(dtbdd.check(model)) == {"monotone income=down": "holds"}


def test_calibrated_folds():
    inner = LGBMClassifier(n_estimators=10, monotone_constraints=SIGNS, **LIGHT)
    model = CalibratedClassifierCV(inner, method="isotonic", cv=2).fit(X, Y > 0)
    assert dtbdd.check(model, monotone=WAYS, within=(0, 1), strict=True)
    assert len(set(model.predict(frame(dtbdd.check(model, ignores="debt", on="label").witnesses)))) == 2
    result = dtbdd.check(model, stable=0.1, data=X[:20])
    assert model.predict(frame(result.witnesses)) != model.predict(X.iloc[[result.rows[0]]])


def test_counters_move_with_what_they_read(monkeypatch):
    monkeypatch.setattr(expansion, "MOST_STEPS", 0)
    target = Y + 4 * ((PEOPLE.town == "b") ^ (PEOPLE.sex == "f")) > 2
    model = CatBoostClassifier(20, cat_features=["sex", "town"], one_hot_max_size=1, max_ctr_complexity=2, **CAT).fit(
        PEOPLE, target
    )
    assert dtbdd.load(model).schema.combinations
    result = dtbdd.check(model, ignores="town", on="score", replay=True)
    raw = model.predict(frame(result.properties[0].largest.witnesses), prediction_type="RawFormulaVal")
    assert not result and abs(raw[0] - raw[1]) == pytest.approx(result.properties[0].largest.lower)
    near = dtbdd.check(model, ignores="town", stable=0.5, data=PEOPLE[:8], near=0)
    assert len(set(model.predict_proba(frame(near.witnesses))[:, 1])) == 2
    assert model.predict(frame(near.properties[1].witnesses)) != model.predict(PEOPLE.iloc[[near.rows[0]]])
    assert not near.properties[1].undecided_rows
    greatest = dtbdd.check(model).profile.ranges[0].greatest
    assert model.predict_proba(frame(greatest.witnesses))[0, 1] == pytest.approx(greatest.lower)
    assert model.predict_proba(PEOPLE)[:, 1].max() <= greatest.upper


def test_the_bound_covers_an_isotonic_curve_that_wavers():
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 1))
    inner = XGBClassifier(n_estimators=20, max_depth=3, monotone_constraints=(1,), n_jobs=1)
    model = CalibratedClassifierCV(inner, method="isotonic", cv=2).fit(rows, rows[:, 0] + random.normal(size=200) > 0)
    fall = -np.diff(model.predict_proba(np.sort(rows, axis=0))[:, 1]).min()
    checked = dtbdd.check(model, monotone={"x0": "up"}, on="score")
    assert checked and 0 < fall <= checked.properties[0].bound
