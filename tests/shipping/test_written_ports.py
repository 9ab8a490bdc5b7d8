"""`dtbdd convert` to SQL and C, run by the real engines and gcc. The soak holds every kind of model to its library."""

import json
import sqlite3
import subprocess
from dataclasses import replace
from functools import cache

import catboost
import duckdb
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dtbdd
from dtbdd.errors import InternalError, UnsupportedError
from dtbdd.formats.ports.writer import as_c, as_sql
from tests.builders import additive, stump
from tests.formats.ports.test_against_engines import postgres  # noqa: F401
from tests.soak.texts import Text

RANDOM = np.random.default_rng(0)
ODD = ["it's", 'a "b"', "*/ ??/", "x\\\n-- y;", "Zürich"]
X = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=["a", "select", 'net "pay" */'])
Y = X.a * X["select"] + X.iloc[:, 2] + np.arange(200) % 5 - 2
CLASSES = np.digitize(Y, [-1, 1])
WORDED = X.assign(city=np.array(ODD, dtype=object)[np.arange(200) % 5])
CODED = X[["a", "select"]].assign(city=WORDED.city.astype("category"))
GAPS = X.mask(RANDOM.random(X.shape) < 0.1)
SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
LIGHT = SMALL | {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
FRONT = make_column_transformer((StandardScaler(), list(X)), (OneHotEncoder(handle_unknown="ignore"), ["city"]))
ONE_TREE = {"n_estimators": 1, "max_depth": 2, "n_jobs": 1, "multi_strategy": "multi_output_tree"}
LOG = {"func": np.log, "inverse_func": np.exp}
FITS = {
    "lightgbm": lambda: lightgbm.LGBMClassifier(**LIGHT).fit(CODED, np.array(ODD)[CLASSES]),
    "saturated": lambda: lightgbm.LGBMClassifier(**LIGHT, learning_rate=900).fit(CODED, Y > 0),
    "xgboost": lambda: xgboost.XGBClassifier(**SMALL, n_jobs=1).fit(GAPS, np.append(CLASSES[1:], 3)),
    "forest": lambda: ensemble.RandomForestClassifier(**SMALL).fit(GAPS, CLASSES),
    "cut-off": lambda: FixedThresholdClassifier(ensemble.RandomForestClassifier(**SMALL), threshold=0.3).fit(X, Y > 0),
    "pipeline": lambda: make_pipeline(FRONT, ensemble.GradientBoostingRegressor(**SMALL)).fit(WORDED, Y),
    "logarithm": lambda: TransformedTargetRegressor(tree.DecisionTreeRegressor(max_depth=3), **LOG).fit(X, np.exp(Y)),
    "one round": lambda: xgboost.XGBClassifier(n_estimators=1, max_depth=2, n_jobs=1).fit(GAPS, CLASSES),
    "one tree": lambda: xgboost.XGBRegressor(**ONE_TREE).fit(GAPS, np.c_[Y, Y * Y]),
    "deep": lambda: tree.DecisionTreeClassifier().fit(X.assign(a=np.arange(200))[["a"]], np.arange(200) % 2),
}
EVERY = "c", "duckdb", "sqlite", "postgres"
LANGUAGES = {  # Of the kinds that are there for what only some have.
    "saturated": ["c", "postgres"],
    "cut-off": ["c", "duckdb"],
    "pipeline": ["c", "sqlite"],
    "logarithm": ["duckdb"],
    "one round": ["c"],
    "one tree": ["c", "sqlite"],
    "deep": ["c", "sqlite"],
}


@cache
def fitted(kind):
    own = FITS[kind]()
    model = dtbdd.load(own)
    return own, model, pd.DataFrame(dtbdd.vectors(model).X, columns=model.feature_names)


@pytest.mark.parametrize(("kind", "language"), [(kind, own) for kind in FITS for own in LANGUAGES.get(kind, EVERY)])
def test_the_real_thing_gives_the_librarys_answers(kind, language, request):
    own, model, rows = fitted(kind)
    cursor = request.getfixturevalue("postgres")[0] if language == "postgres" else None
    text = Text(model, language, cursor)
    found = text(rows)
    if text.is_exact:
        assert np.array_equal(found.raw.astype(float), model.scores(rows))
    if found.label is None:
        error = 1e-15 if hasattr(own, "inverse_func") else 0
        np.testing.assert_allclose(found.values.astype(float).ravel(), own.predict(rows).ravel(), rtol=error)
    else:
        assert found.label.tolist() == own.predict(rows).tolist()
        np.testing.assert_allclose(found.values.astype(float), own.predict_proba(rows), atol=1e-6)


def test_the_command_writes_what_compare_then_proves(cli, tmp_path):
    FITS["lightgbm"]().booster_.save_model(model := tmp_path / "model.txt")
    said = cli("convert", model, "-o", tmp_path / "model.sql", "--table", "shop.sales", "--keep", "id")
    assert "bit for bit" in said.out and '"city": TEXT' in said.out
    assert cli("compare", model, tmp_path / "model.sql").code == 0
    assert cli("convert", model, "-o", tmp_path / "model.c", "--json").json["outputs"][-1] == "out[3]"
    assert cli("compare", model, tmp_path / "model.c", "--categories", "code").code == 0
    assert "only to .sql" in cli("convert", model, "-o", tmp_path / "model.c", "--table", "t").err


def test_a_vote_and_an_absent_column(tmp_path):
    dtbdd.save(dtbdd.parse("majority(sky{sun: a, rain: b}, p(a, b), [q < 2](b, c))"), path := tmp_path / "vote.sql")
    for connection in sqlite3.connect(":memory:"), duckdb.connect():
        connection.execute("CREATE TABLE data AS SELECT 'rain' AS sky, 1e0 AS p, 1e0 AS q")
        assert connection.execute(path.read_text()).fetchall() == [("b",)]
        connection.execute("ALTER TABLE data DROP COLUMN sky")
        with pytest.raises((sqlite3.Error, duckdb.Error), match="sky"):
            connection.execute(path.read_text())
    dtbdd.save(dtbdd.parse("majority(sky{sun: a, rain: b}, p(a, b), [q < 2](b, c))"), tmp_path / "vote.c")


COLUMNS = {  # Per engine, types that numbers are stored in, and how it then stores a missing one.
    "duckdb": {"DOUBLE": "'NaN'", "DECIMAL(9, 2)": "NULL"},
    "postgres": {"DOUBLE PRECISION": "'NaN'", "NUMERIC": "'NaN'"},
    "sqlite": {"REAL": "''", "TEXT": "'NaN'"},
}


@pytest.mark.parametrize("engine", COLUMNS)
def test_numbers_count_as_the_library_gets_them_from_any_column(engine, request, tmp_path):
    """As a decimal, 0.3 is above the threshold's 17 digits; as text, 0.3 is above 2.9e-01; and so is NaN."""
    model = ensemble.HistGradientBoostingClassifier(max_iter=1, learning_rate=1)
    model.fit([[0.3], [np.nan], [0.5]] * 30, [0, 0, 1] * 30)
    if engine == "postgres":
        cursor = request.getfixturevalue("postgres")[0]
    else:
        cursor = {"duckdb": duckdb, "sqlite": sqlite3}[engine].connect(":memory:").cursor()
    for source, expected in (model, [0, 1, 0]), (dtbdd.parse("[x0 <= 0.3](0, 1)"), [0, 1]):
        for dialect in None, engine:
            dtbdd.save(source, path := tmp_path / "model.sql", dialect=dialect, keep=["id", "id"])
            for kind, missing in COLUMNS[engine].items():
                cursor.execute("DROP TABLE IF EXISTS data")
                cursor.execute(f"CREATE TABLE data (id INTEGER, x0 {kind})")
                cursor.execute(f"INSERT INTO data VALUES (0, 0.3), (1, 10), (2, {missing})")
                cursor.execute(path.read_text())
                assert [row[-1] for row in sorted(cursor.fetchall())][: len(expected)] == expected


def test_a_column_may_have_a_name_that_the_query_uses_itself(tmp_path):
    dtbdd.save(dtbdd.parse("[x1 < 1]([x0 < 1](a, b), [kept0 < 1](c, d))"), path := tmp_path / "model.sql", keep=["x2"])
    connection = duckdb.connect()
    connection.execute("CREATE TABLE data AS SELECT 0 AS x1, true AS x0, 0 AS kept0, 7 AS x2")
    assert connection.execute(path.read_text()).fetchall() == [(7, "b")]


def test_only_what_predict_gives_is_called_a_prediction(cli, tmp_path):
    xgboost.XGBClassifier(**SMALL, n_jobs=1).fit(X, np.c_[Y > 0, Y > 1]).save_model(model := tmp_path / "model.json")
    said = cli("convert", model, "-o", path := tmp_path / "model.sql", "--dialect", "duckdb", "--json")
    assert said.json["outputs"] == ["probability_0", "probability_1"]
    dtbdd.save(ensemble.AdaBoostClassifier(n_estimators=2).fit(X, CLASSES), path)
    assert "AS raw_score_2" in path.read_text()


def test_the_comment_says_what_the_file_needs(tmp_path):
    coded = lightgbm.LGBMRegressor(**LIGHT).fit(np.c_[X.a, np.arange(200) % 5], Y, categorical_feature=[1])
    dtbdd.save(coded, path := tmp_path / "model.c", missing=False, dtype="float32")
    assert all(words in path.read_text() for words in ("as the code", "a float32 holds", "without a missing value"))
    dtbdd.save(dtbdd.parse("yes"), path)
    assert "proved only" not in path.read_text()


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only", "-funsafe-math-optimizations"])
def test_c_does_not_compile_where_it_would_be_wrong(flag, tmp_path):
    dtbdd.save(dtbdd.parse("[x < 1](a, b)"), path := tmp_path / "model.c")
    assert "each part of it" in subprocess.run(["gcc", flag, "-E", path], capture_output=True, text=True).stderr


def test_a_link_that_is_not_written_is_refused_or_left_out(tmp_path):
    calibrated = CalibratedClassifierCV(ensemble.GradientBoostingClassifier(**SMALL), cv=2).fit(X, Y > 0)
    with pytest.raises(UnsupportedError, match="--on score"):
        dtbdd.save(calibrated, tmp_path / "model.c")
    forest = ensemble.IsolationForest(n_estimators=2, max_samples=8, random_state=0).fit(X)
    text = Text(dtbdd.load(forest), "c")
    assert "is not written" in text.texts["all"] and text(X).label.tolist() == forest.predict(X).tolist()


@pytest.mark.parametrize(("writer", "name"), [(as_c, "model.c"), (as_sql, "model.sql")], ids=["c", "sql"])
def test_a_wrong_text_leaves_no_file(writer, name, tmp_path, monkeypatch):
    right = writer.tests_of

    def wrong(*arguments):
        first, *others = right(*arguments)
        return [first._replace(passing=replace(first.passing, nan=not first.passing.nan)), *others]

    monkeypatch.setattr(writer, "tests_of", wrong)
    with pytest.raises(InternalError, match="not written"):
        dtbdd.save(FITS["forest"](), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.sql", "model.c"])
@pytest.mark.parametrize(
    ("fit", "on", "meaning"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=2), "all", "the probability of class 1"),
        (ensemble.GradientBoostingClassifier(n_estimators=2), "score", "the raw score"),
        (ensemble.GradientBoostingRegressor(n_estimators=2), "all", "the prediction"),
        (tree.DecisionTreeClassifier(), "all", "the probability of class 1"),
    ],
    ids=["boosted", "raw", "regressor", "tree"],
)
def test_the_comment_says_what_each_number_is(tmp_path, name, fit, on, meaning):
    dtbdd.save(fit.fit([[0], [1], [2]], [0, 1, 1]), tmp_path / name, on=on)
    assert f": {meaning}\n" in (tmp_path / name).read_text()


