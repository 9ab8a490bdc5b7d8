import pytest

from ensembles.search import solver


@pytest.fixture
def unaided(monkeypatch):
    """Tiny steps and no local search, so that branch and bound has to find every point itself."""
    monkeypatch.setattr(solver, "FIRST_STEP", 30)
    monkeypatch.setattr(solver, "LONGEST_STEP", 30)
    monkeypatch.setattr(solver.Solver, "_climb", lambda self, work: None)
