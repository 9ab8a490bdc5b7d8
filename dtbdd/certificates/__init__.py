"""Certificates: the stand-alone checker, and the prover that writes for it."""
