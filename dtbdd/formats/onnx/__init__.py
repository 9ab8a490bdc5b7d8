"""Read an ONNX model as onnxruntime runs it. The file is decoded directly, as `import onnx` takes longer than that."""

from typing import Any

import numpy as np

from dtbdd.formats.onnx.assembly import assemble
from dtbdd.formats.onnx.graph import decode
from ensembles.additive import Additive

__all__ = ["read_bytes", "read_object"]


def read_bytes(data: bytes) -> Additive:
    """The model in the content of an ONNX file."""
    with np.errstate(all="ignore"):  # What overflows is refused by name afterwards.
        return assemble(decode(data))


def read_object(obj: Any) -> Additive:
    """The model in an `onnx.ModelProto`."""
    return read_bytes(obj.SerializeToString())
