"""Which output, label and input of a port is which of the other model, and what is said where nothing tells."""

import sqlite3

import duckdb
import lightgbm
import numpy as np
import pandas
import pytest
from sklearn import ensemble, pipeline, preprocessing, tree

import dtbdd
from dtbdd import Domain, compare
from dtbdd.errors import NoCertificateError, ScopeError, UsageError

BY_POSITION = "output columns by position"
PLAIN = Domain(dtype="float32", missing=False)
X = pandas.DataFrame({"x": np.arange(90.0)})


@pytest.fixture
def write(tmp_path):
    def written(text, extension="sql"):
        path = tmp_path / f"port{len(list(tmp_path.iterdir()))}.{extension}"
        path.write_text(text)
        return path

    return written


@pytest.fixture
def query(write):
    return lambda **columns: write(f"SELECT {', '.join(f'{own} AS {name}' for name, own in columns.items())} FROM t")


def case(yes, no, test="x > 1"):
    return f"CASE WHEN {test} THEN {yes} ELSE {no} END"


def verdict(*models, **options):
    """It is the same in both directions."""
    found = {compare(*pair, **options).verdict.value for pair in (models, models[::-1])}
    assert len(found) == 1
    return found.pop()


SUM = f"({case('0.5e0', '-1e0')} + {case('1e0', '0.25e0', 'y > 0')})"
SIGMOID = f"1 / (1 + EXP(-{SUM}))"
SCORES = {
    "trees": (case(0.9, 0.2), case(0.1, 0.8)),
    "sums": (SUM, f"{case('3e0', '4e0')} + {case('1e0', '7e0', 'y > 2')}"),
    "a sigmoid": (f"1 - {SIGMOID}", SIGMOID),
}


@pytest.mark.parametrize("label", [{}, {"d": case("'yes'", "'no'", f"{SIGMOID} > 0.5")}], ids=["scores", "labelled"])
@pytest.mark.parametrize(("first", "second"), SCORES.values(), ids=SCORES)
def test_two_queries_pair_their_columns_by_name(query, first, second, label):
    ours = query(p_default=first, p_repay=second, **label)
    assert verdict(ours, query(p_repay=first, p_default=second, **label), replay=True) == "different"
    reordered = query(**label, P_Repay=second, P_DEFAULT=first)
    assert verdict(ours, reordered, replay=True) == "equivalent"
    assert BY_POSITION not in compare(ours, reordered).claim


def test_other_names_go_by_position_and_the_claim_says_so(query):
    first, second = SCORES["trees"]
    ours = query(a=first, b=second)
    assert BY_POSITION in compare(ours, query(c=first, d=second)).claim
    assert verdict(ours, query(b=first, c=second)) == "different"
    assert verdict(ours, query(b=second, c=first)) == "equivalent"


def test_a_label_in_another_column_is_refused(query):
    scores = dict(zip("ab", SCORES["trees"], strict=True))
    with pytest.raises(ScopeError, match="--column"):
        compare(query(**scores, d=case(1, 0)), query(d=scores["a"], b=scores["b"], a=case(1, 0)))


HIGH, LOW, MID = (case("1e0", "0e0", test) for test in ("x > 59.5", "x <= 29.5", "x > 29.5 AND x <= 59.5"))


@pytest.mark.parametrize(
    "names", ["high low mid", "p_high p_low p_mid", "score_0 score_1 score_2", "p1 p2 p3", "p_high p_low rest"]
)
def test_columns_pair_with_the_classes_that_they_spell(query, names):
    model = tree.DecisionTreeClassifier().fit(X, np.repeat(["low", "mid", "high"], 30))
    high, low, mid = names.split()
    assert verdict(model, query(**{low: LOW, mid: MID, high: HIGH}), domain=PLAIN, replay=True) == "equivalent"
    assert verdict(model, query(**{low: HIGH, mid: LOW, high: MID}), domain=PLAIN, replay=True) == "different"
    assert BY_POSITION in compare(model, query(a=HIGH, b=LOW, c=MID), domain=PLAIN).claim


