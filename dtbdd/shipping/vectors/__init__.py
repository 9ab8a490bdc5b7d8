"""Test vectors: rows that try every leaf and split of a model, for ports that dtbdd cannot read."""
