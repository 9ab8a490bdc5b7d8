import pytest

from ensembles.engines.branching import hunt


@pytest.fixture
def unaided(monkeypatch):
    """Tiny steps and no local search, so that branch and bound has to find every point itself."""
    monkeypatch.setattr(hunt, "FIRST_STEP", 30)
    monkeypatch.setattr(hunt, "LONGEST_STEP", 30)
    monkeypatch.setattr(hunt.Hunt, "_climb", lambda self, work: None)
