import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import dtbdd


@pytest.fixture
def predict(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, table, *options):
        if isinstance(model, str):
            (tmp_path / "model").write_text(model)
        else:
            dtbdd.save(model, "model")
        (tmp_path / "rows.csv").write_text(table)
        return cli("predict", "model", "rows.csv", *options)

    return run


def test_columns_are_matched_by_name_and_read_as_the_model_needs(predict):
    model = 'p([zip in {"007", NA}](a, "b, c"), [my_size <= 1.5](true, 3))'
    table = "note;My size;zip;p\n?;9;007;yes\n?;9;NA;1\n?;9;7;TRUE\n?;1,5;7;0\n?;1,6;7;no\n"
    assert predict(model, table).out == 'prediction\na\na\n"b, c"\ntrue\n3\n'


def test_numbers_go_in_and_come_out_bit_for_bit(predict):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 2))
    model = DecisionTreeRegressor().fit(X, random.normal(size=(50, 2)))
    X[:, 0] = np.resize(model.tree_.threshold, 50)
    X[::7, 1] = np.nan
    assert predict(model, pd.DataFrame(X).to_csv(), "-o", "out.csv").code == 0
    assert (np.loadtxt("out.csv", delimiter=",", skiprows=1) == model.predict(X)).all()


def test_categories_and_scores_match_lightgbm(predict):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a b": random.random(200), "c": pd.Categorical(random.choice([" x", "y", None], 200))})
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, (X["c"] == " x") ^ (X["a b"] > 0.7))
    report = predict(model, X.to_csv(index=False), "--json").json
    assert report["predictions"] == model.predict(X).tolist()
    assert np.ravel(report["scores"]).tolist() == model.predict(X, raw_score=True).tolist()
    assert predict(model, X.to_csv(index=False), "--scores").out.startswith("prediction,score\n")


def test_a_model_without_names_takes_columns_in_order(predict):
    model = DecisionTreeRegressor().fit([[0, 0], [0, 1]], [5, 6])
    assert predict(model, "a,b,target\n0,1,9\n").out == "prediction\n6.0\n"
    assert "--ignore" in predict(model, "id,a,b\n1,1,0\n").err
    assert predict(model, "id,a,b\n1,1,0\n", "--ignore", "id").out == "prediction\n5.0\n"


def test_a_leaf_answers_every_row(predict):
    assert predict("yes", "a\n1\n2\n").out == "prediction\nyes\nyes\n"


@pytest.mark.parametrize(
    ("model", "table", "options", "message"),
    [
        ("p(a, b)", "q,r\n1,0\n", [], "needs a column p; the columns are q, r"),
        ("p(a, b)", "p\n\n1\n2\n", [], "rows.csv: line 4, feature p: 2.0 is neither 0 nor 1"),
        ("[x <= 1](a, b)", "x,y\n1,1\n,1\n", [], "line 3, feature x: nan is missing"),
        ("c{u: a, v: b}", "c,d\nu,1\n\nw,1\n", [], "line 4"),
        ("p(a, b)", "p\n1\n", ["-o", "rows.csv"], "would replace an input"),
        ("p(a, b)", "p\n1\n", ["--scores"], "labels only"),
    ],
)
def test_mistakes_are_named(predict, model, table, options, message):
    done = predict(model, table, *options)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    "other", ["192.168.100.101", '"1,5"', "1.234.567", '"1.234,5"', "1.5", "a;b|c", '"1,234,567"', "Total sum"]
)
@pytest.mark.parametrize("header", ["other,latency", "latency,other"])
def test_an_unused_column_has_no_say(predict, header, other):
    row = header.replace("latency", "1.250").replace("other", other)
    assert predict("[latency <= 2](fast, slow)", f"{header}\n{row}\n").out == "prediction\nfast\n"
    doubtful = f"{header}\n{row}\n".replace("1.250", '"1,250"')
    assert "can mean 1250 or 1.25" in predict("[latency <= 2](fast, slow)", doubtful).err


def test_only_columns_read_as_numbers_share_their_decimal_mark(predict):
    table = "v;x\n1,5;1.250\n"
    assert predict("[v <= 2]([x <= 2](small, large), other)", table).out == "prediction\nlarge\n"
    assert "can mean" in predict('[v in {"1,5"}]([x <= 2](small, large), other)', table).err


def test_an_empty_line_in_one_column_keeps_the_rows_aligned(predict):
    model = DecisionTreeRegressor().fit([[1], [np.nan], [2]], [5, 6, 7])
    assert predict(model, "a\n1\n\n2\n").out == "prediction\n5.0\n6.0\n7.0\n"
    assert "line 3, feature c: None is missing" in predict("c{u: a, v: b}", "c\nu\n\nv\n").err
