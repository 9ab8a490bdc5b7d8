"""Votes of 3 to 301 trees against the same counts in other shapes, by every engine that takes large votes."""

import random
import time
from functools import partial
from typing import Any

import dtbdd
from benchmarks.harness import Table, timed
from dtbdd.trees.model import Model

ENGINES = ["walk", "bdd", "sat", "algebra", "auto"]
_ATTRIBUTES = 60
_DEPTH = 5
_NEEDLE_TESTS = 40

Term = Any  # True, False, or an attribute with two terms.


def run(quick: bool) -> list[Table]:
    sizes, limit = ([3, 9, 31], 0.5) if quick else ([3, 5, 9, 15, 31, 101, 301], 3.0)
    for engine in ENGINES:  # Imports and the first worker are not the engines' work.
        dtbdd.compare(*_votes(3, "regrouped"), engine=engine)
    regrouped = (
        f"Random trees of depth up to {_DEPTH} on {_ATTRIBUTES} Boolean attributes. In the second vote, pairs of "
        "members are replaced by their AND and their OR, which keeps every count, and the members are shuffled."
    )
    needle = f"The same, but one member is also flipped where {_NEEDLE_TESTS} further attributes all hold."
    outvoted = "The votes share all members but one, which is flipped where more than half of the members vote true."
    return [
        _table("Regrouped votes", regrouped, sizes, limit, "regrouped"),
        _table("Regrouped votes with a rare difference", needle, sizes[::2], limit, "needle"),
        _table("Votes with an outvoted change", outvoted, sizes[::2], limit, "outvoted"),
    ]


def _table(title: str, method: str, sizes: list[int], limit: float, kind: str) -> Table:
    rows: list[list[float | int | str]] = []
    misses = dict.fromkeys(ENGINES, 0)
    margins = []
    for members in sizes:
        votes, cells = _votes(members, kind), dict[str, float | str]()
        for engine in ENGINES:
            cells[engine] = "not run" if misses[engine] == 2 else _seconds(votes, engine, limit, kind == "needle")
            misses[engine] += cells[engine] == f"> {limit:g}"
        auto, times = cells["auto"], [cells[name] for name in ENGINES[:-1]]
        best = min((seconds for seconds in times if isinstance(seconds, float)), default=limit)
        margins.append(isinstance(auto, float) and auto <= 2 * best + 0.1)
        rows.append([members, sum(vote.size for vote in votes), *cells.values()])
    method += " Seconds for `compare` on loaded models. An engine that has timed out twice is not run on larger votes."
    finding = f"`auto` is within twice the best engine's time plus 0.1 s at {sum(margins)} of {len(margins)} sizes."
    return Table(title, method, ["members", "nodes", *ENGINES], rows, [finding], ["members", *ENGINES])


def _seconds(votes: tuple[Model, Model], engine: str, limit: float, differ: bool) -> float | str:
    compare, start = partial(dtbdd.compare, *votes, engine=engine, timeout=limit), time.perf_counter()
    result = compare()
    seconds = time.perf_counter() - start
    if result.verdict == "unknown":
        return f"> {limit:g}" if seconds >= limit else "unknown"
    assert result.verdict == ("different" if differ else "equivalent")
    return min(seconds, timed(compare, 2)[0]) if seconds < 1 else seconds


def _votes(members: int, kind: str) -> tuple[Model, Model]:
    generator = random.Random(members)
    trees = [_tree(generator, _DEPTH, frozenset()) for _ in range(members)]
    others = trees[-1:]
    for first, second in zip(trees[::2], trees[1::2], strict=False):
        others += _graft(first, second, False), _graft(first, True, second)
    if kind == "outvoted":
        deciding = members // 2 + 1
        trees[:deciding] = [(_ATTRIBUTES, True, tree) for tree in trees[:deciding]]
        others = [*trees[:-1], (_ATTRIBUTES, _graft(trees[-1], False, True), trees[-1])]
    if kind == "needle":
        plain, others[0] = others[0], _graft(others[0], False, True)
        for attribute in range(_ATTRIBUTES, _ATTRIBUTES + _NEEDLE_TESTS):
            others[0] = attribute, others[0], plain
    generator.shuffle(others)
    left, right = (dtbdd.parse(f"majority({','.join(map(_text, side))})") for side in (trees, others))
    return left, right


def _tree(generator: random.Random, depth: int, above: frozenset[int]) -> Term:
    attribute = generator.choice([k for k in range(_ATTRIBUTES) if k not in above])
    if depth == 1:
        return attribute, *generator.sample([True, False], 2)
    children = (
        generator.random() < 0.5 if generator.random() < 0.15 else _tree(generator, depth - 1, above | {attribute})
        for _ in range(2)
    )
    return attribute, *children


def _graft(tree: Term, true: Term, false: Term) -> Term:
    if isinstance(tree, bool):
        return true if tree else false
    return tree[0], _graft(tree[1], true, false), _graft(tree[2], true, false)


def _text(tree: Term) -> str:
    return str(tree).lower() if isinstance(tree, bool) else f"p{tree[0]}({_text(tree[1])},{_text(tree[2])})"
