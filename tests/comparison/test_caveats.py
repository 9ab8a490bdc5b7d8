"""An "equivalent" names every narrowing that nobody asked for, wherever it is shown."""

import html

import pandas as pd
import pytest

import dtbdd
from dtbdd import Domain, compare
from tests.comparison.real_models import (
    COLOURS,
    EFFECT,
    NUMBERS,
    categorical,
    exported,
    kinds,
    lgb,
    run,
    saved,
    timestamps,
    xgb,
)


@pytest.fixture(scope="module")
def pair():
    return timestamps()[1:]


def test_the_float32_caveat_has_an_example_on_which_the_libraries_differ(pair):
    result = compare(*pair)
    assert kinds(result) == ["float32"]
    table = pd.DataFrame([result.caveats[0].example])
    assert abs(pair[0].predict(table) - run(pair[1], table)) > 1


def test_a_stated_dtype_removes_the_caveat_or_finds_the_difference(pair):
    assert kinds(compare(*pair, domain=Domain(dtype="float32"), strict=True)) == []
    assert not compare(*pair, domain=Domain(dtype="float64"))


def test_there_is_no_float32_caveat_where_float64_inputs_agree_too(pair):
    assert kinds(compare(*pair, domain=Domain(features={"time": {"max": 1.6e9}}))) == []


def test_a_faithful_xgboost_export_has_no_caveat():
    booster = xgb(NUMBERS.to_numpy(), NUMBERS.age > 40, objective="binary:logistic")
    assert kinds(compare(booster, exported(booster, 2), on="score", strict=True)) == []


@pytest.mark.parametrize("command", ["compare", "diff"])
def test_the_first_line_the_json_and_the_page_name_a_caveat(cli, tmp_path, pair, command):
    line = command, *saved(tmp_path, *pair)
    (caveat,) = cli(*line, "--json").json["caveats"]
    assert (caveat["kind"], caveat["remedy"], list(caveat["example"])) == ("float32", "--dtype float32", ["time"])
    done = cli(*line, "--html", tmp_path / "page.html")
    first = done.out.splitlines()[0]
    assert done.code == 0 and first.startswith("EQUIVALENT") and caveat["summary"] in first
    assert caveat["summary"] in html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "Caveat" not in cli(*line, "--dtype", "float32").out


def test_strict_makes_a_caveat_unknown(cli, tmp_path, pair):
    files = saved(tmp_path, *pair)
    done = cli("compare", *files, "--strict")
    assert done.code == 3 and done.out.startswith("UNKNOWN") and "float32" in done.out.splitlines()[0]
    assert cli("diff", *files, "--strict", "--json").json["verdict"] == "unknown"
    assert cli("compare", *files, "--strict", "--dtype", "float32").code == 0
    assert cli("compare", *files, "--strict", "--dtype", "float64").code == 1
    assert not compare(*pair, strict=True).exact
    with pytest.raises(AssertionError, match="float32"):
        dtbdd.assert_equivalent(*pair, strict=True)


def test_the_first_line_names_all_caveats():
    table = NUMBERS.assign(c=categorical(COLOURS).c)
    booster = lgb(table, NUMBERS.age + EFFECT, 4)
    result = compare(booster, exported(booster, 3))
    assert sorted(kinds(result)) == ["codes", "float32"]
    assert all(caveat.summary in str(result).splitlines()[0] for caveat in result.caveats)
