"""On a row of NumPy's float32, Python rounds its constants. A verdict covers that call, and Python's own floats."""

import math
import pickle

import lightgbm
import m2cgen
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.shipping.predictions import predict_table
from dtbdd.tables import opened
from tests.formats.ports import programs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HEAD = "import math, numpy\ndef predict(row):\n    a, b = row['a'], row['b']\n    "
NEAR = np.float32([0.1, 0.3, 0.5, 0.7, 1 / 3, 0.4, 2**24, 2**24 + 2])
ROWS32 = pd.DataFrame({"a": np.concatenate([NEAR, np.nextafter(NEAR, np.float32(9)), np.nextafter(NEAR, -NEAR)])})
ROWS32["b"] = ROWS32.a
FLOAT32 = dtbdd.Domain(dtype="float32")
X = np.round(np.random.default_rng(0).normal(9, 1, (400, 3)), 1)
Y = X[:, 0] + X[:, 1] * X[:, 2]


def function(text, name="predict"):
    names = {}
    exec(text, names)
    return names[name]


def rule(test):
    return f"{HEAD}return 'yes' if {test} else 'no'\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, name="port.py", **options):
        (tmp_path / name).write_text(text)
        return dtbdd.load(tmp_path / name, **options)

    return loaded


def on_float32(model):
    """None if it is refused."""
    try:
        return model and model.on_frames("float32")
    except UnsupportedError:
        return None


def test_random_functions_on_numpys_float32(tmp_path):
    held = []

    @given(st.randoms(use_true_random=True))
    def check(random):
        text = programs.python(random)
        if (model := programs.read(tmp_path, "f.py", text)) is None:
            return
        held.append((narrow := on_float32(model)) is not None)
        for row in programs.rows_for(narrow, random, float32=True, count=25) if narrow else ():
            if row["w"] is None or model.schema.features[2].categories is None:
                row["w"] = math.nan
            try:
                real = function(text, "f")(np.float32(row["a"]), np.float32(row["b"]), row["w"])
            except (ValueError, KeyError):
                real = None
            ours = programs.answer(narrow, row)
            assert programs.agrees(narrow, ours, real), f"{text}\n{row}: {ours} against {real}"

    check()
    assert sum(held) > 0.9 * len(held)


def test_random_mixes_of_floats_in_an_array_of_float32(tmp_path):
    rules = {
        "number": ["0.1", "0.3", "0.7", "3", "0.5", "16777217", "1e-3", "(0.1 if x[1] > 0.3 else 3)", "(x[1] > 0.5)"],
        "other": ["«number»", "«number»", "«number»", "«number»", "0.1 * (x[1] > 0)", "3 + (x[1] > 0)"],
        "operator": ["+", "-", "*", "/"],
        "relation": ["<", "<=", ">", ">=", "==", "!="],
        "input": [
            *["x[0]", "x[0]", "y[0]", None, "(«input» «operator» «other»)", "(«other» - «input»)", "float(«input»)"],
            *["(-«input»)", "abs(«input»)", "max(«input», «number»)", "(«input» if x[1] > 0.1 else «input»)"],
            "(«input» if x[0] > 0.1 else «other»)",
        ],
        "test": [
            *["«input» «relation» «other»", "«other» «relation» «input»", "«input» «relation» «number»"],
            *["«input» in {0.1, 0.5, 3}", "«input» in [0.1, 0.5]", "{0.3: 1, 0.5: 1}.get(«input», 0)"],
        ],
        "step": ["pass", "if x[0] != x[0]: x[0] = «number»", "x[0] = min(x[0], 3)", "x[0] = 3 if x[1] > 0 else 1"],
        "body": ["«step»\n    y = [float(v) for v in x]\n    «step»\n    return int(«test») + 2 * int(«test»)"],
    }
    held = []

    @given(st.randoms(use_true_random=True))
    def check(random):
        text = f"def predict(x):\n    x[1]\n    {programs.Grammar(random, **rules).make('body', 4)}\n"
        narrow = on_float32(model := programs.read(tmp_path, "port.py", text))
        held.append(narrow is not None)
        for reading, kind in ((model, np.float64), (narrow, np.float32)) if narrow else ():
            for row in programs.rows_for(reading, random, float32=kind is np.float32, count=25):
                real = function(text)(np.array([row["a"], row["b"]], kind))
                assert programs.answer(reading, row) == real, f"{text}\n{row} {kind}"

    check()
    assert sum(held) > 0.2 * len(held)


