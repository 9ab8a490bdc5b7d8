"""Models and questions that tests of several folders make."""

from dtbdd.comparison.questions import Comparison
from dtbdd.properties.model_under_check import ModelUnderCheck
from dtbdd.study.options import Options
from dtbdd.study.readings import Reading
from dtbdd.study.study import Study


def comparison_of(left, right, **settings):
    options = Options(**settings)
    return Comparison(Reading.of((left, right), options.domain), options)


def subject_of(model, **settings):
    study = Study.of([model], Options(**settings))
    return ModelUnderCheck(study, study.main)
