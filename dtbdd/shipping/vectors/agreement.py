"""A port may give several kinds of answer. A cause that is found from one of them has to give the others too."""

from collections.abc import Sequence

import numpy as np

from dtbdd.shipping.vectors.answers import Answer
from dtbdd.shipping.vectors.port_outputs import Outputs, Sums
from dtbdd.space.arrays import Array


class OtherAnswers:
    def __init__(self, outputs: Outputs, answers: Sequence[Answer], sums: Sums) -> None:
        self._outputs, self._answers, self._slack = outputs, answers, 2 * sums.slack32

    def agree(self, raw: Array, rows: Array) -> Array:
        """For each of `rows`, whether these raw scores give them all."""
        agree = np.ones(len(rows), np.bool_)
        for answer in self._answers:
            if answer.kind == "label":
                agree &= self._may_give_labels(answer, raw, rows)
            else:
                agree &= answer.agrees(self._outputs.output(answer.kind, raw), rows)
        return agree

    def _may_give_labels(self, answer: Answer, raw: Array, rows: Array) -> Array:
        """The scores of a cause are fitted, and added in our own way, so a tie may go to either side."""
        favoured = (np.arange(raw.shape[1]) == answer.given[rows]) | (raw.shape[1] == 1)
        nudge = self._slack[rows] * favoured
        labels = (self._outputs.output("label", raw + own) for own in (nudge, -nudge))
        return np.asarray(np.any([answer.agrees(own, rows) for own in labels], axis=0))
