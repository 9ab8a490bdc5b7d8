"""Proving a port, beside the usual way to check one: compile it, and run many rows."""

import ctypes
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed

FEATURES, ROWS, RULES, TREES_PER_COLUMN = 20, 100_000, 200, 50
_RUNNER = "\nvoid run(double *x, int rows, double *y) {{ for (int i = 0; i < rows; i++) y[i] = score(x + {} * i); }}"


def _with_children() -> float:
    return sum(os.times()[:4])


def _case(node: dict[str, Any]) -> str:
    if "leaf_value" in node:
        return f"{node['leaf_value']:.16e}"
    test = f"COALESCE(x{node['split_feature']}, 0) <= {node['threshold']:.16e}"
    return f"CASE WHEN {test} THEN {_case(node['left_child'])} ELSE {_case(node['right_child'])} END"


def _sql(model: Any) -> str:
    trees = [_case(own["tree_structure"]) for own in model.booster_.dump_model()["tree_info"]]
    parts = [" +\n".join(trees[at : at + TREES_PER_COLUMN]) for at in range(0, len(trees), TREES_PER_COLUMN)]
    columns = ",\n".join(f"{part} AS s{n}" for n, part in enumerate(parts))
    return f"SELECT {' + '.join(f's{n}' for n in range(len(parts)))} AS y FROM (SELECT {columns} FROM t) AS parts"


def _run_c(path: Path, rows: Any) -> None:
    source, library = path.with_name("run.c"), path.with_name("run.so")
    source.write_text(path.read_text() + _RUNNER.format(FEATURES))
    subprocess.run(["gcc", "-O0", "-shared", "-fPIC", source, "-o", library], check=True)
    scores = np.empty(len(rows))
    ctypes.CDLL(str(library)).run(ctypes.c_void_p(rows.ctypes.data), len(rows), ctypes.c_void_p(scores.ctypes.data))


def _run_sql(path: Path, rows: Any) -> None:
    import duckdb
    import pandas

    connection = duckdb.connect(config={"threads": 1})
    connection.register("t", pandas.DataFrame(rows).add_prefix("x"))
    connection.execute(path.read_text()).fetchnumpy()


def _rules(reverse: bool) -> str:
    """Unrelated rules. Those of one block give one label, so their order does not matter."""
    chance, arms = random.Random(0), []
    for block in range(RULES // 20):
        tests = [
            " AND ".join(f"x{at} {chance.choice('<>')} {chance.randint(1, 99)}" for at in chance.sample(range(40), 4))
            for _ in range(20)
        ]
        arms += [f"WHEN {test} THEN 'class {block % 3}'" for test in (tests[::-1] if reverse else tests)]
    return "SELECT CASE " + "\n".join(arms) + " ELSE 'none' END AS y FROM t"


def _prove(left: Any, path: Path, **options: Any) -> None:
    dtbdd.assert_equivalent(dtbdd.load(left, **options), dtbdd.load(path, **options))


def run(quick: bool) -> list[Table]:
    import lightgbm
    import m2cgen

    sys.setrecursionlimit(20_000)  # m2cgen recurses once per tree.

    trees, chance = 50 if quick else 1000, np.random.default_rng(0)
    X = chance.normal(size=(5000, FEATURES))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:].sum(axis=1) / 4 + chance.normal(size=len(X))
    rows = chance.normal(size=(ROWS // 100 if quick else ROWS, FEATURES))
    fitted = lightgbm.LGBMRegressor(n_estimators=trees, learning_rate=0.02, n_jobs=1, verbose=-1).fit(X, y)
    model, table = dtbdd.load(fitted), list[list[Any]]()
    with tempfile.TemporaryDirectory() as folder:
        ports = [
            ("m2cgen's C", "port.c", m2cgen.export_to_c(fitted), _run_c, {}),
            ("SQL, for DuckDB", "port.sql", _sql(fitted), _run_sql, {"dialect": "duckdb"}),
            ("SQL, for all three engines", "port.sql", _sql(fitted), None, {}),
        ]
        for name, file, text, run_rows, options in ports:
            path = Path(folder, file)
            path.write_text(text)
            ours, _ = timed(partial(_prove, model, path, **options), 1, time.process_time)
            peer = timed(partial(run_rows, path, rows), 1, _with_children)[0] if run_rows else ""
            table.append([name, len(text) / 1e6, ours, peer])
        paths = [Path(folder, f"{name}.sql") for name in ("rules", "reordered")]
        for reverse, path in enumerate(paths):
            path.write_text(_rules(bool(reverse)))
        ours, _ = timed(partial(_prove, *paths), 1, time.process_time)
        table.append([f"{RULES} rules against a reordering", paths[0].stat().st_size / 1e6, ours, ""])
    return [
        Table(
            "Proving ports",
            f"A LightGBM model of {trees:,} trees with 31 leaves, on {FEATURES} columns. Processor seconds of one "
            f"run, to read the port and prove it equivalent; and to run {len(rows):,} rows through it, which for C "
            "includes `gcc -O0`, and for SQL is in DuckDB. The rules have four tests each on 40 columns, and are "
            "proved for all three engines.",
            ["port", "MB", "read and prove", "compile and run rows"],
            table,
        )
    ]
