"""Small trees and votes with every kind of test, pairs of them, and an oracle that knows nothing of cells.

A *sketch* is a label or a `Node`. A list of sketches is a vote, or a tree if it has one member.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import dtbdd
from dtbdd.space.features import Feature, Kind, Naming, Schema
from dtbdd.space.splits import Op, Split
from dtbdd.space.values import ValueSet
from dtbdd.trees.nodes import LEAF, Nodes
from ensembles.majority import Majority

COLOURS = ("red", "green", "blue")
SIZES = ("small", "medium", "large")
THRESHOLDS = {"x": (0.0, 0.1, float(np.float32(0.1)), 1.0, math.nextafter(1.0, 2)), "y": (-1.0, 2.5)}
NAMES = ("p", "q", "x", "y", "colour")
_OPS = {"<=": Op.LE, "<": Op.LT, ">": Op.GT, ">=": Op.GE}
_OPPOSITE = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}


class Condition(NamedTuple):
    name: str
    op: str  # A comparison, "holds", "in", or "case" for a multiway split.
    operand: object = None
    missing: bool = False


class Node(NamedTuple):
    condition: Condition
    yes: object
    no: object


@cache
def conditions(notation):
    flags = False, True
    colour_sets = [*itertools.combinations(COLOURS, 1), *itertools.combinations(COLOURS, 2), COLOURS]
    kinds = [
        [Condition(name, "holds") for name in "pq"],
        *([Condition(name, *rest) for rest in itertools.product(_OPS, THRESHOLDS[name], flags)] for name in "xy"),
        [Condition("colour", "in", *rest) for rest in itertools.product(colour_sets, flags)],
    ]
    if notation:
        kinds.append([Condition("colour", "case", colour) for colour in COLOURS])
        kinds.append([Condition("size", "case", size) for size in SIZES])
    return st.one_of([st.sampled_from(kind) for kind in kinds])


@st.composite
def sketches(draw, tests, classes, depth=3):
    labels, stops = st.integers(0, classes - 1), st.integers(0, 5)

    def grow(depth):
        if not depth or draw(stops) == 5:
            return draw(labels)
        return Node(draw(tests), grow(depth - 1), grow(depth - 1))

    return grow(depth)


def reshaped(sketch, random, spare):
    """The same function in another shape. `spare` lists conditions to test for nothing."""
    choice = random.randrange(8)
    if choice == 0:
        return Node(random.choice(spare), sketch, reshaped(sketch, random, spare) if _is_leaf(sketch) else sketch)
    if _is_leaf(sketch):
        return sketch
    test, yes, no = sketch.condition, reshaped(sketch.yes, random, spare), reshaped(sketch.no, random, spare)
    if choice <= 3 and not _is_leaf(yes):
        return Node(yes.condition, Node(test, yes.yes, no), Node(test, yes.no, no))
    if choice <= 5 and test.op in _OPPOSITE:
        return Node(test._replace(op=_OPPOSITE[test.op], missing=not test.missing), no, yes)
    return Node(test, yes, no)


def edited(sketch, random, classes):
    """`sketch` with one leaf, one comparison or one route of NaN changed."""
    if _is_leaf(sketch):
        return (sketch + 1) % classes
    test, choice = sketch.condition, random.randrange(8)
    if choice == 0 and test.op in _OPS:
        return sketch._replace(condition=test._replace(op=test.op[0] if "=" in test.op else test.op + "="))
    if choice == 1:
        return sketch._replace(condition=test._replace(missing=not test.missing))
    side = "yes" if choice % 2 else "no"
    return sketch._replace(**{side: edited(getattr(sketch, side), random, classes)})


def _combined(choose, first, second):
    if not _is_leaf(first):
        return Node(first.condition, _combined(choose, first.yes, second), _combined(choose, first.no, second))
    return choose(first, second) if _is_leaf(second) else _combined(choose, second, first)


def regrouped(members, random, classes):
    """The same vote from other members, and perhaps from more of them."""
    members, choice = random.sample(members, len(members)), random.randrange(4)
    if choice == 0:
        return members * 2
    if choice == 1:
        return [*members, *range(classes)]
    if len(members) > 1:
        members[:2] = _combined(min, *members[:2]), _combined(max, *members[:2])
    return members


def _is_leaf(sketch):
    return isinstance(sketch, int)


def as_text(sketch):
    if _is_leaf(sketch):
        return str(sketch)
    (name, op, operand, _), yes, no = sketch.condition, as_text(sketch.yes), as_text(sketch.no)
    if op == "case":
        others = ["*"] if name == "colour" else [size for size in SIZES if size != operand]
        return f"{name}{{{operand}: {yes}, {', '.join(f'{other}: {no}' for other in others)}}}"
    if op == "in":
        return f"[{name} in {{{', '.join(sorted(operand))}}}]({yes}, {no})"
    return f"{name}({yes}, {no})" if op == "holds" else f"[{name} {op} {operand!r}]({yes}, {no})"


def from_notation(members):
    texts = [as_text(member) for member in members]
    return dtbdd.parse(texts[0] if len(texts) == 1 else f"majority({', '.join(texts)})")


def as_library_model(members, classes, float32, colours=COLOURS):
    """A model like a library's: fixed columns, a route for NaN at every split, its own coding of the colours."""
    features = (
        *(Feature(name, Kind.BOOLEAN) for name in "pq"),
        *(Feature(name, float32=float32, missing=True) for name in "xy"),
        Feature("colour", Kind.NOMINAL, missing=True, categories=tuple(colours)),
    )

    def preorder(sketch):
        if _is_leaf(sketch):
            return [(LEAF, sketch)]
        name, op, operand, missing = sketch.condition
        if op == "in":
            split = Split(Op.IN, NAMES.index(name), 0.0, ValueSet.points(map(colours.index, operand)), missing)
        elif op == "holds":
            split = Split(Op.TRUE, NAMES.index(name))
        else:
            split = Split(_OPS[op], NAMES.index(name), operand, None, missing)
        return [(split, 0), *preorder(sketch.yes), *preorder(sketch.no)]

    def tree(sketch):
        nodes, label = zip(*preorder(sketch), strict=True)
        schema = Schema(features, Naming.NAMES)
        return dtbdd.Tree(schema=schema, nodes=Nodes.of(nodes), classes=tuple(range(classes)), label=np.array(label))

    return tree(members[0]) if len(members) == 1 else Majority(map(tree, members))