def test_columns_pair_by_name_with_a_model_that_is_only_run(query):
    steps = preprocessing.FunctionTransformer(lambda rows: rows + 0), tree.DecisionTreeClassifier()
    model = pipeline.make_pipeline(*steps).fit(X, np.repeat(["low", "mid", "high"], 30))
    assert compare(model, query(low=HIGH, mid=LOW, high=MID), data=X).witness is not None
    assert compare(model, query(low=LOW, mid=MID, high=HIGH), data=X).data["disagree"] == []


def test_a_lone_sigmoid_may_be_for_the_first_class(query):
    both = query(p_no=f"1 - {SIGMOID}", p_yes=SIGMOID, d=case("'yes'", "'no'", f"{SIGMOID} > 0.5"))
    assert verdict(both, query(p_no=SIGMOID)) == "different"
    assert verdict(both, query(p_no=f"1 / (1 + EXP({SUM}))")) == verdict(both, query(p_yes=SIGMOID)) == "equivalent"


def test_numbers_are_classes_before_they_are_positions(query):
    model = tree.DecisionTreeClassifier().fit(X, np.repeat([10, 20, 5], 30))
    assert verdict(model, query(p_10=LOW, p_20=MID, p_5=HIGH), domain=PLAIN) == "equivalent"


def test_a_regressors_outputs_pair_by_their_numbers(query):
    model = tree.DecisionTreeRegressor().fit(X, np.column_stack([X.x > 59.5, X.x <= 29.5]))
    assert verdict(model, query(y_1=LOW, y_0=HIGH), domain=PLAIN) == "equivalent"
    assert verdict(model, query(y_1=HIGH, y_0=LOW), domain=PLAIN) == "different"


@pytest.mark.parametrize(("classes", "name"), [(["default", "repay"], "p_default"), ([0, 1], "prob_0")])
def test_a_lone_column_may_be_for_the_first_class(query, classes, name):
    model = tree.DecisionTreeClassifier().fit(X, np.repeat(classes, [30, 60]))
    assert verdict(model, query(**{name: LOW}), domain=PLAIN) == "equivalent"
    assert verdict(model, query(**{name: f"1 - {LOW}"}), domain=PLAIN) == "different"
    assert verdict(model, query(p_not_default=f"1 - {LOW}"), domain=PLAIN) == "equivalent"


def test_our_own_query_is_not_proved_with_two_names_swapped(tmp_path, write):
    model = ensemble.GradientBoostingClassifier(n_estimators=3).fit(X, np.repeat(["low", "mid", "high"], 30))
    dtbdd.save(model, path := tmp_path / "ours.sql")
    text = path.read_text().replace("AS score_0", "AS other").replace("AS score_1", "AS score_0")
    assert verdict(model, path) == "equivalent"
    assert verdict(model, write(text.replace("AS other", "AS score_1"))) == "different"


def test_a_certificate_does_not_cover_swapped_names(query, tmp_path):
    first, second = SCORES["trees"]
    ours, path = query(a=first, b=second), tmp_path / "proof.json"
    compare(ours, ours, certificate=path)
    assert dtbdd.verify(path, ours, ours)
    assert not dtbdd.verify(path, ours, query(b=first, a=second))
    with pytest.raises(NoCertificateError, match="names"):
        compare(ours, query(b=second, a=first), certificate=path)


@pytest.fixture
def booster(tmp_path):
    """Its class 1 is for an income above 30."""
    rows = pandas.DataFrame({"income": [10.0, 50.0] * 60})
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(rows, (rows.income > 30) * 1)
    model.booster_.save_model(path := tmp_path / "booster.txt")
    return path


TEXTS = {
    "sql": "SELECT CASE WHEN income > 30.000000000000004e0 THEN '{}' ELSE '{}' END AS d FROM t",
    "py": "def decide(income):\n    return '{}' if income > 30.000000000000004 else '{}'\n",
    "dt": "[income > 30.000000000000004]({}, {})",
}


