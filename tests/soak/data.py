"""Random training tables. Each column has few values, so that all thresholds make a small grid."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

ROWS = 60
NAMES = ["a", "b", "c"]
LATTICES = [
    [0, 1, 2, 3],  # These could pass for category codes.
    [-0.7, -0.1, 0.1, 0.3],
    [-1, 0, 0.5, 2],
    [-1e-36, 0, 1e-40, 1e-35, 1],
    [-1e-30, 1e-20, 1e-7, 3e-7],
    [-1e30, -1, 1e20, 1e37],
    [2**24, 2**24 + 1, 2**24 + 2, 2**24 + 6],
    [1, 1 + 1e-9, 1 + 2**-23, 1 + 2**-21],
]
WORDS, NUMBERS = ["ash", "elm", "fir", "oak", "yew"], [1, 2, 5, 7, 30]


def pick(random, *options):
    return options[random.integers(len(options))]


@dataclass(frozen=True)
class Table:
    """`kind` says what the column after the two numeric ones holds: "codes", a data "frame"'s categories, or "none"."""

    kind: str
    columns: list
    target: np.ndarray
    classes: int  # 0 for regression.
    categories: list
    ordered: bool

    @property
    def gappy(self):
        return any(pd.isna(column).any() for column in self.columns)

    def shaped(self, columns, categories=None):
        """Columns as the array or the data frame that a library takes."""
        if self.kind != "frame" or columns[2].dtype != object:
            return np.column_stack(columns).astype(np.float64)
        listed = categories or sorted({value for value in columns[2] if value == value}, reverse=True)
        third = pd.Categorical(columns[2], listed or self.categories, ordered=self.ordered)
        return pd.DataFrame(dict(zip(NAMES, [*columns[:2], third], strict=True)))

    @property
    def rows(self):
        return self.shaped(self.columns, self.categories)


def make_table(random):
    kind, classes = pick(random, "none", "none", "codes", "frame"), pick(random, 0, 0, 2, 2, 3, 4)
    codes = random.integers(0, 4, (3, ROWS))
    lattices = [np.array(pick(random, *LATTICES), dtype=np.float64) for _ in range(2)]
    columns = [random.choice(lattice, ROWS) for lattice in lattices]
    signal = random.normal(size=4)[codes[2]] * (kind != "none") + random.normal(size=ROWS) * pick(random, 0, 0.5)
    for column, lattice in zip(columns, lattices, strict=True):
        signal += random.normal(size=len(lattice))[np.searchsorted(lattice, column)]
    categories = pick(random, WORDS, NUMBERS)[:4] if kind == "frame" else [0, 1, 2, 3]
    if kind != "none":
        columns.append(np.array(categories, dtype=object)[codes[2]])
    for column in columns:
        if random.random() < 0.25:
            gaps = random.random(ROWS) < 0.15
            column[gaps], signal[gaps] = np.nan, signal[gaps] + 2
    if classes:  # Classes of equal size make ties likely.
        target = np.argsort(np.argsort(signal, kind="stable")) * classes // ROWS
    else:
        target = signal * pick(random, 1, 1, 1e-12, 1e12) + pick(random, 0, 0, 1000)
    return Table(kind, columns, target, classes, categories, kind == "frame" and random.random() < 0.4)


def recoded(table):
    """The same values under other codes."""
    return replace(table, categories=table.categories[::-1])


def renamed(table, random):
    """The same codes for other values, so that training gives the same trees and another function."""
    spare = (WORDS if table.categories[0] in WORDS else NUMBERS)[4]
    names = pick(random, [*table.categories[:3], spare], table.categories[::-1])
    new = dict(zip(table.categories, names, strict=True))
    third = np.array([new.get(value, value) for value in table.columns[2]], dtype=object)
    return replace(table, columns=[*table.columns[:2], third], categories=names)


def axes(table, thresholds):
    """Per column, values on both sides of each threshold, before and after a cast to float32."""
    found = [_around([*numbers, 0.0]) for numbers in thresholds[:2]]
    if table.kind == "codes":
        found.append(np.array([-1, 0, 1, 2, 3, 40, np.nan], dtype=object))
    if table.kind == "frame":
        values = [*WORDS, "box"] if table.categories[0] in WORDS else [*NUMBERS, 0]
        found.append(np.array([*values, np.nan], dtype=object))
    return found


def _around(numbers):
    largest = float(np.finfo(np.float32).max)
    exact = np.unique(numbers)
    exact = exact[np.abs(exact) < largest]
    single = exact.astype(np.float32)
    below, above = (np.nextafter(single, np.float32(end)).astype(np.float64) for end in (-np.inf, np.inf))
    edges = np.concatenate([exact, (below + single) / 2, (above + single) / 2])
    steps = [np.nextafter(edges, end) for end in (-np.inf, np.inf)]
    return np.unique(np.concatenate([edges, *steps, single, below, above, [-largest, largest, np.nan]]))
