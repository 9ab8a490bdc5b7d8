"""Files that are known and not read, and that belong to no library with a folder here."""

import os
import re

from dtbdd.errors import UnsupportedError
from dtbdd.formats.source import Source

_H2O = "H2O models are not read; export the MOJO to PMML with JPMML-H2O, a step that no verdict then covers"
_YDF = "YDF and TensorFlow Decision Forests models are not read; compare their predictions on rows, in YDF"
CORE_ML = "Core ML models are not read; compare the model before its conversion, a step that no verdict then covers"
_PACKAGES = {"h2o": _H2O, "ydf": _YDF, "tensorflow_decision_forests": _YDF, "coremltools": CORE_ML}
# What gives away a folder or a zip archive.
_MEMBERS = {"model.ini": _H2O, "data_spec.pb": _YDF, "com.apple.CoreML": CORE_ML, "coremldata.bin": CORE_ML}
_BINARY = {
    rb"(?s).{0,200}hex\.tree\.": _H2O,
    rb"PK\x03\x04": "a zip archive is not read; unpack it",
    rb"\x04\x22\x4d\x18": "lz4 compression is not read; save the model with another of joblib's compressors",
}
_TEXT = {
    r"\s*<[?!\w]": "of XML and HTML, dtbdd reads only PMML",
    r"(?s)\s*/\*.{0,4000}?import hex\.genmodel": _H2O,
    r"version https://git-lfs": "this is a Git LFS pointer, not the model; run `git lfs pull`",
}


def refuse_unopened(source: Source) -> None:
    if source.is_object:
        packages = {str(kind.__module__).partition(".")[0] for kind in type(source.thing).__mro__}
        if known := packages & _PACKAGES.keys():
            raise UnsupportedError(_PACKAGES[min(known)])
    elif source.path is not None and os.path.isdir(source.path):
        places = (os.path.join(source.path, inner) for inner in ("", "assets", "Data"))
        _refuse_members([name for place in places if os.path.isdir(place) for name in os.listdir(place)])
        raise UnsupportedError("is a directory without MLflow's MLmodel file; give the model's own file")


def _refuse_members(names: list[str]) -> None:
    for sign, refusal in _MEMBERS.items():
        if any(sign in name for name in names):
            raise UnsupportedError(refusal)


def refuse(source: Source) -> None:
    _refuse_members(list(source.members))
    refusals = [refusal for pattern, refusal in _BINARY.items() if source.is_binary and re.match(pattern, source.data)]
    refusals += [refusal for pattern, refusal in _TEXT.items() if re.match(pattern, source.text)]
    if refusals:
        raise UnsupportedError(refusals[0])
