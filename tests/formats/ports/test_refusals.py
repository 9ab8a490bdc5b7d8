"""What is not modelled is refused with its line, whatever the damage, and within limits."""

import random
import re

import pytest
from hypothesis import settings

import dtbdd
from dtbdd import limits
from dtbdd.errors import Error
from tests.formats.ports import programs

CASE = "CASE WHEN a > 1 THEN 1 ELSE 0 END"
IF = "return x[0] > 1;"
REFUSED = [
    ("sql", f"SELECT {CASE} FROM t\nJOIN u ON t.k = u.k", "line 2: a join"),
    ("sql", f"SELECT {CASE} FROM t,\nu", "line 2: a join"),
    ("sql", f"SELECT {CASE} FROM t\nWHERE a > 0", "line 2: a filter"),
    ("sql", f"SELECT {CASE} FROM t LIMIT 3", "line 1: LIMIT"),
    ("sql", f"SELECT DISTINCT {CASE} FROM t", "DISTINCT"),
    ("sql", f"SELECT\nSUM({CASE}) FROM t", "line 2: the aggregate"),
    ("sql", f"SELECT {CASE} FROM (SELECT a,\nCOUNT(b) AS n FROM t) q", "line 2: the aggregate"),
    ("sql", f"SELECT {CASE} FROM t UNION SELECT 1 FROM t", "UNION"),
    ("sql", f"SELECT {CASE} FROM t; DROP TABLE t", "2 statements"),
    ("sql", f"SELECT {CASE}\nFROM {{{{ ref('t') }}}}", "line 2, column 6: this is a template"),
    ("sql", "SELECT CASE\nWHEN a > b THEN 1 END FROM t", "line 2: a comparison of a with b"),
    ("sql", "SELECT CASE\nWHEN w LIKE 'a%' THEN 1 END FROM t", "line 2: LIKE"),
    ("sql", "SELECT CASE\nWHEN w < 'a' THEN 1 END FROM t", "line 2: a comparison of text by its order"),
    ("sql", "SELECT CASE WHEN w = 'a' THEN 1\nWHEN w = 1 THEN 2 END FROM t", "line 2: the use of w both"),
    ("sql", "SELECT CASE\nWHEN a = 1 IN (1) THEN 1 END FROM t", "a comparison of a comparison"),
    ("sql", f"SELECT b + 1 AS a,\n{CASE} AS y FROM t", "line 2: the name a, which may be an input or an alias"),
    ("sql", "SELECT CASE\nWHEN a > 1 THEN a ELSE 0 END FROM t", "follows a itself"),
    ("sql", "SELECT\nEXP(CASE WHEN a > 1 THEN 800e0 ELSE 0 END) FROM t", "in PostgreSQL; --dialect"),
    ("sql", "SELECT CASE WHEN a::numeric > 1 THEN 1 END FROM t", "a cast to NUMERIC or DECIMAL"),
    ("sql", "SELECT IF(a > 1, 'p', 'q') AS u, IF(a > 2, 'p', 'q') AS v FROM t", "text beside the label"),
    ("sql", "SELECT\nCASE WHEN a > THEN", "line 2"),
    ("c", "int f(double *x) {\nstatic int n = 0; return n++; }", "line 2: a static variable"),
    ("c", "int n = 1;\nvoid g(void) { n = 2; }\nint f(double *x) { return x[0] > n; }", "line 1: the global n"),
    ("c", "double t[1] = {1};\nvoid g(void) { h(t); }\nint f(double *x) { return x[0] > t[0]; }", "the global t"),
    ("c", "int f(double *x) {\nwhile (x[0] > 1) x[0] -= 1; return 0; }", "line 2: a loop whose end"),
    ("c", "int f(double *x) { int n = x[0] > 1 ? 2147483647 : 0;\nreturn n + 1; }", "line 2: the overflow"),
    ("c", "int f(double *x) { int n; if (x[0] > 1) n = 1; if (x[0] <= 1) n = 0; return n; }", "not set"),
    ("c", "int f(double *x) { int t[1] = {1};\nreturn t[x[0] > 1]; }", "line 2: position 1 in an array of 1"),
    ("c", "int f(double *x) {\nreturn (int) x[0] > 1; }", "line 2: a cast to a signed 32-bit integer"),
    ("c", "int f(double *x) {\nreturn x[0] > 1.0L; }", "line 2: the number 1.0l"),
    ("c", "int f(double *x) {\nreturn log(x[0]) > 1; }", "line 2: the function log"),
    ("c", "int f(double *x) {\ngoto end; end: return 1; }", "line 2: the goto statement"),
    ("c", "int f(double *x) { if (x[0] > 1) return 1; }", "without a return"),
    ("c", f'\n#pragma GCC optimize("fast-math")\nint f(double *x) {{ {IF} }}', "line 2: the directive"),
    ("c", f'\n#include "../other.h"\nint f(double *x) {{ {IF} }}', "line 2: the header"),
    ("c", f'\n#include "absent.h"\nint f(double *x) {{ {IF} }}', "line 2: the header absent.h is not in"),
    ("c", '#include "port.c"', "includes is past the limit"),
    ("c", "int f(double *x) {\nreturn x[0] > ; }", "line 2: this is not valid C"),
    ("c", "int f(double *x) { return f(x); }", "calls within each other"),
    ("c", "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60)) + "M60", "bytes of headers and macros"),
    ("c", "int f(double *x) {\nfor (;;) {} }", "line 2: a program that unrolls"),
    ("java", "class M { int f(double[] x) {\n// \\u000a return 5;\nreturn 1; } }", "line 2: a Unicode escape"),
    ("java", 'class M { int f(String w) {\nreturn w == "a" ? 1 : 0; } }', "line 2: == between strings"),
    (
        "java",
        "class M { int f(double[] x) {\nreturn Double.compare(x[0], 1); } }",
        "line 2: the function Double.compare",
    ),
    (
        "java",
        "class M { int f(double[] x) { return g(1); }\nint g(int a) { return 1; } int g(long a) { return 2; } }",
        "defined twice",
    ),
    ("py", "import os\nos.remove('x')\ndef f(a): return a > 1", "line 2: the function os.remove"),
    ("py", "@wrap\ndef f(a): return a > 1", "line 1: a decorator"),
    ("py", "T = [1]\ndef f(a):\n T[0] += 1\n return a > T[0]", "line 3: a write to what outlives the call"),
    ("py", "def f(a):\n p, q = [0], [1]\n r = p if a > 1 else q\n p[0] = 5\n return r[0]", "line 4: a write"),
    ("py", "def f(a):\n try: return a > 1\n except: return 0", "line 2: Python's 'try'"),
    ("py", "def f(a):\n return a > 1\n yield", "a generator"),
    ("py", "def f(a):\n return [0] * 10 ** 9", "line 2: the operator **"),
    ("py", "def f(a):\n return sum(range(10000000000))", "past the limit"),
    ("py", "def f(a):\n return a >", "line 2, column"),
    ("py", "def f(a): return " + "-" * 100_000 + "a", "nested too deeply"),
    ("sql", "SELECT " + "(" * 5000 + "1" + ")" * 5000 + " FROM t", "line 1: the nesting is past the limit"),
    ("sql", "SELECT " + "NOT " * 5000 + "a FROM t", "line 1: the nesting is past the limit"),
    ("c", "int f(double *x) { return " + "(" * 60_000 + "1" + ")" * 60_000 + "; }", "nested too deeply"),
    ("sql", "-- " + "x" * 300_000, "bytes of SQL is past the limit"),
]


@pytest.mark.parametrize(
    ("extension", "text", "message"), REFUSED, ids=[f"{n}-{own[0]}" for n, own in enumerate(REFUSED)]
)
def test_refusals(extension, text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PORT_STEPS", 50_000)
    monkeypatch.setattr(limits, "PORT_BYTES", 200_000)
    (tmp_path / f"port.{extension}").write_text(text)
    with pytest.raises(Error, match=re.escape(message)) as raised:
        dtbdd.load(tmp_path / f"port.{extension}")
    assert f"port.{extension}: " in str(raised.value) and "\n" not in str(raised.value)


def test_a_header_that_links_out_of_the_folder_is_not_read(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer.h").write_text("#define T 1")
    (tmp_path / "inner/link.h").symlink_to(tmp_path / "outer.h")
    (tmp_path / "inner/port.c").write_text('#include "link.h"\nint f(double *x) { return x[0] > T; }')
    with pytest.raises(Error, match="not in the file's own folder"):
        dtbdd.load(tmp_path / "inner/port.c")


def test_the_deepest_query_allowed_is_read(tmp_path):
    depth = limits.PORT_NESTING - 1
    cases = "".join(f"CASE WHEN a > {n} THEN " for n in range(depth)) + "1" + " ELSE 0 END" * depth
    (tmp_path / "deep.sql").write_text(f"SELECT {cases} FROM t")
    assert dtbdd.load(tmp_path / "deep.sql", dialect="duckdb").predict([[depth], [5]]).tolist() == [1, 0]


TEXTS = {
    "sql": programs.sql,
    "c": lambda chance: f"#define N(a) (a)\n#if N(1)\ndouble f(double *x) {{ {programs.c_body(chance)} }}\n#endif",
    "java": lambda chance: f"class M {{ static double f(double[] x) {{ {programs.java_body(chance)} }} }}",
    "py": programs.python,
}
ODD = [
    "",
    "0",
    "1e999",
    "9" * 400,
    "'a'",
    '"',
    "[]",
    "*",
    "x",
    "a",
    "m",
    "f",
    "f(x)",
    "\0",
    "é",
    "NULL",
    "None",
    "void",
]


@pytest.mark.parametrize("extension", TEXTS)
def test_damaged_files_load_or_get_one_of_our_errors(extension, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PORT_STEPS", 20_000)
    chance, refused = random.Random(settings().max_examples), 0
    for _ in range(2 * settings().max_examples):
        tokens = re.findall(r"[\w.]+|\s+|.", TEXTS[extension](chance))
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(tokens))
            alike = [own for own in tokens if own[:1].isalnum() == tokens[at][:1].isalnum()]
            tokens[at] = chance.choice(chance.choice([ODD, alike, alike]))
        (tmp_path / f"port.{extension}").write_text("".join(tokens))
        try:
            dtbdd.load(tmp_path / f"port.{extension}", dialect=chance.choice(["duckdb", "sqlite", "postgres"]))
        except Error:
            refused += 1
        except Exception as error:
            pytest.fail(f"{error!r} on\n{''.join(tokens)}")
    assert 0 < refused < 2 * settings().max_examples
