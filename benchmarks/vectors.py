"""Test vectors beside ordinary rows: on models with one fault each, and on real ports."""

import ctypes
import subprocess
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtbdd
from benchmarks.harness import Table, timed
from benchmarks.mutants import KINDS, mutants
from dtbdd.space.rows import encode

FEATURES, CATEGORIES = 12, 12
Port = Callable[[Any], Any]


def _data(rows: int, seed: int = 0) -> tuple[Any, Any]:
    """Real numbers, two-decimal ones, two columns with NaN, and a last one of category codes."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, FEATURES))
    X[:, 4:8], X[:, -1] = X[:, 4:8].round(2), random.integers(CATEGORIES, size=rows)
    y = X[:, 0] * X[:, 1] + X[:, 2:-1].sum(axis=1) / 3 + np.sin(3 * X[:, -1]) + random.normal(size=rows) / 2
    X[:, 3:5][random.random((rows, 2)) < 0.05] = np.nan
    return X, y


def _models(trees: int, categories: bool = True, rows: int = 3_000) -> dict[str, Any]:
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    X, y = _data(rows)
    quiet, coded = {"verbose": -1, "n_jobs": 1}, {"categorical_feature": [FEATURES - 1] * categories}
    types = {"feature_types": ["q"] * (FEATURES - 1) + ["c"], "enable_categorical": True} if categories else {}
    classes = np.digitize(y, [-0.7, 0.7])
    return {
        "LightGBM regressor": LGBMRegressor(n_estimators=trees, **quiet).fit(X, y, **coded),
        "LightGBM, 3 classes": LGBMClassifier(n_estimators=trees // 3, **quiet).fit(X, classes, **coded),
        "XGBoost, 2 classes": XGBClassifier(n_estimators=trees, max_depth=5, n_jobs=1, **types).fit(X, y > 0),
        "random forest": RandomForestClassifier(trees // 5, random_state=0).fit(X[:1000], y[:1000] > 0),
    }


def _outputs(model: Any, encoded: Any) -> Any:
    return model.values_at(model.nodes.descend(encoded))


def _mutants(trees: int, count: int, rows: int) -> list[Table]:
    table, tried, found, sampled = [], Counter[str](), Counter[str](), Counter[str]()
    for name, fitted in _models(trees).items():
        model, own = dtbdd.load(fitted), Counter[str]()
        vectors, ordinary = dtbdd.vectors(model), encode(model.schema, _data(rows, seed=1)[0])
        for kind, mutant, tree, node in mutants(model):
            if dtbdd.compare(model, mutant, on="score", domain=dtbdd.Domain(dtype="float64")).verdict != "different":
                continue
            check = vectors.check(_outputs(mutant, encode(model.schema, vectors.X)))
            leaves = (m.values[m.nodes.span(tree)][m.nodes.tree(tree).descend(ordinary)] for m in (model, mutant))
            noticed = not np.array_equal(*leaves)
            named = (tree, node) in [(suspect.tree, suspect.node) for suspect in check.suspects]
            own.update(tried=1, found=int(not check), named=int(named), sampled=int(noticed))
            tried[kind], found[kind], sampled[kind] = (
                tried[kind] + 1,
                found[kind] + (not check),
                sampled[kind] + noticed,
            )
            if own["tried"] == count:
                break
        table.append([name, model.size, len(vectors), *(own[key] for key in ("tried", "found", "named", "sampled"))])
    columns = ["mutants", "caught by the vectors", "and named", f"caught by {rows:,} rows"]
    return [
        Table(
            "Models with one fault",
            f"The boosted models have {trees} trees and the forest {trees // 5} fully grown ones, on {FEATURES} "
            "synthetic features: real numbers, two-decimal ones, NaN and a category. A mutant counts if `compare` "
            "finds its scores different. The vectors get its values or probabilities; *named* means that the faulty "
            "node is among the suspects, of which there are at most five. The ordinary rows come from the training "
            "distribution, and catch a mutant if any leaf value that they reach changes at all.",
            ["model", "splits", "rows", *columns],
            table,
            [
                f"The vectors catch {found.total():,} of {tried.total():,} mutants, and {rows:,} ordinary rows catch "
                f"{sampled.total():,}."
            ],
        ),
        Table(
            "The same mutants, by fault",
            "A leaf moves by 1% of its tree's largest. A threshold moves by one float of the model's precision.",
            ["fault", *columns[:2], columns[3]],
            [[kind, tried[kind], found[kind], sampled[kind]] for kind in KINDS],
        ),
    ]


def _m2cgen(fitted: Any, folder: Path) -> Port:
    import m2cgen

    (folder / "port.c").write_text(code := m2cgen.export_to_c(fitted))
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Dinf=(1.0/0.0)", "-o", "port.so", "port.c", "-lm"], cwd=folder, check=True
    )
    score = ctypes.CDLL(str(folder / "port.so")).score
    score.restype = ctypes.c_double

    def one(row: Any) -> Any:
        out = np.empty(len(getattr(fitted, "classes_", ())))
        lone = score(*(array.ctypes.data_as(ctypes.c_void_p) for array in (row, out)))
        return out if "void score" in code else lone

    return lambda X: np.array([one(row) for row in np.ascontiguousarray(X)])


def _treelite(fitted: Any, folder: Path) -> Port:
    import tl2cgen
    import treelite

    if hasattr(fitted, "booster_"):
        model = treelite.frontend.from_lightgbm(fitted.booster_)
    elif hasattr(fitted, "get_booster"):
        model = treelite.frontend.from_xgboost(fitted.get_booster())
    else:
        model = treelite.sklearn.import_model(fitted)
    tl2cgen.export_lib(model, "gcc", folder / "port.so", options=["-O0"], nthread=1)
    predictor = tl2cgen.Predictor(folder / "port.so", nthread=1)
    return lambda X: predictor.predict(tl2cgen.DMatrix(np.ascontiguousarray(X, predictor.threshold_type)))


def _lleaves(fitted: Any, folder: Path) -> Port:
    import lleaves

    fitted.booster_.save_model(folder / "model.txt")
    model = lleaves.Model(str(folder / "model.txt"))
    model.compile()
    return partial(model.predict, n_jobs=1)


def _ported(trees: int) -> Iterator[tuple[str, Any, str, Port]]:
    for categories in False, True:
        for name, fitted in _models(trees, categories).items():
            makers = {"m2cgen": _m2cgen} if not categories and "XGBoost" not in name else {}
            makers |= {"TL2cgen": _treelite} if not categories or "forest" not in name else {}
            makers |= {"lleaves": _lleaves} if "LightGBM" in name else {}
            for tool, make in makers.items() if "3 classes" not in name else ():
                with tempfile.TemporaryDirectory() as folder:
                    yield name + ", categories" * categories, fitted, tool, make(fitted, Path(folder))


def _ports(trees: int, rows: int) -> Table:
    table, findings, ordinary = [], [], _data(rows, seed=1)[0]
    for name, fitted, tool, port in _ported(trees):
        library = getattr(fitted, "predict_proba", fitted.predict)
        vectors = dtbdd.vectors(fitted)
        assert vectors.check(library(vectors.X))
        check = vectors.check(port(vectors.X))
        tame = dtbdd.vectors(fitted, domain=dtbdd.Domain(missing=False, dtype="float32"))
        theirs, ours = (np.reshape(run(ordinary), (rows, -1))[:, -1] for run in (port, library))
        off = int((~np.isclose(theirs, ours, rtol=1e-5, atol=1e-5)).sum())
        table.append([name, tool, len(vectors), len(check.failures), len(tame.check(port(tame.X)).failures), off])
        if not check:
            findings.append(f"{tool}, {name}: {' '.join(check.notes) or check.suspects[0].summary}")
    return Table(
        "Real ports",
        f"Such models with {trees} trees, compiled to C by m2cgen and by Treelite's TL2cgen, and to machine code by "
        "lleaves. m2cgen's forest compiles only once `inf` is defined. Each model's own library passes its "
        "vectors. The list has what `check` says of the failing ones.",
        ["model", "port", "rows", "failing", "failing in float32 without NaN", f"off among {rows:,} ordinary rows"],
        table,
        findings,
    )


def _speed(trees: int, rows: int) -> Table:
    table, ordinary = [], _data(rows, seed=1)[0]
    for name, fitted in _models(trees).items():
        model = dtbdd.load(fitted)
        seconds, vectors = timed(partial(dtbdd.vectors, model), clock=time.process_time)
        sample = timed(partial(fitted.predict, ordinary), clock=time.process_time)[0]
        table.append(
            [name, len(model.nodes.roots), model.size, len(vectors), vectors.to_dict()["hidden"], seconds, sample]
        )
    return Table(
        "Making the rows",
        "In CPU seconds, beside the library's own `predict`. *Hidden* counts the leaves and splits at which a fault "
        "may show only in the raw scores.",
        ["model", "trees", "splits", "rows", "hidden", "dtbdd.vectors", f"predicting {rows:,} rows"],
        table,
    )


def run(quick: bool) -> list[Table]:
    trees, count, rows = (15, 10, 2_000) if quick else (100, 250, 100_000)
    with warnings.catch_warnings(action="ignore"):
        return [*_mutants(trees, count, rows), _ports(trees // 3, rows), _speed(trees * 10, rows)]
