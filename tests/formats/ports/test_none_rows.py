"""A database hands Python None where pandas has NaN. A claim on a function that tells them apart holds for both."""

import itertools
import math

import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.errors import InputError, ScopeError, UnsupportedError, UsageError
from dtbdd.shipping.predictions import predict_table
from dtbdd.tables import opened

ROWS = [{"a": None, "g": "x"}, {"a": 5.0, "g": "y"}, {"a": 50.0, "g": "y"}]
NO_GAPS = dtbdd.Domain(missing=False)


@pytest.fixture
def port(tmp_path):
    numbers = itertools.count()

    def written(result, head="def f(row):\n    a = row['a']\n"):
        path = tmp_path / f"port{next(numbers)}.py"
        path.write_text(f"import math, pandas\n{head}    return {result}\n")
        return path

    return written


def real(path, row):
    names = {}
    exec(path.read_text(), names)
    try:
        return names["f"](row)
    except (TypeError, KeyError):
        return "raises"


@pytest.mark.parametrize(
    "results",
    [
        ("int((a or 0) < 30)", "int(a is not None and a < 30)"),
        ("int(a is not None and a < 30)", "int(a < 30)"),
        ("0 if pandas.isna(a) else int(a < 30)", "int(a < 30)"),
        ("2 if not a else int(a < 30)", "2 if a == 0 else int(a < 30)"),
        ("int(a is None or not math.isfinite(a))", "int(not math.isfinite(a) or a is None)"),
    ],
)
def test_where_one_function_is_written_for_none_both_get_it(port, results):
    ports = [*map(port, results)]
    for pair in ports, ports[::-1]:
        assert dtbdd.compare(*pair).witness.input == {"a": None}
        assert dtbdd.compare(*pair, domain=NO_GAPS)
    assert real(ports[0], {"a": None}) != real(ports[1], {"a": None})
    assert real(ports[0], {"a": math.nan}) == real(ports[1], {"a": math.nan})


def test_where_one_function_is_written_for_an_absent_key_both_lack_it(port):
    filled, needed, unfilled = (
        port(result, "def f(row):\n")
        for result in ("int(row.get('a', 0) > 1)", "int(row['a'] > 1)", "int((row.get('a') or 0) > 1)")
    )
    assert real(filled, {}) != real(needed, {})
    assert dtbdd.compare(filled, needed).verdict == "different"
    assert dtbdd.compare(unfilled, port("int((row.get('a', 0) or 0) > 1)", "def f(row):\n"))


def test_a_test_of_truth_meets_null(port, tmp_path):
    (tmp_path / "q.sql").write_text("SELECT CASE WHEN a < 30 THEN 1 ELSE 0 END AS y FROM t")
    assert dtbdd.compare(port("int((a or 0) < 30)"), tmp_path / "q.sql", replay=True).witness.input == {"a": None}
    assert dtbdd.compare(port("int((float(a) or 0) < 30)"), tmp_path / "q.sql")


def guarded(port, on_none, on_nan="'low'"):
    return port(f"{on_none} if a is None else {on_nan} if a != a else 'high' if a > 10 else 'low'")


def test_a_gate_holds_for_none_and_for_nan(port, tmp_path):
    pd.DataFrame(ROWS).to_parquet(tmp_path / "rows.parquet")
    old = guarded(port, "'low'")
    for rows in ROWS, pd.DataFrame(ROWS), tmp_path / "rows.parquet":
        for new in guarded(port, "'high'"), guarded(port, "'low'", "'high'"):
            found = dtbdd.diff(old, new, rows, max_flips=0)
            assert (found.gate.status, found.flipped_rows) == ("exceeded", (0,))
            assert dtbdd.diff(old, new, rows, max_flips=0.4)
    assert dtbdd.diff(old, guarded(port, "'high'"), ROWS[1:], max_flips=0)


def test_a_group_may_do_worst_in_another_call(port):
    head = "def f(row):\n    a, b = row['a'], row['b']\n"
    old, new = port("int(b > 9)", head), port("int(b > 9 or (b < 2 if a is None else a != a and b > 2))", head)
    rows = pd.DataFrame({"a": [None] * 3 + [1.0] * 4, "b": [1, 3, 3, 3, 3, 3, 10], "g": list("xyyyyyy")})
    found = dtbdd.diff(old, new, rows, by="g", max_flips=0.5)
    assert found.flipped_rows == (1, 2)
    assert [check.status for check in found.gate.checks] == ["passed", "exceeded"]


def test_nothing_passes_near_rows_with_gaps(port):
    old, new = (port(f"{number} if a is None else 2.5 if a > 10 else 1.5") for number in (0.5, 9.5))
    assert dtbdd.diff(old, new, ROWS, radius=0.1, max_gap=0.1).gate.status != "passed"
    assert dtbdd.diff(old, new, ROWS[1:], radius=0.1, max_gap=0.1)
    assert dtbdd.check(new, within=(1, 3), data=ROWS, near=0.1).verdict == "unknown"


