"""The compiled loops over a file's bytes, held to the csv module and to reading each cell alone."""

import math
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import dtbdd
from dtbdd import files
from dtbdd.space.rows import encode
from dtbdd.tables import encoded_batches, fields, model_rows, read_table, rows_for
from dtbdd.tables.records import Records, parse
from dtbdd.tables.text_table import Table


def outcome(work):
    try:
        return work()
    except dtbdd.Error as error:
        return str(error)


def column_of(cells):
    records = Records("".join(f'"{cell}"\n' for cell in cells).encode(), ";")
    return records.columns(np.arange(len(cells)), 1)[0]


@given(st.text('ab,,§""\n\n \t\xa0é', max_size=30), st.sampled_from(",§ \t"))
@example('a,"b\n""c" d, "e"\n\n,\xa0\n', ",")
def test_records_are_those_of_the_csv_module(text, delimiter):
    expected = outcome(lambda: list(parse(text + "\n", delimiter)))
    records = outcome(lambda: Records(text.encode() + b"\n", delimiter))
    if isinstance(expected, str):
        assert records == expected
        return
    assert records.lines.tolist() == [line for line, _ in expected]
    for at, (_, cells) in enumerate(expected):
        assert records.widths[at] == len(cells)
        assert records.filled[at] == max((place + 1 for place, cell in enumerate(cells) if cell), default=0)
        columns = records.columns(np.array([at]), len(cells) or 1)
        assert [column[0] for column in columns] == (cells or [""])
        assert [[column.find(cell) for cell in cells] for column in columns[: len(cells)]] == [
            [[0] * (own == cell) for cell in cells] for own in cells
        ]


PARTS = ["", "-", "+", "−"], ["0", "7", "12", "012", "9007199254740993"], ["", "", ".000", ",123", " 456", "'789"]
PARTS += ["", "", ".", ".5", ",5", ".250", ",250", ".1234567890123456789"], ["", "", "e3", "E-07", "e+999"]
NUMBERS = st.tuples(*map(st.sampled_from, PARTS)).map("".join)
CELLS = NUMBERS | st.sampled_from(["", "NA", "none", "-", "-inf", "0,123", "1,123", "1.250", "5%", "word", "9" * 70])


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from([None, ".", ","]))
@example([("1,123", "1"), ("0,123", "2")], None)
def test_one_cell_of_each_shape_decides_as_all_cells_do(rows, decimal):
    quick, slow = ([column_of(cells) for cells in zip(*rows, strict=True)] for _ in range(2))
    for column in slow:
        vars(column)["samples"] = list(column)
    quick, slow = (
        Table(
            path="t",
            names=("a", "b"),
            columns=own,
            count=len(rows),
            lines=np.arange(len(rows)),
            delimiter=";",
            decimal=decimal,
        )
        for own in (quick, slow)
    )
    mark = outcome(lambda: slow.checked_decimal(0))
    assert (outcome(lambda: quick.checked_decimal(0)), quick.is_numeric(0)) == (mark, slow.is_numeric(0))
    if mark in (".", ","):
        expected = [math.nan if fields.is_missing_number(a) else float(fields.number(a, mark)) for a, _ in rows]
        np.testing.assert_array_equal(quick.numbers(0), expected)


def test_numbers_round_as_in_python():
    floats = np.random.default_rng(0).uniform(0.1, 1000, 3000)
    halfway = [(Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2 for low in floats.tolist()]
    texts = [f"{number:.{digits}g}" for number in halfway for digits in (7, 17, 18, 19, 25)]
    assert column_of(texts).numbers(".").tolist() == list(map(float, texts))


@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", "é".encode(), b"\xc3", b"\xef\xbb\xbf"]), min_size=1, max_size=8))
def test_recoding_is_decoding(parts):
    data = b"".join(parts)
    assert outcome(lambda: files.recode(data).decode()) == outcome(lambda: files.decode(data))


@pytest.mark.parametrize("last", ["1.5,red,no", "1.5,red,", "1.5,,no", "1e999,red,no", "x,red,no"])
def test_batches_give_the_same_rows_and_name_the_same_line(tmp_path, monkeypatch, last):
    monkeypatch.setattr(model_rows, "_CELLS_PER_BATCH", 1)
    monkeypatch.setattr(model_rows, "_LEAST_ROWS", 250)
    schema = dtbdd.parse("[x <= 1](colour{red: p(a, b), blue: a}, b)").schema
    (tmp_path / "t.csv").write_text("x,colour,p\n" + "0.5,blue,yes\n2,red,0\n" * 300 + last)
    table = read_table(tmp_path / "t.csv")
    with table.naming_lines():
        whole = outcome(lambda: str(encode(schema, rows_for(table, schema)).tolist()))
    assert outcome(lambda: str(np.vstack([*encoded_batches(table, schema)]).tolist())) == whole
    assert whole.startswith("[[") or "line 602" in whole


def test_no_cell_becomes_a_python_object(tmp_path):
    np.savetxt(tmp_path / "t.csv", np.random.default_rng(0).normal(size=(20_000, 10)), "%.6f", ",")
    tracemalloc.start()
    try:
        assert len(read_table(tmp_path / "t.csv").numbers(3)) == 20_000
        assert tracemalloc.get_traced_memory()[1] < 5 * (tmp_path / "t.csv").stat().st_size
    finally:
        tracemalloc.stop()
