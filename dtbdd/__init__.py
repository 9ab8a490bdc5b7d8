"""diff for decision trees and tree ensembles: a proof of equivalence, or an input where two models differ."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtbdd.app.audit import audit as audit
    from dtbdd.app.compare import assert_equivalent as assert_equivalent
    from dtbdd.app.compare import compare as compare
    from dtbdd.app.crosscheck import crosscheck as crosscheck
    from dtbdd.app.dedupe import dedupe as dedupe
    from dtbdd.app.diff import diff as diff
    from dtbdd.app.draw import draw as draw
    from dtbdd.app.gap import max_gap as max_gap
    from dtbdd.app.info import info as info
    from dtbdd.app.load import load as load
    from dtbdd.app.load import parse as parse
    from dtbdd.app.proofs import prove as prove
    from dtbdd.app.proofs import verify as verify
    from dtbdd.app.propositions import from_formula as from_formula
    from dtbdd.app.propositions import rules as rules
    from dtbdd.app.propositions import to_bdd as to_bdd
    from dtbdd.app.propositions import to_formula as to_formula
    from dtbdd.app.propositions import to_pyeda as to_pyeda
    from dtbdd.app.report.page import to_html as to_html
    from dtbdd.app.save import save as save
    from dtbdd.app.simplify import simplify as simplify
    from dtbdd.app.strategies import compare_criteria as compare_criteria
    from dtbdd.checkers.protocol import Verdict as Verdict
    from dtbdd.checkers.result import Result as Result
    from dtbdd.errors import Error as Error
    from dtbdd.space.domain import Domain as Domain
    from dtbdd.trees.tree import Tree as Tree

# Names load on first use, which keeps the command line quick to start.
_HOMES = {
    "diff": "dtbdd.app.diff",
    "max_gap": "dtbdd.app.gap",
    "compare": "dtbdd.app.compare",
    "assert_equivalent": "dtbdd.app.compare",
    "crosscheck": "dtbdd.app.crosscheck",
    "Domain": "dtbdd.space.domain",
    "Result": "dtbdd.checkers.result",
    "Verdict": "dtbdd.checkers.protocol",
    "Error": "dtbdd.errors",
    "Tree": "dtbdd.trees.tree",
    "dedupe": "dtbdd.app.dedupe",
    "audit": "dtbdd.app.audit",
    "compare_criteria": "dtbdd.app.strategies",
    "draw": "dtbdd.app.draw",
    "info": "dtbdd.app.info",
    "to_html": "dtbdd.app.report.page",
    "load": "dtbdd.app.load",
    "parse": "dtbdd.app.load",
    "simplify": "dtbdd.app.simplify",
    "save": "dtbdd.app.save",
    "prove": "dtbdd.app.proofs",
    "verify": "dtbdd.app.proofs",
    "from_formula": "dtbdd.app.propositions",
    "rules": "dtbdd.app.propositions",
    "to_bdd": "dtbdd.app.propositions",
    "to_formula": "dtbdd.app.propositions",
    "to_pyeda": "dtbdd.app.propositions",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "learn":
        return importlib.import_module("dtbdd.learn")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("dtbdd")
    if name not in _HOMES:
        raise AttributeError(f"module 'dtbdd' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "learn"]