@pytest.mark.parametrize(
    ("test", "rounds"),
    [
        *((test, True) for test in ("a > 0.1", "0.7 > a", "a in (0.1, 9)", "a * 3 > 1", "a - 0.1 > 0", "-a < -0.1")),
        *((test, True) for test in ("abs(a) > 0.1", "max(a, 0) > 0.1", "a > (0.1 if b > 0 else 0.5)", "a < 16777217")),
        *((test, False) for test in ("a > 0.5", "a != a", "math.isnan(a)", "a in {0.1, 9}", "a > 0 + (b > 1)")),
    ],
)
def test_a_test_differs_from_the_same_on_floats_just_where_numpy_rounds(load, test, rounds):
    texts = rule(test), rule(test).replace("row['a']", "float(row['a'])")
    result = dtbdd.compare(*map(load, texts))
    assert result.verdict == ("different" if rounds else "equivalent"), str(result)
    rows = pd.DataFrame([result.witness.input], dtype=np.float32) if rounds else ROWS32
    assert (rows.apply(function(texts[0]), axis=1) != rows.apply(function(texts[1]), axis=1)).any() == rounds


def test_m2cgens_lightgbm_differs_on_float32_rows(load, tmp_path):
    fitted = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(X, Y)
    text = m2cgen.export_to_python(fitted)
    dtbdd.save(load(text), tmp_path / "snapshot.json")
    for port in load(text), tmp_path / "snapshot.json", pickle.loads(pickle.dumps(load(text))):
        result = dtbdd.compare(fitted, port)
        row = np.float32(result.witness.row)
        assert (result.witness.frame, result.equivalent_with) == ("float32", ["--dtype", "float64"])
        assert abs(fitted.predict(row[None])[0] - function(text, "score")(row)) > 1e-3
        assert dtbdd.diff(fitted, port, max_gap=1e-3).gate.status == "exceeded"
    assert (
        "float32 numbers as Python's floats" in str(dtbdd.compare(fitted, load(text, floats="python"))).split("\n")[0]
    )
    assert dtbdd.compare(fitted, dtbdd.load(tmp_path / "snapshot.json", floats="python"))
    assert dtbdd.compare(fitted, load(text.replace("(input):", "(input):\n    input = [float(v) for v in input]")))

    rows = np.float32(X + 0.05)
    moved = np.abs(fitted.predict(rows) - [*map(function(text, "score"), rows)]) > 1e-6
    assert list(dtbdd.diff(fitted, load(text), rows).rows) == np.flatnonzero(moved).tolist() != []


def test_m2cgens_xgboost_is_right_only_on_numpys_float32(load):
    fitted = xgboost.XGBRegressor(n_estimators=3, max_depth=3, base_score=0.5, n_jobs=1).fit(X, Y)
    text = m2cgen.export_to_python(fitted)
    result = dtbdd.compare(fitted, load(text), domain=FLOAT32)
    row = np.float32(result.witness.row)
    assert abs(fitted.predict(row[None])[0] - function(text, "score")(row.tolist())) > 1e-3
    assert abs(fitted.predict(row[None])[0] - function(text, "score")(row)) < 1e-3
    assert dtbdd.compare(fitted, load(text, floats="numpy"), domain=FLOAT32)
    assert not dtbdd.compare(fitted, load(text, floats="numpy"))


def test_beside_a_text_that_takes_doubles_float32_counts_only_if_the_data_has_it(load):
    port, query = load(rule("a > 0.1")), "SELECT CASE WHEN a > 0.1e0 THEN 'yes' ELSE 'no' END AS y FROM t"
    for other in load(query, "other.sql"), dtbdd.parse("[a <= 0.1](no, yes)"):
        assert "no float32 frames" in str(result := dtbdd.compare(other, port)).split("\n")[0]
        assert result
        assert dtbdd.compare(other, port, data=ROWS32).verdict == "unknown"
        assert dtbdd.diff(other, port, ROWS32, max_flips=0).gate.status == "undecided"
    port = load("def predict(x): return int(x[0] > 0.1)")
    assert dtbdd.compare(load("int f(double *x) { return x[0] > 0.1; }", "other.c"), port)
    cast = load("def predict(x): return int(x[0] > 0.10000000521540642)")
    assert not dtbdd.compare(load("int f(float *x) { return x[0] > 0.10000000521540642; }", "other.c"), cast)


