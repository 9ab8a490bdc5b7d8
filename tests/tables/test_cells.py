"""What passes through Arrow, held to the csv module and to reading each cell alone."""

import csv
import io
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import dtbdd
from dtbdd import table_files
from dtbdd.space.rows import encode
from dtbdd.tables import TextTable, encoded_batches, fields, read_table, records, rows_for
from dtbdd.tables.column import Column, Part, strings_of
from dtbdd.tables.fields import Cell


def outcome(work):
    try:
        return work()
    except dtbdd.Error as error:
        return str(error)


def table_of(*columns, decimal=None, size=2):
    parts = ([Part.of(strings_of(own[at : at + size])) for at in range(0, len(own), size)] for own in columns)
    count = len(columns[0])
    rows = {"count": count, "lines": np.arange(count), "empty": np.zeros(count, bool)}
    names = ("a", "b")[: len(columns)]
    return TextTable(path="t", names=names, columns=[*map(Column, parts)], delimiter=";", decimal=decimal, **rows)


CELL = st.tuples(st.text('ab,"\\\n\r é\ufeff', max_size=5), st.booleans())


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(["\n", "\r\n", "\r"]))
def test_cells_keep_their_text_their_quotes_and_their_line(rows, end):
    rows = [[Cell(text, quoted or not set(text).isdisjoint(',"\r\n')) for text, quoted in row] for row in rows]
    written = (('"' + cell.text.replace('"', '""') + '"' if cell.quoted else cell.text for cell in row) for row in rows)
    text = "".join(",".join(row) + end for row in written)
    reader = csv.reader(io.StringIO(text, newline=""))
    lines = [1, *(reader.line_num + 1 for _ in reader)][:-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_LEAST_BYTES_PER_COLUMN", 0)  # So that blocks end inside quotes too.
        blocks = list(records.blocks(iter(text.encode().splitlines(keepends=True)), records.Layout(",", 1, 2, 2, 1)))
    found = [row for block in blocks for row in zip(*(own.to_pylist() for own in block.columns), strict=True)]
    assert [[*map(Cell.of, row)] for row in found] == rows
    assert [line for block in blocks for line in block.lines] == lines


PARTS = ["", "-", "+", "−"], ["0", "7", "12", "012", "9007199254740993"], ["", "", ".000", ",123", " 456", "\u202f789"]
PARTS += ["", "", ".", ".5", ",5", ".250", ",250", ".1234567890123456789"], ["", "", "e3", "E-07", "e+999"]
NUMBERS = st.tuples(*map(st.sampled_from, PARTS)).map("".join)
OTHERS = ["", "NA", "none", "-", ".", "e", "1-2", "-inf", "+Infinity", "0,123", "1,123", "1.250", "5%", "9" * 70]
CELLS = st.tuples(st.sampled_from(["{}", "{}", '"{}"', " {}\xa0"]), NUMBERS | st.sampled_from(OTHERS))


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from([None, ".", ","]))
@example([(("{}", "1,123"), ("{}", "1")), (("{}", "0,123"), ("{}", "2"))], None)
def test_columns_of_numbers_are_read_as_each_cell_alone(rows, decimal):
    columns = [[form.format(text) for form, text in own] for own in zip(*rows, strict=True)]
    quick, slow = table_of(*columns, decimal=decimal), table_of(*columns, decimal=decimal)
    for column, own in zip(slow.columns, columns, strict=True):
        vars(column)["samples"] = [Cell.of(field).word for field in own]
    mark, words = outcome(lambda: slow.decimal_of(0)), slow.columns[0].samples
    found = outcome(lambda: quick.numbers(0))
    assert quick.is_numeric(0) == slow.is_numeric(0)
    if mark not in (".", ","):
        assert found == mark
        return
    expected = [math.nan if fields.is_missing_number(word) else fields.number(word, mark) for word in words]
    if None in expected:
        assert f"line {expected.index(None)}, column a" in found
    else:
        np.testing.assert_array_equal(found, [*map(float, expected)])


def test_numbers_round_as_in_python():
    floats = np.random.default_rng(0).uniform(0.1, 1000, 3000)
    halfway = [(Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2 for low in floats.tolist()]
    texts = [f"{number:.{digits}g}" for number in halfway for digits in (7, 17, 18, 19, 25)]
    assert table_of(texts, size=5000).numbers(0).tolist() == list(map(float, texts))


@pytest.mark.parametrize("last", ["1.5,red,no", "1.5,red,", "1.5,,no", "1e999,red,no", "x,red,no"])
def test_batches_give_the_same_rows_and_name_the_same_line(tmp_path, monkeypatch, last):
    monkeypatch.setattr(table_files, "_PIECE", 3000)
    monkeypatch.setattr(records, "_LEAST_BYTES_PER_COLUMN", 1)
    schema = dtbdd.parse("[x <= 1](colour{red: p(a, b), blue: a}, b)").schema
    (tmp_path / "t.csv").write_text("x,colour,p\n" + "0.5,blue,yes\n\n2,red,0\n" * 300 + last)
    table = read_table(tmp_path / "t.csv")
    whole = outcome(lambda: str(encode(schema, rows_for(table, schema)).tolist()))
    assert len(table.columns[0].parts) > 1
    assert outcome(lambda: str(np.vstack([*encoded_batches(table, schema)]).tolist())) == whole
    assert whole.startswith("[[") or "line 902" in whole


def test_only_a_table_loads_arrow_and_no_csv_file_loads_pandas(tmp_path):
    (tmp_path / "m.dt").write_text("[x <= 1]([k in {u}](a, b), b)")
    (tmp_path / "t.csv").write_text('x;k\n"1,5";"u\nv"\n\n;\n2;u;\n')
    program = """
import sys
from dtbdd.cli.main import run
assert run(["diff", "m.dt", "m.dt"]) == run(["check", "m.dt"]) == 0 and "pyarrow" not in sys.modules
assert run(["predict", "m.dt", "t.csv"]) == 0 and "pandas" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
