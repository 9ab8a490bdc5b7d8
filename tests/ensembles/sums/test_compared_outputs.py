"""Which outputs are compared: both of two classes, the keys of a map, and only what the link lets through."""

import math
from dataclasses import replace

import pytest

import dtbdd
from ensembles.links import LabelRule, Link
from tests.ensembles.sums.switches import BINARY, leaf, model, needle, switch, verdict

SIGMOID, SOFTMAX = Link("sigmoid"), Link("softmax")
TWO = {"classes": (0, 1), "rule": LabelRule()}
THREE = {"classes": (0, 1, 2), "rule": LabelRule()}


def narrow(**fields):
    return model([switch(0, 0.25, 0.5), switch(1, 0.0, 0.125)], **BINARY | fields)


def wide(total, rare=0.0, **fields):
    """The second score is that of `narrow`. The two add up to `total`, and at a needle to `rare` more."""
    trees = [switch(0, (total - 0.25, 0.25), (total - 0.5, 0.5)), switch(1, (0.0, 0.0), (-0.125, 0.125))]
    return model([*trees, needle((0.0, 0.0), (rare, 0.0))], width=2, **TWO | fields)


@pytest.mark.parametrize("link", [Link(), SIGMOID])
@pytest.mark.parametrize("total", [0.0, 1.0])
@pytest.mark.parametrize("rare", [1e-5, -1e-5])
def test_the_first_of_two_independent_scores_counts(link, total, rare):
    assert verdict(wide(total, link=link), wide(total, rare, link=link), on="score") == "different"


def test_the_first_score_counts_under_a_tiny_tol():
    assert verdict(wide(1.0), wide(1.0, 1e-11), on="score", tol=1e-12) == "different"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (narrow(), narrow(opposite=True), "different"),
        (narrow(), wide(1.0), "equivalent"),
        (narrow(), wide(0.0), "different"),
        (narrow(), wide(1.0, 0.01), "different"),
        (narrow(opposite=True), wide(0.0), "equivalent"),
        (narrow(opposite=True), wide(1.0), "different"),
        (narrow(link=SIGMOID), wide(0.0, link=SIGMOID), "equivalent"),
        (narrow(link=SIGMOID), wide(1.0, link=SIGMOID), "different"),
        (narrow(link=SIGMOID, scale=2.0), wide(0.0, link=SOFTMAX), "equivalent"),
        (narrow(link=SIGMOID), wide(0.0, link=SOFTMAX), "different"),
    ],
)
def test_one_score_for_two_classes(a, b, expected):
    assert verdict(a, b, on="score") == expected


def test_swapped_classes_are_compared_class_beside_class():
    a = wide(1.0, 0.5)
    assert verdict(a, replace(a, classes=(1, 0)), on="score") == "different"
    assert verdict(a, replace(a, classes=(1, 0), values=a.values[:, ::-1]), on="score") == "equivalent"
    a = narrow(link=SIGMOID)
    assert verdict(a, replace(a, classes=(1, 0))) == "different"
    assert verdict(a, replace(a, classes=(1, 0), scale=-1.0)) == "equivalent"


def test_different_links_are_compared_after_the_link():
    plain = model([switch(0, 0.5, 0.75), leaf(0.0)])
    assert not dtbdd.compare(plain, replace(plain, link=SIGMOID))
    assert dtbdd.compare(plain, model([switch(0, 0.0, math.log(3)), leaf(0.0)], link=SIGMOID))


def three(*more, **fields):
    trees = [switch(0, (0.1, 0.7, 0.2), (0.9, 0.3, -0.4)), switch(1, (0.0, 0.2, 1.3), (0.5, 0.1, 0.3))]
    return model([*trees, *more], width=3, **fields)


def test_the_keys_of_a_map_count():
    a = three(keys=(0, 1, 2))
    assert verdict(a, replace(a, keys=(2, 1, 0))) == "different"
    assert verdict(a, replace(a, keys=(2, 1, 0), values=a.values[:, ::-1])) == "equivalent"
    with pytest.raises(dtbdd.Error, match="different classes"):
        dtbdd.compare(a, replace(a, keys=("a", "b", "c")))


@pytest.mark.parametrize("tol", [None, 1e-3])
@pytest.mark.parametrize(
    "offset", [leaf((2.0,) * 3), switch(2, (-1.0,) * 3, (3.0,) * 3), needle((0.0,) * 3, (5.0,) * 3)]
)
def test_softmax_removes_a_common_offset_and_nothing_else(offset, tol):
    a, options = three(link=SOFTMAX, **THREE), {"on": "score", "tol": tol}
    assert verdict(a, three(offset, link=SOFTMAX, **THREE), **options) == "equivalent"
    rare = needle((0.0, 0.0, 0.0), (0.0, 0.0, -0.01))
    assert verdict(a, three(offset, rare, link=SOFTMAX, **THREE), **options) == "different"


@pytest.mark.parametrize("link", [Link(), SIGMOID])
def test_other_links_keep_a_common_offset(link):
    assert verdict(three(link=link), three(leaf((2.0,) * 3), link=link)) == "different"


@pytest.mark.parametrize(("tol", "expected"), [(0.26, "equivalent"), (0.24, "different")])
def test_under_softmax_a_given_tol_bounds_the_differences_between_classes(tol, expected):
    b = three(needle((2.0, 2.0, 2.0), (2.125, 2.0, 1.875)), link=SOFTMAX)
    assert verdict(three(link=SOFTMAX), b, tol=tol) == expected


def test_a_hinge_shows_only_the_side_of_its_margin():
    def hinge(rare, **fields):
        return model([switch(0, -1.0, 2.0), needle(0.5, rare)], link=Link("step"), **fields)

    assert verdict(hinge(0.5), hinge(0.75, scale=2.0)) == "equivalent"
    assert verdict(hinge(0.5), hinge(1.25)) == verdict(hinge(0.5), hinge(1.25), tol=0.9) == "different"
    assert verdict(hinge(1.0), hinge(1 + 1e-12)) == "different"


def test_a_class_index_shows_only_the_best_class():
    a = three(link=Link("argmax"))
    assert verdict(a, replace(a, scale=3.0, base=a.base + 1)) == "equivalent"
    assert verdict(a, three(needle((0.0, 0.0, 0.0), (0.0, 2.0, 0.0)), link=a.link)) == "different"
