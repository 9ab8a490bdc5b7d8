"""A link as its library computes it: bounds that no rounding passes, and how far runtimes are from our emulation."""

import numpy as np

from dtbdd.space.arrays import Array
from ensembles.steps import AFFINE, Step, Steps

# Every runtime rounds these alike, and the rounding keeps their order.
_PLAIN = (*AFFINE, "identity", "step", "nearest", "interpolate", "second", "complement", "mirror")
_SHARES = ("sigmoid", "softmax", "normalise")
_NEVER_LEAVES = dict.fromkeys(_SHARES, (0, 1)) | {"tanh": (-1, 1), "expm1": (-1, np.inf)}


def bounds_as_run(folds: tuple[Steps, ...], ends: Array) -> Array:
    """From the least and the greatest scores, as two rows, the same of the outputs."""
    results = []
    with np.errstate(all="ignore"):
        for steps, own in zip(folds, np.hsplit(ends, len(folds)), strict=True):
            for step in steps:
                own = _after(step, own)
            results.append(own)
        return np.asarray(sum(results[1:], results[0]) / len(results), np.float64)


def _after(step: Step, ends: Array) -> Array:
    dtype = np.float32 if step.float32 else np.float64
    if step.name == "argmax":
        return np.vstack(step.bounds(ends[:1], ends[1:]))
    if step.name not in _PLAIN:
        low, high = _widened(ends, step)
        found = _widened(np.vstack(step.bounds(low[None], high[None])), step)
        return np.asarray(np.clip(found, *_NEVER_LEAVES.get(step.name, (-np.inf, np.inf))), dtype)
    if step.name == "interpolate":  # A piece can round past the point at which it ends.
        most = max(map(len, step.numbers)) // 2
        knots = np.column_stack([np.resize(own[: len(own) // 2], most) for own in step.numbers]).astype(dtype)
        ends = np.clip(np.vstack([ends, knots, *(np.nextafter(knots, dtype(far)) for far in (-np.inf, np.inf))]), *ends)
    found = step(ends)
    return np.array([found.min(axis=0), found.max(axis=0)])


def _widened(ends: Array, step: Step) -> Array:
    return np.asarray(ends * (1 + np.array([[-1.0], [1.0]]) * np.sign(ends) * _error(step)))


def _error(step: Step) -> float:
    return 2.0**-22 if step.float32 else 2.0**-51


def doubt_at(folds: tuple[Steps, ...], output: float) -> float:
    """About how far a runtime's own exp can take an output of this size from ours.

    onnxruntime takes a small probability as 1 less a large one, so there the doubt does not shrink with it.
    """
    steps = (step for own in folds for step in own if step.name not in (*_PLAIN, "argmax"))
    return max((_error(step) * max(abs(output), step.float32 and step.name in _SHARES) for step in steps), default=0.0)
