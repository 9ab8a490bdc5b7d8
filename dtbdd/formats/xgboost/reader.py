"""XGBoost models from JSON, UBJSON and live objects. Files are read without XGBoost."""

import math
import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.entries import Entry
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import refuse_overrides
from dtbdd.formats.xgboost import ubjson
from dtbdd.formats.xgboost.objectives import base_margin, label_rule, link_of
from dtbdd.formats.xgboost.savers import saver_of
from dtbdd.formats.xgboost.trees import count, floats, integers, read_trees, with_missing_value
from dtbdd.space.arrays import Array
from dtbdd.space.features import Feature, Kind, Schema
from dtbdd.space.floats import round32
from dtbdd.space.splits import Op
from dtbdd.space.values import Value, spell
from dtbdd.trees.nodes import Nodes
from ensembles.additive import Additive
from ensembles.arithmetic import Arithmetic
from ensembles.links import Link

_UNSEEN = "a frame's unseen categories are left out: XGBoost raises on some, and takes others for the next listed one"
_CONSTRAINTS = re.compile(r'"monotone_constraints":\s*"([^"]*)"')
_INTEGER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 9))
_UNSIGNED_BITS = {12: 16, 14: 32}  # UBJSON has no such integers, so these types of category are stored as signed.


def read(source: Source) -> Additive:
    if source.is_object:
        return _read_object(source.thing, source.all_rounds)
    return read_json(source.document, source.all_rounds, source.was_held, source.rounds)


def read_json(document: Any, all_rounds: bool = False, was_held: bool = False, rounds: int | None = None) -> Additive:
    """The model in a parsed JSON or UBJSON file, as the kind of object that saved it runs it after loading.

    A `Booster` uses all its rounds. Where the file `was_held` by a folder, that names the kind and sets `all_rounds`.
    It may also name the number of `rounds`.
    """
    root = Entry(document)
    saver = saver_of(root)
    as_booster = saver is None and not was_held
    model = _read(root, all_rounds or as_booster, saver.role if saver else None, rounds)
    model = replace(model, any_class=True)
    if saver is None:
        return model
    if saver.labels is not None and model.classes is not None:
        model = replace(model, classes=saver.labels, indexed=False)
    return _with_missing(model, saver.missing, "XGBoost 1.x restores that from the file, and later versions do not")


def _read_object(thing: Any, all_rounds: bool = False) -> Additive:
    """The model in a `Booster`, which uses all its rounds, or in a fitted estimator, which stops at the best."""
    if hasattr(thing, "save_raw"):
        return _constrained(_read(_saved(thing), all_rounds=True, role="booster"), thing)
    if not hasattr(thing, "get_booster"):
        raise UnsupportedError(f"{type(thing).__name__} is not a model; pass an XGBoost Booster or estimator")
    if not hasattr(thing, "_Booster"):
        raise InputError(f"this {type(thing).__name__} is not fitted; call fit first")
    classifies = any(kind.__name__ == "XGBClassifier" for kind in type(thing).__mro__)
    refuse_overrides(thing.get_booster(), "xgboost")
    document = _saved(thing.get_booster())
    model = _read(document, all_rounds, role="classifier" if classifies else "regressor")
    model = _constrained(model, thing.get_booster())
    _check_settings(thing, document["learner"]["objective"]["name"].text(), model, classifies)
    return _with_missing(model, thing.missing, "a saved XGBoost file does not keep that")


def _with_missing(model: Additive, given: float | None, remark: str) -> Additive:
    """`model` under an estimator whose parameter `missing` is `given`."""
    missing = math.nan if given is None else float(round32(given))
    if math.isnan(missing):
        return model
    notes = (*model.notes, f"{spell(missing)} counts as missing; {remark}")
    return replace(model, nodes=with_missing_value(model.nodes, missing), notes=notes)


def _constrained(model: Additive, booster: Any) -> Additive:
    """A live or pickled booster knows its monotone constraints, which a saved model leaves out."""
    found = _CONSTRAINTS.search(booster.save_config())
    signs = re.findall(r"-?\d+", found[1]) if found else []
    return replace(model, schema=model.schema.constrained(signs)) if signs else model


def _check_settings(estimator: Any, objective: str, model: Additive, classifies: bool) -> None:
    """`predict` goes by the estimator's own attributes too, which may have come apart from its booster."""
    stale = "booster" if estimator.booster == "gblinear" else None
    if classifies:
        if (estimator.objective == "multi:softmax") != (objective == "multi:softmax"):
            stale = "objective"
        elif len(model.base) > 1 and (estimator.n_classes_ == 2) != (len(model.classes or (0, 1)) == 2):
            stale = "n_classes_"
    if stale:
        raise UnsupportedError(
            f"this {type(estimator).__name__}'s {stale} does not fit its trees ({objective}), as after a change "
            "since its fit; that is not modelled, so fit it again"
        )


