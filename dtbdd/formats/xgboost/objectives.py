"""What an XGBoost objective means: where the margin starts, the link, and how a classifier picks its label."""

import ctypes
import math

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.xgboost.trees import as_float32
from dtbdd.space.arrays import Array
from ensembles.links import LabelRule, Link

_OBJECTIVES = {
    "sigmoid": "binary:logistic reg:logistic",
    "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "softmax": "multi:softprob multi:softmax",
    "step": "binary:hinge",
    "identity": "binary:logitraw rank:pairwise rank:ndcg rank:map reg:squarederror reg:linear reg:squaredlogerror "
    "reg:pseudohubererror reg:absoluteerror reg:quantileerror reg:expectileerror",
}
# The largest margin whose float32 output is at most 0.5.
_CUTS = {"sigmoid": 1.5 * 2.0**-24, "step": 0.0, "identity": 0.5}


def link_of(objective: str, outputs: int, version: tuple[int, ...]) -> Link:
    name = next((name for name, objectives in _OBJECTIVES.items() if objective in objectives.split()), None)
    if name is None:
        raise UnsupportedError(f"the objective {objective[:60]!r} is not modelled; dtbdd knows XGBoost's own up to 3.4")
    if outputs > 1 and (objective == "reg:expectileerror" or (objective == "reg:quantileerror" and version >= (3, 4))):
        raise UnsupportedError(
            f"{objective} puts its several outputs in order, which is not modelled; train one model per alpha"
        )
    return Link(name)


def label_rule(objective: str, link: Link) -> LabelRule:
    """As `XGBClassifier.predict` decides."""
    if link.name == "softmax":
        return LabelRule(after_link=objective == "multi:softprob")
    if link.name not in _CUTS:
        raise UnsupportedError(f"a classifier with the objective {objective} is not modelled; pass get_booster()")
    return LabelRule(_CUTS[link.name])


def base_margin(entry: Entry, link: Link, outputs: int, version: tuple[int, ...]) -> Array:
    """The margin before any tree. The file holds it after the link, and XGBoost undoes that in float32."""
    try:
        scores = as_float32(np.array([float(word) for word in entry.text().strip("[] ").split(",")]))
    except ValueError:
        entry.fail("is not a number or a list of numbers")
    if len(scores) not in (1, outputs):
        entry.fail(f"has {len(scores)} entries for {outputs} outputs")
    if link.name == "sigmoid":
        one, least = np.float32(1), np.float32(1e-6)
        inside = (scores >= 0) & (scores <= 1) if version >= (3, 2) else (scores > 1e-38) & (scores < 1)
        if not inside.all():
            entry.fail("is not a probability")
        chances = scores.astype(np.float32)
        chances = np.clip(chances, least, one - least) if version >= (3, 2) else chances
        scores = -_log32(one / chances - one)
    elif link.name == "exp":
        if not (scores > 0).all():
            entry.fail("is not positive")
        scores = _log32(scores)
    return np.broadcast_to(scores, outputs) + 0.0


def _log32(values: Array) -> Array:
    """The C library's logf, which XGBoost calls. NumPy's own float32 logarithm often differs in the last bit."""
    try:
        logf = ctypes.CDLL(None).logf
    except (AttributeError, OSError, TypeError):
        return as_float32(np.array([math.log(value) for value in values.tolist()]))
    logf.argtypes, logf.restype = [ctypes.c_float], ctypes.c_float
    return np.array([logf(value) for value in values.tolist()])
