"""What the release with pipelines, properties, gates, vectors and certificates added to `surface`."""

import shutil
from pathlib import Path

import pandas as pd

import dtbdd

STORED = Path(__file__).parent / "stored_with_pipelines"
COMMAND_LINES = [
    "check pipeline.json",
    "check pipeline.json --ignores town",
    "check monotone.json --monotone income=up --within 0:1",
    "check monotone.json --stable 0.2 --data rows.csv",
    "check monotone.json --ignores age --data rows.csv --near 0.1",
    "check monotone.json --monotone income=up --certificate new.cert",
    "diff monotone.json calibrated.json --data rows.csv --target repaid --max-flips 0.01",
    "diff monotone.json calibrated.json --data rows.csv --near 0.1 --max-gap 2",
    "diff monotone.json calibrated.json --cutoff 0.4 --max-gap 0.001",
    "compare pipeline.json graph.onnx --strict",
    "compare monotone.json monotone.json --certificate new.cert",
    "verify graph.cert pipeline.json graph.json",
    "verify graph.cert monotone.json graph.json",
    "convert pipeline.json -o new.onnx",
    "domain rows.csv -o new.toml",
    "encode monotone.json monotone.json -o new.smt2",
    "vectors monotone.json -o new.csv",
    "vectors monotone.json --check answers.csv",
    "vectors monotone.json --check wrong-answers.csv",
]


def prepare(folder):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)


def returned():
    """One of each kind of object that the newer functions hand back."""
    old, new, rows = STORED / "monotone.json", STORED / "calibrated.json", pd.read_csv(STORED / "rows.csv")
    failed, profile = dtbdd.check(old, ignores="income"), dtbdd.check(old).profile
    found, vectors = dtbdd.diff(old, new, rows, target="repaid", max_flips=0), dtbdd.vectors(old)
    return {
        "check": failed,
        "check.properties[0]": failed.properties[0],
        "check.properties[0].largest": failed.properties[0].largest,
        "check.witnesses[0]": failed.witnesses[0],
        "check.profile": profile,
        "diff": found,
        "diff.gate": found.gate,
        "diff.changes": found.changes,
        "vectors": vectors,
        "vectors.check": vectors.check(dtbdd.load(old).scores(vectors.X)),
        "verify": dtbdd.verify(*(STORED / name for name in ("graph.cert", "pipeline.json", "graph.json"))),
    }
