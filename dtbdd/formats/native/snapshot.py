"""The JSON snapshot: any model without loss, readable without the library that trained it."""

import json
import math
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from dtbdd.errors import UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.native import migration
from dtbdd.formats.native.counter_tables import read_table, table_fields
from dtbdd.formats.ports.readings import is_same_on_float32
from dtbdd.formats.source import Source
from dtbdd.space.arrays import Array
from dtbdd.space.counters import Combination
from dtbdd.space.domain import Domain, domain_settings
from dtbdd.space.features import Feature, Kind, Lookup, Naming, Schema
from dtbdd.space.splits import Op, Splits
from dtbdd.space.stages import Fact, Stage
from dtbdd.space.values import Value, ValueSet, as_value, spell
from dtbdd.trees.model import Model
from dtbdd.trees.nodes import LEAF, Nodes
from dtbdd.trees.tree import Tree
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.formats.catboost_hash import HashedFeature
from ensembles.links import LabelRule, Link
from ensembles.majority import Majority
from ensembles.steps import Step

VERSION = 1

_Choice = TypeVar("_Choice", bound=Enum)
_NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf}
_UNSEEN = {"other": -1.0, "missing": math.nan, "rejected": None}
_WAYS = {"up": 1, "down": -1, "": 0}
_COMMON_KEYS = (
    "dtbdd kind source notes naming features unowned lookup frame_codes classes indexed keys splits nodes silent "
    "declared unmodelled stock_export float64_only beside"
)
_READINGS = "on_float32", "on_int64"
_FRONT_KEYS = "stages", *_READINGS
_MOST_ROUNDING = 2.0**-20
_PER_FRAME = "features", "splits", "nodes", "stages", "combinations"
_KEYS = {
    "tree": "labels values",
    "majority": "labels weights",
    "additive": "values first_output base scale divisor link rule arithmetic labels_only opposite "
    "combinations stopped_early any_class",
}
_FEATURE_FLAGS = "float32", "missing", "infinite", "coded"
_RULE_FLAGS = "below", "first"
_ARITHMETIC_FLAGS = "float32", "base_first", "output32"


