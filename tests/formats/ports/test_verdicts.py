"""Verdicts on hand-written ports, in the corners of each language."""

import itertools
import random

import catboost
import lightgbm
import numpy as np
import pandas
import pytest
from sklearn import compose, pipeline, preprocessing, tree

import dtbdd
from dtbdd.diagrams.rule_list import RuleList

EQUIVALENT, DIFFERENT = 0, 1


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def written(text):
        """The language shows in how the text starts. A bare expression is SQL's."""
        first = text.split()[0]
        extension = {"def": "py", "import": "py", "class": "java", "int": "c", "double": "c", "#define": "c"}.get(first)
        if extension is None and first not in ("SELECT", "WITH"):
            text = f"SELECT id, {text} AS y FROM t"
        path = tmp_path / f"port{next(numbers)}.{extension or 'sql'}"
        path.write_text(text)
        return path

    return written


def case(test):
    return f"CASE WHEN {test} THEN 1 ELSE 0 END"


POINTS = " + ".join(f"CASE WHEN x{n} > 0 THEN {n % 5 + 1} ELSE 0 END" for n in range(24))
BANDS = f"SELECT CASE WHEN s >= 50 THEN 'a' WHEN s CUT THEN 'b' ELSE 'c' END FROM (SELECT {POINTS} AS s FROM t) q"
TENTHS = " + ".join(f"CASE WHEN x{n} > 0 THEN 0.1 ELSE 0 END" for n in range(24))
MASK = "int f(double a) { unsigned n; return (n = (unsigned) a), a >= 0 && a <= 1e6 && n < 32 && ((52U >> n) & 1); }"
SECOND = "double g(double *t) { return *t; }\nint f(double a) { double t[] = {1, 2}; return a > g(&t[1]); }"
PAIRS = {
    "NOT keeps NULL": (case("NOT a <= 1"), case("a > 1"), "", EQUIVALENT),
    "Python's not takes NaN": (case("a > 1"), "def f(a): return 1 if not a <= 1 else 0", "", DIFFERENT),
    "NOT IN with a NULL": (case("a NOT IN (1, NULL) OR a > 5"), case("a > 5"), "", EQUIVALENT),
    "no ELSE": ("CASE WHEN a > 1 THEN 1 WHEN a <= 1 THEN 0 END", case("a > 1"), "", DIFFERENT),
    "no ELSE, no NULL": ("CASE WHEN a > 1 THEN 1 WHEN a <= 1 THEN 0 END", case("a > 1"), "--no-missing", EQUIVALENT),
    "division in DuckDB": (case("a > 1/2"), case("a > 0.5"), "--dialect duckdb", EQUIVALENT),
    "division in any engine": (case("a > 1/2"), case("a > 0.5"), "", DIFFERENT),
    "division in the same engine": (case("a > 1/2"), case("NOT a <= 1/2"), "", EQUIVALENT),
    "decimal on DOUBLE": (case("a <= 0.1"), case("a <= 0.1e0"), "", EQUIVALENT),
    "decimal on REAL": (case("a <= 0.1"), case("a <= 0.1e0"), "--dtype float32", DIFFERENT),
    "list on REAL": (case("a IN (0.1, 5)"), case("a = 0.1 OR a = 5"), "--dtype float32 --dialect postgres", DIFFERENT),
    "a cast can raise": (case("CAST(a AS INT) > 2"), case("a > 2.5"), "--dialect duckdb", DIFFERENT),
    "SQLite truncates": (case("CAST(a AS INT) > 2"), case("a >= 3"), "--dialect sqlite", EQUIVALENT),
    "names in any case": (case("AGE > 1"), "def f(age): return 1 if age > 1 else 0", "", EQUIVALENT),
    "words in their case": (case("w = 'a'"), case("w = 'A'"), "", DIFFERENT),
    "a word that one ignores": (case("w = 'a' OR a > 0"), "def f(a, w): return 1 if a > 0 else 0", "", DIFFERENT),
    "a word or just NULL": (case("w IS NULL OR w = 'a'"), case("w IS NULL"), "", DIFFERENT),
    "None is no NaN": (case("w = 'a'"), "def f(w): return 1 if w is None or w == 'a' else 0", "", DIFFERENT),
    "fields of a row": (case("a > 1"), "def f(row): return int(row['a'] > 1)", "", EQUIVALENT),
    "raising is no answer": (case("a > 1"), "def f(a):\n assert a != 7\n return int(a > 1)", "", DIFFERENT),
    "a macro is text": ("#define T 1 + 1\nint f(double a) { return a > T * 2; }", case("a > 3"), "", EQUIVALENT),
    "a float literal": ("int f(float a) { return a <= 0.1f; }", "int f(float a) { return a <= 0.1; }", "", DIFFERENT),
    "an int as a float": ("int f(int a) { return a > 16777216.0f; }", case("a > 16777216"), "--domain", DIFFERENT),
    "a bit in a mask": (MASK, "def f(a): return int(2 <= a < 3 or 4 <= a < 6)", "", EQUIVALENT),
    "a pointer into an array": (SECOND, case("a > 2"), "", EQUIVALENT),
    "whole inputs": ("int f(int a) { return a / 10 > 1; }", "int f(int a) { return a >= 20; }", "", EQUIVALENT),
    "Java's equals": ('class M { int f(String w) { return "a".equals(w) ? 1 : 0; } }', case("w = 'a'"), "", EQUIVALENT),
    "equals on null": ('class M { int f(String w) { return w.equals("a") ? 1 : 0; } }', case("w = 'a'"), "", DIFFERENT),
    "points at a cut-off": (case(f"{POINTS} >= 50"), case(f"{POINTS} > 49"), "--dialect duckdb", EQUIVALENT),
    "points on the cut-off": (case(f"{POINTS} >= 50"), case(f"{POINTS} > 50"), "--dialect duckdb", DIFFERENT),
    "bands of points": (BANDS.replace("CUT", ">= 30"), BANDS.replace("CUT", "> 29"), "--dialect duckdb", EQUIVALENT),
    "a moved band": (BANDS.replace("CUT", ">= 30"), BANDS.replace("CUT", "> 30"), "--dialect duckdb", DIFFERENT),
    "decimals add exactly": (case(f"{TENTHS} > 0.3"), case(f"{TENTHS} >= 0.4"), "--dialect duckdb", EQUIVALENT),
    "doubles do not": (case(f"{TENTHS} > 0.3"), case(f"{TENTHS} >= 0.4"), "--dialect sqlite", DIFFERENT),
}


