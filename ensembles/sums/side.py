"""One model of a pair as a sum of trees over the pair's cells."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.deadline import checkpoint
from dtbdd.errors import ScopeError, UnsupportedError
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round_down, round_up
from dtbdd.trees.cell_trees import CellTrees
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.majority import Majority
from ensembles.rounding import rounding_bound
from ensembles.step_kinds import KINDS
from ensembles.sums.terms import Terms, add, exact_sum, worst_total

FEW_SCORES = 2


def numeric_leaves(model: Model) -> Array | None:
    """Per node, the labels of a tree that has only numbers as labels, which count as scores against a regressor."""
    if not isinstance(model, Tree) or model.outputs or model.label is None or model.classes is None:
        return None
    if any(isinstance(label, str | bool) or abs(label) > 1e300 for label in model.classes):
        return None
    return np.array(model.classes, dtype=np.float64)[model.label][:, None]


def leaf_scores(model: Model) -> Array:
    """Per node, the scores of a single tree."""
    values = model.values if isinstance(model, Tree) and model.values is not None else numeric_leaves(model)
    assert values is not None
    return values


def link_of(model: Model) -> str:
    """The link of the compared scores. Softmax over two classes is the sigmoid of their difference."""
    if not isinstance(model, Additive):
        return "identity"
    if model.link.name == "softmax" and len(model.keys or model.classes or ()) == 2:
        return "sigmoid"
    return model.link.name


@dataclass(frozen=True, eq=False)
class Side:
    """`model` is the sum, and `original` the model that was given. Trees and votes become sums of their own."""

    original: Model
    model: Additive
    trees: CellTrees
    nodes: Array  # Each node's node in the model.

    @classmethod
    def of(cls, pair: Pair, which: int, labels: bool) -> "Side":
        if pair.rejects_some:
            raise ScopeError("a multiway split has no branch for some values; add a default (*:) or use --domain")
        original, every = pair.models[which], pair.trees
        members = slice(pair.left_members, None) if which else slice(pair.left_members)
        roots = every.roots[members]
        span = slice(int(roots[0]), int(roots[0] + every.lengths[members].sum())) if len(roots) else slice(0, 0)
        right = np.maximum(every.right[span] - span.start, -1)
        trees = CellTrees(every.grid, every.test[span], right, roots - span.start, every.origin[span])
        return cls(original, as_sum(original, labels), trees, trees.origin - which * len(pair.models[0].nodes))

    @property
    def is_own_sum(self) -> bool:
        return self.model is self.original

    @property
    def is_boosted(self) -> bool:
        """Whether its classes seldom tie. In a forest, a vote or behind a calibration curve they do so every day."""
        model = self.model
        if not self.is_own_sum or model.labels_only or model.divisor != 1 or model.link.jumps:
            return False
        shares = model.entries.amount.min(initial=0) >= 0 and model.entries.amount.max(initial=0) <= 1
        return not (shares and model.link.name == "identity")

    @property
    def factor(self) -> Fraction:
        return Fraction(self.model.scale) / Fraction(self.model.divisor)

    @cached_property
    def rounding(self) -> Array:
        """Per raw score, how far the runtime can be from the exact sum."""
        return rounding_bound(self.model) if self.is_own_sum else np.zeros(len(self.model.base))

    @property
    def width(self) -> int:
        """How many raw scores a leaf holds."""
        return int(self.model.values.shape[1])

    @cached_property
    def values(self) -> Array:
        """A row per node. With many classes it is large, so work that can goes by the model's `entries`."""
        return self.model.values[self.nodes]

    def leaves(self, points: Array) -> Array:
        """The model's own leaves at `points`."""
        return self.nodes[self.trees.leaves(points)]

    def tree_weights(self, weights: Array) -> Array:
        """From a weight per raw score, a weight per tree and column of its leaves."""
        return weights[self.model.first_output[:, None] + np.arange(self.width)]

    def feeding(self, weights: Array) -> Array:
        """The trees that feed a raw score whose weight is not zero."""
        before, first = np.append(0, np.cumsum(weights != 0)), self.model.first_output
        return np.flatnonzero(before[first + self.width] > before[first])

    @cached_property
    def _filled(self) -> list[Array]:
        """Per raw score, the leaves that add something to it."""
        nodes, outputs, _ = self.model.entries.listed(self.nodes)
        ends = np.cumsum(np.bincount(outputs, minlength=len(self.model.base)))
        return np.split(nodes[np.argsort(outputs, kind="stable")], ends[:-1])

    def part(self, weights: Array, chosen: Array | None, whole: Array | None) -> tuple[CellTrees, Array]:
        """The chosen trees, or all, and each of their nodes' node in the model.

        Where leaves hold many classes, most subtrees have nothing for the weighted ones. In chosen trees that need
        not stay `whole`, those become leaves.
        """
        checkpoint(len(self.nodes) * len(self.model.base))  # Callers ask for one output after another.
        if chosen is not None and self.width > FEW_SCORES and (whole is None or len(whole) < len(self.trees.roots)):
            marked = [self.nodes[:0], *(self._filled[output] for output in np.flatnonzero(weights).tolist())]
            nodes = self.trees.spanning(np.sort(np.concatenate(marked)), chosen, whole)
        elif chosen is not None and len(chosen) < len(self.trees.roots):
            nodes = self.trees.nodes_of(chosen)
        else:
            return self.trees, self.nodes
        return self.trees.take(nodes), self.nodes[nodes]

    def unscaled(self, weights: Array, chosen: Array | None = None, whole: Array | None = None) -> Terms:
        """The leaves alone, with the raw scores weighted by 1, 0 or -1. It holds the trees of `part`, in order."""
        trees, nodes = self.part(weights, chosen, whole)
        terms = (self.model.entries.at(nodes, output) * weights[output] for output in np.flatnonzero(weights).tolist())
        value, errors = next(terms, np.zeros(len(nodes))), np.zeros(1)
        for term in terms:
            value, error = add(value, term)
            errors = errors + error
        # Twice the errors, as adding them up rounds too.
        return Terms(trees, value, error=worst_total(trees, errors) * 2)

    def base(self, weights: Array) -> Fraction:
        return exact_sum(self.model.base * weights)

    def terms(self, weights: Array) -> Terms:
        """The weighted raw scores, with every tree that feeds them."""
        return self.unscaled(weights, self.feeding(weights)).times(self.factor).plus(self.base(weights))

    def reach(self, up_to: float = math.inf) -> Array:
        """Per raw score, the sum of each tree's largest reachable |leaf|, of those `up_to` a size."""
        return self.model.entries.reach(self.trees.roots, self.nodes, up_to) * abs(float(self.factor))

    @cached_property
    def raw_range(self) -> Array:
        """The least and the greatest that each exact raw score can be, as two rows."""
        each = [self.terms(weights) for weights in np.eye(len(self.model.base))]
        return np.array([[round_down(terms.lower) for terms in each], [round_up(terms.upper) for terms in each]])

    @cached_property
    def largest(self) -> Array:
        """A quick bound on the size of each raw score."""
        return np.asarray(self.reach() + np.abs(self.model.base))

    def stretched(self, apart: float) -> float:
        """How far the link can take two of the compared scores that are `apart`."""
        link = self.model.link
        kind = KINDS.get(link_of(self.model))
        if kind is not None and kind.steepest is not None:
            return apart * link.slope * kind.steepest
        ends = self.raw_range + np.array([[-apart], [apart]])
        return float(link.spread(ends, np.full(len(self.model.base), apart)).max())

    @cached_property
    def link_error(self) -> float:
        """How far a library's own code for the link can be from the exact function, on the same raw scores."""
        link, kind = self.model.link, KINDS.get(self.model.link.name)
        if link == Link():
            return 0.0
        # The errors of shares hardly depend on the range, so a rough one will do.
        ends = np.array([-self.largest, self.largest]) if kind is not None and kind.gives_shares else self.raw_range
        return float(link.spread(ends, np.zeros(len(self.model.base)), self.model.arithmetic.gives_float32).max())

    @cached_property
    def output_rounding(self) -> float:
        """How far the library's outputs can be from the exact ones, through the sums and then the link."""
        link, float32 = self.model.link, self.model.arithmetic.gives_float32
        ends = self.raw_range + np.array([-self.rounding, self.rounding])
        folds = link.as_folds(len(self.model.base), float32)
        unit = 2.0**-24 if folds[0] and folds[0][-1].float32 else 2.0**-53
        of_mean = (len(folds) - 1) * 2 * unit  # Several folds give probabilities.
        return float(link.spread(ends, self.rounding, float32).max()) + of_mean

    def totals_at(self, per_node: Array, leaves: Array) -> Array:
        """Add up a row per node, each at its tree's outputs. The shape is (rows, outputs)."""
        firsts, totals = self.model.first_output, np.zeros((leaves.shape[1], len(self.model.base)))
        for first in np.unique(firsts):
            totals[:, first : first + per_node.shape[1]] += per_node[leaves[firsts == first]].sum(axis=0)
        return totals

    def sums_at(self, leaves: Array) -> Array:
        """Raw scores added up in float64."""
        return self.model.entries.totals(leaves) * float(self.factor) + self.model.base

    def exact_at(self, leaves: Array, weights: Array) -> Fraction:
        """The weighted raw scores at one leaf per tree."""
        terms = self.model.values[leaves] * self.tree_weights(weights)
        return exact_sum(terms.ravel()) * self.factor + self.base(weights)


