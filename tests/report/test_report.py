import html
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
from dtbdd.report.plane import locate, plane_through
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