def test_a_gate_on_float32_rows_holds_for_both_calls(load):
    above, reaching, exact = (rule(test) for test in ("a > 0.1", "a >= 0.1", "float(a) > 0.100000002"))
    assert dtbdd.diff(load(above), load(reaching), ROWS32.astype(float), max_flips=0)
    assert dtbdd.diff(load(above), load(reaching), ROWS32, max_flips=0).gate.status == "exceeded"
    assert dtbdd.diff(load(above), load(reaching), ROWS32.assign(b=0.5), max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(load(above), load(above), ROWS32, max_flips=0)
    # These two agree on NumPy's float32, and not on the same numbers as floats.
    assert dtbdd.diff(load(above), load(exact), ROWS32, max_flips=0).gate.status == "exceeded"
    assert dtbdd.diff(load(above), load(exact), ROWS32[1:], max_flips=0)
    assert dtbdd.diff(load(above, floats="numpy"), load(exact), ROWS32, max_flips=0)
    assert not dtbdd.diff(load(above, floats="python"), load(exact), ROWS32, max_flips=0)


def test_what_is_said_near_float32_rows_needs_the_call_stated(load):
    text = HEAD + "return 1.5 if a > 0.1 else 2.5\n"
    for floats, status in (None, "undecided"), ("numpy", "passed"), ("python", "passed"):
        port = load(text, floats=floats)
        assert dtbdd.diff(port, port, ROWS32, radius=0.1, max_gap=0.1, any_scale=True).gate.status == status


def test_a_property_holds_for_both_calls(load):
    port = load(HEAD + "return 1.5 if (a > 0.1) != (float(a) > 0.1) else 2.5\n")
    assert dtbdd.check(port, ignores=["a"], domain=dtbdd.Domain(dtype="float64"))
    assert not dtbdd.check(port, ignores=["a"])


def test_other_calls_are_read_for_float32_too(load):
    bodies = [
        "def predict(a, b):\n    if b is None: return int(«a» > 0.1)\n    return 2\n",
        "def predict(a, b=0):\n    if b > 1: return int(«a» > 0.1)\n    return 2\n",
    ]
    for body in bodies:
        raw, cast = body.replace("«a»", "a"), body.replace("«a»", "float(a)")
        assert dtbdd.compare(load(raw), load(cast)).witness.frame == "float32"
        assert dtbdd.compare(load(raw, floats="python"), load(cast))


def test_a_float32_row_rounds_what_is_filled_into_it(load):
    text = "def predict(x):\n    if x[0] != x[0]:\n        x[0] = 0.1\n    return 1 if float(x[0]) > 0.1 else 0\n"
    assert [function(text)(np.array([np.nan], kind)) for kind in (np.float32, np.float64)] == [1, 0]
    result = dtbdd.compare(load(text), load("def predict(x): return 1 if float(x[0]) > 0.1 else 0"))
    assert math.isnan(result.witness.row[0])


def test_what_is_not_modelled_on_float32_is_unknown(load, tmp_path):
    port = load(rule("a > 0.1 * (b > 0)"))
    result = dtbdd.compare(port, port)
    assert (result.verdict, result.equivalent_with) == ("unknown", ["--floats", "python"])
    assert "line 4" in result.caveats[0].detail
    assert dtbdd.diff(port, port, ROWS32, max_flips=0).gate.status == "undecided"
    with pytest.raises(UnsupportedError, match="NumPy's float32, line 4"):
        dtbdd.save(port, tmp_path / "snapshot.json")


def test_a_snapshot_is_refused_if_float32_makes_other_trees(load, tmp_path):
    with pytest.raises(UnsupportedError, match="other trees"):
        dtbdd.save(load(rule("(a > 0.1) != (float(a) > 0.1)")), tmp_path / "snapshot.json")


def test_an_export_for_float32_needs_the_call_stated(load, tmp_path):
    text = "def predict(x): return 1.5 if x[0] > 0.1 else 2.5"
    with pytest.raises(UnsupportedError, match="--floats"):
        dtbdd.save(load(text), tmp_path / "out.c", dtype="float32")
    for floats, value in ("numpy", 2.5), ("python", 1.5):
        dtbdd.save(load(text, floats=floats), tmp_path / "out.c", dtype="float32")
        assert dtbdd.load(tmp_path / "out.c").predict(np.float32([[0.1]])).tolist() == [value]


def test_predict_follows_the_stated_call(load, tmp_path):
    text = rule("a > 0.1")
    ROWS32.to_parquet(tmp_path / "rows.parquet")
    for floats, rows in ("numpy", ROWS32), ("python", ROWS32.astype(float)), (None, ROWS32.astype(float)):
        table = opened(tmp_path / "rows.parquet")
        found = predict_table(load(text, floats=floats), table, False)[0]
        assert found.tolist() == rows.apply(function(text), axis=1).tolist()
        assert any("Python's floats" in note for note in table.notes) == (floats is None)


def test_a_statement_is_checked(load):
    with pytest.raises(UsageError, match="'python' or 'numpy'"):
        load(rule("a > 0.1"), floats="double")
    with pytest.raises(UsageError, match="--floats python"):
        dtbdd.load(load(rule("a > 0.1"), floats="python"), floats="numpy")


@pytest.mark.parametrize(
    "body",
    [
        "float = abs\n    y = [float(v) for v in x]\n    return int(y[0] > 0.1)",
        "return int(float(x[0]) == 'red')",
        "y = [float(v) for v in x]\n    return int(x[1] is None or y[0] > 0.1)",
        "y = [float(v) for v in x]\n    return int(x[1] == 'red' or y[0] > 0.1)",
    ],
)
def test_float_takes_neither_none_nor_words(load, body):
    with pytest.raises(UnsupportedError):
        load(f"def predict(x):\n    {body}\n")


def test_integers_beside_float32_stay_integers(load):
    old, new = (load(rule(f"b > {day} and a < 0.8")) for day in (20240100, 20240101))
    rows = pd.DataFrame({"a": np.float32([0.5, 0.6, 0.9]), "b": [20240101, 20240101, 20230505]})
    assert dtbdd.diff(old, new, rows, max_flips=0).flipped_rows == (0, 1)


def test_a_report_shows_the_call_in_which_most_rows_differ(load):
    fitted = xgboost.XGBRegressor(n_estimators=3, max_depth=3, base_score=0.5, n_jobs=1).fit(X, Y)
    text, rows = m2cgen.export_to_python(fitted), np.float32(X)
    moved = np.abs(fitted.predict(rows) - [*map(function(text, "score"), rows.tolist())]) > 1e-3
    assert list(dtbdd.diff(fitted, load(text), rows).rows) == np.flatnonzero(moved).tolist() != []
    assert dtbdd.diff(fitted, load(text, floats="numpy"), rows).rows == ()


def test_dedupe_and_simplify_heed_the_rounding(load, tmp_path):
    texts = rule("a >= 0.7"), rule("float(a) >= 0.7"), rule("not a < 0.7 and a == a")
    assert dtbdd.dedupe(map(load, texts)).classes == dtbdd.dedupe(map(load, texts), domain=FLOAT32).classes
    assert dtbdd.dedupe(map(load, texts)).classes == [[0, 2], [1]]
    assert len(dtbdd.dedupe(load(text, floats="python") for text in texts)) == 1
    port = load(HEAD + "if a > 0.1: return 1\n    if a > 0.2: return 2\n    return 0\n")
    dtbdd.save(dtbdd.simplify(port), tmp_path / "small.json")
    assert dtbdd.compare(port, tmp_path / "small.json")
    with pytest.raises(UnsupportedError, match="--floats"):
        dtbdd.simplify(port, domain=FLOAT32)


def test_a_model_that_is_stated_to_get_numpys_float32_predicts_so(load, tmp_path):
    text = rule("a > 0.1")
    dtbdd.save(load(text), tmp_path / "snapshot.json")
    for model in load(text, floats="numpy"), dtbdd.load(tmp_path / "snapshot.json", floats="numpy"):
        for rows in ROWS32, ROWS32.astype(float):
            assert model.predict(rows).tolist() == rows.apply(function(text), axis=1).tolist()


@pytest.mark.parametrize(
    "body", ["a, b = [float(v) for v in x]", "x = [float(v) for v in x]; assert len(x) == 2; a = x[0]"]
)
def test_floats_of_a_row_have_its_length(load, body):
    model = load(f"def predict(x):\n    {body}\n    return int(a > 0.1)\n")
    assert model.feature_names == ("x0", "x1")
    assert dtbdd.compare(model, load("def predict(x): return int(float(x[0]) > 0.1)"))


def test_vectors_of_float32_need_the_call_stated(load):
    with pytest.raises(UnsupportedError, match="--floats"):
        dtbdd.vectors(load(rule("a > 0.1")), domain=FLOAT32)
    assert len(dtbdd.vectors(load(rule("a > 0.1"), floats="numpy"), domain=FLOAT32))


def test_short_integers_leave_a_row_float32(load):
    texts = rule("a > 0.1 and b > 3"), rule("float(a) > 0.1 and b > 3")
    rows = pd.DataFrame({"a": np.float32([0.1, 0.5, 0]), "b": np.int8([5, 5, 5])})
    assert [rows.apply(function(text), axis=1)[0] for text in texts] == ["no", "yes"]
    assert dtbdd.diff(*map(load, texts), rows).flipped_rows == (0,)


def test_a_third_model_does_not_hide_the_rounding_from_dedupe(load):
    ports = [load(rule("a > 0.1")), load(rule("float(a) > 0.1")), dtbdd.parse("[a <= 0.1](no, yes)")]
    assert dtbdd.dedupe(ports).classes == [[0], [1, 2]]
