"""Small changes to large models: the walk along the boundary finds their flips, and the search proves the rest."""

import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import dtbdd
from benchmarks import edits
from dtbdd import limits
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Verdict, Votes
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.isolation import WorkerError
from dtbdd.space._box import Box
from dtbdd.trees.cell_trees import CellTrees
from ensembles import Majority
from ensembles.engines import auto, boundary, race
from ensembles.engines.changes import Changes
from ensembles.sums.labels import LabelQuestion
from tests.ensembles.engines.common import pigeonhole, question
from tests.ensembles.search.sums import LARGE_AXES, SMALL_AXES, Steps, every_point, random_grid, random_sum
from tests.ensembles.sums.switches import float32_copy

FEW = settings(max_examples=settings().max_examples // 3)


@st.composite
def votes(draw):
    """Two votes with some members in common, some that differ in a leaf, and some of their own."""
    rng = random.Random(draw(st.integers(0, 2**32)))
    grid = random_grid(rng, [rng.choice(LARGE_AXES + SMALL_AXES), *rng.choices(SMALL_AXES, k=3)])
    classes = rng.randint(2, 4)
    pool = [random_sum(rng, grid, 1, 4, lambda rng: rng.randrange(classes)) for _ in range(8)]
    left = [(member.trees.test, member.value) for member in rng.choices(pool, k=rng.randint(2, 7))]
    right = left[rng.randrange(2) :] + [(member.trees.test, member.value) for member in pool[: rng.randrange(2)]]
    for place in rng.choices(range(len(right)), k=rng.randrange(3)):
        test, label = right[place]
        right[place] = test, np.where(np.arange(len(test)) == rng.choice(np.flatnonzero(test < 0)), 0, label)
    test, label = map(np.concatenate, zip(*left, *right, strict=True))
    return Votes(CellTrees.of(grid, test, test), label, len(left), classes)


def counts(asked, points):
    ballots = asked.label[asked.trees.leaves(points)][:, :, None] == np.arange(asked.classes)
    return ballots[: asked.left_members].sum(axis=0), ballots[asked.left_members :].sum(axis=0)


@FEW
@given(votes())
def test_the_ways_hold_just_where_the_labels_differ(asked):
    points, changes = every_point(asked.grid), Changes(asked)
    held = np.zeros(len(points), dtype=bool)
    for way in filter(None, changes.ways()):
        held |= np.all([terms.at(points) >= 0 for terms in way], axis=0)
    assert (held == asked.severity(points)).all()
    assert changes.changed[changes.trees.leaves(points)].any(axis=0)[np.not_equal(*counts(asked, points)).any(1)].all()


@FEW
@given(votes(), st.data())
def test_a_walk_keeps_to_its_box_and_ends_only_at_flips(asked, data):
    box, points = Box(asked.grid), every_point(asked.grid)
    leaf = data.draw(st.sampled_from(np.flatnonzero(asked.trees.test < 0).tolist()))
    asked.trees.narrow_to(box, leaf)
    flips = asked.severity(points) & (asked.trees.leaves(points) == leaf).any(axis=0)
    walker = boundary.of_votes(asked, iter(()))._walker
    found = [tuple(point) for _ in range(200) if (point := walker.walk(box, 24, True, lambda: None)) is not None]
    assert set(found) <= set(map(tuple, points[flips]))
    assert bool(found) == flips.any()


@pytest.fixture
def searching_alone(monkeypatch):
    """A race without `sat` and `probe`, in which `walk` gets nowhere."""

    def refuse(*arguments):
        raise WorkerError

    monkeypatch.setattr(race, "Job", refuse)
    monkeypatch.setattr(race, "_FEW_MEMBERS", 0)
    monkeypatch.setattr(race, "_SMALL_SHARE", 1e-9)
    monkeypatch.setattr(race, "_probe", lambda *arguments: (turn for turn in ()))
    monkeypatch.setattr(race, "_walk", lambda *arguments: (None for _ in itertools.count()))


@FEW
@given(votes(), st.sampled_from([1, 3, "executor"]), st.integers(0, 30))
def test_the_search_of_votes_agrees_with_brute_force_on_any_jobs(searching_alone, asked, jobs, steps):
    expected = Verdict.DIFFERENT if asked.severity(every_point(asked.grid)).any() else Verdict.EQUIVALENT
    with ThreadPoolExecutor(2) as pool:
        outcome = race.race(asked, None, Budget(60, jobs=pool if jobs == "executor" else jobs))
    assert (outcome.verdict, outcome.engine) == (expected, "search")
    with contextlib.suppress(OutOfBudget):
        assert race.race(asked, None, Steps(steps)).verdict is expected
    assert not [thread for thread in threading.enumerate() if thread.name == "dtbdd-search"]


def test_a_search_without_memory_proves_nothing(searching_alone, monkeypatch):
    monkeypatch.setattr(limits, "ENGINE_BYTES", 1000)
    with pytest.raises(OutOfBudget):
        race.race(question(pigeonhole(3)[0], "p0_0(true,false)"), None, Steps(500))


class Counting(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *arguments):
        self.tasks += 1
        return super().submit(*arguments)


def test_a_hard_vote_reaches_the_executor():
    with Counting(1) as pool:

        def stop_at_a_task(*report):
            if pool.tasks:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            auto.run(question(*pigeonhole(14)), Budget(60, stop_at_a_task, pool))


def trained(kind, classes):
    X, y = make_classification(600, 8, n_informative=6, n_classes=classes, flip_y=0.1, random_state=0)
    if kind == "boosted":
        import lightgbm

        return dtbdd.load(lightgbm.LGBMClassifier(n_estimators=40, num_leaves=12, verbose=-1, n_jobs=1).fit(X, y))
    forest = RandomForestClassifier(20, min_samples_leaf=3 if kind == "soft" else 1, random_state=0).fit(X, y)
    return Majority(forest.estimators_) if kind == "hard" else dtbdd.load(forest)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kind", ["boosted", "soft", "pure", "hard"])
def test_small_edits_flip_a_label_without_a_search(kind, classes):
    model = trained(kind, classes)
    copies = [edits.nudged(model, 1), edits.pruned(model, 2), edits.dropped(model, -1)]
    copies += [edits.in_float16(model), edits.rounded(model, 4)] if kind in ("boosted", "soft") else []
    for copy in copies:
        result = dtbdd.compare(model, copy, on="label", timeout=None)
        assert result.engine in ("probe", "walk")
        assert model.predict([result.witness.row]) != copy.predict([result.witness.row])


def test_the_walk_is_the_same_under_any_clock_and_spares_a_faithful_export(monkeypatch):
    model = trained("boosted", 2)
    asked = LabelQuestion(Pair(model, edits.rounded(model, 5)), None)
    first = boundary.flip_of_sums(asked, Budget())
    monkeypatch.setattr(time, "monotonic", itertools.count(0.0, 1000).__next__)
    assert (boundary.flip_of_sums(asked, Budget()).point == first.point).all()
    monkeypatch.delattr(boundary, "Walker")
    assert boundary.flip_of_sums(LabelQuestion(Pair(model, float32_copy(model)), None), Budget()) is None


def test_a_cut_off_that_moves_a_little_flips_a_label():
    model = trained("boosted", 2)
    assert dtbdd.compare(model, model, on="label", cutoff=(0.3, 0.30001), timeout=None).engine == "probe"


@pytest.mark.parametrize("swapped", [False, True])
def test_a_flip_beyond_a_small_margin_is_found_in_either_direction(swapped):
    model = trained("boosted", 2)
    pair = model, replace(model, base=model.base + 1e-4)
    assert dtbdd.compare(*pair[:: -1 if swapped else 1], on="label", margin=5e-6, timeout=None).engine == "probe"


def test_a_label_search_gives_one_verdict_on_any_jobs():
    model = trained("boosted", 2)
    short = replace(model, values=model.values * (np.arange(len(model.values)) < model.nodes.roots[8])[:, None])
    nothing = replace(model, values=0 * model.values)
    top = dtbdd.max_gap(short, nothing).upper
    for shift, verdict in (top * 1.001, "equivalent"), (top * 0.999, "different"):
        with Counting(2) as pool:
            for jobs in 1, 2, pool:
                pairs = [[replace(m, base=m.base + sign * shift) for m in (short, nothing)] for sign in (1, -1)]
                found = {dtbdd.compare(*pair, on="label", engine="search", jobs=jobs).verdict for pair in pairs}
                assert found == {"equivalent", verdict}
            assert pool.tasks
