"""Branch and bound over sums of trees: their maximum, and the points where none of them is negative."""

from ensembles.search.queries import cores, maximise, satisfy, satisfy_by_turns
from ensembles.search.tree_sums import Peak, Sum

__all__ = ["Peak", "Sum", "cores", "maximise", "satisfy", "satisfy_by_turns"]
