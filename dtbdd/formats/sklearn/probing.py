"""Ask a real step on data frames what it makes of given values in each of its columns."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.quiet import catching_warnings
from dtbdd.space.arrays import Array


class Response(NamedTuple):
    """For the values that were tried in one column: which raise, and the step's outputs that follow that column."""

    rejected: Array
    outputs: dict[Any, Array]


class Responses(NamedTuple):
    columns: dict[Any, Response]
    dtypes: dict[Any, Any]  # Of all outputs, in their order.


def responses(step: Any, tried: Mapping[Any, Array]) -> Responses:
    """Each row varies one column. The others stay at the first value `tried` for them, which the step must take."""
    import pandas

    spans, count = {}, 1
    for name, values in tried.items():
        spans[name] = slice(count, count + len(values))
        count += len(values)
    columns = {name: pandas.Series(np.zeros(count)) for name in step.feature_names_in_}
    for name, values in tried.items():
        column = np.repeat(values[:1], count)
        column[spans[name]] = values
        columns[name] = pandas.Series(column, dtype=column.dtype)
    with catching_warnings():
        parts = _answered(step, pandas.DataFrame(columns))
    if not parts or parts[0].index[0] != 0:
        raise UnsupportedError("it raises on values that it was fitted on")
    answers = pandas.concat(parts)
    if answers.columns.has_duplicates:
        raise UnsupportedError("it gives two columns of one name, which is not modelled")
    rejected, outputs = ~np.isin(np.arange(count), answers.index), {}
    for name in answers.columns:
        if name in tried or name not in columns:
            own = answers[name]
            outputs[name] = np.full(count, math.nan, object)
            outputs[name][~rejected] = np.where(own.isna(), math.nan, own.to_numpy(object))
    found = {name: Response(rejected[span], {}) for name, span in spans.items()}
    for output, values in outputs.items():
        moves = ~rejected & (values != values[0]) & ((values == values) | (values[0] == values[0]))
        owners = [name for name, span in spans.items() if moves[span].any()]
        if len(owners) > 1:
            raise UnsupportedError("it mixes columns, which is not modelled")
        owner = owners[0] if owners else output if output in spans else next(iter(spans))
        found[owner].outputs[output] = values[spans[owner]]
    return Responses(found, dict(answers.dtypes))


def _answered(step: Any, frame: Any) -> list[Any]:
    """The step's outputs for all rows on which it does not raise, in parts."""
    try:
        outputs = step.transform(frame.reset_index(drop=True))
    except (ValueError, TypeError):
        if len(frame) == 1:
            return []
        return _answered(step, frame[: len(frame) // 2]) + _answered(step, frame[len(frame) // 2 :])
    if not hasattr(outputs, "iloc"):
        outputs = type(frame)(outputs, columns=step.get_feature_names_out()).infer_objects()
    return [outputs.set_axis(frame.index)]
