"""Any model as one multi-valued diagram, and what is counted on the diagram of where two differ."""
