"""Gates and properties under default options, held to the same rule as verdicts."""

import numpy as np
import pandas as pd

import dtbdd
from dtbdd.errors import InternalError
from tests.soak.data import pick
from tests.soak.handing import hand, labels_differ, paired_scores, tied
from tests.soak.rule import Claim, rows_of, shown

SECONDS = 5


def _unless_refused(call, *models, **options):
    try:
        return call(*models, **options, timeout=SECONDS, jobs=1)
    except InternalError:
        raise
    except dtbdd.Error:
        return None


def fault_in_gates(random, pair, data, fault_in_green, tally):
    """The limit on the gap is near the largest one on `data`, where a gate is most easily wrong."""
    sources, outputs = [subject.source for subject in pair], [hand(subject, data) for subject in pair]
    paired = None if None in outputs else paired_scores(pair, outputs)
    seen = np.nanmax(paired[0].gap, initial=0) if paired else 0
    limit = float(min(seen, 1e30) * pick(random, 0.9, 1, 1.5, 4) + pick(random, 0, 1e-6, 1e-3))
    found = _unless_refused(dtbdd.diff, *sources, max_gap=limit)
    if found is not None:
        tally.counts["gates"] += 1
        if found.gate.status == "passed":
            tally.counts["passed"] += 1
            if fault := fault_in_green(Claim(False, limit), pair):
                return f"--max-gap {limit}, {fault}"
    found = _unless_refused(dtbdd.diff, *sources, data, max_flips=0)
    if found is not None:
        tally.counts["gates"] += 1
        if found.gate.status == "passed":
            tally.counts["passed"] += 1
            if any(found is None and own.is_graph for found, own in zip(outputs, pair, strict=True)):
                return None  # Words that spell numbers are cast to what a graph declares, which `hand` does not do.
            if None in outputs or labels_differ(pair, outputs).any():
                return "--max-flips 0, although a row flips or a library raises"
    return None


def fault_in_properties(random, subject, names, tables, rule, tally):
    """`names` has the model's name for each numeric column, by its place in the `tables`."""
    answered = [(handed, rule.answers(subject, handed)) for handed in tables]
    answered = [(handed, found) for handed, found in answered if found is not None and found.values is not None]
    if not answered:
        return None
    values = answered[0][1].values[:, -1]
    ends = np.quantile(values[np.isfinite(values)].tolist() or [0], [0, 1]) + pick(random, 0, 1, 100) * np.r_[-1, 1]
    asked = [({"within": tuple(ends.tolist())}, None)]
    for at, name in names.items():
        asked += [({"ignores": name}, at), ({"monotone": {name: "up"}}, at), ({"monotone": {name: "down"}}, at)]
    for options, at in asked:
        checked = _unless_refused(dtbdd.check, subject.source, **options)
        if checked is None:
            continue
        tally.counts["properties"] += 1
        if checked.verdict != "holds":
            continue
        tally.counts["hold"] += 1
        for handed, found in answered:
            wrong = _against(random, subject, checked.properties[0], options, at, handed.table, found)
            if wrong.any():
                return f"{options}: {shown(rows_of(handed.table, [wrong.argmax()]))} ({handed.name})"
    return None


def _against(random, subject, finding, options, at, table, found):
    """The rows on which the property fails, alone or against the same row with another's value in column `at`."""
    if "within" in options:
        low, high = options["within"]
        values = found.values[:, 1:] if found.values.shape[1] == 2 and subject.classes else found.values
        return ~((values >= low - finding.bound) & (values <= high + finding.bound)).all(axis=1)
    column = pd.DataFrame(table).iloc[:, at].to_numpy()
    others, moved = random.permutation(column), table.copy()
    if hasattr(table, "columns"):
        moved[table.columns[at]] = others
    else:
        moved[:, at] = others
    after = hand(subject, moved)
    if after is None:
        return np.array([False])
    change = np.where(after.values == found.values, 0, after.values - found.values)
    if "ignores" in options:
        flips = labels_differ((subject, subject), (found, after))
        if finding.band is not None:
            flips &= ~tied(found, finding.band)
        return flips | (np.abs(change) > finding.bound).any(axis=1)
    if change.shape[1] == 2 and subject.classes:
        change = change[:, 1:]
    sign = 1 if "up" in options["monotone"].values() else -1
    rises = np.sign(others.astype(float) - column.astype(float))[:, None]
    return (sign * rises * change < -finding.bound).any(axis=1)
