"""What a file holds, told from its bytes. Nothing here runs code from the file."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dtbdd import files
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.entries import parse_json
from dtbdd.formats.native import treefarms

_PICKLE = re.compile(rb"\x80[\x02-\x05]|\(?l?(?:p0\n)?c(?:copy_?reg\n_reconstructor|catboost\.core\n\w+)\n")
_UBJSON = re.compile(rb"\{(?:[LlI]\x00|[iU][\x00-\x1f]|[$#])")
_LIGHTGBM = re.compile(r"\s*tree[ \t]*\n\s*(?:version|num_class)=")
_PACKED = {
    "zlib": re.compile(rb"x[\x01\x5e\x9c\xda]"),
    "bz2": re.compile(rb"BZh[1-9]1AY&SY"),
    "lzma": re.compile(rb"\xfd7zXZ\x00|\x5d\x00\x00"),
}
_XGBOOST_DUMP = "an XGBoost dump leaves out the base score and the objective; use save_model('model.json')"
_REFUSED_BYTES = {
    rb"PK\x03\x04": "a zip archive (or a skops file) is not read; unpack it, or pass the fitted model in Python",
    rb"\x04\x22\x4d\x18": "lz4 compression is not read; save the model with another of joblib's compressors",
    rb"binf|CONFIG-offset:|(?s:.{0,300}\x06\x00{7}gbtree|.{0,300}\x04\x00{7}dart)": (
        "XGBoost's legacy binary format is not read; load it in XGBoost 3.0 or older and use save_model('model.json')"
    ),
}
_REFUSED_TEXT = {
    r"\s*<(?s:.{0,2000}?)PMML": "PMML is not read; compare the library's own file, or an ONNX export",
    r"\s*<[?!\w]": "XML and HTML are not model formats that dtbdd reads",
    r"version https://git-lfs": "this is a Git LFS pointer, not the model; run `git lfs pull`",
    r'booster\[0\]:|0:(?:\[.*\] yes=|leaf=)|\s*\[\s*\{\s*"nodeid"': _XGBOOST_DUMP,
    r"\|--- ": "the text of scikit-learn's export_text has rounded thresholds; save the estimator with joblib",
}
_KNOWN = "dtbdd reads .dt text, its own snapshots, and scikit-learn, XGBoost, LightGBM, CatBoost and ONNX models"


class Content(NamedTuple):
    """`body` is bytes for pickle, cbm and onnx, text for lightgbm and notation, and otherwise a parsed document."""

    format: str
    body: Any


def identify(data: bytes) -> Content:
    """The format of `data`, with the data decoded as far as telling that took."""
    data = _unpacked(data)
    if _PICKLE.match(data):
        return Content("pickle", data)
    if data.startswith(b"CBM1"):
        return Content("cbm", data)
    if _UBJSON.match(data) and b"\0" in data and not data.startswith(b"{\0"):
        from dtbdd.formats.xgboost import ubjson

        return _document(ubjson.loads(data))
    if data.startswith(b"\x08"):  # The protobuf tag of a model's first field, its IR version.
        return Content("onnx", data)
    for pattern, refusal in _REFUSED_BYTES.items():
        if b"\0" in data[:4096] and re.match(pattern, data):
            raise UnsupportedError(refusal)
    if b"\0" not in data[:4096]:
        return _text(files.decode(data))
    if (text := files.as_text(data)) is not None:
        return _text(text)
    if b"ai.onnx" in data:
        return Content("onnx", data)
    raise UnsupportedError(f"unknown binary format; {_KNOWN}")


def _text(text: str) -> Content:
    if _LIGHTGBM.match(text):
        return Content("lightgbm", text)
    for pattern, refusal in _REFUSED_TEXT.items():
        if re.match(pattern, text):
            raise UnsupportedError(refusal)
    if re.match(r"\s*(?:\[\s*)?\{", text):
        return _document(_parse_json(text))
    return Content("notation", text)


def _without_statistics(text: str) -> str:
    """XGBoost's JSON with its training statistics emptied, which are most of the time that parsing takes."""
    vector_leaves = re.search(r'"size_leaf_vector"(?!:"[01]")', text)
    keys = "loss_changes|sum_hessian|parents" + ("" if vector_leaves else "|base_weights")
    return re.sub(rf'("(?:{keys})":\[)[-.,0-9E]*\]', r"\1]", text)


def _parse_json(text: str) -> Any:
    if text.startswith('{"learner":'):
        with contextlib.suppress(ValueError, RecursionError):  # An error's place is counted in the whole text, below.
            return json.loads(_without_statistics(text))
    return parse_json(text)


def _document(document: Any) -> Content:
    keys = document if isinstance(document, dict) else {}
    if "dtbdd" in keys:
        return Content("snapshot", document)
    if "learner" in keys:
        return Content("xgboost", document)
    if "Model" in keys and "Config" in keys:  # What XGBoost's checkpoints and pickles hold.
        return Content("xgboost", document["Model"])
    if "oblivious_trees" in keys or "features_info" in keys:
        return Content("catboost", document)
    if "tree_info" in keys:
        raise UnsupportedError("LightGBM's JSON dump changes some thresholds; use save_model('model.txt')")
    if "nodeid" in keys:
        raise UnsupportedError(_XGBOOST_DUMP)
    if treefarms.recognises(document):
        return Content("treefarms", document)
    raise UnsupportedError(f"this JSON is not a model; {_KNOWN}")


def _unpacked(data: bytes) -> bytes:
    """`data` without the compression that joblib may have put round it."""
    method = next((method for method, magic in _PACKED.items() if magic.match(data)), None)
    if method is None or (data.startswith(b"x^") and files.as_text(data)):
        return data
    import bz2
    import lzma
    import zlib

    unpackers: dict[str, Any] = {"zlib": zlib.decompressobj, "bz2": bz2.BZ2Decompressor, "lzma": lzma.LZMADecompressor}

    def unpack() -> Iterator[bytes]:
        unpacker, rest = unpackers[method](), data
        while not unpacker.eof:
            yield (part := unpacker.decompress(rest, 2**24))
            rest = getattr(unpacker, "unconsumed_tail", b"")
            if not part and not unpacker.eof:
                raise InputError(f"the {method} data is cut off")

    try:
        return files.join_unpacked(unpack)
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"damaged {method} data: {error}") from error
