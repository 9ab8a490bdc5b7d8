"""A diagram as a term, in the tests that a reduced tree may make."""

from collections.abc import Sequence

from dtbdd.diagrams.diagram import Diagram, cells_by_child
from dtbdd.reduce.shared_trees import Terms, Tests
from dtbdd.running.budget import Budget
from dtbdd.trees.stackless import Call, finish


def term_of(diagram: Diagram, terms: Terms, budget: Budget) -> int:
    """`terms` is over the diagram's grid, and has a leaf for each of its outcomes."""
    made: dict[int, int] = {~outcome: outcome for outcome in diagram.outcomes}
    for node, axis, edges in diagram.from_the_bottom():
        budget.check()
        runs = [(start, end, made[child]) for start, end, child in edges]
        if terms.axes[axis].tests is Tests.THRESHOLDS:
            made[node] = _by_thresholds(terms, axis, runs)
        elif terms.axes[axis].tests is Tests.PARTITIONS:
            made[node] = _by_groups(terms, axis, cells_by_child(runs))
        else:
            made[node] = finish(_by_own_tests(terms, axis, cells_by_child(runs)))
    return made[diagram.root]


def _by_thresholds(terms: Terms, axis: int, runs: Sequence[tuple[int, int, int]]) -> int:
    """NaN goes along with numbers that lead where it does, and else gets a test of its own."""
    ordered = terms.axes[axis].ordered
    has_nan = terms.axes[axis].cells > ordered
    of_nan = runs[-1][2] if has_nan else None
    numbers = [run for run in runs if run[0] < ordered]
    term = numbers[-1][2]
    for _, end, child in reversed(numbers[:-1]):
        nan = 1 << ordered if child == of_nan else 0
        term = terms.split(axis, (1 << end) - 1 | nan, child, term)
    if of_nan is not None and all(child != of_nan for _, _, child in numbers):
        return terms.split(axis, (1 << ordered) - 1, term, of_nan)
    return term


def _by_groups(terms: Terms, axis: int, cells: dict[int, int]) -> int:
    term, *others = cells
    for child in others:
        term = terms.split(axis, cells[child], child, term)
    return term


def _by_own_tests(terms: Terms, axis: int, cells: dict[int, int]) -> Call[int]:
    """Cells that lead apart are told apart by some test of the model. Take the one that divides the fewest groups."""
    if len(cells) == 1:
        return next(iter(cells))
    live = sum(cells.values())
    tests = (side for side in terms.axes[axis].own if live & side not in (0, live))
    side = min(tests, key=lambda side: sum(own & side not in (0, own) for own in cells.values()))
    inside = yield _by_own_tests(terms, axis, {child: own & side for child, own in cells.items() if own & side})
    outside = yield _by_own_tests(terms, axis, {child: own & ~side for child, own in cells.items() if own & ~side})
    return terms.split(axis, side, inside, outside)
