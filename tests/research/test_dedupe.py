import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtbdd
from dtbdd.checkers.fingerprints import Weights
from dtbdd.errors import ScopeError, UsageError
from tests.reduce import oracle


def nested(feature, true, false, relation="==", reference="true", **more):
    children = (child if isinstance(child, dict) else {"prediction": child, "name": "y"} for child in (true, false))
    test = {"feature": feature, "relation": relation, "reference": reference}
    return {**test, **dict(zip(("true", "false"), children, strict=True)), **more}


FARM = [
    nested(0, nested(3, 1, 0), nested(3, 1, 0)),
    nested(0, 1, 0),
    nested(3, 1, 0),
    nested(0, nested(3, 1, 0), 0),
    nested(3, nested(0, 1, 0), 0),
    {"prediction": 0},
]
CLASSES = [[0, 2], [1], [3, 4], [5]]
LINES = "".join(json.dumps(tree) + "\n" for tree in FARM)


def by_table(trees):
    nan = all(f.missing for tree in trees for f in tree.schema.features if f.name == "x")
    classes = {}
    for index, tree in enumerate(trees):
        classes.setdefault(oracle.table(tree, nan).tobytes(), []).append(index)
    return list(classes.values())


@given(st.lists(oracle.trees(depth=2), min_size=1, max_size=12))
def test_classes_are_those_of_truth_tables(trees):
    trees += [dtbdd.simplify(tree) for tree in trees]
    found = dtbdd.dedupe(trees)
    assert found.classes == by_table(trees)
    assert found.smallest == [min(members, key=lambda index: trees[index].size) for members in found]
    assert found.representatives == [trees[index] for index in found.smallest]


def test_colliding_fingerprints_merge_nothing(monkeypatch):
    monkeypatch.setattr(Weights, "fingerprints", lambda self, trees, values: np.zeros(len(trees.roots), np.uint64))
    assert dtbdd.dedupe(FARM).classes == CLASSES


def test_multiway_splits_without_a_default():
    texts = ["c{a: p(1, 0), b: 0}", "p(c{a: 1, b: 0}, 0)", "c{a: p(1, 0)}", "c{a: p(1, 0), *: 0}"]
    assert dtbdd.dedupe(map(dtbdd.parse, texts)).classes == [[0, 1, 3], [2]]


def test_fitted_trees_by_labels_or_scores():
    X = np.arange(4.0)[:, None]
    fitted = [DecisionTreeClassifier(max_depth=1).fit(X, y) for y in ([0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 1, 2])]
    assert dtbdd.dedupe(fitted).classes == dtbdd.dedupe(fitted, on="score").classes == [[0, 1], [2]]
    assert dtbdd.dedupe(fitted, on="label").classes == [[0, 1, 2]]
    regressors = [DecisionTreeRegressor().fit(X, [0, 0, top, top]) for top in (1, np.nextafter(1, 2), 1)]
    assert dtbdd.dedupe(regressors).classes == [[0, 2], [1]]
    with pytest.raises(ScopeError, match="classifiers and regressors"):
        dtbdd.dedupe(fitted + regressors)
    with pytest.raises(ScopeError, match="labels"):
        dtbdd.dedupe(regressors, on="label")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.txt", ("\ufeff\n" + LINES + "\n").replace("\n", "\r\n").encode()),
        ("a.jsonl", LINES.encode("utf-16")),
        ("a.json", LINES.encode("utf-16-be")),
        ("a.json", json.dumps(FARM, indent=1).encode("utf-16")),
        ("a.json", json.dumps(FARM, indent=1).encode()),
        ("a.jsonl", LINES.replace(json.dumps(FARM[1]) + "\n", '"x0(1, 0)"\n', 1).encode()),
    ],
    ids=["lines", "gzip", "windows", "utf-16", "utf-16 unmarked", "utf-16 list", "list", "notation"],
)
def test_files(cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    answer = cli("dedupe", tmp_path / name, "--json", "-o", tmp_path / "out.jsonl").json
    assert (answer["trees"], answer["distinct"], answer["classes"]) == (6, 4, CLASSES)
    assert answer["smallest"] == [2, 1, 3, 5]
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0]) == FARM[2]


@pytest.mark.parametrize("output", ["out", "out.jsonl.gz"])
def test_folders(cli, tmp_path, output):
    folder = tmp_path / "trees"
    folder.mkdir()
    (folder / ".hidden").write_text("(")
    (folder / "t2.dt").write_text("x3(x1(1, 1), 0)")
    (folder / "t10.json").write_text(json.dumps(FARM[2]))
    (folder / "t11.dt").write_text("x3(0, 1)")
    done = cli("dedupe", folder, "-o", tmp_path / output)
    assert "3 trees, 2 distinct" in done.out and "t10.json" in done.out
    assert dtbdd.dedupe([folder, tmp_path / output]).classes == [[0, 1, 3], [2, 4]]
    assert "not empty" in cli("dedupe", folder, "-o", folder).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"feature": 1', "line 2, column 14: damaged JSON"),
        ("17", "line 2: not a TreeFARMS"),
        ('{"feature": 1, "relation": "==", "reference": "true", "true": {"prediction": 1}}', 'nor "false"'),
        (json.dumps(nested(-1, 1, 0)), 'line 2: "feature" is -1'),
        (json.dumps(nested(1, 1, 0, "!=")), "the relation '!='"),
        (json.dumps(nested(1, 1, 0, ">=", "red")), "is a word"),
        (json.dumps(nested(1, 1, 0, ">=", float("nan"))), "not a finite number"),
        (json.dumps(nested(1, None, 0)), "None is not"),
        (json.dumps(nested(1, [1], 0)), "a single value"),
        (json.dumps(nested(1, 1, 0) | {"true": "prediction"}), "not an object"),
        (json.dumps(nested(0, 1, 0, name="age")), "has no name in another"),
        ('"majority(0, 1)"', "single trees"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_lines_are_named(cli, tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_text(json.dumps(FARM[1]) + "\n" + line + "\n")
    done = cli("dedupe", tmp_path / "a.jsonl")
    assert done.code == 2 and "a.jsonl: " in done.err and cause in done.err


def test_nothing_to_group(cli, tmp_path):
    assert "no files" in cli("dedupe", tmp_path).err
    assert "no such file" in cli("dedupe", tmp_path / "gone").err
    with pytest.raises(UsageError):
        dtbdd.dedupe([])


def test_one_gosdt_tree_is_a_model(tmp_path):
    colour = nested(1, "yes", "no", "==", "red", name="colour")
    (tmp_path / "a.json").write_text(json.dumps([nested(0, colour, "no", ">=", 2.5, name="age")]))
    assert str(dtbdd.load(tmp_path / "a.json")) == "[age >= 2.5]([colour in {red}](yes, no), no)"
    assert str(dtbdd.load(FARM[3])) == "x0(x3(1, 0), 0)"
    (tmp_path / "a.json").write_text(json.dumps(FARM))
    with pytest.raises(dtbdd.Error, match="dedupe"):
        dtbdd.load(tmp_path / "a.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_json_list_of_strings_in_the_notation(tmp_path, encoding):
    (path := tmp_path / "trees.json").write_text('["p(a, b)", "p(a, p(a, b))", "[x <= 1](a, b)"]', encoding)
    assert dtbdd.dedupe(path).to_dict()["distinct"] == 2
