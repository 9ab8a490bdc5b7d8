"""Each command at ten times the usual size, and four large jobs beside their baselines."""

import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.exports import process
from benchmarks.harness import Table

DTBDD = "-c", "from dtbdd.cli.main import main; main()"
# Start-up would flatter every ratio, so each command runs in a fork of a process that has run them all on a toy.
FORKING = """
import contextlib, gc, io, json, os, resource, sys, time
from dtbdd.cli.main import run
def measured(arguments):
    start, held = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        code = run(arguments)
    assert code in (0, 1), (code, arguments, said.getvalue())
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held
toys, jobs, most = json.load(open(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_DATA, (most, most))
gc.set_threshold(100_000)
for toy in toys:
    measured(toy)
for job in jobs:
    if not os.fork():
        print(json.dumps(measured(job)), flush=True)
        os._exit(0)
    if os.wait()[1]:
        print("failed:", job, file=sys.stderr)
        sys.exit(2)
"""
WITH_PANDAS = """
import sys, pandas, xgboost
model = xgboost.XGBClassifier(n_jobs=1)
model.load_model(sys.argv[1])
predictions = model.predict(pandas.read_csv(sys.argv[2]).drop(columns="class"))
pandas.DataFrame({"prediction": predictions}).to_csv(sys.argv[3], index=False)
print("done")
"""
LOAD = "import sys, dtbdd; print([dtbdd.load(path, trust_pickle=True) for path in sys.argv[1:]])"
LOAD_IN_XGBOOST = "import sys, xgboost; print([xgboost.Booster(model_file=path) for path in sys.argv[1:]])"
COMMANDS = "compare", "diff", "check", "convert", "predict", "vectors", "--html", "--certificate"
MOST_BYTES = 3 * 2**30  # Arrow reserves about a third of this without using it.


class Size(NamedTuple):
    trees: int = 100  # Per class.
    classes: int = 2
    features: int = 20
    categories: int = 0  # In each of three columns.
    rows: int = 10_000


USUAL = {
    "trees": Size(),
    "classes": Size(trees=20, classes=10),
    "features": Size(features=100),
    "categories": Size(categories=100),
    "rows": Size(rows=50_000),
    "many classes": Size(trees=3, classes=100, rows=1_000),
    "many categories": Size(trees=10, categories=5_000, rows=1_000),
}


def _frame(size: Size, rows: int) -> tuple[Any, Any]:
    import pandas

    random = np.random.default_rng(0)
    X = random.normal(size=(rows, size.features))
    frame = pandas.DataFrame(X.round(4), columns=[f"n{at}" for at in range(size.features)]).assign(idle=0.0)
    score = X[:, 0] * X[:, 1] + X.sum(axis=1) * 2 / size.features**0.5 + random.normal(size=rows)
    for column in range(3 if size.categories else 0):
        codes = random.permutation(rows) % size.categories
        frame[f"c{column}"] = pandas.Categorical.from_codes(codes, [f"kind{at}" for at in range(size.categories)])
        score += random.normal(size=size.categories)[codes]
    return frame, score.argsort().argsort() * size.classes // rows


def _trained(size: Size) -> Any:
    import xgboost

    settings = {"max_depth": 5, "max_bin": 32, "min_child_weight": 0, "learning_rate": 0.05, "colsample_bytree": 0.5}
    kind = xgboost.XGBClassifier if size.classes > 2 else xgboost.XGBRegressor  # Behind a link, a gap takes a search.
    model = kind(n_estimators=size.trees, n_jobs=1, enable_categorical=True, **settings)
    return model.fit(*_frame(size, max(3_000, 5 * size.classes, 2 * size.categories)))


def _edited(model: Path, name: str, trees: slice, factor: float) -> Path:
    """A copy in which the leaves of some trees are multiplied."""
    document = json.loads(model.read_text())
    for tree in document["learner"]["gradient_booster"]["model"]["trees"][trees]:
        nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
        tree["split_conditions"] = [value * factor if child < 0 else value for value, child in nodes]
    (path := model.with_name(name)).write_text(json.dumps(document))
    return path


