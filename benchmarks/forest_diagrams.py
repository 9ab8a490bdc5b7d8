"""Real forests as trees, as one multi-valued diagram and as a BDD; and the chance that two of them disagree."""

import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.ensemble import RandomForestClassifier

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.checkers import bdd, walk
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Votes
from dtbdd.diagrams import _reduction, full_diagram
from dtbdd.diagrams.compiling import Compiler
from dtbdd.diagrams.diagram import Diagram
from dtbdd.diagrams.managers import DdManager
from dtbdd.diagrams.vote_circuit import winner
from dtbdd.errors import LimitError
from dtbdd.research.representations import Compilable, compilable, with_diagram
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.nested import PlainSpace
from dtbdd.trees.routing import cut
from ensembles.diagrams.of_model import label_diagram
from ensembles.engines import diagram as diagram_engine
from ensembles.majority import Majority

Cell = float | int | str

_DATA = {"iris": load_iris, "wine": load_wine, "breast cancer": load_breast_cancer}
_CUDD_NODES = 10_000_000
_LARGEST_FOR_BDD = 60_000  # Nodes of a diagram that is also made a BDD.
_FORMS = "trees", "diagram", "BDD"
_ROWS = 20_000


class _CpuBudget(Budget):
    """Processor seconds, which do not depend on the machine's load."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._last = time.process_time() + seconds

    @property
    def timed_out(self) -> bool:
        return time.process_time() >= self._last


def _within(limit: float, work: Callable[[Budget], Any]) -> tuple[Cell, Any]:
    try:
        return timed(partial(work, _CpuBudget(limit)), clock=time.process_time)
    except OutOfBudget:
        return f"> {limit:g}", None
    except LimitError:
        return "too large", None


def _cudd(budget: Budget, variables: int, most_nodes: int) -> DdManager:
    manager = DdManager(variables, most_nodes)
    manager.check = budget.check
    return manager


def _forest(data: str, trees: int, depth: int | None = None, seed: int = 0, features: int | None = None) -> Any:
    X, y = _DATA[data](return_X_y=True)
    return RandomForestClassifier(trees, max_depth=depth, random_state=seed).fit(X[:, :features], y)


def _vote(*shape: Any, **settings: Any) -> Majority:
    return Majority(_forest(*shape, **settings).estimators_)


def _diagram(vote: Majority, budget: Budget) -> Diagram:
    return label_diagram(vote, cut([vote])[1], budget, None)


def _by_cudd(vote: Majority, order: list[int], budget: Budget) -> None:
    trees = cut([vote])[1]
    space = PlainSpace(trees.grid)
    compiler = Compiler(space, order, partial(_cudd, budget), _CUDD_NODES)
    winner(compiler.manager, [compiler.tree(tree) for tree in space.unfold(trees, vote.label[trees.origin])], None)


def _building(quick: bool) -> Table:
    shapes = [("iris", 100, None), ("iris", 1000, None), ("wine", 21, 3), ("breast cancer", 11, 4)]
    limit, rows = 1 if quick else 3, list[list[Cell]]()
    for data, trees, depth in shapes[: 1 if quick else None]:
        vote = _vote(data, trees, depth)
        seconds, diagram = _within(60, partial(_diagram, vote))
        peer, _ = _within(limit, partial(_by_cudd, vote, diagram.order.tolist()))
        rows.append([data, trees, depth or "full", diagram.size, seconds, peer])
    seconds, _ = timed(partial(dtbdd.to_bdd, _vote("iris", 100)), clock=time.process_time)
    method = (
        "The hard vote of a scikit-learn forest's trees, NaN included; processor seconds. CUDD, through dd, gets the"
        " same order of features, with each cell in binary, and counts the members' BDDs."
    )
    columns = ["data", "trees", "depth", "diagram nodes", "diagram s", "CUDD s"]
    return Table(
        "Building the diagram", method, columns, rows, [f"`to_bdd` of the 100 iris trees takes {seconds:.2f} s."]
    )


def _probability(quick: bool) -> Table:
    pairs = [
        ("iris", _forest, 100, None, 60),
        ("breast cancer", _vote, 5, 4, 60),
        ("breast cancer", _vote, 5, None, 300),
        ("breast cancer", _forest, 100, None, 10),
    ]
    rows: list[list[Cell]] = []
    for data, make, trees, depth, timeout in pairs[: 1 if quick else None]:
        X = _DATA[data](return_X_y=True)[0]
        old, new = (make(data, trees, depth, seed) for seed in (0, 1))
        asked = partial(dtbdd.diff, old, new, X, probability=True, timeout=timeout, jobs=1)
        # The count starts with the stage "probability", and ends with the next one that is reported.
        marks: list[tuple[str, float]] = []
        found = asked(progress=lambda stage, *_, marks=marks: marks.append((stage, time.process_time()))).probability
        start = next(at for at, (stage, _) in enumerate(marks) if stage == "probability")
        mixed = np.column_stack([np.random.default_rng(at).choice(own, 200_000) for at, own in enumerate(X.T)])
        sampled = float(np.mean(old.predict(mixed) != new.predict(mixed)))
        name = f"{data}, {'forests' if make is _forest else 'votes'} of {trees}, depth {depth or 'full'}"
        numbers = [f"{own:.4f}" for own in (found.lower, found.upper, found.estimate, sampled)]
        rows.append([name, timeout, "yes" if found.exact else "no", *numbers, marks[start + 1][1] - marks[start][1]])
    method = (
        "`diff --probability` of two trainings with other seeds, with independent columns from the training rows. The"
        " sample is both models' `predict` on 200,000 such rows, good to about 0.002. Processor seconds of that stage."
    )
    columns = ["models", "timeout s", "exact", "lower", "upper", "estimate", "sample", "seconds"]
    return Table("The chance of another label", method, columns, rows)


def _flat_bdd(ready: Compilable, order: list[int], points: Any) -> tuple[int, Callable[[], Any]]:
    """The BDD's size, and what runs `points` down it in the diagram's own compiled loop."""
    built = full_diagram.built(ready.subject, order, _CUDD_NODES)[0]
    number, nodes, child = {node: ~outcome for node, outcome in built.terminals.items()}, [built.root], []
    number[built.root] = 0
    for node in nodes:  # It grows on the way.
        for below in full_diagram.cofactors(node):
            if below not in number:
                number[below] = len(nodes)
                nodes.append(below)
            child.append(number[below])
    widths = [(axis, int(ready.cells.grid.sizes[axis] - 1).bit_length()) for axis in order]
    bits = np.column_stack([points[:, axis] >> bit & 1 for axis, width in widths for bit in reversed(range(width))])
    arrays = {
        "order": range(bits.shape[1]),
        "level": [n.level for n in nodes],
        "end": [1, 2] * len(nodes),
        "child": child,
    }
    flat = SimpleNamespace(root=0, first=2 * np.arange(len(nodes) + 1), **{k: np.int32(v) for k, v in arrays.items()})
    return built.size, partial(_reduction.descend, flat, bits)


def _checks(question: Votes, limit: float) -> list[Cell]:
    ways: list[Callable[[Budget], Any]] = [partial(walk.run, question), partial(diagram_engine.run, question)]
    ways.append(lambda budget: bdd.decide(question, partial(_cudd, budget), 1_000_000))
    results = [_within(limit, way) for way in ways]
    assert all(outcome is None or outcome.verdict != "different" for _, outcome in results)
    return ["too large" if found and found.verdict == "unknown" else seconds for seconds, found in results]


def _three_forms(data: str, features: int, trees: int, limit: float) -> list[Cell]:
    vote = _vote(data, trees, features=features)
    other = Majority([dtbdd.simplify(tree) for tree in reversed(vote.trees)])
    ready = compilable(vote, "label", None)
    cell_trees, X = ready.subject.trees, _DATA[data](return_X_y=True)[0][:, :features]
    points = ready.cells.nearest_points(list(np.resize(X, (_ROWS, features)).T))
    sizes: list[Cell] = [vote.size, "-", "-"]
    predictors = [lambda: vote.labels_at(cell_trees.origin[cell_trees.leaves(points)])]
    if diagram := _within(limit, partial(_diagram, vote))[1]:
        sizes[1] = diagram.tests
        predictors.append(partial(diagram.outcomes_at, points))
        if diagram.size <= _LARGEST_FOR_BDD:
            sizes[2], by_bdd = _flat_bdd(with_diagram(ready, diagram), diagram.order.tolist(), points)
            predictors.append(by_bdd)
    runs = [timed(predict, 2, time.process_time) for predict in predictors]
    assert all(np.array_equal(labels, runs[0][1]) for _, labels in runs)
    nanoseconds: list[Cell] = [round(seconds / _ROWS * 1e9) for seconds, _ in runs]
    checks = _checks(Pair(vote, other).label_votes(), limit)
    return [features, trees, *sizes, *checks, *nanoseconds, *["-"] * (3 - len(runs))]


def _winners(rows: list[list[Cell]], start: int) -> str:
    """For each number of features, which form is best at which numbers of trees."""
    by_features: dict[Cell, dict[str, list[str]]] = {}
    for row in rows:
        known = {form: own for form, own in zip(_FORMS, row[start:], strict=False) if not isinstance(own, str)}
        best = min(known, key=known.__getitem__, default="none")
        by_features.setdefault(row[0], {}).setdefault(best, []).append(str(row[1]))
    parts = (
        f"On {features} features: " + "; ".join(f"{form} at {', '.join(counts)}" for form, counts in own.items()) + "."
        for features, own in by_features.items()
    )
    return " ".join(parts)


def _which_wins(quick: bool) -> Table:
    series = [("iris", 4, [1, 3, 11, 101, 1001]), ("wine", 6, [1, 3, 11, 101]), ("wine", 13, [1, 3, 11, 31])]
    series.append(("breast cancer", 30, [1, 3, 5, 11]))
    limit = 0.2 if quick else 1.5
    rows = [_three_forms(data, f, n, limit) for data, f, counts in series for n in counts[: 2 if quick else None]]
    method = (
        "Votes of a forest's full trees on iris (4 features), wine (its first 6, and all 13) and breast cancer (30)."
        " Sizes count two-way tests. The BDD has each cell in binary, in the diagram's order, and is left out past"
        f" {_LARGEST_FOR_BDD:,} diagram nodes. The check is against the members simplified and in reverse, by `walk`,"
        " `diagram` and `bdd`, which build what they need; none cancels members, as `auto` would. Predicting is in"
        " nanoseconds per training row, in compiled loops, from cells that are known already. Each step gets"
        f" {limit:g} processor seconds. The findings list the numbers of trees at which each form wins."
    )
    columns = [
        "features",
        "trees",
        *(f"{what}: {form}" for what in ("size", "check s", "predict ns") for form in _FORMS),
    ]
    findings = [f"**{what}.** {_winners(rows, at)}" for what, at in (("Size", 2), ("Checking", 5), ("Predicting", 8))]
    return Table("Real forests: trees, diagram or BDD", method, columns, rows, findings)


def run(quick: bool) -> list[Table]:
    return [_which_wins(quick), _building(quick), _probability(quick)]
