"""Typed values that depend on a model's inputs, and exact operations on them."""
