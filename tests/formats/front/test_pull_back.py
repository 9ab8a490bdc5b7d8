import numpy as np
import pytest

import dtbdd
from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import KEEP, NUMBERS, REJECT, WORDS, Origin, Step, Table, pull_back
from dtbdd.formats.front.pieces import Line, Pieces
from dtbdd.space.features import Schema

INNER = dtbdd.parse("[x <= 1](low, [x < 4](middle, high))")


def pulled(column, *steps):
    return pull_back(INNER, Schema.of_library(["raw"], [column]), [Origin(0, steps)])


def test_a_step_that_falls_and_rises():
    rows = np.array([-3, -2, np.nextafter(-2, 0), -1, 0, 1, np.nextafter(1, 2), 2])[:, None]
    assert np.array_equal(pulled(NUMBERS, Step("square", np.square, (0,))).predict(rows), INNER.predict(rows**2))


def test_a_rough_step_is_followed_float_by_float_near_a_cut():
    def wobbling(x):
        return np.where(x == 1 + 40 * 2.0**-52, 1.0, x)

    rows = 1 + np.arange(-60, 60)[:, None] * 2.0**-52
    assert np.array_equal(pulled(NUMBERS, Step("f", wobbling, rough=True)).predict(rows), INNER.predict(wobbling(rows)))


def test_a_constant_decides_its_splits():
    model = pull_back(INNER, Schema.of_library(["raw"], [NUMBERS]), [Origin(None, constant=2.0)])
    assert model.predict([[-np.inf], [np.nan], [np.inf]]).tolist() == ["middle"] * 3


def test_numbers_that_must_be_listed_become_categories():
    model = pulled(NUMBERS, Table("encoder", {7: 0.0, 2.5: 9.0}))
    assert (model.schema.features[0].categories, model.schema.features[0].unseen) == ((2.5, 7), None)
    assert model.predict([[2.5], [7]]).tolist() == ["high", "low"]


@pytest.mark.parametrize("table", [Table("encoder", {"a": REJECT}, 0.0), Table("imputer", other=KEEP)])
def test_what_a_feature_cannot_say_is_refused(table):
    with pytest.raises(UnsupportedError, match="not modelled"):
        pulled(WORDS, table)


@pytest.mark.parametrize("float32", [False, True])
def test_many_edges_at_once_are_found_as_one_by_one(float32):
    pieces = Pieces.whole(Line(float32)).then(Step("scale", lambda x: (0.3 - x) / 7))
    edges = np.sort(np.random.default_rng(0).normal(size=300))
    piece, edge = pieces.crossings(edges)
    singly = [pieces.last_before(piece[[at]], edges[edge[[at]]])[0] for at in range(0, len(piece), 10)]
    assert len(piece) == 300 and pieces.last_before(piece, edges[edge])[::10].tolist() == singly
