"""LightGBM's text models, and its live boosters and estimators."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dtbdd import limits
from dtbdd.errors import InputError, UnsupportedError
from dtbdd.formats.lightgbm.columns import read_schema
from dtbdd.formats.source import Source
from dtbdd.formats.subclasses import refuse_overrides
from dtbdd.space.arrays import Array
from dtbdd.space.splits import Op
from dtbdd.space.values import ValueSet, as_value, spell
from dtbdd.trees.nodes import Nodes, number_pairs
from ensembles.additive import Additive
from ensembles.links import LabelRule, Link

_Section = dict[str, str]

_ZERO = float(np.float32(1e-35))  # LightGBM reads every input up to this size as 0.
_BELOW_ZERO = math.nextafter(-_ZERO, -math.inf)
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2
_LATER_VERSION = re.compile(r"^version=(?!v2$)", re.MULTILINE)
_AFTER_TREES = re.compile(r"\n(?:feature[ _]importances|parameters|pandas_categorical):")
_MAY_TAKE_ROOTS = "regression", "regression_l1", "huber", "fair", "quantile", "mape"
_LINKS = {
    **dict.fromkeys((*_MAY_TAKE_ROOTS, "lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy", "xentropy"), "sigmoid"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), "softplus"),
    "multiclass": "softmax",
}


def read(source: Source) -> Additive:
    return read_object(source.thing, source.all_rounds) if source.is_object else read_text(source.text)


def read_text(text: str) -> Additive:
    """The model that `save_model` wrote. Saving cuts at the best round, so all rounds of a file count."""
    if " \n" in text or "\t\n" in text:
        text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    body, footer = _body_and_footer(text)
    head, *blocks = body.split("\nTree=")
    header, trees = _section(head), [_section(block.partition("\n\n")[0]) for block in blocks]
    outputs, width = _check_header(header, len(trees))
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise UnsupportedError("linear leaves (linear_tree) are not modelled; train with linear_tree=False")
    if any("num_cat" not in tree and {"default_value", "has_categorical"} & tree.keys() for tree in trees):
        raise UnsupportedError("the format of LightGBM's first releases, without num_cat, is not read; train anew")
    nodes, values = _read_trees(trees)
    names, infos = _words(header, "feature_names", width), _words(header, "feature_infos", width)
    schema, notes = read_schema(names, infos, footer)
    objective, link = _objective(header)
    if objective == "binary" and outputs != 1:
        raise InputError(f"a binary model has one tree per round, not {outputs}")
    classifies = objective in ("binary", "multiclass", "multiclassova")
    return Additive(
        schema=schema.constrained(header.get("monotone_constraints", "").split()),
        nodes=nodes,
        values=values,
        first_output=np.arange(len(trees)) % outputs,
        base=np.zeros(outputs),
        divisor=max(len(trees) // outputs, 1) if "average_output" in header else 1,
        link=link,
        rule=_label_rule(link, outputs) if classifies else None,
        classes=tuple(range(max(outputs, 2))) if classifies else None,
        indexed=classifies,
        source=f"LightGBM {objective}",
        notes=notes,
    )


def read_object(obj: Any, all_rounds: bool = False) -> Additive:
    """The model in a `Booster`, or in a fitted `LGBMClassifier`, `LGBMRegressor` or `LGBMRanker`."""
    is_estimator = hasattr(obj, "fit")
    booster = getattr(obj, "booster_", None) if is_estimator else obj
    if is_estimator and booster is None:
        raise InputError(f"the {type(obj).__name__} is not fitted")
    if not any(kind.__name__ == "Booster" for kind in type(booster).__mro__):
        raise UnsupportedError(f"{type(obj).__name__} is not one model; pass a LightGBM Booster or estimator")
    assert booster is not None
    refuse_overrides(booster, "lightgbm")
    if is_estimator and obj.get_params().get("pred_early_stop"):
        raise UnsupportedError("pred_early_stop is not modelled; turn it off with set_params")
    model = read_text(booster.model_to_string(num_iteration=-1 if all_rounds else None))
    best, rounds = booster.best_iteration, booster.current_iteration()
    if 0 < best < rounds and not all_rounds:
        note = f"stops at its best iteration, {best} of {rounds} rounds; --all-rounds takes all"
        model = replace(model, stopped_early=True, notes=(*model.notes, note))
    if not is_estimator:
        return model
    # The estimator's type, not the objective, says what `predict` returns. With a custom objective that is raw scores.
    if not hasattr(obj, "classes_") or callable(obj.objective_):
        return replace(model, classes=None, rule=None, indexed=False)
    classes, several = tuple(map(as_value, obj._le.classes_)), len(model.base) > 1  # `predict` ignores `classes_`.
    if len(classes) != max(len(model.base), 2):
        raise UnsupportedError(f"the classifier has {len(classes)} classes for {len(model.base)} scores; pass booster_")
    if getattr(obj, "_LGBMClassifier__is_multiclass", several) != several:
        raise UnsupportedError("the classifier's objective was changed after its fit, and no longer fits its trees")
    return replace(model, classes=classes, rule=_label_rule(model.link, len(model.base)), indexed=False)


def _body_and_footer(text: str) -> tuple[str, str]:
    """The header with the trees, and the rest. In version 2, only the next section may show where the trees end."""
    body, end, footer = text.partition("\nend of trees")
    if not end:
        if _LATER_VERSION.search(text):
            raise InputError("the LightGBM model is cut off: it lacks the line 'end of trees'")
        if not (following := _AFTER_TREES.search(text)):
            raise InputError("the LightGBM model is cut off: no 'feature importances' follow its trees")
        body, footer = text[: following.start()], text[following.start() :]
    if "\nparameters:" in footer and "\nend of parameters" not in footer:
        raise InputError("the LightGBM model is cut off: it lacks the line 'end of parameters'")
    return body, footer


def _section(text: str) -> _Section:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _words(header: _Section, key: str, count: int) -> list[str]:
    words = [word for word in header.get(key, "").split(" ") if word]
    if len(words) != count:
        raise InputError(f"{key} has {len(words)} entries where {count} are needed")
    return words


def _count(section: _Section, key: str, place: str = "") -> int:
    word = section.get(key, "").strip()
    if not (word.isascii() and word.isdigit() and len(word) <= 10):
        raise InputError(f"{place}{key} is {'not a count' if key in section else 'missing'}")
    return int(word)


def _check_header(header: _Section, trees: int) -> tuple[int, int]:
    """The numbers of outputs and of features."""
    if header.get("version", "v2").strip() not in ("v2", "v3", "v4"):
        raise UnsupportedError(f"LightGBM's format {spell(header['version'][:20])} is not known; v2 to v4 are")
    classes = _count(header, "num_class")
    outputs = _count(header, "num_tree_per_iteration") if "num_tree_per_iteration" in header else classes
    limits.check(outputs, limits.OUTPUTS, "outputs")
    if outputs == 0 or outputs != classes or trees % outputs:
        raise InputError(f"{trees} trees, {outputs} per round, do not make whole rounds for num_class={classes}")
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != trees:
        raise InputError(f"tree_sizes announces {len(header['tree_sizes'].split())} trees, but there are {trees}")
    width = _count(header, "max_feature_idx") + 1
    limits.check(width, limits.FEATURES, "features")
    return outputs, width


def _objective(header: _Section) -> tuple[str, Link]:
    name, *words = header.get("objective", "").split() or ["custom"]
    if name not in _LINKS:
        raise UnsupportedError(f"the LightGBM objective {spell(name[:40])} is not modelled")
    if name in _MAY_TAKE_ROOTS and "sqrt" in words:
        return name, Link("signed_square")
    if name not in ("binary", "multiclassova"):
        return name, Link(_LINKS[name])
    try:
        slope = float(dict(word.partition(":")[::2] for word in words)["sigmoid"])
    except (KeyError, ValueError):
        raise InputError(f"the objective {name} lacks a number for its sigmoid") from None
    return name, Link("sigmoid", slope)


def _label_rule(link: Link, outputs: int) -> LabelRule:
    """The largest probability wins. Of [1 - p, p] that is the second only where p has rounded to more than a half."""
    if outputs > 1:
        return LabelRule(after_link=True)

    def probability(raw: float) -> float:
        if link.name == "sigmoid":  # The C library's exp, as in LightGBM; NumPy's can differ in the last place.
            return 1 / (1 + math.exp(min(-link.slope * raw, 700)))
        return float(link(np.array([[raw]]))[0, 0])

    low, high = -1 / link.slope, 1 / link.slope
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if probability(middle) > 0.5 else (middle, high)
    return LabelRule(cut=low)


def _column(trees: list[_Section], key: str, counts: Array, kind: Callable[[str], float], first: int = 0) -> Array:
    """The numbers under `key` in all trees, of which tree i must have `counts[i]`."""
    numbers: list[float] = []
    for position, (tree, count) in enumerate(zip(trees, counts.tolist(), strict=True), first):
        words = tree.get(key, "").split()
        if len(words) != count:
            raise InputError(f"tree {position}: {key} has {len(words)} entries where {count} are needed")
        try:
            numbers += map(kind, words)
        except ValueError:
            raise InputError(f"tree {position}: {key} holds something that is not a usable number") from None
    try:
        return np.array(numbers, dtype=np.int64 if kind is int else np.float64)
    except OverflowError:
        raise InputError(f"{key} holds a number that is too large") from None


def _refuse(bad: Array, tree_of: Array, cause: str) -> None:
    if bad.any():
        raise InputError(f"tree {tree_of[bad.argmax()]}: {cause}")


def _read_trees(trees: list[_Section]) -> tuple[Nodes, Array]:
    """The nodes and their values. Until they are put in preorder, all splits come first and then all leaves."""
    leaves = np.array([_count(tree, "num_leaves", f"tree {i}: ") for i, tree in enumerate(trees)], dtype=np.int64)
    _refuse(leaves == 0, np.arange(len(trees)), "has no leaves")
    limits.check(2 * int(leaves.sum()) - len(trees), limits.NODES, "nodes")
    splits = leaves - 1
    leaf_value = _column(trees, "leaf_value", leaves, float)
    tree_of = np.repeat(np.arange(len(trees)), splits)
    first_split, first_leaf = np.cumsum(splits) - splits, len(tree_of) + np.cumsum(leaves) - leaves

    def children(key: str) -> Array:
        child = _column(trees, key, splits, int)
        _refuse((child >= splits[tree_of]) | (~child >= leaves[tree_of]), tree_of, f"{key} is out of range")
        return np.where(child < 0, first_leaf[tree_of] + ~child, first_split[tree_of] + child)

    def padded(per_split: Array) -> Array:
        return np.pad(per_split, (0, len(leaf_value)))

    op, threshold, nan_left, sets = _read_tests(trees, splits, tree_of)
    nodes, order = Nodes.from_links(
        leaf=np.arange(len(tree_of) + len(leaf_value)) >= len(tree_of),
        yes=padded(children("left_child")),
        no=padded(children("right_child")),
        roots=np.where(splits > 0, first_split, first_leaf),
        op=padded(op),
        feature=padded(_column(trees, "split_feature", splits, int)),
        threshold=padded(threshold),
        missing=padded(nan_left),
        sets=sets,
    )
    if len(nodes) != len(tree_of) + len(leaf_value):
        _refuse(np.diff(nodes.roots, append=len(nodes)) != splits + leaves, np.arange(len(trees)), "has loose nodes")
    return nodes, np.pad(leaf_value, (len(tree_of), 0))[order, None]


def _read_tests(trees: list[_Section], splits: Array, tree_of: Array) -> tuple[Array, Array, Array, list[ValueSet]]:
    """Each split's op, threshold and route for NaN, and the sets. Left is yes."""
    decision, stored = _column(trees, "decision_type", splits, int), _column(trees, "threshold", splits, float)
    _refuse((decision < 0) | (decision > 11), tree_of, "decision_type is not known")
    _refuse(np.isnan(stored), tree_of, "a threshold is NaN")
    categorical, default_left, missing_type = decision & 1 != 0, decision & 2 != 0, decision >> 2
    zero_left = np.where(missing_type == _ZERO_IS_MISSING, default_left, stored >= 0)
    nan_left = np.where(missing_type == _NAN_IS_MISSING, default_left, zero_left) & ~categorical
    # All inputs that count as 0 go one way, so a threshold among them moves to an end of their band.
    in_band = (stored >= _BELOW_ZERO) & (stored <= _ZERO)
    threshold = np.where(in_band, np.where(zero_left, _ZERO, _BELOW_ZERO), stored)
    against_order = np.flatnonzero(~categorical & (zero_left != (threshold >= 0)))
    numbers, firsts = number_pairs(threshold[against_order], zero_left[against_order])
    sets = [_with_band_reversed(bound) for bound in threshold[against_order[firsts]].tolist()]
    threshold[against_order] = numbers
    threshold[categorical] = _add_category_sets(trees, tree_of[categorical], stored[categorical], sets)
    op = np.where(categorical, Op.IN, Op.LE)
    op[against_order] = Op.IN
    return op, threshold, nan_left, sets


