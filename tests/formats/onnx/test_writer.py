"""Our graphs in onnxruntime, beside the models that they were written from; and the reader on damaged ones."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import dtbdd
from dtbdd.formats.onnx.link_formulas import STEPS
from dtbdd.space.features import Feature, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import LabelRule, Link
from ensembles.step_kinds import AFFINE, CURVES
from ensembles.steps import Step
from tests.formats.onnx.runtime import edge_rows
from tests.formats.sklearn.pipelines import customers
from tests.soak.written import Graph

SCORES = [-30, -2.5, -1, -1e-9, 0, 1e-20, 0.25, 0.3, 1, 7, 40]
CURVE = (-1, 0.25, 0.5, 3, 0, 0.125, 0.125, 1)


def ladder(link, width=1, **fields):
    """One tree that gives the score number x, and in further outputs the next ones."""
    nodes = [node for at in range(len(SCORES) - 1) for node in (Split(Op.LE, 0, at), LEAF)]
    values = np.zeros((len(nodes) + 1, width))
    values[[*range(1, len(nodes), 2), -1]] = np.column_stack([np.roll(SCORES, -at) for at in range(width)])
    schema, first = Schema((Feature("x"),)), np.zeros(1, int)
    nodes = Nodes.of([*nodes, LEAF])
    return Additive(
        schema=schema, nodes=nodes, values=values, first_output=first, base=np.zeros(width), link=link, **fields
    )


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("name", STEPS)
def test_each_formula_is_its_step(name, float32):
    width = 1 if name in ("complement", "mirror") else 2
    numbers = ((0.3,), (-7.0,)) if name in AFFINE else (CURVE, (0.5, 0.75)) if name in CURVES else ()
    before = [Step("square")] * (name == "normalise")
    model = ladder(Link("steps", folds=((*before, Step(name, numbers, float32)),)), width)
    rows = np.arange(len(SCORES), dtype=float)[:, None]
    exact = name in (*AFFINE, *CURVES)
    expected = model.predict(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(Graph(model)(rows).values, expected, rtol=0 if exact else 3e-7 if float32 else 2e-15)


def _sets(values):
    return st.lists(st.tuples(values, values).map(sorted).map(tuple), max_size=3).map(ValueSet.of)


@st.composite
def sums(draw):
    """Any tests on numbers, with few distinct leaves so that subtrees look alike, in any arithmetic."""
    numbers = st.sampled_from([-np.inf, -1e39, -0.1, 0, 0.1, 1, 2, 2.5, 3, 16777217, np.inf])
    columns, flags = st.integers(0, 1), st.booleans()
    compared = st.builds(Split, st.sampled_from(list(Op)[:4]), columns, numbers, st.none(), flags)
    tests = compared | st.builds(Split, st.just(Op.IN), columns, st.just(0.0), _sets(numbers), flags)
    shape = st.recursive(st.just([LEAF]), lambda s: st.builds(lambda t, a, b: [t, *a, *b], tests, s, s), max_leaves=8)
    trees = draw(st.lists(shape, min_size=1, max_size=3))
    nodes, width, float32, base_first = Nodes.of(sum(trees, [])), draw(st.integers(1, 3)), draw(flags), draw(flags)  # noqa: RUF017
    random = np.random.default_rng(draw(st.integers(0, 9)))
    groups = (1,) if len(trees) > 2 and draw(flags) else ()
    return Additive(
        schema=Schema(tuple(Feature(name, float32=draw(flags), missing=True, infinite=True) for name in "ab")),
        nodes=nodes,
        values=random.choice([0, 0.1, 0.7], (len(nodes), width)),
        first_output=random.integers(0, 4 - width, len(trees)),
        base=random.choice([0, 0.3], 3),
        divisor=1 if base_first else 3,
        arithmetic=Arithmetic(float32, base_first, groups=groups),
        classes=("u", "v", "w"),
        rule=LabelRule(),
    )


@settings(max_examples=40)
@given(sums(), st.sampled_from(["float32", "float64"]))
def test_any_sum_is_repeated_bit_for_bit(model, dtype):
    with np.errstate(over="ignore"):
        rows = edge_rows(model, np.dtype(dtype).type, 60)
    found = Graph(model, dtype=dtype)(rows)
    assert np.array_equal(found.values, model.scores(rows)) and np.array_equal(found.label, model.predict(rows))


def test_sets_above_alike_subtrees_keep_their_own_side_for_nan():
    def member(*values):
        return Split(Op.IN, 0, members=ValueSet.points(values))

    below = [[Split(Op.LE, 1, 0.0, missing=side), LEAF, LEAF] for side in (True, False)]
    nodes = Nodes.of([member(1, 4), *below[0], member(2, 5), *below[1], member(1, 2, 3), LEAF, LEAF])
    schema = Schema((Feature("a"), Feature("b", missing=True)))
    tree = dtbdd.Tree(schema=schema, nodes=nodes, values=np.array([[0, 0, 1, 2, 0, 0, 1, 2, 0, 3, 4.0]]).T)
    rows = np.array([[a, b] for a in range(7) for b in (0, 1, np.nan)])
    assert np.array_equal(Graph(tree)(rows).values, tree.scores(rows))


def test_many_categories_make_large_sets():
    random = np.random.default_rng(0)
    splits = [
        Split(Op.IN, 0, members=ValueSet.points(random.choice(90, 40).tolist()), missing=at < 4) for at in range(9)
    ]
    nodes = Nodes.of(node for split in splits for node in (split, LEAF, LEAF))
    schema = Schema((Feature("a", missing=True),))
    fields = {"values": random.random((27, 1)), "first_output": np.zeros(9, int), "base": np.zeros(1)}
    model, rows = Additive(schema=schema, nodes=nodes, **fields), np.r_[-1:91:0.5, np.nan][:, None]
    assert np.array_equal(Graph(model)(rows).values, model.scores(rows))


def _damaged(data):
    """The graph with one operator, wire, attribute or constant changed."""
    swaps = {
        "Add": "Sub",
        "Div": "Mul",
        "Mul": "Add",
        "Greater": "Less",
        "ArgMax": "ArgMin",
        "Exp": "Abs",
        "Neg": "Abs",
    }
    graph = onnx.load_model_from_string(data).graph
    for at in range(len(graph.node)):
        for how in "operator", "wires", "attribute":
            node = (proto := onnx.load_model_from_string(data)).graph.node[at]
            if how == "operator" and node.op_type in swaps:
                node.op_type = swaps[node.op_type]
            elif how == "wires" and node.op_type in ("Div", "Sub", "Concat", "Greater"):
                node.input.reverse()
            elif how == "attribute" and node.op_type in ("ArgMax", "CumSum"):
                node.attribute.append(
                    onnx.helper.make_attribute("reverse" if node.op_type == "CumSum" else "select_last_index", 1)
                )
            else:
                continue
            yield proto.SerializeToString()
    for at in range(len(graph.initializer)):
        tensor = (proto := onnx.load_model_from_string(data)).graph.initializer[at]
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(onnx.numpy_helper.to_array(tensor) + 1), tensor.name))
        yield proto.SerializeToString()


FOLD = (Step.of("multiply", [0.5]), Step.of("add", [0.1]), Step("sigmoid"), Step("complement"))
BACKS = {
    "cut": ladder(Link("sigmoid", 2.0), classes=(0, 1), rule=LabelRule(0.0), divisor=3.0),
    "softmax": ladder(Link("softmax"), 3, classes=(0, 1, 2), rule=LabelRule(after_link=True)),
    "folds": ladder(Link("steps", folds=(FOLD, FOLD[1:])), 2, classes=(0, 1), rule=LabelRule(after_link=True)),
}


@pytest.mark.parametrize("name", BACKS)
def test_a_damaged_graph_is_refused_or_read_as_it_runs(name):
    rows, read = np.arange(len(SCORES), dtype=float)[:, None], 0
    for data in _damaged(Graph(replace(BACKS[name])).data):
        try:
            model = dtbdd.load(data)
        except dtbdd.Error:
            continue
        label, values = onnxruntime.InferenceSession(data).run(None, {"X": rows})
        ours = model.values_at(model.nodes.descend(rows))
        np.testing.assert_allclose(values[:, -ours.shape[1] :], ours, rtol=1e-12)
        assert np.array_equal(label, model.predict(rows))
        read += 1
    assert read


@pytest.mark.parametrize("name", ["city", "data"])
def test_a_pipeline_that_keeps_one_column_of_words(name):
    frame, target = customers()
    frame = frame.rename(columns={"city": name})
    encoding = make_column_transformer((OneHotEncoder(), [name]))
    pipeline = make_pipeline(encoding, DecisionTreeRegressor()).fit(frame, target)
    assert np.array_equal(Graph(pipeline)(frame[[name]]).values.ravel(), pipeline.predict(frame))
