"""Check verdicts on random models against what the real libraries give on the same table. Exits 1 if any is wrong."""

import argparse
import itertools
import logging
import sys
import time
from collections import Counter, defaultdict

import pandas as pd
from joblib import Parallel, delayed

from tests.soak.families import FAMILIES, family_of
from tests.soak.running import PAIRS_PER_SEED, soak_seed
from tests.soak.training import RECIPES

COLUMNS = [
    "pairs",
    "equivalent",
    "certified",
    "banded",
    "different",
    "unknown",
    "refused",
    "skipped",
    "wrong",
    "crashes",
]
COLUMNS += ["gates", "passed", "properties", "hold", "written", "written rows"]
MOST_CRASHES = 50


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed; each makes one model and its relatives")
    parser.add_argument("--count", type=int, default=5000, help="pairs to compare, rounded up to a whole seed")
    parser.add_argument("--family", choices=FAMILIES, help="take only the seeds of this family")
    parser.add_argument("--jobs", type=int, default=1, help="processes; the pairs are the same for any number")
    parser.add_argument("--pair", type=int, help="run only this pair of --seed, and print its result")
    options, start = parser.parse_args(), time.monotonic()
    logging.disable()  # The exporters log what they then raise.
    tallies = []
    for tally in _tallies(options) if options.pair is None else [soak_seed(options.seed, options.pair, print)]:
        tallies.append(tally)
        for fault in tally.faults:
            print(fault, flush=True)
    _report(tallies)
    print(f"{len(tallies)} seeds from {options.seed} in {time.monotonic() - start:.0f} s")
    return int(any(tally.faults for tally in tallies))


def _tallies(options):
    seeds = (seed for seed in itertools.count(options.seed) if options.family in (None, family_of(seed)))
    total = Counter()
    with Parallel(options.jobs, return_as="generator") as parallel:
        while total["pairs"] < options.count and total["crashes"] < MOST_CRASHES:
            needed = min(100, -((total["pairs"] - options.count) // PAIRS_PER_SEED))
            for tally in parallel(delayed(soak_seed)(seed) for seed in list(itertools.islice(seeds, needed))):
                total.update(tally.counts)
                yield tally


def _report(tallies):
    counts, notes = defaultdict(Counter), defaultdict(Counter)
    for tally in tallies:
        counts[tally.family].update(tally.counts)
        for note, count in tally.notes.items():
            notes[note][tally.family] += count
    for (topic, reason), families in sorted(notes.items()):
        print(f"{topic} {families.total()}: {reason} ({', '.join(f'{name} {n}' for name, n in families.items())})")
    counts["all"] = sum(counts.values(), Counter())
    print(pd.DataFrame({name: {key: found[key] for key in COLUMNS} for name, found in counts.items()}).T.to_string())
    print(f"{len({tally.recipe for tally in tallies} & set(map(str, RECIPES)))} of {len(RECIPES)} objectives trained")


if __name__ == "__main__":
    sys.exit(main())
