"""Branch and bound over sums of trees: their maximum, and the points where none of them is negative."""

from ensembles.engines.branching.cluster import cluster_executor
from ensembles.engines.branching.queries import maximise, satisfy
from ensembles.engines.branching.tree_sums import Bounds, Sum

__all__ = ["Bounds", "Sum", "cluster_executor", "maximise", "satisfy"]
