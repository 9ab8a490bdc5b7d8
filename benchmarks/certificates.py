"""What a certificate costs to write, to store and to check."""

import json
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dtbdd
from benchmarks import exports, gaps, votes
from benchmarks.harness import Table, timed
from dtbdd.certificates import checker

COMMAND = "-c", "from dtbdd.cli.main import main; main()"
REPEATS = 9


def _seconds(*arguments: Any, expected: str) -> float:
    output, seconds, _ = exports.process(*arguments)
    assert expected in output, output
    return seconds


def _of_exports(folder: Path, trees: int, rows: int) -> Table:
    table, path = [], folder / "export.cert"
    for pair in exports._lightgbm(folder, trees, True), next(exports._xgboost(folder, trees)):
        models, snapshots = (pair.model, pair.export), (folder / "a.json", folder / "b.json")
        for model, snapshot in zip(models, snapshots, strict=True):
            dtbdd.save(model, snapshot)
        np.save(sample := folder / "rows.npy", exports._data(rows, pair.coarse)[0])
        asked = *models, *pair.options
        turns = [
            [
                _seconds(*COMMAND, "compare", *asked, "--jobs", 1, expected="EQUIVALENT"),
                _seconds(*COMMAND, "compare", *asked, "--jobs", 1, "--certificate", path, expected="Certificate:"),
                _seconds(*COMMAND, "verify", path, *asked, expected="the certificate holds"),
                _seconds("-I", checker.__file__, path, *snapshots, *pair.options, expected="CONFIRMED"),
            ]
            for _ in range(REPEATS)
        ]
        plain, writing, verify, alone = np.min(turns, axis=0).tolist()
        sampling = exports.process("-c", exports.SAMPLE_CHECK, *models, sample)[1]
        sizes = path.stat().st_size / 1000, min(model.stat().st_size for model in models) / 1000
        table.append([pair.name.partition(",")[0], plain, writing, *sizes, verify, alone, sampling])
    return Table(
        "The certificate of an export",
        f"Whole processes on one thread, for the exports of {trees:,} trees above: the least CPU seconds of {REPEATS} "
        "runs, taking turns. Writing includes the checker's replay. The model's size is that of the smaller file. The "
        f"sample check compares {rows:,} rows, once.",
        [
            "model",
            "compare",
            "with --certificate",
            "certificate kB",
            "model kB",
            "verify",
            "checker alone",
            "sample check",
        ],
        table,
        [
            f"Writing the certificate takes at most {max(row[2] / row[1] for row in table):.2f} times as long as the "
            f"verdict alone, and the file is at most {max(row[3] / row[4] for row in table):.1%} of the model's.",
            f"`verify` is at least {min(row[7] / row[5] for row in table):.1f} times as fast as the sample check.",
        ],
    )


def _row(name: str, ask: Callable[..., Any], models: Any, path: Path) -> list[float | int | str]:
    plain = timed(partial(ask, *models), 3, time.process_time)[0]
    writing = timed(partial(ask, *models, certificate=path), 1, time.process_time)[0]
    checking, confirmed = timed(partial(dtbdd.verify, path, *models, any_claim=True), 1, time.process_time)
    assert confirmed
    proofs = (proof for claim in json.loads(path.read_text())["claims"] for proof in claim["proofs"])
    boxes = sum(isinstance(step, dict) for proof in proofs for step in proof)
    return [name, plain, writing, writing / plain, boxes, path.stat().st_size / 1000, checking]


def _of_classes(classes: int) -> Any:
    from xgboost import XGBClassifier

    rows = np.random.default_rng(0).normal(size=(20 * classes, 20))
    labels = np.argsort(np.argsort(rows[:, 0] + 0.3 * rows[:, 1])) // 20
    return dtbdd.load(XGBClassifier(n_estimators=20, max_depth=5, n_jobs=1).fit(rows, labels))


def _of_votes_and_searches(path: Path, quick: bool) -> Table:
    rows = [
        _row(f"{kind} vote of {members}", dtbdd.compare, votes._votes(members, kind), path)
        for kind in ("regrouped", "outvoted")
        for members in ([9] if quick else [9, 31, 101])
    ]
    largest_gap = partial(dtbdd.max_gap, domain=gaps.FINITE, jobs=1, timeout=600)
    for features, trees in [(10, 5)] if quick else [(10, 10), (10, 20), (10, 40), (50, 20)]:
        models = [dtbdd.load(model) for model in gaps.retrained(features, trees, 4)]
        rows.append(_row(f"gap of {trees} trees on {features} features", largest_gap, models, path))
    classes = 10 if quick else 100
    rows.append(_row(f"{classes} classes against themselves", dtbdd.compare, [_of_classes(classes)] * 2, path))
    return Table(
        "Certificates of votes and searches",
        "CPU seconds in one process, on loaded models. The votes are those above. A gap is the exact largest one "
        "between two XGBoost models of depth 4 that differ in their seed. Writing includes the checker's replay.",
        ["claim", "without", "with a certificate", "ratio", "boxes", "certificate kB", "verify"],
        rows,
    )


def run(quick: bool) -> list[Table]:
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name)
        sizes = (50, 2_000) if quick else (1_000, 100_000)
        return [_of_exports(folder, *sizes), _of_votes_and_searches(folder / "other.cert", quick)]
