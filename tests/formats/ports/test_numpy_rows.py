"""A Python port means the same on a dict of floats as on a row of pandas or NumPy, or else it is refused."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.ports.code.numpy_rows import refuse_row_attribute
from dtbdd.formats.ports.symbols.scalars import NotModelledError
from tests.formats.ports import programs

TABLE = pd.DataFrame(itertools.product([0.0, 1.0, 5.0], repeat=2), columns=["a", "b"])
HEAD = "import math, numpy\ndef predict(row):\n    a, b = row['a'], row['b']\n    "


def function(text):
    names = {}
    exec(text, names)
    return names["predict"]


def load(folder, text):
    (folder / "port.py").write_text(text)
    return dtbdd.load(folder / "port.py")


def on_series(text):
    try:
        return TABLE.apply(function(text), axis=1).tolist()
    except (TypeError, OverflowError):
        return None


def on_dicts(text):
    return [*map(function(text), TABLE.to_dict("records"))]


def as_read(model):
    return [programs.answer(model, row) for row in TABLE.to_dict("records")]


@pytest.mark.parametrize(
    "body",
    [
        "return (a > 1) + (b > 2)",
        "return (a > 1) - (b > 2)",
        "return -(a > 1)",
        "return (a > 1) + True",
        "return (a * 2 > 1) + (not b > 2)",
        "n = a > 1; n += b > 2; return n",
        "return (a > 1) * (b > 2) + (b > 0)",
        "return ((a > 1) ^ (b > 2)) + (b > 0)",
        "return abs(a > 1) + (b > 2)",
        "return max(a > 1, b > 2) + (b > 0)",
        "return (a > 1 or False) + bool(b > 2)",
        "return (a > 1 if b > 0 else 0) + bool(b > 2)",
        "return (0 + (a > 1) > 0) + bool(b > 2)",
        "return (a != a or a == a) + bool(b > 2)",
        "return (a > math.inf) + True + bool(b > 2)",
        "return [3, 4][a > 1]",
        "m = [0, 0]; m[a > 1] += 1; return m[0]",
        "return (a > 1) * 4611686018427387904 * 4 > 0",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_numpy_computes_otherwise_is_refused(tmp_path, body):
    assert on_series(HEAD + body) != on_dicts(HEAD + body)
    with pytest.raises(UnsupportedError, match=r"line 4: .*int\(\.\.\.\)"):
        load(tmp_path, HEAD + body)


@pytest.mark.parametrize(
    "body",
    [
        "return 0 + (a > 1) + (b > 2)",
        "return int(a > 1) + (b > 2)",
        "return int(a > 1 if b > 0 else 0) + (b > 2)",
        "return bool(a > 1) + bool(b > 2)",
        "return (float(a) > 1) + (float(b) * 2 > 2)",
        "return sum([a > 1, b > 2]) + sum(x > 0 for x in (a, b))",
        "n = 0; n += a > 1; n -= b > 2; return n",
        "n = 0\n    if a > 0: n += b > 2\n    n += a > 1\n    return n",
        "n = sum([a > 1, b > 2]); return 1 / n if n else 0",
        "n = sum([a > 1, b > 2])\n    if n == 0: return 0\n    return 1 / n",
        "return 2 * (a > 1) + (b > 2)",
        "return 1 - (a > 1) * (b > 2)",
        "return (a > 1) & (b > 2) | (a < 1)",
        "return (a in (1, 5)) + (not b > 2) + math.isnan(a)",
        "n = 2 if a > 1 else 0; return (n > 1) + (n > 0)",
        "return [3, 4][int(a > 1)] + {True: 1, False: 5}[b > 2]",
    ],
)
def test_what_means_the_same_is_read(tmp_path, body):
    assert as_read(load(tmp_path, HEAD + body)) == on_series(HEAD + body) == on_dicts(HEAD + body)


@pytest.mark.parametrize(
    "body",
    [
        "return (a > 1) is True",
        "return ~(a > 1)",
        "return 1 / (a > 1)",
        "return 6 // (0 + (a > 1))",
        "return a / 0 > 1",
        "n = sum([a > 1, b > 2]); share = 1 / n; return share if n else 0",
        "return numpy.isnan(float(a)) + numpy.isnan(float(b))",
        "return numpy.exp(a > 1)",
        "return a >= 9007199254740993",
    ],
)
def test_other_corners_of_numpy_are_refused(tmp_path, body):
    with pytest.raises(UnsupportedError, match="line 4"):
        load(tmp_path, HEAD + body)


def test_random_arithmetic_on_tests(tmp_path):
    rules = {
        "value": [
            *["(a > 1)", "(b > 2)", "(a < b0)", "True", "2", "0", None, "(«value» «operator» «value»)"],
            *["(«value» «operator» «value»)", "«function»(«value»)", "max(«value», «value»)", "(-«value»)"],
            *["(«value» if b > 0 else «value»)", "(not «value»)", "[1, True][«value» > 0]"],
        ],
        "operator": ["+", "+", "+", "-", "*", "&", "|", "^", "and", "or", ">", "=="],
        "function": ["int", "bool", "abs"],
        "body": ["b0 = 3; n = «value»\n    if a > 0: n += «value»\n    return n + «value»"],
    }

    @given(st.randoms(use_true_random=True))
    def check(random):
        text = HEAD + programs.Grammar(random, **rules).make("body", 3)
        if (model := programs.read(tmp_path, "port.py", text)) is not None:
            assert as_read(model) == on_series(text) == on_dicts(text), text

    check()


def test_an_attribute_of_the_row_is_no_column(tmp_path):
    with pytest.raises(UnsupportedError, match=re.escape('write ["size"]')):
        load(tmp_path, "def predict(row): return int(row.size > 3)")
    assert load(tmp_path, "def predict(row): return int(row.age > 3)").feature_names == ("age",)
    record = np.rec.fromarrays([[1.0]], names="a")[0]
    for name in [*dir(pd.Series), *dir(type(record))]:
        with pytest.raises(NotModelledError):
            refuse_row_attribute(name)


def test_a_row_of_integers_cuts_off_what_is_written_to_it(tmp_path):
    halved = "def predict(x):\n    x[0] /= 2\n    return int(x[0] > 1)"
    assert function(halved)(np.array([3])) != function(halved)([3])
    with pytest.raises(UnsupportedError, match="line 2: a write of a fraction"):
        load(tmp_path, halved)
    filled = "def predict(x):\n    if x[0] != x[0]: x[0] = 1.5\n    x[0] = min(x[0], 9) - 1\n    return int(x[0] > 0)"
    assert load(tmp_path, filled).predict([[np.nan], [1.0], [2.0]]).tolist() == [1, 0, 1]


NEAR = np.float32([0.1, 0.3, 0.5, 0.7, 1 / 3, 0.4, 2**24, 2**24 + 2])
ROWS32 = pd.DataFrame({"a": np.concatenate([NEAR, np.nextafter(NEAR, np.float32(9)), np.nextafter(NEAR, -NEAR)])})
ROWS32["b"] = ROWS32.a


@pytest.mark.parametrize(
    "test",
    [
        "a > 0.1",
        "0.7 > a",
        "a in (0.1, 9)",
        "a * 3 > 1",
        "a - 0.1 > 0",
        "-a < -0.1",
        "abs(a) > 0.1",
        "max(a, 0) > 0.1",
        "(a if b > 0 else 0) > 0.1",
        "a > (0.1 if b > 0 else 0.5)",
        "a < 16777217",
        "a > 0.5",
        "a != a",
        "math.isnan(a)",
        "float(a) > 0.1",
        "float(a) * 3 > 1",
    ],
)
def test_the_claim_names_each_column_that_numpys_float32_would_change(tmp_path, test):
    text = f"{HEAD}return 'yes' if {test} else 'no'\n"
    model, run = load(tmp_path, text), function(text)
    changes = ROWS32.apply(run, axis=1).tolist() != ROWS32.astype(float).apply(run, axis=1).tolist()
    assert ("a as Python's floats" in str(dtbdd.compare(model, model)).splitlines()[0]) == changes
    assert dtbdd.compare(model, model, data=ROWS32).verdict == ("unknown" if changes else "equivalent")
    assert dtbdd.compare(model, model, data=ROWS32.astype(float))


def test_float32_rows_pass_no_gate_that_holds_only_for_pythons_floats(tmp_path):
    texts = [f"{HEAD}return 'yes' if a {relation} 0.1 else 'no'\n" for relation in (">", ">=")]
    assert (ROWS32.apply(function(texts[0]), axis=1) != ROWS32.apply(function(texts[1]), axis=1)).any()
    old, new = (load(tmp_path, text) for text in texts)
    assert dtbdd.diff(old, new, ROWS32.astype(float), max_flips=0)
    assert dtbdd.diff(old, new, ROWS32, max_flips=0).gate.status == "undecided"
    assert dtbdd.compare(old, new, data=ROWS32, domain=dtbdd.Domain(dtype="float32")).verdict == "unknown"
    assert "as from tolist()" in str(dtbdd.compare(old, new))
    for rows in ROWS32.assign(unread=0.5), ROWS32.astype("Float32"):
        assert dtbdd.diff(old, new, rows, max_flips=0).gate.status == "undecided"


def test_a_float32_row_rounds_what_is_filled_into_it(tmp_path):
    text = "def predict(x):\n    if x[0] != x[0]:\n        x[0] = 0.1\n    return 1 if float(x[0]) > 0.1 else 0\n"
    assert [function(text)(np.array([np.nan], kind)) for kind in (np.float32, np.float64)] == [1, 0]
    model = load(tmp_path, text)
    assert "as Python's floats" in str(dtbdd.compare(model, model)).splitlines()[0]
