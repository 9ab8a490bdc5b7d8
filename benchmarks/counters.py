"""A default CatBoost model with counters (CTR), against its copy and against copies with one changed leaf."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

from benchmarks.exports import METER
from benchmarks.harness import Table

LEVELS = [4, 5, 10, 5, 5, 4, 3, 4, 3, 3, 4, 2, 30]
_COMPARE = ["-c", "from dtbdd.cli.main import main; main()", "compare"]
_SAMPLE_CHECK = """
import sys, catboost, pandas
rows = pandas.read_csv(sys.argv[3])
left, right = catboost.CatBoost().load_model(sys.argv[1]), catboost.CatBoost().load_model(sys.argv[2], "json")
sys.exit(int(abs(left.predict(rows, thread_count=1) - right.predict(rows, thread_count=1)).max() > 1e-9))
"""
_VERDICTS = {0: "equivalent", 1: "different", 3: "unknown"}


def run(quick: bool) -> list[Table]:
    X, y = _data()
    words = [name for name in X if name.startswith("c")]
    fitted = catboost.CatBoostClassifier(200 if quick else None, verbose=0, allow_writing_files=False, thread_count=2)
    fitted.fit(X, y, cat_features=words)
    rows: list[list[float | int | str]] = []
    with tempfile.TemporaryDirectory() as folder:
        binary, text, sample = (str(Path(folder, name)) for name in ("model.cbm", "model.json", "rows.csv"))
        fitted.save_model(binary)
        fitted.save_model(text, format="json")
        X.to_csv(sample, index=False)
        stored = Path(text).read_text()
        for name in "its copy", "the busiest leaf changed", "the rarest leaf changed":
            document = json.loads(stored)
            tree = document["oblivious_trees"][len(document["oblivious_trees"]) // 2]
            if name != "its copy":
                weights = np.array(tree["leaf_weights"])
                leaf = weights.argmax() if "busiest" in name else np.where(weights > 0, weights, np.inf).argmin()
                tree["leaf_values"][leaf] += 0.01
            Path(text).write_text(json.dumps(document))
            replay = ["--replay"] * (name != "its copy")
            code, seconds, megabytes = _metered([*_COMPARE, binary, text, *replay])
            peer = _metered(["-c", _SAMPLE_CHECK, binary, text, sample])[1]
            rows.append([name, _VERDICTS[code], seconds, seconds / peer, megabytes])
    method = (
        f"A default `CatBoostClassifier` ({fitted.tree_count_:,} trees, {len(document['features_info']['ctrs']):,} "
        f"counters) on {len(X):,} rows with {len(words)} categorical columns. Its `.cbm` file is compared with a JSON "
        "file, neither with names, and a witness is replayed. Processor time of the whole command, and its ratio to "
        "a script that runs the training rows through both files."
    )
    return [Table("CatBoost with counters", method, ["against", "verdict", "seconds", "ratio", "peak MB"], rows)]


def _data(count: int = 1000) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    codes, numbers = rng.integers(0, LEVELS, (count, len(LEVELS))), rng.normal(size=(count, 7))
    signal = numbers[:, :3].sum(axis=1) + rng.normal(size=count)
    for at in range(len(LEVELS)):
        signal += rng.normal(size=(LEVELS[at - 1], LEVELS[at]))[codes[:, at - 1], codes[:, at]]
    columns = {f"c{at}": [f"kind {at}-{code}" for code in own] for at, own in enumerate(codes.T)}
    return pd.DataFrame(columns | {f"n{at}": own for at, own in enumerate(numbers.T)}), signal > np.median(signal)


def _metered(arguments: list[str]) -> tuple[int, float, int]:
    done = subprocess.run([sys.executable, "-c", METER, *arguments], capture_output=True, text=True, check=True)
    code, seconds, peak = done.stdout.splitlines()[-1].split()
    return int(code), float(seconds), int(peak) // (2**20 if sys.platform == "darwin" else 2**10)
