"""The question that `compare` answers, as a file for other solvers."""