def test_predict_takes_none_as_the_function_does(port, tmp_path):
    path = guarded(port, "'none'", "'nan'")
    model = dtbdd.load(path)
    for rows in ROWS, pd.DataFrame(ROWS).to_dict("records"):
        assert model.predict(rows).tolist() == [real(path, row) for row in rows]
    with pytest.raises(InputError, match="tells None from NaN"):
        model.predict([{"a": None}, {"a": math.nan}])
    (tmp_path / "rows.csv").write_text("a,g\n5,x\n,y\n")
    table = opened(tmp_path / "rows.csv")
    assert predict_table(model, table, False)[0].tolist() == ["low", "nan"]
    assert "row 2" in table.notes[0]


def test_what_takes_one_function_needs_gaps_left_out(port):
    path = port("100.5 if a is None else 2.5 if a > 10 else 1.5")
    for command in dtbdd.simplify, dtbdd.check:
        with pytest.raises(UsageError, match="several functions"):
            command(path)
        assert command(path, domain=NO_GAPS) is not None


@pytest.mark.parametrize("test", ["math.isinf(-a)", "math.isinf(a * 0.5)", "abs(a) == math.inf"])
def test_a_large_double_is_not_infinite(port, test):
    assert dtbdd.compare(port(f"int({test})"), port("int(math.isinf(a))"))
    assert dtbdd.load(port(f"int({test})")).predict([{"a": 1e39}]).tolist() == [0]


@pytest.mark.parametrize("name", ["out.dt", "out.sql", "out.onnx"])
def test_an_export_needs_gaps_left_out(port, tmp_path, name):
    path = port("int((a or 0) < 30)")
    with pytest.raises(UsageError, match="--no-missing"):
        dtbdd.save(path, tmp_path / name)
    dtbdd.save(path, tmp_path / name, missing=False)
    assert dtbdd.compare(path, tmp_path / name, domain=NO_GAPS)


@pytest.mark.parametrize("parameter", ["b", "b=0"])
def test_a_parameter_with_a_default_shares_its_none(port, parameter):
    guarding = port("int(b is not None and b > 5)", "def f(a, b=None):\n")
    assert dtbdd.compare(guarding, port("int(b > 5)", f"def f(a, {parameter}):\n")).witness.input["b"] is None
    assert dtbdd.load(guarding).predict([{"a": 1, "b": 9}, {"a": 1, "b": None}]).tolist() == [1, 0]


def test_diff_takes_a_new_guard_against_none(port):
    old, new = port("2.5 if a > 10 else 1.5"), port("2.5 if a is not None and a > 10 else 1.5")
    found = dtbdd.diff(old, new, ROWS[1:], max_flips=0, cutoff=2, probability=True)
    assert found and found.result.witness.input == {"a": None} and "None" in str(found)
    assert found.gap is None
    gaps = dtbdd.diff(old, new, ROWS, max_flips=0, cutoff=2)
    assert gaps.gate.status == "exceeded" and str(gaps)
    for asked in {"max_gap": 0.1}, {"radius": 0.1}, {"probability": True, "cutoff": 2}:
        with pytest.raises(ScopeError, match="called with None"):
            dtbdd.diff(old, new, ROWS, **asked)
    assert dtbdd.diff(old, new, max_gap=0.1, domain=NO_GAPS)
    assert dtbdd.diff(old, new, ROWS[1:], max_gap=0.1, within_data=True)


def test_no_gap_is_bounded_without_a_call_that_raises(port):
    head = "def f(a, plan='basic'):\n    if plan not in ('basic', 'gold'): raise ValueError\n"
    old, new = (port(f"0.1 if plan == 'basic' or a > 1 else {number}", head) for number in (0.3, 0.9))
    with pytest.raises(ScopeError, match="called with all arguments"):
        dtbdd.diff(old, new, max_gap=0.1, domain=NO_GAPS)


def test_a_pipeline_gets_none_just_where_python_does(port):
    rows = pd.DataFrame({"a": pd.Series(["n", "n", "n", "s", "e"] * 4, dtype=object)})
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()
    fitted = make_pipeline(*steps).fit(rows, (rows.a == "n").astype(int))
    faithful, filling = port("int(a == 'n' or a != a)"), port("int(a == 'n' or a is None or a != a)")
    for gap in None, math.nan:
        gaps = pd.DataFrame({"a": pd.Series(["n", gap, "s"], dtype=object)})
        assert fitted.predict(gaps).tolist() == [real(faithful, row) for row in gaps.to_dict("records")]
        assert dtbdd.diff(fitted, faithful, gaps, max_flips=0, on="label")
    assert dtbdd.compare(fitted, faithful, on="label")
    assert dtbdd.compare(fitted, filling, on="label").witness.input == {"a": None}
    assert dtbdd.compare(fitted, port("int(a == 'n' or (a != a and a is not None) or a is None)"), on="label").witness


def test_dedupe_groups_no_functions_that_another_call_may_part(port):
    plain, filled = port("int(a > 100)"), port("int((a or 0) > 100)")
    with pytest.raises(UsageError, match="--no-missing"):
        dtbdd.dedupe([plain, filled])
    assert len(dtbdd.dedupe([plain, filled, port("0 if not a else int(a > 100)")], domain=NO_GAPS)) == 1
    with pytest.raises(UnsupportedError, match="a default for b"):
        dtbdd.dedupe([port(f"{label} if b > 0 else int(a > 1)", "def f(a, b=0):\n") for label in (1, 2)])
