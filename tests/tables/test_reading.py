import bz2
import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.tables import read_table

CLEAN = "größe,colour,kind\n1.5,red,a\n,dark blue,b\n1200.25,,a\n-3,red,b\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def table(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", **options)

    return table


def typed(table):
    return {
        name: [None if np.isnan(x) else x for x in table.numbers(at)]
        if table.is_numeric(at)
        else list(table.values(at))
        for at, name in enumerate(table.names)
    }


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(CLEAN.encode(), "lz4", asbytes=True),
    "dos": CLEAN + "\x1a",
    "space before a quote": CLEAN.replace(",dark blue", ', "dark blue"'),
    "delimiters after the rows only": CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
    "delimiters after one row": CLEAN.replace("-3,red,b", "-3,red,b,,\n  "),
    "write.csv": '"","größe","colour","kind"\n"1",1.5,"red","a"\n"2",NA,"dark blue","b"\n"3",1200.25,NA,"a"\n'
    '"4",-3,"red","b"\n',
    "write.table": '"größe" "colour" "kind"\n"u" 1.5 "red" "a"\n"v" NA "dark blue" "b"\n"w" 1200.25 NA "a"\n'
    '"x" -3 "red" "b"\n',
    "bare row names": "".join(f"{f'{at},' * bool(at)}{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "an index saved twice": "".join(
        f"{at or ''},{at or 'Unnamed: 0'},{line}\n" for at, line in enumerate(CLEAN.splitlines())
    ),
    "all in quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "declared delimiter": "sep=;\n" + SEMICOLONS,
    "title": "Plants, May\n\n" + CLEAN,
    "padded title": "Plants;;\nby Ann;;\n;;\n" + SEMICOLONS,
    "comments": "# a, b, c, d\n" + CLEAN + "# end\n",
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "marks": CLEAN.replace("\n,", "\n?,").replace(",,", ",NA,"),
    "row labels": "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.splitlines())),
    "repeated header": CLEAN.replace("-3", "größe,colour,kind\n−3"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, name):
    expected = {"größe": [1.5, None, 1200.25, -3], "colour": ["red", "dark blue", None, "red"], "kind": list("abab")}
    assert typed(read(SAVED[name])) == expected


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        (CLEAN.encode("cp1252"), "line 1: not UTF-8 .* --encoding cp1252", {"encoding": "cp1252"}),
        ("a;b\n1,234;x\n7;y\n", "line 2, column a: '1,234' can mean 1234 or 1.234", {"decimal": ","}),
        ("a;b\n1.234;x\n7;y\n", "can mean 1.234 or 1234", {"decimal": "."}),
        ("0,1\n1,1\n", "--header or --no-header", {"header": False}),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 fields, but line 1 has 2", None),
        ("a,b\n1,2\n3,4\n5\n", "line 4 has 1 field,", None),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote opens and never closes", None),
        ("a,,b\n1,2,3\n", "column 2 holds values but has no name", None),
        ("a,b\n", "no rows below the header", None),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 holds totals", None),
        ("a,b,c\n,-,-\nx,1,2\n", "line 2 holds only dashes", None),
        ("a,b\n5%,x\n6%,y\n", "'5%' is not a number", None),
        ("a;b\n1,5;x\n2.5;y\n", "'2.5' is not a number with the decimal mark ','", None),
        (b"PK\x03\x04\0\0", "workbook", None),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip", None),
        (b"PAR1\x15\x04 and no more", "damaged Parquet", None),
        ('a,b\n1,"x\ny"\n2,z\n3\n', "line 5 has 1 field", None),
        ("a,b\n1,x\n2,x\n#REF!,x\n#REF!,x\n#REF!,x\n", "line 4, column a: '#REF!' is not a number", None),
        ("", "empty", None),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(read, content, message, cure):
    with pytest.raises(dtbdd.Error, match=f"t.csv: .*{message}"):
        typed(read(content))
    if cure:
        typed(read(content, **cure))


