"""The terminal names models by their files, and gives the digits that matter."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd.report.wording.figures import at_least, at_most, largest_text
from dtbdd.report.wording.names import Names
from dtbdd.report.wording.witnesses import answers_block

FINITE = st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False, min_value=-1e300, max_value=1e300)


def summaries(*sides, classes=None, **options):
    return [own.summary for own in answers_block(sides, ["a", "b"], [classes] * 2, **options).answers]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (("models/a.txt", "out/b.onnx"), ["a.txt", "b.onnx"]),
        (("runs/1/x/m.txt", "runs/2/x/m.txt"), ["1/x/m.txt", "2/x/m.txt"]),
        (("m.txt", "new/m.txt"), ["m.txt", "new/m.txt"]),
        (("m.txt", "./m.txt"), ["first", "second"]),
        (("", "new/m.txt"), ["first", "m.txt"]),
        (("a\nEQUIVALENT", "b"), ['"a\\nEQUIVALENT"', "b"]),
    ],
)
def test_a_name_has_as_much_of_the_path_as_it_needs(paths, names):
    assert Names.of(paths).short == names


def test_names_and_users_text_stay_as_they_are():
    names = Names.of(["the second model", r"\1.txt"])
    text = 'the first model reads "the first model", and the second model does not'
    assert names.in_text(text) == r'the second model reads "the first model", and \1.txt does not'


def test_the_witness_the_scope_and_errors_name_the_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"a.dt": "p(yes, no)", "b.dt": "q(yes, no)", "c.dt": "c{r: 1, b: 2}", "d.dt": "c{r: 1, b: 2, g: 3}"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for command in "compare", "diff", "crosscheck", "prove":
        shown = cli(command, "a.dt", "b.dt").out
        assert "only b.dt reads q" in shown and "first model" not in shown
    assert "\n  a.dt   class " in cli("compare", "a.dt", "b.dt").out
    assert "c.dt has a split on c" in cli("compare", "c.dt", "d.dt").err
    models = [dtbdd.load(name) for name in ("a.dt", "b.dt")]
    assert "only the second model reads q" in str(dtbdd.compare(*models))
    assert "only the new model reads q" in str(dtbdd.diff(*models))


def test_a_probability_says_whose_it_is():
    X, y = load_iris(return_X_y=True)
    labels = np.where(y == 1, "yes", "no")
    models = [GradientBoostingClassifier(n_estimators=count, random_state=0).fit(X, labels) for count in (2, 9)]
    result = dtbdd.compare(*models)
    for model in models:
        assert f"probability {model.predict_proba([result.witness.row])[0, 1]:.3g} for class yes\n" in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_digits_grow_until_they_tell_values_apart():
    assert summaries({"output": [169.00984]}, {"output": [135.92236]}) == ["output 169", "output 135.9"]
    assert summaries({"output": [123456.71]}, {"output": [123456.74]}) == ["output 123456.71", "output 123456.74"]
    assert summaries({"output": [0.99996]}, {"output": [1.0]}, classes=(0, 1))[0] == "probability 0.99996 for class 1"


def test_raw_scores_are_shown_where_outputs_hide_a_difference():
    sides = {"output": [1.0], "scores": [40.0]}, {"output": [1.0], "scores": [50.0]}
    assert summaries(*sides) == ["output 1, raw score 40", "output 1, raw score 50"]
    sides = {"output": [1.0], "scores": [40.0]}, {"output": [1.0], "scores": [40.001]}
    assert summaries(*sides) == ["output 1, raw score 40", "output 1, raw score 40.001"]


@given(st.lists(FINITE, min_size=1, max_size=20), st.data())
def test_different_outputs_never_read_alike(values, data):
    other, at = list(values), data.draw(st.integers(0, len(values) - 1))
    other[at] = float(np.nextafter(values[at], np.inf))
    for classes in None, range(max(2, len(values))):
        first, second = summaries({"output": values}, {"output": other}, classes=classes)
        assert first != second


@given(FINITE)
def test_a_bound_is_rounded_outwards(value):
    assert Decimal(at_least(value)) <= Decimal(repr(value)) <= Decimal(at_most(value))


def test_a_largest_value_is_short_and_no_smaller_than_it_is():
    assert largest_text(0.12341, 0.12341, True) == "0.1235 (proved)"
    assert largest_text(0.1 + 0.2, 0.1 + 0.2, True) == "0.3 (proved)"
    assert largest_text(0.12349, 0.56781, False) == "at least 0.1234, at most 0.5679"


def test_the_first_line_of_check_says_what_happens():
    model = DecisionTreeRegressor().fit([[11], [12]], [0.5, 1.000001])
    first = str(dtbdd.check(model, monotone={"x0": "down"})).splitlines()[0]
    assert first.startswith("FAILS: the output rises when x0 goes from 11 to 12")
    assert str(dtbdd.check(model, monotone={"x0": "up"})).startswith("HOLDS: raising x0 from one number to another")
    assert "gives  output 1.000001\n" in str(dtbdd.check(model, within=(0, 1), tol=0))


def test_stored_notes_are_shown_in_today_s_words():
    stored = "rounds its outputs to float32, after the link", "picks its label after the link, so exp decides"
    model = dtbdd.parse("p(1, 0)").amended(notes=stored)
    for shown in str(dtbdd.compare(model, model)), str(dtbdd.check(model)):
        assert "link" not in shown and "picks its label from its outputs, so" in shown


def test_a_profile_calls_probabilities_by_their_name():
    fit = GradientBoostingClassifier(n_estimators=2).fit([[0], [1]], [0, 1])
    assert "probability for class 1: " in str(dtbdd.check(fit))


def test_a_step_that_is_only_run_is_named_in_a_short_first_line():
    rows, classes = load_iris(return_X_y=True)
    fits = [make_pipeline(PCA(1), DecisionTreeRegressor()).fit(rows[::n], classes[::n]) for n in (1, 2)]
    first = str(dtbdd.compare(*fits, data=rows)).partition("\n")[0]
    assert first.endswith("input; nothing is proved beyond that, as the pipeline's step 'pca' (PCA) mixes columns")


@pytest.mark.parametrize(("moved", "remedy"), [(0.30000000001, "--dtype float32"), (0.4, "")])
def test_float32_is_offered_only_if_it_sets_every_moved_threshold_aside(tmp_path, moved, remedy):
    query = "SELECT CASE WHEN x <= {} THEN 1.5 ELSE 2.5 END + CASE WHEN y <= {} THEN 4.5 ELSE 8.5 END AS z FROM t"
    (old := tmp_path / "old.sql").write_text(query.format(0.1, 0.3))
    (new := tmp_path / "new.sql").write_text(query.format(0.10000000001, moved))
    assert [(cause.count, cause.remedy) for cause in dtbdd.compare(old, new).causes] == [(2, remedy)]
