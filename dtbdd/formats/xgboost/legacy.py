"""XGBoost's binary format, which 3.1 dropped: C structures in a row, here restated as its JSON document.

A file is read as the version that wrote it runs it. Before 1.0 it holds the base as a margin. Before 1.3,
`binary:logitraw` starts at the logit of the base score, and the base is added last; in `dart` also by 1.3.
"""

import struct
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.source import Source
from dtbdd.formats.xgboost.objectives import base_margin
from dtbdd.formats.xgboost.reader import read_json
from dtbdd.space.arrays import Array
from dtbdd.space.floats import round32
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import Link

_CHECKPOINT = b"CONFIG-offset:"  # Then the model's length, the model, and the training settings.
_NODE = np.dtype([("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("value", "<f4")])
_STATISTICS_BYTES = 16  # Per node.


class _Stream:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = memoryview(data), 0

    def take(self, size: int, what: str) -> memoryview:
        if not 0 <= size <= len(self.data) - self.at:
            raise InputError(f"byte {self.at}: XGBoost's binary file is cut off or damaged in {what}")
        self.at += size
        return self.data[self.at - size : self.at]

    def fields(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}"), what))

    def array(self, dtype: Any, count: int, what: str) -> Array:
        return np.frombuffer(self.take(count * np.dtype(dtype).itemsize, what), dtype)

    def count(self, what: str) -> int:
        return self.fields("Q", what)[0]

    def text(self, what: str) -> str:
        return str(self.take(self.count(what), what), errors="replace")


def read(source: Source) -> Additive:
    """The model as the version that wrote the file runs it."""
    document, margin = decode(source.data)
    model = read_json(document, source.all_rounds, source.was_held, source.rounds)
    version = tuple(document["version"][:2])
    if margin is not None:
        notes = tuple(note for note in model.notes if not note.startswith("starts at its base score"))
        model = replace(model, base=np.full(len(model.base), margin), notes=notes)
    dart = model.arithmetic.addends is not None
    if version < ((1, 4) if dart else (1, 3)):  # These add the base last.
        model = replace(model, arithmetic=Arithmetic(float32=True, addends=round32(model.values) if dart else None))
    writer = "before 1.0" if version < (1, 0) else "{}.{}".format(*version)
    return replace(model, notes=(*model.notes, f"a binary file of XGBoost {writer}, read as that version runs it"))


def decode(data: bytes) -> tuple[dict[str, Any], float | None]:
    """The file as XGBoost's JSON; and the margin before any tree, if today's XGBoost would not get it from there."""
    stream = _Stream(data)
    for prefix, size in (_CHECKPOINT, len(_CHECKPOINT) + 8), (b"binf", 4):
        if data.startswith(prefix, stream.at):
            stream.take(size, "the header")
    score, width, classes, has_attributes, _, major, minor, targets = stream.fields("fIiiiIII104x", "the header")
    if major > 3:
        raise InputError(f"XGBoost's binary file names the version {major}.{minor}, which never wrote one")
    objective, name = stream.text("the objective"), stream.text("the booster's name")
    if name not in ("gbtree", "dart"):
        raise UnsupportedError(f"the booster {name[:40]!r} is not made of trees; dtbdd reads gbtree and dart")
    count, parallel = stream.fields("Ii152x", "the number of trees")
    limits.check(count, limits.NODES, "trees")
    trees = [_tree(stream, position, width, major) for position in range(count)]
    sizes = {"num_trees": str(count)} | ({"num_parallel_tree": str(parallel)} if (major, minor) >= (1, 6) else {})
    forest = {
        "gbtree_model_param": sizes,
        "trees": trees,
        "tree_info": stream.array("<i4", count, "the trees' outputs"),
    }
    booster: dict[str, Any] = {"name": "gbtree", "model": forest}
    if name == "dart":
        weights = stream.array("<f4", stream.count("dart's weights") if count else 0, "dart's weights")
        booster = {"name": name, "gbtree": booster, "weight_drop": weights}
    pairs = range(stream.count("the attributes") if has_attributes else 0)
    attributes = {stream.text("the attributes"): stream.text("the attributes") for _ in pairs}

    margin = None
    if major == 0:
        margin = score + 0.0
    elif objective == "binary:logitraw" and (major, minor) < (1, 3):
        margin = float(base_margin(Entry(repr(score), "base_score"), Link("sigmoid"), 1, (major, minor))[0])
    parameters = {"base_score": repr(score if margin is None else 0.5), "num_feature": str(width)}
    parameters |= {"num_class": str(classes), "num_target": str(max(targets, 1))}
    learner = {"learner_model_param": parameters, "objective": {"name": objective}, "gradient_booster": booster}
    return {"learner": learner | {"attributes": attributes}, "version": [major, minor, 0]}, margin


def _tree(stream: _Stream, position: int, width: int, major: int) -> dict[str, Any]:
    what = f"tree {position}"
    roots, size, deleted, leaf_width = stream.fields("iIi8xi124x", what)
    if roots != 1 or leaf_width not in (0, int(major >= 2)):
        raise InputError(f"{what} is damaged, or has several roots or vector leaves, which are not modelled")
    nodes = stream.array(_NODE, size, what)
    stream.take(size * _STATISTICS_BYTES, what)
    sizes = {"num_nodes": size, "num_deleted": deleted, "num_feature": width, "size_leaf_vector": 1}
    return {
        "id": position,
        "tree_param": {key: str(value) for key, value in sizes.items()},
        "parents": nodes["parent"] & 0x7FFFFFFF,
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & 0x7FFFFFFF,
        "default_left": nodes["split"] >> 31,
        "split_conditions": nodes["value"],
    }
