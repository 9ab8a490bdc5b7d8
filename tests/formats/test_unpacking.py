"""Packed files are counted before much of them is kept."""

import gzip
import tracemalloc
import zlib

import pytest

import dtbdd
from dtbdd import files, limits
from dtbdd.errors import LimitError


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_data_that_was_only_counted_is_unpacked_again(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(files, "_KEPT_UNCOUNTED", 4)
    (tmp_path / "model").write_bytes(pack(b"p(true, false)"))
    assert dtbdd.load(tmp_path / "model").size == 1


def test_a_refusal_takes_less_memory_than_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_KEPT_UNCOUNTED", 2**20)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**26)
    (tmp_path / "model").write_bytes(gzip.compress(bytes(2**20)) * 65)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="when unpacked"):
            files.read_bytes(tmp_path / "model")
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
