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
from dtbdd.formats.real_library import replay
from tests.formats.pmml.documents import (
    SAMPLES,
    apply,
    counted_tree,
    gbm,
    random_chain,
    random_document,
    random_rows,
    stump,
    tag,
    vote,
)

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="JPMML needs Java")
THOROUGH = os.environ.get("HYPOTHESIS_PROFILE") == "thorough"
SILENT = {"rejects": "no prediction"}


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
    check_replay()
