"""From the values that a port gives back, to the tree, the sum or the rules that they are."""
