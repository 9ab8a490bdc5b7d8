"""`dedupe` beside reading its input, and beside other ways to tell trees apart."""

import json
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.checkers.pair import same_trees
from dtbdd.checkers.protocol import Verdict
from dtbdd.running.budget import Budget

ATTRIBUTES = 13
Node = dict[str, Any]


def _tree(generator: random.Random, test: Callable[[], Node], splits: int, classes: int) -> Node:
    if not splits:
        return {"prediction": generator.randrange(classes), "name": "Prediction"}
    first = generator.randrange(splits)
    true, false = (_tree(generator, test, count, classes) for count in (first, splits - 1 - first))
    return {**test(), "true": true, "false": false}


def _reshaped(tree: Node) -> Node:
    """The same function, with the test of a child moved to the root."""
    for side in "true", "false":
        if "feature" in (child := tree[side]):
            return {**child, "true": {**tree, side: child["true"]}, "false": {**tree, side: child["false"]}}
    return tree


def _write(path: Path, count: int, numeric: bool) -> list[str]:
    """Random trees of 3 to 7 splits; every third is an earlier one in another shape."""
    generator, lines = random.Random(0), list[str]()

    def test() -> Node:
        if numeric:
            return {"feature": generator.randrange(200), "relation": ">=", "reference": round(generator.random(), 6)}
        return {"feature": generator.randrange(ATTRIBUTES), "relation": "==", "reference": "true"}

    for index in range(count):
        if index % 3 == 2:
            tree = _reshaped(json.loads(lines[3 * generator.randrange(index // 3 + 1)]))
        else:
            tree = _tree(generator, test, generator.randint(3, 7), 2 + numeric)
        lines.append(json.dumps(tree))
    path.write_text("\n".join(lines))
    return lines


def _parse(lines: list[str]) -> None:
    for line in lines:
        json.loads(line)


def _distinct(lines: list[str], leaves: list[Any], choose: Callable[[int, Any, Any], Any]) -> int:
    def value(node: Node) -> Any:
        if "prediction" in node:
            return leaves[node["prediction"]]
        return choose(node["feature"], value(node["true"]), value(node["false"]))

    return len({value(json.loads(line)) for line in lines})


def _by_truth_tables(lines: list[str]) -> int:
    rows = range(2**ATTRIBUTES)
    column = [sum(1 << row for row in rows if row >> bit & 1) for bit in range(ATTRIBUTES)]
    return _distinct(lines, [0, (1 << len(rows)) - 1], lambda bit, true, false: false ^ (true ^ false) & column[bit])


def _by_bdds(lines: list[str]) -> int:
    import dd

    manager = dd.BDD()  # CUDD where it is installed.
    manager.configure(reordering=False)
    manager.declare(*(f"x{bit}" for bit in range(ATTRIBUTES)))
    variable = [manager.var(f"x{bit}") for bit in range(ATTRIBUTES)]
    leaves = [manager.false, manager.true]
    return _distinct(lines, leaves, lambda bit, true, false: manager.ite(variable[bit], true, false))


def _by_pairs(lines: list[str]) -> int:
    kept: list[Any] = []
    for tree in (dtbdd.load(json.loads(line)) for line in lines):
        if not any(same_trees(tree, other, "label", Budget()).verdict is Verdict.EQUIVALENT for other in kept):
            kept.append(tree)
    return len(kept)


def run(quick: bool) -> list[Table]:
    cpu = partial(timed, clock=time.process_time)
    count, few, repeats = (2_000, 12, 1) if quick else (100_000, 100, 3)
    boolean: list[list[Any]] = []
    numeric: list[list[Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trees.jsonl")
        lines = _write(path, count, numeric=False)
        parsing, _ = cpu(partial(_parse, lines), repeats)
        seconds, found = cpu(partial(dtbdd.dedupe, path), repeats)
        boolean += (
            ["`json.loads` alone", count, "", parsing, 1.0],
            ["`dedupe`", count, len(found), seconds, seconds / parsing],
        )
        for name, method, trees in (
            ("truth tables as integers", _by_truth_tables, count),
            ("BDDs (dd)", _by_bdds, count),
            ("pairwise checks", _by_pairs, few),
        ):
            seconds, distinct = cpu(partial(method, lines[:trees]))
            if distinct != len(set(found.class_of[:trees])):
                raise AssertionError(f"dedupe and {name} disagree")
            boolean.append([name, trees, distinct, seconds, seconds / (parsing * trees / count)])
        for trees in count // 8, count // 4, count // 2, count:
            lines = _write(path, trees, numeric=True)
            parsing, _ = cpu(partial(_parse, lines), 2)
            seconds, found = cpu(partial(dtbdd.dedupe, path), 2)
            numeric.append([trees, len(found), seconds, parsing, seconds / trees * 1e6])
    trees_made = "Random trees of 3 to 7 splits in TreeFARMS JSON Lines; every third is an earlier one, reshaped."
    return [
        Table(
            "Distinct trees on Boolean attributes",
            f"{trees_made} {ATTRIBUTES} attributes. CPU seconds, parsing included. Pairwise checks compare each tree"
            " with one of each class so far, which is quadratic, so they get only the first trees.",
            ["method", "trees", "distinct", "seconds", "times `json.loads`"],
            boolean,
            [f"`dedupe` takes {boolean[1][4]:.1f} times as long as `json.loads` on the same lines."],
        ),
        Table(
            "Distinct trees on 200 numeric features",
            f"{trees_made} Three classes, and nearly every threshold is new, so no truth table fits. CPU seconds.",
            ["trees", "distinct", "dedupe", "json.loads", "microseconds per tree"],
            numeric,
            [f"8 times the trees take {numeric[-1][2] / numeric[0][2]:.1f} times as long."],
            plot=["trees", "dedupe", "json.loads"],
        ),
    ]
