import re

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


@pytest.mark.parametrize("table", ["1,a\n2,b\n", "u,a\nv,b\n"])
def test_a_first_row_is_not_lost_as_a_header(predict, table):
    first = "[x0 <= 5]" if table[0] == "1" else "[x0 in {u, v}]"
    model = first + "([x1 in {a}](one, two), other)"
    assert "give --header or --no-header" in predict(model, table).err
    assert predict(model, table, "--no-header").out == "prediction\none\ntwo\n"
    assert predict(model, table, "--header").out == "prediction\ntwo\n"
    assert predict(model, "n,k\n" + table).out == "prediction\none\ntwo\n"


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
    assert predict("c{u: a, v: b}", "c\nu\n\nv\n").out == "prediction\na\n\nb\n"
    assert predict(model, "a\n1\n2\n\n", "--skip-empty-rows").out == "prediction\n5.0\n7.0\n"


def test_a_row_of_empty_fields_keeps_its_line(predict):
    table, model = "x0,x1\n1,0\n,\n\n2,0\n,\n", DecisionTreeRegressor().fit([[1, 0], [np.nan, 0], [2, 0]], [5, 6, 7])
    done = predict(model, table)
    assert done.out == "prediction\n5.0\n6.0\n7.0\n6.0\n"
    assert "lines 3, 6" in done.err and "--skip-empty-rows" in done.err
    assert predict(model, table, "--skip-empty-rows").out == "prediction\n5.0\n7.0\n"
    assert predict(model, ",\n1.0,0\n", "--no-header").out == "prediction\n6.0\n5.0\n"


def test_a_model_that_rejects_such_a_row_leaves_its_line_empty(predict):
    table = "x,y\n1,0\n,\n2,0\n,\n"
    done = predict("[x <= 1](a, b)", table)
    assert (done.code, done.out) == (0, "prediction\na\n\nb\n\n")
    assert "lines 3, 5" in done.err and "--skip-empty-rows" in done.err
    assert predict("[x <= 1](a, b)", table, "--json").json["predictions"] == ["a", None, "b", None]
    assert "line 6, feature x" in predict("[x <= 1](a, b)", table + ",1\n").err


def test_learn_and_domain_pass_over_such_rows(cli, tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,a\n,\n2,b\n")
    found = cli("domain", path, "--json").json
    assert (found["rows"], found["domain"]["features"]["x"]["missing"]) == (2, False)
    assert cli("learn", path, "--target", "y").out.strip() == "[x <= 1.5](a, b)"


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3"])
def test_a_stray_cell_among_numbers_is_an_error_in_a_domain(cli, tmp_path, cell):
    (path := tmp_path / "t.csv").write_text(f"x,y\n1.5,a\n2,a\n{cell},b\n")
    done = cli("domain", path)
    assert done.code == 2 and f"line 4, column x: '{cell}' is not a number" in done.err


def listing(words):
    """Its output for a word is that word's place, from 1; for any other it is 0."""
    X = pd.DataFrame({"n": 1.0, "k": pd.Categorical([*words, None] * 20, words)})
    small = {"min_child_samples": 1, "min_data_per_group": 1, "cat_l2": 0, "learning_rate": 1, "n_estimators": 1}
    return lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **small).fit(X, X.k.cat.codes + 1)


@pytest.mark.parametrize(
    ("words", "cells", "options", "expected"),
    [
        (["01", "02", "03"], ["1", "2.0", "3", "13"], [], [1, 2, 3, 0]),
        (["01", "02", "03"], ["01", "1", '"2"'], [], [1, 0, 0]),
        (["01", "02", "03"], ["1", "2"], ["--categories", "code"], [2, 3]),
        (["01", "02", "03"], ["01", "02"], ["--categories", "code"], [1, 2]),
        (["01", "1.0"], ["1"], [], "line 2, column k: '1' can mean the categories"),
        (["a", "b"], ["0", "1"], [], "line 2, column k: '0' is a number that spells none .* --categories code"),
        (["a", "b"], ["0", "1"], ["--categories", "code"], [1, 2]),
        (["10", "20"], ["0", "1"], [], "--categories code"),
        (["10", "20"], ["30"], [], [0]),
        (["NA", "None"], ["NA", "None", "null", ""], [], [1, 2, 0, 0]),
        (["NA", "EU"], ['"NA"', "EU", "NA"], [], [1, 2, 0]),
        (["NA", "EU"], ['"EU"', "NA"], [], [2, 0]),
        (["a", "b"], [" a ", '"a "', ' "b" '], [], [0, 0, 2]),
        (["a", "b"], ["a ", "b "], [], [0, 0]),
        (["7", "b"], ["7 ", "b"], [], [0, 2]),
        (["", "b"], ["", "NaN"], [], [1, 0]),
    ],
)
def test_cells_find_the_words_that_the_model_lists(predict, words, cells, options, expected):
    done = predict(listing(words), "n,k\n" + "".join(f"1,{cell}\n" for cell in cells), "--json", *options)
    if isinstance(expected, str):
        assert done.code == 2 and re.search(expected, done.err)
    else:
        assert np.round(done.json["predictions"]).tolist() == expected


