"""`verify`, and the checker on its own, accept only what `compare` would claim with the same options."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.tree import DecisionTreeClassifier

import dtbdd
from dtbdd.certificates import checker
from dtbdd.space.frame_types import RAISES_ON_INT64, peers_fact
from dtbdd.space.splits import Op, Split
from dtbdd.space.stages import Stage
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from tests.builders import additive
from tests.certificates.forging import certified, objection

STUMP = [Split(Op.LE, 0, 0.5), (-1.0,), (2.0,)]
MODEL = additive([STUMP, STUMP], link=Link("sigmoid"), classes=(0, 1), rule=LabelRule(0.0))
OPPOSITE = replace(MODEL, values=-MODEL.values)
SCALED = replace(MODEL, values=2 * MODEL.values)


@pytest.fixture(params=["verify", "checker"])
def accepts(request, cli, tmp_path, monkeypatch, capsys):
    """Whether the file c.json is accepted for two models under some options."""
    monkeypatch.chdir(tmp_path)

    def run(left, right, *options):
        dtbdd.save(left, "a.json")
        dtbdd.save(right, "b.json")
        words = ["c.json", "a.json", "b.json", *options]
        code = cli("verify", *words).code if request.param == "verify" else checker.main(words)
        assert code in (0, 1)
        return code == 0

    return run


def test_a_bound_on_the_gap_is_no_equivalence(accepts):
    dtbdd.max_gap(MODEL, OPPOSITE, certificate="c.json")
    assert not accepts(MODEL, OPPOSITE)
    assert not accepts(MODEL, OPPOSITE, "--tol", "9")
    assert not accepts(MODEL, OPPOSITE, "--tol", "7", "--on", "score")
    assert accepts(MODEL, OPPOSITE, "--tol", "9", "--on", "score")
    assert accepts(MODEL, OPPOSITE, "--any-claim")


def test_labels_alone_are_accepted_only_if_asked_for(accepts):
    assert dtbdd.compare(MODEL, SCALED, on="label", certificate="c.json")
    assert not accepts(MODEL, SCALED)
    assert not accepts(MODEL, SCALED, "--on", "label", "--cutoff", "0.9")
    assert accepts(MODEL, SCALED, "--on", "label")


def test_labels_at_a_cutoff_are_not_the_models_own(accepts):
    shifted = replace(MODEL, values=MODEL.values + 1.25)
    assert dtbdd.compare(MODEL, shifted, on="label", cutoff=0.9, certificate="c.json")
    assert not accepts(MODEL, shifted, "--on", "label")
    assert accepts(MODEL, shifted, "--on", "label", "--cutoff", "0.9")


def test_a_narrower_scope_is_accepted_only_if_asked_for(accepts):
    assert dtbdd.compare(MODEL, MODEL, domain=dtbdd.Domain(features={"x0": {"max": 0}}), certificate="c.json")
    assert not accepts(MODEL, MODEL)
    assert accepts(MODEL, MODEL, "--any-claim")


def test_a_property_is_no_equivalence(accepts):
    assert dtbdd.check(MODEL, monotone={"x0": "up"}, certificate="c.json")
    assert not accepts(MODEL, MODEL)
    assert accepts(MODEL, MODEL, "--any-claim")


def test_the_options_that_would_accept_it_do(cli, tmp_path):
    files = tmp_path / "c.json", tmp_path / "a.json", tmp_path / "b.json"
    dtbdd.max_gap(MODEL, OPPOSITE, certificate=files[0])
    dtbdd.save(MODEL, files[1])
    dtbdd.save(OPPOSITE, files[2])
    refused = cli("verify", *files, "--json").json
    assert refused["claims"][0]["statements"][0]["kind"] == "scores"
    assert cli("verify", *files, *refused["accepted_with"]).code == 0


def test_a_claim_about_neither_model_is_refused(tmp_path):
    document = certified(tmp_path, MODEL, MODEL)
    (claim,) = document["claims"]
    empty = {"kind": "scores", "of": [{"plus": 0}], "min": -1, "max": 1}
    forged = document | {"claims": [claim | {"statements": [empty], "proofs": [[{"weights": [[0, 1]]}]] * 2}]}
    assert "neither model" in objection(forged, MODEL, OPPOSITE)


def test_addends_that_change_the_function_are_refused(tmp_path):
    dtbdd.save(MODEL, tmp_path / "a.json")
    snapshot = json.loads((tmp_path / "a.json").read_text())
    snapshot["arithmetic"]["addends"] = (-np.array(snapshot["values"])).tolist()
    data = json.dumps(snapshot).encode()
    with pytest.raises(dtbdd.Error, match="addends"):
        dtbdd.load(data)
    with pytest.raises((checker.Refused, checker.Damaged), match="addends"):
        checker.Model(data, "float64")


def test_a_step_that_raises_on_integers_is_not_passed_over(accepts):
    raising = replace(MODEL, stages=(Stage("SimpleImputer", 0, (peers_fact([0], RAISES_ON_INT64),)),))
    assert dtbdd.compare(MODEL, raising, domain=dtbdd.Domain(dtype="float64"), certificate="c.json")
    assert not accepts(MODEL, raising)
    assert accepts(MODEL, raising, "--dtype", "float64")


def test_what_is_saved_beside_a_model_is_not_passed_over(accepts):
    saved = replace(MODEL, beside=(('["threshold"]', "0"),))
    dtbdd.max_gap(MODEL, saved, certificate="c.json")
    assert not accepts(MODEL, saved, "--on", "score", "--tol", "1")


def test_a_wrapper_and_its_graph_have_the_same_link(accepts):
    rows = np.arange(40.0)[:, None]
    model = CalibratedClassifierCV(DecisionTreeClassifier(max_depth=2), method="isotonic", cv=2)
    dtbdd.save(model.fit(rows, rows[:, 0] % 3 == 0), "model.onnx", certificate="c.json")
    assert accepts(model, "model.onnx", "--dtype", "float64")


def test_verify_holds_the_tolerance_to_the_libraries_rounding(cli, tmp_path):
    large = replace(additive([STUMP, STUMP]), arithmetic=Arithmetic(float32=True), base=np.array([1e6]))
    left, right, proof = tmp_path / "a.json", tmp_path / "b.json", tmp_path / "c.json"
    dtbdd.save(large, left)
    dtbdd.save(replace(large, arithmetic=Arithmetic()), right)
    dtbdd.max_gap(left, right, certificate=proof)
    assert [cli("verify", proof, left, right, "--tol", tol).code for tol in ("0.001", "1")] == [1, 0]


def test_a_step_that_only_widens_leaves_two_links_the_same(tmp_path):
    X = np.arange(40.0)[:, None]
    model = CalibratedClassifierCV(DecisionTreeClassifier(max_depth=2), method="temperature", ensemble=False)
    model.fit(X, X[:, 0] % 7 > 3)
    graph, certificate = tmp_path / "model.onnx", tmp_path / "c.json"
    dtbdd.save(model, graph)
    assert dtbdd.compare(model, graph, certificate=certificate)
    assert dtbdd.verify(certificate, model, graph)
