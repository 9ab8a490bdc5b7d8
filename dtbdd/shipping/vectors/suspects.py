"""From the rows that a port fails to the split, the leaf or the habit that would explain them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dtbdd.shipping.vectors.answers import Answer
from dtbdd.shipping.vectors.packing import Packing
from dtbdd.shipping.vectors.port_outputs import Sums
from dtbdd.space.arrays import Array
from dtbdd.space.features import Kind
from dtbdd.space.floats import round32, step32, step64
from dtbdd.space.values import spell
from dtbdd.trees.nodes import LEAF
from dtbdd.trees.printing import condition

_MOST_SUSPECTS = 5
_MOST_ROWS, _MOST_LEAVES = 200, 200_000  # Of the failures that are looked into.
_PASSES_TO_TRY = 16
_MOST_STEPS_SHOWN = 8
_NEAR_ZERO = float(round32(-1e-35))


@dataclass(frozen=True)
class Suspect:
    """A "split" or a "leaf" that only failing `rows` try. `node` counts the nodes of its tree in preorder."""

    kind: str
    tree: int
    node: int
    summary: str
    rows: tuple[int, ...]


def _sample(marked: Array, trees: int) -> Array:
    rows = np.flatnonzero(marked)
    return rows[:: 1 + len(rows) // max(8, min(_MOST_ROWS, _MOST_LEAVES // max(trees, 1)))]


def suspects(packing: Packing, sums: Sums, answer: Answer, failed: Array) -> tuple[Suspect, ...]:
    """The likeliest first. Each explains rows that those before it leave open, or just the same rows."""
    outputs, split = packing.outputs, packing.choices.model.nodes.split
    rows, passing = _sample(failed, len(outputs.first_output)), np.flatnonzero(~failed)
    hits = packing.hits(packing.points[rows], packing.live * len(rows), faint=True)
    hits[:, 1] = rows[hits[:, 1]]
    cleared = packing.hits(packing.points[passing], _marks(hits[:, 0], len(packing.node)) * _PASSES_TO_TRY, faint=True)
    cleared = cleared[packing.shown(answer.kind, sums.take(passing), cleared), 0]
    hits = hits[~_marks(cleared, len(packing.node))[hits[:, 0]]]
    target, row, leaf, other = hits.T
    turned = outputs.moved(sums.raw[row], leaf, outputs.change(leaf, other, packing.cell[target]))
    exact = answer.agrees(outputs.output(answer.kind, turned), row)
    # A wrong turn predicts the answer, where a wrong leaf could give any; so it counts for a little more.
    weight, node = np.where(exact, 1.001, other < 0) + 0.01, packing.node[target]
    _, firsts = np.unique(np.stack([node, row, -weight]), axis=1, return_index=True)
    firsts = firsts[np.unique(node[firsts] * len(failed) + row[firsts], return_index=True)[1]]
    target, row, node, weight = target[firsts], row[firsts], node[firsts], weight[firsts]
    found: list[Suspect] = []
    while len(found) < _MOST_SUSPECTS and len(node):
        totals = np.bincount(node, weight)
        best = np.flatnonzero(totals == totals.max())
        own = row[node == best[0]]
        for at in [at for at in best[:50] if np.array_equal(row[node == at], own)][: _MOST_SUSPECTS - len(found)]:
            cells = np.unique(packing.cell[target[node == at]]) if split[at] != LEAF else None
            found.append(_suspect(packing, int(at), cells, own))
        target, row, node, weight = (array[~np.isin(row, own)] for array in (target, row, node, weight))
    return tuple(found)


def _marks(positions: Array, count: int) -> Array:
    return np.bincount(positions, minlength=count) > 0


def _suspect(packing: Packing, node: int, cells: Array | None, rows: Array) -> Suspect:
    nodes, features = packing.choices.model.nodes, packing.choices.model.schema.features
    tree = int(np.searchsorted(nodes.roots, node, side="right")) - 1
    root = int(nodes.roots[tree])
    tests = [(nodes.splits[nodes.split[above]], holds) for above, holds in nodes.path(node)]
    steps = [condition(features[test.feature], test, holds) for test, holds in tests[-_MOST_STEPS_SHOWN:]]
    where = f" (where {'..., ' if len(tests) > len(steps) else ''}{', '.join(steps)})" if steps else ""
    if cells is None:
        summary = f"tree {tree}, leaf {np.count_nonzero(nodes.split[root:node] == LEAF)}{where}"
        return Suspect("leaf", tree, node - root, summary, tuple(rows.tolist()))
    test = nodes.splits[nodes.split[node]]
    values = ("NaN" if v != v else spell(v) for v in packing.choices.values[test.feature][cells[:6]].tolist())
    summary = f"tree {tree}, split {condition(features[test.feature], test)}, at {', '.join(values)}{where}"
    return Suspect("split", tree, node - root, summary, tuple(rows.tolist()))


def habits(packing: Packing, answer: Answer, failed: Array) -> tuple[str, ...]:
    """Faults of the whole port that together give most of its failing answers, and spoil few of the others."""
    choices, outputs = packing.choices, packing.outputs
    rows = np.concatenate([_sample(marked, len(outputs.first_output)) for marked in (failed, ~failed)])
    at = [i for i, column in enumerate(choices.columns) if column.kind is Kind.NUMERIC and not column.by_value]
    encoded, given = choices.encode(packing.points[rows]), choices.columns_at(packing.points[rows])
    if not at:
        return ()
    casts = np.array([choices.model.schema.features[index].float32 for index in at])
    known = dict(_habits(np.column_stack([given[index] for index in at]), casts))

    def agreeing(names: list[str]) -> Array:
        changed = encoded.copy()
        for name in filter(names.__contains__, known):
            changed[:, at] = known[name](changed[:, at])
        return answer.agrees(outputs.output(answer.kind, outputs.sums(changed).raw), rows)

    chosen, best = list[str](), ~failed[rows]
    while True:
        trials = {name: agreeing([*chosen, name]) for name in known if name not in chosen}
        name = max(trials, key=lambda name: int(trials[name].sum()), default="")
        if not name or trials[name].sum() <= best.sum():
            return tuple(chosen) if (~best & ~failed[rows]).mean() < 0.05 and best[failed[rows]].mean() > 0.5 else ()
        chosen, best = [*chosen, name], trials[name]


def _habits(given: Array, casts: Array) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    if casts.any():
        yield "compares float64 inputs, where the model casts them to float32 first", lambda _: given
    if not casts.all():
        yield "casts its inputs to float32, where the model does not", round32
        yield "does not take -1e-35 for zero, as LightGBM does", lambda x: np.where(x == _NEAR_ZERO, 2 * x, x)
    for words, to in ("<, where the model has <=", np.inf), ("<=, where the model has <", -np.inf):
        yield f"tests {words}", partial(_nudged, casts, to)
    for words, number in ("as 0", 0.0), ("as above every threshold", np.inf), ("as below every threshold", -np.inf):
        yield f"takes NaN {words}", partial(np.nan_to_num, nan=number, posinf=np.inf, neginf=-np.inf)


def _nudged(casts: Array, towards: float, seen: Array) -> Array:
    return np.where(casts & (round32(seen) == seen), step32(seen, towards), step64(seen, towards))
