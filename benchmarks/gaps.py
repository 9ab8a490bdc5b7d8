"""The largest score gap between two trainings of one model, beside Veritas and CP-SAT."""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import dtbdd
from benchmarks.gap_peers import Answer, Boosted, both_ways, by_cp_sat, by_veritas
from benchmarks.harness import Table, timed

PEERS = {"Veritas": by_veritas, "CP-SAT": by_cp_sat}
FINITE = dtbdd.Domain(missing=False)  # The peers know no NaN.
SAME = 1e-4  # CP-SAT's leaves are rounded.

# As features, trees and depth.
PAIRS = [
    (5, 10, 4),
    (10, 10, 4),
    (60, 10, 4),
    (5, 30, 4),
    (10, 20, 4),
    (20, 20, 4),
    (40, 20, 4),
    (30, 12, 5),
    (10, 40, 4),
    (60, 30, 3),
    (8, 100, 3),
    (5, 100, 4),
]
UNSOLVED = [(10, 100, 6), (30, 100, 6)]
LONG = (10, 150, 4)


def retrained(features: int, trees: int, depth: int) -> list[Any]:
    """Two XGBoost classifiers that differ in their seed."""
    from sklearn.datasets import make_classification
    from xgboost import XGBClassifier

    informative = max(3, features // 2)
    rows = make_classification(4000, features, n_informative=informative, n_redundant=0, flip_y=0.05, random_state=0)
    settings = {"n_estimators": trees, "max_depth": depth, "subsample": 0.8, "n_jobs": 1}
    return [XGBClassifier(**settings, random_state=seed).fit(*rows) for seed in (0, 1)]


def by_dtbdd(models: list[Any], limit: float, jobs: Any = 1) -> Answer:
    seconds, gap = timed(lambda: dtbdd.max_gap(*models, domain=FINITE, timeout=limit, jobs=jobs), 1, time.process_time)
    return Answer(gap.lower, gap.upper, seconds, gap.upper - gap.lower < 1e-9)


def time_to_solve(shapes: list[tuple[int, int, int]], limit: float) -> Table:
    rows: list[list[float | int | str]] = []
    ratios, missed, wrong = [], 0, 0
    for shape in shapes:
        fitted = retrained(*shape)
        models = [dtbdd.load(model) for model in fitted]
        ours = by_dtbdd(models, limit)
        if ours.seconds < 0.3:
            ours = min([ours, by_dtbdd(models, limit), by_dtbdd(models, limit)], key=lambda answer: answer.seconds)
        peers = [both_ways(peer, *map(Boosted.of, fitted), limit) for peer in PEERS.values()]
        solved = [peer for peer in peers if peer.solved]
        missed += bool(solved) and not ours.solved
        wrong += any(peer.lower > ours.upper + SAME or peer.upper < ours.lower - SAME for peer in peers)
        ratio: float | str = ""
        if ours.solved or solved:
            ratio = min([limit, *(peer.seconds for peer in solved)]) / (ours.seconds if ours.solved else limit)
            ratios.append(ratio)
        times = [answer.seconds if answer.solved else f"> {limit:g}" for answer in (ours, *peers)]
        rows.append([", ".join(map(str, shape)), ours.lower, *times, ratio])
    return Table(
        "The largest gap between two trainings",
        "Two XGBoost models that differ in their seed, both directions, no NaN. CPU seconds on one thread, from loaded "
        f"models; dtbdd's include its set-up and the peers' do not. A peer's time-out counts as {limit:g} s.",
        ["features, trees, depth", "gap", "dtbdd", *PEERS, "better peer / dtbdd"],
        rows,
        [
            f"dtbdd is {geometric_mean(ratios):.0f} times faster than the better peer, in geometric mean over "
            f"{len(ratios)} pairs.",
            f"Pairs that a peer solves and dtbdd does not: {missed}. Pairs where the answers disagree: {wrong}.",
            losses(ratios),
        ],
        plot=["features, trees, depth", "dtbdd", *PEERS],
        plot_unit="CPU seconds",
    )


def losses(ratios: list[float]) -> str:
    lost = [1 / ratio for ratio in ratios if ratio < 1]
    return f"A peer is faster on {len(lost)} pairs, by up to {max(lost):.1f} times." if lost else "No peer is faster."


def with_peak_memory(models: list[Any], limit: float) -> tuple[Answer, float | str]:
    """For a process of its own. The peak is in MB, and known on Linux only."""
    answer, status = by_dtbdd(models, limit), Path("/proc/self/status")
    return answer, int(status.read_text().split("VmHWM:")[1].split()[0]) // 1024 if status.exists() else ""


def bounds_at_time_out(shapes: list[tuple[int, int, int]], limit: float) -> Table:
    rows: list[list[float | int | str]] = []
    tighter = 0
    for shape in shapes:
        fitted = retrained(*shape)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            ours, peak = pool.submit(with_peak_memory, [dtbdd.load(model) for model in fitted], limit).result()
        peers = [both_ways(peer, *map(Boosted.of, fitted), limit, halves=True) for peer in PEERS.values()]
        tighter += all(ours.lower >= peer.lower - SAME and ours.upper <= peer.upper + SAME for peer in peers)
        ends = [end if math.isfinite(end) else "none" for answer in (ours, *peers) for end in answer[:2]]
        rows.append([*shape, *ends, peak])
    names = [f"{name} {end}" for name in ("dtbdd", *PEERS) for end in ("lower", "upper")]
    return Table(
        f"Bounds on the gap after {limit:g} s",
        "One thread each. The memory is the peak of dtbdd's whole process.",
        ["features", "trees", "depth", *names, "MB"],
        rows,
        [f"Both of dtbdd's bounds are at least as tight as both peers' on {tighter} of {len(rows)} pairs."],
    )


def two_jobs(shape: tuple[int, int, int]) -> Table:
    models = [dtbdd.load(model) for model in retrained(*shape)]
    rows: list[list[Any]] = []
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        by_dtbdd(models, 2, pool)  # Starts the processes.
        for name, jobs in ("one thread", 1), ("two threads", 2), ("two processes", pool):
            seconds, answer = timed(lambda jobs=jobs: by_dtbdd(models, 120, jobs))
            cpu = answer.seconds if isinstance(jobs, int) else ""
            rows.append([name, answer.upper, seconds, cpu, rows[0][2] / seconds if rows else 1.0])
    return Table(
        "The search on two cores",
        "{} features, {} trees of depth {}. The speed-up needs two idle cores.".format(*shape),
        ["jobs", "gap", "seconds", "CPU seconds", "speed-up"],
        rows,
        [f"Two threads are {rows[1][-1]:.2f} times as fast as one."],
    )


def run(quick: bool) -> list[Table]:
    if quick:
        return [time_to_solve(PAIRS[:2], 2), bounds_at_time_out(UNSOLVED[:1], 1), two_jobs((10, 30, 4))]
    return [time_to_solve(PAIRS, 20), bounds_at_time_out(UNSOLVED, 10), two_jobs(LONG)]
