"""The mean of several models."""

from collections.abc import Iterable
from typing import Any, cast

from dtbdd.errors import UsageError
from ensembles.additive import Additive


def mean(models: Iterable[Any], trust_pickle: bool = False) -> Additive:
    """The model that averages the probabilities, or the predictions, of `models`, as those of K folds are used.

    Each is a model, a path or a fitted object. Of classes, the one with the largest mean probability wins.
    """
    from dtbdd.formats.front.frames import with_float32_reading, with_int64_reading
    from dtbdd.formats.load import load
    from dtbdd.formats.sklearn.means import fold_mean

    if isinstance(models, str | bytes) or not isinstance(models, Iterable) or not (given := list(models)):
        raise UsageError("a mean takes a list of at least one model")
    members = [load(own, trust_pickle) for own in given]

    def on_frames(dtype: str | None) -> Additive:
        return fold_mean([member.on_frames(dtype) for member in members])

    model: Any = on_frames(None)
    if any(member.on_float32 is not None for member in members):
        model = with_float32_reading(model, lambda: on_frames("float32"))
    if any(member.on_int64 is not None for member in members):
        model = with_int64_reading(model, on_frames("int64"))
    return cast(Additive, model.amended(beside=tuple(entry for member in members for entry in member.beside)))
