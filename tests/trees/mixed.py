"""Trees in the notation with tests of every kind, as text beside its meaning."""

from itertools import product

from dtbdd.testing.building import as_text
from dtbdd.testing.families import COLOURS
from dtbdd.testing.sketches import attributes, cases, comparisons, leaf_at, subsets
from dtbdd.testing.strategies import sketches

GRID = product((0, 1), (0, 1, 1.5, 2, 2.5, 3, 4), [*COLOURS, "other"])
ROWS = [{"p": p, "x": x, "c": c} for p, x, c in GRID]
_GROUPS = [attributes("p"), cases("c", COLOURS), subsets("c", COLOURS), subsets("x", (1, 2, 3))]
_GROUPS += [comparisons("x", (1, 2, 3))] * 2


def mixed(leaves=(0, 1)):
    """A tree's text, and its label on each of ROWS."""
    return sketches(_GROUPS, leaves, 3).map(lambda sketch: (as_text(sketch), [leaf_at(sketch, row) for row in ROWS]))
