"""Trees to and from formulas, and as rules."""

from typing import Any

from dtbdd.errors import UndecidedError, UsageError
from dtbdd.formats.load import load
from dtbdd.logic.formulas import Formula, formula_of, is_proposition, parse_formula, tree_of
from dtbdd.logic.minimising import minimised_rules
from dtbdd.logic.rules import Rule, leaf_rules
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.trees.boolean import boolean_tree, single_tree
from dtbdd.trees.tree import Tree


def from_formula(formula: Any) -> Tree:
    """The model of a formula: text such as `(p & q) | ~r`, a `Formula`, a pyeda function or a BDD of dd."""
    if isinstance(formula, str):
        formula = parse_formula(formula)
    if not is_proposition(formula):
        raise UsageError(f"from_formula takes a formula, not {type(formula).__name__}; `load` reads files and models")
    return tree_of(formula)


def to_formula(model: Any, *, trust_pickle: bool = False) -> Formula:
    """The formula of a two-class Boolean tree, unsimplified: 4n connectives for a tree of size n."""
    return formula_of(load(model, trust_pickle))


def rules(model: Any, *, minimise: bool = False, timeout: float | None = 60, trust_pickle: bool = False) -> list[Rule]:
    """A tree as rules, one per leaf that an input can reach.

    With `minimise`, Espresso shortens the rules of a Boolean tree within `timeout` seconds, and the result is checked.
    """
    tree, budget = single_tree(load(model, trust_pickle), "writing rules"), Budget(timeout)
    if not minimise:
        return leaf_rules(tree)
    try:
        return minimised_rules(boolean_tree(tree, "minimising rules"), budget)
    except OutOfBudget as spent:
        raise UndecidedError(f"the rules were not minimised: {spent}") from None
