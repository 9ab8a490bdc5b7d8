"""Two loaded models, what is asked about them, and the way from a point to a confirmed witness."""

import math
import numbers
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from dtbdd.app.coverage import coverage
from dtbdd.checkers.arguments import check_on
from dtbdd.checkers.pair import Pair
from dtbdd.checkers.protocol import Question, Votes
from dtbdd.checkers.result import Witness
from dtbdd.errors import ScopeError, UsageError
from dtbdd.space.arrays import Array
from dtbdd.space.domain import Domain
from dtbdd.space.values import spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, NO_ROUTE
from dtbdd.trees.printing import condition
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import Link
from ensembles.majority import Majority

if TYPE_CHECKING:
    from ensembles.sums.scores import ScoreQuestion

_MOST_POLISHING_STEPS = 80
_MOST_VOTES = 2**20  # Up to here, unequal counts stay unequal when divided in float32.


class Comparison:
    """`questions` has one question for "label", one for "score", or both. `as_sums` treats trees and votes as sums."""

    def __init__(
        self, left: Model, right: Model, on: str, tol: float | None, domain: Domain | None, as_sums: bool = False
    ) -> None:
        check_on(on)
        if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= tol < math.inf):
            raise UsageError(f"tol must be a finite number, zero or more, not {tol!r}")
        tol, parts = None if tol is None else float(tol), _common_parts(left, right, on)
        self.pair, self._as_sums = Pair(left, right, domain), as_sums
        self.scores: ScoreQuestion | None = None  # Set unless scores are absent or compared exactly, leaf by leaf.
        self.questions = {part: self._labels(tol) if part == "label" else self._scores(tol) for part in parts}
        self.scope = coverage(self.pair, parts, self.scores is not None and self.scores.after_link)
        self.history: list[tuple[float, float, float]] = []  # A search's seconds, lower bound and upper bound.
        self.points: list[Array] = []  # Where witnesses were confirmed.

    @property
    def exact_leaves(self) -> bool:
        """Whether every question is one of trees and votes, without sums or a tolerance."""
        return all(isinstance(question, Votes) for question in self.questions.values())

    def _labels(self, tol: float | None) -> Question:
        models = self.pair.models
        sums = [isinstance(model, Additive) and len(model.nodes.roots) != 1 for model in models]
        if sums.count(True) == 1 and _counts_votes(self.pair, sums.index(True)):
            sums = []
        if self._as_sums or any(sums):
            from ensembles.sums.labels import LabelQuestion

            return LabelQuestion(self.pair, tol)
        left, right = (
            model.label if isinstance(model, Tree | Majority) else model._labels_at(np.arange(len(model.nodes))[None])
            for model in models
        )
        return self.pair.label_votes((left, right))

    def _scores(self, tol: float | None) -> Question:
        from ensembles.sums.scores import ScoreQuestion

        if not tol and not self._as_sums and all(isinstance(model, Tree) for model in self.pair.models):
            return self.pair.score_votes(*self._leaf_scores())
        self.scores = ScoreQuestion(self.pair, tol)
        return self.scores

    def _leaf_scores(self) -> list[Array]:
        from ensembles.sums.scores import compared_outputs
        from ensembles.sums.side import leaf_scores

        columns = [matrix.argmax(axis=1) for matrix in compared_outputs(self.pair)]
        return [leaf_scores(model)[:, chosen] for model, chosen in zip(self.pair.models, columns, strict=True)]

    def polish(self, question: Any, point: Array) -> Array:
        """A plainer point that differs about as much: no NaN that is not needed, and zeros where they will do."""
        cells, severity = self.pair.cells, question.differs if isinstance(question, Votes) else question.severity
        enough = float(severity(point[None])[0]) / 2
        for axis in np.flatnonzero(point == cells.nan_cell)[:_MOST_POLISHING_STEPS].tolist():
            others = np.unique(np.linspace(0, max(0, point[axis] - 1), 32).astype(np.int32))
            trials = np.repeat(point[None], len(others), axis=0)
            trials[:, axis] = others
            found = severity(trials)
            if found.max() > 0:
                point, enough = trials[found.argmax()], min(enough, float(found.max()) / 2)
        blocks = [np.flatnonzero(point != cells.plain_point)]
        for step, block in enumerate(blocks):
            if step == _MOST_POLISHING_STEPS or not len(block):
                break
            trial = point.copy()
            trial[block] = cells.plain_point[block]
            if severity(trial[None])[0] >= enough > 0:
                point = trial
            elif len(block) > 1:
                blocks += np.array_split(block, 2)
        return point

    def witness(self, point: Array) -> Witness | None:
        """Both models evaluated on an input at `point`, without any cells. None if one of them rejects it."""
        cells, models = self.pair.cells, self.pair.models
        row = cells.row(point)
        encoded = [cells.encode_row(row, side) for side in (0, 1)]
        leaves = [model.nodes.descend(rows) for model, rows in zip(models, encoded, strict=True)]
        if any((model.nodes.split[at] == NO_ROUTE).any() for model, at in zip(models, leaves, strict=True)):
            return None
        differs = [part for part in self.questions if self.differs_at(part, leaves)[0]]
        left, right = (_outputs(models[side], leaves[side], encoded[side][0]) | {"differs": differs} for side in (0, 1))
        return Witness({c.name: value for c, value in zip(cells.scope.columns, row, strict=True)}, row, left, right)

    def differs_at(self, part: str, leaves: list[Array]) -> Array:
        """For each row, whether the models differ in `part` at their own `leaves`."""
        if part == "label":
            left, right = (self.pair.class_numbers[i][self.pair.models[i]._labels_at(leaves[i])] for i in (0, 1))
        elif self.scores is not None:
            return self.scores.severity_at(leaves) > 0
        else:
            left, right = (values[at[0]] for values, at in zip(self._leaf_scores(), leaves, strict=True))
        return (left != right).reshape(len(left), -1).any(axis=1)