@pytest.mark.parametrize("name", PAIRS)
def test_pairs(name, write, cli, tmp_path):
    left, right, options, expected = PAIRS[name]
    (tmp_path / "d.toml").write_text("[features.a]\nmin = 0\nmax = 1e9\n")
    words = [*options.split(), *[tmp_path / "d.toml"] * options.endswith("--domain")]
    done = cli("compare", write(left), write(right), *words, *["--replay"] * (len(left) < 200), "--timeout", 20)
    assert done.code == expected, done.out + done.err


def test_a_witness_names_its_lines_and_its_engine(write, cli):
    done = cli("compare", write("SELECT CASE\nWHEN a > 9 THEN 2\nWHEN a > 1/2 THEN 1 END FROM t"), write(
        "SELECT CASE WHEN a > 9 THEN 2 WHEN a > 0.5 THEN 1 END FROM t"), "--replay")  # fmt: skip
    assert "a <= 9 (line 2), a > 0 (line 3)" in done.out
    assert "is read as SQLite runs it" in done.out and "port0.sql: SQLite" in done.out


def test_options_pick_the_output(write, cli):
    query = write(f"SELECT {case('a > 1')} AS one, CASE WHEN a > 2 THEN 'x' ELSE 'y' END AS two, a + 1 AS three FROM t")
    code = write("def one(a): return int(a > 1)\ndef two(a): return 'x' if a > 2 else 'y'")
    assert "--column picks one of one, two, three" in cli("info", query).err
    assert "--entry must say" in cli("info", code).err
    assert cli("compare", query, code, "--column", "two", "--entry", "two").code == EQUIVALENT
    assert cli("compare", query, code, "--column", "one", "--entry", "two").code == DIFFERENT


def test_a_difference_in_any_computed_column_counts(write, cli):
    query = "SELECT CASE WHEN a > CUT THEN 0.5 ELSE 0.25 END AS p, CASE WHEN a > 1 THEN 1.5 ELSE 2.5 END AS q FROM t"
    assert cli("compare", write(query.replace("CUT", "1")), write(query.replace("CUT", "2"))).code == DIFFERENT


@pytest.fixture(scope="module")
def boosted():
    X = np.random.default_rng(0).normal(size=(200, 2))
    fitted = lightgbm.LGBMClassifier(n_estimators=3, num_leaves=3, verbose=-1, n_jobs=1).fit(X, X.sum(axis=1) > 0)

    def branch(node):
        if "leaf_value" in node:
            return repr(node["leaf_value"])
        test = f"x[{node['split_feature']}] <= {node['threshold']!r}"
        return f"({branch(node['left_child'])} if {test} else {branch(node['right_child'])})"

    return fitted, " + ".join(branch(own["tree_structure"]) for own in fitted.booster_.dump_model()["tree_info"])


