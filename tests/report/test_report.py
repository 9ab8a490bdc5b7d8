import html
import io
import math
import pickle
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.comparison.witnesses import witness_at
from dtbdd.report.bounds import bounds_html
from dtbdd.report.markup import clipped_apart
from dtbdd.report.plane import locate, plane_through
from dtbdd.report.wording.properties import ranked_features
from dtbdd.space.values import spell
from dtbdd.testing.building import as_text
from dtbdd.testing.sketches import attributes, cases, comparisons, subsets
from dtbdd.testing.strategies import sketches
from dtbdd.text import printable
from tests.report import browser as chromium
from tests.report.models import LOAN, ODD_NAMES, STRICTER, boosted, data, exported, odd_pair

_GROUPS = [comparisons(name, (0, 1.5)) for name in "xyxy"]
_GROUPS += [attributes("p"), subsets("sky", ("sun", "rain")), cases("sky", ["sun"]), subsets("n", (1, 4))]
TREES = sketches(_GROUPS, "abc", 3).map(as_text)
MODELS = (TREES | st.lists(TREES, min_size=2, max_size=3).map(lambda own: f"majority({', '.join(own)})")).map(
    dtbdd.parse
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if chromium.PROGRAM is None:
        pytest.skip("Chromium is not installed, so the report is not opened in a browser")
    with chromium.Browser(tmp_path_factory.mktemp("profile")) as running:
        yield running


@pytest.fixture
def loans(tmp_path):
    (tmp_path / "old.dt").write_text(LOAN)
    (tmp_path / "new.dt").write_text(STRICTER)
    return tmp_path / "old.dt", tmp_path / "new.dt"


def open_cleanly(browser, page, **view):
    browser.open(page, **view)
    assert browser.requests == [page.as_uri()]
    assert browser.complaints == []
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def check_plane(result):
    """The map's point is the witness's, and each of its bands is what the models give for an input there."""
    comparison, witness = result.comparison, result.witness
    cells = comparison.pair.cells
    point = locate(cells, witness)
    assert repr(cells.row(point)) == repr(witness.row)
    plane = plane_through(comparison, witness, point, [])
    if plane is None:
        return
    down = plane.down or plane.across
    for row, column in np.random.default_rng(0).integers(0, plane.rejected.shape, size=(12, 2)):
        point[down.axis], point[plane.across.axis] = down.last[row], plane.across.last[column]
        there = witness_at(comparison, point)
        assert [part for part, where in plane.differs.items() if where[row, column]] == there.left["differs"]


@pytest.mark.parametrize(("command", "code"), [("compare", 1), ("diff", 0)])
def test_a_browser_shows_the_verdict_and_the_witness(browser, cli, loans, tmp_path, command, code):
    done = cli(command, *loans, "--html", page := tmp_path / "report.html", "--json")
    assert done.code == code
    open_cleanly(browser, page)
    assert browser.text(".verdict") == "Different"
    assert all(f"{name} = {spell(v)}" in browser.text(".witness") for name, v in done.json["witness"]["input"].items())
    assert "age = 30 (one float wide)" in browser.text(".map")
    assert browser.evaluate("document.querySelectorAll('.sliver').length") == 3
    assert "float64" in browser.text(".scope")
    open_cleanly(browser, page, width=340, dark=True)
    assert browser.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(255, 255, 255)"


@pytest.fixture(scope="module")
def seven_classes():
    import lightgbm

    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 3))
    classes = np.array([f"customers of the northern branch, grade {k}, as of the last review" for k in range(7)])
    y = classes[np.digitize(X[:, 0] + random.normal(size=len(X)), np.linspace(-1.5, 1.5, 6))]
    options = {"n_estimators": 2, "num_leaves": 6, "learning_rate": 0.5, "verbose": -1, "n_jobs": 1}
    return [lightgbm.LGBMClassifier(**options).fit(X[k:600:2], y[k:600:2]) for k in (0, 1)], X


