"""Both models' labels and outputs on each of a user's rows."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from dtbdd.changes.held_out import Boundary
from dtbdd.changes.round_numbers import roundest
from dtbdd.comparison.on_rows import severities_of
from dtbdd.comparison.questions import Comparison
from dtbdd.errors import Error
from dtbdd.space.arrays import Array
from dtbdd.space.values import Value, spell
from dtbdd.study.user_rows import UserRows
from ensembles.sums.linked import score_question
from ensembles.sums.outputs import compared_outputs
from ensembles.sums.scores import ScoreQuestion
from ensembles.sums.side import link_of

_FAR = 1e150  # Outputs are cut off here, so that sums of their differences stay finite.


class Outcomes:
    """`labels` has each model's positions in `classes`, and `outputs` its numbers after the link, class beside class.

    Either is None if the models have no such thing in common. `counted` marks the rows that both models take.
    """

    is_read = True  # Otherwise `comparison` has stand-ins, of which nothing can be proved.

    def __init__(self, comparison: Comparison, data: UserRows) -> None:
        self.comparison, self.data, self.question = comparison, data, _score_question(comparison)
        self._labelled = "label" in comparison.questions
        labels, outputs = list[list[Array]](), list[list[Array]]()

        def watch(leaves: list[Array]) -> None:
            pair = comparison.pair
            if self._labelled:
                labels.append([pair.class_numbers[i][pair.models[i].labels_at(leaves[i])] for i in (0, 1)])
            if self.question is not None:
                outputs.append([self.outputs_at(i, leaves[i]) for i in (0, 1)])

        self.severities = severities_of(comparison, data, watch)
        self.labels: Array | None = np.concatenate(labels, axis=1) if labels else None
        self.outputs: Array | None = np.concatenate(outputs, axis=1) if outputs else None
        self.counted = ~data.skipped
        self.flipped = self.severities["label"] > 0 if self._labelled else None

    def restate(self, comparison: Comparison) -> None:
        """Go on with the same models in another scope."""
        if comparison is not self.comparison:
            self.comparison, self.question = comparison, self.question and _score_question(comparison)

    @cached_property
    def one_sided(self) -> Array:
        """The rows on which one model raises and the other answers."""
        return self.data.one_sided(self.comparison.given)

    def outputs_at(self, side: int, leaves: Array) -> Array:
        question = self.question
        assert question is not None
        if question.after_link:
            return question.compared(side, leaves, runtime=True).clip(-_FAR, _FAR)
        return self._linked[side](np.nan_to_num(question.sides[side].model.values_at(leaves)).clip(-_FAR, _FAR))

    @cached_property
    def _linked(self) -> tuple:
        assert self.question is not None
        return compared_outputs(self.question.sides, after_link=True)

    @cached_property
    def classes(self) -> list[Value]:
        """By their common numbers. Real labels go before a model's bare indices."""
        pair = self.comparison.pair
        sides = sorted((0, 1), key=lambda side: not pair.models[side].indexed)
        named = {
            number: label
            for side in sides
            for number, label in zip(pair.class_numbers[side].tolist(), pair.models[side].classes or (), strict=True)
        }
        return [named[number] for number in range(len(named))] if self._labelled else []

    @property
    def is_regression(self) -> bool:
        """Whether the outputs are values, and labels come only from a cut-off."""
        return all(not (model.outputs and (model.classes or model.keys)) for model in self.comparison.plain.models)

    @cached_property
    def class_names(self) -> list[str]:
        cutoffs = self.comparison.cutoffs
        if cutoffs is None or self.classes != [False, True] or not self.is_regression:
            return [*map(spell, self.classes)]
        level = spell(cutoffs.levels[0]) if len(set(cutoffs.levels)) == 1 else "the cut-off"
        return [f"below {level}", f"{level} or more"]

    @cached_property
    def occurring(self) -> Array:
        """The numbers of both of two classes, or of those among more that some row gets."""
        assert self.labels is not None
        return np.arange(2) if len(self.classes) == 2 else np.unique(self.labels[:, self.counted])

    @cached_property
    def are_shares(self) -> bool:
        """Whether all outputs lie from 0 to 1."""
        return self.outputs is not None and bool(self.outputs.min() >= -1e-6 and self.outputs.max() <= 1 + 1e-6)

    @property
    def are_probabilities(self) -> bool:
        return self.are_shares and not self.is_regression

    @property
    def has_one_output(self) -> bool:
        """Of two classes, the first one's output says nothing new."""
        return self.outputs is not None and self.outputs.shape[2] <= (1 if self.is_regression else 2)

    @cached_property
    def output_keys(self) -> Sequence[Value]:
        """The class or the position that each column of `outputs` is for."""
        assert self.outputs is not None
        left, width = self.comparison.plain.models[0], self.outputs.shape[2]
        names = left.keys or left.classes or ()
        return names if len(names) == width else range(width)

    @cached_property
    def by_class(self) -> Array | None:
        """`outputs` with a column for each of `classes`, if they have that."""
        if self.outputs is None or self.labels is None:
            return None
        outputs, left = self.outputs, self.comparison.pair.models[0]
        if outputs.shape[2] == 1:
            outputs = np.concatenate([1 - outputs, outputs], axis=2)
        labels, numbers = list(left.classes or ()), self.comparison.pair.class_numbers[0]
        if left.keys and set(left.keys) == set(labels):
            numbers = numbers[[labels.index(key) for key in left.keys]]
        if not outputs.shape[2] == len(numbers) == len(self.classes):
            return None
        return outputs[:, :, np.argsort(numbers)]

    def raw_scores(self) -> Array:
        """For the counted rows, `outputs` with probabilities as log-odds, where like changes are alike in size."""
        assert self.outputs is not None
        outputs = (self.outputs[:, :, -1:] if self.has_one_output else self.outputs)[:, self.counted]
        if not self.are_probabilities:
            return outputs
        # A forest's votes reach 0 and 1, and the odds of a class that is out of the running say little.
        reach_the_ends = np.mean((outputs <= 0) | (outputs >= 1)) > 0.001
        spare = 0.2 if reach_the_ends else 0.001 if self.has_one_output else 0.01
        for own in outputs:  # In place, as there may be millions of rows.
            np.log((own + spare) / (1 - own + spare), out=own)
        return outputs

    @cached_property
    def output_name(self) -> str:
        """What the outputs are, for a sentence."""
        if self.outputs is None or self.is_regression:
            return "output"
        left = self.comparison.plain.models[0]
        what = "probability" if self.are_probabilities else "output"
        classes = self.classes if left.indexed and self.classes else left.keys or left.classes or ()
        return f"{what} of class {spell(classes[1])}" if len(classes) == 2 and self.outputs.shape[2] <= 2 else what

    @cached_property
    def shown(self) -> Array:
        """Per row, the output that stands for it: the second of two classes, or else the one that moved most."""
        assert self.outputs is not None
        if self.outputs.shape[2] == 2 and not self.is_regression:
            return np.broadcast_to(1, self.data.count)
        return np.asarray(np.abs(self.outputs[1] - self.outputs[0]).argmax(axis=1))

    @cached_property
    def values(self) -> Array:
        """Those outputs, with a line per model."""
        assert self.outputs is not None
        if self.has_one_output:
            return self.outputs[:, :, -1]
        return self.outputs[:, np.arange(self.data.count), self.shown]

    @cached_property
    def moved(self) -> Array:
        """The counted rows whose outputs differ, and by more than the tolerance if scores are compared."""
        return np.asarray((self.values[0] != self.values[1]) & (self.severities.get("score", self.counted) > 0))

    @cached_property
    def levels(self) -> tuple[float, float] | None:
        """For two classes, the output at which each model changes its label, as far as the rows show it."""
        if self.labels is None or self.outputs is None or len(self.classes) != 2:
            return None
        if self.comparison.cutoffs:
            return self.comparison.cutoffs.levels
        found = []
        for labels, values in zip(self.labels[:, self.counted], self.values[:, self.counted], strict=True):
            low, high = values[labels == 0].max(initial=-np.inf), values[labels == 1].min(initial=np.inf)
            if low > high + 1e-6:
                return None
            usual = [level for level in (0.5, 0.0) if low - 1e-6 <= level <= high + 1e-6]
            usual = usual if self.are_probabilities else usual[::-1]
            found.append(usual[0] if usual else roundest(low, high, low))
        return found[0], found[1]

    @cached_property
    def boundary(self) -> Boundary | None:
        """For the rows that are counted."""
        if self.labels is None or self.outputs is None:
            return None
        if self.levels is not None:
            old, new = self.values[:, self.counted] - np.array(self.levels)[:, None]
        elif self.outputs.shape[2] == len(self.classes) > 2:
            outputs = self.outputs[:, self.counted]
            best = np.arange(outputs.shape[2]) == outputs[0].argmax(axis=1)[:, None]
            old, new = outputs[:, best] - np.where(best, -np.inf, outputs).max(axis=2)
        else:
            return None
        return Boundary(old, new - old)


def _score_question(comparison: Comparison) -> ScoreQuestion | None:
    """The question about the outputs, even if only labels are compared. A class index is no output."""
    models = comparison.plain.models
    if any(link_of(model) == "argmax" for model in models):
        return None
    if comparison.scores is not None:
        return comparison.scores
    if "score" in comparison.questions or comparison.cutoffs or all(model.outputs for model in models):
        with suppress(Error):  # As when the models have unequal numbers of classes.
            return score_question(comparison.plain, None)
    return None
