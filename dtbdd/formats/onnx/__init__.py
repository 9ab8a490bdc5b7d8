"""ONNX, read as onnxruntime runs it. Files are decoded directly, as `import onnx` takes longer than that."""

from dtbdd.formats.source import Source


def recognise(source: Source) -> bool:
    tagged = source.data.startswith(b"\x08")  # The protobuf tag of a model's first field, its IR version.
    return tagged or (source.is_binary and b"ai.onnx" in source.data) or type(source.thing).__name__ == "ModelProto"


def serialized(source: Source) -> bytes:
    return source.thing.SerializeToString() if source.is_object else source.data