@pytest.mark.parametrize(
    "table", ["n, k\n1, a\n1, b\n", "k ,n\na ,1\nb ,1\n", "k,n,m\na, 1, x\nb, 1, x\n", "1.5, a, 2\n1, b, 2\n"]
)
def test_a_file_that_pads_its_fields_has_the_plain_words(predict, table):
    model = "[k in {a}](one, [k in {b}](two, other))"
    assert predict(model if "k" in table else model.replace("k", "x1"), table).out == "prediction\none\ntwo\n"


def test_a_word_that_looks_like_a_listed_one_is_named(predict):
    done = predict(listing(["é", "b"]), "n,k\n1,e\u0301\n")
    assert r"'e\u0301' is not the model's word '\xe9'" in done.err


def test_numbers_in_a_frame_are_codes_only_on_request():
    months, letters, rows = listing(["01", "02", "03"]), listing(["a", "b", "c"]), pd.DataFrame({"n": 1, "k": [1, 2]})
    assert dtbdd.load(months).predict(rows).round().tolist() == [1, 2]
    with pytest.raises(dtbdd.Error, match="--categories code"):
        dtbdd.diff(letters, letters, rows)
    assert dtbdd.diff(letters, letters, rows, domain=dtbdd.Domain(categories="code")).rows_checked == 2


@pytest.mark.parametrize("cell", ['"Paris "', "Paris ", "None"])
def test_a_word_that_only_the_second_model_lists_is_that_word(tmp_path, cell):
    old, new = dtbdd.parse("[k in {Paris}](a, a)"), dtbdd.parse('[k in {"Paris ", None}](b, a)')
    (path := tmp_path / "t.csv").write_text(f"n,k\n1,Paris\n1,{cell}\n")
    assert dtbdd.diff(old, new, path, max_flips=0).flipped_rows == (1,)


def test_the_user_says_which_answer_is_which_class(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.dt": "[x <= 1](0, 1)", "b.dt": "[x <= 2](0, 1)", "t.csv": "x,y\n1,no\n2,no\n3,yes\n"}.items():
        (tmp_path / name).write_text(text)
    command = "diff", "a.dt", "b.dt", "--data", "t.csv", "--target", "y"
    assert "--target-classes no=0,yes=1" in cli(*command).err
    assert cli(*command, "--target-classes", "no=0,yes=1", "--json").json["changes"]["target"]["fixed"] == [1]
    assert cli(*command, "--target-classes", "no=1,yes=0", "--json").json["changes"]["target"]["broken"] == [1]
    assert "line 2, column y: 'no' has no class" in cli(*command, "--target-classes", "yes=1").err


def test_answers_are_read_as_any_table(tmp_path):
    found = dtbdd.vectors(dtbdd.parse('[x <= 1]([x <= 0]("a ", a), NA)'))
    answers = pd.DataFrame({"label": found.expected})
    answers.to_parquet(tmp_path / "a.parquet")
    answers.to_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text(answers.to_csv() + ",\n")
    assert all(found.check(tmp_path / name) for name in ("a.parquet", "a.csv", "b.csv"))
    (tmp_path / "c.csv").write_text(answers.to_csv(index=False) + "\n")
    assert found.check(tmp_path / "c.csv")
    answers.label.str.strip().to_csv(tmp_path / "a.csv")
    assert not found.check(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("edit", "code", "message"),
    [
        (lambda rows: rows.rename(columns=str.upper), 0, ""),
        (lambda rows: rows.rename(columns=lambda name: name.replace("_", " ").title()), 0, ""),
        (lambda rows: rows.assign(Expected=rows.expected + 1), 1, ""),
        (lambda rows: rows.assign(Remarks="checked"), 2, "column Remarks holds neither numbers nor labels"),
        (lambda rows: rows.drop(columns="n"), 2, "there is no column n"),
    ],
)
def test_answers_beside_the_rows_are_found_or_the_cause_is_named(cli, tmp_path, edit, code, message):
    model, path = tmp_path / "m.txt", tmp_path / "rows.csv"
    listing(["a", "b"]).booster_.save_model(model)
    cli("vectors", model, "-o", path)
    edit(pd.read_csv(path)).to_csv(path, index=False)
    done = cli("vectors", model, "--check", path)
    assert done.code == code and message in done.err and "does not list" not in done.err
