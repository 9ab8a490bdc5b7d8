"""Random queries give in our reading what they give in DuckDB, SQLite and PostgreSQL."""

import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtbdd.errors import UnsupportedError
from tests.formats.ports import programs


@pytest.fixture(scope="module")
def postgres():
    """A server of our own on loopback. It refuses to run as root."""
    import pg8000

    programs_at = [os.path.dirname(path) for path in sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))]
    if not programs_at:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            command = [f"{programs_at[-1]}/{program}", "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8", "--locale=C")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "-w", "start")
        try:
            connection = pg8000.connect("test", host="127.0.0.1", port=port, database="postgres")
            connection.autocommit = True
            yield connection.cursor(), pg8000.DatabaseError
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def engine(dialect, request):
    if dialect == "postgres":
        return request.getfixturevalue("postgres")
    if dialect == "sqlite":
        return sqlite3.connect(":memory:").cursor(), sqlite3.Error
    return duckdb.connect(config={"threads": 1}), duckdb.Error


def answers(cursor, dialect, query, rows, float32):
    kind = "REAL" if float32 else "DOUBLE PRECISION"
    cursor.execute("DROP TABLE IF EXISTS t")
    cursor.execute(f"CREATE TABLE t (k INTEGER, a {kind}, b {kind}, w TEXT)")
    marks = "(%s, %s, %s, %s)" if dialect == "postgres" else "(?, ?, ?, ?)"
    values = [None if own != own else own for k, row in enumerate(rows) for own in (k, *row.values())]
    cursor.execute(f"INSERT INTO t VALUES {', '.join([marks] * len(rows))}", values)
    cursor.execute(query)
    return [y for _, y in sorted(cursor.fetchall())]


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgres"])
def test_random_queries(dialect, request, tmp_path):
    cursor, error = engine(dialect, request)
    held = []

    @given(st.randoms(use_true_random=True), st.booleans())
    def check(random, float32):
        held.append(False)
        query = programs.sql(random)
        model = programs.read(tmp_path, "q.sql", query, dialect=dialect)
        try:
            model = model and model.on_frames("float32" if float32 else None)
            rows = model and programs.rows_for(model, random, float32)
            rows = rows and [row for row in rows if programs.answer(model, row) is not ...]
            theirs = rows and answers(cursor, dialect, query, rows, float32)
        except (UnsupportedError, error):
            return
        for row, real in zip(rows or (), theirs or (), strict=True):
            ours = programs.answer(model, row)
            assert programs.agrees(model, ours, real), f"{query}\n{row} {float32=}: {ours} against {real}"
        held[-1] = bool(rows)

    check()
    assert sum(held) > 0.6 * len(held)


LISTED = "SELECT k, list_extract({}, CASE WHEN a > 1 THEN {} WHEN b IS NULL THEN 1 ELSE 2 END) AS y FROM t"


def test_a_list_is_read_as_duckdb_reads_it(tmp_path):
    query = LISTED.format("[5e-1, -2e0, 7e0]", 3)
    model = programs.read(tmp_path, "q.sql", query, dialect="duckdb")
    rows = [{"a": a, "b": b, "w": "w"} for a in (0.0, 2.0, float("nan")) for b in (0.0, float("nan"))]
    theirs = answers(duckdb.connect(), "duckdb", query, rows, False)
    assert [programs.answer(model, row) for row in rows] == theirs
    assert set(theirs) == {0.5, -2, 7}


@pytest.mark.parametrize(
    ("listed", "position"),
    [("[1e0, 2e0]", own) for own in ("0", "-1", "3", "NULL", "1.5", "b")] + [("[1e0, b]", 1), ("[1e0, 0.1]", 1)],
)
def test_any_other_list_or_position_is_refused(tmp_path, listed, position):
    assert programs.read(tmp_path, "q.sql", LISTED.format(listed, position), dialect="duckdb") is None