# For each cell that is shown in one piece within the window, its text.
_WHOLE_CELLS = """[...document.querySelectorAll(%r)].filter(cell => {
    const range = document.createRange(); range.selectNodeContents(cell);
    const boxes = range.getClientRects();
    return boxes.length == 1 && boxes[0].width > 0 && boxes[0].left >= 0 && boxes[0].right <= innerWidth;
}).map(cell => cell.textContent)"""


def test_every_number_of_seven_classes_is_on_paper_and_on_a_phone(browser, seven_classes, tmp_path):
    from pypdf import PdfReader

    (old, new), X = seven_classes
    was, now = old.predict(X), new.predict(X)
    table = [[f"{((was == i) & (now == j)).sum():,}" for j in old.classes_] for i in old.classes_]
    (page := tmp_path / "report.html").write_text(dtbdd.to_html(dtbdd.diff(old, new, X)), encoding="utf-8")
    open_cleanly(browser, page, width=360)
    assert browser.evaluate(_WHOLE_CELLS % ".decisions td") == [count for line in table for count in line]
    titles = browser.evaluate("[...document.querySelectorAll('.decisions td')].map(cell => cell.dataset.title)")
    assert titles[:7] == [f"new {spell(str(name))}" for name in old.classes_]
    open_cleanly(browser, page, width=715)  # The width of A4 within its margins. A wider page is shrunk, or cut off.
    paper = " ".join(" ".join(own.extract_text() for own in PdfReader(io.BytesIO(browser.printed())).pages).split())
    assert all(" ".join(line) in paper for line in table)
    assert "The tolerance for the raw scores" in paper and "rows disagree" in paper  # Both are folded on a screen.


def test_a_profile_of_seven_classes_is_readable_on_a_phone(browser, seven_classes, tmp_path):
    checked = dtbdd.check(seven_classes[0][0], timeout=1)
    (page := tmp_path / "report.html").write_text(dtbdd.to_html(checked), encoding="utf-8")
    open_cleanly(browser, page, width=360)
    widths = browser.evaluate("[...document.querySelectorAll('td, th, li')].map(own => own.offsetWidth)")
    assert min(widths) > 50


def test_no_banner_is_green_above_rows_that_change():
    old, new = dtbdd.parse("[x < 50](a, b)"), dtbdd.parse("[x < 87](a, b)")
    domain = dtbdd.Domain(features={"x": {"max": 40}})
    found = dtbdd.diff(old, new, {"x": np.arange(100)}, domain=domain)
    assert found.verdict == "equivalent" and '<header class="unknown">' in dtbdd.to_html(found)
    assert "37 rows of the data get another label" in str(found).splitlines()[0]
    assert '<header class="equivalent">' in dtbdd.to_html(dtbdd.diff(old, new, {"x": np.arange(30)}, domain=domain))


def test_a_profile_without_time_says_so_and_still_leads_with_the_main_feature():
    import lightgbm

    X = np.random.default_rng(0).normal(size=(500, 20))
    model = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(X, 5 * X[:, 13] + X.sum(axis=1))
    checked = dtbdd.check(model, timeout=0)
    assert checked.profile.timed_out and str(checked).startswith("PROFILE: the time ran out")
    assert checked.to_dict()["reason"].startswith("the time ran out")
    assert '<header class="unknown">' in dtbdd.to_html(checked)
    assert ranked_features(checked.profile)[0][0].endswith("13")
    assert not dtbdd.check(dtbdd.parse("[x < 1](0, 1)")).profile.timed_out


def test_a_profile_says_that_one_feature_ran_out_of_its_turn(monkeypatch):
    from dtbdd.properties import profile

    turns = profile._turns
    monkeypatch.setattr(profile, "_turns", lambda names, budget: turns(names[1:], budget))
    checked = dtbdd.check(dtbdd.parse("[x < 1](0, [y < 1](1, 2))"))
    assert "unknown" in [own.trend for own in checked.profile.features] and checked.profile.timed_out


def test_a_failed_property_says_what_happens():
    checked = dtbdd.check(dtbdd.parse("[tenure < 12](0.25, 0.5)"), monotone={"tenure": "down"})
    assert re.search(r"The label goes from 0.25 to 0.5 when tenure goes from \S+ to \S+\. Asked for: ", str(checked))


