"""Hold verdicts to what the real runtimes give on the whole grid of thresholds."""

import numpy as np

from dtbdd.space.splits import Op
from tests.soak.data import axes
from tests.soak.subjects import Outputs

LINK_ERROR = 2e-6  # Runtimes approximate exp in float32.
TIE = 1e-5  # No tie band of these small models is wider, in probability.


class Grid:
    """Every combination of the values around a family's thresholds, with each member's outputs there."""

    def __init__(self, table, subjects, models):
        thresholds = [[], []]
        for model in models:
            for split in map(model.nodes.splits.__getitem__, range(len(model.nodes.splits))):
                ends = np.ravel(split.members.intervals) if split.op >= Op.IN else [split.threshold]
                if split.feature < 2:
                    thresholds[split.feature].extend(ends)
        self.axes, self.subjects, self.framed = axes(table, thresholds), subjects, table.kind == "frame"
        self.places = np.indices([len(axis) for axis in self.axes]).reshape(len(self.axes), -1)
        self.float32 = self._where(
            lambda column, axis: column == 2 or (axis.astype(np.float32) == axis) | (axis != axis)
        )
        self.accepted = [self._where(subject.accepts) for subject in subjects]
        self.outputs = [self._run(subject, rows) for subject, rows in zip(subjects, self.accepted, strict=True)]

    def _where(self, test):
        masks = (np.broadcast_to(test(column, axis), axis.shape) for column, axis in enumerate(self.axes))
        return np.all([mask[places] for mask, places in zip(masks, self.places, strict=True)], axis=0)

    def _run(self, subject, rows):
        found = run(subject, [axis[places[rows]] for axis, places in zip(self.axes, self.places, strict=True)])
        spread = np.maximum(np.cumsum(rows) - 1, 0)
        return Outputs(*(None if part is None else part[spread] for part in found))

    def row(self, index):
        return [axis[place] for axis, place in zip(self.axes, self.places[:, index], strict=True)]


def run(subject, columns):
    label, *numbers = subject.run(columns)
    return Outputs(label, *(None if x is None else np.reshape(x, (len(columns[0]), -1)).astype(float) for x in numbers))


def run_row(subject, row, by_code=False):
    kinds = float, float, float if by_code else object
    return run(subject, [np.array([value], dtype=kind) for value, kind in zip(row, kinds, strict=False)])


def fault_in_equivalent(result, grid, pair):
    """What the runtimes hold against the verdict, or None."""
    rows = grid.accepted[pair[0]] & grid.accepted[pair[1]] & (grid.float32 | (result.scope.dtype == "float64"))
    suspects = np.flatnonzero(rows & _contradicts(result, *(grid.outputs[member] for member in pair)))
    # Verdicts speak of single rows, and onnxruntime rounds differently in batches.
    for index in suspects[:: max(1, len(suspects) // 50)]:
        left, right = (run_row(grid.subjects[member], grid.row(index)) for member in pair)
        if _contradicts(result, left, right)[0]:
            return f"equivalent, but {grid.row(index)} gives {left} and {right}"
    return None


def _contradicts(result, left, right):
    wrong = np.zeros(len(left.values if left.label is None else left.label), dtype=bool)
    if "label" in result.scope.compared:
        wrong |= (left.label != right.label) & (result.exact or ~(_tied(left) | _tied(right)))
    if "score" in result.scope.compared:
        allowed = (result.tol + (result.rounding or 0)) * (1 + 1e-9)
        width = min(left.values.shape[1], right.values.shape[1])
        gap = np.abs(left.values[:, -width:] - right.values[:, -width:]).max(axis=1)
        wrong |= ~(gap <= allowed + LINK_ERROR * (left.label is not None))
        raw = left.raw is not None and right.raw is not None and left.raw.shape == right.raw.shape
        if raw and result.rounding is not None and left.raw.shape[1] != 2:
            wrong |= ~(np.abs(left.raw - right.raw).max(axis=1) <= allowed + 1e-13)
    return wrong


def _tied(outputs):
    if outputs.values is None:
        return np.zeros(len(outputs.label), dtype=bool)
    values = outputs.values if outputs.values.shape[1] > 1 else np.c_[1 - outputs.values, outputs.values]
    ranked = np.sort(values, axis=1)
    return ranked[:, -1] - ranked[:, -2] <= TIE


def fault_in_different(result, grid, pair):
    """Whether the witness is out of scope, or the runtimes fail to give what it claims."""
    row, claims = result.witness.row, (result.witness.left, result.witness.right)
    with np.errstate(over="ignore"):
        if result.scope.dtype == "float32" and any(x == x and float(np.float32(x)) != x for x in row[:2]):
            return f"the witness {row} is not float32"
    by_code = grid.framed and not result._context.pair.cells.scope.columns[2].by_value
    left, right = found = [run_row(grid.subjects[member], row, by_code) for member in pair]
    for claim, real in zip(claims, found, strict=True):
        if "label" in claim and claim["label"] != real.label[0]:
            return f"the witness {row} claims {claim}, but the runtime gives {real}"
        if "output" in claim and real.values is not None:
            width = min(len(claim["output"]), real.values.shape[1])
            slack = 0 if real.label is None else LINK_ERROR
            if not np.allclose(claim["output"][-width:], real.values[0, -width:], rtol=1e-6, atol=slack):
                return f"the witness {row} claims {claim}, but the runtime gives {real}"
    if "label" in claims[0]["differs"]:
        shown = left.label[0] != right.label[0]
    elif left.label is None:
        shown = np.abs(left.values - right.values).max() > result.tol * (1 - 1e-6)
    else:
        shown = any(claims[0][part] != claims[1][part] for part in ("scores", "output"))
    return None if shown else f"the witness {row} shows no difference: {left} and {right}"
