"""What is read from PMML, what is refused, and what becomes of inputs without a prediction."""

import math
import random
import re

import pytest

import dtbdd
from dtbdd import limits
from dtbdd.errors import InputError, LimitError, ScopeError, UnsupportedError
from tests.formats.damaging import damaged_xml, loads_or_is_refused
from tests.formats.pmml.documents import (
    SAMPLES,
    apply,
    counted_tree,
    document,
    field,
    gbm,
    random_document,
    schema,
    segmentation,
    simple,
    stump,
    tag,
    vote,
)

FOREST = SAMPLES[0].with_name("nyoka-forest.pmml")
NO_MISSING = dtbdd.Domain(missing=False)
FROM_0_TO_5 = tag("Interval", closure="closedClosed", leftMargin=0, rightMargin=5)
SILENT = {"rejects": "no prediction"}


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_an_export_equals_its_snapshot(path, tmp_path):
    dtbdd.save(path, tmp_path / "snapshot.json")
    assert dtbdd.compare(path, tmp_path / "snapshot.json", strict=True)


def test_no_prediction_is_an_outcome():
    answering = stump(noTrueChildStrategy="returnLastPrediction")  # It gives 0, which a silent leaf holds too.
    result = dtbdd.compare(answering, stump())
    assert math.isnan(result.witness.input["a"]) and SILENT.items() <= result.witness.right.items()
    assert "the second model gives no prediction" in str(result)
    assert dtbdd.compare(answering, stump(), domain=NO_MISSING) and dtbdd.compare(stump(), stump())
    assert not dtbdd.compare(stump(), stump(cut=2))
    assert dtbdd.load(answering) != dtbdd.load(stump())
    with pytest.raises(InputError, match="row 2: .*no prediction"):
        dtbdd.load(stump()).predict([[0, 0], [math.nan, 0]])


def test_an_invalid_value_stays_in_scope():
    bounded = stump(declared=FROM_0_TO_5)
    assert not 0 <= dtbdd.compare(bounded, stump(), domain=NO_MISSING).witness.input["a"] <= 5
    assert dtbdd.compare(bounded, stump(), domain=dtbdd.Domain(features={"a": {"min": 0, "max": 5}}))


def test_nothing_else_takes_a_silent_leaf_for_a_prediction(tmp_path):
    model = dtbdd.load(stump())
    for tool in dtbdd.max_gap, dtbdd.diff, dtbdd.crosscheck:
        with pytest.raises(ScopeError, match="no prediction.*--no-missing"):
            tool(model, model)
    assert dtbdd.simplify(model, domain=NO_MISSING).size == 1
    with pytest.raises(dtbdd.Error, match="no prediction"):
        dtbdd.simplify(model)
    with pytest.raises(UnsupportedError, match="no prediction"):
        dtbdd.dedupe([model, model])
    with pytest.raises(UnsupportedError, match="no prediction"):
        dtbdd.save(model, tmp_path / "model.dt")


def test_a_float_field_is_cast():
    narrow = stump(cut=0.1).replace(b'dataType="double"', b'dataType="float"', 1)
    assert dtbdd.load(narrow).predict([[0.100000002, 0]]) == 1
    assert 0.1 < dtbdd.compare(narrow, stump(cut=0.1)).witness.input["a"] < 0.1000001


def test_the_strategy_applies_at_the_first_unknown_child():
    def tree(strategy):
        return stump(missingValueStrategy=strategy).replace(simple("a", "greaterThan", 1).encode(), b"<True/>")

    assert [dtbdd.load(tree(own)).predict([[math.nan, 0]])[0] for own in ("none", "lastPrediction")] == [2, 0]


def test_an_invalid_value_counts_only_where_it_is_read():
    assert dtbdd.compare(stump("b", declared=FROM_0_TO_5), stump("b"))


def test_an_empty_leaf_has_just_its_label():
    model = dtbdd.load(counted_tree())
    assert model.predict([[9]]) == "yes" and not model.outputs
    assert dtbdd.load(counted_tree(3)).outputs == 2


def test_a_gbm_predicts_the_end_of_its_outputs():
    assert dtbdd.load(gbm("gaussian")).predict([[0]]) == 2.5
    assert "predicts its output field response" in dtbdd.load(gbm("bernoulli")).notes[0]
    assert not dtbdd.compare(gbm("bernoulli"), gbm("bernoulli", start=0.6))
    second = tag(
        "OutputField", apply("*", tag("FieldRef", field="Predicted_y"), 2), name="twice", feature="transformedValue"
    )
    with pytest.raises(UnsupportedError, match="several final outputs"):
        dtbdd.load(gbm("gaussian").replace(b"</Output>", f"{second}</Output>".encode()))


