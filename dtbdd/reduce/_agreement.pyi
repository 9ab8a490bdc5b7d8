from dtbdd.space._box import Box
from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

def agree(box: Box, trees: CellTrees, outcome: Array, first: Array, second: Array) -> Array: ...
