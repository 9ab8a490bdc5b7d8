"""The same promises for the release that `record_pipelines.py` recorded."""

import io
import json
import pickle
import pkgutil

import onnxruntime
import pandas as pd
import pytest

import dtbdd
from tests.release import pipelines_surface, surface
from tests.release.pipelines_surface import STORED
from tests.release.promises import assert_takes_the_same_calls, assert_takes_the_same_flags

RELEASE = json.loads((STORED / "expected.json").read_text())
NEW_STEPS = {"verify graph.cert pipeline.json graph.json": " --dtype float64"}  # As in CHANGELOG.md.


@pytest.fixture
def folder(tmp_path, monkeypatch):
    pipelines_surface.prepare(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_names_and_parameters():
    for name, parameters in RELEASE["exports"].items():
        assert name in surface.exports()
        assert_takes_the_same_calls(parameters, surface.parameters(pkgutil.resolve_name(name)))


def test_members_of_returned_objects():
    for name, item in pipelines_surface.returned().items():
        members = surface.members(item)
        for member, parameters in RELEASE["members"][name].items():
            assert member in members, name
            assert_takes_the_same_calls(parameters, members[member])


def test_commands_and_flags():
    options = surface.options()
    for command, flags in RELEASE["options"].items():
        assert_takes_the_same_flags(flags, options[command])


@pytest.mark.parametrize("line", RELEASE["outcomes"])
def test_exit_codes_and_json_keys(line, folder):
    old, new = RELEASE["outcomes"][line], surface.outcome(line + NEW_STEPS.get(line, ""))
    assert (new["codes"], new["words"]) == (old["codes"], old["words"])
    assert set(old["keys"]) - set(new["keys"]) == set()


@pytest.mark.parametrize("name", RELEASE["models"])
def test_snapshots_and_pickles_of_models(name):
    expected, snapshot = RELEASE["models"][name], dtbdd.load(STORED / f"{name}.json")
    unpickled = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    for model in snapshot, unpickled, pickle.loads(pickle.dumps(unpickled)):
        assert surface.behaviour(model, expected["rows"]) == expected["gives"]
        assert dtbdd.compare(model, snapshot)


def test_a_new_pickle_names_none_of_our_classes():
    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(f"{module}.{name}")
            return super().find_class(module, name)

    named = []
    Watching(io.BytesIO(pickle.dumps(dtbdd.load(STORED / "counters.json")))).load()
    assert named == ["dtbdd.trees.model.from_snapshot"]


def test_the_certificate_of_a_property():
    assert dtbdd.verify(STORED / "monotone.cert", *[STORED / "monotone.json"] * 2, any_claim=True)


def test_the_written_graph():
    expected = RELEASE["models"]["pipeline"]
    rows = pd.DataFrame(expected["rows"])
    label, _ = onnxruntime.InferenceSession(STORED / "graph.onnx").run(None, {c: rows[[c]].to_numpy() for c in rows})
    assert label.tolist() == dtbdd.load(STORED / "graph.onnx").predict(rows).tolist() == expected["gives"]["predict"]


def test_the_drafted_domain(folder):
    assert surface.run("check monotone.json --monotone income=up --domain domain.toml")[0] == 0
