"""PMML against JPMML-Evaluator, which needs Java. The samples are real exports, without their headers."""

import itertools
import math
import os
import random
import shutil

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import InputError, InternalError, ScopeError, UnsupportedError
from dtbdd.formats.pmml.runtime import _java
from dtbdd.formats.real_library import replay
from tests.formats.pmml.documents import (
    SAMPLES,
    apply,
    counted_tree,
    field,
    gbm,
    ladder,
    random_chain,
    random_document,
    random_rows,
    schema,
    segmentation,
    stump,
    tag,
    vote,
    with_target,
)

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="JPMML needs Java")
THOROUGH = os.environ.get("HYPOTHESIS_PROFILE") == "thorough"
SILENT = {"rejects": "no prediction"}
FIRST = tag("FieldRef", field="o")


def answers(source, rows, model=None):
    """What JPMML gives for `rows`. It raises unless the model is read so."""
    return [answer["theirs"] for answer in replay(source, model or dtbdd.load(source), rows)]


def vector_rows(model):
    """The model's vectors as far as it has any, and the first of them with NaN in each column."""
    for domain in None, dtbdd.Domain(missing=False):
        try:
            rows = np.asarray(dtbdd.vectors(model, domain=domain).X).tolist()
        except ScopeError:
            continue
        return rows + [[*rows[0][:at], math.nan, *rows[0][at + 1 :]] for at in range(len(rows[0]))]
    return []


def check_exports():
    for path in SAMPLES:
        model = dtbdd.load(path)
        if path.stem == "nyoka-xgboost-multiclass":  # It declares its outputs twice.
            with pytest.raises(InputError, match="cannot run this model.*already been defined"):
                answers(path, vector_rows(model))
        else:
            found = answers(path, vector_rows(model), model)
            assert len(found) > 5 and SILENT not in found[: -len(model.feature_names)], path.stem


def check_random_documents():
    rng, answered = random.Random(0), 0
    for make in [random_document, random_document, random_chain] * (300 if THOROUGH else 8):
        text = make(rng)
        try:
            model = dtbdd.load(text)
        except UnsupportedError as error:
            assert "kept asIs" in str(error)
            continue
        rows = vector_rows(model)
        found = answers(text, rng.sample(rows, min(len(rows), 10)) + random_rows(rng, 15), model)
        answered += len(found) - found.count(SILENT)
    assert answered > 250


def check_ties():
    for classes, trees in ("np", 4), ("npq", 5), ("npq", 6):
        ballots = list(itertools.product(range(len(classes)), repeat=trees))
        rows = random.Random(0).sample(ballots, min(len(ballots), 40))
        assert len({answer["label"] for answer in answers(vote(classes, trees), rows)}) == len(classes)


def check_ordinary_oddities():
    rows = [[0.0], [9.0], [math.nan]]
    assert answers(counted_tree(), rows) == [{"label": "no"}, {"label": "yes"}, SILENT]
    assert answers(counted_tree(probabilities=True), rows)[1] == SILENT
    assert answers(counted_tree(3, missingValueStrategy="weightedConfidence"), rows)[1:] == [{"label": "yes"}, SILENT]
    assert answers(gbm("gaussian"), rows) == [{"values": [value]} for value in (2.5, 4.5, 6.5)]
    assert answers(gbm("bernoulli"), rows)[0] == {"values": [pytest.approx(1 / (1 + math.exp(-2.5)))]}
    weeks = tag(
        "DerivedField", apply("/", tag("FieldRef", field="a"), 7), name="f", optype="continuous", dataType="double"
    )
    days = stump("f", 2.5, derived=weeks).replace(
        b'"continuous" dataType="double"', b'"continuous" dataType="integer"', 1
    )
    assert answers(days, [[20, 0], [21, 0]]) == [{"values": [1.0]}, {"values": [2.0]}]
    halfway = stump(cut="1.00000005960464477539062500001").replace(b'dataType="double"', b'dataType="float"', 1)
    assert answers(halfway, [[1 + 2**-23, 0]]) == [{"values": [1.0]}]


def check_integer_targets():
    scores, rows = ["-0.0", 2, 2.5, 0.1, 2**31 - 1, 2**31, -(2**31)], [[at] for at in range(7)]
    tenfold = tag("Targets", tag("Target", field="y", rescaleFactor=10, rescaleConstant=1))
    last = [
        tag("MiningModel", schema("a"), segmentation([ladder(scores, own)], "modelChain"), functionName="regression")
        for own in ("y", "")
    ]
    for model, silent in [
        (ladder(scores), [2, 3, 5]),
        (ladder(scores, **{"x-mathContext": "float"}), [2, 3, 4, 5]),
        (ladder(scores, extra=tenfold), [4, 5, 6]),
        (last[0], [2, 3, 5]),
        (last[1], []),
    ]:
        found = answers(with_target(model, "integer"), rows)
        assert [at for at, answer in enumerate(found) if answer == SILENT] == silent
    whole, fractional = ladder([1, 2]), ladder([1, 2.5])
    assert dtbdd.compare(with_target(whole, "integer"), with_target(whole, "double"))
    result = dtbdd.compare(with_target(fractional, "integer"), with_target(fractional, "double"), replay=True)
    assert result.replay["left"][0]["theirs"] == SILENT


