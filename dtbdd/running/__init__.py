"""Budgets, worker processes, executors and progress."""
