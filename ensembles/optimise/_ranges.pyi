from dtbdd.space.arrays import Array
from dtbdd.trees.cell_trees import CellTrees

def ranges(trees: CellTrees, value: Array, low: Array, high: Array) -> Array: ...
