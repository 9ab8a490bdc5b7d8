"""A pipeline in which further inputs stand for the outputs of its unknown parts.

Those may take any values, so what holds of it holds of the real one.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtbdd.errors import Error
from dtbdd.formats.front import Origin
from dtbdd.formats.sklearn.blocks import Block, Column
from dtbdd.formats.sklearn.composing import Named, branches, through
from dtbdd.formats.sklearn.transformers import gives_frames
from dtbdd.formats.sklearn.trees import kinds_of

_MOST_FREE_COLUMNS = 2_000


class Freed(NamedTuple):
    """`untouched` has the raw columns that no unknown part gets. `parts` are those parts."""

    pipeline: Any
    untouched: set[str]
    parts: list[Any]


def with_free_columns(steps: Sequence[Named]) -> Freed | None:
    """None unless the first step is a `ColumnTransformer` on a frame, which says what each part gets."""
    from sklearn.pipeline import Pipeline

    first = steps[0][1]
    if "ColumnTransformer" not in kinds_of(first) or not hasattr(first, "feature_names_in_"):
        return None
    names = list(first.feature_names_in_)
    twin, untouched, unknown = copy.copy(first), set(names), {}
    twin._transformer_to_input_indices = dict(first._transformer_to_input_indices)
    parts = []
    for name, part, positions in branches(first, len(names)):
        if _is_read(name, part, len(positions)):
            continue
        span = first.output_indices_[name]
        free = [f"output {at} of {name}" for at in range(span.stop - span.start)]
        untouched -= {names[at] for at in positions}
        twin._transformer_to_input_indices[name] = list(range(len(names), len(names) + len(free)))
        unknown[name] = name, _passing(first, part, free), free
        names += free
        parts.append(part)
    if not parts or len(names) - first.n_features_in_ > _MOST_FREE_COLUMNS:
        return None
    twin.transformers_ = [unknown.get(own[0], own) for own in first.transformers_]
    twin.feature_names_in_, twin.n_features_in_ = np.array(names, object), len(names)
    rest = [(f"{name} {at}", step) for at, (name, step) in enumerate(steps[1:])]
    return Freed(Pipeline([("columns", twin), *rest]), untouched, parts)


def _is_read(name: str, part: Any, width: int) -> bool:
    columns = [Column(Origin(at), np.dtype(np.float64), frozenset([at])) for at in range(width)]
    try:
        through([(name, part)], Block(columns, "frame", False, [], [], {}))
    except Error:
        return False
    return True


def _passing(holder: Any, part: Any, free: list[str]) -> Any:
    """A step that hands the `free` columns on, under the names that `part` gives its own."""
    import pandas
    from sklearn.preprocessing import FunctionTransformer

    step = FunctionTransformer(feature_names_out="one-to-one")
    if gives_frames(holder) and hasattr(part, "get_feature_names_out"):
        step = FunctionTransformer(feature_names_out=lambda *_: part.get_feature_names_out())
    return step.fit(pandas.DataFrame(np.zeros((1, len(free))), columns=free))
