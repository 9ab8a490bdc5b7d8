"""The one list of engines, which `compare`, `crosscheck`, the tests and the benchmarks all go through."""

import pkgutil

from dtbdd.checkers.protocol import Engine
from dtbdd.errors import UsageError

# Where each engine is, as module:name. A module loads only when its engine is asked for.
_HOMES = {
    "auto": "ensembles.engines.auto:ENGINE",
    "walk": "dtbdd.checkers.walk:ENGINE",
    "zantema": "dtbdd.checkers.zantema:ENGINE",
    "cockett": "dtbdd.checkers.cockett:ENGINE",
    "brute": "dtbdd.checkers.brute:ENGINE",
    "diagram": "ensembles.engines.diagram:ENGINE",
    "bdd": "ensembles.engines.bdd:ENGINE",
    "bdd-python": "ensembles.engines.bdd:PYTHON_ENGINE",
    "pyeda": "dtbdd.checkers.bdd:PYEDA_ENGINE",
    "sat": "ensembles.engines.sat.engine:ENGINE",
    "align": "ensembles.engines.align:ENGINE",
    "algebra": "ensembles.engines.algebra.engine:ENGINE",
    "search": "ensembles.engines.search:ENGINE",
}
NAMES = tuple(_HOMES)[1:]
DIAGRAM_ENGINES = "auto", "bdd", "bdd-python"  # They take a formula or a BDD without its tree.


def engine_named(name: str) -> Engine:
    if name not in tuple(_HOMES):
        raise UsageError(f"there is no engine {name!r}; choose from {', '.join(_HOMES)}")
    return pkgutil.resolve_name(_HOMES[name])
