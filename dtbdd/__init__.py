"""diff for decision trees and tree ensembles: a proof of equivalence, or an input where two models differ."""

import importlib
from typing import TYPE_CHECKING, Any

from dtbdd import hooks

if TYPE_CHECKING:
    from dtbdd.checkers.protocol import Verdict as Verdict
    from dtbdd.checkers.result import Result as Result
    from dtbdd.comparison.compare import assert_equivalent as assert_equivalent
    from dtbdd.comparison.compare import compare as compare
    from dtbdd.comparison.crosscheck import crosscheck as crosscheck
    from dtbdd.comparison.diff import diff as diff
    from dtbdd.comparison.max_gap import max_gap as max_gap
    from dtbdd.errors import Error as Error
    from dtbdd.formats.load import load as load
    from dtbdd.formats.load import parse as parse
    from dtbdd.formats.save import save as save
    from dtbdd.report.draw import draw as draw
    from dtbdd.report.page import to_html as to_html
    from dtbdd.space.domain import Domain as Domain
    from dtbdd.tools.audit import audit as audit
    from dtbdd.tools.cleaning import clean as clean
    from dtbdd.tools.cleaning import strip as strip
    from dtbdd.tools.criteria_study import compare_criteria as compare_criteria
    from dtbdd.tools.dedupe import dedupe as dedupe
    from dtbdd.tools.functions import to_bdd as to_bdd
    from dtbdd.tools.functions import to_pyeda as to_pyeda
    from dtbdd.tools.info import info as info
    from dtbdd.tools.proofs import prove as prove
    from dtbdd.tools.proofs import verify as verify
    from dtbdd.tools.properties.check import check as check
    from dtbdd.tools.propositions import from_formula as from_formula
    from dtbdd.tools.propositions import rules as rules
    from dtbdd.tools.propositions import to_formula as to_formula
    from dtbdd.tools.simplify import simplify as simplify
    from dtbdd.tools.vectors.suite import vectors as vectors
    from dtbdd.trees.tree import Tree as Tree

# Names load on first use, which keeps the command line quick to start.
_NAMES = {
    "checkers.protocol": "Verdict",
    "checkers.result": "Result",
    "comparison.compare": "assert_equivalent compare",
    "comparison.crosscheck": "crosscheck",
    "comparison.diff": "diff",
    "comparison.max_gap": "max_gap",
    "errors": "Error",
    "formats.load": "load parse",
    "formats.save": "save",
    "report.draw": "draw",
    "report.page": "to_html",
    "space.domain": "Domain",
    "tools.audit": "audit",
    "tools.cleaning": "clean strip",
    "tools.criteria_study": "compare_criteria",
    "tools.dedupe": "dedupe",
    "tools.functions": "to_bdd to_pyeda",
    "tools.info": "info",
    "tools.proofs": "prove verify",
    "tools.properties.check": "check",
    "tools.propositions": "from_formula rules to_formula",
    "tools.simplify": "simplify",
    "tools.vectors.suite": "vectors",
    "trees.tree": "Tree",
}
_HOMES = {name: f"dtbdd.{module}" for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)
hooks.REGISTERED.update(
    negate="dtbdd.trees.operations:negate",
    combine="dtbdd.trees.operations:combine",
    narrate="dtbdd.logic.narration:narrate",
    load="dtbdd.formats.load:load",
    domain="dtbdd.tools.domains:domain_from_data",
    export="dtbdd.tools.export:export",
    claim="dtbdd.checkers.wording:headline",
    text="dtbdd.checkers.wording:result_text",
    page="dtbdd.report.page:fragment",
    check_claim="dtbdd.tools.properties.wording:headline",
    check_text="dtbdd.tools.properties.wording:checked_text",
    check_page="dtbdd.report.properties:fragment",
    picture="dtbdd.report.notebook:model_html",
)


def __getattr__(name: str) -> Any:
    if name in ("learn", "testing"):
        return importlib.import_module(f"dtbdd.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("dtbdd")
    if name not in _HOMES:
        raise AttributeError(f"module 'dtbdd' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "learn"]
