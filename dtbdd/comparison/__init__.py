"""Verdicts on two models, and how far apart they are."""
