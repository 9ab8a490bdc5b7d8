"""One family's pairs, compared and judged."""

import itertools
import warnings
from collections import Counter

import numpy as np

import dtbdd
from dtbdd.errors import ScopeError, UnsupportedError, UsageError
from tests.soak.data import make_table, pick
from tests.soak.families import make_family
from tests.soak.judging import Grid, fault_in_different, fault_in_equivalent

PAIRS_PER_FAMILY = 40


def soak_family(seed, folder, say=print):
    """Counts of the verdicts, refusals and faults in the family that `seed` makes. Each fault is told to `say`."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        random, counts, subjects, models = np.random.default_rng(seed), Counter(), [], []
        table = make_table(random)
        for subject in make_family(random, table, folder):
            try:
                models.append(dtbdd.load(subject.source))
                subjects.append(subject)
            except UnsupportedError as error:
                counts["models refused"] += 1
                say(f"seed {seed}: {subject.name}: refused: {error}")
        grid = Grid(table, subjects, models)
        counts["grid rows"] = grid.places.shape[1]
    pairs = random.permutation(list(itertools.combinations(range(len(models)), 2)))[:PAIRS_PER_FAMILY]
    for pair in map(random.permutation, pairs):
        left, right = (models[member] for member in pair)
        parts = ["all", "label", "label"] * (table.classes > 0) + ["score"] * (left.outputs * right.outputs > 0)
        on, dtype = pick(random, *parts), pick(random, None, None, "float64")
        engine = pick(random, "auto", "auto", "auto", "search", "align", "walk")
        place = f"seed {seed}: {' / '.join(subjects[member].name for member in pair)} ({on}, {dtype}, {engine})"
        try:
            result = _compare(left, right, engine, on=on, domain=dtbdd.Domain(dtype=dtype), timeout=10, jobs=1)
        except ScopeError as error:
            counts["pairs refused"] += 1
            say(f"{place}: refused: {error}")
            continue
        counts.update(
            ["pairs", str(result.verdict), *["inexact"] * (result.verdict == "equivalent" and not result.exact)]
        )
        if result.verdict == "unknown":
            if engine != "align":  # That one only ever tries.
                say(f"{place}: unknown: {result.reason}")
            continue
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            fault = (fault_in_equivalent if result else fault_in_different)(result, grid, pair)
        if fault:
            counts["faults"] += 1
            say(f"{place}: FAULT: {fault}")
    return counts


def _compare(left, right, engine, **options):
    try:
        return dtbdd.compare(left, right, engine=engine, **options)
    except UsageError as error:
        if "does not apply" not in str(error):
            raise
        return dtbdd.compare(left, right, **options)
