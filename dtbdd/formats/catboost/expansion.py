"""Tests on combinations, written out as tests on a model's own columns.

A small model's counters of combinations become such tests, so its trees grow. A large model keeps them as tables. In a
comparison, equal tables stand for one shared unknown number, which is enough for a proof. A difference counts only once
real categories give it; failing that, the counters of the trees that differ are written out, if they fit.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dtbdd.space.counters import Combination
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.additive import Additive

MOST_STEPS = 150_000
MOST_STEPS_FOR_SOME = 500_000

_Rows = list[tuple[int, ...]]
_Known = dict[int | Split, frozenset[int]]  # On a path, the codes that a column can have, and a test's outcome.


def expanded(model: Additive, trees: Collection[int] | None = None) -> Additive:
    """The same function without counters, or without any in `trees`; `model` itself if that takes too many steps."""
    schema, nodes = model.schema, model.nodes
    most = MOST_STEPS if trees is None else MOST_STEPS_FOR_SOME + len(nodes)
    if not schema.combinations or (trees is None and len(nodes) > most // 2):
        return model
    chosen = np.zeros(len(nodes), dtype=np.bool_)
    for tree in range(len(nodes.roots)) if trees is None else trees:
        chosen[nodes.span(tree)] = True
    counters = [(table, values) for table in schema.combinations for values in table.values]
    splits, no, steps = nodes.tolist(), nodes.no.tolist(), 0
    preorder, origin = list[Split | int](), list[int]()
    pending: list[tuple[int, _Known, _Rows | None]] = [(root, {}, None) for root in nodes.roots[::-1].tolist()]
    while pending:
        node, known, rows = pending.pop()
        steps += 1 + len(rows or ()) // 8
        if steps > most:
            return model
        split = splits[node]
        if isinstance(split, int) or split.feature < len(schema.features) or not chosen[node]:
            preorder.append(split)
            origin.append(node)
            if split != LEAF:
                pending += (no[node], known, None), (node + 1, known, None)
            continue
        table, values = counters[split.feature - len(schema.features)]
        usual = bool(values[-1] > split.threshold)
        if rows is None:  # Those that go the other way than an unseen combination.
            rows = [*map(tuple, table.rows[(values[:-1] > split.threshold) != usual].tolist())]
            steps += len(rows) // 2
        parts: tuple[int | Split, ...] = (*table.columns, *table.tests)
        for place, part in enumerate(parts):
            if part in known:
                rows = [row for row in rows if row[place] in known[part]]
        if not rows or (cut := _next_cut(table, rows, known)) is None:
            pending.append((node + 1 if usual != bool(rows) else no[node], known, None))
            continue
        part, yes = cut
        if isinstance(part, Split):
            every = frozenset((0, 1))
            preorder.append(part)
        else:
            every = known.get(part) or frozenset(range(-1, len(schema.features[part].categories or ())))
            preorder.append(Split(Op.IN, part, members=ValueSet.points(yes)))
        steps += len(every) // 16
        origin.append(node)
        pending += (node, known | {part: every - yes}, rows), (node, known | {part: yes}, rows)
    plain = replace(schema, combinations=()) if chosen.all() else schema
    return replace(model, schema=plain, nodes=Nodes.of(preorder), values=model.values[np.array(origin, np.intp)])


def _next_cut(table: Combination, rows: _Rows, known: _Known) -> tuple[int | Split, frozenset[int]] | None:
    """A part and some of its values, to tell `rows` from other inputs. None if all inputs on the path are rows."""
    parts: tuple[int | Split, ...] = (*table.columns, *table.tests)
    for place, part in reversed([*enumerate(parts)]):
        rests: dict[int, set[tuple[int, ...]]] = {}
        for row in rows:
            rests.setdefault(row[place], set()).add(row[:place] + row[place + 1 :])
        alike = frozenset(code for code, rest in rests.items() if rest == rests[rows[0][place]])
        if isinstance(part, Split):
            if alike != known.get(part, {0, 1}):
                return part, frozenset((1,))
        elif alike != known.get(part):
            return part, alike
    return None
