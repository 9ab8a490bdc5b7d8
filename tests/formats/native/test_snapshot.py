import dataclasses
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest

import dtbdd
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.native.snapshot import read_json, write_json
from dtbdd.space.counters import Combination
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.stages import Stage
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.formats.catboost_hash import HashedFeature
from ensembles.links import LabelRule, Link
from ensembles.steps import Step
from tests.formats.damaging import damaged_json, loads_or_is_refused

SAMPLES = Path(__file__).parent / "samples"


def models():
    """Between them, these set every field of every class to something other than its default."""
    features = (
        Feature("a\ud800\n", float32=True, missing=True, infinite=True),
        Feature("b", Kind.NOMINAL, missing=True, categories=("é", 2**70, 0.5, True), unseen=math.nan, coded=True),
        HashedFeature("c", Kind.NOMINAL, categories=("red",), unseen=None),
    )
    nodes = [Split(Op.LT, 0, math.inf, missing=True), Split(Op.GE, 0, 5e-324), LEAF, LEAF]
    nodes += [Split(Op.IN, 1, members=ValueSet.of([(-math.inf, 0), (2, 2)])), LEAF, LEAF]
    common = {"schema": Schema(features, Naming.NAMES), "source": "test", "notes": ("a note",)}
    tree, two = common | {"nodes": Nodes.of(nodes)}, common | {"nodes": Nodes.of([*nodes, LEAF])}
    values = np.array([[0.1, -0.0]] * 8) * np.arange(8)[:, None]
    piped = Feature("e", whole=True, text=True, monotone=-1, rejects=ValueSet.of([(-math.inf, -2), (0, 0)]))
    stage = Stage("Encoder", 3, (("categories", ("a", 1)), ("mean", 0.5), ("zeros are missing", True)))
    front = {"schema": Schema((*features, piped), Naming.NAMES), "stages": (stage,), "values": values[:7]}
    pipeline = dtbdd.Tree(**tree | front)
    vars(pipeline)["on_float32"] = dataclasses.replace(pipeline, nodes=Nodes.of([Split(Op.LE, 3, 2.0), *nodes[1:]]))
    vars(pipeline)["on_int64"] = dataclasses.replace(pipeline, nodes=Nodes.of([Split(Op.LE, 3, 4.0), *nodes[1:]]))
    return {
        "pipeline": pipeline,
        "silent": dtbdd.Tree(**tree, values=values[:7], silent=np.arange(7) == 3),
        "declared": dtbdd.Tree(
            **tree,
            values=values[:7],
            silent=np.arange(7) > 2,
            unmodelled=np.arange(7) == 3,
            declared=dtbdd.Domain(features={"a": {"min": 0, "max": 1}, "b": {"values": ["u", 1]}}),
        ),
        "graph": dtbdd.Tree(**tree, values=values[:7], stock_export=True, float64_only=True),
        "multiway": dtbdd.parse('outlook{sunny: p(1, 1.5), "3" | 3: true}'),
        "tree": dtbdd.Tree(**tree, classes=(1, 0), indexed=True, label=np.arange(7) % 2, values=values[:7]),
        "regressor": dtbdd.Tree(**tree | {"schema": Schema(features, unowned=(("é", 2), ()))}, values=values[:7]),
        "weighted": dtbdd.parse("majority(2.5: p(true, false), [x <= 3](a, false), 2: true)"),
        "majority": dtbdd.parse("majority(p(true, false), [x <= 3](a, false), q{u: a, *: true})"),
        "additive": Additive(
            **two,
            values=values,
            first_output=np.array([0, 1]),
            base=np.array([0.1, 0.2, 1e-300]),
            scale=0.3,
            divisor=3,
            link=Link("softmax", 2),
            classes=("x", "y", "z"),
            rule=LabelRule(after_link=True),
            arithmetic=Arithmetic(float32=True, output32=True, groups=(1,), addends=values + 1e-9),
        ),
        "binary": Additive(
            **two,
            values=values[:, :1],
            first_output=np.zeros(2, int),
            base=np.array([-1.0]),
            classes=(False, True),
            rule=LabelRule(cut=0.0),
            arithmetic=Arithmetic(base_first=True),
            labels_only=True,
            stopped_early=True,
            any_class=True,
        ),
        "keyed": Additive(
            **two
            | {
                "schema": Schema(
                    (*features, Feature("d", Kind.NOMINAL, garbled=True)), lookup=Lookup.NAME, frame_codes=True
                )
            },
            values=values[:, :1],
            first_output=np.zeros(2, int),
            base=np.zeros(1),
            classes=(0, 1),
            keys=("b", "a"),
            rule=LabelRule(cut=0.0),
            opposite=True,
        ),
        "counters": Additive(
            schema=Schema(
                (features[0], HashedFeature("c", Kind.NOMINAL, categories=("red", 3))),
                combinations=(Combination((1,), (nodes[0],), np.array([[1, 0], [0, 1]]), np.array([[0.5, 2, -1]])),),
            ),
            nodes=Nodes.of([Split(Op.GT, 2, 0.75), LEAF, LEAF]),
            values=values[:3, :1],
            first_output=np.zeros(1, int),
            base=np.zeros(1),
        ),
        "wrapped": Additive(
            **two,
            values=values[:, :1],
            first_output=np.zeros(2, int),
            base=np.zeros(1),
            link=Link("Wrapper", folds=((Step.of("add", [0.1], True), Step("nearest", ((0.0, 1.0, 0.2, 0.3),))),)),
            classes=(0, 1),
            rule=LabelRule(cut=0.5, below=True, first=True),
        ),
        "mixed": Additive(
            **two,
            values=values[:, :1].round(),
            first_output=np.array([0, 1]),
            base=np.zeros(2),
            arithmetic=Arithmetic(float32=True, in_float64=(1,)),
        ),
        "empty": Additive(**common, nodes=Nodes.of([]), values=np.zeros((0, 1)), first_output=np.zeros(0), base=[1.0]),
    }