def _with_band_reversed(bound: float) -> ValueSet:
    if bound < 0:
        return ValueSet.of([(-math.inf, bound), (-_ZERO, _ZERO)])
    return ValueSet.of([(-math.inf, _BELOW_ZERO), (math.nextafter(_ZERO, 1), bound)])


def _add_category_sets(trees: list[_Section], tree_of: Array, indices: Array, sets: list[ValueSet]) -> list[int]:
    """Append the distinct sets of the categorical splits to `sets`, and return each split's position there."""
    bitsets = {tree: _bitsets(trees[tree], tree) for tree in set(tree_of.tolist())}
    known: dict[bytes, int] = {}
    positions = []
    for tree, index in zip(tree_of.tolist(), indices.tolist(), strict=True):
        if not (0 <= index < len(bitsets[tree]) and index.is_integer()):
            raise InputError(f"tree {tree}: a categorical split refers to a set that does not exist")
        bits = bitsets[tree][int(index)]
        if bits not in known:
            known[bits] = len(sets)
            sets.append(_truncating_to(bits))
        positions.append(known[bits])
    return positions


def _bitsets(tree: _Section, position: int) -> list[bytes]:
    count = _count(tree, "num_cat", f"tree {position}: ")
    ends = _column([tree], "cat_boundaries", np.array([count + 1]), int, position)
    words = _column([tree], "cat_threshold", ends[-1:], int, position)
    if ends[0] != 0 or (ends[1:] < ends[:-1]).any() or (words >> 32).any():
        raise InputError(f"tree {position}: cat_boundaries and cat_threshold do not describe sets")
    packed, offsets = words.astype("<u4").tobytes(), (4 * ends).tolist()
    return [packed[offsets[i] : offsets[i + 1]] for i in range(count)]


def _truncating_to(bits: bytes) -> ValueSet:
    """The numbers whose whole part is in the bitset. Truncation is towards zero, so -0.5 is category 0."""
    members = np.unpackbits(np.frombuffer(b"\0" + bits + b"\0", np.uint8), bitorder="little")
    runs = ((members[1:] != members[:-1]).nonzero()[0] - 7.0).tolist()
    lows = (low or math.nextafter(-1, 0) for low in runs[::2])
    return ValueSet(tuple(zip(lows, (math.nextafter(end, 0) for end in runs[1::2]), strict=True)))