@pytest.mark.parametrize("extension", TEXTS)
@pytest.mark.parametrize("words", [("approve", "decline"), ("decline", "approve")])
def test_words_against_class_indices_need_the_classes(booster, write, extension, words):
    port, rows = write(TEXTS[extension].format(*words), extension), pandas.DataFrame({"income": [10.5, 50.5]})
    assert verdict(booster, port) == verdict(booster, port, data=rows) == "unknown"
    assert "--classes" in compare(booster, port).reason
    assert dtbdd.diff(booster, port, rows, max_flips=0).gate.status == "undecided"
    named, is_right = dtbdd.load(booster, classes="decline,approve"), words[0] == "approve"
    assert verdict(named, port) == ("equivalent" if is_right else "different")
    assert dtbdd.diff(named, port, rows, max_flips=0).gate.status == ("passed" if is_right else "exceeded")


def test_numerals_keep_their_meaning(booster, write):
    assert verdict(booster, write(TEXTS["sql"].format(1, 0))) == "equivalent"
    assert verdict(booster, write(TEXTS["sql"].format(0, 1))) == "different"


def test_classes_are_one_for_each_index(booster):
    with pytest.raises(UsageError, match="2 different labels"):
        dtbdd.load(booster, classes="a,b,c")


def test_the_command_takes_the_classes_and_replays(booster, write, cli):
    port = write(TEXTS["sql"].format("approve", "decline"))
    assert cli("compare", booster, port, "--classes", "decline,approve", "--replay").code == 0


ON_INTEGERS = [
    "x / 1000 > 50",
    "x / 1000 >= 50",
    "x / 1000.0 > 50",
    "x / 1e3 > 50",
    "(x + 1) / 2 = 2",
    "COALESCE(x, 5) / 2 > 2",
    "COALESCE(x, 0) / 2 >= 2",
    "ABS(x) / 2 > 1",
    "-x / 2 < -1",
    "x / 2",
    "CAST(x AS DOUBLE) / 2 > 1",
    "CAST(x AS INT) / 2 > 1",
    "x * 0.1 > 0.3",
    "x * 2 + 1 > 6",
    "(x - 48.5) / 17.8955 <= -0.1676",
    "x > 2.5",
]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
@pytest.mark.parametrize("test", ON_INTEGERS)
def test_the_claim_is_narrowed_just_where_the_engine_decides_otherwise_on_integers(query, dialect, test):
    path, answers = query(d=case(1, 0, test)), []
    values = ", ".join(f"({own})" for own in ["NULL", *range(-60, 60), 49999, 50000, 50500, 51000])
    for kind in "BIGINT", "DOUBLE":
        connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()
        connection.execute(f"CREATE TABLE t (x {kind})")
        connection.execute(f"INSERT INTO t VALUES {values}")
        answers.append(connection.execute(path.read_text()).fetchall())
    model = dtbdd.load(path, dialect=dialect)
    assert ("x as DOUBLE only" in compare(model, model).claim) == (answers[0] != answers[1])


def test_whole_numbers_in_such_a_column_leave_verdict_and_gate_open(query):
    pair = query(d=case(1, 0, "x / 1000 > 50")), query(d=case(1, 0, "x > 50000"))
    whole = pandas.DataFrame({"x": [50500, 100]})
    assert "--dtype float64" in compare(*pair, data=whole).reason
    assert dtbdd.diff(*pair, whole, max_flips=0).gate.status == "undecided"
    assert dtbdd.diff(*pair, whole, max_flips=0, domain=Domain(dtype="float64"))
    assert verdict(*pair, data=whole + 0.5) == "equivalent"
    assert verdict(*(dtbdd.load(own, dialect="duckdb") for own in pair), data=whole) == "equivalent"
    assert "x as DOUBLE only" in compare(*(dtbdd.load(own, dialect="postgres") for own in pair)).claim


def test_named_inputs_against_unnamed_columns_are_refused(query, write):
    model = tree.DecisionTreeClassifier().fit([[0], [2]], [0, 1])
    by_position = Domain(dtype="float32", missing=False, match="position")
    for port in query(d=case(1, 0, "income > 1")), write("[income > 1](1, 0)", "dt"):
        for domain in PLAIN, by_position:
            with pytest.raises(ScopeError, match="income.*x0"):
                compare(model, port, domain=domain)
    numbered = query(d=case(1, 0, "x0 > 1"))
    assert verdict(model, numbered, domain=PLAIN) == verdict(model, numbered, domain=by_position) == "equivalent"


