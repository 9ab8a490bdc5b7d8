"""A smaller tree with the same outputs, checked before it is returned."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import files
from dtbdd.checkers.pair import Pair, same_trees
from dtbdd.checkers.protocol import Verdict
from dtbdd.comparison.compare import compare
from dtbdd.diagrams.building import DiagramTooLargeError
from dtbdd.diagrams.diagram import Diagram
from dtbdd.errors import InternalError, LimitError, UndecidedError, UnsupportedError, UsageError
from dtbdd.formats import pickles
from dtbdd.formats.load import load
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.source import Source
from dtbdd.reduce.simplifying import Reduction, diagram_tree, keeping, reduce_tree, reduce_vote
from dtbdd.reduce.sum_as_tree import label_tree, lone_tree
from dtbdd.reduce.to_sklearn import rebuild
from dtbdd.running.arguments import check_on
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.space.domain import Domain
from dtbdd.space.splits import Op
from dtbdd.study.python_calls import refuse_two_calls
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE, Nodes
from dtbdd.trees.routing import cut
from dtbdd.trees.tree import Tree
from ensembles.diagrams.difference import DIFFER, Difference
from ensembles.diagrams.of_model import label_diagram
from ensembles.majority import Majority

_LEAST_CHECK_SECONDS = 10
_DIAGRAM_NODES, _DIAGRAM_SPLITS = 50_000, 500_000
_OVERLAY_FACTOR = 50


class NotSmallestWarning(UserWarning):
    """`simplify` stopped early. Its tree is equivalent, but there may be a smaller one."""


def simplify(
    model: Any,
    exact: bool = False,
    *,
    on: str = "all",
    domain: Domain | None = None,
    timeout: float | None = 60,
    as_estimator: bool = False,
    trust_pickle: bool = False,
) -> Any:
    """One tree that gives the same outputs as a tree or a vote on every input; for a tree, never a larger one.

    `on="label"` gives up the scores, which lets more leaves merge; it also takes forests and small boosted models.
    `exact` searches for the smallest tree. After `timeout` seconds, the best so far comes with a warning.
    The result is a `Tree`; with `as_estimator`, a fitted scikit-learn tree comes back as a new estimator of its class.
    """
    if as_estimator:
        model = estimator_of(model, trust_pickle)
    tree, shortfall = as_one_tree(load(model, trust_pickle), exact, on, domain, timeout)
    if shortfall:
        warnings.warn(shortfall, NotSmallestWarning, stacklevel=2)
    return to_estimator(model, tree) if as_estimator else tree


def as_one_tree(model: Model, exact: bool, on: str, domain: Domain | None, timeout: float | None) -> Reduction:
    """`simplify`, with the reason for any warning beside the tree."""
    dtype = getattr(domain, "dtype", None)
    model.refuse_variants("a tree", domain or Domain())
    refuse_two_calls(model, dtype)
    found = simplified(model.on_frames(dtype), exact, on, domain, timeout)
    if not model.is_python:
        return found
    # No Python runs the new tree, so no NumPy rounds its thresholds.
    return found._replace(tree=found.tree.amended(source="notation", notes=(), port=None, on_float32=None))


def simplified(model: Model, exact: bool, on: str, domain: Domain | None, timeout: float | None) -> Reduction:
    """Of the model as it stands, without its other readings."""
    check_on(on)
    budget = Budget(timeout)
    if isinstance(model, Majority) and on == "score":
        raise UsageError("a vote has labels only, and no scores")
    if isinstance(model, Majority) and model.weights is None:
        reduction = reduce_vote(model, model.label, _small_diagram(model, domain, budget), exact, domain, budget)
        _check(model, reduction.tree, domain, timeout)
        return reduction
    if (tree := model if isinstance(model, Tree) else lone_tree(model)) is not None:
        original = keeping(tree, on)
    elif model.classes is not None and (on == "label" or (on == "all" and not model.outputs)):
        original = _label_tree(model, domain, budget)
    else:
        advice = "" if model.classes is None else "; --on label (on='label') gives one tree for its labels"
        raise UnsupportedError(f"the outputs of a sum of trees are not simplified{advice}")
    reduction = reduce_tree(original, exact, domain, budget)
    if reduction.tree is not original:
        _check(original, reduction.tree, domain, timeout)
    return reduction


def _small_diagram(model: Model, domain: Domain | None, budget: Budget) -> Diagram | None:
    """That of the labels, if it is of a size to be written out as a tree, and the model routes every input."""
    trees = cut([model], domain)[1]
    if not (trees.test == NO_ROUTE).any():
        with suppress(DiagramTooLargeError, OutOfBudget):
            diagram = label_diagram(model, trees, budget.part(budget.remaining / 3), _DIAGRAM_NODES)
            return diagram if diagram.size_as_tree <= _DIAGRAM_SPLITS else None
    return None


def _label_tree(model: Model, domain: Domain | None, budget: Budget) -> Tree:
    """From the diagram; or, if the trees share no good order of features, from laying them over each other."""
    tree = None
    if diagram := _small_diagram(model, domain, budget):
        with suppress(OutOfBudget):
            tree = diagram_tree(model, diagram, domain, budget)
    if tree is None:
        return label_tree(model, domain, budget)
    if DIFFER in Difference.of_labels(Pair(model, tree, domain)).diagram(Budget()).outcomes:
        raise InternalError("the tree of the diagram differs from the model; please report this, with the model")
    with suppress(LimitError):
        overlaid = label_tree(model, domain, budget, _OVERLAY_FACTOR * len(tree.nodes))
        return min(tree, reduce_tree(overlaid, False, domain, budget).tree, key=lambda own: own.size)
    return tree


def _check(original: Model, tree: Tree, domain: Domain | None, timeout: float | None) -> None:
    # Listed as cases, values that the original cannot route everywhere would be refused instead of compared.
    splits = tree.nodes.splits
    tree = replace(tree, nodes=Nodes(replace(splits, op=np.minimum(splits.op, Op.IN)), tree.nodes.split))
    if isinstance(original, Tree):  # Polynomial, so it needs no limit.
        verdict = same_trees(original, tree, "all", Budget(), domain).verdict
    else:
        seconds = None if timeout is None else max(timeout, _LEAST_CHECK_SECONDS)
        verdict = compare(original, tree, on="label", domain=domain, timeout=seconds, jobs=1).verdict
    if verdict is Verdict.DIFFERENT:
        raise InternalError("the simplified tree differs from the model; please report this, with the model")
    if verdict is not Verdict.EQUIVALENT:
        raise UndecidedError("the time ran out while the simplified tree was being checked; raise the timeout")


def estimator_of(source: Any, trust_pickle: bool) -> Any:
    """The scikit-learn tree that `source` is, or holds as a pickle. Refuses what `to_estimator` cannot copy."""
    if isinstance(source, str | os.PathLike):
        with files.naming(source):
            file = Source.of(source, trust_pickle)
            if not pickles.recognise(file):
                raise UsageError("only a pickled scikit-learn tree is written back as one; write .dt or .json")
            return _checked_estimator(pickles.unpickle(file).thing)
    return _checked_estimator(source)


def _checked_estimator(thing: Any) -> Any:
    if "BaseDecisionTree" not in kinds_of(thing):
        given = type(thing).__name__
        raise UsageError(f"only a fitted scikit-learn decision tree comes back as an estimator, not {given}")
    return thing


def to_estimator(estimator: Any, tree: Tree) -> Any:
    """A copy of a scikit-learn tree with the nodes of `tree`, its simplified form."""
    rebuilt = rebuild(estimator, tree)
    if same_trees(tree, load(rebuilt), "all", Budget()).verdict is not Verdict.EQUIVALENT:
        raise InternalError("the rebuilt estimator differs from the simplified tree; please report this")
    return rebuilt