def contents(thing):
    """Everything that `thing` holds, with the types of its labels and the bits of its arrays."""
    if dataclasses.is_dataclass(thing):
        return type(thing), {field.name: contents(getattr(thing, field.name)) for field in dataclasses.fields(thing)}
    if isinstance(thing, Nodes):
        return contents(thing.splits), contents(thing.split)
    if isinstance(thing, np.ndarray):
        return thing.dtype, thing.shape, thing.tobytes()
    return [(type(item), contents(item)) for item in thing] if isinstance(thing, tuple) else thing


def document(name):
    return json.loads(write_json(models()[name]), parse_constant=pytest.fail)


@pytest.mark.parametrize("name", models())
def test_nothing_is_lost(name):
    assert contents(read_json(document(name))) == contents(models()[name])


def test_the_models_above_use_every_field():
    """A field added to a model fails here until one of `models` sets it, and then above until the snapshot holds it."""
    fields, used, pending = set(), set(), list(models().values())
    while pending:
        thing = pending.pop()
        if isinstance(thing, tuple):
            pending += thing
        elif dataclasses.is_dataclass(thing) and not isinstance(thing, ValueSet | dtbdd.Domain):
            for field in dataclasses.fields(thing):
                value = getattr(thing, field.name)
                fields.add(field)
                pending.append(value)
                if isinstance(value, np.ndarray) or value != field.default:
                    used.add(field)
    no_part_of_the_function = {"beside", "port", "handed_on", "named_scores"}
    assert {field.name for field in fields - used} == no_part_of_the_function


@pytest.mark.parametrize("name", ["multiway", "tree", "majority", "additive"])
def test_snapshots_of_version_1_open(name):
    stored = json.loads((SAMPLES / f"snapshot-1-{name}.json").read_text())
    assert contents(read_json(stored)) == contents(models()[name])


@pytest.mark.parametrize(
    ("source", "lookup", "frame_codes", "opposite"),
    [
        ("LightGBM binary", Lookup.POSITION, True, False),
        ("XGBoost binary:logitraw", Lookup.CHECKED, True, False),
        ("CatBoost Logloss", Lookup.NAME, False, False),
        ("ONNX from skl2onnx", Lookup.NAME, False, True),
        ("scikit-learn AdaBoostClassifier", Lookup.CHECKED, False, False),
    ],
)
def test_absent_keys_follow_from_the_source(source, lookup, frame_codes, opposite):
    stored = document("binary") | {"source": source, "labels_only": False}
    model = read_json(stored)
    assert (model.schema.lookup, model.schema.frame_codes, model.opposite) == (lookup, frame_codes, opposite)
    assert json.loads(write_json(model)) == stored


def test_a_model_pickled_without_its_librarys_habits_gets_them():
    model = dataclasses.replace(models()["binary"], source="LightGBM binary")
    del vars(model.schema)["lookup"], vars(model.schema)["frame_codes"]
    schema = dtbdd.load(model).schema
    assert (schema.lookup, schema.frame_codes) == (Lookup.POSITION, True)


def test_a_note_alone_marks_the_garbled_features():
    stored = document("keyed") | {"notes": ["XGBoost garbled the non-ASCII category names of 1 of its features"]}
    del stored["features"][3]["garbled"]
    assert [feature.garbled for feature in read_json(stored).schema.features] == [False, False, False, True]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"dtbdd": 2}, UnsupportedError, "version 2.*upgrade"),
        ({"clip": 1}, InputError, "unknown key clip"),
        ({"base": None}, InputError, "base is missing"),
        ({"base": ["0.1"]}, InputError, "base must hold numbers"),
        ({"values": [[1, 2]]}, InputError, "values has 1 entries for 5 leaves"),
        ({"nodes": [0, -1]}, InputError, "lacks a child"),
        ({"nodes": [9, -1, -1]}, InputError, "does not exist"),
        ({"nodes": [0, -1, -2]}, InputError, "leads nowhere"),
        ({"link": {"name": "cube", "slope": 1}}, UnsupportedError, "cube"),
    ],
)
def test_bad_snapshots_are_refused(changes, error, message):
    with pytest.raises(error, match=message):
        read_json(document("additive") | changes)


@pytest.mark.parametrize("name", models())
def test_damaged_snapshots_load_or_are_refused(name):
    whole, seeded = document(name), random.Random(0)
    for _ in range(150):
        loads_or_is_refused(read_json, damaged_json(whole, seeded))
