"""A family is a kind of trap. A seed picks one, trains a model, and makes relatives that may or may not equal it."""

from dataclasses import replace

import numpy as np
from sklearn import tree

import dtbdd
from ensembles.majority import Majority
from tests.soak import edits, subjects, wrappers
from tests.soak.counters import add_counter_relatives
from tests.soak.data import NAMES, make_table, pick
from tests.soak.relatives import Relatives
from tests.soak.training import RECIPES

TURNS = ("objectives", "names", "categories", "objectives", "labels", "extremes", "objectives", "changed", "onnx")
TURNS += ("counters", "wrappers")
TURNS += ("pipelines",)
FAMILIES = tuple(dict.fromkeys(TURNS))
LABELS = [(1, 2, 3, 4), (-1, 1, 2, 3), (10, 20, 30, 40), ("a", "b", "c", "d"), (1, 0, 2, 3), ("0", "1", "2", "3")]
_IN_TURN = [RECIPES[at] for at in np.random.default_rng(0).permutation(len(RECIPES))]


def family_of(seed):
    return TURNS[seed % len(TURNS)]


def make_relatives(seed, random, folder):
    family = family_of(seed)
    if family == "wrappers":
        return wrappers.Wrapped(random)
    recipe = _IN_TURN[seed // 3 % len(RECIPES)] if family == "objectives" else _recipe(random, family)
    kinds = {"names": ["frame"] * 4 + ["categories"], "categories": ["categories"], "counters": ["categories"]}.get(
        family
    )
    kind = pick(random, *kinds or ["array", "array", "frame", "frame", "codes", "categories"])
    if kind in ("codes", "categories") and (not recipe.takes_categories or recipe[:2] == ("catboost", "rank")):
        kind = "frame"
    table = make_table(random, "categories" if (kind, recipe.library) == ("codes", "catboost") else kind, recipe.gaps)
    if family == "extremes":
        base, scale = pick(random, (0, 1), (0, 30), (1.7e9, 30), (1.7e9, 30), (5e7, 3), (0, 1e12), (0, 1e-12))
        table = replace(table, base=base, signal=table.signal * scale)
    relatives = Relatives(random, recipe, table, folder)
    if relatives.members:
        _MAKERS[family](relatives)
    return relatives


def _recipe(random, family):
    if family == "counters":
        task = pick(random, "real", "binary", "multi")
        return next(recipe for recipe in RECIPES if recipe[:2] == ("catboost", task))
    library = pick(random, "sklearn", "xgboost", "lightgbm", "catboost")
    if family in ("changed", "onnx") and random.random() < 0.3:
        library = "sklearn"
    tasks = {"labels": ["binary", "multi"], "extremes": ["real"] * 4 + ["binary", "multi"]}.get(family)
    task = pick(random, *tasks or ["real", "positive", "binary", "binary", "multi", "multi"])
    recipes = [r for r in RECIPES if r[:2] == (library, task) and (r.takes_categories or family != "categories")]
    return recipes[0] if library != "sklearn" and random.random() < 0.6 else pick(random, *recipes)


def _objectives(kin):
    kin.add_file()
    kin.add_export()
    kin.add_edit()
    kin.add_edit()
    if kin.booster() is not kin.model:
        kin.add("booster", kin.booster)
    if kin.library != "sklearn" or "Boosting" in kin.recipe.objective:
        _move_scores(kin)
    if kin.recipe.objective == "multi:softprob":
        kin.add("softmax", lambda: kin.saved().replace(b"multi:softprob", b"multi:softmax"))
    _add_own_forms(kin)


def _move_scores(kin):
    """Changes that some links remove, and one to the first output alone."""
    outputs = len(kin.table.labels) if kin.recipe.task == "multi" else 1
    kin.add_leaves("offset", lambda leaves, at: leaves + 2 * (at < outputs))
    kin.add_leaves("first output tripled", lambda leaves, at: leaves * (1 if at % outputs else 3))


def _add_own_forms(kin):
    """What dtbdd writes must behave as the library's model does."""
    first = kin.members[0]
    try:
        model = dtbdd.load(first.source)
    except dtbdd.Error:
        return  # Counted with the pairs.
    dtbdd.save(model, kin.folder / "snapshot.json")
    kin.members.append(replace(first, name="snapshot", source=(kin.folder / "snapshot.json").read_bytes()))
    if isinstance(model, dtbdd.Tree):
        kin.members.append(replace(first, name="simplified", source=dtbdd.simplify(model)))
    if kin.recipe.classifies and kin.recipe.objective == "RandomForest" and not kin.table.layout.names:
        for name, members in ("vote", kin.model.estimators_), ("doubled vote", kin.model.estimators_[::-1] * 2):
            kin.members.append(subjects.of_vote(name, Majority(members), members, first.layout))


def _names(kin):
    table, names = kin.table, kin.table.layout.names
    order = np.arange(len(names))
    order[table.numeric] = table.numeric[::-1]
    swapped = table.laid_out(names=tuple(names[at] for at in order))
    kin.retrain("names swapped", swapped)
    kin.retrain("columns permuted", replace(swapped, rows=table.rows[:, order]))
    look_alike = tuple(name.replace(" ", "_") if " " in name else name.swapcase() for name in names)
    kin.retrain("renamed", table.laid_out(names=pick(kin.random, look_alike, pick(kin.random, *NAMES)[: len(names)])))
    if not table.layout.categories:
        kin.retrain("array", table.laid_out(names=None))
    pick(kin.random, kin.add_file, kin.add_export)()


def _categories(kin):
    table, listed = kin.table, kin.table.layout.categories
    spare = ("box", "fig", "pine", "yew") if table.layout.words else (5, 15, 35, 50)
    rows = table.rows.copy()
    rows[:, table.layout.nominal] = len(listed) - 1 - rows[:, table.layout.nominal]
    kin.retrain("recoded", replace(table.laid_out(categories=listed[::-1]), rows=rows))
    at = int(kin.random.integers(len(listed)))
    kin.retrain("overlapping", table.laid_out(categories=(*listed[:at], spare[at], *listed[at + 1 :])))
    kin.retrain("other values", table.laid_out(categories=pick(kin.random, spare, spare, listed[::-1])))
    coded = table.laid_out(categories=None, names=pick(kin.random, None, table.layout.names))
    if kin.library == "lightgbm":  # As after training on a saved Dataset.
        text = kin.saved().rpartition("pandas_categorical:")[0] + "pandas_categorical:null\n"
        kin.add("list lost", lambda: text, replace(table.layout, categories=None))
    if kin.library != "catboost":
        kin.retrain("codes", coded)
        kin.add_export()
    kin.add_file()


def _labels(kin):
    count = len(kin.table.labels)
    if not kin.members[0].indices:
        for labels in LABELS[0], pick(kin.random, *LABELS[1:]):
            kin.retrain(f"labels {labels[:count]}", replace(kin.table, labels=labels[:count]))
    kin.add_file()
    if proto := kin.add_export():
        kin.add_graph("onnx shifted", edits.with_onnx_labels(proto, lambda labels: [x + 1 for x in labels]))
        kin.add_graph("onnx reversed", edits.with_onnx_labels(proto, lambda labels: labels[::-1]))


def _extremes(kin):
    kin.retrain("opposite effects", replace(kin.table, signal=-kin.table.signal))
    kin.add_export()
    kin.add_edit()
    if kin.library != "sklearn" or not kin.recipe.classifies or "Boosting" in kin.recipe.objective:
        sentinel, factor = pick(kin.random, 1e9, -1e9, 1e15), pick(kin.random, -1, -1, 1.01)

        def beside_sentinel(factor):
            return lambda leaves, at: leaves * factor if at else [sentinel, *leaves[1:]]

        twins = ("sentinel", beside_sentinel(1)), (f"sentinel, others times {factor}", beside_sentinel(factor))
        kin.add_twins(*(kin.add_leaves(*twin) for twin in twins))


def _changed(kin):
    for name, change in _changes(kin).items():
        kin.change(name, change)
    if kin.booster() is not kin.model:
        kin.add("booster", kin.booster)
    if kin.recipe.objective.startswith("Voting:"):
        fitted = kin.table.shaped, np.maximum(kin.table.target("multi"), 1)
        members = [tree.DecisionTreeClassifier(**m.get_params()).fit(*fitted) for m in kin.model.estimators_]
        kin.change("members fitted beforehand", lambda model: setattr(model, "estimators_", members))


def _changes(kin):
    """What users do to a fitted object. Its `predict` heeds some of it."""
    model = kin.model
    values = {"n_estimators": 1, "learning_rate": 0.25, "best_iteration": 1, "_best_iteration": 1, "max_iter": 1}
    values |= {"missing": 0.0, "voting": "hard", "weights": np.arange(1.0, 1 + len(getattr(model, "estimators", ())))}
    if kin.library == "sklearn":
        values |= {name: getattr(model, name)[:-1] for name in ("estimators_", "_predictors") if hasattr(model, name)}
        values |= {"classes_": model.classes_[::-1]} if kin.recipe.classifies else {}
    elif kin.library == "xgboost":
        values.pop("best_iteration")
    values = {name: value for name, value in values.items() if name in vars(model)}
    changes = {f"{name} set": lambda m, item=(name, value): setattr(m, *item) for name, value in values.items()}
    if kin.library == "xgboost":
        changes["best_iteration set"] = lambda m: getattr(m, "get_booster", lambda: m)().set_attr(best_iteration="0")
    if kin.library == "lightgbm":
        changes["shuffled"] = lambda m: getattr(m, "booster_", m).shuffle_models()
    if kin.library == "catboost":
        changes = {
            "shrunk": lambda m: m.shrink(1),
            "scaled": lambda m: m.set_scale_and_bias(2, m.get_scale_and_bias()[1]),
        }
        changes |= {"threshold set": lambda m: m.set_probability_threshold(0.7)} if kin.recipe.task == "binary" else {}
    return changes | {"copied": lambda m: None}


def _onnx(kin):
    proto = kin.add_export()
    if proto is None:
        return
    for _ in range(3):
        how, edited = edits.edit_onnx(kin.random, proto)
        kin.add_graph(f"onnx {how}", edited)
    if kin.recipe.classifies:
        kin.add_twins(kin.members[1], kin.add_graph("onnx negative weight", edits.with_onnx_negative_weight(proto)))
    if any(node.op_type == "ZipMap" for node in proto.graph.node):
        bare = edits.without_onnx_label(proto)
        reversed_keys = edits.with_onnx_labels(bare, lambda labels: labels[::-1], only_zipmap=True)
        kin.add_twins(kin.add_graph("onnx map", bare), kin.add_graph("onnx map reversed", reversed_keys))


_MAKERS = dict(
    zip(
        [family for family in FAMILIES if family not in ("wrappers", "pipelines")],
        (_objectives, _names, _categories, _labels, _extremes, _changed, _onnx, add_counter_relatives),
        strict=True,
    )
)
