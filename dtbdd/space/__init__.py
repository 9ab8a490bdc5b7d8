"""The inputs of a model: value sets, features, the user's domain, and the cells that tests cut them into."""