def test_escapes_by_backslash_are_read_only_where_doubled_quotes_make_no_sense(read):
    spark = read('n,k\n1,"say \\"hi\\", now"\n2,"a\\\\b,"\n3,c\\d\n')
    assert typed(spark)["k"] == ['say "hi", now', "a\\b,", "c\\d"]
    assert typed(read('n,k\n1,"C:\\"\n2,"a\\""b"\n'))["k"] == ["C:\\", 'a\\"b']


def test_a_delimiter_may_be_any_character(read):
    assert typed(read('a§b\n1§"x§y"\n2§z§\n', delimiter="§")) == {"a": [1, 2], "b": ["x§y", "z"]}


def test_without_a_model_quotes_tell_words_from_marks(read):
    table = read('k,m\n"NA",None\nNA,none\n"Paris ", Paris\nParis,""\n,\n')
    assert typed(table) == {"k": ["NA", None, "Paris ", "Paris", None], "m": [None, "none", " Paris", "", None]}


def test_types_of_columns(read):
    table = read("doors,flag,code\n2,TRUE,9007199254740993\n4,false,1.0\nmore,True,1\nmore,,1\n2,true,1\n")
    assert typed(table)["doors"] == ["2", "4", "more", "more", "2"]
    assert typed(table)["flag"] == [True, False, True, None, True]
    assert table.values(2).tolist() == [9007199254740993, 1, 1, 1, 1]


def test_a_first_row_of_data_is_kept(read):
    assert typed(read("1.5,a\n2,b\n")) == {"x0": [1.5, 2], "x1": ["a", "b"]}
    assert read("name,2019,2020\nx,1,2\n").names == ("name", "2019", "2020")


def test_what_may_be_a_mistake_is_noted(read):
    table = read("a,b\ngood,Köln\n,\nGOOD,Köln\n")
    assert typed(table) == {"a": ["good", None, "GOOD"], "b": ["Köln", None, "Köln"]}
    assert (table.empty_lines, table.notes) == ((3,), ["column a has both 'good' and 'GOOD', which stay distinct"])


@pytest.mark.parametrize(
    ("content", "values", "note"),
    [
        ("a\n1\n\n2\n", [1, None, 2], "as missing values, from line 3"),
        ("\na\r\n\r\n \r\n2", [None, None, 2], "as missing values, from line 3"),
        ("\n1.5\n2\n", [None, 1.5, 2], "as missing values, from line 1"),
        ("a\n1\n2\n\n", [1, 2, None], "as missing values, from line 4"),
        ("a\n\n1\n\n", [None, 1, None], "as missing values, from line 2"),
        ('a\nx\n""\n\n', ["x", "", None], "as missing values, from line 4"),
        ("a\r\r\n1\r\r\n2\r\r\n", [1, 2], "skipped empty lines, from line 2"),
        ('a\n1\n""\n\n2\n""', [1, None, 2, None], "skipped empty lines, from line 4"),
        ("a\n1,5\n\n2\n", [1.5, None, 2], "commas as decimal marks"),
        ("y\nn\ny\n", ["n", "y"], ""),
    ],
)
def test_a_single_column_loses_no_row_silently(read, content, values, note):
    table = read(content)
    assert list(typed(table).values()) == [values]
    assert note in " ".join(table.notes)


@pytest.mark.parametrize("other", ["192.168.100.101\n192.168.100.102", "1,5\nunder 2"])
def test_text_does_not_decide_the_decimal_mark(read, other):
    assert read("x\tnote\n" + "".join(f"1.250\t{cell}\n" for cell in other.split("\n"))).numbers(0)[0] == 1.25


words = st.text('abc ,;|\t"\n', min_size=1).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(st.floats(allow_nan=False), words), min_size=1), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, rows, delimiter):
    path, text = tmp_path_factory.getbasetemp() / "written.csv", io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("x", "y"), *rows])
    path.write_bytes(text.getvalue().encode())
    assert list(zip(*typed(read_table(path, decimal=".")).values(), strict=True)) == rows


@given(st.text('a1.,;"\n \t#?', max_size=30))
def test_any_text_gives_a_table_or_an_error_of_ours(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        typed(read_table(path))
    except dtbdd.Error as error:
        assert "any.csv" in str(error)
