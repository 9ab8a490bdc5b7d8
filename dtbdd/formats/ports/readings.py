"""One port can be several models: one for each engine, or for each way to pass a missing word."""

from typing import Any

import numpy as np

from dtbdd.diagrams.rule_list import RuleList
from dtbdd.errors import UnsupportedError
from dtbdd.trees.model import Model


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


def is_same_on_real_columns(query: Model) -> bool:
    """Whether each engine makes the same tests on float32 numbers in REAL columns, as after a cast to DOUBLE."""
    try:
        real = query.on_frames("float32")
    except UnsupportedError:
        return False
    assert query.port is not None and real.port is not None
    ours, theirs = query.port.variants, real.port.variants
    pairs = [(query, real), *((ours.get(name, query), theirs.get(name, real)) for name in {*ours, *theirs})]
    if any(isinstance(own, RuleList) for pair in pairs for own in pair):
        return False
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
