"""Random training tables, the forms in which users hand them over, and the rows on which verdicts are checked."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

ROWS = 60
LATTICES = [
    [0, 1, 2, 3],  # These could pass for category codes.
    [-0.7, -0.1, 0.1, 0.3],
    [-1, 0, 0.5, 2],
    [19.99, 20.01, 20.02, 20.03],
    [-1e-36, 0, 1e-40, 1e-35, 1],
    [-1e-30, 1e-20, 1e-7, 3e-7],
    [-1e30, -1, 1e20, 1e37],
    [2**24, 2**24 + 1, 2**24 + 2, 2**24 + 6],
    [1.7e9, 1.7e9 + 50, 1.7e9 + 100, 1.7e9 + 1000],
    [1, 1 + 1e-9, 1 + 2**-23, 1 + 2**-21],
]
NAMES = [
    ("age", "income", "town"),
    ("Age", "Income", "Town"),
    ("f0", "f1", "f2"),
    ("x0", "x1", "x2"),
    ("x1", "x2", "x3"),
    ("Column_0", "Column_1", "Column_2"),
    ("0", "1", "2"),
    ("net pay", "Net pay", "net  pay"),
    ("net_pay", "Net_pay", "net__pay"),
]
WORDS = ("ash", "elm", "fir", "oak")
CATEGORIES = [WORDS, WORDS, ("1", "0", "3", "2"), (10, 20, 30, 40), (1, 2, 3, 4), (0, 1, 2, 3)]
CODES = 4  # Also the code of a value that no model has seen.


def pick(random, *options):
    return options[random.integers(len(options))]


@dataclass(frozen=True)
class Layout:
    """The form of a table: a float64 array if it has no `names`. Without `categories`, `nominal` holds codes."""

    names: tuple | None
    nominal: int | None = None
    categories: tuple | None = None
    ordered: bool = False

    @property
    def words(self):
        return bool(self.categories) and isinstance(self.categories[0], str)

    def shaped(self, rows, backwards=False):
        """`rows` hold codes. A frame that lists its categories `backwards` has the same values under other codes."""
        if self.names is None:
            return rows
        columns = list(rows.T)
        if self.categories:
            codes = np.nan_to_num(columns[self.nominal], nan=-1).astype(int)
            listed = [*self.categories, *["zzz" if self.words else 99] * int(codes.max() >= len(self.categories))]
            column = pd.Categorical.from_codes(codes, listed, ordered=self.ordered)
            columns[self.nominal] = column.reorder_categories(listed[::-1]) if backwards else column
        return pd.DataFrame(dict(zip(self.names, columns, strict=True)))


@dataclass(frozen=True)
class Table:
    """Regressors learn `base + signal`, and classifiers which of its quantiles a row is in."""

    layout: Layout
    rows: np.ndarray
    signal: np.ndarray
    base: float = 0
    labels: tuple = (0, 1, 2)

    @property
    def shaped(self):
        return self.layout.shaped(self.rows)

    @property
    def numeric(self):
        return [at for at in range(self.rows.shape[1]) if at != self.layout.nominal]

    def laid_out(self, **changes):
        return replace(self, layout=replace(self.layout, **changes))

    def indices(self, count):
        """Classes of equal size, which make ties likely."""
        return np.argsort(np.argsort(self.signal, kind="stable")) * count // ROWS

    def target(self, task):
        real, rank = self.base + self.signal, self.indices(ROWS)
        return {
            "real": real,
            "positive": abs(self.base) + 0.5 + rank / 10,
            "unit": (rank + 0.5) / ROWS,
            "rank": self.indices(2),
            "reals": np.c_[real, rank / 10],
            "flags": np.c_[self.indices(2), self.indices(4) % 2],
            "binary": np.array(self.labels[:2])[self.indices(2)],
            "multi": np.array(self.labels)[self.indices(len(self.labels))],
        }[task]


def make_table(random, kind, gaps):
    """`kind` is "array" or "frame" for numbers alone, and "codes" or "categories" for a nominal column too."""
    lattices = [np.array(pick(random, *LATTICES[: pick(random, 4, None)]), dtype=float) for _ in range(2)]
    nominal = int(random.integers(3)) if kind in ("codes", "categories") else None
    if nominal is not None:
        lattices.insert(nominal, np.arange(float(CODES)))
    places = [random.permutation(np.arange(ROWS) % len(lattice)) for lattice in lattices]
    rows = np.column_stack([lattice[at] for lattice, at in zip(lattices, places, strict=True)])
    signal = sum(random.normal(size=5)[at] for at in places) + random.normal(size=ROWS) * pick(random, 0, 0.5)
    for column in range(len(lattices)):
        if random.random() < 0.25 and (gaps == "all" or (gaps == "numeric" and column != nominal)):
            missing = random.random(ROWS) < 0.15
            rows[missing, column], signal[missing] = np.nan, signal[missing] + 2
    names = pick(random, *NAMES)[: len(lattices)] if kind in ("frame", "categories") else None
    categories = pick(random, *CATEGORIES) if kind == "categories" else None
    layout = Layout(names, nominal, categories, bool(categories) and random.random() < 0.2)
    return Table(layout, rows, signal, labels=pick(random, (0, 1, 2), (0, 1, 2), (0, 1, 2, 3), (0, 1)))


def probe_rows(random, table, thresholds):
    """The training rows, then rows with one value on or next to a threshold, then rows of such values alone."""
    edges, numeric = _around([*thresholds, 0.0]), table.numeric
    blocks = []
    for column, other in numeric, numeric[::-1]:
        usual = np.unique(table.rows[:, other])
        block = np.zeros((len(edges) * len(usual), table.rows.shape[1]))
        block[:, column], block[:, other] = np.repeat(edges, len(usual)), np.tile(usual, len(edges))
        blocks.append(block)
    rows = np.vstack([*blocks, random.choice(edges, (300, table.rows.shape[1]))])
    if table.layout.nominal is not None:
        rows = np.vstack([rows, rows])
        rows[:, table.layout.nominal] = random.choice([*range(CODES + 1), np.nan], len(rows))
    return np.vstack([table.rows, rows])


def _around(numbers):
    """Values on both sides of each number, before and after a cast to float32."""
    largest = float(np.finfo(np.float32).max)
    exact = np.unique(numbers)
    exact = exact[np.abs(exact) < largest]
    single = exact.astype(np.float32)
    below, above = (np.nextafter(single, np.float32(end)).astype(np.float64) for end in (-np.inf, np.inf))
    edges = np.concatenate([exact, (below + single) / 2, (above + single) / 2])
    steps = [np.nextafter(edges, end) for end in (-np.inf, np.inf)]
    odd = [-largest, largest, -np.inf, np.inf, np.nan]
    return np.unique(np.concatenate([edges, *steps, single, below, above, odd]))
