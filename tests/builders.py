"""Models and questions that tests of several folders make."""

from dtbdd.comparison.questions import Comparison
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading


def comparison_of(left, right, **settings):
    options = Options(**settings)
    return Comparison(Reading.of((left, right), options.domain), options)
