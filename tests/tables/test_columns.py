import numpy as np
import pandas as pd
import pytest

import dtbdd
from dtbdd.space.features import Feature, Naming, Schema
from dtbdd.space.names import match_features_named, match_names
from dtbdd.space.rows import encode
from dtbdd.tables import read_table, rows_for


@pytest.mark.parametrize(
    ("wanted", "given", "expected"),
    [
        (["a", "A"], ["A", "a"], [1, 0]),
        (["a b", "a_b"], ["a_b"], [None, 0]),
        (["a b"], ["A b", "a_b"], [1]),
        (["my_size", "Köln"], ["Ko\u0308ln", " My size"], [1, 0]),
        (["ab"], ["Ab", "aB"], [None]),
        (["Ab", "aB"], ["ab"], [None, None]),
        (["a"], ["a", "a", "A"], [None]),
    ],
)
def test_the_closest_spelling_wins_and_a_tie_is_no_match(wanted, given, expected):
    assert match_names(wanted, given) == expected


def test_case_can_count():
    assert match_names(["a", "b c"], ["A", "b_c"], ignore_case=False) == [None, 1]


def test_placeholders_in_order_also_go_by_number():
    assert match_features_named(["x1", "f0", "x0", "x2"], ["f0", "f1"]) == [1, 0, None, None]
    assert match_features_named(["x1"], ["f1", "f0"]) == [None]


@pytest.mark.parametrize("form", ["csv", "frame"])
@pytest.mark.parametrize(
    ("naming", "features", "header", "expected"),
    [
        ("names", "age,my_size", "My size,id,AGE", [2, 0]),
        ("names", "a,b", "n,b,n,a", [3, 1]),
        ("names", "a,b", "a,b,a", "two columns are named a"),
        ("names", "ab", "Ab,aB", "can mean the column Ab or aB"),
        ("names", "a,b", "a,c", "column b"),
        ("names", "a,b", 2, [0, 1]),
        ("names", "a,b", 3, "3 columns"),
        ("names", "x1,x0", 2, [0, 1]),
        ("names", "x1,x0", "x0,x1", [1, 0]),
        ("names", "f0,f1", "f1,f0", [1, 0]),
        ("names", "f0,f1", "x1,id,x0", [2, 0]),
        ("names", "f0,f1", "a,b,target", [0, 1]),
        ("names", "f0,f1", "f1,f2", "column f0"),
        ("names", "0,1", 2, [0, 1]),
        ("positions", "x0,x1", "a,b,Target", [0, 1]),
        ("positions", "x0,x1", "a,a", [0, 1]),
        ("positions", "x0,x1", "Unnamed: 0,a,b", [1, 2]),
        ("positions", "x0,x1", "x1,x2", [0, 1]),
        ("positions", "x0,x1", "id,a,b", "3 columns"),
        ("positions", "x0,x1", "x0,x1,x2,x3", [0, 1]),
        ("positions", "x0,x1", 3, [0, 1]),
        ("positions", "x0,x1", 4, "4 columns"),
        ("free", "x0,x2", "a,b,c,d", [0, 2]),
        ("free", "x0,x2", 4, [0, 2]),
        ("free", "x0,x2", "x0,x1", "column x2"),
        ("free", "p,q", "a,b", "column p"),
    ],
)
def test_frames_and_files_match_columns_alike(tmp_path, form, naming, features, header, expected):
    """A header that is a number stands for that many columns without names."""
    schema = Schema(tuple(map(Feature, features.split(","))), Naming(naming))
    names = header.split(",") if isinstance(header, str) else None
    frame = pd.DataFrame([np.arange(len(names) if names else header) + 0.5], columns=names)
    frame.to_csv(tmp_path / "t.csv", index=False, header=bool(names))

    def columns_read():
        rows = frame if form == "frame" else rows_for(read_table(tmp_path / "t.csv"), schema)
        return (encode(schema, rows)[0] - 0.5).tolist()

    if isinstance(expected, str):
        with pytest.raises(dtbdd.Error, match=expected):
            columns_read()
    else:
        assert columns_read() == expected


def test_a_mapping_goes_by_name_alone():
    schema = Schema((Feature("f0"), Feature("f1")), Naming.NAMES)
    assert encode(schema, {"F1": 1, "x0": 2}).tolist() == [[2, 1]]
    with pytest.raises(dtbdd.Error, match="no column f0"):
        encode(schema, {"a": 1, "b": 2})