def jpmml_parts_from(text, twin):
    """Whether it cannot load `text`, or gives for it what is not the reading of its `twin`."""
    try:
        answers(text, [[0], [1]], dtbdd.load(twin))
    except (InputError, InternalError):
        return True
    return False


def check_refused_types():
    def output(data_type=None, feature="predictedValue", **attributes):
        return tag("OutputField", name="o", feature=feature, dataType=data_type, **attributes)

    def classifier(classes, *outputs):
        return ladder(classes, extra=tag("Output", *outputs) if outputs else "", function="classification")

    total = tag("MiningModel", schema("a"), segmentation([ladder([1, 2.25], "")] * 2, "sum"), functionName="regression")
    half = tag("OutputField", apply("/", tag("FieldRef", field="o"), 2), name="h", feature="transformedValue")
    for model, data_type, twin_type, named in [
        (total, "integer", "double", "MiningModel with a regression target of the dataType integer"),
        (ladder([1, 2]), "boolean", "double", "dataType boolean"),
        (ladder([1, 2]), "date", "double", "dataType date"),
        (ladder([1, 2], extra=tag("Output", output(), half)), "integer", "double", "no dataType for an integer"),
        (classifier([0, 2**31]), "integer", "double", "no integer of 32 bits"),
        (classifier([0, 2.5]), "integer", "double", "a fraction"),
        (classifier([0, 2]), "boolean", "double", "no boolean"),
        (classifier([0, 2]).replace("<Node>", '<Node score="x">'), "integer", "string", "x in place of a number"),
    ]:
        assert jpmml_parts_from(with_target(model, data_type), with_target(model, twin_type)), named
        with pytest.raises(dtbdd.Error, match=named):
            dtbdd.load(with_target(model, data_type))
    with pytest.raises(UnsupportedError, match="dataType string"):  # JPMML gives words.
        dtbdd.load(with_target(ladder([1, 2]), "string"))
    for classes, data_type, own in [
        (["no", "yes"], "string", output("double")),
        ([1, 2.5], "double", output("integer")),
        ([0, 2], "integer", output("boolean")),
        ([0, 2], "integer", output("double", "probability", value="x")),
    ]:
        text, twin = (with_target(classifier(classes, *outputs), data_type) for outputs in ([own], []))
        assert jpmml_parts_from(text, twin), own
        with pytest.raises(dtbdd.Error, match="OutputField"):
            dtbdd.load(text)
    counted = counted_tree(3, probabilities=True)
    whole = counted.replace(b'value="no" dataType="double"', b'value="no" dataType="integer"')
    assert jpmml_parts_from(whole, counted)
    with pytest.raises(UnsupportedError, match="OutputField with the dataType integer"):
        dtbdd.load(whole)
    for data_type in "boolean", "integer", "float", "string":
        assert SILENT not in answers(with_target(classifier([0, 1], output("double")), data_type), [[0], [1]])


def output_field(feature, *children, name="o", **attributes):
    return tag("OutputField", *children, name=name, feature=feature, **attributes)


def with_outputs(text, *outputs):
    """The document with outputs on its outermost model."""
    return text.replace(b"</MiningSchema>", f"</MiningSchema>{tag('Output', *outputs)}".encode(), 1)


def results(text, row):
    """All that JPMML hands back, or None if it raises."""
    import jpmml_evaluator
    from py4j.protocol import Py4JJavaError

    try:
        return dict(jpmml_evaluator.make_evaluator(text, backend=_java(jpmml_evaluator), lax=True).evaluate(row))
    except (jpmml_evaluator.JavaError, Py4JJavaError):
        return None


