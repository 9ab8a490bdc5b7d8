"""The self-check: a model that was read from an object is held to that object's own `predict`."""
