"""Functions of the standard libraries that promise less than they seem to, or that act later."""

import math

import pytest

import dtbdd
from dtbdd.errors import UnsupportedError


def load(folder, name, text):
    (folder / name).write_text(text)
    return dtbdd.load(folder / name)


def in_c(folder, body):
    return load(folder, "port.c", f"#include <math.h>\n#include <stdbool.h>\nint predict(double x) {{ {body} }}")


@pytest.mark.parametrize("test", ["isinf", "isnan", "isfinite"])
@pytest.mark.parametrize(
    "body",
    ["return @ > 0;", "return @ == 1;", "return @;", "return @ + (x > 1);", "return @ & 2;", "short c = @; return !c;"],
)
def test_the_number_that_a_test_of_c_gives_is_refused(tmp_path, test, body):
    with pytest.raises(UnsupportedError, match=f"line 3: the number that {test} gives"):
        in_c(tmp_path, body.replace("@", f"{test}(x)"))


@pytest.mark.parametrize(
    "body",
    [
        "return isinf(x) != 0;",
        "return !(0 == isinf(x));",
        "return !!isinf(x);",
        "return isinf(x) ? 1 : 0;",
        "return isinf(x) && isinf(INFINITY);",
        "bool b = isinf(x); return b;",
        "int n = isinf(x); if (n) return 1; return 0;",
        "return !isfinite(x) && !isnan(x);",
    ],
)
def test_its_truth_is_read(tmp_path, body):
    assert in_c(tmp_path, body).predict([[-math.inf], [0.0], [math.inf], [math.nan]]).tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "loop",
    [
        "for i, v in enumerate(a):\n        if x > 1: a[1] = 5\n        s += v",
        "for v, w in zip(a, [3, 4]):\n        if x > 1: a[1] = 5\n        s += v * w",
        "for i, (v, w) in enumerate(zip(a, a)):\n        a[1] += x > 1\n        s += v",
        "for i, v in enumerate(a):\n        if i == 0: a.append(7)\n        s += v * (x > 1)",
        "for i, v in enumerate(a):\n        if v > 4: break\n        a[1] = 5 if x > 1 else 3\n        s += v",
        "pairs = zip(a, a)\n    a[0] = 5 if x > 1 else 3\n    s = sum(v * w for v, w in pairs)",
        "s = sum([v + spoil(a, x) for v in a])",
    ],
)
def test_a_loop_sees_what_is_written_to_its_list(tmp_path, loop):
    text = "def spoil(a, x):\n    if x > 1: a[1] = 5\n    return 0\n"
    text += f"def predict(x):\n    a, s = [1, 2], 0\n    {loop}\n    return s"
    names = {}
    exec(text, names)
    model = load(tmp_path, "port.py", text)
    assert model.predict([[0.0], [2.0]]).ravel().tolist() == [names["predict"](0.0), names["predict"](2.0)]


@pytest.mark.parametrize("lazy", ["enumerate(v for v in a)", "zip((v for v in a), a)", "reversed(a)", "map(abs, a)"])
def test_other_lazy_things_are_refused(tmp_path, lazy):
    with pytest.raises(UnsupportedError, match="line 3"):
        load(tmp_path, "port.py", f"def predict(x):\n    a = [1, 2]\n    for v in {lazy}: a[1] = 5\n    return x > 1")
