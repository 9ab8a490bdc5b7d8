"""Small changes to saved models. Some keep the function and some do not; the libraries say which."""

import copy
import itertools
import json
import re

import numpy as np

from tests.soak.data import pick
from tests.soak.subjects import sklearn_trees


def moved(random, threshold):
    """One step away in float64 or float32, or just rounded to float32."""
    end, single = pick(random, -np.inf, np.inf), np.float32(threshold)
    return float(pick(random, np.nextafter(threshold, end), np.nextafter(single, np.float32(end)), single))


def nudged(random, leaf):
    return float(pick(random, leaf * (1 + 2e-7), leaf * (1 + 3e-6), leaf * 1.001, np.float32(leaf), -leaf, 0))


def edit_sklearn(random, model):
    model = copy.deepcopy(model)
    how = pick(random, "threshold", "threshold", "missing", "leaf", "order")
    members = getattr(model, "_predictors", getattr(model, "estimators_", [model]))
    if how == "order":
        members[:] = copy.copy(members[::-1])
        return how, model
    member = pick(random, *sklearn_trees(model))
    if hasattr(member, "nodes"):
        threshold, missing, values = (member.nodes[key] for key in ("num_threshold", "missing_go_to_left", "value"))
        leaf = member.nodes["is_leaf"] == 1
    else:
        tree = member.tree_
        threshold, missing, values, leaf = tree.threshold, tree.missing_go_to_left, tree.value, tree.feature < 0
    node = random.choice(np.flatnonzero(leaf if how == "leaf" or leaf.all() else ~leaf))
    if how == "threshold":
        threshold[node] = moved(random, threshold[node])
    elif how == "missing":
        missing[node] ^= 1
    elif hasattr(model, "classes_") and values[node].size > 1:
        values[node] = pick(random, values[node, :, ::-1].copy(), 1 / values[node].size)
    else:
        values[node] = nudged(random, values[node].flat[0])
    return how, model


def edit_xgboost(random, data):
    document = json.loads(data)
    booster = document["learner"]["gradient_booster"]
    model = booster.get("gbtree", booster)["model"]
    how, tree = pick(random, "threshold", "missing", "leaf", "order", "halves"), pick(random, *model["trees"])
    leaf, numbers = np.array(tree["left_children"]) < 0, tree["split_conditions"]
    node = random.choice(np.flatnonzero(leaf if how == "leaf" or leaf.all() else ~leaf))
    if how == "missing":
        tree["default_left"][node] ^= 1
    elif how in ("threshold", "leaf"):
        numbers[node] = (nudged if how == "leaf" else moved)(random, numbers[node])
    elif how == "order":
        model["trees"].reverse()
        model["tree_info"].reverse()
    elif "gbtree" not in booster:
        for tree in model["trees"]:
            pairs = zip(tree["split_conditions"], tree["left_children"], strict=True)
            tree["split_conditions"] = [number / 2 if child < 0 else number for number, child in pairs]
        model["iteration_indptr"] += [len(model["trees"]) + end for end in model["iteration_indptr"][1:]]
        model["trees"], model["tree_info"] = model["trees"] + copy.deepcopy(model["trees"]), model["tree_info"] * 2
        model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))
    for position, tree in enumerate(model["trees"]):
        tree["id"] = position
    return how, json.dumps(document).encode()


def edit_lightgbm(random, text):
    text = re.sub(r"tree_sizes=.*\n", "", text)
    how = pick(random, "threshold", "threshold", "decision_type", "leaf_value", "cat_threshold")
    lines = list(re.finditer(rf"^{how}=(.+)$", text, re.MULTILINE))
    if not lines:
        return "nothing", text
    line = pick(random, *lines)
    words = line[1].split()
    at = random.integers(len(words))
    if how == "decision_type":
        words[at] = str(int(words[at]) & 1 | pick(random, 0, 2, 4, 6, 8, 10))
    elif how == "cat_threshold":
        words[at] = str(int(words[at]) ^ 1 << int(random.integers(5)))
    elif how == "leaf_value":
        words[at] = repr(nudged(random, float(words[at])))
    elif not words[at].isdigit():  # A whole number may be the position of a set.
        words[at] = repr(moved(random, float(words[at])))
    return how, text[: line.start(1)] + " ".join(words) + text[line.end(1) :]


