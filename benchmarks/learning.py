"""Growing trees: time against scikit-learn's tree, and the memory that bottom-up induction needs."""

import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Table, timed
from dtbdd.learn import CRITERIA, BottomUpClassifier, TopDownClassifier
from dtbdd.space.arrays import Array
from dtbdd.trees.measures import measure

_DATA = "`make_classification` with 20 numeric columns, 10 of them informative, two classes and 10% random labels"


def run(quick: bool) -> list[Table]:
    return [_top_down(5_000 if quick else 100_000), _bottom_up(2_000 if quick else 20_000)]


def _data(rows: int) -> tuple[Array, Array]:
    return make_classification(rows, 20, n_informative=10, flip_y=0.1, random_state=0)


def _top_down(rows: int) -> Table:
    X, y = _data(rows)
    peer_seconds, peer = timed(partial(DecisionTreeClassifier(random_state=0).fit, X, y), clock=time.process_time)
    table = Table(
        f"Top-down induction on {rows:,} rows",
        f"Fully grown trees on {_DATA}. CPU time on one thread.",
        ["criterion", "seconds", "time / scikit-learn's", "leaves", "depth"],
        [["scikit-learn, Gini", peer_seconds, 1.0, int(peer.get_n_leaves()), int(peer.get_depth())]],
    )
    ratios = {}
    for name in CRITERIA[:-1]:  # A consensus is no single criterion.
        seconds, model = timed(partial(TopDownClassifier(name).fit, X, y), clock=time.process_time)
        measures, ratios[name] = measure(model.tree_), seconds / peer_seconds
        table.rows.append([name, seconds, ratios[name], measures.leaves, measures.depth])
    slowest = max(ratios, key=ratios.__getitem__)
    table.findings.append(
        f"Gini takes {ratios['gini']:.2f} times the time of scikit-learn's tree; the slowest single criterion, "
        f"{slowest}, takes {ratios[slowest]:.2f} times."
    )
    return table


def _bottom_up(rows: int) -> Table:
    table = Table(
        f"Bottom-up induction on {rows:,} rows",
        f"On {_DATA}. CPU time of the fit, and the peak memory of its whole process.",
        ["clusters per class", "seconds", "peak MB", "leaves"],
        [],
    )
    for clusters in 2, 0:
        command = [sys.executable, "-m", "benchmarks.learning", str(rows), str(clusters)]
        printed = subprocess.run(command, capture_output=True, check=True, cwd=Path(__file__).parents[1]).stdout.split()
        table.rows.append([clusters or "one per row", float(printed[0]), int(printed[1]), int(printed[2])])
    return table


def _peak_megabytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would include the parent's peak.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20


def _fit_bottom_up(rows: int, clusters: int) -> None:
    seconds, model = timed(partial(BottomUpClassifier(clusters or None).fit, *_data(rows)), clock=time.process_time)
    print(seconds, _peak_megabytes(), measure(model.tree_).leaves)


if __name__ == "__main__":
    _fit_bottom_up(*map(int, sys.argv[1:]))