@pytest.mark.parametrize(
    ("result", "on", "verdict"),
    [
        ("1 / (1 + math.exp(-s))", "all", "equivalent"),
        ("math.exp(s) / (math.exp(s) + 1)", "all", "equivalent"),
        ("1 / (1 + math.exp(-s)) if x[0] == x[0] else None", "all", "equivalent"),
        ("1 / (1 + math.exp(-s)) if x[0] != 5 else None", "all", "different"),
        ("1 / (1 + math.exp(s))", "all", "different"),
        ("1 / (1.001 + math.exp(-s))", "all", "different"),
        ("1 / (1 + math.exp(-1.001 * s))", "all", "different"),
        ("s", "all", "different"),
        ("s", "score", "equivalent"),
        ("s > 0", "all", "equivalent"),
        ("int(1 / (1 + math.exp(-s)) > 1 - 1 / (1 + math.exp(-s)))", "all", "equivalent"),
        ("s > 0.2", "all", "different"),
        ("s < 0", "all", "different"),
        ("1 / (1 + math.exp(-s)) >= 0.5", "all", "equivalent"),
    ],
)
def test_links_and_cut_offs_go_by_their_structure(boosted, write, result, on, verdict):
    port = write(f"import math\ndef f(x):\n s = {boosted[1]}\n return {result}")
    found = dtbdd.compare(boosted[0], port, on=on, domain=dtbdd.Domain(missing=False, dtype="float64"))
    assert found.verdict == verdict, str(found)
    assert ("stops at the raw score" in str(found)) == (on == "score")


def test_words_meet_a_pipeline(write):
    X = pandas.DataFrame({"w": pandas.Series(["a", "b", "c"] * 4, dtype=object), "n": 0.0})
    front = compose.make_column_transformer((preprocessing.OneHotEncoder(handle_unknown="ignore"), ["w"]))
    fitted = pipeline.make_pipeline(front, tree.DecisionTreeClassifier()).fit(X, (X.w == "b").astype(int))
    for test, verdict in (
        ("w = 'b'", "equivalent"),
        ("w IN ('b', 'd')", "different"),
        ("w IS NULL AND 1 = 0", "different"),
    ):
        assert dtbdd.compare(fitted, write(case(test))).verdict == verdict


def rules(count, seed=0):
    chance = random.Random(seed)
    return [
        [(f"x{at}", chance.choice("<>"), chance.randint(1, 99)) for at in chance.sample(range(12), 3)]
        for _ in range(count)
    ]


def in_sql(listed, ending="ELSE 'none' END"):
    arms = (
        f"WHEN {' AND '.join(f'{x} {op} {n}' for x, op, n in rule)} THEN 'c{at // 10 % 3}'"
        for at, rule in enumerate(listed)
    )
    return "SELECT CASE\n" + "\n".join(arms) + f"\n{ending} AS y FROM t"


def in_python(listed, ending="'none'"):
    arms = (
        f" if {' and '.join(f'{x} {op} {n}' for x, op, n in rule)}: return 'c{at // 10 % 3}'\n"
        for at, rule in enumerate(listed)
    )
    return f"def f({', '.join(f'x{at}' for at in range(12))}):\n{''.join(arms)} return {ending}"


def test_long_lists_of_rules_stay_circuits(write, cli):
    listed = rules(40)
    query = write(in_sql(listed))
    model, names = dtbdd.load(query, dialect="sqlite"), {}
    assert isinstance(model, RuleList)
    exec(in_python(listed), names)
    rows = pandas.DataFrame(np.random.default_rng(0).integers(100, size=(200, 12)), dtype=float).add_prefix("x")
    assert model.predict(rows).tolist() == [names["f"](*row) for row in rows.to_numpy()]

    def compare(left, right):
        return cli("compare", left, write(right), "--dialect", "sqlite")

    assert compare(query, in_python([*listed[9::-1], *listed[10:]])).code == EQUIVALENT
    swapped = compare(query, in_sql([*listed[:9], listed[10], listed[9], *listed[11:]]))
    assert swapped.code == DIFFERENT and "the rule on line 1" in swapped.out
    assert compare(query, in_sql(listed, "END")).code == DIFFERENT
    assert compare(write(in_sql(listed, "END")), in_python(listed, "None")).code == EQUIVALENT
    assert compare(query, "CASE WHEN x0 > 1 THEN 'c0' END").code == DIFFERENT


