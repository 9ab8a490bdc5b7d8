"""XGBoost's files as bytes: UBJSON, and damage."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtbdd
from dtbdd.errors import InputError, LimitError
from dtbdd.formats.xgboost import reader as xgboost
from dtbdd.formats.xgboost import ubjson
from tests.formats.damaging import damaged_json, loads_or_is_refused

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("key", ["num_feature", "num_class", "num_nodes"])
def test_a_huge_count_is_refused_before_memory_is_taken(key):
    text = (SAMPLES / "xgboost-1.0.2-bin.json").read_text()
    document = json.loads(text, object_hook=lambda entry: entry | {key: "4000000000"} if key in entry else entry)
    with pytest.raises(LimitError):
        xgboost.read_json(document)


def test_xgboost_files_are_read_without_any_library():
    code = "import dtbdd, sys; dtbdd.load(sys.argv[1]); assert not {'xgboost', 'sklearn', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, SAMPLES / "xgboost-3.4.1-dart.ubj"], check=True)


def as_ubjson(value):
    if isinstance(value, dict):
        return b"{" + b"".join(as_ubjson(key)[1:] + as_ubjson(item) for key, item in value.items()) + b"}"
    if isinstance(value, list):
        items = b"".join(map(as_ubjson, value))
        return b"[#" + as_ubjson(len(value)) + items if len(value) % 2 else b"[" + items + b"]"
    if isinstance(value, str):
        return b"S" + as_ubjson(len(value.encode())) + value.encode()
    if value is None or isinstance(value, bool):
        return {None: b"Z", True: b"T", False: b"F"}[value]
    if isinstance(value, float):
        return b"D" + np.array(value, ">f8").tobytes()
    marker, size = next(pair for pair in zip(b"iIlL", (1, 2, 4, 8), strict=True) if abs(value) < 2 ** (8 * pair[1] - 1))
    return bytes([marker]) + value.to_bytes(size, signed=True)


SCALARS = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(allow_nan=False) | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12))
def test_ubjson_reads_back(value):
    assert ubjson.loads(as_ubjson(value)) == value


@pytest.mark.parametrize(
    "data", [b"[$Z#L\x7f" + bytes(7), b"[$d#L\x7f" + bytes(7), b"[#L\x7f" + bytes(7), b"[#i\xff", b"ZZ"]
)
def test_ubjson_counts_are_checked_against_the_data(data):
    with pytest.raises(InputError, match="UBJSON"):
        ubjson.loads(data)


def damaged_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at, new = (
            chance.randrange(len(data)),
            chance.choice([*b"\0\1\2\x7f\x80\xff[]{}$#iULdSZT-9", chance.randrange(256)]),
        )
        data[at : at + chance.choice([1, 1, 1, 1, 1, 1, 0, 9])] = [new]
    return bytes(data[: chance.randrange(1, len(data))] if chance.random() < 0.05 else data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "path", sorted(set(SAMPLES.glob("xgboost-*")) - set(SAMPLES.glob("*.bin"))), ids=lambda p: p.name
)
def test_damaged_xgboost_files_load_or_are_refused(path):
    chance, data = random.Random(0), path.read_bytes()
    for _ in range(100):
        if path.suffix == ".json":
            loads_or_is_refused(xgboost.read_json, damaged_json(json.loads(data), chance))
        else:
            loads_or_is_refused(dtbdd.load, damaged_bytes(data, chance))
