"""Questions that the engine tests share."""

import math
import random

import dtbdd
from dtbdd.checkers.pair import Pair


def question(left, right):
    return Pair(*(dtbdd.parse(side) if isinstance(side, str) else side for side in (left, right))).label_votes()


def conjunction(attributes):
    return "".join(f"p{k}(" for k in attributes) + "true" + ",false)" * len(attributes)


def random_tree(generator, depth, attributes):
    if not depth:
        return generator.random() < 0.5
    return (generator.randrange(attributes), *(random_tree(generator, depth - 1, attributes) for _ in "ab"))


def text(tree):
    return str(tree).lower() if isinstance(tree, bool) else f"p{tree[0]}({text(tree[1])},{text(tree[2])})"


def vote(trees):
    return f"majority({','.join(map(text, trees))})"


def graft(tree, true, false):
    if isinstance(tree, bool):
        return true if tree else false
    return tree[0], graft(tree[1], true, false), graft(tree[2], true, false)


def regrouped_votes(members, seed=0):
    """Equivalent votes that share one member. At 61 members, only `algebra` can tell in any sensible time."""
    generator = random.Random(seed)
    trees = [random_tree(generator, 4, 60) for _ in range(members)]
    others = trees[-1:]
    for first, second in zip(trees[::2], trees[1::2], strict=False):
        others += graft(first, second, False), graft(first, True, second)
    return vote(trees), vote(generator.sample(others, members))


def pigeonhole(holes):
    """A vote that is true where holes + 1 pigeons each have a hole of their own, which is nowhere; and false."""
    pigeons = range(holes + 1)
    rules = ["".join(f"p{p}_{h}(true," for h in range(holes)) + "false" + ")" * holes for p in pigeons]
    rules += [f"p{p}_{h}(p{o}_{h}(false,true),true)" for h in range(holes) for p in pigeons for o in range(p)]
    return f"majority({','.join(rules + ['false'] * (len(rules) - 1))})", "false"


def assert_witness(result, left, right):
    row = {name: math.nan if value is None else value for name, value in result.to_dict()["witness"]["input"].items()}
    assert left.predict([row])[0] != right.predict([row])[0]
