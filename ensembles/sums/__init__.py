"""Two models as sums of trees over their common cells, and the questions that this gives."""
