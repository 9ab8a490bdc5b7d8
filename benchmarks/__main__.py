"""Run the benchmarks, store their tables in benchmarks/results, and write docs/benchmarks.md from those."""

import argparse
import importlib
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks import page

NAMES = [
    "exports",
    "pipelines",
    "unknown_steps",
    "self_check",
    "writing",
    "written_ports",
    "ports",
    "counters",
    "trees",
    "startup",
    "votes",
    "flips",
    "gaps",
    "default_gaps",
    "changes",
    "properties",
    "certificates",
    "scaling",
    "dedupe",
    "learning",
    "representations",
    "forest_diagrams",
    "diagrams",
    "vectors",
    "vector_growth",
]
ROOT = Path(__file__).parent.parent


def measure(name: str, quick: bool, results: Path) -> None:
    tables = [asdict(table) for table in importlib.import_module(f"benchmarks.{name}").run(quick)]
    print(*map(page.table_text, tables), sep="\n")
    results.mkdir(parents=True, exist_ok=True)
    (results / f"{name}.json").write_text(json.dumps({"machine": page.machine(), "tables": tables}, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small sizes, written to build/benchmarks")
    parser.add_argument("--page-only", action="store_true", help="write the page from the stored tables")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()}")
    docs = ROOT / ("build/benchmarks" if options.quick else "docs")
    results = docs if options.quick else ROOT / "benchmarks/results"
    names = [] if options.page_only else options.names or NAMES
    if len(names) == 1:
        measure(names[0], options.quick, results)
    else:
        for name in names:  # A process each, so that none inherits another's memory or imports.
            subprocess.run(
                [sys.executable, "-m", "benchmarks", name, *["--quick"] * options.quick], check=True, cwd=ROOT
            )
    paths = {name: results / f"{name}.json" for name in NAMES}
    stored = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    page.write(stored, docs, results)


if __name__ == "__main__":
    main()
