"""The first tree model that an object's own code calls, and the table that it is given there."""

import sys
from types import FrameType
from typing import Any

from dtbdd.formats.sklearn.trees import kinds_of
from dtbdd.formats.unknown.runner import Runner
from dtbdd.trees.model import Model

_BOOSTERS = "xgboost", "lightgbm", "catboost"
_TREES = {"BaseDecisionTree", "BaseForest", "BaseGradientBoosting", "BaseHistGradientBoosting"}


def trees_and_table(runner: Runner, frame: Any) -> tuple[Any, Any] | None:
    """A wrapper may keep its model anywhere and do anything to the rows, so its calls are watched."""
    found: list[tuple[Any, Any]] = []

    def watch(call: FrameType, event: str, _: Any) -> None:
        code = call.f_code
        if event == "call" and code.co_name in ("predict", "predict_proba") and code.co_argcount >= 2:
            owner, table = (call.f_locals.get(name) for name in code.co_varnames[:2])
            if _has_trees(owner):
                found.append((owner, table))
                sys.setprofile(before)

    before = sys.getprofile()
    if before is not None and not callable(before):  # A compiled profiler could not be put back.
        before = None
    sys.setprofile(watch)
    try:
        runner.answers(frame)
    finally:
        sys.setprofile(before)
    return found[0] if found else None


def _has_trees(owner: Any) -> bool:
    is_booster = type(owner).__module__.partition(".")[0] in _BOOSTERS
    return is_booster or isinstance(owner, Model) or not _TREES.isdisjoint(kinds_of(owner))
