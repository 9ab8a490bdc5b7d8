"""Decision diagrams: our own multi-valued ones, BDDs through dd, and the bridge to pyeda."""