def _counts_votes(pair: Pair, side: int) -> bool:
    """Whether a sum's label is that of a vote, rounding included, as in a forest whose leaves are all pure."""
    model = pair.models[side]
    assert isinstance(model, Additive)
    leaves = model.values[model.nodes.split == LEAF]
    return (
        model.rule is not None
        and model.rule.cut is None
        and model.link == Link()
        and model.arithmetic.addends is None
        and not model.arithmetic.groups
        and not model.base.any()
        and 0 < len(model.nodes.roots) < _MOST_VOTES
        and model.scale == 1 <= model.divisor < _MOST_VOTES
        and leaves.shape[1] == len(model.base)
        and bool(np.isin(leaves, (0, 1)).all() and (leaves.sum(axis=1) == 1).all())
        and bool((np.diff(pair.class_numbers[side]) > 0).all())
    )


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
        raise ScopeError(f"there is {asked} to compare: the left model has {has[0]}, the right one {has[1]}")
    return parts


def _outputs(model: Model, leaves: Array, encoded: Array) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if model.classes is not None:
        found["label"] = model.classes[model._labels_at(leaves)[0]]
    if model.outputs:
        found |= {"scores": model._scores_at(leaves)[0].tolist(), "output": model._values_at(leaves)[0].tolist()}
    if isinstance(model, Majority) and model.classes is not None:
        counts = Counter(model.label[leaves[:, 0]].tolist())
        found["votes"] = [[model.classes[label], counts[label]] for label in sorted(counts)]
        found["paths"] = [_path(model, leaf, encoded) for leaf in leaves[:, 0].tolist()]
    elif len(leaves) == 1:
        found["path"] = _path(model, int(leaves[0, 0]), encoded)
    return found


def _path(model: Model, leaf: int, encoded: Array) -> list[str]:
    nodes, steps = model.nodes, []
    for node, holds in nodes.path(leaf):
        split = nodes.splits[nodes.split[node]]
        feature = model.schema.features[split.feature]
        if math.isnan(encoded[split.feature]):
            steps.append(f"{spell(feature.name)} is missing" + " or unseen" * (feature.categories is not None))
        elif holds or not nodes.continues[nodes.no[node]]:
            steps.append(condition(feature, split, holds))
    return steps