def edit_catboost(random, data):
    document = json.loads(data)
    trees = document.get("oblivious_trees") or document["trees"]
    how = pick(random, "leaf", "leaf", "missing", "scale", "order") if "oblivious_trees" in document else "order"
    if how == "leaf":
        values = pick(random, *trees)["leaf_values"]
        at = random.integers(len(values))
        values[at] = nudged(random, values[at])
    elif how == "missing":
        feature = pick(random, *document["features_info"]["float_features"])
        feature.update(has_nans=True, nan_value_treatment=pick(random, "AsTrue", "AsFalse"))
    elif how == "scale":
        document["scale_and_bias"][0] *= 2
        for tree in trees:
            tree["leaf_values"] = [value / 2 for value in tree["leaf_values"]]
    else:
        trees.reverse()
    return how, json.dumps(document).encode()


def edit_onnx(random, proto):
    proto = copy.deepcopy(proto)
    node = pick(random, *(node for node in proto.graph.node if node.op_type.startswith("TreeEnsemble")))
    fields = {attribute.name.removeprefix("nodes_"): attribute for attribute in node.attribute}
    modes, tracks = fields["modes"].strings, fields.get("missing_value_tracks_true")
    inner = [at for at, mode in enumerate(modes) if mode in (b"BRANCH_LEQ", b"BRANCH_LT")]
    if not inner or tracks is None or "values" not in fields:
        return "nothing", proto
    how, at = pick(random, "threshold", "mode", "missing", "leaf", "mirror"), pick(random, *inner)
    if how == "threshold":
        fields["values"].floats[at] = moved(random, fields["values"].floats[at])
    elif how == "mode":
        modes[at] = b"BRANCH_" + pick(random, b"LEQ", b"LT", b"EQ", b"NEQ")
    elif how == "missing":
        tracks.ints[at] ^= 1
    elif how == "leaf":
        weights = (fields.get("class_weights") or fields["target_weights"]).floats
        at = int(random.integers(len(weights)))
        weights[at] = nudged(random, weights[at])
    else:
        yes, no = fields["truenodeids"].ints, fields["falsenodeids"].ints
        for at in inner:
            modes[at] = b"BRANCH_GT" if modes[at] == b"BRANCH_LEQ" else b"BRANCH_GTE"
            yes[at], no[at], tracks.ints[at] = no[at], yes[at], 1 - tracks.ints[at]
    return how, proto


def with_onnx_labels(proto, change, only_zipmap=False):
    """The graph with `change` applied to each list of labels, or only to the keys of its map."""
    proto = copy.deepcopy(proto)
    for node in proto.graph.node:
        for field in node.attribute:
            if field.name.startswith("classlabels") and (node.op_type == "ZipMap" or not only_zipmap):
                labels = field.ints or field.strings
                labels[:] = change(list(labels))
    return proto


def without_onnx_label(proto):
    proto = copy.deepcopy(proto)
    del proto.graph.output[0]
    return proto


def with_onnx_negative_weight(proto):
    """Where no weight was negative, this changes how onnxruntime reads two classes."""
    proto = copy.deepcopy(proto)
    weights = next(f.floats for node in proto.graph.node for f in node.attribute if f.name.endswith("_weights"))
    weights[int(np.argmin(np.abs(weights)))] = -1e-12
    return proto


def with_leaves(library, saved, change):
    """A saved model in which `change(leaves, number)` gives the leaves of each tree. For scikit-learn, a copy."""
    if library == "lightgbm":
        numbers = itertools.count()

        def line(found):
            leaves = change(np.array(found[1].split(), dtype=float), next(numbers))
            return "leaf_value=" + " ".join(map(repr, leaves.tolist()))

        return re.sub(r"^leaf_value=(.*)$", line, re.sub(r"tree_sizes=.*\n", "", saved), flags=re.MULTILINE)
    if library == "sklearn":
        model = copy.deepcopy(saved)
        for number, member in enumerate(sklearn_trees(model)):
            hist = hasattr(member, "nodes")
            values = member.nodes["value"] if hist else member.tree_.value[:, 0, 0]
            leaf = member.nodes["is_leaf"] == 1 if hist else member.tree_.feature < 0
            values[leaf] = change(values[leaf], number)
        return model
    document = json.loads(saved)
    if library == "xgboost":
        booster = document["learner"]["gradient_booster"]
        for number, tree in enumerate(booster.get("gbtree", booster)["model"]["trees"]):
            values, leaf = np.array(tree["split_conditions"], dtype=float), np.array(tree["left_children"]) < 0
            values[leaf] = change(values[leaf], number)
            tree["split_conditions"] = values.tolist()
    for number, tree in enumerate(document.get("oblivious_trees", [])):
        tree["leaf_values"] = change(np.array(tree["leaf_values"], dtype=float), number).tolist()
    return json.dumps(document).encode()
