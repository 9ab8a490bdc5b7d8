"""PMML against pypmml, which needs Java. The samples are real exports, without their headers."""

import math
import os
import random
import re
import shutil
from pathlib import Path

import pytest

import dtbdd
from dtbdd import limits
from dtbdd.errors import InputError, InternalError, LimitError, ScopeError, UnsupportedError
from dtbdd.formats.real_library import replay
from tests.formats.damaging import damaged_xml, loads_or_is_refused
from tests.formats.pmml.documents import (
    document,
    field,
    random_chain,
    random_document,
    random_rows,
    schema,
    simple,
    stump,
    tag,
)

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.pmml"))
FOREST = SAMPLES[0].with_name("nyoka-forest.pmml")
NO_MISSING = dtbdd.Domain(missing=False)
SILENT = {"rejects": "no prediction"}
needs_java = pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")


def rows_at_thresholds(model, rng):
    def value(column, feature):
        if feature.categories is not None:
            return rng.choice([*feature.categories, "unseen"])
        cut = rng.choice(model.nodes.splits.threshold[model.nodes.splits.feature == column].tolist() or [0.0])
        return rng.choice([cut, math.nextafter(cut, 9e9), math.nextafter(cut, -9e9), rng.gauss(0, 1), math.nan])

    return [[value(*pair) for pair in enumerate(model.schema.features)] for _ in range(20)]


@needs_java
def test_pypmml_agrees():
    """One test, so that one worker starts Java."""
    rng = random.Random(0)
    for path in SAMPLES:
        model = dtbdd.load(path)
        assert all(answer["theirs"] for answer in replay(path, model, rows_at_thresholds(model, rng)))
    for make in [random_document, random_chain] * (200 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 12):
        text = make(rng)
        assert all(answer["theirs"] for answer in replay(text, dtbdd.load(text), random_rows(rng, 15)))
    answering = stump(noTrueChildStrategy="returnLastPrediction")
    assert dtbdd.compare(stump(), answering, replay=True).replay["left"][0]["theirs"] == SILENT
    with pytest.raises(InternalError, match="only one gives a prediction"):
        replay(stump(), dtbdd.load(answering), [[math.nan, 0]])


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_an_export_equals_its_snapshot(path, tmp_path):
    dtbdd.save(path, tmp_path / "snapshot.json")
    assert dtbdd.compare(path, tmp_path / "snapshot.json", strict=True)


def test_no_prediction_is_an_outcome():
    answering = stump(noTrueChildStrategy="returnLastPrediction")  # It gives 0, which a silent leaf holds too.
    result = dtbdd.compare(answering, stump())
    assert math.isnan(result.witness.input["a"]) and SILENT.items() <= result.witness.right.items()
    assert "the right model gives no prediction" in str(result)
    assert dtbdd.compare(answering, stump(), domain=NO_MISSING) and dtbdd.compare(stump(), stump())
    assert not dtbdd.compare(stump(), stump(cut=2))
    assert dtbdd.load(answering) != dtbdd.load(stump())
    with pytest.raises(InputError, match="row 2: .*no prediction"):
        dtbdd.load(stump()).predict([[0, 0], [math.nan, 0]])


def test_an_invalid_value_stays_in_scope():
    bounded = stump(declared=tag("Interval", closure="closedClosed", leftMargin=0, rightMargin=5))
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


def derived(expression):
    return stump("f", derived=tag("DerivedField", expression, name="f", optype="continuous", dataType="double"))


A, B, F = (tag("FieldRef", field=name) for name in "abf")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (derived(tag("Apply", A, B, function="+")), "function .* of 2 fields"),
        (derived(tag("Apply", A, function="ln")), "function ln"),
        (derived(tag("NormContinuous", field="a")), "NormContinuous"),
        (derived(F), "refer to each other"),
        (stump("absent"), "line 1: SimplePredicate refers to absent"),
        (stump(missingValueStrategy="aggregateNodes"), "aggregateNodes"),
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