@given(st.lists(st.lists(st.sampled_from(["a" * 15, "b" * 7, "c"]), max_size=9).map("".join)), st.integers(12, 40))
def test_texts_that_differ_are_clipped_to_texts_that_differ(texts, most):
    assert len(set(clipped_apart(texts, most).values())) == len(set(texts))


def test_pictures_keep_long_names_apart_and_short_lists_whole():
    x, y, a, b = (f"the_average_balance_over_the_last_{k}_months_in_the_main_account" for k in (3, 6, 9, 12))
    old, new = dtbdd.parse(f"[{x} < 1]([{y} < 1]({a}, {b}), {b})"), dtbdd.parse(f"[{x} < 2]([{y} < 2]({a}, {b}), {b})")
    page = dtbdd.to_html(dtbdd.compare(old, new))
    shown = re.findall(">([^<]*months[^<]*|[^<]*…[^<]*)</text>", page[page.index('class="maps"') :])
    assert len(set(shown)) == 2
    assert len(set(re.findall(">(the_[^<]*)</text>", dtbdd.draw(old, "svg")))) == 4
    picture = dtbdd.draw(dtbdd.parse("[job in {self_employed, civil_servant, skilled_manual_worker}](a, b)"), "svg")
    assert "…" not in picture


def test_the_browser_would_notice_a_request_and_an_error(browser, tmp_path):
    (page := tmp_path / "faulty.html").write_text("<img src=absent.png><script>absent()</script>")
    browser.open(page)
    assert len(browser.requests) == 2
    assert browser.complaints


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text(browser, tmp_path, name):
    page = tmp_path / "report.html"
    page.write_text(dtbdd.to_html(dtbdd.diff(*odd_pair(name)), (name, name)), encoding="utf-8")
    open_cleanly(browser, page, width=340)
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    assert all(spell(name) in browser.text(part) for part in (".witness", ".paths", ".extent", ".scope"))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text_without_a_browser(name):
    left, right = odd_pair(name)
    pages = dtbdd.to_html(dtbdd.diff(left, right), (name, name)), replace(left, source=name)._repr_html_()
    for page in pages:
        assert type(page) is str  # `Markup` would escape whatever a caller adds to it.
        assert name not in page or html.escape(printable(name)) == name
        assert printable(name) in html.unescape(page)


def test_only_html_loads_the_template_engine():
    code = "import dtbdd, sys; t = dtbdd.parse('p(a, b)'); str(dtbdd.diff(t, t)); dtbdd.draw(t, 'svg')"
    subprocess.run([sys.executable, "-c", f"{code}; sys.exit('jinja2' in sys.modules)"], check=True)


def test_the_report_of_a_thousand_exported_trees_is_small(tmp_path):
    model = boosted(1000, rows=120)
    result = dtbdd.compare(model, exported(model, tmp_path / "model.onnx"))
    page = dtbdd.to_html(result)
    assert len(page.encode()) < 2_000_000
    assert all(words in page for words in ("1,000 trees", "one float32 step", "where the paths part", "single float"))
    check_plane(result)


@given(MODELS, MODELS)
def test_any_pair_has_a_report_with_a_true_map(left, right):
    result = dtbdd.compare(left, right)
    assert result.verdict.value.capitalize() in result._repr_html_()
    if result.witness:
        check_plane(result)


def test_every_kind_of_model_has_a_report():
    from sklearn import ensemble, tree

    (X, y), (_, many) = data(), data(classes=12)
    holes = np.where(X > 1.5, math.nan, X)
    forest = ensemble.RandomForestClassifier(3, max_depth=3, random_state=0)
    regressor = ensemble.GradientBoostingRegressor(n_estimators=3, random_state=0).fit(X, X[:, 0])
    pairs = [
        (boosted(3, 3), boosted(3, 3, seed=1), "all"),
        (boosted(3, 3), boosted(4, 3), "score"),
        (boosted(3), forest.fit(holes, y), "score"),
        (boosted(3), dtbdd.parse("majority([x0 < 0](0, 1), 0, 1)"), "all"),
        (regressor, dtbdd.parse("[x1 < 0](0.5, 1)"), "all"),
        (*(tree.DecisionTreeRegressor(max_depth=depth).fit(X, X[:, :2]) for depth in (2, 3)), "all"),
        (*(tree.DecisionTreeClassifier(max_depth=depth).fit(holes, many) for depth in (5, 20)), "all"),
    ]
    for left, right, on in pairs:
        result = dtbdd.compare(left, right, on)
        assert 'class="map"' in dtbdd.to_html(result)
        check_plane(result)