def check_output_features():
    """For these features, a file is read just if JPMML runs it."""
    total = tag("MiningModel", schema("a"), segmentation([ladder([1, 2], "")] * 2, "sum"), functionName="regression")
    models = [
        with_target(ladder([1, 2]), "double"),
        with_target(total, "double"),
        with_target(ladder(["no", "yes"], function="classification"), "string"),
        counted_tree(3),
        vote(("no", "yes"), 1).replace(b'"v0"', b'"a"'),
    ]
    features = "predictedValue predictedDisplayValue probability confidence entityId affinity residual warning"
    outputs = [output_field(feature) for feature in [*features.split(), "standardError", "standardDeviation"]]
    outputs += [
        output_field("probability", value="no"),
        output_field("predictedDisplayValue", dataType="double"),
        output_field("entityId", dataType="integer"),
        output_field("entityId", dataType="boolean"),
        output_field("entityId", segmentId=1),
        output_field("predictedValue", name="a"),
        output_field("predictedValue", targetField="y"),
        output_field("predictedValue", targetField="a"),
        output_field("predictedValue") * 2,
        output_field("probability") + output_field("transformedValue", FIRST, name="copy", dataType="double"),
    ]
    for model, output in itertools.product(models, outputs):
        text = with_outputs(model, output)
        try:
            is_read = dtbdd.load(text) is not None
        except (InputError, UnsupportedError):
            is_read = False
        assert is_read == (results(text, {"a": 0.0}) is not None), text


def check_misleading_outputs():
    """JPMML runs these, and gives another number under the same name."""
    tree, name = counted_tree(3), "probability(yes)"
    honest = with_outputs(tree, output_field("probability", name=name, value="yes"))
    assert dtbdd.compare(honest, tree)
    for outputs, named in [
        ([output_field("probability", name=name, value="Yes")], "which is no class"),
        ([output_field("probability", name=name, value="no")], "spells another class"),
        ([output_field("probability", name=name)], "spells another class"),
        ([output_field("probability", value="no"), output_field("transformedValue", FIRST, name=name)], "spells"),
    ]:
        text = with_outputs(tree, *outputs)
        assert results(text, {"a": 0.0})[name] != results(honest, {"a": 0.0})[name]
        with pytest.raises(UnsupportedError, match=named):
            dtbdd.load(text)
    swapped = (output_field("probability", name=f"P (y={a})", value=b) for a, b in (("no", "yes"), ("yes", "no")))
    with pytest.raises(UnsupportedError, match="spells another class"):
        dtbdd.load(with_outputs(tree, *swapped))
    of_yes, of_no = (with_outputs(tree, output_field("probability", name="risk", value=own)) for own in ("yes", "no"))
    assert results(of_yes, {"a": 0.0})["risk"] != results(of_no, {"a": 0.0})["risk"]
    assert dtbdd.compare(of_yes, of_no).verdict == "unknown"
    copied = output_field("probability", value="no"), output_field("transformedValue", FIRST, name="risk")
    for other in with_outputs(tree, output_field("probability", name="risk")), with_outputs(tree, *copied):
        assert dtbdd.compare(of_yes, other).verdict == "unknown"
    assert dtbdd.compare(of_yes, of_no, on="label") and dtbdd.compare(of_yes, honest)


def check_spark_indices():
    def with_indices(*indices):
        rows = (tag("row", tag("input", str(at)), tag("output", str(index))) for at, index in enumerate(indices))
        pair = tag("FieldColumnPair", field="o", column="input")
        mapping = tag("MapValues", pair, tag("InlineTable", *rows), outputColumn="output")
        index = output_field("transformedValue", mapping, name="prediction", optype="categorical", dataType="double")
        return with_outputs(plain, output_field("predictedValue", optype="categorical", dataType="integer"), index)

    plain = with_target(ladder([0, 1], function="classification"), "integer", (0, 1))
    assert results(with_indices(0, 1), {"a": 1.0})["prediction"] == 1
    assert dtbdd.compare(with_indices(0, 1), plain)
    for text in with_indices(1, 0), with_indices(0):
        assert results(text, {"a": 1.0}).get("prediction") != 1
        with pytest.raises(UnsupportedError, match="MapValues that gives the class . another value"):
            dtbdd.load(text)


def check_unread_fields():
    for data_type in "integer", "boolean":
        text = stump().replace(field("b").encode(), field("b", data_type).encode())
        assert answers(text, [[0, -3e9], [0, 1.5]]) == [{"values": [1.0]}] * 2
        assert dtbdd.compare(text, stump())


def check_replay():
    answering = stump(noTrueChildStrategy="returnLastPrediction")
    [replayed] = dtbdd.compare(stump(), answering, replay=True).replay["left"]
    assert replayed["theirs"] == SILENT and replayed["library"].startswith("jpmml-evaluator")
    with pytest.raises(InternalError, match="only one gives a prediction"):
        replay(stump(), dtbdd.load(answering), [[math.nan, 0]])


def test_jpmml_agrees():
    """One test, so that one worker starts Java."""
    check_exports()
    check_random_documents()
    check_ties()
    check_ordinary_oddities()
    check_integer_targets()
    check_refused_types()
    check_output_features()
    check_misleading_outputs()
    check_spark_indices()
    check_unread_fields()
    check_replay()
