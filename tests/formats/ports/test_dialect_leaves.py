"""Engines that agree on a query's tests may still disagree on its leaves: 3 / 2 is 1.5 in DuckDB, and 1 in SQLite."""

import sqlite3

import pytest

import dtbdd

SHAPES = {
    "tree": "CASE WHEN a > 1 THEN {} ELSE 0.25 END",
    "sum": "CASE WHEN a > 1 THEN {} ELSE 0.25 END + CASE WHEN b > 1 THEN 0.5 ELSE 0.75 END",
}


@pytest.fixture(params=SHAPES)
def queries(request, tmp_path):
    paths = tmp_path / "divided.sql", tmp_path / "plain.sql"
    for path, leaf in zip(paths, ("3 / 2", "1.5"), strict=True):
        path.write_text(f"SELECT {SHAPES[request.param].format(leaf)} AS y FROM t")
    return paths


def test_the_verdict_covers_every_engine(queries):
    witness = dtbdd.compare(*queries).witness
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (a REAL, b REAL)")
    database.execute("INSERT INTO t VALUES (?, ?)", [witness.input.get(name, 0) for name in "ab"])
    answers = [list(database.execute(path.read_text()).fetchone()) for path in queries]
    database.close()
    assert answers == [witness.left["output"], witness.right["output"]] and answers[0] != answers[1]


def test_the_gate_covers_every_engine(queries):
    assert dtbdd.diff(*queries, max_gap=0.25).gate.status == "exceeded"