@pytest.mark.parametrize(("classes", "trees"), [("np", 2), ("np", 4), ("npq", 3)])
def test_the_order_of_a_vote_decides_its_ties(classes, trees):
    assert dtbdd.compare(vote(classes, trees), vote(classes, trees), strict=True)
    backwards = vote(classes, trees, order=range(trees)[::-1])
    witness = dtbdd.compare(vote(classes, trees), backwards).witness
    assert witness.left["label"] != witness.right["label"]
    assert witness.left["scores"] == pytest.approx(witness.right["scores"])


def test_a_vote_without_ties_has_no_order():
    assert dtbdd.compare(vote("np", 3), vote("np", 3, order=[2, 1, 0]), strict=True)


def test_a_vote_that_goes_on_without_a_tree_is_refused_there(tmp_path):
    dtbdd.save(vote("np", 3, silence="continue"), path := tmp_path / "vote.json")
    with pytest.raises(UnsupportedError, match="values of v0, v1, v2 .*not modelled.*--no-missing"):
        dtbdd.compare(path, vote("np", 3))
    assert dtbdd.compare(path, vote("np", 3), domain=NO_MISSING)
    with pytest.raises(UnsupportedError, match="row 2: .*not modelled"):
        dtbdd.load(path).predict([[0, 0, 0], [math.nan, 0, 0]])


def derived(expression):
    return stump("f", derived=tag("DerivedField", expression, name="f", optype="continuous", dataType="double"))


def filling_late():
    root = tag("Node", "<True/>", tag("Node", simple("a", "isMissing"), score=1), score=0)
    schemas = schema("a"), schema("a", a={"missingValueReplacement": 0})
    trees = (tag("TreeModel", own, root, functionName="regression") for own in schemas)
    return document(
        map(field, "ay"), tag("MiningModel", schema("a"), segmentation(trees, "sum"), functionName="regression")
    )


A, B, F = (tag("FieldRef", field=name) for name in "abf")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (derived(tag("Apply", A, B, function="+")), "function .* of 2 fields"),
        (derived(tag("Apply", A, function="ln")), "function ln"),
        (derived(tag("NormContinuous", field="a")), "NormContinuous"),
        (derived(F), "refer to each other"),
        (stump("absent"), "line 1: SimplePredicate refers to absent"),
        (derived(apply("if", apply("isMissing", A), B, A)), "condition on 2 fields"),
        (derived(apply("if", apply("isMissing", A), 0, apply("abs", A))), "function abs in a condition or a branch"),
        (stump().replace(b"continuous", b"categorical", 1), "an order on categories"),
        (filling_late(), "a treatment that JPMML skips"),
        (stump(extra=tag("Targets", tag("Target", max=1))), "Target with a max"),
        (stump().replace(b"TreeModel", b"NeuralNetwork"), "NeuralNetwork"),
        (SAMPLES[-1].read_bytes().replace(b'Method="sum"', b'Method="median"'), "median"),
        (re.sub(rb' score="\w+"', b"", FOREST.read_bytes()), "probabilities and no score"),
        (stump()[:-30], "damaged XML"),
        (b'<!DOCTYPE PMML [<!ENTITY e "1">]>' + stump(cut="&e;"), "DOCTYPE"),
        (b'<!DOCTYPE PMML SYSTEM "absent.dtd">' + stump(), "DOCTYPE"),
        (b"<PMML>" + b"<Node>" * 1000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rest_is_refused_by_name(text, named):
    with pytest.raises(dtbdd.Error, match=named):
        dtbdd.load(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_any_encoding_that_is_declared(encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n{stump().decode()}'
    assert dtbdd.load(text.replace('"a"', '"é"').encode(encoding)).feature_names == ("é", "b")


def test_unfolding_stops_at_the_limit(monkeypatch):
    either, inner = tag("CompoundPredicate", *(simple(name, "lessThan", 0) for name in "ab"), booleanOperator="or"), ""
    for _ in range(60):
        inner = tag("Node", either, inner, score=1)
    model = tag("TreeModel", schema("ab"), tag("Node", "<True/>", inner), functionName="regression")
    monkeypatch.setattr(limits, "PMML_STEPS", 5000)
    with pytest.raises(LimitError, match="unfolding"):
        dtbdd.load(document(map(field, "aby"), model))
    monkeypatch.setattr(limits, "XML_ELEMENTS", 10)
    with pytest.raises(LimitError, match="elements"):
        dtbdd.load(stump())


def test_damage_gives_a_model_or_one_line():
    rng = random.Random(0)
    texts = [*(path.read_text() for path in SAMPLES), *(random_document(rng).decode() for _ in range(9))]
    outcomes = {loads_or_is_refused(dtbdd.load, damaged_xml(rng.choice(texts), rng).encode()) for _ in range(100)}
    assert outcomes == {True, False}
