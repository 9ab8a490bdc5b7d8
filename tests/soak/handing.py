"""Hand one table to two libraries, and say where their answers disagree."""

from typing import NamedTuple

import numpy as np

from tests.soak.subjects import REJECTIONS, Outputs

LINK_ERROR = 2e-6  # Runtimes approximate exp in float32.
MAX32 = float(np.finfo(np.float32).max)


def layouts(pair):
    """The forms of table that a user of these two has: those they were trained on, with categories if one has any."""
    # Our graph remembers the table of its source, but is handed whatever the library beside it takes.
    found = list(dict.fromkeys(own.layout for own in sorted(pair, key=lambda own: own.library == "written")))
    return [layout for layout in found if layout.categories] or found


def hand(subject, table):
    """The library's outputs, or None if it raises."""
    try:
        label, *numbers = subject.run(table)
    except REJECTIONS:
        return None
    return Outputs(label, *(None if x is None else np.reshape(x, (len(table), -1)).astype(float) for x in numbers))


def altered(subject, table, layout, how):
    """`table` as a user would adapt it for one model: words as codes, and the columns "in order" or "renamed"."""
    own = subject.layout
    if layout.words and not own.categories:
        codes = {value: code for code, value in enumerate(layout.categories)}
        name = layout.names[layout.nominal]
        table = table.assign(**{name: [codes.get(x, len(codes)) if x == x else np.nan for x in table[name]]})
        table = table.astype({name: float})
    if own.names and layout.names:
        if how == "in order" and set(own.names) == set(layout.names):
            table = table[list(own.names)]
        elif how == "renamed":
            table = table.set_axis(list(own.names), axis=1)
    return table


def _moved(left, right):
    """Whether a class that both lists have stands in different places."""
    return any(label in right and right.index(label) != at for at, label in enumerate(left))


def class_lists(pair):
    """What each model's classes mean. Bare indices take the other's labels, if no value changes its meaning."""
    lists = [subject.classes for subject in pair]
    for side, subject in enumerate(pair):
        own, other = subject.classes, pair[1 - side].classes
        if subject.indices and own and other and len(own) == len(other) and not _moved(own, other):
            lists[side] = other
    return lists


def labels_differ(pair, outputs):
    if any(found.label is None for found in outputs):
        return np.zeros(len(next(part for part in outputs[0] if part is not None)), dtype=bool)
    meant = [
        np.array(classes, dtype=object)[found.label.astype(int)] if subject.indices else found.label.astype(object)
        for subject, classes, found in zip(pair, class_lists(pair), outputs, strict=True)
    ]
    return meant[0] != meant[1]


def tied(found, band):
    """Rows where the two best classes are within `band`. A model that shows no numbers may be at a tie anywhere."""
    near = found.values is None and found.raw is None
    for scores, total in (found.values, 1), (found.raw, 0):
        if scores is not None:
            ranked = np.sort(scores if scores.shape[1] > 1 else np.c_[total - scores, scores], axis=1)
            near |= ranked[:, -1] - ranked[:, -2] <= band
    return near


class Scores(NamedTuple):
    """Two models' numbers, column against column. If `linked`, they come after a link that may magnify a gap."""

    left: np.ndarray
    right: np.ndarray
    linked: bool

    @property
    def gap(self):
        same = (self.left == self.right) | (np.isnan(self.left) & np.isnan(self.right))
        return np.where(same, 0, np.abs(self.left - self.right))


def paired_scores(pair, outputs):
    """The outputs, and the raw scores where they mean the same. None if the outputs cannot be paired."""
    if any(found.values is None for found in outputs):
        return []
    (left, right), order = class_lists(pair), slice(None)
    values = [np.clip(found.values, -MAX32, MAX32) for found in outputs]
    widths = [x.shape[1] for x in values]
    if min(widths) == 1 < max(widths) and any(subject.link == "step" for subject in pair):
        values, widths = [x.argmax(axis=1)[:, None] if x.shape[1] > 1 else x for x in values], [1, 1]
    if left and right and _moved(left, right):
        if set(left) != set(right):
            return None
        values = [np.c_[1 - x, x] if x.shape[1] == 1 else x for x in values]
        order = [right.index(label) for label in left]
    elif sorted(widths) == [1, 2]:  # One gives only the second class's probability.
        values = [x[:, -1:] for x in values]
    if values[0].shape != values[1].shape or (order != slice(None) and len(order) != values[1].shape[1]):
        return None
    linked = any(subject.link != "identity" or subject.classes for subject in pair)
    found = [Scores(values[0], values[1][:, order], linked)]
    raws, link = [found.raw for found in outputs], pair[0].link
    alike = (pair[0].library, link) == (pair[1].library, pair[1].link) and order == slice(None)
    if alike and link != "step" and all(raw is not None for raw in raws) and raws[0].shape == raws[1].shape:
        if link == "softmax":  # It removes a common offset.
            gap = raws[1] - raws[0]
            raws[1] = raws[1] - (gap.max(axis=1, keepdims=True) + gap.min(axis=1, keepdims=True)) / 2
        found.append(Scores(*raws, linked=False))
    return found
