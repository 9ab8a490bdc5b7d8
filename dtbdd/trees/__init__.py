"""Decision trees as flat arrays, their notation, measures and operations."""