def _commands(folder: Path, size: Size) -> dict[str, list[str]]:
    """Jobs that take next to no search, on files in a new `folder`."""
    folder.mkdir()
    _trained(size).save_model(model := folder / "model.json")
    _frame(size, size.rows)[0].to_csv(rows := folder / "rows.csv", index=False)
    near, far = _edited(model, "near.json", slice(None), 1 + 2**-24), _edited(model, "far.json", slice(1), 9)
    data = "--data", rows, "--jobs", 1
    commands = {
        "compare": ["compare", model, near, "--on", "score", *data],
        "diff": ["diff", model, far, *data, *["--cutoff", 0.5] * (size.classes == 2)],
        "check": ["check", model, "--ignores", "idle", "--within", "-99:99", *data],
        "convert": ["convert", model, "-o", folder / "model.onnx"],
        "predict": ["predict", model, rows, "-o", folder / "predictions.csv"],
        "vectors": ["vectors", model, "-o", folder / "vectors.csv"],
        "--certificate": ["compare", model, near, "--on", "score", "--jobs", 1, "--certificate", folder / "proof"],
        "--html": ["compare", model, far, *data, "--html", folder / "page.html"],
    }
    return {name: [*map(str, arguments)] for name, arguments in commands.items()}


def _growth(folder: Path, quick: bool) -> Table:
    toys = [job for n in (2, 3) for job in _commands(folder / f"toy{n}", Size(2, n, 2, 3, 50)).values()]
    jobs, names = [], []
    for kind, usual in USUAL.items():
        if quick and kind.startswith("many"):
            continue
        usual = usual._replace(trees=usual.trees // 10, rows=usual.rows // 50) if quick else usual
        what = kind.removeprefix("many ")
        count = getattr(usual, what)
        sizes = [_commands(folder / f"{kind}{n}", usual._replace(**{what: n})) for n in (count, 10 * count)]
        for command in COMMANDS:
            if what == "rows" and "--data" not in sizes[0][command] and command != "predict":
                continue
            names.append([f"{count:,} {what}", f"`{command}`"])
            jobs += [own[command] for own in sizes]
    (plan := folder / "plan.json").write_text(json.dumps([toys, jobs * (turns := 1 if quick else 2), MOST_BYTES]))
    found = np.array([json.loads(line) for line in process("-c", FORKING, plan)[0].splitlines()])
    found = found.reshape(turns, -1, 2, 2).min(axis=0)
    found[..., 1] = np.maximum(found[..., 1] / (2**20 if sys.platform == "darwin" else 2**10), 1)
    table = [
        [*name, seconds, more / seconds, megabytes, larger / megabytes]
        for name, ((seconds, megabytes), (more, larger)) in zip(names, found.tolist(), strict=True)
    ]
    slowest, largest = (max(table, key=lambda row: row[column]) for column in (3, 5))
    return Table(
        "Ten times the size",
        "XGBoost regressors of depth 5, with 100 trees, 20 features and 10,000 rows of `--data` unless the row says "
        "otherwise; classifiers have 20 trees per class. From 100 classes on they have 3, and from 5,000 categories on "
        "there are 10 trees, each with 1,000 rows. CPU seconds and peak memory are those beyond start-up, "
        f"the least of {turns} runs under a cap of {MOST_BYTES / 2**30:.0f} GB. "
        "`compare` proves a copy with rounded leaves, also with `--certificate`; `diff` and `compare --html` get a "
        "copy with one tree changed, "
        "`check` proves an ignored feature and a range, and `convert` writes and proves ONNX. "
        "`vectors` tries each category at each split, so its rows grow faster than the categories.",
        ["usual size", "command", "seconds", "growth", "MB", "growth in memory"],
        table,
        [
            f"Time grows at most {slowest[3]:.1f}-fold ({slowest[1]} from {slowest[0]}), and memory at most "
            f"{largest[5]:.1f}-fold ({largest[1]} from {largest[0]})."
        ],
    )


def _many_rows(folder: Path, count: int) -> list[list[Any]]:
    import xgboost

    frame, classes = _frame(Size(features=10), 10_000)
    model, rows, ours, theirs = (folder / name for name in ("default.json", "many.csv", "ours.csv", "theirs.csv"))
    xgboost.XGBClassifier(n_jobs=1).fit(frame, classes).save_model(model)
    header, _, lines = frame.assign(**{"class": classes}).to_csv(index=False).partition("\n")
    rows.write_text(f"{header}\n" + lines * (count // len(frame)))
    _, *own = process("-c", f"print('done'); {DTBDD[1]}", "predict", model, rows, "-o", ours)
    _, *peer = process("-c", WITH_PANDAS, model, rows, theirs)
    assert ours.read_text() == theirs.read_text()
    return [[f"`predict`, {count:,} rows in {rows.stat().st_size / 2**20:.0f} MB", *own, "pandas and XGBoost", *peer]]


def _many_classes(folder: Path) -> list[list[Any]]:
    """On the files that `_growth` has left."""
    table = []
    for name, command in (
        ("`predict`", "predict {0}/model.json {0}/rows.csv"),
        (
            "`compare --html`",
            "compare {0}/model.json {0}/far.json --html {0}/page.html",
        ),
    ):
        many, few = (
            process(*DTBDD, *(word.format(folder / f"classes{count}") for word in command.split()))[1:]
            for count in (100, 10)
        )
        table.append([f"{name}, 100 classes", *many, "10 classes", *few])
    return table


def _large_forests(folder: Path, trees: int, timeout: float) -> tuple[list[list[Any]], str]:
    import joblib
    from sklearn.ensemble import RandomForestClassifier

    paths = [folder / f"forest{seed}.joblib" for seed in (0, 1)]
    for seed, path in enumerate(paths):
        joblib.dump(RandomForestClassifier(trees, random_state=seed).fit(*_frame(Size(classes=100), 800)), path)
    said, *own = process(*DTBDD, "diff", *paths, "--trust-pickle", "--timeout", timeout, "--jobs", 1, "--json")
    name = f"`diff --timeout {timeout}`, two forests of {trees} trees and 100 classes"
    row = [name, *own, "loading both", *process("-c", LOAD, *paths)[1:]]
    return [row], f"Once the forests are loaded, `diff` ends after {json.loads(said)['seconds']:.1f} seconds."


def _many_features(folder: Path, count: int) -> list[list[Any]]:
    import xgboost

    frame, classes = _frame(Size(), 3_000)
    document = json.loads(
        xgboost.train({"nthread": 1}, xgboost.DMatrix(frame.to_numpy(), classes), 100).save_raw("json")
    )
    trees = document["learner"]["gradient_booster"]["model"]["trees"]
    for declared in document["learner"]["learner_model_param"], *(tree["tree_param"] for tree in trees):
        declared["num_feature"] = str(count)
    (model := folder / "wide.json").write_text(json.dumps(document))
    paths = model, _edited(model, "wide-far.json", slice(1), 9)
    _, *own = process(*DTBDD, "compare", *paths)
    name = f"`compare`, {count:,} features of which 20 are tested"
    return [[name, *own, "loading both in XGBoost", *process("-c", LOAD_IN_XGBOOST, *paths)[1:]]]


def _large_jobs(folder: Path, quick: bool) -> Table:
    forests, finding = _large_forests(folder, *((10, 2) if quick else (500, 20)))
    rows = _many_rows(folder, 20_000 if quick else 1_000_000) + _many_classes(folder) + forests
    rows += _many_features(folder, 10_000 if quick else 1_000_000)
    return Table(
        "Large jobs",
        "Whole processes on one thread, in CPU seconds and peak memory. The first model has XGBoost's default size.",
        ["job", "seconds", "MB", "baseline", "its seconds", "its MB", "ratio of seconds"],
        [[*row, row[1] / row[4]] for row in rows],
        [finding],
    )


def run(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        return [_growth(Path(name), quick), _large_jobs(Path(name), quick)]
