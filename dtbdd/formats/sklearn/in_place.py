"""Steps with `copy=False` write into the table that they are given, which matters where another reads it too.

Whether they do depends on the table's type and its layout in memory, and not on its values alone. So it is refused.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from dtbdd.errors import UnsupportedError
from dtbdd.formats.sklearn.blocks import name_of
from dtbdd.formats.sklearn.transformers import gives_frames
from dtbdd.formats.sklearn.trees import kinds_of

_WRITING = {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer", "SimpleImputer"}
_WRITING |= {"PowerTransformer", "QuantileTransformer"}


def refuse_writes(steps: Iterable[Any], others: str) -> None:
    """Refuse `steps`, which follow one another, if one may change their input, which `others` also read."""
    writer = next(_writers(steps), None)
    if writer is not None:
        raise UnsupportedError(
            f"a {name_of(writer)} with copy=False changes the table that {others} also read, which is not modelled; "
            "fit it with copy=True"
        )


def _writers(steps: Iterable[Any]) -> Iterator[Any]:
    for step in _flattened(steps):
        kinds = kinds_of(step)
        if not _WRITING.isdisjoint(kinds) and not step.copy:
            yield step
        elif "ColumnTransformer" in kinds:
            for _, part, _ in step.transformers_:
                yield from _writers([part])
        elif "FeatureUnion" in kinds:
            for _, part in step.transformer_list:
                yield from _writers([part])
        if not _may_hand_on(step):
            return


def _flattened(steps: Iterable[Any]) -> Iterator[Any]:
    for step in steps:
        if "Pipeline" in kinds_of(step):
            yield from _flattened(inner for _, inner in step.steps)
        elif "FrozenEstimator" in kinds_of(step):
            yield from _flattened([step.estimator])
        elif step is not None and not isinstance(step, str):
            yield step


def _may_hand_on(step: Any) -> bool:
    """Whether the step's output can be its input, or a view of it."""
    kinds = kinds_of(step)
    if "FunctionTransformer" in kinds:
        return step.func is None
    joins_frames = not {"ColumnTransformer", "FeatureUnion"}.isdisjoint(kinds) and gives_frames(step)
    return joins_frames or "SelectorMixin" in kinds
