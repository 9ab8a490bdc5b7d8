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
