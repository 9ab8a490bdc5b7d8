"""Wrappers around a classifier: calibrators, and cut-offs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.joining import as_sum, side_by_side
from dtbdd.formats.sklearn.trees import changed, kinds_of
from dtbdd.space.values import as_value
from dtbdd.trees.model import Model
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link
from ensembles.steps import Step, Steps

_NAME = "CalibratedClassifierCV"
_LOG_FLOOR = 1e-12  # What temperature scaling adds to a probability before it takes the logarithm.


def read_calibrated(estimator: Any, load: Callable[[Any], Model]) -> Additive:
    classes, members, folds = tuple(map(as_value, estimator.classes_)), [], []
    for fold in estimator.calibrated_classifiers_:
        if not list(fold.estimator.classes_) == list(fold.classes) == sorted(estimator.classes_) or len(classes) < 2:
            raise UnsupportedError(f"a fold of {_NAME} that was fitted on only some classes is not modelled")
        raw = hasattr(fold.estimator, "decision_function")
        member, steps = _response(as_sum(load(fold.estimator), _NAME), raw, len(classes) == 2)
        float32 = steps[-1].float32 if steps else member.arithmetic.gives_float32
        if fold.method == "temperature":
            folds.append(steps + _temperature(fold.calibrators[0].beta_, len(classes), raw, float32, steps))
        else:
            ending = Step("complement" if len(classes) == 2 else "normalise")
            folds.append((*steps, *_calibrators(fold.method, fold.calibrators, float32), ending))
        members.append(member)
    total, link = side_by_side(members, _NAME), Link(_NAME, folds=tuple(folds))
    rule = link.larger_output(len(total.base), total.arithmetic.gives_float32)
    return replace(total, link=link, classes=classes, rule=rule, opposite=False)


def _response(model: Additive, raw: bool, binary: bool) -> tuple[Additive, Steps]:
    """The sum and the steps that give the decision function, or else the probabilities: of two, the second."""
    if raw:
        _check_decision_function(model)
    folds = (Link() if raw else model.link).as_folds(len(model.base), model.arithmetic.gives_float32)
    if len(folds) > 1:
        raise UnsupportedError(f"{_NAME} around a mean of calibrated folds is not modelled")
    if not binary or (len(model.base) == 1 and not model.link.folds):
        return model, folds[0]
    if not folds[0] and model.values.shape[1] == 2 and model.arithmetic.addends is None:
        return replace(model, values=model.values[:, 1:], base=model.base[1:]), ()
    return model, (*folds[0], Step("second", (), folds[0][-1].float32))


def _check_decision_function(model: Additive) -> None:
    if model.divisor != 1 and "LightGBM" in model.source:
        raise UnsupportedError("a wrapper around the decision function of LightGBM's random forest is not modelled")


def _calibrators(method: str, calibrators: list[Any], float32: bool) -> Steps:
    if method == "sigmoid":
        float32 = np.result_type(np.float32 if float32 else np.float64, calibrators[0].a_) == np.float32
        # Negating is exact, so the sign of expit(-(a x + b)) can go into both constants.
        return (
            Step.of("multiply", [-calibrator.a_ for calibrator in calibrators], float32),
            Step.of("add", [-calibrator.b_ for calibrator in calibrators], float32),
            Step("sigmoid", (), float32),
        )
    if method != "isotonic" or any(calibrator.out_of_bounds != "clip" for calibrator in calibrators):
        raise UnsupportedError(f"{_NAME} with the method {method!r}, set up in this way, is not modelled")
    curves = tuple((*each.X_thresholds_.tolist(), *each.y_thresholds_.tolist()) for each in calibrators)
    return (Step("interpolate", curves, calibrators[0].X_thresholds_.dtype == np.float32),)


def _temperature(beta: Any, classes: int, raw: bool, float32: bool, before: Steps) -> Steps:
    steps: list[Step] = []
    if classes == 2:
        steps.append(Step("mirror" if raw else "complement", (), float32))
    if not raw:
        if classes > 2 and before and before[-1].name not in ("softmax", "normalise", "identity"):
            raise UnsupportedError("temperature scaling of probabilities that do not add up to 1 is not modelled")
        floor = float(np.float32(_LOG_FLOOR)) if float32 else _LOG_FLOOR
        steps += [Step.of("add", [floor] * classes, float32), Step("log", (), float32)]
    float32 = np.result_type(np.float32 if float32 else np.float64, beta) == np.float32
    # The folds are added up in float64, whatever they are in.
    return (*steps, Step.of("multiply", [beta] * classes, float32), Step("softmax", (), float32), Step("identity"))


def read_cut_off(estimator: Any, load: Callable[[Any], Model]) -> Model:
    """The inner classifier with another label rule."""
    name, tuned = type(estimator).__name__, "TunedThresholdClassifierCV" in kinds_of(estimator)
    inner = estimator.estimator_ if tuned else getattr(estimator, "estimator_", estimator.estimator)
    model, method = load(inner), estimator.response_method
    if len(model.classes or ()) != 2 or not model.outputs:
        raise UnsupportedError(f"{name} around anything but the scores of two classes is not modelled")
    raw = method == "decision_function" or (method == "auto" and not hasattr(inner, "predict_proba"))
    if method not in ("auto", "predict_proba", "decision_function") or (
        raw and not hasattr(inner, "decision_function")
    ):
        raise changed(estimator, f"its classifier has no {method!r}")
    positive = estimator._curve_scorer._get_pos_label() if tuned else estimator.pos_label
    if positive is not None and positive not in list(inner.classes_):
        raise changed(estimator, "pos_label is none of its classes")
    first = positive is not None and bool(positive == inner.classes_[0])
    cutoff = estimator.best_threshold_ if tuned else estimator.threshold
    cutoff = (0.0 if raw else 0.5) if isinstance(cutoff, str) else cutoff
    if isinstance(model, Tree):
        assert model.values is not None
        return replace(model, label=Link().pull_back(cutoff, 2, first=first)(model.values))
    assert isinstance(model, Additive)
    return replace(model, rule=_cut_off_rule(model, cutoff, raw, first), any_class=False)


def _cut_off_rule(model: Additive, cutoff: float, raw: bool, first: bool) -> LabelRule:
    float32 = model.arithmetic.gives_float32
    if not raw:
        return model.link.pull_back(cutoff, len(model.base), float32, first=first)
    _check_decision_function(model)
    # The first class's decision function is the negative of the second's.
    return Link().pull_back(-cutoff if first else cutoff, 1, float32, inclusive=not first)
