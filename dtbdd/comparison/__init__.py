"""The front door: the only part of dtbdd that knows ensembles."""
