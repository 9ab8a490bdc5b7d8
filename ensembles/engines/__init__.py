"""One file per ensemble engine."""
