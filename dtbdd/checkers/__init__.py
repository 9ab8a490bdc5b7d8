"""Verdicts, budgets, fingerprints, and one file per tree engine."""
