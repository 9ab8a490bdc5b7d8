"""Wrappers around a regressor: a transformed target, and one model per target."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.joining import as_sum, side_by_side
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.space.arrays import Array
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF
from ensembles.additive import Additive, per_output
from ensembles.links import Link
from ensembles.steps import Step, bounds

_NAME = "TransformedTargetRegressor"
_NUMPY = ("exp", "expm1", "exp2", "square", "sinh", "arcsinh", "tanh", "cbrt", "log", "log1p", "sqrt")
_LEAST_INPUT = {"log": 0.0, "log1p": -1.0, "sqrt": 0.0}


def read_transformed_target(estimator: Any, load: Callable[[Any], Model]) -> Model:
    inner = load(estimator.regressor_)
    if inner.classes is not None:
        raise UnsupportedError(f"{_NAME} around a classifier is not modelled")
    model = as_sum(inner, _NAME)
    width, float32 = len(model.base), model.arithmetic.gives_float32
    inverse = list(_inverse(estimator.transformer_, width, float32))
    if not inverse:
        return inner
    steps = model.link.as_folds(width, float32)[0]
    for step in inverse:
        if step.name in _LEAST_INPUT and bounds(steps, *_raw_range(model))[0].min() < _LEAST_INPUT[step.name]:
            raise UnsupportedError(
                f"{_NAME}: the trees may give a value whose {step.name} is NaN, which is not modelled"
            )
        steps += (step,)
    return replace(model, link=Link(_NAME, folds=(steps,)))


def _raw_range(model: Additive) -> Array:
    leaves = np.where((model.nodes.split == LEAF)[:, None], model.values, np.nan)
    ends = np.array([per_output(model, pick.reduceat(leaves, model.nodes.roots)) for pick in (np.fmin, np.fmax)])
    return np.sort(ends * model.scale / model.divisor + model.base, axis=0)[:, None]


def _inverse(transformer: Any, width: int, float32: bool) -> Iterator[Step]:
    """The steps of `inverse_transform`."""
    if transformer is None or isinstance(transformer, str):
        return
    kind = type(transformer).__name__ if kinds_of(transformer)[:1] == [type(transformer).__name__] else ""
    if kind == "Pipeline":
        for _, step in transformer.steps[::-1]:
            yield from _inverse(step, width, float32)
    elif kind == "FunctionTransformer":
        yield from _function(transformer, width, float32)
    else:
        yield from (Step.of(name, numbers, float32) for name, numbers in _scaling(transformer, kind, float32))


def _function(transformer: Any, width: int, float32: bool) -> Iterator[Step]:
    function = transformer.inverse_func
    name = getattr(function, "__name__", type(function).__name__)
    known = name in (*_NUMPY, "negative") and function is getattr(np, name)
    if function is not None and (not known or transformer.inv_kw_args):
        raise UnsupportedError(
            f"{_NAME}: the inverse function {name[:60]!r} is not modelled; known are NumPy's {', '.join(_NUMPY)}"
        )
    if function is not None:
        yield Step.of("multiply", [-1] * width, float32) if name == "negative" else Step(name, (), float32)


def _undone(scale: Array | None, centre: Array | None) -> list[tuple[str, Array]]:
    steps = ("multiply", scale), ("add", centre)
    return [(name, numbers) for name, numbers in steps if numbers is not None]


def _scaling(scaler: Any, kind: str, float32: bool) -> list[tuple[str, Array]]:
    if kind == "StandardScaler":  # It alone casts its constants first.
        used = _undone(scaler.scale_ if scaler.with_std else None, scaler.mean_ if scaler.with_mean else None)
        return [(name, numbers.astype(np.float32 if float32 else np.float64)) for name, numbers in used]
    if kind == "RobustScaler":
        return _undone(
            scaler.scale_ if scaler.with_scaling else None, scaler.center_ if scaler.with_centering else None
        )
    if kind == "MinMaxScaler":
        return [("add", -scaler.min_), ("divide", scaler.scale_)]
    if kind == "MaxAbsScaler":
        return [("multiply", scaler.scale_)]
    raise UnsupportedError(
        f"{_NAME}: the transformer {type(scaler).__name__} is not modelled; known are the Standard, MinMax, MaxAbs "
        "and Robust scalers, and some NumPy functions"
    )


def read_multi_output(estimator: Any, load: Callable[[Any], Model]) -> Additive:
    name, models = type(estimator).__name__, [load(member) for member in estimator.estimators_]
    if any(model.classes is not None or model.outputs != 1 for model in models):
        raise UnsupportedError(f"{name} around anything but regressors with one output is not modelled")
    members = [as_sum(model, name) for model in models]
    links = [member.link for member in members]
    if len({str(link) for link in links}) > 1:
        raise UnsupportedError(f"{name} around models with different links is not modelled")
    link = links[0]
    if link.folds:  # Each target has its own constants.
        columns = zip(*(each.folds[0] for each in links), strict=True)
        steps = (replace(same[0], numbers=tuple(n for step in same for n in step.numbers)) for same in columns)
        link = replace(link, folds=(tuple(steps),))
    return replace(side_by_side(members, name), link=link)
