"""Programs that look alike to a careless reader, and the commands that take a port as one function."""

import itertools
import pickle
import random
import re

import lightgbm
import numpy as np
import pandas
import pytest
import xgboost
from sklearn import compose, pipeline, preprocessing, tree

import dtbdd
from dtbdd.errors import Error

EQUIVALENT, DIFFERENT, REFUSED, UNKNOWN = 0, 1, 2, 3


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def written(extension, text):
        path = tmp_path / f"port{next(numbers)}.{extension}"
        path.write_text(text)
        return path

    return written


def query(test):
    return f"SELECT CASE WHEN {test} THEN 1 ELSE 0 END AS y FROM t"


# Each is another function where the 1 that stands for @ becomes a 2.
CHANGED = {
    "None for a number": ("py", "def f(a):\n if a is None: return @\n return int(a > 5)"),
    "None with ==": ("py", "def f(r):\n return @ if r['a'] == None else int(r['a'] > 5)"),
    "None is false": ("py", "def f(a):\n if a is not None and a == 0: return 0\n return 5 if a else @"),
    "None raises": ("py", "def f(a):\n if @ == 2 and a < 0: return 0\n return int(a is None or a > 0)"),
    "the default of get": ("py", "def f(row): return int(row.get('a', @) > 1.5)"),
    "an optional argument": ("py", "def f(a, b=0): return int(a > 0 and b < @)"),
    "its default": ("py", "def f(a, b=@): return int(a > 0 and b < 1.5)"),
    "None as its value": ("py", "def f(a, b=0): return @ if b is None else int(a > 0 and b < 1)"),
    "beside a setting": ("py", "def f(a, cut=3, b=0): return int(a > cut and b < @)"),
    "only optional ones": ("py", "def f(a=0): return int(a > @)"),
    "an empty list": ("py", "def f(x):\n if len(x) == 0: return 0\n return int(x[0] > @)"),
    "an empty array": (
        "java",
        "class M { int f(double[] x) { if (x.length == 0) return 0; return x[0] > @ ? 1 : 0; } }",
    ),
    "a call in a docstring": ("py", "def old(a):\n 'Use predict().'\n return a > 0\ndef predict(a): return a > @"),
    "a call in a comment": (
        "java",
        "class M { boolean old(double a) { /* See predict(). */ return a > 0; }\n"
        "boolean predict(double a) { return a > @; } }",
    ),
    "a name bound again": ("py", "def predict(a): return a > 0\ndef v2(a): return a > @\nv1 = predict\npredict = v2"),
    "the standard's version": (
        "c",
        "#if __STDC_VERSION__ >= 199901L\n#define T @\n#else\n#define T 0\n#endif\nint f(double a) { return a > T; }",
    ),
    "a header's guard": ("c", "#ifndef __M_H__\n#define __M_H__\nint f(double a) { return a > @; }\n#endif"),
    "an enum": ("c", "typedef enum { NO, YES = 3 } y;\ny f(double a) { return a > @ ? YES : NO; }"),
    "an enum is unsigned": ("c", "enum y { NO };\nint f(double a) { enum y n = NO; return n - 1 > 0 && a > @; }"),
    "a static table": ("c", 'const char *f(double a) { static const char *n[] = {"p", "q"}; return n[a > @]; }'),
    "a loop over a field": (
        "java",
        "class M { static final double[] T = {0, @};\n"
        "static int f(double a) { int n = 0; for (double t : T) if (a > t) n++; return n; } }",
    ),
}


@pytest.mark.parametrize("name", CHANGED)
def test_a_change_is_seen(name, write, cli):
    extension, text = CHANGED[name]
    first, second = (write(extension, text.replace("@", number)) for number in "12")
    for other, expected in (first, EQUIVALENT), (second, DIFFERENT):
        done = cli("compare", first, other)
        assert done.code == expected, done.out + done.err