@pytest.mark.parametrize("name", ["new.c", "new.onnx", "new.sql"])
def test_a_query_whose_engines_disagree_needs_a_dialect(cli, tmp_path, name):
    (query := tmp_path / "query.sql").write_text("SELECT CASE WHEN a > 1 THEN 3 / 2 ELSE 0.25 END AS y FROM t")
    said = cli("convert", query, "-o", tmp_path / name)
    assert said.code == 2 and "--dialect names the one that counts" in said.err
    assert cli("convert", query, "-o", tmp_path / name, "--dialect", "duckdb").code == 0


@pytest.mark.parametrize("name", ["new.c", "new.onnx"])
def test_a_query_whose_engines_round_apart_needs_a_dialect(cli, tmp_path, name):
    rows = pd.DataFrame(np.random.RandomState(0).rand(60, 2), columns=["a", "b"])
    fit = xgboost.XGBClassifier(n_estimators=3, max_depth=2).fit(rows, rows.a > rows.b)
    dtbdd.save(fit, query := tmp_path / "query.sql")
    said = cli("convert", query, "-o", tmp_path / name)
    assert said.code == 2 and "--dialect names the one that counts" in said.err
    assert "bit for bit" in cli("convert", query, "-o", tmp_path / name, "--dialect", "duckdb").out


