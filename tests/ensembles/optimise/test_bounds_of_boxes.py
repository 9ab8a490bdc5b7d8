"""An upper bound covers our own rounding, and the boxes for which there was no time."""

import math
from fractions import Fraction

import numpy as np

from dtbdd.running.budget import Budget
from ensembles.optimise.boxes import ranges_within
from ensembles.optimise.maximising import _in_turn
from ensembles.optimise.objective import Aim, Bounds
from ensembles.optimise.objectives import Largest, try_every_box
from tests.builders import additive, stump, subject_of


def summed(*trees):
    subject = subject_of(additive(trees))
    return subject.boxes, subject.scores.terms[0]


def test_a_range_covers_what_adding_up_loses():
    boxes, terms = summed(stump(0.0, 1.0), *[stump(0.0, 2.0**-54)] * 3)
    highest = ranges_within([terms], boxes.low, boxes.high)[1, 0, 0]
    assert Fraction(highest) >= 1 + 3 * Fraction(2.0**-54)


def test_a_box_that_is_not_searched_keeps_its_bound():
    boxes, terms = summed(stump(0.0, 1.0))
    start = Bounds(0.0, math.inf, boxes.centre[0])
    assert _in_turn(Largest([terms]), [boxes.window()], np.array([1.0]), start, Aim(), deadline=0.0).upper == 1


def test_bounds_meet_only_once_every_box_is_tried():
    boxes, terms = summed(stump(0.0, 1.0))
    start = Bounds(-1.0, 5.0, boxes.centre[0])
    found = [try_every_box(Largest([terms]), boxes.window(), terms.trees, start, Budget(limit)) for limit in (0, None)]
    assert found[0].upper >= 1 == found[1].upper
