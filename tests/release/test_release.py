"""Programs written against release 0.1.0 keep working, and the files that it stored open. See record.py."""

import io
import json
import pickle
import pkgutil
import tomllib

import pytest

import dtbdd
from tests.release import surface
from tests.release.promises import assert_takes_the_same_calls, assert_takes_the_same_flags
from tests.release.surface import STORED

RELEASE = json.loads((STORED / "expected.json").read_text())


def unpickled(name):
    return pickle.loads((STORED / f"{name}.pickle").read_bytes())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    surface.prepare(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def returned():
    return surface.returned()


@pytest.mark.parametrize("name", RELEASE["exports"])
def test_names_and_parameters(name):
    assert name in surface.exports()
    assert_takes_the_same_calls(RELEASE["exports"][name], surface.parameters(pkgutil.resolve_name(name)))


def test_criteria_and_extras():
    assert set(RELEASE["criteria"]) <= set(dtbdd.learn.CRITERIA)
    assert set(RELEASE["extras"]) <= set(surface.PROJECT["optional-dependencies"])


@pytest.mark.parametrize("name", RELEASE["members"])
def test_members_of_returned_objects(name, returned):
    members = surface.members(returned[name])
    for member, parameters in RELEASE["members"][name].items():
        assert member in members
        assert_takes_the_same_calls(parameters, members[member])


@pytest.mark.parametrize("command", RELEASE["options"])
def test_commands_and_flags(command):
    assert_takes_the_same_flags(RELEASE["options"][command], surface.options()[command])


@pytest.mark.parametrize("line", RELEASE["outcomes"])
def test_exit_codes_and_json_keys(line, folder):
    old, new = RELEASE["outcomes"][line], surface.outcome(line)
    assert (new["codes"], new["words"]) == (old["codes"], old["words"])
    no_causes = ".causes[]" not in new["keys"] and "--match position" in line  # These models share no tree.
    assert {key for key in old["keys"] if not (no_causes and key.startswith(".causes[]"))} <= set(new["keys"])


def test_ctrl_c_exits_with_130(folder):
    class Interrupted(io.StringIO):
        def write(self, text):
            raise KeyboardInterrupt

    assert surface.run("compare t.dt u.dt", Interrupted())[0] == 130


@pytest.mark.parametrize("name", RELEASE["models"])
def test_snapshots_and_pickles_of_models(name, tmp_path):
    expected, snapshot = RELEASE["models"][name], dtbdd.load(STORED / f"{name}.json")
    by_path = dtbdd.load(STORED / f"{name}.pickle", trust_pickle=True)
    for model in snapshot, by_path, unpickled(name), unpickled(f"{name}-used"):
        assert surface.behaviour(model, expected["rows"]) == expected["gives"]
        dtbdd.save(model, tmp_path / "again.json")
        assert dtbdd.compare(model, snapshot) and dtbdd.compare(tmp_path / "again.json", snapshot)


def test_a_used_tree_still_equals_a_new_one():
    assert len({unpickled("tree-used"), unpickled("tree"), dtbdd.parse(str(unpickled("tree")))}) == 1


@pytest.mark.parametrize("name", RELEASE["estimators"])
def test_pickles_of_estimators(name):
    expected, estimator = RELEASE["estimators"][name], unpickled(name)
    assert type(estimator) is getattr(dtbdd.learn, name)
    assert surface.behaviour(estimator, expected["rows"]) == expected["gives"]
    assert dtbdd.compare(estimator, estimator.tree_)
    assert estimator.get_params()["max_depth"] == 3
    assert estimator.fit([[0], [1]] * 4, [0, 1] * 4).predict([[0], [1]]).tolist() == [0, 1]


def test_the_pickle_of_an_estimator_with_a_function_as_its_criterion():
    assert unpickled("criterion").criterion is dtbdd.learn.criteria.twoing


def test_domains(folder):
    domain = unpickled("domain")
    assert domain == dtbdd.Domain(**tomllib.loads((STORED / "domain.toml").read_text()))
    rest = "[colour in {red, green}](north(south(no, yes), south(yes, no)), no)"
    (folder / "a.dt").write_text(f"[age <= 20](no, {rest})")
    (folder / "b.dt").write_text("[age < 21](no, yes)")
    assert dtbdd.compare("a.dt", "b.dt", domain=domain)
    assert [surface.run(f"compare a.dt b.dt {flag}")[0] for flag in ("--domain domain.toml", "")] == [0, 1]


def test_proofs_and_the_notation():
    t, u, v = (dtbdd.parse(surface.INPUTS[name]) for name in ("t.dt", "u.dt", "v.dt"))
    assert dtbdd.verify(STORED / "swap.proof", t, u) and not dtbdd.verify(STORED / "swap.proof", t, v)
    assert dtbdd.compare(STORED / "vote.dt", STORED / "vote.json")
