"""Ensembles of decision trees: votes and sums."""

from ensembles.additive import Additive
from ensembles.majority import Majority

__all__ = ["Additive", "Majority"]
