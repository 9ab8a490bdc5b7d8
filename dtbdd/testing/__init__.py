"""Test your own equivalence checker: Hypothesis strategies for models and pairs, and `challenge`."""

from dtbdd.errors import require

require("hypothesis", "dtbdd.testing", "dtbdd[testing]")

from dtbdd.testing.challenges import challenge  # noqa: E402
from dtbdd.testing.strategies import different_pairs, equivalent_pairs, sums, trees, votes  # noqa: E402

__all__ = ["challenge", "different_pairs", "equivalent_pairs", "sums", "trees", "votes"]