def category_types(thing: Any) -> dict[int, np.dtype]:
    """The type of each column's categories, where they are numbers. A data frame must have just that one."""
    booster = _saved(thing if hasattr(thing, "save_raw") else thing.get_booster())["learner"]["gradient_booster"]
    stored = booster.get("gbtree", booster.content)["model"].get("cats", {}).get("enc", []).each()
    codes = (entry.get("type", 0).integer() for entry in stored)
    return {at: np.dtype(_INTEGER_TYPES[code]) for at, code in enumerate(codes) if code in _INTEGER_TYPES}


def _saved(booster: Any) -> Entry:
    try:
        return Entry(ubjson.loads(bytes(booster.save_raw("ubj"))))
    except ValueError as error:  # XGBoostError is one.
        raise InputError("this Booster holds no model that it can save; train or load one first") from error


def _read(document: Entry, all_rounds: bool, role: str | None = None, rounds: int | None = None) -> Additive:
    """`role` says whose `predict` counts: a "booster", "classifier" or "regressor". None goes by the objective."""
    learner, version = document["learner"], tuple(integers(document.get("version", [1, 0])).tolist())
    booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
    name = booster["name"].text()
    if name not in ("gbtree", "dart"):
        raise UnsupportedError(f"the booster {name[:40]!r} is not made of trees; dtbdd reads gbtree and dart")
    forest = (booster["gbtree"] if name == "dart" else booster)["model"]
    outputs = max(count(parameters.get("num_class", 0)), count(parameters.get("num_target", 1)), 1)
    limits.check(outputs, limits.OUTPUTS, "outputs")
    objective = learner["objective"]["name"].text()
    link = link_of(objective, outputs, version)
    base = base_margin(parameters["base_score"], link, outputs, version)

    trees, first_output = _trees_in_order(forest), integers(forest["tree_info"])
    if not len(trees) == len(first_output) == count(forest["gbtree_model_param"]["num_trees"]):
        forest.fail("does not hold as many trees as its num_trees and tree_info say")
    attributes = learner.get("attributes", {})
    used, notes = _trees_in_use(attributes, forest, first_output, outputs, all_rounds, rounds)
    nodes, values = read_trees(trees[:used])
    schema, schema_notes = _schema(learner, forest, nodes, version)

    bare = role == "booster"
    if role is None or bare:
        role = "classifier" if objective.startswith(("binary:", "multi:")) else "regressor"
    gives_index = objective == "multi:softmax" and (bare or role != "classifier")
    classifies = gives_index or (role == "classifier" and (outputs == 1 or link.name == "softmax"))
    if role == "classifier" and not classifies:
        notes.append("has several labels per row, so only its scores are compared")
    if gives_index:
        notes.append("predicts a class index and no probabilities, as multi:softmax does outside an XGBClassifier")
    if objective == "binary:logitraw" and version < (1, 4):
        notes.append("starts at its base score, as in current XGBoost; the first 1.x releases took the logit of that")
    model = Additive(
        schema=schema,
        nodes=nodes,
        values=values,
        first_output=first_output[:used],
        base=base,
        link=Link("argmax") if gives_index else link,
        rule=label_rule(objective, link) if classifies else None,
        classes=tuple(range(max(outputs, 2))) if classifies else None,
        indexed=classifies,
        arithmetic=Arithmetic(float32=True, base_first=True),
        stopped_early=used < len(trees) and rounds is None,
        source=f"XGBoost {objective}",
        notes=(*notes, *schema_notes),
    )
    holder = booster if name == "dart" or "weight_drop" in booster else forest
    if name != "dart" and "weight_drop" not in holder:
        return model
    weights = floats(holder["weight_drop"])
    if len(weights) != len(trees) and (len(weights) or name == "dart"):
        holder["weight_drop"].fail(f"has {len(weights)} weights for {len(trees)} trees")
    return _weighted(model, weights[:used], not bare and name == "dart") if len(weights) else model


def _trees_in_order(forest: Entry) -> list[Entry]:
    """XGBoost puts each tree at the position that its id names, wherever it stands in the list."""
    trees = forest["trees"].each()
    by_id = {tree.get("id", position).integer(): tree for position, tree in enumerate(trees)}
    if sorted(by_id) != list(range(len(trees))):
        forest["trees"].fail(f"must have each id from 0 to {len(trees) - 1} once")
    return [by_id[position] for position in range(len(trees))]