def test_other_commands_take_a_port(write, cli, tmp_path):
    left, right = write(case("a > 1 AND b < 2")), write("def f(a, b): return int(a > 1.5 and b < 2)")
    (tmp_path / "rows.csv").write_text("a,b\n0,0\n1.25,0\n2,0\n")
    assert cli("predict", left, tmp_path / "rows.csv").out.split()[1:] == ["0", "1", "1"]
    assert "1 of 3 rows" in cli("diff", left, right, "--data", tmp_path / "rows.csv").out
    assert cli("check", left, "--ignores", "b").code == DIFFERENT
    for extension in "json", "onnx":
        assert cli("convert", left, "-o", tmp_path / f"m.{extension}").code == 0
        assert cli("compare", left, tmp_path / f"m.{extension}").code == EQUIVALENT
    same = write(case("NOT (a <= 1 OR b >= 2)"))
    assert cli("compare", left, same, "--certificate", tmp_path / "proof").code == EQUIVALENT
    assert cli("verify", tmp_path / "proof", left, same).code == 0
    for command in "info", "rules", "simplify":
        assert cli(command, left).code == 0


def test_a_snapshot_does_not_hide_the_other_dialects(write, cli, tmp_path):
    query = write(case("a > 1/2"))
    assert "--dialect" in cli("convert", query, "-o", tmp_path / "m.json").err
    assert cli("convert", query, "-o", tmp_path / "m.json", "--dialect", "sqlite").code == 0


@pytest.mark.parametrize(
    "tests",
    [("row['b'] is None and row['c'] is None", "False"), ("row.get('b', 5) == 5", "row.get('b') == 5")],
)
def test_a_branch_that_only_none_reaches_may_ask_for_none_again(write, tests):
    head = "def f(row):\n row['a'], row.get('b'), row['c']\n"
    ports = [write(f"{head} return int(row['a'] is None and {test})") for test in tests]
    assert dtbdd.compare(*ports).verdict == "different"


def test_sorting_by_columns_changes_no_row(write):
    query = "SELECT id, CASE WHEN a > 1 THEN 1 ELSE 0 END AS y FROM t"
    assert dtbdd.compare(write(query), write(f"{query} ORDER BY y DESC, region, 1"), replay=True)
    for clause in "ORDER BY id LIMIT 3", "ORDER BY SUM(a)", "ORDER BY 7", "ORDER BY u.id", "ORDER BY 'x'":
        with pytest.raises(dtbdd.errors.UnsupportedError):
            dtbdd.load(write(f"{query} {clause}"))


def test_a_domain_of_whole_numbers_may_be_one_of_integer_columns(write):
    divided, plain = (write(f"CASE WHEN {test} THEN 1 ELSE 0 END") for test in ("x / 100 > 5", "x > 500"))
    for dtype, verdict in (None, "unknown"), ("float64", "equivalent"):
        domain = dtbdd.Domain(dtype=dtype, features={"x": {"integer": True}})
        assert dtbdd.compare(divided, plain, domain=domain).verdict == verdict


def test_text_in_a_column_that_a_query_takes_for_numbers_is_no_agreement(tmp_path):
    rows = pandas.DataFrame({"zip": pandas.Series(["1", "2", "10"] * 20, dtype=object)})
    settings = {"iterations": 3, "one_hot_max_size": 9, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    fitted = catboost.CatBoostRegressor(**settings).fit(rows, rows.zip == "1", cat_features=["zip"])
    dtbdd.save(fitted, tmp_path / "zip.sql")
    assert fitted.predict([["1"]]) != fitted.predict([["01"]])  # To SQLite, both are the number 1.
    texts = pandas.DataFrame({"zip": ["1", "01"]})
    assert [own.kind for own in dtbdd.compare(fitted, tmp_path / "zip.sql", data=texts).caveats] == ["quoted"]
    assert dtbdd.compare(fitted, tmp_path / "zip.sql", data=rows.astype(int))


def test_the_types_of_the_data_count_beside_a_model_that_casts_to_float32(write):
    rows = pandas.DataFrame({"x": [400, 500, 501, 600]})
    fitted = tree.DecisionTreeClassifier().fit(rows, (rows.x > 500).astype(int))
    divided = write("CASE WHEN x / 100 > 5.005 THEN 1 ELSE 0 END")  # On integers, 501 / 100 is 5.
    assert dtbdd.diff(fitted, divided, rows, max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(fitted, divided, rows, max_flips=0, domain=dtbdd.Domain(dtype="float64"))
    rounded = write("def f(x, unread=None):\n return int(x > 500.99999)")
    mixed = rows.astype("float32").assign(other=0.5)
    assert dtbdd.diff(fitted, rounded, mixed, max_flips=0).gate.status == "undecided"


def test_digits_among_catboosts_words_are_words_to_a_query_too(tmp_path):
    rows = pandas.DataFrame({"month": pandas.Series(["a", "b", "10", "11"] * 20, dtype=object)})
    settings = {"iterations": 5, "one_hot_max_size": 9, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    fitted = catboost.CatBoostRegressor(**settings).fit(rows, [0, 1, 2, 3] * 20, cat_features=["month"])
    dtbdd.save(fitted, tmp_path / "month.sql")
    assert dtbdd.compare(fitted, tmp_path / "month.sql", replay=True)
