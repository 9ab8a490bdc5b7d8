"""Objects with parts that are not modelled: running them, and telling whether two have the same code and state."""
