"""Votes as clauses, and the engine that hands those to a SAT solver."""
