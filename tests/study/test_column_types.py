"""Rows whose stored types a library or a port would read otherwise than their values pass no gate."""

import catboost
import duckdb
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dtbdd

PLAIN = pd.DataFrame({"x": np.arange(80.0), "c": np.arange(80) % 4 + 1})
TYPED = PLAIN.astype({"c": "category"})
LABELS = PLAIN.c % 2
TREE = DecisionTreeClassifier(random_state=0).fit(PLAIN, LABELS)
REFUSED = "lists no categories for it"


def xgb(**settings):
    return xgboost.XGBClassifier(n_estimators=3, n_jobs=1, enable_categorical=True, **settings)


def passing_on(*parts):
    front = make_column_transformer((StandardScaler(), ["x"]), *parts, remainder="passthrough")
    return make_pipeline(front.set_output(transform="pandas"), xgb())


def answers(model, rows):
    try:
        return model.predict(rows).tolist()
    except (ValueError, catboost.CatBoostError):
        return None


BOOSTERS = {
    "xgboost": xgb,
    "pipeline": passing_on,
    "also scaled": lambda: passing_on(("passthrough", ["c"]), (StandardScaler(), ["c"])),
    "vote": lambda: VotingClassifier([("a", make_pipeline(StandardScaler(), TREE)), ("b", xgb())], voting="soft"),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
    "catboost": lambda: catboost.CatBoostClassifier(iterations=3, verbose=0, thread_count=1, allow_writing_files=False),
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_category_column_is_refused_for_a_booster_that_lists_none(name, tmp_path, cli):
    model = BOOSTERS[name]().fit(PLAIN, LABELS)
    assert answers(model, TYPED) is None or (model.predict_proba(TYPED) != model.predict_proba(PLAIN)).any()
    TYPED.to_feather(tmp_path / "rows.feather")
    listing = HistGradientBoostingClassifier(max_iter=2).fit(TYPED, LABELS)
    for other, rows in (TREE, TYPED), (TREE, tmp_path / "rows.feather"), (listing, TYPED):
        with pytest.raises(dtbdd.Error, match=REFUSED):
            dtbdd.diff(other, model, rows, max_flips=0)
    with pytest.raises(dtbdd.Error, match=REFUSED):
        dtbdd.load(model).predict(TYPED)
    joblib.dump(model, tmp_path / "model.pkl")
    assert REFUSED in cli("predict", tmp_path / "model.pkl", tmp_path / "rows.feather", "--trust-pickle").err


def test_a_category_column_is_taken_where_the_libraries_read_its_values():
    assert dtbdd.diff(TREE, TREE, TYPED, max_flips=0)
    codes = PLAIN.assign(c=PLAIN.c - 1)
    model, rows = xgb(feature_types=["q", "c"]).fit(codes, LABELS), codes.astype({"c": "category"})
    assert dtbdd.load(model).predict(rows).tolist() == answers(model, rows)
    with pytest.raises(dtbdd.Error, match=REFUSED):
        dtbdd.diff(model, model, rows.assign(c=rows.c.cat.reorder_categories([3, 2, 1, 0])))
    alone = xgb().fit(PLAIN[["x"]], LABELS)
    assert dtbdd.diff(alone, TREE, TYPED, domain=dtbdd.Domain(match="name")).rows_checked == len(TYPED)


def test_a_category_column_is_taken_where_the_booster_gets_an_array():
    front = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    for model in make_pipeline(front, xgb()), BaggingClassifier(xgb(), 2, random_state=0):
        model.fit(TYPED, LABELS)
        assert dtbdd.load(model).predict(TYPED).tolist() == answers(model, TYPED)
        assert dtbdd.diff(TREE, model, TYPED, max_flips=0)


def test_pandas_na_among_a_pipelines_words_is_refused(tmp_path):
    words = pd.DataFrame({"c": pd.Series(["a", "b", np.nan], dtype=object)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(words, [0, 0, 1])
    rows = words.astype("string")
    assert answers(model, rows) != answers(model, words)
    rows.to_parquet(tmp_path / "rows.parquet")
    for data in rows, rows.astype(object), tmp_path / "rows.parquet":
        with pytest.raises(dtbdd.Error, match=r"pd\.NA"):
            dtbdd.diff(model, model, data, max_flips=0)
    assert dtbdd.diff(model, model, rows[:2], max_flips=0)


def test_none_counts_where_a_pipeline_takes_it_and_raises_on_nan():
    words = pd.DataFrame({"c": pd.Series(["a", "b", ""] * 2, dtype=object)})
    rows = pd.DataFrame({"c": pd.Series(["a", "b", "a", None], dtype=object)})

    def fitted(labels):
        imputer = SimpleImputer(missing_values="", strategy="constant", fill_value="z")
        steps = imputer, OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(random_state=0)
        return make_pipeline(*steps).fit(words, labels * 2)

    old, new = fitted([0, 1, 0]), fitted([0, 1, 1])
    assert np.flatnonzero(old.predict(rows) != new.predict(rows)).tolist() == [3]
    found = dtbdd.diff(old, new, rows, max_flips=0)
    assert (found.flipped_rows, found.gate.status) == ((3,), "exceeded")
    assert dtbdd.load(new).predict(rows).tolist() == new.predict(rows).tolist()


def queries(folder, *tests):
    paths = [folder / f"{at}.sql" for at in range(len(tests))]
    for path, test in zip(paths, tests, strict=True):
        path.write_text(f"SELECT CASE WHEN {test} THEN 'yes' ELSE 'no' END AS y FROM t")
    return paths


def in_duckdb(path, rows):
    connection = duckdb.connect()
    connection.register("t", rows)
    return [label for (label,) in connection.execute(path.read_text()).fetchall()]


@pytest.mark.parametrize(
    ("tests", "column"),
    [
        (("a > 0.1", "a > 0.1e0"), pd.Series([0.1, 0.2], dtype="float32")),
        (("a > 0.1", "a > 0.1e0"), pd.Series([0.1, None], dtype="Float32")),
        (("a = '1'", "a IN ('1', '2')"), pd.Series([1, 2, 3])),
        (("a = 'true'", "a = 'false'"), pd.Series([True, False])),
    ],
)
def test_a_query_passes_no_gate_on_columns_of_other_types(tests, column, tmp_path):
    old, new = queries(tmp_path, *tests)
    rows = pd.DataFrame({"a": column, "unread": 0.5})
    assert in_duckdb(old, rows) != in_duckdb(new, rows)
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for data in rows, tmp_path / "rows.parquet":
        assert dtbdd.diff(old, new, data, max_flips=0).gate.status == "undecided"
    if column.dtype.kind != "f":  # Text has no float32.
        assert dtbdd.diff(old, new, tmp_path / "rows.csv", max_flips=0).gate.status != "passed"


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_a_written_query_is_proved_by_default_and_on_float32_rows(dialect, tmp_path):
    model = RandomForestClassifier(3, max_depth=2, random_state=0).fit(PLAIN / 10, PLAIN.c)
    dtbdd.save(model, path := tmp_path / "model.sql", dialect=dialect, table="t")
    assert ("list_extract" in path.read_text()) == bool(dialect)
    assert dtbdd.compare(model, path, data=(PLAIN / 10).astype("float32"))
    wide = BOOSTERS["lightgbm"]().fit(PLAIN / 10, LABELS)  # Its tests tell more numbers apart than float32 holds.
    dtbdd.save(wide, path, dialect=dialect, table="t")
    assert dtbdd.compare(wide, path, data=(PLAIN / 10).astype("float32"))


def test_predict_runs_a_query_on_the_stored_types(tmp_path, cli):
    rows = pd.DataFrame({"a": np.float32([0.1, 0.2])})
    rows.to_parquet(tmp_path / "rows.parquet")
    query, quoted = queries(tmp_path, "a > 0.1", "a = '1'")
    printed = cli("predict", query, tmp_path / "rows.parquet", "--dialect", "duckdb").out
    assert printed.split()[1:] == in_duckdb(query, rows) == ["no", "yes"]
    assert "compares a with text" in cli("predict", quoted, tmp_path / "rows.parquet").err
