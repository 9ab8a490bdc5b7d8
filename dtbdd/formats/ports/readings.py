"""One port can be several models: one for each engine, for each way to pass a missing word, or for float32."""

from functools import cache
from typing import Any

import numpy as np

from dtbdd.diagrams.rule_list import RuleList
from dtbdd.errors import UnsupportedError, UsageError
from dtbdd.trees.calls import FLOATS_STATED, stated_floats
from dtbdd.trees.model import Model
from dtbdd.trees.port import in_every_reading


def with_variants(readings: dict[str, Model], **facts: Any) -> Model:
    """The first of `readings`, holding those of the others that are not the very same."""
    models = {}
    for name, model in readings.items():
        assert model.port is not None
        models[name] = model.amended(port=model.port._replace(**facts))
    first = next(iter(models.values()))
    assert first.port is not None
    variants = {name: model for name, model in models.items() if not _alike(first, model)}
    return first.amended(port=first.port._replace(variants=variants))


def with_floats(model: Model, floats: str | None) -> Model:
    """With the user's statement of how Python gets float32 numbers. It stands in a note, which a snapshot keeps."""
    if floats is not None and floats not in FLOATS_STATED:
        raise UsageError(f"floats is 'python' or 'numpy', not {floats!r}")
    if floats is None or not model.is_python or stated_floats(model) == floats:
        return model
    if earlier := stated_floats(model):
        raise UsageError(f"this model was read with --floats {earlier}")
    stated = in_every_reading(model, lambda own: own.amended(notes=(*own.notes, FLOATS_STATED[floats])))
    port = stated.port
    if port is not None and (read_again := port.read_again) is not None:
        port = port._replace(read_again=cache(lambda names, nones: with_floats(read_again(names, nones), floats)))
    if floats == "numpy":
        return stated.amended(port=port)
    return stated.amended(port=port and port._replace(on_float32=None), on_float32=None)


def is_same_on_float32(model: Model) -> bool:
    """Whether a port makes the same tests on float32 numbers as they are, as after a cast to doubles."""
    try:
        narrow = model.on_frames("float32")
    except UnsupportedError:
        return False
    return narrow is model or alike_in_all_variants(model, narrow)


def alike_in_all_variants(wide: Model, narrow: Model) -> bool:
    """But for the types of their inputs."""
    ours, theirs = ({} if model.port is None else model.port.variants for model in (wide, narrow))
    pairs = [(wide, narrow), *((ours.get(name, wide), theirs.get(name, narrow)) for name in {*ours, *theirs})]
    return all(_alike(double, single.amended(schema=double.schema)) for double, single in pairs)


def _alike(first: Model, second: Model) -> bool:
    return first is second or (type(first) is type(second) and _equal(_facts(first), _facts(second)))


def _facts(model: Model) -> list[Any]:
    if isinstance(model, RuleList):
        rules = model.rules
        return [model.classes, rules.netlist, rules.wires, rules.outcomes, *_facts(model.stumps)]
    splits = model.nodes.splits
    names = "schema classes silent unmodelled label values first_output base scale divisor link rule labels_only"
    found = [getattr(model, name, None) for name in names.split()]
    found += model.nodes.split, splits.op, splits.feature, splits.threshold, splits.missing, splits.sets
    return [*found, getattr(getattr(model, "arithmetic", None), "__dict__", None)]


def _equal(ours: list[Any], theirs: list[Any]) -> bool:
    for first, second in zip(ours, theirs, strict=True):
        has_array = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
        if not (np.array_equal(first, second) if has_array else first == second):
            return False
    return True
