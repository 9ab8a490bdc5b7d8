"""Every "equivalent" gets a certificate, and the checker confirms it."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dtbdd
from dtbdd import testing
from dtbdd.errors import NoCertificateError
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from ensembles.links import LabelRule, Link
from ensembles.steps import Step
from tests.builders import additive
from tests.certificates.forging import certified
from tests.ensembles.engines.cases import cases
from tests.ensembles.engines.common import regrouped_votes
from tests.ensembles.sums.models import pairs, random_tree

FEW = settings(max_examples=settings().max_examples // 4)
DOMAINS = [
    None,
    dtbdd.Domain(missing=False, infinite=True),
    dtbdd.Domain(dtype="float64", features={"x0": {"min": 0.5, "max": 2}, "x1": {"decimals": 1}}),
    dtbdd.Domain(dtype="float32", features={"x0": {"decimals": 2}, "x1": {"integer": True}, "x2": {"values": [0, 2]}}),
    dtbdd.Domain(one_hot={"group": ["x0", "x1"]}),
]


def assert_certified(path, a, b, **options):
    """Returns the lines of the claim, or None if the models are not equivalent."""
    path.unlink(missing_ok=True)
    if dtbdd.compare(a, b, certificate=path, **options).verdict != "equivalent":
        assert not path.exists()
        return None
    asked = {"on": "all"} | options if "margin" not in options else None
    confirmed = dtbdd.verify(path, a, b, **asked or {"any_claim": True})
    assert confirmed, confirmed.reason
    return "\n".join(confirmed.claim)


@pytest.mark.parametrize("members", [1, 5])
def test_trees_and_votes(members, tmp_path):
    @FEW
    @given(cases(members))
    def check(case):
        assert assert_certified(tmp_path / "c", case.left, case.right, domain=case.domain) or not case.made_equal

    check()


def test_sums_in_other_shapes(tmp_path):
    @FEW
    @given(testing.equivalent_pairs("mixed", models="sums"))
    def check(pair):
        assert assert_certified(tmp_path / "c", *pair)

    check()


@pytest.mark.parametrize("labels", [False, True])
def test_sums_with_tolerances_and_domains(labels, tmp_path):
    @FEW
    @given(pairs(labels), st.sampled_from([None, None, 0.01, 1.0]), st.sampled_from(DOMAINS), st.booleans())
    def check(pair, tol, domain, alone):
        if pair[0].link == pair[1].link:
            on = "label" if labels and alone else "all"
            assert_certified(tmp_path / "c", *pair, tol=tol, domain=domain, on=on)

    check()


def test_a_regrouped_vote_is_one_box_of_small_groups(tmp_path):
    a, b = map(dtbdd.parse, regrouped_votes(9))
    (claim,) = certified(tmp_path, a, b)["claims"]
    assert [len(proof) for proof in claim["proofs"]] == [1, 1] and dtbdd.verify(tmp_path / "c.json", a, b)
    assert max(map(len, claim["groupings"][-1])) == 4


def sums(seed, width=1, count=4, **fields):
    generator = random.Random(seed)
    trees = [random_tree(generator, lambda: (generator.uniform(-1, 1),), 3) for _ in range(count * width)]
    return additive(trees, [at % width for at in range(len(trees))], width, **fields)


def rounded(model):
    return replace(model, values=model.values.astype(np.float32))


@pytest.mark.parametrize("change", [replace, rounded, lambda model: replace(model, scale=3.0)])
def test_many_classes_take_proofs_in_proportion(change, tmp_path):
    a = sums(0, 12, 2, classes=tuple(range(12)), rule=LabelRule())
    (claim,) = certified(tmp_path, a, change(a), on="label")["claims"]
    assert [len(proof) for proof in claim["proofs"]] == [1] * 24 * len(claim["statements"])
    assert dtbdd.verify(tmp_path / "c.json", a, change(a), on="label")


def test_labels_of_many_classes_whose_scores_do_not_pair_up(tmp_path):
    a = sums(0, 4, 1, link=Link("softmax"), classes=tuple("abcd"), rule=LabelRule())
    assert assert_certified(tmp_path / "c", a, replace(a, link=Link("argmax")), on="label")


def test_a_common_offset_under_softmax(tmp_path):
    a = sums(1, 3, link=Link("softmax"))
    assert "left[0] - left[1] - right[0] + right[1]" in assert_certified(tmp_path / "c", a, replace(a, base=a.base + 2))


@pytest.mark.parametrize("options", [{"cutoff": 0.3}, {"cutoff": (0.3, 0.32), "margin": 0.1, "on": "label"}])
def test_the_users_cutoff_is_printed_as_a_rule_of_the_claim(options, tmp_path):
    a = sums(2, link=Link("sigmoid"))
    assert "a rule of this claim" in assert_certified(tmp_path / "c", a, rounded(a), **options)


def calibrated(slopes):
    steps = [(Step.of("multiply", [slope]), Step("sigmoid"), Step("complement")) for slope in slopes]
    link = Link("CalibratedClassifierCV", folds=tuple(steps))
    return sums(3, len(slopes), link=link, classes=(0, 1), rule=LabelRule(after_link=True))


def test_a_wrapper_fold_by_fold(tmp_path):
    claim = assert_certified(tmp_path / "c", calibrated([2, 3]), rounded(calibrated([2 + 1e-8, 3])))
    assert "within 1e-06 of each other" in claim and "both pick the class" in claim


def test_different_links_are_refused_by_name(tmp_path):
    a = sums(4, link=Link("sigmoid"))
    with pytest.raises(NoCertificateError, match="different links") as raised:
        dtbdd.compare(a, replace(a, link=Link("step")), tol=1.0, certificate=tmp_path / "c")
    assert raised.value.result.verdict == "equivalent" and not list(tmp_path.iterdir())


def test_formulas_go_by_their_trees(tmp_path):
    a, b = dtbdd.from_formula("p & (q | r)"), dtbdd.from_formula("(r & p) | (q & p)")
    assert assert_certified(tmp_path / "c", a, b)
    parity = dtbdd.from_formula(" ^ ".join(f"p{k}" for k in range(30)))
    with pytest.raises(NoCertificateError, match="formula or BDD"):
        dtbdd.compare(parity, parity, certificate=tmp_path / "d")


def test_inputs_without_a_prediction_are_part_of_the_claim(tmp_path):
    a = sums(5)
    a = replace(a, silent=np.arange(len(a.nodes)) % 3 == 0)
    assert "no prediction for the same inputs" in assert_certified(tmp_path / "c", a, rounded(a))


def test_a_scope_of_infinities(tmp_path):
    a = dtbdd.parse("[x <= 1](a, b)")
    domain = dtbdd.Domain(features={"x": {"min": 1, "max": math.inf}})
    assert "from 1.0 to" in assert_certified(tmp_path / "c", a, dtbdd.parse("[x > 1](b, a)"), domain=domain)


def test_stumps_that_were_merged_in_other_ways_cancel_by_prices(tmp_path):
    generator, schema = random.Random(0), Schema.of_library(None, [Feature("", float32=True)] * 30)
    stumps = [(Split(Op.LE, at, 0.0), generator.uniform(-1, 1)) for at in range(30)]

    def merged(own, total=0.0):
        return [own[0][0], *merged(own[1:], total + own[0][1]), *merged(own[1:], total)] if own else [(total,)]

    orders = stumps, generator.sample(stumps, len(stumps))
    a, b = (additive([merged(own[at : at + 3]) for at in range(0, 30, 3)], schema=schema) for own in orders)
    (claim,) = certified(tmp_path, a, rounded(b))["claims"]
    assert [len(proof) for proof in claim["proofs"]] == [1, 1] and claim["proofs"][0][0]["prices"]
