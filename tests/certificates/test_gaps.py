"""Certificates of the upper bound of `max_gap` and `diff`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import dtbdd
from dtbdd.errors import NoCertificateError
from ensembles.links import Link
from tests.certificates.forging import objection
from tests.certificates.test_completeness import FEW, rounded, sums
from tests.ensembles.sums.models import pairs


def bounds(path):
    claims = json.loads(path.read_text())["claims"]
    return {statement["max"] for claim in claims for statement in claim["statements"] if statement["kind"] == "scores"}


def test_the_exact_gap_is_certified(tmp_path):
    @FEW
    @given(pairs(labels=False))
    def check(pair):
        a, b = pair[0], replace(pair[1], link=Link())
        gap = dtbdd.max_gap(a, b, certificate=tmp_path / "c")
        assert bounds(tmp_path / "c") == {gap.upper} and dtbdd.verify(tmp_path / "c", a, b, any_claim=True)

    check()


def test_a_search_writes_prices_and_no_smaller_bound_follows_from_them(tmp_path):
    a, b = sums(0, count=12), sums(1, count=12)
    gap = dtbdd.max_gap(a, b, certificate=tmp_path / "c")
    document = json.loads((tmp_path / "c").read_text())
    (claim,) = document["claims"]
    assert any(isinstance(step, dict) and step.get("prices") for proof in claim["proofs"] for step in proof)
    lower = claim["statements"][0] | {"min": -gap.lower * (1 - 1e-12), "max": gap.lower * (1 - 1e-12)}
    assert not objection(document, a, b)
    assert "not closed" in objection(document | {"claims": [claim | {"statements": [lower]}]}, a, b)


def test_near_rows_each_window_is_a_claim(tmp_path):
    a, b, rows = sums(0), sums(1), np.array([[0, 1, 0], [0.1, 3, 1], [np.nan, 1, 2], [0, 1, 0]])
    gap = dtbdd.max_gap(a, b, near=rows, radius=0.0, certificate=tmp_path / "c")
    assert gap.upper < dtbdd.max_gap(a, b).upper and bounds(tmp_path / "c") == {gap.upper}
    assert str(dtbdd.verify(tmp_path / "c", a, b, any_claim=True)).count("On every input") == 3


def test_diff(tmp_path, cli):
    path, (a, b, copy) = tmp_path / "c", (tmp_path / name for name in ("a.json", "b.json", "copy.json"))
    dtbdd.save(sums(0), a), dtbdd.save(sums(1), b), dtbdd.save(rounded(sums(0)), copy)
    found = cli("diff", a, b, "--certificate", path, "--json")
    assert found.code == 0 and bounds(path) == {found.json["gap"]["upper"]}
    assert cli("verify", path, a, b, "--any-claim").code == 0
    refused = cli("verify", path, a, b, "--json")
    assert refused.code == 1 and cli("verify", path, a, b, *refused.json["accepted_with"]).code == 0
    found = dtbdd.diff(a, copy, certificate=path)
    assert bounds(path) == {found.gap.upper, found.result.tol} and dtbdd.verify(path, a, copy)


def test_diff_without_a_bound_says_so(tmp_path, cli):
    (tmp_path / "a.dt").write_text("p(a, b)"), (tmp_path / "b.dt").write_text("q(a, b)")
    done = cli("diff", tmp_path / "a.dt", tmp_path / "b.dt", "--certificate", tmp_path / "c")
    assert done.code == 3 and "no certificate" in done.err and done.out.startswith("DIFFERENT")
    with pytest.raises(NoCertificateError, match="different links") as raised:
        dtbdd.diff(sums(0), sums(0, link=Link("exp")), certificate=tmp_path / "c")
    assert raised.value.result.gap.upper > 0 and not (tmp_path / "c").exists()
