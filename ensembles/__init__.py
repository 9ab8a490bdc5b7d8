"""Ensembles of decision trees: votes and sums."""

from ensembles.additive import Additive
from ensembles.majority import Majority
from ensembles.means import mean

__all__ = ["Additive", "Majority", "mean"]
