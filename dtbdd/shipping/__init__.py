"""Putting a model to work: exact exports, test vectors, predictions and domains."""
