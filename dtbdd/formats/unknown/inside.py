"""The tree models inside an object that is only run, and the tables that they are given there."""

import copy
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from dtbdd.errors import Error
from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.unknown.runner import Runner
from dtbdd.trees.model import Model

_BOOSTERS = "xgboost", "lightgbm", "catboost"
_TREES = {"BaseDecisionTree", "BaseForest", "BaseGradientBoosting", "BaseHistGradientBoosting"}
_GROUPS = {"BaseWeightBoosting", "BaseBagging"}


def parts_with_trees(runner: Runner, frame: Any) -> Iterator[tuple[Any, Any]]:
    """The largest first: the ends of a pipeline, whose steps may clamp what they get, and then what calls trees."""
    from sklearn.pipeline import Pipeline

    steps = [(f"{name} {at}", step) for at, (name, step) in enumerate(runner.steps)]
    with suppress(Error):
        for count in range(1, len(steps)):
            yield Pipeline([*steps[count:-1], ("last", _only_trees(steps[-1][1]))]), runner.transformed(frame, count)
    with suppress(Error):
        yield from ((_only_trees(owner), table) for owner, table in _called(runner, frame))


def _only_trees(model: Any) -> Any:
    """Without what is not read and has no thresholds: a model that boosting starts from, or our own listener."""
    if not kinds_of(model):
        return model
    twin = copy.copy(model)
    vars(twin).pop("predict_proba", None)
    if "BaseGradientBoosting" in kinds_of(model):
        twin.init_ = "zero"
    return twin


def _called(runner: Runner, frame: Any) -> list[tuple[Any, Any]]:
    """A wrapper may keep its model anywhere and do anything to the rows, so its calls are watched."""
    found: list[tuple[Any, Any]] = []

    def watch(call: FrameType, event: str, _: Any) -> None:
        code = call.f_code
        if event == "call" and code.co_name in ("predict", "predict_proba") and code.co_argcount >= 2:
            owner, table = (call.f_locals.get(name) for name in code.co_varnames[:2])
            if _has_trees(owner):
                found.append((owner, table))
                if _GROUPS.isdisjoint(kinds_of(owner)):  # The members of a group may be read where it is not.
                    sys.setprofile(before)

    before = sys.getprofile()
    if before is not None and not callable(before):  # A compiled profiler could not be put back.
        before = None
    sys.setprofile(watch)
    try:
        runner.answers(frame)
    finally:
        sys.setprofile(before)
    return found


def _has_trees(owner: Any) -> bool:
    is_booster = type(owner).__module__.partition(".")[0] in _BOOSTERS
    return is_booster or isinstance(owner, Model) or not (_TREES | _GROUPS).isdisjoint(kinds_of(owner))