def write_json(model: Model, on: str = "all", missing: bool = True) -> str:
    """The snapshot of `model`: strict JSON with one top-level key per line. It has no use for the options."""
    encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain)
    lines = (f'"{key}": {encoder.encode(entry)}' for key, entry in _document(model).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _document(model: Model) -> dict[str, Any]:
    leaves = model.nodes.split == LEAF
    document: dict[str, Any] = {
        "dtbdd": VERSION,
        "kind": "additive" if isinstance(model, Additive) else "majority" if isinstance(model, Majority) else "tree",
        "source": model.source,
        "notes": model.notes,
        "naming": model.schema.naming,
        "features": [_feature_fields(feature) for feature in model.schema.features],
        "classes": model.classes,
        "indexed": bool(model.indexed),
        "splits": _split_fields(model.nodes.splits),
        "nodes": model.nodes.split,
    }
    if tables := model.schema.combinations:
        document["combinations"] = [table_fields(table, _split_fields(Splits.of(table.tests))) for table in tables]
    if model.schema.unowned:
        document["unowned"] = model.schema.unowned
    implied = migration.implied(model)  # What it would give back is left out, so that release 0.1 reads the file.
    for key in "lookup", "frame_codes":
        if getattr(model.schema, key) != implied[key]:
            document[key] = getattr(model.schema, key)
    if model.stock_export != implied["stock_export"]:
        document["stock_export"] = model.stock_export
    if model.float64_only:
        document["float64_only"] = True
    if model.beside:
        document["beside"] = dict(model.beside)
    if model.silent is not None:
        document["silent"] = model.silent[leaves]
    if model.unmodelled is not None:
        document["unmodelled"] = model.unmodelled[leaves]
    if model.declared is not None:
        document["declared"] = domain_settings(model.declared).get("features", {})
    if model.keys is not None:
        document["keys"] = model.keys
    if isinstance(model, Tree | Majority) and model.label is not None:
        document["labels"] = model.label[leaves]
    if isinstance(model, Majority) and model.weights is not None:
        document["weights"] = model.weights
    if isinstance(model, Tree | Additive) and model.values is not None:
        document["values"] = model.values[leaves]
    if isinstance(model, Additive):
        document |= _sum_fields(model, leaves)
        if model.opposite != implied["opposite"]:
            document["opposite"] = bool(model.opposite)
        document |= {key: True for key in ("stopped_early", "any_class") if getattr(model, key)}
    if model.stages:
        document["stages"] = [stage._asdict() | {"facts": dict(stage.facts)} for stage in model.stages]
    for name in _READINGS:
        if (reading := getattr(model, name)) is not None:
            document[name] = {key: own for key, own in _document(reading).items() if key in _PER_FRAME}
    if model.is_python and model.port is not None and not is_same_on_float32(model):
        document["on_float32"] = _numpy_fields(model, document)
    return document


def _numpy_fields(model: Model, document: dict[str, Any]) -> dict[str, Any]:
    """Python's reading for NumPy's float32 is stored as a pipeline's is: as other tests in the same trees."""
    narrow = model.on_frames("float32")
    fields = _document(narrow.amended(port=None, notes=model.notes))
    if _beside_tests(fields) != _beside_tests(document) or not np.array_equal(narrow.nodes.no, model.nodes.no):
        raise UnsupportedError(
            "on a row of NumPy's float32 this function makes other trees, which a snapshot cannot hold; "
            "put float(...) round its inputs"
        )
    return {key: own for key, own in fields.items() if key in _PER_FRAME}


def _beside_tests(document: dict[str, Any]) -> str:
    return json.dumps({key: own for key, own in document.items() if key not in _PER_FRAME}, default=_plain)


def _split_fields(splits: Splits) -> dict[str, Any]:
    op_names = [op.name.lower() for op in Op]
    return {
        "op": [op_names[op] for op in splits.op.tolist()],
        "feature": splits.feature,
        "threshold": _spelled(splits.threshold),
        "missing": splits.missing,
        "sets": [_spelled(np.ravel(members.intervals)) for members in splits.sets],
    }


def _plain(thing: Any) -> Any:
    return thing.tolist() if isinstance(thing, np.ndarray) else as_value(thing)


def _spelled(numbers: Array) -> list[float | str]:
    return [json.dumps(number) if math.isinf(number) else number for number in numbers.tolist()]


def _feature_fields(feature: Feature) -> dict[str, Any]:
    return {
        "name": feature.name,
        "kind": feature.kind,
        **{flag: bool(getattr(feature, flag)) for flag in _FEATURE_FLAGS},
        "categories": feature.categories,
        "unseen": "rejected" if feature.unseen is None else "missing" if math.isnan(feature.unseen) else "other",
        "hashed": isinstance(feature, HashedFeature),
        **({"garbled": True} if feature.garbled else {}),
        **({"text": True} if feature.text else {}),
        **({"monotone": "up" if feature.monotone > 0 else "down"} if feature.monotone else {}),
        **({"whole": True} if feature.whole else {}),
        **({} if feature.rejects is None else {"rejects": _spelled(np.ravel(feature.rejects.intervals))}),
    }


def _sum_fields(model: Additive, leaves: Array) -> dict[str, Any]:
    arithmetic = model.arithmetic
    return {
        "first_output": model.first_output,
        "base": model.base,
        "scale": float(model.scale),
        "divisor": float(model.divisor),
        "link": _link_fields(model.link),
        "rule": model.rule and _rule_fields(model.rule),
        "arithmetic": {
            **{flag: bool(getattr(arithmetic, flag)) for flag in _ARITHMETIC_FLAGS},
            "groups": arithmetic.groups,
            "addends": None if arithmetic.addends is None else arithmetic.addends[leaves],
            **({"in_float64": arithmetic.in_float64} if arithmetic.in_float64 else {}),
        },
        "labels_only": bool(model.labels_only),
    }


def _link_fields(link: Link) -> dict[str, Any]:
    folds = [[vars(step) for step in steps] for steps in link.folds]
    return {"name": link.name, "slope": float(link.slope)} | ({"folds": folds} if folds else {})


def _rule_fields(rule: LabelRule) -> dict[str, Any]:
    flags = {flag: True for flag in _RULE_FLAGS if getattr(rule, flag)}
    return {"cut": rule.cut, "after_link": bool(rule.after_link), **flags}


def read(source: Source) -> Model:
    return read_json(source.document)


def read_json(doc: Any) -> Model:
    """The model in a parsed snapshot."""
    root = Entry(doc)
    model = _read_model(root)
    flags = "frame_codes", "opposite", "stopped_early", "any_class", "stock_export", "float64_only"
    stored = {key: root[key].flag() for key in flags if key in root}
    facts: dict[str, Any] = stored | ({"lookup": _choice(root["lookup"], Lookup)} if "lookup" in root else {})
    if "beside" in root:
        facts["beside"] = tuple((place, root["beside"][place].text()) for place in root["beside"].names())
    if "stages" in root:
        facts["stages"] = tuple(_read_stage(entry, model) for entry in root["stages"].each())
    for name in filter(root.__contains__, _READINGS):
        _only(root[name], *_PER_FRAME)
        facts[name] = reading = read_json(doc | doc[name] | dict.fromkeys(_READINGS))
        reads = [[(table.reads, len(table.values)) for table in own.schema.combinations] for own in (model, reading)]
        if (
            reading.schema.names != model.schema.names
            or reads[0] != reads[1]
            or not np.array_equal(reading.nodes.no, model.nodes.no)
        ):
            root[name].fail("has other features, counters or shapes of trees than the model")
    return migration.completed(model, facts)


def _read_declared(entry: Entry) -> Domain:
    ranges: dict[str, dict[str, Any]] = {}
    for name in entry.names():
        _only(own := entry[name], "min", "max", "values")
        ranges[name] = {end: _optional(own, end, Entry.number) for end in ("min", "max")}
        ranges[name]["values"] = _optional(own, "values", _read_values)
    return Domain(features=ranges)


def _read_stage(entry: Entry, model: Model) -> Stage:
    _only(entry, *Stage._fields)
    if not 0 <= (column := entry["column"].integer()) < len(model.schema.features):
        entry["column"].fail("is no feature's position")

    def fact(own: Entry) -> Fact:
        return tuple(item.value() for item in own.each()) if isinstance(own.content, list) else own.value()

    facts = entry["facts"]
    return Stage(entry["name"].text(), column, tuple((name, fact(facts[name])) for name in facts.names()))


def _read_model(root: Entry) -> Model:
    if (version := root["dtbdd"].integer()) != VERSION:
        raise UnsupportedError(f"the snapshot has version {version}, and this release reads {VERSION}; upgrade dtbdd")
    if (kind := root["kind"].text()) not in _KEYS:
        root["kind"].fail(f"is none of {', '.join(_KEYS)}")
    _only(root, *_COMMON_KEYS.split(), *_FRONT_KEYS, *_KEYS[kind].split())
    nodes = Nodes(_read_splits(root["splits"]), root["nodes"].integers())
    fields: dict[str, Any] = {
        "schema": _read_schema(root),
        "nodes": nodes,
        "classes": _optional(root, "classes", _read_values),
        "indexed": root["indexed"].flag(),
        "keys": _optional(root, "keys", _read_values),
        "silent": _per_node(root["silent"], nodes, Entry.flags) if "silent" in root else None,
        "unmodelled": _per_node(root["unmodelled"], nodes, Entry.flags) if "unmodelled" in root else None,
        "declared": _optional(root, "declared", _read_declared),
        "source": root["source"].text(),
        "notes": tuple(note.text() for note in root["notes"].each()),
    }
    _check_routes(nodes, root["nodes"])
    if kind == "additive":
        return _read_sum(root, nodes, fields)
    if kind == "tree" and "classes" not in root and "labels" not in root:
        return Tree(values=_per_node(root["values"], nodes, Entry.table), **fields)
    if "classes" not in root:
        root.get("classes", None).fail("is missing")
    label = _per_node(root["labels"], nodes, Entry.integers)
    if kind == "majority":
        return Majority.from_arrays(label, _optional(root, "weights", Entry.numbers), **fields)
    values = _per_node(root["values"], nodes, Entry.table) if "values" in root else None
    return Tree(label=label, values=values, **fields)


def _only(entry: Entry, *known: str) -> None:
    """Refuse a key that this release would ignore: it could change what the model computes."""
    if unknown := [name for name in entry.names() if name not in known]:
        entry.fail(f"has the unknown key {spell(unknown[0][:40])}")


def _optional(entry: Entry, key: str, read: Callable[[Entry], Any]) -> Any:
    return read(entry[key]) if key in entry else None


def _choice(entry: Entry, choices: type[_Choice]) -> _Choice:
    name = entry.text().upper()
    if name not in choices.__members__:
        entry.fail(f"is none of {', '.join(choices.__members__).lower()}")
    return choices[name]


def _read_values(entry: Entry) -> tuple[Value, ...]:
    values = tuple(item.value() for item in entry.each())
    return values if len(set(values)) == len(values) else entry.fail("lists a value twice")


def _read_bounds(entry: Entry) -> Array:
    if isinstance(entry.content, list):
        entry = Entry([_NOT_FINITE.get(x, x) if type(x) is str else x for x in entry.content], entry.path)
    return entry.numbers()


def _read_schema(root: Entry) -> Schema:
    features = tuple(map(_read_feature, root["features"].each()))
    unowned = tuple(map(_read_values, root.get("unowned", []).each()))
    combinations = tuple(map(_read_combination, root.get("combinations", []).each()))
    return Schema(features, _choice(root["naming"], Naming), unowned, combinations=combinations)


def _read_combination(entry: Entry) -> Combination:
    _only(entry, "columns", "tests", "rows", "values")
    return read_table(entry, _read_splits(entry["tests"]))


def _read_feature(entry: Entry) -> Feature:
    keys = "name kind categories unseen hashed garbled whole text rejects monotone"
    _only(entry, *keys.split(), *_FEATURE_FLAGS)
    if (way := entry.get("monotone", "").text()) not in _WAYS:
        entry["monotone"].fail("is neither up nor down")
    if (unseen := entry["unseen"].text()) not in _UNSEEN:
        entry["unseen"].fail(f"is none of {', '.join(_UNSEEN)}")
    return (HashedFeature if entry["hashed"].flag() else Feature)(
        entry["name"].text(),
        _choice(entry["kind"], Kind),
        categories=_optional(entry, "categories", _read_values),
        unseen=_UNSEEN[unseen],
        garbled=entry.get("garbled", False).flag(),
        monotone=_WAYS[way],
        whole=entry.get("whole", False).flag(),
        text=entry.get("text", False).flag(),
        rejects=_optional(entry, "rejects", _read_set),
        **{flag: entry[flag].flag() for flag in _FEATURE_FLAGS},
    )


def _read_set(entry: Entry) -> ValueSet:
    ends = _read_bounds(entry)
    if len(ends) % 2 or not (ends[::2] <= ends[1::2]).all():
        entry.fail("is not a list of low and high ends")
    return ValueSet.of(zip(ends[::2], ends[1::2], strict=True))


def _read_splits(entry: Entry) -> Splits:
    _only(entry, "op", "feature", "threshold", "missing", "sets")
    op = np.array([_choice(name, Op) for name in entry["op"].each()], dtype=np.uint8)
    feature, threshold, missing = (
        entry["feature"].integers(),
        _read_bounds(entry["threshold"]),
        entry["missing"].flags(),
    )
    if not len(op) == len(feature) == len(threshold) == len(missing):
        entry.fail("has lists of unequal lengths")
    if (feature != feature.astype(np.int32)).any():
        entry["feature"].fail("holds a number that is too large")
    if threshold[op == Op.TRUE].any():
        entry["threshold"].fail("must be 0 for a Boolean test")
    return Splits(op, feature, threshold, missing, tuple(map(_read_set, entry["sets"].each())))


def _check_routes(nodes: Nodes, entry: Entry) -> None:
    """Only the last case of a multiway split may lead nowhere."""
    inner = np.flatnonzero(nodes.split >= 0)
    dead_end = nodes.split < LEAF
    dead_end[nodes.no[inner[nodes.splits.op[nodes.split[inner]] >= Op.CASE]]] = False
    if dead_end.any():
        entry.fail(f"has a branch that leads nowhere, at {dead_end.argmax()}")


def _per_node(entry: Entry, nodes: Nodes, read: Callable[[Entry], Array]) -> Array:
    """Spread one item per leaf over all nodes."""
    items, leaves = read(entry), nodes.split == LEAF
    if len(items) != leaves.sum():
        entry.fail(f"has {len(items)} entries for {leaves.sum()} leaves")
    spread = np.zeros((len(nodes), *items.shape[1:]) if len(items) or items.ndim == 1 else (len(nodes), 1), items.dtype)
    if len(items):
        spread[leaves] = items
    return spread


def _read_rule(entry: Entry) -> LabelRule:
    _only(entry, "cut", "after_link", *_RULE_FLAGS)
    flags = {flag: entry.get(flag, False).flag() for flag in _RULE_FLAGS}
    return LabelRule(_optional(entry, "cut", Entry.number), entry["after_link"].flag(), **flags)


def _read_link_step(entry: Entry) -> Step:
    _only(entry, "name", "numbers", "float32")
    numbers = tuple(tuple(column.numbers().tolist()) for column in entry["numbers"].each())
    return Step(entry["name"].text(), numbers, entry["float32"].flag())


def _read_sum(root: Entry, nodes: Nodes, fields: dict[str, Any]) -> Additive:
    link, arithmetic = root["link"], root["arithmetic"]
    _only(link, "name", "slope", "folds")
    folds = tuple(tuple(map(_read_link_step, steps.each())) for steps in link.get("folds", []).each())
    _only(arithmetic, "groups", "addends", "in_float64", *_ARITHMETIC_FLAGS)
    model = Additive(
        values=_per_node(root["values"], nodes, Entry.table),
        first_output=root["first_output"].integers(),
        base=root["base"].numbers(),
        scale=root["scale"].number(),
        divisor=root["divisor"].number(),
        link=Link(link["name"].text(), link["slope"].number(), folds),
        rule=_optional(root, "rule", _read_rule),
        arithmetic=Arithmetic(
            groups=tuple(arithmetic["groups"].integers().tolist()),
            in_float64=tuple(arithmetic.get("in_float64", []).integers().tolist()),
            addends=_per_node(arithmetic["addends"], nodes, Entry.table) if "addends" in arithmetic else None,
            **{flag: arithmetic[flag].flag() for flag in _ARITHMETIC_FLAGS},
        ),
        labels_only=root["labels_only"].flag(),
        **fields,
    )
    if (addends := model.arithmetic.addends) is not None:
        # Proofs are about the values, so what the runtime adds in their place may differ by rounding alone.
        size = np.abs(model.values).max(initial=0) + np.abs(model.base).max(initial=0)
        if (np.abs(addends - model.values) > _MOST_ROUNDING * size).any():
            arithmetic["addends"].fail("are further from the values than rounding explains")
    return model