def test_a_second_tree_without_a_split_stays_a_tree(tmp_path):
    model = additive([stump(1.3673333161671954, 0.7233333237965902), [(-0.18635612925408335,)]])
    dtbdd.save(model, tmp_path / "model.sql", dialect="duckdb", table="t")
    assert len(dtbdd.load(tmp_path / "model.sql", dialect="duckdb").nodes.roots) == 2


def graded(grades, **others):
    """A booster on an ordered category, and its table of values, with gaps."""
    codes = np.where(np.arange(200) % 7, np.arange(200) % 3, -1)
    frame = X[["a"]].assign(**others, grade=pd.Categorical.from_codes(codes, grades, ordered=True))
    return lightgbm.LGBMRegressor(**LIGHT).fit(frame, X.a + codes % 4 * 2), frame


@pytest.mark.parametrize("name", ["model.sql", "model.c", "model.onnx"])
@pytest.mark.parametrize("grades", [["A", "B", "C"], ["1", "2", "3"], [12, 36, 60]], ids=str)
def test_categories_of_no_known_column_go_by_code_only_if_asked(tmp_path, name, grades):
    fit, _ = graded(grades, kids=np.arange(200) % 2)
    with pytest.raises(UnsupportedError, match=r"which column has each list.*--categories code"):
        dtbdd.save(fit, path := tmp_path / name)
    dtbdd.save(fit, path, domain=dtbdd.Domain(categories="code"))
    assert name == "model.onnx" or json.dumps(grades) in path.read_text()


