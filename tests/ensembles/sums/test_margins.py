"""The guards of `Margins`, each on the smallest model that needs it."""

from dataclasses import replace

import numpy as np

import dtbdd
from dtbdd.space.splits import Op, Split
from ensembles.links import LabelRule
from ensembles.sums.margins import counts_exactly
from tests.builders import additive, subject_of

TIE = additive(
    [[Split(Op.LE, 0, 0.5), (1.0, 0.0), (0.0, 1.0)], [(1.0, 0.0)]], width=2, classes=("a", "b"), rule=LabelRule()
)


def test_counts_on_top_of_a_base_can_round():
    assert counts_exactly(TIE) and not counts_exactly(replace(TIE, base=np.array([0.1, 0.1])))


def test_the_first_of_equal_counts_wins():
    margins = subject_of(TIE).labels.margins
    first, second = margins.decisive(0, 1)[0], margins.decisive(1, 0)[0]
    assert first.lower > 0 > second.upper
    assert dtbdd.check(TIE, ignores=TIE.schema.names[0], on="label")


def test_a_sum_of_zero_ties_though_the_cut_lies_a_rounding_step_beside_it():
    subject = subject_of(additive([[(0.0,)], [(0.0,)]], classes=(0, 1), rule=LabelRule(2.0**-24)))
    assert subject.labels.margins.tie_exactly(subject.leaves(subject.cells.plain_point[None])).all()
