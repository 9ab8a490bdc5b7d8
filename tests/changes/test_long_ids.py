"""`--by` keeps integers apart that float64 would merge."""

from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import dtbdd

MODELS = dtbdd.parse("[x <= 1](no, yes)"), dtbdd.parse("[x <= 2](no, yes)")
X = [2.0] * 5 + [0.0] * 95


def forms(ids, folder):
    kind = "UInt64" if ids[0] >= 2**63 else "Int64"
    frame = pd.DataFrame({"x": X, "branch": pd.array(ids, dtype=kind)})
    yield from (frame, frame.astype({"branch": object}), frame.astype({"branch": "category"}))
    yield from ({"x": X, "branch": ids}, pa.table(frame))
    if None not in ids:
        yield frame.astype({"branch": kind.lower()})
    yield pa.table({"x": X, "branch": pa.array([own and Decimal(own) for own in ids], pa.decimal128(20, 0))})
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    yield from (folder / "rows.csv", folder / "rows.parquet")


@pytest.mark.parametrize("low", [2**53, 2**60, -(2**60), 2**63 + 4])
@pytest.mark.parametrize("missing", [0, 3])
def test_groups_and_bands_of_long_ids(low, missing, tmp_path):
    ids = [low + 1] * 5 + [low] * (95 - missing) + [None] * missing
    counts = [(95 - missing, 0), (5, 5), (missing, 0)][: 3 if missing else 2]
    for rows in forms(ids, tmp_path):
        groups = dtbdd.diff(*MODELS, rows, by=["branch", f"branch:{low + 1}"], timeout=0).to_dict()["groups"]
        assert [(own["rows"], own["flipped"]) for own in groups] == counts * 2, rows
        assert [own["value"] for own in groups[:2]] == [low, low + 1]


def test_a_model_still_takes_such_a_column_as_numbers(cli, tmp_path):
    pyarrow.parquet.write_table(pa.table({"x": [2**60, 1, None]}), tmp_path / "rows.parquet")
    (tmp_path / "port.py").write_text("def predict(x): return 'yes' if x > 1 else 'no'")
    assert cli("predict", tmp_path / "port.py", tmp_path / "rows.parquet").out.split()[-3:] == ["yes", "no", "no"]
