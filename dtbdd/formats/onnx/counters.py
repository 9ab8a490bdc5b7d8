"""Counters in our own graphs: numbers that are looked up by a combination of columns.

Each column, and each test on one, gives a digit. A MatMul makes a key of the digits, a LabelEncoder finds its row,
and a Gather the numbers. A column's digit is 0 for an unseen word and at least 2 for the others; a test's is 0 or 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtbdd.formats.front import Origin, run
from dtbdd.formats.front.column_steps import column_of
from dtbdd.formats.onnx.bins import Bins
from dtbdd.formats.onnx.chains import WordTable
from dtbdd.formats.onnx.graph import Node
from dtbdd.formats.onnx.tensors import DOUBLE, INT64, ROWS, Columns, unmodelled
from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination
from dtbdd.space.features import Feature
from dtbdd.space.splits import Split

MOST_KEYS = 2**53  # Below this, sums of whole numbers are exact in any order.


@dataclass(frozen=True, eq=False)
class Keys:
    """`digits @ strides`, and then, as the graph goes on, one of these keys, its row, and that row of `values`."""

    digits: tuple[Origin, ...]
    strides: Array
    listed: Array | None = None  # The key of each row but the last, which is for all others.
    values: Array | None = None


def step(node: Node, inputs: Sequence[Any]) -> Keys:
    match node.op, *inputs:
        case "MatMul", Columns(dtype=dtype) as digits, np.ndarray(ndim=2) as strides:
            if dtype == strides.dtype == DOUBLE and digits.shape == (ROWS, len(strides)):
                return Keys(digits.origins, strides)
        case "Gather", Keys(listed=None) as keys, np.ndarray(ndim=0) as pick if keys.strides.ndim == 2:
            if node.integer("axis") == 1 and pick.dtype == INT64 and 0 <= pick < keys.strides.shape[1]:
                return replace(keys, strides=keys.strides[:, pick])
        case "LabelEncoder", Keys(listed=None) as keys if keys.strides.ndim == 1:
            listed, rows, other = (node.tensor(f"{name}_tensor") for name in ("keys", "values", "default"))
            numbered = rows.dtype == INT64 and np.array_equal(np.append(rows, other), np.arange(len(listed) + 1))
            if numbered and listed.dtype == DOUBLE and listed.ndim == 1 and len(node.attribute_names) == 3:
                return replace(keys, listed=listed)
        case "Gather", np.ndarray(ndim=2) as values, Keys(listed=np.ndarray() as listed) as keys:
            if not node.integer("axis") and values.dtype == DOUBLE and len(values) == len(listed) + 1:
                return replace(keys, values=values)
    raise unmodelled()


def parts(keys: Keys) -> list[tuple[Origin, float]]:
    """The digits that count, each with its stride, from the lowest up."""
    used = np.flatnonzero(keys.strides)
    return [(keys.digits[at], keys.strides.item(at)) for at in used[np.argsort(keys.strides[used])]]


def outputs_of(digit: Origin) -> list[Any]:
    """All that a digit can be."""
    last = digit.steps[-1] if digit.steps else None
    if isinstance(last, WordTable) and len(digit.steps) == 1:
        return [*last.listed.values(), last.other]
    if not isinstance(last, Bins):
        raise unmodelled("a key of anything but looked-up words and bins")
    return list(last.outputs)


def is_test(digit: Origin) -> bool:
    return set(outputs_of(digit)) <= {0, 1}


def combination(keys: Keys, features: Sequence[Feature], tests: dict[Origin, Split]) -> Combination:
    """The table over the raw `features`, given what each test's digit asks of them."""
    assert keys.listed is not None and keys.values is not None
    own, rest, rows = parts(keys), keys.listed, []
    _check_digits(own, keys.listed)
    for digit, stride in own[::-1]:
        found, rest = np.divmod(rest, stride)
        rows.append(found if digit in tests else _codes(digit, features, found))
    columns = [digit.column for digit, _ in own if digit not in tests and digit.column is not None]
    if not own or any(digit in tests for digit, _ in own[: len(columns)]):
        raise unmodelled("a key whose tests come before its columns")
    asked = tuple(tests[digit] for digit, _ in own[len(columns) :])
    return Combination(tuple(columns), asked, np.column_stack(rows[::-1]).astype(np.int64), keys.values.T)


def _check_digits(own: list[tuple[Origin, float]], listed: Array) -> None:
    """Each key must stand for just one combination of digits."""
    ends = [*(stride for _, stride in own[1:]), MOST_KEYS]
    fits = bool(own) and own[0][1] == 1 and bool(((listed >= 0) & (listed < MOST_KEYS) & (listed % 1 == 0)).all())
    for (digit, stride), end in zip(own, ends, strict=False):
        numbers = np.array(outputs_of(digit), np.float64)
        fits = fits and stride % 1 == 0 and bool(((numbers >= 0) & (numbers % 1 == 0)).all())
        fits = fits and (numbers.max() + 1) * stride <= end
    if not fits:
        raise unmodelled("a key whose digits can run into each other")


def _codes(digit: Origin, features: Sequence[Feature], found: Array) -> Array:
    """The category behind each of the digits `found`."""
    table = digit.steps[0]
    if digit.column is None or not isinstance(table, WordTable):
        raise unmodelled("a key that holds the bins of a number")
    digits = run(digit.steps, column_of(features[digit.column].categories or ()))[0].tolist()
    codes = {own: code for code, own in enumerate(digits) if own != table.other}
    if len(codes) + digits.count(table.other) < len(digits) or not codes.keys() >= set(found.tolist()):
        raise unmodelled("a key whose digit stands for several words, or for none,")
    return np.array([codes[own] for own in found.tolist()])
