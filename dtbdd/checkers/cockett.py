"""Cockett's test, as Zantema describes it, over cells.

Let T' be T with U in place of every leaf, so that T' computes U in the shape of T. Clean both and collapse every
p(x, x) to x. Then T and U are equivalent exactly if T and T' have become identical.
"""

from dtbdd.checkers.protocol import Engine, Outcome, Verdict, Votes, only_trees
from dtbdd.errors import InternalError
from dtbdd.running.budget import Budget
from dtbdd.trees.nested import Plain, PlainSpace, Region

_Numbering = dict[tuple[int, int, int], int]


def run(question: Votes, budget: Budget) -> Outcome:
    space = PlainSpace(question.trees.grid, budget.check)
    t, u = space.unfold(question.trees, question.label)
    numbering: _Numbering = {}
    if _collapsed(space, t, numbering) == _collapsed(space, _graft(space, t, u), numbering):
        return Outcome(Verdict.EQUIVALENT)
    region: Region = {}
    for label in space.leaves(t, region):
        for other in space.leaves(u, region):
            if label != other:
                return Outcome(Verdict.DIFFERENT, space.point(region))
    raise InternalError("cockett found the trees different, but no input that shows it")


def _graft(space: PlainSpace, tree: Plain, scion: Plain) -> Plain:
    """`tree` with `scion`, shared and not copied, in place of every leaf."""
    built: list[Plain] = []
    todo = [(tree, False)]
    while todo:
        space.step()
        node, expanded = todo.pop()
        if isinstance(node, int):
            built.append(scion)
        elif expanded:
            built.append((node[0], built.pop(), built.pop()))
        else:
            todo += (node, True), (node[1], False), (node[2], False)
    return built[0]


def _collapsed(space: PlainSpace, tree: Plain, numbering: _Numbering) -> int:
    """Clean and collapse `tree` in one pass. Identical results get equal numbers: a label, or a negative number."""
    region: Region = {}
    built: list[int] = []
    todo: list[tuple[Plain, int, int, bool]] = [(tree, -1, 0, False)]
    while todo:
        space.step()
        node, axis, cells, expanded = todo.pop()
        if cells:
            region[axis] = cells
        if isinstance(node, int):
            built.append(node)
        elif expanded:
            x, y = built.pop(), built.pop()
            built.append(x if x == y else numbering.setdefault((node[0], x, y), ~len(numbering)))
        else:
            axis, holds, fails = space.divide(region, node[0])
            if holds and fails:
                todo += (node, axis, holds | fails, True), (node[1], axis, holds, False), (node[2], axis, fails, False)
            else:
                todo.append((node[1] if holds else node[2], axis, 0, False))
    return built[0]


ENGINE = Engine("cockett", only_trees, run)
