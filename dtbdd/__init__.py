"""diff for decision trees and tree ensembles: a proof of equivalence, or an input where two models differ."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtbdd.changes.diff import diff as diff
    from dtbdd.checkers.protocol import Verdict as Verdict
    from dtbdd.checkers.result import Result as Result
    from dtbdd.comparison.compare import assert_equivalent as assert_equivalent
    from dtbdd.comparison.compare import compare as compare
    from dtbdd.comparison.crosscheck import crosscheck as crosscheck
    from dtbdd.comparison.max_gap import max_gap as max_gap
    from dtbdd.errors import Error as Error
    from dtbdd.formats.load import load as load
    from dtbdd.formats.load import parse as parse
    from dtbdd.properties.check import check as check
    from dtbdd.report.as_markdown import to_markdown as to_markdown
    from dtbdd.report.draw import draw as draw
    from dtbdd.report.page import to_html as to_html
    from dtbdd.research.audit import audit as audit
    from dtbdd.research.cleaning import clean as clean
    from dtbdd.research.cleaning import strip as strip
    from dtbdd.research.criteria_study import compare_criteria as compare_criteria
    from dtbdd.research.dedupe import dedupe as dedupe
    from dtbdd.research.functions import to_bdd as to_bdd
    from dtbdd.research.functions import to_pyeda as to_pyeda
    from dtbdd.research.info import info as info
    from dtbdd.research.proofs import prove as prove
    from dtbdd.research.proofs import verify as verify
    from dtbdd.research.propositions import from_formula as from_formula
    from dtbdd.research.propositions import rules as rules
    from dtbdd.research.propositions import to_formula as to_formula
    from dtbdd.research.simplify import simplify as simplify
    from dtbdd.shipping.save import save as save
    from dtbdd.shipping.vectors.suite import vectors as vectors
    from dtbdd.space.domain import Domain as Domain
    from dtbdd.trees.tree import Tree as Tree

# Names load on first use, which keeps the command line quick to start.
_NAMES = {
    "checkers.protocol": "Verdict",
    "checkers.result": "Result",
    "comparison.compare": "assert_equivalent compare",
    "comparison.crosscheck": "crosscheck",
    "changes.diff": "diff",
    "comparison.max_gap": "max_gap",
    "errors": "Error",
    "formats.load": "load parse",
    "shipping.save": "save",
    "report.as_markdown": "to_markdown",
    "report.draw": "draw",
    "report.page": "to_html",
    "space.domain": "Domain",
    "research.audit": "audit",
    "research.cleaning": "clean strip",
    "research.criteria_study": "compare_criteria",
    "research.dedupe": "dedupe",
    "research.functions": "to_bdd to_pyeda",
    "research.info": "info",
    "research.proofs": "prove verify",
    "properties.check": "check",
    "research.propositions": "from_formula rules to_formula",
    "research.simplify": "simplify",
    "shipping.vectors.suite": "vectors",
    "trees.tree": "Tree",
}
_HOMES = {name: f"dtbdd.{module}" for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("learn", "testing"):
        return importlib.import_module(f"dtbdd.{name}")
    if name == "__version__":
        return importlib.import_module("dtbdd.version").VERSION
    if name not in _HOMES:
        raise AttributeError(f"module 'dtbdd' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "learn"]