@pytest.mark.parametrize("others", [{}, {"kids": np.arange(200) % 2}], ids=["placed", "unplaced"])
def test_the_comment_gives_codes_on_which_the_query_is_the_library(tmp_path, others):
    fit, frame = graded(["A", "B", "C"], **others)
    dtbdd.save(fit, path := tmp_path / "model.sql", domain=dtbdd.Domain(categories="code"))
    assert "or NULL for any other" in path.read_text()
    frame["grade"] = frame.grade.cat.rename_categories({"C": "unseen"})
    connection = sqlite3.connect(":memory:")
    frame.assign(grade=frame.grade.astype(object).map({"A": 0, "B": 1})).to_sql("data", connection)
    assert np.array_equal(np.ravel(connection.execute(path.read_text()).fetchall()), fit.predict(frame))


@pytest.mark.parametrize("name", ["model.sql", "model.c", "model.onnx"])
def test_categories_that_xgboost_did_not_store_go_by_code_only_if_asked(tmp_path, name):
    fit = xgboost.XGBRegressor(**SMALL, n_jobs=1, enable_categorical=True).fit(CODED, Y)
    document = json.loads(fit.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]  # As before 3.1.
    (model := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(UnsupportedError, match=r"codes of city.*--categories code"):
        dtbdd.save(model, tmp_path / name)
    dtbdd.save(model, tmp_path / name, domain=dtbdd.Domain(categories="code"))


def test_c_takes_categories_that_are_numbers_by_value_beside_words():
    frame = CODED.assign(term=pd.Categorical(np.array([12, 36, 60])[CLASSES]))
    fit = lightgbm.LGBMRegressor(**LIGHT).fit(frame, Y)
    text = Text(dtbdd.load(fit), "c")
    assert '"term"\n' in text.texts["all"]
    assert np.array_equal(text(frame).values.astype(float).ravel(), fit.predict(frame))


@pytest.mark.parametrize("name", ["new.c", "new.onnx", "new.sql"])
def test_a_query_that_computes_otherwise_on_integers_needs_a_dtype(cli, tmp_path, name):
    (query := tmp_path / "query.sql").write_text("SELECT CASE WHEN x / 100 > 5 THEN 'a' ELSE 'b' END AS y FROM t")
    answers = (
        sqlite3.connect(":memory:").execute(f"WITH t(x) AS (SELECT {x}) {query.read_text()}") for x in (550, 550.0)
    )
    assert [own.fetchone() for own in answers] == [("b",), ("a",)]
    command = "convert", query, "-o", tmp_path / name, "--dialect", "sqlite"
    said = cli(*command)
    assert said.code == 2 and "on integers in x" in said.err and not (tmp_path / name).exists()
    assert cli(*command, "--dtype", "float64").code == 0
    assert name == "new.onnx" or "differs on integers" in (tmp_path / name).read_text()


@pytest.mark.parametrize("name", ["model.sql", "model.c"])
def test_the_comment_spells_names_as_they_are_and_stays_a_comment(tmp_path, name):
    frame = X.set_axis(["Größe m²", "a\u2028b\x85", "\u202e\U000e0001"], axis=1)
    fit = tree.DecisionTreeClassifier(max_depth=5).fit(frame, np.where(Y > 0, "grün", "rot"))
    dtbdd.save(fit, path := tmp_path / name)
    comment = path.read_text().partition("\n\n")[0]
    assert '"Größe m²"' in comment and '"grün"' in comment and comment.replace("\n", "").isprintable()
    assert dtbdd.compare(fit, path)


def test_the_scope_has_words_for_a_column_that_is_dropped(cli, tmp_path):
    front = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(), ["city"]))
    dtbdd.save(
        make_pipeline(front, tree.DecisionTreeRegressor(max_depth=2)).fit(WORDED, Y), model := tmp_path / "m.json"
    )
    said = cli("convert", model, "-o", tmp_path / "model.c").out
    assert ": any value" in said and ": , or" not in said


