"""Zantema's algorithm ("Decision Trees: Equivalence and Propositional Operations", Theorem 6), over cells.

Keep a stack of pairs of clean trees. If the first of a pair is a leaf, every leaf of the second must equal it.
If it is p(A, B), push A with the second stripped of p true, and B with the second stripped of p false.
"""

from dtbdd.checkers.protocol import Engine, Outcome, Verdict, Votes, only_trees
from dtbdd.running.budget import Budget
from dtbdd.trees.nested import Plain, PlainSpace, Region


def run(question: Votes, budget: Budget) -> Outcome:
    space = PlainSpace(question.trees.grid, budget.check)
    first, second = space.unfold(question.trees, question.label)  # Trees over cells are clean already.
    pairs: list[tuple[Plain, Plain, Region]] = [(first, second, {})]
    while pairs:
        budget.check()
        x, y, region = pairs.pop()
        if isinstance(x, int):
            for leaf in space.leaves(y, region):
                if leaf != x:
                    return Outcome(Verdict.DIFFERENT, space.point(region))
        else:
            test, a, b = x
            axis, holds, fails = space.divide(region, test)
            pairs.append((a, space.strip(axis, holds, y), region | {axis: holds}))
            pairs.append((b, space.strip(axis, fails, y), region | {axis: fails}))
    return Outcome(Verdict.EQUIVALENT)


ENGINE = Engine("zantema", only_trees, run)
