import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import dtbdd
from dtbdd.space.values import spell
from tests.report.models import LOAN, ODD_NAMES, boosted, odd_pair

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def elements(svg, name):
    return ElementTree.fromstring(svg).findall(f".//{{http://www.w3.org/2000/svg}}{name}")


def texts(svg):
    return [element.text.strip() for element in elements(svg, "text")]


def test_a_tree_in_the_terminal_folds_below_a_depth():
    assert dtbdd.draw(dtbdd.parse(LOAN), "text", depth=1).splitlines() == [
        "age <= 30",
        "├─ yes: … 3 leaves",
        "└─ no: … 2 leaves",
        "(4 splits, folded below depth 1)",
    ]


def test_a_bdd_in_the_terminal_spells_out_a_shared_node_once():
    lines = dtbdd.draw(dtbdd.from_formula("p & q | r & s"), "text", bdd=True).splitlines()
    assert lines[-2:] == ["└─ no: go to #1", "(BDD of 4 internal nodes)"]


def test_the_edges_of_a_bdd_name_values():
    tree = dtbdd.parse("[x < 1](a, [x <= 2.5](sky{sun: a, rain | snow: b, *: c}, a))")
    picture = dtbdd.draw(tree, "text", bdd=True)
    assert all(words in picture for words in ["< 1 or > 2.5: a", "[1, 2.5]: sky", "rain, snow: b", "any other: c"])


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text_in_svg_and_the_terminal(name):
    tree = odd_pair(name)[0]
    assert spell(name) in texts(dtbdd.draw(tree))
    for picture in dtbdd.draw(tree, "text"), dtbdd.draw(tree, "text", bdd=True), str(dtbdd.info(tree, timeout=0)):
        assert spell(name) in picture
        assert picture.replace("\n", "").isprintable()


@needs_graphviz
@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text_in_dot(name):
    tree = odd_pair(name)[0]
    done = subprocess.run(["dot", "-Tsvg"], input=dtbdd.draw(tree, "dot").encode(), capture_output=True, check=True)
    assert texts(done.stdout).count(spell(name)) == texts(dtbdd.draw(tree, bdd=True)).count(spell(name)) == 3


def test_boxes_never_overlap():
    boxes = [
        [float(box.get(key)) for key in ("x", "y", "width")] for box in elements(dtbdd.draw(boosted(9)), "rect")[1:]
    ]
    assert 20 < len(boxes) < 120
    for (x, y, width), (next_x, next_y, _) in itertools.pairwise(sorted(boxes, key=lambda box: box[1::-1])):
        assert next_y > y or next_x > x + width


def test_a_deep_tree_needs_no_recursion():
    tree = dtbdd.parse("".join(f"[x <= {k}](a, " for k in range(3000)) + "b" + ")" * 3000)
    assert "folded" in dtbdd.draw(tree, "text")
    assert len(elements(dtbdd.draw(tree, depth=1100), "rect")) == 2202


def test_the_command_needs_graphviz_only_for_a_bdd_as_svg(cli, tmp_path, monkeypatch):
    (path := tmp_path / "loan.dt").write_text(LOAN)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("draw", path, "-o", tmp_path / "tree.svg").code == 0
    assert "approve" in texts((tmp_path / "tree.svg").read_text())
    assert cli("draw", path, "--bdd", "-o", tmp_path / "bdd.dot").code == 0
    refused = cli("draw", path, "--bdd", "-o", tmp_path / "bdd.svg", "--json")
    assert refused.json["error"]["kind"] == "dependency"
    assert "Graphviz" in refused.err


def test_the_command_refuses_what_makes_no_sense(cli, tmp_path):
    (path := tmp_path / "loan.dt").write_text(LOAN)
    for arguments in ["-o", tmp_path / "x.png"], ["-o", path, "--format", "dot"], ["--tree", 1], ["--depth", -1]:
        assert cli("draw", path, *arguments, "--json").json["error"]["kind"] == "usage"
    assert path.read_text() == LOAN


def test_models_display_themselves():
    assert "<svg" in dtbdd.parse("true")._repr_html_()
    assert "majority of" in dtbdd.parse("majority(p(a, b), a, b)")._repr_html_()
    assert "25 more trees" in dtbdd.load(boosted(10, classes=3))._repr_html_()
