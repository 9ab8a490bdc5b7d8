"""A file's declared ranges and categories as the scope of check, vectors and convert."""

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import ScopeError
from tests.formats.pmml.documents import document, field, schema, simple, tag

NO_MISSING = dtbdd.Domain(missing=False)
UP = {"a": "up"}


def bounded(on_invalid=None, data_type="double", colours=("red", "blue")):
    """Its score rises with a from 0 to 10, and falls past that. It has a branch for each of `colours`."""
    steps = [tag("Node", simple("a", "lessOrEqual", cut), score=score) for cut, score in ((5, 1), (20, 2), ("INF", 0))]
    root = tag("Node", "<True/>", *(tag("Node", simple("c", "equal", colour), *steps) for colour in colours))
    treatments = {name: {"invalidValueTreatment": on_invalid} for name in "ac"}
    fields = [
        field("a", data_type, extra=tag("Interval", closure="closedClosed", leftMargin=0, rightMargin=10.1)),
        field("c", "string", ("red", "blue")),
        field("unread", extra=tag("Interval", closure="closedClosed", leftMargin=7, rightMargin=8)),
        field("y"),
    ]
    model = tag("TreeModel", schema(["a", "c", "unread"], **treatments), root, functionName="regression")
    return document(fields, model)


def columns_of(model, domain):
    return np.asarray(dtbdd.vectors(model, domain=domain).X).T


@pytest.mark.parametrize("data_type", ["double", "float", "integer"])
def test_they_are_the_scope(data_type, tmp_path):
    dtbdd.save(bounded(data_type=data_type), snapshot := tmp_path / "model.json")
    for model in bounded(data_type=data_type), snapshot:
        result = dtbdd.check(model, monotone=UP, domain=NO_MISSING)
        assert result and "from 0 up to 10" in str(result)
        a, colour, unread = columns_of(model, NO_MISSING)
        assert 0 <= min(a) < max(a) <= 10.1 and set(colour) == {"red", "blue"} and 7 <= min(unread) <= 8
    dtbdd.save(snapshot, tmp_path / "model.onnx", missing=False)
    assert dtbdd.load(tmp_path / "model.onnx").predict([{"a": 6, "c": "red", "unread": 7}]) == 2


def test_a_range_that_the_model_answers_outside_of_narrows_nothing():
    assert not dtbdd.check(bounded("asIs"), monotone=UP, domain=NO_MISSING)
    a, colour, _ = columns_of(bounded("asIs"), NO_MISSING)
    assert max(a) > 20 and set(colour) == {"red", "blue"}


@pytest.mark.parametrize("columns", [(), ("A", "c", "unread")])
def test_the_user_narrows_them_further(columns):
    features = {"A": {"min": 6, "max": 99}, "c": {"values": ["red", "green"]}}
    a, colour, _ = columns_of(bounded(), dtbdd.Domain(missing=False, features=features, columns=columns))
    assert 6 <= min(a) <= max(a) <= 10.1 and set(colour) == {"red"}


def test_rows_outside_are_left_out_of_the_data():
    data = [{"a": a, "c": "red", "unread": 7.0} for a in (1.0, 6.0, 30.0)]
    assert "less 1" in str(dtbdd.check(bounded(), monotone=UP, domain=NO_MISSING, data=data))


def test_the_advice_is_an_option_that_was_not_given():
    with pytest.raises(ScopeError, match="values of a, c,.*with --no-missing or --domain$"):
        dtbdd.vectors(bounded())
    with pytest.raises(ScopeError, match="values of c,.*with --domain$"):
        dtbdd.vectors(bounded(colours=["red"]), domain=NO_MISSING)


def test_compare_keeps_them_in_scope():
    assert "rejects" in dtbdd.compare(bounded(), bounded("asIs"), domain=NO_MISSING).witness.left
