"""Options mean the same on every command and function."""

import gzip
import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.errors import UsageError

X, Y = np.arange(8.0)[:, None], [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.dt").write_text("p(q(true, false), false)")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(dtbdd.load("a.dt")))
    (tmp_path / "fitted.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit(X, Y)))
    return tmp_path


@pytest.mark.parametrize(("command", "name"), [("simplify", "d.json"), ("dedupe", "d.jsonl"), ("draw", "d.txt")])
def test_no_output_replaces_the_domain_file(cli, folder, command, name):
    (folder / name).write_text("missing = false")
    finished = cli(command, "a.dt", "--domain", name, "-o", name)
    assert finished.code == 2 and "replace an input" in finished.err
    assert (folder / name).read_text() == "missing = false"


@pytest.mark.parametrize(
    "call",
    [
        lambda **trust: dtbdd.rules("fitted.pkl", **trust),
        lambda **trust: dtbdd.audit("fitted.pkl", X, Y, **trust),
        lambda **trust: dtbdd.save("fitted.pkl", "fitted.json", **trust),
        lambda **trust: dtbdd.simplify("fitted.pkl", as_estimator=True, **trust).predict(X),
        lambda **trust: dtbdd.verify(dtbdd.prove("a.pkl", "a.dt", **trust), "a.pkl", "a.dt", **trust),
        lambda **trust: dtbdd.to_formula("a.pkl", **trust),
        lambda **trust: dtbdd.to_pyeda("a.pkl", **trust),
        lambda **trust: dtbdd.to_bdd("a.pkl", **trust),
    ],
)
def test_a_function_that_asks_for_trust_takes_it(folder, call):
    with pytest.raises(UsageError, match="trust_pickle=True"):
        call()
    call(trust_pickle=True)


@pytest.mark.parametrize("name", ["out.formula", "out.jsonl", "out.toml"])
def test_a_snapshot_never_takes_the_name_of_another_format(folder, name):
    with pytest.raises(UsageError, match="writes models as"):
        dtbdd.save("a.dt", name)


def test_any_text_named_gz_is_packed(cli, folder):
    assert cli("prove", "a.dt", "a.dt", "-o", "proof.gz").code == 0
    assert b"dtbdd-proof" in gzip.decompress((folder / "proof.gz").read_bytes())
    assert cli("verify", "proof.gz", "a.dt", "a.dt").code == 0


@pytest.mark.parametrize("option", [{"nominal": "x0"}, {"nominal": 0}, {"holdout": None}, {"random_state": "x"}])
def test_a_bad_learning_option_is_named(option):
    with pytest.raises(UsageError, match=f"^{next(iter(option))} (is|takes)"):
        dtbdd.compare_criteria(X, Y, **option)