F = "\nint f(double a) { return a > T; }"
NOT_READ = [
    ("py", "def f(a):\n return math.isnan(a)", "line 2: the name math, which is neither imported"),
    ("py", "P = zip([1], [2])\ndef f(a):\n for t, y in P:\n  if a > t: return y\n return 0", "line 3: a second pass"),
    ("py", "def g(p): return sum(p) + sum(p)\ndef f(a): return g(a > t for t in [1, 2])", "line 2: a generator"),
    ("py", "def f(x):\n if len(x) >= 9: return 0\n return int(x[0] > 1)", "line 2: a branch for another number"),
    ("py", "def f(x):\n old = len(x) == 1\n return int(x[1] > old)", "line 2: a branch for another number"),
    ("py", "def f(x):\n return sum([0.1 if x[n] > 0 else 0.0 for n in range(10)]) >= 1", "line 2: a tie with a sum()"),
    ("py", "def part(a): return a > 1\ndef _whole(a): return not part(a)", "--entry must say"),
    ("c", "int part(double a) { return a > 1; }\nstatic int predict(double a) { return !part(a); }", "--entry must"),
    ("c", 'const char *f(double a) {\nstatic const char *y = "p"; if (a > 1) y = "q"; return y; }', "line 2: a static"),
    ("c", 'const char *Y = "p";\nvoid g(void) { Y = "q"; }\nconst char *f(double a) { return Y; }', "the global Y"),
    ("c", "double T = 1;\nvoid g(void) { (T) = 2; }" + F, "line 1: the global T"),
    ("c", "double t[1] = {1};\nvoid g(void) { t[k[0]] = 2; }\n#define T t[0]" + F, "line 1: the global t"),
    ("c", "double t[1][1] = {{1}};\nvoid g(void) { h(t[0]); }\n#define T t[0][0]" + F, "line 1: the global t"),
    ("c", "\n#ifdef __x86_64__\n#define T 1\n#else\n#define T 2\n#endif" + F, "line 2: a condition on __x86_64__"),
    ("c", "#include <stdbool.h>\n#define NEW true\n#if NEW\n#endif" + F, "line 3: a condition on true"),
    ("c", '#define T 1\n__attribute__((optimize("fast-math")))' + F, "line 2: the attribute optimize"),
    (
        "java",
        "class M { boolean part(double a) { return a > 1; }\n"
        "boolean predict(double a) { return !part(a); } boolean predict(float a) { return !part(a); } }",
        "line 2: predict, which is defined twice",
    ),
    (
        "c",
        "int f(double a) { int k = 1;\nswitch (a > 1) { case 0: ; int k; case 1: k = 2; } return k; }",
        "line 2: a var",
    ),
    ("c", "typedef enum { NO = -1, YES } y;\ny f(double a) { return a > 1 ? YES : NO; }", "line 2: the type enum"),
    ("sql", query("\na > 1 = TRUE"), "line 2: a comparison of a comparison"),
    ("sql", query("\nCAST(w AS CHAR) = 'ab'"), "line 2: a cast to CHAR"),
    ("sql", query("\nCAST(a AS LONG) > 1"), "line 2: a cast to LONG"),
]


@pytest.mark.parametrize(("extension", "text", "message"), NOT_READ, ids=map(str, range(len(NOT_READ))))
def test_refusals(extension, text, message, write):
    with pytest.raises(Error, match=re.escape(message)):
        dtbdd.load(write(extension, text))


@pytest.mark.parametrize(
    ("test", "code"),
    [
        ("a > 1", "def f(a): return int(a is not None and a > 1)"),
        ("a > 1", "def f(a): return int(bool(True if a > 1 else None))"),
        ("a > 1", "def f(a, strict=False): return int(a > (2 if strict else 1))"),
        ("a > 1 AND b > 1", "def f(a, b=0): return int(a > 1 and b > 1)"),
        ("a > 1", "def f(row): return int(row.get('a', 0) > 1)"),
        ("a > 1", "def f(a): return int(sum([0.1 if a > 1 else 0.0, 0.2, 0.3]) > 0.55)"),
    ],
)
def test_faithful_python(test, code, write):
    dtbdd.assert_equivalent(write("sql", query(test)), write("py", code))


def test_a_witness_says_how_the_function_is_called(write, cli, tmp_path):
    def compared(name, *options):
        return cli(*options, *(write("py", CHANGED[name][1].replace("@", number)) for number in "12")).out

    assert "gets a missing value in a as None" in compared("None for a number", "compare")
    assert "gets a row without the key" in compared("the default of get", "compare")
    (tmp_path / "rows.csv").write_text("a\n1\n")
    assert "b = 1" in compared("an optional argument", "diff", "--data", tmp_path / "rows.csv")


def test_an_optional_parameter_takes_its_column(write, cli, tmp_path):
    text, rows = "def f(a, b=0): return int(a > 0 and b < @)", tmp_path / "rows.csv"
    old, new = (write("py", text.replace("@", number)) for number in "12")
    rows.write_text("a,b\n1,1.5\n")
    assert cli("diff", old, new, "--data", rows, "--max-flips", 0).code == 1
    assert cli("predict", old, rows).out.split() == ["prediction", "0"]
    assert len(dtbdd.compare(old, new, data=[{"a": 1, "b": 1.5}]).data["disagree"]) == 1
    rows.write_text("a\n1\n")
    assert cli("predict", old, rows).out.split() == ["prediction", "1"]
    halves = (write("py", text.replace("@", number) + " / 2") for number in "12")
    assert cli("diff", *halves, "--data", rows, "--max-gap", 0.1).code == 1
    assert cli("compare", old, old, "--certificate", tmp_path / "proof").code == EQUIVALENT
    assert [cli("verify", tmp_path / "proof", old, other).code for other in (old, new)] == [0, 1]