def test_a_row_between_two_float32_cells_is_mapped():
    from sklearn.tree import DecisionTreeClassifier

    x = float(np.float32(0.3))
    rows = np.array([[x - 2**-10, 0], [x + 2**-10, 0]])
    old, new = (DecisionTreeClassifier().fit(rows, labels) for labels in ([0, 1], [1, 0]))
    result = dtbdd.diff(old, new, [[x + 1e-10, 0]]).result
    assert locate(result.comparison.pair.cells, result.witness).tolist() == result.witness.point.tolist()


def test_one_hot_groups_and_missing_branches_are_mapped():
    domain = dtbdd.Domain(one_hot={"colour": ["red", "green", "blue"]})
    result = dtbdd.compare(dtbdd.parse("red(a, green(b, c))"), dtbdd.parse("blue(a, green(b, c))"), domain=domain)
    assert "colour = " in dtbdd.to_html(result)
    check_plane(result)
    left, right = (dtbdd.parse(f"p(sky{{sun: a, rain: {leaf}}}, sky{{sun: a, rain: a, snow: b}})") for leaf in "ab")
    assert "no branch" in dtbdd.to_html(dtbdd.compare(left, right))


def test_a_long_path_keeps_the_split_where_they_part():
    chain = "".join(f"[x{k} <= 0](a, " for k in range(60)) + "b" + ")" * 60
    page = dtbdd.to_html(dtbdd.compare(dtbdd.parse(chain), dtbdd.parse(chain.replace("x30 <=", "x30 <"))))
    assert re.findall(r'"parting"><div class="box"><bdi>(\w+)', page) == ["x30", "x30"]
    assert "more splits" in page


def test_an_unknown_verdict_and_a_pickled_result_have_reports():
    unknown = dtbdd.compare(boosted(20), boosted(20, seed=1), "score", tol=0.5, engine="search", timeout=0)
    assert ">Unknown</h1>" in dtbdd.to_html(unknown)
    copy = pickle.loads(pickle.dumps(dtbdd.compare(dtbdd.parse(LOAN), dtbdd.parse(STRICTER))))
    assert 'class="witness"' in dtbdd.to_html(copy)
    with pytest.raises(dtbdd.Error, match="compare, diff or check"):
        dtbdd.to_html("different")


def test_the_page_shows_a_rejected_input_and_the_gap_as_the_terminal_does():
    import pandas as pd
    import xgboost

    def constant(values):
        frame = pd.DataFrame({"c": pd.Categorical(values)})
        return xgboost.XGBRegressor(n_estimators=1, enable_categorical=True).fit(frame, [1] * len(values))

    found = dtbdd.diff(constant(["a", "b"]), constant(["a", "b", "z"]))
    text = html.unescape(re.sub("<.*?>", "", dtbdd.to_html(found)))
    assert "does not take c = z" in text and found.gap.summary in text


def test_bounds_are_plotted_only_after_a_search():
    assert bounds_html([]) == bounds_html([(0.1, 2, 2), (0.2, 2, 2)]) == ""
    assert "proved: 3<" in bounds_html([(0, 0, math.inf), (0.1, 1, 9), (0.5, 2, 3)])


def test_a_report_never_replaces_an_input(cli, loans, tmp_path):
    (domain := tmp_path / "domain.toml").write_text("missing = false")
    for target in loans[1], domain, tmp_path / "absent" / "report.html":
        assert cli("compare", *loans, "--domain", domain, "--html", target).code == 2
    assert (loans[1].read_text(), domain.read_text()) == (STRICTER, "missing = false")
