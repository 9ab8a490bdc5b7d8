"""Rows on another scale than a model's pass no gate, and ordinary rows do."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, QuantileTransformer, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import dtbdd
from dtbdd.study.loaded import Loaded
from dtbdd.study.options import Options
from dtbdd.study.study import Study

ROWS = 400
MODELS = {
    "stump": lambda: DecisionTreeClassifier(max_depth=1, random_state=0),
    "tree": lambda: DecisionTreeClassifier(max_depth=3, random_state=0),
    "forest": lambda: RandomForestClassifier(10, max_depth=5, random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=15, num_leaves=8, n_jobs=1, verbose=-1),
}
STEPS = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "standard": StandardScaler().fit_transform,
    "minmax": MinMaxScaler().fit_transform,
    "robust": RobustScaler().fit_transform,
    "quantile": QuantileTransformer(n_quantiles=50).fit_transform,
    "thousands": lambda rows: rows / 1000,
}


def table(seed=0, centre=6.0, spread=0.8):
    """Four skewed columns, and a noisy target that rests on all."""
    random = np.random.default_rng(seed)
    logs = random.normal(size=(ROWS, 4))
    return np.exp(centre + spread * logs), logs.sum(axis=1) + random.normal(size=ROWS) > 0


def trained(rows, target, kind="forest"):
    return [dtbdd.load(MODELS[kind]().fit(rows[part], target[part])) for part in (slice(40, None), slice(-40))]


def stepped(rows, step, columns):
    rows = rows.copy()
    rows[:, :columns] = STEPS[step](rows[:, :columns])
    return rows


def gate(models, rows):
    """No share of flips fails this limit."""
    (check,) = dtbdd.diff(*models, rows, max_flips=1, timeout=5).gate.checks
    return check


def is_unfit(models, rows):
    study = Study([Loaded.of(model) for model in models], Options(), rows)
    return any(caveat.kind == "unfit" for caveat in study.misfits(study.rows))


@pytest.mark.parametrize("columns", [2, 4])
@pytest.mark.parametrize("step", STEPS)
def test_a_step_too_few_or_too_many(step, columns):
    raw, target = table()
    scaled = stepped(raw, step, columns)
    for own, other in (scaled, raw), (raw, scaled):
        models = trained(own, target)
        assert not is_unfit(models, own)
        assert is_unfit(models, other)


@pytest.mark.parametrize("kind", ["forest", "xgboost", "lightgbm"])
def test_a_missing_logarithm_that_leaves_some_rows_among_the_thresholds(kind):
    raw, target = table(centre=2.3, spread=1.0)
    assert is_unfit(trained(np.log1p(raw), target, kind), raw)


@pytest.mark.parametrize("kind", MODELS)
def test_one_feature_in_another_unit_is_named(kind):
    raw, _ = table()
    models = trained(stepped(raw, "thousands", 1), raw[:, 0] > 400, kind)
    check = gate(models, raw)
    assert check.status == "undecided" and "thresholds in x0; " in check.reason


def test_scaled_rows_in_one_cell_between_the_thresholds():
    raw, target = table()
    centred = 1000 * np.log(raw / 400)
    assert is_unfit(trained(centred, target), stepped(centred, "minmax", 2))


def test_a_shift_of_most_features():
    raw, target = table(spread=0.02)
    assert is_unfit(trained(raw, target), raw - 273)


def test_rows_on_both_sides_of_all_thresholds():
    raw, target = table()
    centred = np.log(raw) - 6
    assert is_unfit(trained(centred, target), 100 * centred)


def test_the_user_can_state_that_the_rows_are_right(cli, tmp_path):
    raw, target = table()
    own = [MODELS["forest"]().fit(np.log(raw[start:]), target[start:]) for start in (0, 40)]
    for models in own, [*map(Wrapper, own)]:
        assert dtbdd.diff(*models, raw, max_flips=1, any_scale=True, timeout=5)
    dtbdd.save(own[0], path := tmp_path / "model.json")
    np.savetxt(rows := tmp_path / "rows.csv", raw, delimiter=",")
    for command in ["diff", path, path, "--max-flips", 0], ["check", path, "--stable", 0.01]:
        codes = [cli(*command, "--data", rows, *flag).code for flag in ([], ["--any-scale"])]
        assert codes == [3, 0]


def test_a_small_tree_with_all_its_features_a_little_off():
    raw, _ = table(spread=0.2)
    assert is_unfit(trained(raw, (raw[:, :2] > 380).all(axis=1), "tree"), 6 * raw)


def test_stability_is_not_shown_on_such_rows():
    raw, target = table()
    scaled = stepped(raw, "log", 4)
    model, _ = trained(scaled, target)
    assert dtbdd.check(model, stable=0.01, data=scaled).verdict == "fails"
    found = dtbdd.check(model, stable=0.01, data=raw)
    assert found.verdict == "unknown" and "another scale" in str(found)


class Wrapper:
    def __init__(self, model):
        self.model = model

    def predict(self, rows):
        return self.model.predict(np.asarray(rows))


def test_models_that_are_only_run():
    raw, target = table()
    scaled = stepped(raw, "standard", 2)
    models = [Wrapper(MODELS["forest"]().fit(scaled[start:], target[start:])) for start in (0, 40)]
    assert gate(models, scaled).status == "passed"
    assert "--front" in gate(models, raw).reason


ENDS = {
    "clamping": lambda seed: [QuantileTransformer(n_quantiles=50), MODELS["xgboost"]().set_params(max_depth=2 + seed)],
    "stumps": lambda seed: [AdaBoostClassifier(n_estimators=20 + seed, random_state=0)],
    "forest": lambda seed: [MODELS["forest"]().set_params(random_state=seed)],
    "init": lambda seed: [GradientBoostingClassifier(n_estimators=5 + seed, init=LogisticRegression())],
}


@pytest.mark.parametrize("end", ENDS)
def test_the_end_of_a_pipeline_that_is_only_run(end):
    raw, target = table()
    scaled = stepped(raw, "standard", 4)
    fronts = [] if end == "init" else [FunctionTransformer(np.fliplr)]
    models = [make_pipeline(*fronts, *ENDS[end](seed)).fit(scaled, target) for seed in (0, 1)]
    assert gate(models, scaled).status == "passed"
    assert "--front" in gate(models, raw).reason


def test_a_report_without_a_gate_says_so_too():
    raw, target = table()
    models = trained(np.log(raw), target)
    assert "another scale" in str(dtbdd.diff(*models, raw, timeout=5)).splitlines()[1]


@pytest.mark.parametrize("kind", MODELS)
def test_later_rows_drift_and_subgroups_are_ordinary(kind):
    models = trained(*table(), kind)
    rows, target = table(seed=1)
    low, high = np.quantile(rows[:, 0], [0.2, 0.8])
    for own in rows, rows[:10], 1.4 * rows, rows[target], rows[rows[:, 0] < low], rows[rows[:, 0] > high]:
        assert not is_unfit(models, own)


@pytest.mark.parametrize("kind", MODELS)
def test_a_date_and_an_id_may_move_past_all_thresholds(kind):
    rows, target = table()
    ids = np.arange(ROWS)
    models = trained(np.column_stack([rows, ids, 1.7e9 + 86_400 * ids]), target | (ids > 300), kind)
    for later in ROWS + ids, ROWS + 10 * ids:
        assert not is_unfit(models, np.column_stack([rows, later, 1.7e9 + 86_400 * later]))


@pytest.mark.parametrize("kind", MODELS)
def test_a_sharp_cut_near_zero_says_nothing_of_the_scale(kind):
    rows = np.random.default_rng(0).normal(1, 1, (ROWS, 1))
    assert not is_unfit(trained(rows, rows[:, 0] > 0, kind), rows)


@pytest.mark.parametrize("kind", MODELS)
def test_flags_and_rare_counts_lie_to_one_side_by_nature(kind):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.random((500, 6)) < 0.03, random.poisson(0.05, (500, 6)) * random.random((500, 6))])
    assert not is_unfit(trained(rows, rows.sum(axis=1) > 0, kind), rows)


def test_a_few_values_in_a_column_of_gaps_do_not_count():
    rows, target = table()
    models = trained(rows, target)
    rows[:, 0] = np.where(np.arange(ROWS) < 5, 1000 * rows[:, 0], np.nan)
    assert not is_unfit(models, rows)
