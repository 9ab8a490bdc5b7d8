"""Branch and bound over sums of trees: their maximum, and the points where none of them is negative."""

from ensembles.search.queries import cores, maximise, satisfy, satisfy_by_turns
from ensembles.search.tree_sums import Bounds, Sum

__all__ = ["Bounds", "Sum", "cores", "maximise", "satisfy", "satisfy_by_turns"]