class Case(NamedTuple):
    left: object
    right: object
    made_equal: bool
    notation: bool
    float32: bool


@st.composite
def cases(draw, most_members=1):
    """Two models: made equal, made equal and then edited, or drawn apart."""
    notation, classes, random = draw(st.booleans()), draw(st.integers(2, 4)), draw(st.randoms(use_true_random=True))
    tests = conditions(notation)
    votes = st.lists(sketches(tests, classes, 4 if most_members == 1 else 2), min_size=1, max_size=most_members)
    kind = draw(st.sampled_from(["equal", "edited", "equal", "edited", "apart"]))
    left, spare = draw(votes), draw(st.lists(tests, min_size=1, max_size=3))
    if kind == "apart":
        right = draw(votes)
    else:
        right = left if most_members == 1 else regrouped(left, random, classes)
        right = [reshaped(member, random, spare) if k < 2 else member for k, member in enumerate(right)]
    if kind == "edited":
        right[0] = edited(right[0], random, classes)
    if notation:
        return Case(from_notation(left), from_notation(right), kind == "equal", True, False)
    casts = draw(st.tuples(st.booleans(), st.booleans()))
    models = as_library_model(left, classes, casts[0]), as_library_model(right, classes, casts[1], COLOURS[::-1])
    return Case(*models, kind == "equal", False, any(casts))


def telling_rows(case):
    """Every mix of each threshold, its float neighbours, NaN, each category and an unseen one."""
    dtype, nan = np.float32 if case.float32 else np.float64, [] if case.notation else [math.nan]
    values = {"p": [0, 1], "q": [0, 1], "colour": [*COLOURS, "mauve", *nan], "size": list(SIZES)}
    for name, thresholds in THRESHOLDS.items():
        near = {float(np.nextafter(dtype(t), dtype(to))) for t in thresholds for to in (-np.inf, t, np.inf)}
        values[name] = [*sorted(near), *nan]
    names = sorted({*case.left.feature_names, *case.right.feature_names})
    return [dict(zip(names, row, strict=True)) for row in itertools.product(*(values[name] for name in names))]


def differ_somewhere(case):
    rows = telling_rows(case)
    return bool((case.left.predict(rows) != case.right.predict(rows)).any())
