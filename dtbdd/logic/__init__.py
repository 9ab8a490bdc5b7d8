"""Propositions, the axioms of decision trees, derivations and their checker."""