def test_nothing_takes_one_engine_for_all(write, cli, tmp_path):
    half, point_five, rows = write("sql", query("a > 1/2")), write("sql", query("a > 0.5")), tmp_path / "rows.csv"
    rows.write_text("a\n2\n0.25\n")
    for words in (
        ["diff", half, point_five, "--data", rows, "--max-flips", "0"],
        ["predict", half, rows],
        ["dedupe", half, point_five],
        ["prove", half, half],
    ):
        done = cli(*words)
        assert done.code == REFUSED and "--dialect names" in done.err, words
        assert cli(*words, "--dialect", "duckdb").code == 0, words
    rows.write_text("a\n2\n0\n")
    assert cli("predict", half, rows).out.split() == ["prediction", "1", "0"]
    assert "other engines than DuckDB" in cli("encode", half, point_five, "-o", tmp_path / "f.smt2").out
    assert "as SQLite runs it" in cli("check", write("sql", query("a > 1/2 AND a < 0.4")), "--ignores", "a").out
    assert cli("info", half).code == 0
    assert cli("crosscheck", half, half).code == EQUIVALENT  # Some engines pickle their question for a worker.
    with pytest.raises(Error, match="a pickle holds one"):
        pickle.dumps(dtbdd.load(half))
    assert pickle.loads(pickle.dumps(dtbdd.load(half, dialect="sqlite"))).predict([[0.25]]) == [1]


def test_a_certificate_does_not_cover_another_engine(write, cli, tmp_path):
    half, other = write("sql", query("a > 1/2")), write("sql", query("a > 3/2 - 3/4 - 1/4"))
    assert cli("compare", half, half, "--certificate", tmp_path / "proof").code == EQUIVALENT
    assert cli("verify", tmp_path / "proof", half, half).code == 0
    done = cli("verify", tmp_path / "proof", half, other)
    assert done.code == 1 and "other engines than DuckDB" in done.out + done.err


def test_rules_within_the_tolerance_are_not_called_different(write, cli):
    chance = random.Random(0)
    tests = [" AND ".join(f"x{at} < {chance.randint(1, 99)}" for at in chance.sample(range(30), 3)) for _ in range(40)]

    def rules(shift):
        arms = (f"WHEN {test} THEN {at % 3 + 0.5 + shift}" for at, test in enumerate(tests))
        return write("sql", f"SELECT CASE {' '.join(arms)} ELSE 9.5 END FROM t")

    for shift, expected in (0, EQUIVALENT), (0.001, UNKNOWN), (0.1, DIFFERENT):
        assert cli("compare", rules(0), rules(shift), "--tol", 0.01, "--dialect", "sqlite").code == expected


def named_models():
    chance = np.random.default_rng(0)
    X = pandas.DataFrame({"age": chance.normal(size=200), "w": chance.choice([*"pqr"], 200), "last one": 0.0})
    y, coded = (X.age > 0) ^ (X.w == "q"), X.astype({"w": "category"})
    front = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["w"]), remainder="passthrough"
    )
    boosted = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1, min_data_per_group=1)
    return {
        "notation": lambda: dtbdd.parse("[age <= 3](w{u: a, *: b}, [b <= 1](a, c))"),
        "numbers": lambda: boosted.fit(X.drop(columns="w"), y),
        "lightgbm": lambda: boosted.fit(coded, y),
        "xgboost": lambda: xgboost.XGBClassifier(n_estimators=2, enable_categorical=True, n_jobs=1).fit(coded, y),
        "pipeline": lambda: pipeline.make_pipeline(front, tree.DecisionTreeClassifier()).fit(
            X.astype({"w": object}), y
        ),
    }


@pytest.mark.parametrize("extension", ["c", "sql"])
@pytest.mark.parametrize("name", ["query", *named_models()])
def test_a_model_equals_the_port_that_was_written_from_it(name, extension, write, tmp_path):
    model = write("sql", query("b > 1 AND w = 'p'")) if name == "query" else named_models()[name]()
    is_guessed = (name, extension) == ("lightgbm", "sql")  # Its constant column could own the words too.
    dtbdd.save(
        model, tmp_path / f"written.{extension}", domain=dtbdd.Domain(categories="value" if is_guessed else None)
    )
    dtbdd.assert_equivalent(model, tmp_path / f"written.{extension}")
