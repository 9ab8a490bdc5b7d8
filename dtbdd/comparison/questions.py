"""Two loaded models, and what is asked about them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Question
from dtbdd.checkers.result import Coverage
from dtbdd.diagrams.proposition import Proposition, Stumps, expanded, has_large_tree
from dtbdd.diagrams.rule_list import RuleList, RuleStumps, as_outcomes
from dtbdd.errors import ScopeError
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.values import spell
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.study.scope_text import coverage
from dtbdd.text import MODELS
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import NO_ROUTE
from dtbdd.trees.port import in_every_reading
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.majority import Majority
from ensembles.sums.classes import ClassOrder, as_deciders, check_widths, class_order, loaded_like

if TYPE_CHECKING:
    from ensembles.sums.cutoffs import Cutoffs
    from ensembles.sums.question import SumQuestion
    from ensembles.sums.scores import ScoreQuestion


class Comparison:
    """`questions` has one question for "label", one for "score", or both. `as_sums` treats trees and votes as sums.

    `pair` has the models with the user's cut-off, if there is one, and `plain` has them without. With `silence`, the
    caller asks where each model gives a prediction.
    """

    def __init__(self, reading: Reading, options: Options, as_sums: bool = False, silence: bool = False) -> None:
        self.reading, self.options, self.tol = reading, options, options.tol
        self._as_sums, self._silence = as_sums, silence
        left, right = reading.models
        self.given = left, right
        self.pair = self.plain = Pair(loaded_like(left, right), loaded_like(right, left), reading.domain, silence)
        self.cutoffs: Cutoffs | None = None
        if options.cutoff is not None or options.margin is not None:
            from ensembles.sums import cutoffs

            self.cutoffs = cutoffs.Cutoffs.of(self.given, options.cutoff, options.margin)
            self.pair = self.cutoffs.applied(self.plain)
        parts = ("label",) if self.on_diagrams else _common_parts(*self.pair.models, options.on)
        self.scores: ScoreQuestion | None = None  # Set unless scores are absent or compared exactly, leaf by leaf.
        self.sums: dict[str, SumQuestion] = {}  # Those of the questions that are about sums.
        self.questions = {part: self._labels() if part == "label" else self._scores() for part in parts}
        self.classes = class_order(*self.plain.models) if "score" in parts else ClassOrder()

    @cached_property
    def scope(self) -> Coverage:
        picks = "score" in self.sums and self.scores is None
        scope = coverage(self.pair, tuple(self.questions), self.scores, picks, str(self.cutoffs or ""))
        if self.classes.caveats and "label" not in self.questions:
            return replace(scope, narrowings=(*scope.narrowings, "outputs by position, though their classes differ"))
        if self._has_columns_by_position and ("score" in self.questions or self.cutoffs):
            return replace(scope, narrowings=(*scope.narrowings, "output columns by position"))
        ports = [model.port for model in self.given if model.port is not None]
        taken = [port.lone_score_of for port in ports if port.lone_score_of is not None]
        if taken and ("score" in self.questions or self.cutoffs):
            words = f"the query's score as that of the class {spell(taken[0])}"
            return replace(scope, narrowings=(*scope.narrowings, words))
        return scope

    @property
    def _has_columns_by_position(self) -> bool:
        order = self.classes.order
        is_by_labels = order is not None and bool((np.diff(order) < 0).any())
        return not is_by_labels and any(model.port and model.port.outputs_by_position for model in self.given)

    def within(self, domain: Domain) -> "Comparison":
        """The same questions in another domain."""
        if domain in (self.reading.domain, self.pair.cells.scope.domain):
            return self
        return Comparison(self.reading.within(domain), self.options, self._as_sums, self._silence)

    def asks_the_same_as(self, other: "Comparison") -> bool:
        """Of two readings. A frame's type changes only a pipeline's tests, but a port's leaves and sums too."""
        if self.reading.variant is not None or other.reading.variant is not None:
            return False
        if self.reading.frame != other.reading.frame and any(model.is_python for model in self.reading.models):
            return False
        return self.pair.trees.same_as(other.pair.trees)

    def of_models(self, left: Model, right: Model) -> "Comparison":
        """The same questions about other forms of the two models."""
        return Comparison(replace(self.reading, models=(left, right)), self.options, self._as_sums, self._silence)

    def of_scores_within(self, tol: float) -> "Comparison":
        """The question about the scores alone, with another tolerance."""
        options = replace(self.options, on="score", tol=tol, cutoff=None, margin=None)
        return Comparison(self.reading, options, self._as_sums, self._silence)

    @property
    def on_diagrams(self) -> bool:
        """Whether a formula or a BDD stands here without its tree."""
        return any(isinstance(model, Stumps | RuleStumps) for model in self.pair.models)

    def as_trees(self) -> "Comparison":
        return self.of_models(*expanded(*self.given))

    @property
    def exact_leaves(self) -> bool:
        """Whether every question is one of trees and votes, without sums or a tolerance."""
        return not self.sums

    def _labels(self) -> Question:
        if self.cutoffs and self.cutoffs.margin:
            from ensembles.sums.cutoffs import MarginQuestion

            return self._about_labels("label", MarginQuestion(self.pair, self.tol, self.cutoffs))
        models = self.pair.models
        if self.on_diagrams:
            from dtbdd.checkers.on_diagrams import DiagramQuestion

            return DiagramQuestion(self.pair)
        sums = [isinstance(model, Additive) and len(model.nodes.roots) != 1 for model in models]
        if sums.count(True) == 1 and _elects_like_a_vote(self.pair, sums.index(True)):
            sums = []
        if self._as_sums or any(sums):
            from ensembles.sums.linked import label_question

            return self._about_labels("label", label_question(self.pair, self.tol))
        left, right = (
            model.label if isinstance(model, Tree | Majority) else model.labels_at(np.arange(len(model.nodes))[None])
            for model in models
        )
        return self.pair.label_votes((left, right))

    def _about_labels(self, part: str, question: "SumQuestion") -> Question:
        from ensembles.sums.question import Ties

        self.sums[part] = question.with_ties(Ties.COUNT if self.options.strict else Ties.SPARED)
        return self.sums[part]

    def _scores(self) -> Question:
        from ensembles.sums.linked import score_question

        tol = self.tol
        if not tol and not self._as_sums and all(isinstance(model, Tree) for model in self.plain.models):
            return self.plain.score_votes(*self._leaf_scores())
        if (tol or 0) < 1 and (deciders := as_deciders(*self.plain.models)):
            from ensembles.sums.labels import LabelQuestion

            return self._about_labels("score", LabelQuestion(self.plain.with_models(*deciders), None))
        self.scores = self.sums["score"] = score_question(self.plain, tol)
        return self.scores

    def _leaf_scores(self) -> list[Array]:
        from ensembles.sums.side import leaf_scores

        left, right = map(leaf_scores, self.plain.models)
        order = class_order(*self.plain.models).order
        if {left.shape[1], right.shape[1]} == {1, 2} and any(model.classes for model in self.plain.models):
            at = -1 if order is None or order[0] == 0 else 0  # A lone number stands for its own second class.
            return [left[:, [at]], right[:, [at]]]
        check_widths(self.plain.models, left.shape[1], right.shape[1])
        return [left, right if order is None else right[:, order]]

    def severity_at(self, part: str, leaves: list[Array]) -> Array:
        """For each row, how much the models differ in `part` at their own `leaves`; 0 if they do not."""
        if part == "score" and self.scores is not None:
            return self.scores.severity_as_run(leaves)
        if part in self.sums:
            return np.asarray(self.sums[part].severity_at(leaves), dtype=np.float64)
        if part == "label":
            left, right = (self.pair.class_numbers[i][self.pair.models[i].labels_at(leaves[i])] for i in (0, 1))
            return np.asarray(left != right, dtype=np.float64)
        left, right = (values[at[0]] for values, at in zip(self._leaf_scores(), leaves, strict=True))
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(left - right).max(axis=1))


