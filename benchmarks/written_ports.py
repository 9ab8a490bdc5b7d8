"""The SQL and the C that `dtbdd convert` writes, beside those of other generators."""

import ctypes
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed

FEATURES, REPEATS = 10, 3
NAMES = [f"x{at}" for at in range(FEATURES)]
_LOOP = """
void run(double *rows, int count, double *out) {
  for (int i = 0; i < count; i++) { double *x = rows + %d * i; %s }
}
"""
_ENTRIES = """union Entry entries[%d];
for (int k = 0; k < %d; k++) entries[k].fvalue = x[k];
out[0] = out[1] = 0; predict(entries, 0, out);"""


def _models(trees: int) -> dict[str, tuple[Any, Any]]:
    """Of each kind, one for C and one for SQL: no boosted model suits all the peers."""
    import lightgbm
    from sklearn import ensemble

    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, FEATURES))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].sum(axis=1) / 4 + random.normal(size=len(X))
    boosted = ensemble.GradientBoostingRegressor(n_estimators=trees, max_depth=4, max_features=4, random_state=0)
    forest = ensemble.RandomForestClassifier(trees // 4, max_depth=6, random_state=0)
    light = lightgbm.LGBMRegressor(n_estimators=trees, n_jobs=1, verbose=-1)
    forest.fit(X, (y > 0).astype(int))
    return {"boosted": (light.fit(X, y), boosted.fit(X, y)), "forest": (forest, forest)}


def _compiled(source: Path, call: str, rows: Any) -> Callable[[], Any]:
    source.write_text(source.read_text() + _LOOP % (FEATURES, call))
    library, out = source.with_suffix(".so"), np.zeros(8)
    subprocess.run(["gcc", "-O2", "-w", "-shared", "-fPIC", "-Wl,-Bsymbolic", source, "-o", library], check=True)
    run = ctypes.CDLL(str(library)).run
    return lambda: run(ctypes.c_void_p(rows.ctypes.data), len(rows), ctypes.c_void_p(out.ctypes.data))


def _in_c(model: Any, folder: Path, rows: Any) -> dict[str, Callable[[], Any]]:
    import m2cgen
    import tl2cgen
    import treelite

    dtbdd.save(model, folder / "ours.c")
    (folder / "m2cgen.c").write_text(m2cgen.export_to_c(model))
    is_light = hasattr(model, "booster_")
    imported = treelite.frontend.from_lightgbm(model.booster_) if is_light else treelite.sklearn.import_model(model)
    tl2cgen.generate_c_code(imported, folder / "tl2cgen", params={})
    score = "score(x, out);" if hasattr(model, "classes_") else "out[0] = score(x);"
    return {
        "ours": _compiled(folder / "ours.c", "predict(x, out);", rows),
        "C, m2cgen": _compiled(folder / "m2cgen.c", score, rows),
        "C, TL2cgen": _compiled(folder / "tl2cgen/main.c", _ENTRIES % (FEATURES, FEATURES), rows),
    }


def _in_sql(model: Any, folder: Path, rows: Any, dialect: str) -> dict[str, Callable[[], Any]]:
    import duckdb
    import orbital
    import orbital.types
    import pandas
    from sklearn.pipeline import make_pipeline

    dtbdd.save(model, folder / "ours.sql", dialect=dialect, table="t")
    parsed = orbital.parse_pipeline(make_pipeline(model), {name: orbital.types.DoubleColumnType() for name in NAMES})
    frame = pandas.DataFrame(rows, columns=NAMES)
    if dialect == "sqlite":
        connection: Any = sqlite3.connect(":memory:")
        frame.to_sql("t", connection, index=False)
    else:
        connection = duckdb.connect(config={"threads": 1})
        connection.from_df(frame).create("t")

    def run(query: str) -> None:
        connection.execute(f"CREATE TABLE answers AS {query}")
        connection.execute("DROP TABLE answers")

    theirs = orbital.export_sql("t", parsed, dialect=dialect)
    return {"ours": partial(run, (folder / "ours.sql").read_text()), f"{dialect}, orbital": partial(run, theirs)}


def run(quick: bool) -> list[Table]:
    sys.setrecursionlimit(20_000)  # The other generators recurse once per tree.
    trees, count = (8, 1_000) if quick else (40, 20_000)
    rows, table = np.random.default_rng(1).normal(size=(10 * count, FEATURES)), list[list[Any]]()
    for name, (compiled, model) in _models(trees).items():
        with tempfile.TemporaryDirectory() as place, warnings.catch_warnings(action="ignore"):
            folder = Path(place)
            for size, runs in (
                (len(rows), _in_c(compiled, folder, rows)),
                (count, _in_sql(model, folder, rows[:count], "sqlite")),
                (count, _in_sql(model, folder, rows[:count], "duckdb")),
                (len(rows), _in_sql(model, folder, rows, "duckdb")),
            ):
                turns = [[timed(work, 1, time.process_time)[0] for work in runs.values()] for _ in range(REPEATS)]
                ours, *others = np.min(turns, axis=0).tolist()
                for peer, own in zip([*runs][1:], others, strict=True):
                    table.append([name, peer, size, ours, own, ours / own])
    method = (
        f"A boosted regressor of {trees} trees (LightGBM's for C, scikit-learn's of depth 4 for SQL), and a forest of "
        f"two classes with {trees // 4} of depth 6. CPU seconds on one thread, the least of "
        f"{REPEATS} runs. C is compiled by `gcc -O2`; a query's time includes its planning."
    )
    return [Table("Beside other generators", method, ["model", "peer", "rows", "ours", "theirs", "ratio"], table)]
