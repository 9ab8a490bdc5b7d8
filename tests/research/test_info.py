import itertools
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.diagrams import full_diagram
from dtbdd.logic.cell_text import axis_name
from dtbdd.research.representations import compilable
from dtbdd.testing.building import as_text
from dtbdd.testing.sketches import attributes
from dtbdd.testing.strategies import sketches
from ensembles.majority import Majority
from tests.report.models import LOAN, boosted

TREES = sketches([attributes("pqrst")], "abc", 4).map(as_text)


def textbook_size(table):
    """The distinct subfunctions that depend on their first variable."""
    size, level = 0, {tuple(table)}
    while len(next(iter(level))) > 1:
        halves = [(own[: len(own) // 2], own[len(own) // 2 :]) for own in level]
        size += sum(low != high for low, high in halves)
        level = {half for both in halves for half in both}
    return size


@pytest.mark.parametrize("cudd", [True, False])
@given(members=st.lists(TREES, min_size=1, max_size=4), order=st.sampled_from(full_diagram.ORDERS))
def test_sizes_and_drawings_are_those_of_the_truth_table(cudd, members, order):
    model = Majority(map(dtbdd.parse, members))
    ready = compilable(model, "label", None)
    with pytest.MonkeyPatch.context() as patch:
        if not cudd:
            patch.setitem(sys.modules, "dd.cudd", None)
        built = full_diagram.measure(ready.subject, order, 10_000)
        _, vertices = full_diagram.vertices(ready.subject, order, 10_000, None, 1000)
    names = [axis_name(ready.cells, axis) for axis in built.order]
    points = list(itertools.product((0, 1), repeat=len(names)))
    rows = [dict.fromkeys("pqrst", 0) | dict(zip(names, point, strict=True)) for point in points]
    table = model.predict(rows).tolist()
    assert built.nodes == textbook_size(table)
    for point, label in zip(points, table, strict=True):
        vertex = vertices[0]
        while vertex.edges:
            cell = point[built.order.index(vertex.axis)]
            (vertex,) = (vertices[target] for cells, target in vertex.edges if cells >> cell & 1)
        assert ready.outcomes[vertex.outcome] == label


def test_a_disjunction_of_pairs_is_exponential_as_a_tree_and_linear_as_a_bdd():
    sizes = dtbdd.info(dtbdd.from_formula(" | ".join(f"p{k} & q{k}" for k in range(6))), timeout=None).sizes
    assert [sizes[name].nodes for name in ("stored", "simplified", "bdd-met", "bdd-sifted")] == [126, 126, 12, 12]
    assert sizes["bdd-frequency"].nodes >= 12


def test_the_command_prints_what_was_read_and_the_measures(cli, tmp_path):
    (path := tmp_path / "loan.dt").write_text(LOAN)
    found = cli("info", path, "--json", "--timeout", 60).json
    assert (found["trees"], found["classes"], found["features"]["student"]) == (1, ["approve", "refuse"], "boolean")
    assert found["measures"]["breadth"] == [1, 2, 4, 2]
    assert found["sizes"]["bdd-met"]["order"] == ["age", "student", "income"]
    assert "BDD, order sifted" in cli("info", path).out
    assert cli("info", path, "--on", "score").code == cli("info", path, "--max-nodes", 0).code == 2


def test_a_bdd_past_its_budget_is_shown_as_such():
    tree = dtbdd.from_formula(" ^ ".join(f"p{k}" for k in range(10)))
    size = dtbdd.info(tree, max_nodes=5, timeout=None).sizes["bdd-met"]
    assert (size.nodes, size.note) == (None, "past the budget of 5 nodes")
    assert "past the budget of 0 s" in str(dtbdd.info(tree, timeout=0))


def test_a_sum_has_a_bdd_for_its_labels_and_for_its_scores():
    found = dtbdd.info(boosted(1), timeout=None)
    assert (found.kind, found.link) == ("sum", "sigmoid")
    assert found.sizes["bdd-met"].nodes is not None
    assert dtbdd.info(boosted(2), on="score", timeout=None).sizes["bdd-met"].nodes > found.sizes["bdd-met"].nodes
