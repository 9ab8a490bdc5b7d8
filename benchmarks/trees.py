"""Two equivalent trees of different shape: every engine, the memory of the largest pair, and the worst case."""

import math
import pickle
import subprocess
import sys
import time
from functools import partial

import dtbdd
from benchmarks.harness import Table, timed
from benchmarks.shapes import FEATURES, random_pair, reversed_conjunctions
from dtbdd.checkers import walk
from dtbdd.checkers.pair import Pair
from dtbdd.running.budget import Budget
from dtbdd.trees.tree import Tree

ENGINES = ["auto", "walk", "zantema", "cockett", "sat", "bdd", "bdd-python", "pyeda", "brute"]
_MEMORY = """
import pickle, re, resource, sys, dtbdd
assert dtbdd.compare(*pickle.load(sys.stdin.buffer))
if sys.platform == "linux":  # There, getrusage counts the parent's peak too.
    print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024)
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def run(quick: bool) -> list[Table]:
    sizes = [10**power for power in range(2, 5 if quick else 7)]
    pairs = [random_pair(size) for size in sizes]
    numeric = random_pair(min(sizes[-1], 10**5), numeric=True)
    return [
        _side_by_side(pairs, 0.5 if quick else 4),
        _against_zantema({"Boolean": pairs[:4][-1], "numeric": numeric}),
        _memory(pairs[-2:]),
        _worst_case([400 * 2**k for k in range(4 if quick else 5)]),
    ]


def _seconds(pair: tuple[Tree, Tree], engine: str, limit: float) -> float | str:
    compare = partial(dtbdd.compare, *pair, engine=engine, timeout=limit)
    try:
        seconds, result = timed(compare)
    except dtbdd.Error:
        return "n/a"
    assert result.verdict != "different"
    if result.verdict == "unknown":
        return f"> {limit:g}"
    return min(seconds, timed(compare, 4)[0]) if seconds < 0.5 else seconds


def _processor_seconds(pair: tuple[Tree, Tree], engine: str, repeats: int) -> float:
    return timed(partial(dtbdd.assert_equivalent, *pair, engine=engine, timeout=None), repeats, time.process_time)[0]


def _side_by_side(pairs: list[tuple[Tree, Tree]], limit: float) -> Table:
    rows: list[list[float | int | str]] = [[left.size, right.size] for left, right in pairs]
    for engine in ENGINES:
        _seconds(reversed_conjunctions(2), engine, 60)  # Imports, and a worker that is ready.
        cell: float | str = 0.0
        for row, pair in zip(rows, pairs, strict=True):
            cell = cell if isinstance(cell, str) else _seconds(pair, engine, limit)
            row.append(cell)
    return Table(
        "Two equivalent trees, engine by engine",
        f"A random tree on {FEATURES} Boolean attributes against a copy with tests lifted at all levels. Seconds for "
        f"`compare` on loaded trees, with a worker already started. An engine that passes {limit:g} s is not run on "
        "larger pairs. `brute` does not apply to this many cells.",
        ["splits", "splits in the copy", *ENGINES],
        rows,
        plot=["splits", *ENGINES[1:-1]],
    )


def _against_zantema(pairs: dict[str, tuple[Tree, Tree]]) -> Table:
    rows: list[list[float | int | str]] = []
    findings = []
    for kind, pair in pairs.items():
        ours, paper = _processor_seconds(pair, "auto", 5), _processor_seconds(pair, "zantema", 1)
        rows.append([kind, pair[0].size, pair[1].size, ours, paper, paper / ours])
        findings.append(
            f"On {pair[0].size:,} {kind} splits, `compare` is {paper / ours:.0f} times as fast as `zantema`."
        )
    return Table(
        "The compiled path against the paper's algorithm",
        "Processor seconds for the whole of `compare` on loaded trees, cutting the cells included. In the numeric "
        "pair, every split of the first tree has a threshold of its own.",
        ["tests", "splits", "splits in the copy", "auto", "zantema", "ratio"],
        rows,
        findings,
    )


def _memory(pairs: list[tuple[Tree, Tree]]) -> Table:
    rows: list[list[float | int | str]] = []
    for pair in pairs:
        peak = subprocess.run(
            [sys.executable, "-c", _MEMORY], input=pickle.dumps(pair), capture_output=True, check=True
        )
        rows.append([pair[0].size, pair[1].size, round(int(peak.stdout) / 2**20)])
    return Table(
        "Memory",
        "The peak resident size of a fresh process that holds both trees and compares them.",
        ["splits", "splits in the copy", "MB"],
        rows,
        [f"Trees of {rows[-1][0]:,} and {rows[-1][1]:,} splits are compared in {rows[-1][2]:,} MB."],
    )


def _worst_case(sizes: list[int]) -> Table:
    steps, seconds = [], []
    for size in sizes:
        pair = reversed_conjunctions(size)
        state = walk.start(Pair(*pair).label_votes())
        assert next(walk.finds(state, Budget()), None) is None
        steps.append(state.steps)
        seconds.append(_processor_seconds(pair, "walk", 2))
    in_steps, in_time = (math.log(y[-1] / y[-3]) / math.log(sizes[-1] / sizes[-3]) for y in (steps, seconds))
    return Table(
        "The worst case of `walk`",
        "A conjunction of n attributes against the same one in reverse order, so that m = n.",
        ["n", "steps", "steps / (n m)", "seconds"],
        [[n, count, count / n**2, taken] for n, count, taken in zip(sizes, steps, seconds, strict=True)],
        [f"Steps grow as n^{in_steps:.2f} and time as n^{in_time:.2f}; the bound n m is n^2."],
        plot=["n", "seconds"],
    )
