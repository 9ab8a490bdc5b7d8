"""Every row of the table of formats works, and the folder has no circle of imports."""

import ast
import graphlib
import importlib
import pickle
from pathlib import Path

import lightgbm
import pytest
import xgboost

import dtbdd
from dtbdd.formats import table
from dtbdd.formats.real_library import replay
from dtbdd.formats.source import Source
from dtbdd.formats.table import FORMATS, Format, identify, part
from tests.formats.edges import training_data


@pytest.mark.parametrize("known", FORMATS, ids=lambda known: known.name)
def test_every_part_is_there(known):
    assert all(callable(part(name)) for name in (known.recognise, known.read, known.unwrap, known.write) if name)
    if known.runtime:
        runtime = part(known.runtime)
        assert runtime.PACKAGE and callable(runtime.start) and importlib.import_module(runtime.MODULE).__version__
        with pytest.raises(dtbdd.Error, match=f"unknown binary format; .*{known.name}"):
            dtbdd.load(b"\x89PNG\0\0")


@pytest.mark.parametrize("known", [known for known in FORMATS if known.write], ids=lambda known: known.name)
def test_what_is_written_is_recognised(known, tmp_path):
    dtbdd.save(dtbdd.parse("p(yes, no)"), path := tmp_path / f"model{known.extension}")
    assert identify(Source.of(path))[0] is known


def test_a_row_can_take_a_folder(tmp_path, monkeypatch):
    (tmp_path / "inner").write_text("p(yes, no)")
    with pytest.raises(dtbdd.Error, match="directory"):
        dtbdd.load(tmp_path)
    parts = {"is": lambda source: source.path == tmp_path, "open": lambda source: Source.of(source.path / "inner")}
    monkeypatch.setattr(table, "FORMATS", (Format("folder", "is", unwrap="open"), *FORMATS))
    monkeypatch.setattr(table, "part", lambda name: parts.get(name) or part(name))
    assert dtbdd.load(tmp_path).size == 1


def test_no_imports_go_in_a_circle():
    root, needs = Path(table.__file__).parent, {}
    for path in root.rglob("*.py"):
        module = ".".join(("dtbdd.formats", *path.relative_to(root).with_suffix("").parts)).removesuffix(".__init__")
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        needs[module] = [(node.module, f"{node.module}.{alias.name}") for node in imports for alias in node.names]
    graph = {module: {whole if whole in needs else home for home, whole in pairs} for module, pairs in needs.items()}
    named = (name for known in FORMATS for name in known[1:-1] if name)
    graph[table.__name__] |= {f"dtbdd.formats.{name.partition(':')[0]}" for name in named}
    assert table.__name__ in graphlib.TopologicalSorter(graph).static_order()


def test_early_stopping_is_data_and_survives_a_snapshot(tmp_path):
    X, y = training_data()
    estimator = xgboost.XGBRegressor(n_estimators=4, max_depth=2, n_jobs=1).fit(X, y)
    estimator.get_booster().best_iteration = 1
    estimator.save_model(path := tmp_path / "model.json")
    model, whole = dtbdd.load(path), dtbdd.load(path, all_rounds=True)
    assert model.stopped_early and not whole.stopped_early
    vars(model)["notes"] = ()
    assert "theirs" in replay(path, model, X[:1].tolist())[0]
    assert [cause.remedy for cause in dtbdd.compare(model, whole).causes] == ["--all-rounds"]
    dtbdd.save(model, tmp_path / "snapshot.json")
    stored = dtbdd.load(tmp_path / "snapshot.json")
    assert stored.stopped_early and stored.any_class


def test_the_release_tells_of_early_stopping_in_a_note(tmp_path):
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(*training_data()), 4)
    booster.best_iteration = 2
    model = dtbdd.load(booster)
    assert vars(model).pop("stopped_early")
    dtbdd.save(model, tmp_path / "model.json")
    assert "stopped_early" not in (tmp_path / "model.json").read_text()
    del vars(model.schema)["lookup"]
    assert dtbdd.load(tmp_path / "model.json").stopped_early
    assert dtbdd.load(pickle.loads(pickle.dumps(model))).stopped_early
