"""`decimals` admits just the numbers that such text parses to."""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd import Domain, compare, parse
from dtbdd.space.decimals import floor_decimal
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.trees.nodes import LEAF, Nodes
from tests.comparison.real_models import attribute, exported, kinds, run, step, with_threshold


def within(dtype=None, **settings):
    return Domain(features={"x": settings}, dtype=dtype)


def labelling(op, threshold, float32):
    schema, nodes = (
        Schema((Feature("x", float32=float32),), Naming.NAMES),
        Nodes.of([Split(op, 0, threshold), LEAF, LEAF]),
    )
    return dtbdd.Tree(schema=schema, nodes=nodes, classes=(0, 1), label=np.array([0, 0, 1]))


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(0, 20) | st.just(324))
def test_the_floor_is_the_largest_parsed_text(value, decimals):
    below = int(Decimal(value).scaleb(decimals, Context(prec=2000)).to_integral_value(ROUND_FLOOR))
    parsed = (float(f"{below + more}e-{decimals}") for more in range(-2, 3))
    assert floor_decimal(value, decimals) == max(number for number in parsed if number <= value)


@given(st.data())
def test_verdicts_and_witnesses_are_those_of_trying_every_number(data):
    decimals, dtype = data.draw(st.integers(0, 3)), data.draw(st.sampled_from([None, None, "float32", "float64"]))
    centre = data.draw(st.sampled_from([0, 218, -218, 2**24, -(10**9), 2**53 - 3, 10**17, -(10**18)]))
    numbers = [float(f"{centre + more}e-{decimals}") for more in range(-6, 7)]
    near = {
        float(np.nextafter(cast(n), cast(to)))
        for n in numbers
        for cast in (np.float32, np.float64)
        for to in (n, -1e30, 1e30)
    }
    points = st.sampled_from(sorted(near | {a / 2 + b / 2 for a, b in pairwise(numbers)}))
    low, high = sorted(min(max(data.draw(points), numbers[0]), numbers[-1]) for _ in range(2))
    models = [
        labelling(data.draw(st.sampled_from([Op.LE, Op.LT])), data.draw(points), data.draw(st.booleans())) for _ in "ab"
    ]
    inside = [float(np.float32(n)) if dtype == "float32" else n for n in numbers if low <= n <= high]
    domain = within(dtype, decimals=decimals, min=low, max=high)
    if not inside:
        with pytest.raises(dtbdd.Error, match="the scope is empty"):
            compare(*models, domain=domain)
        return
    differing = [x for x in inside if models[0].predict([[x]]) != models[1].predict([[x]])]
    result = compare(*models, domain=domain, strict=True)
    assert result.verdict == ("different" if differing else "equivalent")
    assert not differing or result.witness.row[0] in differing


@pytest.mark.parametrize(("threshold", "verdict"), [(2.185, "equivalent"), (2.1800000000000006, "different")])
def test_an_export_counts_only_on_prices(threshold, verdict):
    booster = with_threshold(step(), threshold)
    graph = exported(booster)
    below = np.nextafter(np.float32(threshold), np.float32(0))
    attribute(graph, "nodes_values").floats[0] = below
    result = compare(booster, graph, domain=within(decimals=2, missing=False))
    assert (result.verdict, result.caveats, result.scope.dtype) == (verdict, (), "float64")
    assert "x: any number of 2 decimals, infinities too" in result.scope.lines
    assert (booster.predict([[2.18]]) != run(graph, [[2.18]])) == (verdict == "different")
    assert verdict == "equivalent" or result.witness.input == {"x": 2.18}


def test_rows_with_more_decimals_are_left_out():
    a, b = parse("[x <= 0.101](a, b)"), parse("[x <= 0.109](a, b)")
    result = compare(a, b, domain=within(decimals=2), data=pd.DataFrame({"x": [0.1, 0.105]}))
    assert kinds(result) == []
    assert "data: 2 rows, less 1 outside the domain" in result.scope.lines
    cast = pd.DataFrame({"x": np.float32([0.1, 0.105])})
    assert "less 1 outside" in str(compare(a, b, domain=within("float32", decimals=2), data=cast))


def test_rules_and_listed_values_keep_to_the_decimals():
    found = dtbdd.diff(parse("[x <= 0.101](a, b)"), parse("[x <= 0.139](a, b)"), domain=within(decimals=2))
    assert found.regions[0].conditions["x"]["ranges"] == [[0.11, 0.13]]
    assert found.regions[0].rule == "0.1 < x < 0.14"
    listing, other = parse("[x in {0, 0.1, 0.25}](a, b)"), parse("[x in {0, 0.1}](a, c)")
    assert compare(listing, other, domain=within(decimals=1, min=0, max=0.25)).witness.input == {"x": 0.2}
    assert compare(listing, other, domain=within(decimals=1, values=[0, 0.25]))


def test_an_end_that_a_cast_takes_out_of_the_range_still_counts():
    left, right = labelling(Op.LT, 0.7, True), labelling(Op.LT, 0.5, True)
    assert left.predict([[0.7]]) != right.predict([[0.7]])
    assert compare(left, right, domain=within(min=0.7)).witness.row == [0.7]


@pytest.mark.parametrize("decimals", [-1, 2.5, True, "2", 325, math.nan])
def test_decimals_must_be_a_count(decimals):
    with pytest.raises(dtbdd.Error, match="features.x.decimals must be a whole number from 0 to 324"):
        within(decimals=decimals)
