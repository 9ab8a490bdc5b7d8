"""The size measures of Jagtap's survey. The root counts as an internal node."""

from dataclasses import dataclass

import numpy as np

from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE


@dataclass(frozen=True)
class Measures:
    nodes: int  # Internal nodes and leaves.
    leaves: int
    attributes: int  # Distinct features tested.
    depth: int  # Edges on the longest path.
    average_depth: float  # Over leaves, unweighted.
    breadth: tuple[int, ...]  # Nodes on each level.
    average_breadth: float


def measure(model: Model) -> Measures:
    """The measures of a tree, or of an ensemble's trees taken together."""
    nodes = model.nodes
    depths = nodes.depths()
    breadth = np.bincount(depths[(nodes.split != NO_ROUTE) & ~nodes.continues], minlength=1)
    leaf_depths = depths[nodes.split == LEAF]
    return Measures(
        nodes=int(breadth.sum()),
        leaves=len(leaf_depths),
        attributes=len(np.unique(nodes.splits.feature)),
        depth=len(breadth) - 1,
        average_depth=float(leaf_depths.mean()) if len(leaf_depths) else 0.0,
        breadth=tuple(breadth.tolist()),
        average_breadth=float(breadth.mean()),
    )