def _trees_in_use(
    attributes: Entry, forest: Entry, first_output: Array, outputs: int, all_rounds: bool, wanted: int | None
) -> tuple[int, list[str]]:
    trees = len(first_output)
    if "best_iteration" not in attributes and wanted is None:
        return trees, []
    best = count(attributes.get("best_iteration", 0)) + 1
    if "iteration_indptr" in forest:
        ends = integers(forest["iteration_indptr"]).tolist()
        if ends[:1] != [0] or ends[-1] != trees or ends != sorted(ends):
            forest["iteration_indptr"].fail("does not divide the trees into rounds")
    else:
        if "num_parallel_tree" in forest["gbtree_model_param"]:
            parallel = count(forest["gbtree_model_param"]["num_parallel_tree"])
        elif outputs > 1:  # The oldest files show the size of a forest only indirectly.
            parallel = int(np.argmax(np.append(first_output, 1) != 0))
        elif wanted is not None and "best_ntree_limit" not in attributes:
            raise UnsupportedError("this old file does not say how many trees make a round, as iteration_range needs")
        else:
            parallel = count(attributes.get("best_ntree_limit", best)) // best
        ends = [*range(0, trees, max(parallel, 1) * outputs), trees]
    rounds = len(ends) - 1
    if wanted is not None:
        if wanted > rounds:
            raise InputError(f"iteration_range ends after {wanted} rounds, but the model has {rounds}")
        return ends[wanted], [f"uses {wanted} of {rounds} rounds, by its signature's default for iteration_range"]
    if best >= rounds:
        return trees, []
    if all_rounds:
        return trees, [f"uses all {rounds} rounds, as a Booster does, though its best iteration ends after {best}"]
    return ends[best], [f"stops at its best iteration, {best} of {rounds} rounds; --all-rounds takes all"]


def _weighted(model: Additive, weights: Array, through_base: bool) -> Additive:
    """Apply dart's weights. In place, XGBoost before 3.3 adds the base to each leaf and takes it off again."""
    sizes = np.diff([*model.nodes.roots, len(model.nodes)])
    weight, leaves = np.repeat(weights, sizes)[:, None], model.values
    with np.errstate(over="ignore", invalid="ignore"):
        if through_base:
            base = model.base[np.repeat(model.first_output, sizes)[:, None] + np.arange(leaves.shape[1])]
            leaves = round32(round32(leaves + base) - base)
        arithmetic = replace(model.arithmetic, addends=round32(weight * leaves))
        return replace(model, values=weight * model.values, arithmetic=arithmetic)


def _schema(learner: Entry, forest: Entry, nodes: Nodes, version: tuple[int, ...]) -> tuple[Schema, list[str]]:
    width = count(learner["learner_model_param"]["num_feature"])
    limits.check(width, limits.FEATURES, "features")
    names, types = ([word.text() for word in learner.get(key, []).each()] for key in ("feature_names", "feature_types"))
    stored = forest.get("cats", {}).get("enc", []).each()
    if {len(types), len(stored)} - {0, width}:
        raise InputError(f"the feature types or the lists of categories do not fit {width} features")
    by_set = set(nodes.splits.feature[nodes.splits.op == Op.IN].tolist())
    number = Feature("", float32=True, missing=True, infinite=True)
    features = [number] * width
    for column in range(width):
        if column in by_set or (types and types[column] == "c"):
            categories = _categories(stored[column], version) if stored else ()
            features[column] = replace(number, kind=Kind.NOMINAL, garbled=categories is None)
            if categories:
                features[column] = replace(features[column], categories=categories, unseen=None, coded=True)
    notes = []
    if garbled := sum(feature.garbled for feature in features):
        notes.append(f"XGBoost garbled the non-ASCII category names of {garbled} of its features; those take codes")
    if any(feature.coded for feature in features):
        notes.append(_UNSEEN)
    return replace(Schema.of_library(names, features), frame_codes=True), notes


def _categories(entry: Entry, version: tuple[int, ...]) -> tuple[Value, ...] | None:
    """A data frame column's categories in the order of their codes; None if the file has lost them."""
    values = integers(entry["values"])
    if bits := _UNSIGNED_BITS.get(entry.get("type", 0).integer()):
        values = values % 2**bits
    categories: list[Value] = values.tolist()
    if "offsets" in entry:
        text, offsets = values.astype(np.uint8).tobytes(), integers(entry["offsets"]).tolist()
        if offsets != sorted(offsets) or (offsets and (offsets[0], offsets[-1]) != (0, len(text))):
            entry["offsets"].fail("does not divide the text of the categories")
        if version < (3, 4) and not text.isascii():  # These versions count characters, but cut bytes.
            return None
        try:
            categories = [text[start:stop].decode() for start, stop in pairwise(offsets)]
        except UnicodeDecodeError:
            return None
    if len(set(categories)) < len(categories):
        entry.fail("lists a category twice")
    return tuple(categories)
