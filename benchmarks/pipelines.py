"""A pipeline against its export, beside the same for the bare model at its end."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.exports import Pair, compare_process
from benchmarks.harness import Table

NUMBERS, WORDS = 24, 6


def _pairs(folder: Path, trees: int) -> list[Pair]:
    import joblib
    import pandas
    from skl2onnx import to_onnx
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    random, rows = np.random.default_rng(0), 1000
    numbers = pandas.DataFrame(random.normal(50, 20, (rows, NUMBERS)).astype(np.float32)).add_prefix("n")
    words = pandas.DataFrame(random.choice(list("abcdefgh"), (rows, WORDS)), dtype=object).add_prefix("w")
    target = np.sin(numbers / 15).sum(axis=1) + (words < "d").sum(axis=1) + random.normal(size=rows)
    frame, pairs = numbers.join(words), []
    for name, steps in (
        ("imputer, one-hot", [SimpleImputer()]),
        ("imputer, scaler, one-hot", [SimpleImputer(), StandardScaler()]),
    ):
        hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        front = ColumnTransformer([("n", make_pipeline(*steps), list(numbers)), ("w", hot, list(words))])
        last = GradientBoostingRegressor(n_estimators=trees, max_depth=4, max_features=8, subsample=0.5, random_state=0)
        pipeline = make_pipeline(front, last).fit(frame, target)
        for model, sample in (pipeline, frame[:1]), (last, front.transform(frame[:1]).astype(np.float32)):
            saved, export = (folder / f"{len(pairs)}.{kind}" for kind in ("joblib", "onnx"))
            joblib.dump(model, saved)
            export.write_bytes(to_onnx(model, sample).SerializeToString())
            pairs.append(Pair(name, saved, export, ("--trust-pickle",)))
    return pairs


def run(quick: bool) -> list[Table]:
    trees, rows = 20 if quick else 1000, []
    with tempfile.TemporaryDirectory() as folder:
        pairs = _pairs(Path(folder), trees)
        for whole, bare in zip(pairs[::2], pairs[1::2], strict=True):
            (verdict, seconds, _), (bare_verdict, bare_seconds, _) = compare_process(whole), compare_process(bare)
            rows.append([whole.name, verdict, seconds, bare_verdict, bare_seconds, seconds / bare_seconds])
    return [
        Table(
            "Pipelines",
            f"Gradient boosting with {trees:,} trees behind {NUMBERS} columns of numbers and {WORDS} of words, "
            "against its skl2onnx export. Processor seconds of the whole command, the least of two runs.",
            ["steps", "verdict", "seconds", "bare model's verdict", "bare model's seconds", "ratio"],
            rows,
            [f"A pipeline takes at most {max(row[-1] for row in rows):.1f} times as long as its bare model."],
        )
    ]
