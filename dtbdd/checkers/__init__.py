"""The question and engine protocols, results, and one file per tree engine."""
