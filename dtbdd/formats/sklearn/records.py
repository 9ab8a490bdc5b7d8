"""`DictVectorizer`, whose rows are dicts. Each key is a raw column."""

import math
from functools import partial
from typing import Any

import numpy as np

from dtbdd.formats.front import KEEP, Step, Table
from dtbdd.formats.sklearn.blocks import Block, name_of
from dtbdd.formats.sklearn.transformers import STORED_ZERO, facts_of
from dtbdd.space.arrays import Array
from dtbdd.space.stages import FILLS_NONE


def keys_of(step: Any) -> list[str]:
    return list(dict.fromkeys(key for key, _ in _outputs(step)))


def words_of(step: Any) -> dict[str, list[str]]:
    words = dict[str, list[str]]()
    for key, word in _outputs(step):
        if word is not None:
            words.setdefault(key, []).append(word)
    return words


def _outputs(step: Any) -> list[tuple[str, str | None]]:
    """For each output its key, and its word or else None."""
    outputs = list[tuple[str, str | None]]()
    for name in step.feature_names_:
        key, separator, word = name.partition(step.separator)
        is_comparison = separator == "=" and (key.endswith(("<", ">", "!")) or word.startswith("="))
        outputs.append((key, word) if separator and not is_comparison else (name, None))
    return outputs


def vectorized(step: Any, block: Block) -> Block:
    name, outputs, words = name_of(step), _outputs(step), words_of(step)
    given = dict(zip(keys_of(step), block.columns, strict=True))
    for key, own in words.items():  # The step makes NaN of None.
        facts = facts_of(categories=own) | {FILLS_NONE: True}
        given[key] = given[key].then(Table(name, dict.fromkeys(own, KEEP), KEEP, KEEP, facts))
    stores_zeros = step.sparse and block.marks_zeros
    number = Step(name, partial(_number, step.dtype, stores_zeros), (0,) if stores_zeros else ())
    columns = []
    for key, word in outputs:
        if word is not None:
            column = given[key].then(Table(name, {word: 1.0}, 0.0, 0.0))
        elif key in words:  # Among words, training met NaN, which is a number.
            column = given[key].then(Table(name, {}, 0.0, math.nan))
        else:
            column = given[key].then(number)
        columns.append(column._replace(dtype=np.dtype(step.dtype), peers=frozenset()))
    return block.of(columns, "sparse" if step.sparse else "array")


def _number(dtype: Any, stores_zeros: bool, values: Array) -> Array:
    values = values.astype(dtype).astype(np.float64)
    return np.where(values == 0, STORED_ZERO, values) if stores_zeros else values
