"""From a file that holds a table, packed or not, to an Arrow table or to its text in pieces."""

import contextlib
import io
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from dtbdd import files, limits
from dtbdd.errors import InputError, UsageError

LINE_END = re.compile(rb"\r\n|\r|\n")
_PIECE = 2**19
_PACKINGS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd", rb"\x04\x22\x4d\x18": "lz4"}
_UNREAD = {rb"PK\x03\x04": "a workbook or a zip file", rb"\xd0\xcf\x11\xe0": "a workbook", rb"\xfd7zXZ": "packed by xz"}
_TYPED = {rb"PAR1[\0-\x1f]": "Parquet", rb"ARROW1\0|FEA1\0": "Feather", rb"\xff{4}": "Arrow stream"}
_ADVICE = "name its encoding, as in --encoding"


def _kind_of(stream: io.BufferedReader, kinds: dict[bytes, str]) -> str | None:
    return next((kind for magic, kind in kinds.items() if re.match(magic, stream.peek(16))), None)


@contextlib.contextmanager
def unpacked(path: files.StrPath) -> Iterator[io.BufferedReader]:
    import pyarrow

    if "\0" in os.fspath(path):
        raise InputError("not a file name")
    with open(path, "rb") as file:
        if kind := _kind_of(file, _UNREAD):
            raise InputError(f"this is {kind}, not CSV; save the table as CSV or Parquet")
        limits.check(os.fstat(file.fileno()).st_size, limits.FILE_BYTES, "bytes")
        packing = "brotli" if files.extension(path) == ".br" else _kind_of(file, _PACKINGS)
        try:
            yield io.BufferedReader(pyarrow.CompressedInputStream(file, packing)) if packing else file
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError(f"damaged {packing + ' ' if packing else ''}data: {error}") from error


def arrow_table(stream: io.BufferedReader) -> Any | None:
    """The table in a file that stores its types. None for any other."""
    if (kind := _kind_of(stream, _TYPED)) is None:
        return None
    from pyarrow import ArrowException, BufferReader, feather, ipc, parquet

    content = BufferReader(files.read_at_most(stream, limits.UNPACKED_BYTES))
    try:
        if kind == "Parquet":
            return parquet.ParquetFile(content).read()
        return feather.read_table(content) if kind == "Feather" else ipc.open_stream(content).read_all()
    except (OSError, ArrowException) as error:
        raise InputError(f"damaged {kind} data: {error}") from error


def count_lines(data: bytes) -> int:
    """How often `LINE_END` occurs."""
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        returns = codes == ord("\r")
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return int(np.count_nonzero(ends))


def pieces(stream: io.BufferedReader, encoding: str | None) -> Iterator[bytes]:
    """Whole lines in UTF-8, many at a time. Line ends stay as they are, since a quoted word may hold one."""
    encoding = encoding or json.detect_encoding(stream.peek(4))
    line, size = 1, 0
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
        while piece := text.read(_PIECE) + text.readline(limits.LINE_CHARACTERS):
            limits.check(len(piece) - _PIECE, limits.LINE_CHARACTERS - 1, "characters in a line")
            data = (piece if size else piece.lstrip("\ufeff")).encode()
            if b"\0" in data:
                raise InputError(f"not CSV text: it holds zero bytes; if it is text, {_ADVICE} utf-16-le")
            if b"\x1a" in data:  # DOS ends files so.
                data = re.sub(rb"(?m)^\x1a\r?$|\x1a+\Z", b"", data)
            yield data if data.endswith((b"\n", b"\r")) else data + b"\n"
            line, size = line + count_lines(data), size + len(data)
            limits.check(size, limits.UNPACKED_BYTES, "bytes when unpacked")
    except LookupError as error:
        raise UsageError(f"{encoding!r} is not a text encoding") from error
    except UnicodeError as error:
        line += error.object.count("\n", 0, error.start) if isinstance(error, UnicodeEncodeError) else 0
        name = encoding.upper().removesuffix("-SIG")
        raise InputError(f"line {line}: not {name} text; save the file as UTF-8, or {_ADVICE} cp1252") from error
