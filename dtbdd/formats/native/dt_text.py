"""Trees and votes from the `.dt` notation."""

from dtbdd.trees.notation import parse_notation
from dtbdd.trees.tree import Tree
from ensembles.majority import Majority


def parse(text: str) -> Tree | Majority:
    """The tree, or the `majority(...)` of trees, that `text` writes in the `.dt` notation."""
    schema, nodes, classes, label, vote = parse_notation(text.removeprefix("\ufeff"))
    if vote:
        return Majority.from_arrays(label, schema=schema, nodes=nodes, classes=classes, source="notation")
    return Tree(schema=schema, nodes=nodes, classes=classes, label=label, source="notation")
