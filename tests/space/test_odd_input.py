"""Domains and arrays that make no sense, or only just."""

import math

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import InputError, ScopeError, UsageError
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.splits import Op, Split, Splits
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, NO_ROUTE, Nodes

SCHEMA = Schema((Feature("the_kind", Kind.NOMINAL, categories=(0.0, 1.0, 2.0)),))


def compare_on_unseen(features):
    """Two trees that differ on unseen categories only."""
    nodes = Nodes.of([Split(Op.IN, 0, members=ValueSet.points([0, 1, 2])), LEAF, LEAF])
    left, right = (dtbdd.Tree(schema=SCHEMA, nodes=nodes, classes=(0, 1), label=np.array([0, 0, i])) for i in (0, 1))
    return dtbdd.compare(left, right, domain=dtbdd.Domain(features=features))


@pytest.mark.parametrize("ends", [{"max": 2}, {"min": -1, "max": 2}, {"max": -7.5}, {"min": 1e19}, {"min": 1}])
def test_a_range_keeps_its_unseen_categories(ends):
    value = compare_on_unseen({"the_kind": ends}).witness.row[0]
    assert ends.get("min", -math.inf) <= value <= ends.get("max", math.inf)


def test_whole_categories_are_integers_in_a_witness():
    left, right = (dtbdd.Tree(schema=SCHEMA, nodes=Nodes.of([LEAF]), values=np.array([[leaf]])) for leaf in (0, 1))
    assert type(dtbdd.compare(left, right).witness.row[0]) is int


def test_a_range_may_leave_no_unseen_category():
    assert compare_on_unseen({"the_kind": {"min": 0, "max": 2.5}})


@pytest.mark.parametrize(
    ("features", "error", "words"),
    [
        ({"the_kind": {"min": math.inf}}, ScopeError, "empty"),
        ({"the_kind": {"min": 2, "max": 1}}, ScopeError, "above its max"),
        ({"the_kind": {"values": [10**400]}}, UsageError, "must be a number"),
        ({"the_kind": {"min": 1}, "the kind": {"max": 1}}, UsageError, "twice"),
    ],
)
def test_senseless_domains_are_refused(features, error, words):
    with pytest.raises(error, match=words):
        compare_on_unseen(features)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Splits(np.zeros(2), np.zeros(1), np.zeros(2), np.zeros(2)),
        lambda: Nodes(Splits.of([]), [[LEAF]]),
        lambda: Nodes.from_links(leaf=[True], yes=0, no=0, roots=[[0]], op=0, feature=0, threshold=0),
        lambda: dtbdd.Tree(schema=SCHEMA, nodes=Nodes.of([NO_ROUTE]), values=np.zeros((1, 1))).predict([[0]]),
    ],
)
def test_misshapen_arrays_are_refused(build):
    with pytest.raises(InputError):
        build()
