"""Certificates of `check`: the model stands on both sides."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import NoCertificateError, UnsupportedError
from dtbdd.space.splits import Op, Split
from ensembles.links import LabelRule, Link
from tests.builders import additive
from tests.certificates.forging import objection
from tests.certificates.test_completeness import FEW
from tests.properties import brute

STEP = [Split(Op.LE, 0, 0.5), (0.0,), (2.0,)]
DIP = [Split(Op.LE, 0, 0.5), (0.0,), Split(Op.LE, 1, 2.0), (-1.0,), (1.0,)]
MODEL = additive([STEP, DIP], link=Link("sigmoid"), classes=("no", "yes"), rule=LabelRule(0.5))
ROWS = np.array([[0, 1, 0], [0.1, 3, 1], [4, 1, 2], [5, 3, 0], [np.nan, 1, 0]])


def claim_of(path, model, **asked):
    assert dtbdd.check(model, certificate=path, **asked)
    confirmed = dtbdd.verify(path, model, model, any_claim=True)
    assert confirmed
    return "\n".join(confirmed.claim)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"ignores": "x2"}, """the left model's "x2", the right model's "x2": any finite float32"""),
        ({"monotone": {"x0": "up"}}, """the left model's "x0": at most the right model's "x0\""""),
        ({"monotone": {"x0": "up"}, "cutoff": 0.6, "margin": 0.05}, "a rule of this claim"),
        ({"within": (0.4, 0.96)}, "left[0] is at most 3.0"),
        ({"stable": 0.25, "data": np.c_[np.arange(1.0, 9), np.arange(8), np.zeros(8)]}, '"no" -> never'),
        ({"ignores": "x1", "data": ROWS[:2], "near": 0.0}, '"x0": any float32 from -3.4028234663852886e+38 to 0.5'),
    ],
)
def test_each_property(asked, words, tmp_path):
    assert words in claim_of(tmp_path / "c", MODEL, **asked)


def test_the_order_is_checked(tmp_path):
    claim_of(tmp_path / "c", MODEL, monotone={"x0": "up"})
    assert dtbdd.verify(tmp_path / "c", MODEL, MODEL, domain=dtbdd.Domain(missing=False), any_claim=True)
    document = json.loads((tmp_path / "c").read_text())
    (claim,) = document["claims"]
    for forged in claim | {"rising": claim["rising"][::-1]}, claim | {"rising": []}, claim | {"rising": [1, 3]}:
        assert objection(document | {"claims": [forged]}, MODEL, MODEL)
    listed = [own | {"values": [0.25]} if None in (own["left"], own["right"]) else own for own in claim["inputs"]]
    assert "no common order" in objection(document | {"claims": [claim | {"inputs": listed}]}, MODEL, MODEL)
    assert objection(document, *[replace(MODEL, values=-MODEL.values)] * 2)


def test_what_holds_is_certified_or_refused_by_name(tmp_path):
    asking = [
        {"ignores": "x"},
        {"ignores": ["y", "colour"], "on": "label"},
        {"within": (-3, 6)},
        {"within": (0.1, None)},
    ]
    asking += [{"monotone": {"x": "up"}}, {"monotone": {"y": "down"}, "tol": 1.0}, {"ignores": "x", "tol": 2.0}]

    @FEW
    @given(brute.models, brute.domains, st.sampled_from(asking))
    def check(model, domain, asked):
        try:
            holds = dtbdd.check(model, domain=domain, **asked).verdict == "holds"
        except (UnsupportedError, ValueError):
            return
        try:
            assert not holds or claim_of(tmp_path / "c", model, domain=domain, **asked)
        except NoCertificateError as error:
            assert model.link.folds if hasattr(model, "link") and "link" not in str(error) else "checker" in str(error)

    check()


def test_the_command(tmp_path, cli):
    dtbdd.save(MODEL, model := tmp_path / "model.json")
    assert cli("check", model, "--ignores", "x2", "--within", "0:1", "--certificate", tmp_path / "c").code == 0
    assert cli("verify", tmp_path / "c", model, model).out.count("On every input") == 2
    failed = cli("check", model, "--ignores", "x0", "--certificate", tmp_path / "d")
    assert failed.code == 1 and "no certificate" in failed.err
    assert cli("check", model, "--certificate", tmp_path / "d").code == 3 and not (tmp_path / "d").exists()
