"""Check verdicts on random models against the real runtimes. Exits 1 if any is wrong."""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first family of models; each next one adds 1")
    parser.add_argument("--count", type=int, default=5000, help="pairs to compare, rounded up to a whole family")
    options = parser.parse_args()
    from tests.soak.running import soak_family

    counts, seed = Counter(faults=0), options.seed
    with tempfile.TemporaryDirectory() as folder:
        while counts["pairs"] < options.count and counts["crashes"] < 20:
            try:
                counts.update(soak_family(seed, Path(folder)))
            except Exception:
                counts["crashes"] += 1
                print(f"seed {seed}: CRASH: {traceback.format_exc()}")
            seed += 1
            if seed % 10 == 0:
                print(f"before seed {seed}: {dict(counts)}", flush=True)
    print(f"seeds {options.seed} to {seed - 1}: " + ", ".join(f"{n:,} {what}" for what, n in sorted(counts.items())))
    return 1 if counts["faults"] or counts["crashes"] else 0


if __name__ == "__main__":
    sys.exit(main())