def test_numbered_inputs_are_a_named_models_columns_by_position(query):
    model = tree.DecisionTreeClassifier().fit(pandas.DataFrame({"age": [0, 0], "income": [0, 2]}), [0, 1])
    port = query(d=case(1, 0, "x1 > 1"))
    with pytest.raises(ScopeError, match="--match position"):
        compare(model, port, domain=PLAIN)
    assert verdict(model, port, domain=Domain(dtype="float32", missing=False, match="position")) == "equivalent"


@pytest.mark.parametrize("labels", [[0, 1], ["no", "ok"]])
@pytest.mark.parametrize("kind", [ensemble.GradientBoostingClassifier, ensemble.RandomForestClassifier])
def test_orbitals_classifiers_are_read_as_they_stand(write, kind, labels):
    orbital = pytest.importorskip("orbital")
    steps = [("scale", preprocessing.StandardScaler()), ("trees", kind(n_estimators=3, random_state=0))]
    model = pipeline.Pipeline(steps).fit(X, np.repeat(labels, 45))
    parsed = orbital.parse_pipeline(model, features={"x": orbital.types.DoubleColumnType()})
    port = write(orbital.export_sql("t", parsed, dialect="duckdb"))
    between = Domain(missing=False, features={"x": {"values": [0, 10, 80, 89]}})
    assert compare(model, port, domain=between, replay=True).scope.compared == ("label", "score")
    assert verdict(model, port, domain=between) == "equivalent"
    assert all(cause.kind != "step" for cause in compare(model, port).causes)


def test_messages_name_the_way_on(booster, query, write):
    with pytest.raises(ScopeError, match="3 scores per row; --column picks among the query's a, b, c"):
        compare(booster, query(**{name: case(0.5, 0.25, "income > 1") for name in "abc"}))
    with pytest.raises(ScopeError, match="--entry picks among the functions f"):
        compare(booster, write("def f(income): return [0.5, 1.0, 2.0 if income > 1 else 0.0]", "py"))
    with pytest.raises(ScopeError, match="the second model gives no prediction"):
        dtbdd.diff(query(d=case(1, 0)), query(d="CASE WHEN x > 1 THEN 1 WHEN x <= 1 THEN 0 END"))
    causes = compare(booster, query(raw=SUM.replace("x >", "income >").replace("y >", "income >"))).causes
    assert [cause.remedy for cause in causes if cause.kind == "link"] == ["--on score"]


def test_an_index_that_scores_have_picked_can_be_mapped_to_a_label(write):
    terms = [[case(f"{(k + at) % 3 / 8}e0", f"{at / 64}e0", f"x{at} > {k}") for at in range(20)] for k in range(3)]
    sums = ", ".join(f"{' + '.join(own)} AS s{k}" for k, own in enumerate(terms))
    scores = f"WITH s AS (SELECT {sums} FROM t)"
    index = "CASE WHEN s2 > GREATEST(s0, s1) THEN 2 WHEN s1 > s0 THEN 1 ELSE 0 END"
    direct = "CASE WHEN s0 >= s1 AND s0 >= s2 THEN 'a' WHEN s1 >= s2 THEN 'b' ELSE 'c' END"
    texts = [direct, *(f"CASE {index} WHEN 0 THEN 'a' WHEN {k} THEN 'b' ELSE 'c' END" for k in (1, 2))]
    plain, mapped, swapped = (dtbdd.load(write(f"{scores} SELECT {y} AS y FROM s"), dialect="duckdb") for y in texts)
    assert len(mapped.nodes.roots) == len(plain.nodes.roots) > 1
    assert (verdict(plain, mapped), verdict(plain, swapped)) == ("equivalent", "different")


