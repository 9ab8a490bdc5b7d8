"""Setting a question up, for one model or two, and all that must hold before its answer is green."""