def unexpanded(left: Model, right: Model, on: str) -> tuple[Model, Model]:
    """The models, with each formula or BDD as its stumps if diagrams can decide the pair."""
    if isinstance(left, RuleList) or isinstance(right, RuleList):
        return _as_rules(left, right, on)
    others = [model for model in (left, right) if not isinstance(model, Proposition)]
    if len(others) == 2 or on == "score":
        return left, right
    if any(isinstance(m, Additive) or m.classes is None or (m.nodes.split == NO_ROUTE).any() for m in others):
        return left, right
    if any(m.votes is not None for m in others):  # Diagrams of formulas count heads.
        return left, right
    left, right = (m.stumps if isinstance(m, Proposition) and m.netlist.names else m for m in (left, right))
    return left, right


def _as_rules(left: Model, right: Model, on: str) -> tuple[Model, Model]:
    """Rules against rules, a tree or a vote, where one label or one number is all there is to compare."""
    for model in left, right:
        if isinstance(model, RuleList):
            continue
        if not isinstance(model, Tree | Majority) or (model.nodes.split == NO_ROUTE).any():
            return left, right
        if model.votes is not None:  # The circuits count heads.
            return left, right
        if model.unmodelled is not None or (model.silent is not None and not isinstance(model, Tree)):
            return left, right
    numbers = [model.classes is None for model in (left, right)]
    if any(numbers) and (on == "label" or max(left.outputs, right.outputs) > 1):
        return left, right
    if on == "score" and not any(numbers):
        return left, right
    return in_every_reading(left, as_outcomes), in_every_reading(right, as_outcomes)


def unexpanded_if_large(left: Model, right: Model, on: str) -> tuple[Model, Model]:
    """For work that can do more with trees."""
    return unexpanded(left, right, on) if has_large_tree(left, right) else (left, right)


def _elects_like_a_vote(pair: Pair, side: int) -> bool:
    """Whether a sum's label is that of a vote in which a tie goes to the lowest label."""
    from ensembles.sums.margins import is_vote

    model = pair.models[side]
    assert isinstance(model, Additive)
    return is_vote(model) and bool((np.diff(pair.class_numbers[side]) > 0).all())


def _common_parts(left: Model, right: Model, on: str) -> tuple[str, ...]:
    labels = left.classes is not None and right.classes is not None
    scores = left.outputs > 0 and right.outputs > 0
    if not labels and not scores:
        from ensembles.sums.side import numeric_leaves

        scores = all(model.outputs or numeric_leaves(model) is not None for model in (left, right))
    parts = tuple(part for part, both in (("label", labels), ("score", scores)) if both and on in ("all", part))
    if not parts:
        has = [
            "scores only" if m.classes is None else "labels and scores" if m.outputs else "labels only"
            for m in (left, right)
        ]
        asked = "nothing" if on == "all" else f"no {on}"
        raise ScopeError(f"there is {asked} to compare: {MODELS[0]} has {has[0]}, and {MODELS[1]} has {has[1]}")
    return parts
