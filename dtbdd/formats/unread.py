"""Files that are known and not read, and that belong to no library with a folder here."""

import re

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source

_BINARY = {
    rb"PK\x03\x04": "a zip archive (or a skops file) is not read; unpack it, or pass the fitted model in Python",
    rb"\x04\x22\x4d\x18": "lz4 compression is not read; save the model with another of joblib's compressors",
}
_TEXT = {
    r"\s*<(?s:.{0,2000}?)PMML": "PMML is not read; compare the library's own file, or an ONNX export",
    r"\s*<[?!\w]": "XML and HTML are not model formats that dtbdd reads",
    r"version https://git-lfs": "this is a Git LFS pointer, not the model; run `git lfs pull`",
}


def refuse(source: Source) -> None:
    refusals = [refusal for pattern, refusal in _BINARY.items() if source.is_binary and re.match(pattern, source.data)]
    refusals += [refusal for pattern, refusal in _TEXT.items() if re.match(pattern, source.text)]
    if refusals:
        raise UnsupportedError(refusals[0])
