"""Transformers that bend each column by a rising curve. The curve is the real step, narrowed to that column."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.front import INFINITE, Step
from dtbdd.formats.sklearn.blocks import Block, name_of
from dtbdd.formats.sklearn.transformers import facts_of, standard
from dtbdd.space.arrays import Array
from dtbdd.space.values import ValueSet

_NOT_POSITIVE = ValueSet(((-math.inf, 0.0),))


def power(step: Any, block: Block) -> Block:
    block, columns = _dense(step, block), []
    rejects = _NOT_POSITIVE if step.method == "box-cox" else ValueSet()
    for at, column in enumerate(block.columns):
        alone = _alone(step, lambdas_=step.lambdas_[at : at + 1], standardize=False)
        apply = partial(_transform, alone, column.dtype, rejects | INFINITE)
        facts = facts_of(exponent=step.lambdas_[at], method=step.method)
        columns.append(column.then(Step(name_of(step), apply, (0,), rejects, facts, rough=True)))
    return standard(step._scaler, block.of(columns)) if step.standardize else block.of(columns)


def quantile(step: Any, block: Block) -> Block:
    block, columns = _dense(step, block), []
    for at, column in enumerate(block.columns):
        knots = step.quantiles_[:, at]
        if not np.isfinite(knots).all():
            raise UnsupportedError("a column without quantiles is not modelled")
        apply = partial(_transform, _alone(step, quantiles_=step.quantiles_[:, [at]]), column.dtype, INFINITE)
        facts = facts_of(quantiles=knots, distribution=step.output_distribution)
        columns.append(column.then(Step(name_of(step), apply, np.unique(knots).tolist(), facts=facts, rough=True)))
    return block.of(columns)


def _dense(step: Any, block: Block) -> Block:
    if block.form == "sparse":
        raise UnsupportedError("it is not modelled on a sparse matrix")
    return block.checked(step, nan=True, floats=True)


def _alone(step: Any, **fitted: Any) -> Any:
    """A copy of `step` for one column of an array."""
    alone = copy.copy(step)
    vars(alone).pop("feature_names_in_", None)
    vars(alone).update(fitted, n_features_in_=1, _sklearn_output_config={"transform": "default"})
    return alone


def _transform(alone: Any, dtype: Any, rejects: ValueSet, values: Array) -> Array:
    outputs, values = np.full(len(values), math.nan), values.astype(dtype)
    taken = ~np.isnan(values) & ~rejects.holds(values.astype(np.float64))
    if taken.any():
        outputs[taken] = alone.transform(values[taken, None])[:, 0]
    return outputs
