"""The largest gap between two trainings of default size, beside a build of an earlier commit."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Table

BASELINE = "309ed52"
ROOT = Path(__file__).parent.parent
COLUMNS = ["library", "threads", "baseline", "its lower", "its upper", "dtbdd", "lower", "upper"]
COLUMNS += ["as tight after", "speed-up"]
# For either build: the bounds over CPU time.
SCRIPT = """
import json, sys, time, dtbdd
models, steps = [dtbdd.load(path) for path in sys.argv[3:]], []
start = time.process_time()
note = lambda engine, lower, upper: upper is None or steps.append([time.process_time() - start, lower, upper])
gap = dtbdd.max_gap(*models, timeout=float(sys.argv[1]), jobs=int(sys.argv[2]), progress=note)
note("", gap.lower, gap.upper)
print(json.dumps(steps))
"""


def baseline() -> Path:
    """The folder with that commit's build, which is made once."""
    target = ROOT / "build" / BASELINE
    if not target.exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.run(["git", "archive", BASELINE], cwd=ROOT, check=True, capture_output=True).stdout
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", target, source]
            subprocess.run([sys.executable, "-m", *install], check=True)
    return target


def bounds_over_time(build: Path, paths: list[Path], limit: float, threads: int) -> list[list[float]]:
    command = [sys.executable, "-c", SCRIPT, str(limit), str(threads), *paths]
    environment = os.environ | {"PYTHONPATH": str(build)}
    return json.loads(subprocess.run(command, cwd=build, env=environment, check=True, capture_output=True).stdout)


def side_by_side(paths: list[Path], limit: float, threads: int) -> list[float | str]:
    before, low, high = bounds_over_time(baseline(), paths, limit, threads)[-1]
    ours = bounds_over_time(ROOT, paths, limit, threads)
    reached = next((at for at, lower, upper in ours if lower >= low - 1e-9 and upper <= high + 1e-9), None)
    return [before, low, high, *ours[-1], reached or "never", before / reached if reached else ""]


def measured(rows: object, labels: object, limit: float, trees: int) -> list[list[float | int | str]]:
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    settings, table = {"n_estimators": trees, "subsample": 0.8, "n_jobs": 1}, []
    for name in "LightGBM", "XGBoost":
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{seed}.json") for seed in (0, 1)]
            for seed, path in enumerate(paths):
                if name == "XGBoost":
                    XGBClassifier(**settings, random_state=seed).fit(rows, labels).save_model(path)
                else:
                    model = LGBMClassifier(**settings, subsample_freq=1, verbose=-1, random_state=seed)
                    model.fit(rows, labels).booster_.save_model(path)
            table += [[name, threads, *side_by_side(paths, limit, threads)] for threads in (1, 2)]
    return table


def run(quick: bool) -> list[Table]:
    from sklearn.datasets import make_classification

    limit, trees = (2, 20) if quick else (90, 100)
    data = make_classification(19_000, 10, n_informative=6, n_redundant=2, flip_y=0.1, random_state=0)
    return [
        Table(
            "The gap between two trainings of default size",
            f"{trees} trees with `subsample=0.8` and two seeds, on 19,000 rows of 10 features. CPU seconds of all "
            f"threads, with a time-out of {limit} s. The baseline is a build of commit {BASELINE}, in the same run.",
            COLUMNS,
            measured(*data, limit, trees),
        )
    ]
