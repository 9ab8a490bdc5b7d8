"""The one list of engines, which `compare`, `crosscheck`, the tests and the benchmarks all go through."""

import importlib
from dataclasses import replace
from functools import partial
from typing import Any

from dtbdd.checkers.protocol import Engine, Outcome, Votes
from dtbdd.errors import UsageError
from dtbdd.running.arguments import Jobs, check_jobs
from dtbdd.running.budget import Budget

# Where each engine is, as module:name. A module loads only when its engine is asked for.
_HOMES = {
    "walk": "dtbdd.checkers.walk:ENGINE",
    "zantema": "dtbdd.checkers.zantema:ENGINE",
    "cockett": "dtbdd.checkers.cockett:ENGINE",
    "brute": "dtbdd.checkers.brute:ENGINE",
    "bdd": "dtbdd.checkers.bdd:ENGINE",
    "bdd-python": "dtbdd.checkers.bdd:PYTHON_ENGINE",
    "pyeda": "dtbdd.checkers.bdd:PYEDA_ENGINE",
    "sat": "ensembles.engines.sat:ENGINE",
    "align": "ensembles.engines.align:ENGINE",
    "algebra": "ensembles.engines.algebra:ENGINE",
    "search": "ensembles.engines.search:ENGINE",
}
NAMES = tuple(_HOMES)


def engine_named(name: str, jobs: Jobs = None) -> Engine:
    check_jobs(jobs)
    if name == "auto":
        return Engine("auto", lambda question: None, partial(_auto, jobs=jobs))
    if name not in NAMES:
        raise UsageError(f"there is no engine {name!r}; choose from auto, {', '.join(NAMES)}")
    module, _, attribute = _HOMES[name].partition(":")
    engine = getattr(importlib.import_module(module), attribute)
    return replace(engine, run=partial(engine.run, jobs=jobs)) if name == "search" else engine


def _auto(question: Any, budget: Budget, jobs: Jobs) -> Outcome:
    if isinstance(question, Votes):
        from ensembles.engines import auto_votes

        return auto_votes.run(question, budget)
    from ensembles.engines import auto_sums

    return auto_sums.run(question, budget, jobs)