def test_the_comment_says_where_the_training_table_may_not_fit(tmp_path):
    frame = pd.DataFrame({"net pay": X.a, "band": CLASSES.astype(str)})
    dtbdd.save(
        lightgbm.LGBMRegressor(**LIGHT).fit(frame[["net pay"]], Y), path := tmp_path / "m.sql", dialect="postgres"
    )
    assert "a space in a name" in path.read_text() and "BOOLEAN" in path.read_text()
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "one_hot_max_size": 5}
    dtbdd.save(catboost.CatBoostRegressor(2, **settings).fit(frame, Y, ["band"]), path)
    assert '["band"] held numbers or digits' in path.read_text()


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    "months", [["01", "02", "03", "10", "11"], ["8", "9", "10", "11", "12"], [1, 2, 3, 5000, 6000]], ids=str
)
def test_digits_in_a_column_of_text_are_words(months, is_named, tmp_path):
    frame = pd.DataFrame({"month": np.array(months, dtype=object)[np.arange(200) % 5], "a": X.a}).infer_objects()
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "one_hot_max_size": 5}
    model = catboost.CatBoostRegressor(20, depth=3, **settings)
    model.fit(*((frame, Y, ["month"]) if is_named else (frame.to_numpy(object), Y, [0])))
    domain = dtbdd.Domain.from_data(frame)
    dtbdd.save(model, path := tmp_path / "m.sql", domain=domain)
    table = frame if is_named else frame.set_axis(["x0", "x1"], axis=1)
    assert f'"{table.columns[0]}": TEXT' in path.read_text()
    table.to_sql("data", connection := sqlite3.connect(":memory:"), index=False)
    for found in pd.read_sql(path.read_text(), connection), duckdb.query_df(table, "data", path.read_text()).df():
        assert np.array_equal(found.prediction, model.predict(frame.to_numpy(object)))
    dtbdd.save(model, path := tmp_path / "m.c", domain=domain)
    assert all(f'"{month}"' in path.read_text() for month in months)