def test_a_certificate_holds_for_code_that_never_reads_the_last_column(write, tmp_path):
    model = tree.DecisionTreeRegressor().fit([[0, 0], [1, 0]], [0.25, 0.5])
    port = write("double f(double *x) { return x[0] <= 0.5 ? 0.25 : 0.5; }", "c")
    assert compare(model, port, domain=PLAIN, certificate=tmp_path / "c.json")
    assert dtbdd.verify(tmp_path / "c.json", model, port, domain=PLAIN)


@pytest.mark.parametrize(
    ("name", "label"), [("churn_risk", "churn"), ("p_churn_v2", "churn"), ("no_churn_risk", "stay"), ("risk", "stay")]
)
def test_the_claim_names_the_class_that_a_lone_score_is_taken_for(query, name, label):
    model = tree.DecisionTreeClassifier().fit(X.iloc[[0] * 4 + [2] * 4], ["churn"] * 3 + ["stay"] * 4 + ["churn"])
    ports = {"churn": query(**{name: case(0.25, 0.75)}), "stay": query(**{name: case(0.75, 0.25)})}
    faithful = compare(model, ports.pop(label), domain=PLAIN)
    assert faithful and f"score as that of the class {label}" in str(faithful).splitlines()[0]
    assert verdict(model, *ports.values(), domain=PLAIN) == "different"


@pytest.mark.parametrize(
    ("classes", "name", "at"),
    [
        ([1, 2], "score_1", 0),
        ([1, 2], "pred_1", 0),
        ([1, 2], "p_1", 0),
        ([1, 2], "p", 1),
        ([-1, 1], "p_minus1", 0),
        ([-1, 1], "p_neg1", 0),
        ([-1, 1], "p_m1", 1),
        ([0, 1], "output_0", 1),
    ],
)
def test_a_lone_score_of_numbered_classes_is_never_taken_in_silence(query, classes, name, at):
    model = tree.DecisionTreeClassifier().fit(X.iloc[[0] * 4 + [2] * 4], np.take(classes, [0, 0, 0, 1, 1, 1, 1, 0]))
    ports = [query(**{name: case(0.25, 0.75)}), query(**{name: case(0.75, 0.25)})]
    faithful = compare(model, ports.pop(at), domain=PLAIN)
    assert faithful and f"score as that of the class {classes[at]}" in str(faithful).splitlines()[0]
    assert verdict(model, *ports, domain=PLAIN) == "different"


def test_one_column_of_our_own_query_goes_by_its_position(tmp_path):
    model = tree.DecisionTreeClassifier(max_depth=1).fit(X, 1 + (X.x % 40 > 25))
    dtbdd.save(model, path := tmp_path / "ours.sql")
    assert {verdict(model, dtbdd.load(path, column=name)) for name in ("score_0", "score_1")} == {"equivalent"}


@pytest.mark.parametrize("names", ["p_no p_yes", "p_yes p_no"])
def test_a_lone_score_pairs_by_its_class_with_another_querys_columns(query, names):
    chances = {"p_no": case(0.25, 0.75), "p_yes": case(0.75, 0.25)}
    other = query(**{name: chances[name] for name in names.split()}, d=case("'yes'", "'no'"))
    for right, wrong in ("p_no", "p_yes"), ("p_yes", "p_no"):
        name = right.replace("p_", "prob_")
        assert verdict(other, query(**{name: chances[right]})) == "equivalent"
        assert verdict(other, query(**{name: chances[wrong]})) == "different"


def test_a_lone_scores_name_counts_before_the_label_that_it_picks(tmp_path, write):
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, np.where(X.x > 30, "yes", "no"))
    dtbdd.save(model, path := tmp_path / "raw.sql", on="score")
    scores = f"WITH s AS ({path.read_text().rstrip().rstrip(';')}) SELECT 1 / (1 + EXP(prediction)) AS"
    label = case("'no'", "'yes'", "1 / (1 + EXP(prediction)) > 0.5")
    found = {name: compare(model, write(f"{scores} {name}, {label} AS d FROM s")) for name in ("p_no", "p_yes", "p")}
    assert found["p_no"] and not found["p_yes"] and "as that of the class no" in str(found["p"]).splitlines()[0]