def as_sum(model: Model, labels: bool) -> Additive:
    if isinstance(model, Additive):
        return model
    shape: dict[str, Any] = {
        "schema": model.schema,
        "nodes": model.nodes,
        "first_output": np.zeros(len(model.nodes.roots), np.int32),
    }
    if not labels:
        values = leaf_scores(model)
        return Additive(**shape, values=values, base=np.zeros(values.shape[1]))
    assert isinstance(model, Tree | Majority) and model.classes is not None and model.label is not None
    ranks = np.arange(len(model.classes))
    # A head start of less than one vote settles every tie, so no count is ever near another.
    base = ranks / -(2.0 ** len(ranks).bit_length())
    if model.votes is not None and int(model.votes.sum()) << len(ranks).bit_length() >= 2**53:
        raise UnsupportedError(f"a vote with such fine weights and {len(ranks):,} classes is not modelled as a sum")
    return Additive(**shape, values=ballots_of(model), base=base, classes=model.classes, rule=LabelRule())


def ballots_of(model: Tree | Majority) -> Array:
    """Per node and class, the votes that it casts."""
    assert model.classes is not None and model.label is not None
    counts = (model.label[:, None] == np.arange(len(model.classes))).astype(np.float64)
    if model.votes is not None:
        counts *= np.repeat(model.votes, np.diff(model.nodes.roots, append=len(model.nodes)))[:, None]
    return counts
